//! Finds tools by what they do, with no model and no network.
//!
//! ```
//! use toolwright::prelude::*;
//! use toolwright::search::ToolIndex;
//!
//! let specs = vec![
//!     ToolSpec::new("get_weather", "The forecast for a city", json!({ "type": "object" })),
//!     ToolSpec::new("send_mail", "Send an e-mail message", json!({ "type": "object" })),
//! ];
//! let index = ToolIndex::new(specs);
//! assert_eq!(index.search("forecasts for cities", 5)[0].name(), "get_weather");
//! ```

#[cfg(feature = "embeddings")]
pub(crate) mod semantic;
mod terms;

use async_trait::async_trait;
use foldhash::HashMap;
use serde_json::Value;

use self::terms::Analyser;
use crate::text::folded;
use crate::tool::ToolSpec;

/// BM25's saturation of repeated terms, and its discount for long texts.
const K1: f32 = 1.5;
const B: f32 = 0.75;
/// How much a term counts by where it stands.
const NAME: f32 = 2.0;
const DESCRIPTION: f32 = 1.0;
const PARAMETERS: f32 = 0.5;
/// How much shared pieces of words count beside whole words. They catch compounds and misspellings.
const PIECES: f32 = 0.2;
const MAX_QUERY_BYTES: usize = 4_096;

/// Another way to rank tools, such as by embeddings, for code mode to use in place of a [`ToolIndex`].
#[async_trait]
pub trait Ranker: Send + Sync + 'static {
    /// The names of at most `limit` of `tools`, the best match for `query` first.
    async fn rank(&self, query: &str, tools: &[ToolSpec], limit: usize) -> anyhow::Result<Vec<String>>;
}

/// A BM25 index of tools' names, descriptions and parameters. Words are stemmed as English.
#[derive(Clone, Debug)]
pub struct ToolIndex {
    specs: Vec<ToolSpec>,
    by_name: HashMap<String, Vec<usize>>,
    words: Postings,
    pieces: Postings,
}

impl ToolIndex {
    /// Indexes the tools. Of equal matches, the earlier comes first.
    pub fn new(specs: Vec<ToolSpec>) -> Self {
        let analyser = Analyser::new();
        let (mut words, mut pieces, mut by_name) = (Vec::new(), Vec::new(), HashMap::<_, Vec<_>>::default());
        for (index, spec) in specs.iter().enumerate() {
            let mut parameters = String::new();
            describe_parameters(spec.input_schema(), &mut parameters, 0);
            let fields = [(spec.name(), NAME), (spec.description(), DESCRIPTION), (&parameters, PARAMETERS)];
            words.push(count(&fields, |text| analyser.stems(text)));
            pieces.push(count(&fields[..2], |text| analyser.pieces(text)));
            by_name.entry(plain_name(spec.name())).or_default().push(index);
        }
        Self { specs, by_name, words: Postings::new(words), pieces: Postings::new(pieces) }
    }

    /// At most `limit` tools, the best first. A tool whose name is the query comes before all others.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&ToolSpec> {
        let query = clipped(query);
        self.best(query, self.scores(query), limit)
    }

    /// In the order of the tools.
    fn scores(&self, query: &str) -> Vec<f32> {
        let (analyser, mut scores) = (Analyser::new(), vec![0.0_f32; self.specs.len()]);
        self.words.score(analyser.stems(query), 1.0, &mut scores);
        self.pieces.score(analyser.pieces(query), PIECES, &mut scores);
        scores
    }

    fn best(&self, query: &str, mut scores: Vec<f32>, limit: usize) -> Vec<&ToolSpec> {
        for &index in self.by_name.get(&plain_name(query)).into_iter().flatten() {
            scores[index] = if self.specs[index].name() == query { f32::INFINITY } else { f32::MAX };
        }
        let mut ranked: Vec<usize> = (0..scores.len()).filter(|&index| scores[index] > 0.0).collect();
        let best_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        if ranked.len() > limit {
            ranked.select_nth_unstable_by(limit, best_first);
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by(best_first);
        ranked.into_iter().map(|index| &self.specs[index]).collect()
    }
}

fn clipped(query: &str) -> &str {
    query[..query.floor_char_boundary(MAX_QUERY_BYTES)].trim()
}

fn plain_name(name: &str) -> String {
    folded(name).filter(|c| c.is_alphanumeric()).collect()
}

/// Gathers the names, descriptions and listed values of the parameters.
fn describe_parameters(schema: &Value, text: &mut String, depth: usize) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten().filter(|_| depth < 3) {
        let choices = crate::schema::choices(property).into_iter().flatten().take(50).filter_map(Value::as_str);
        for piece in [name.as_str()].into_iter().chain(property["description"].as_str()).chain(choices) {
            text.extend([piece, " "]);
        }
        describe_parameters(property.get("items").unwrap_or(property), text, depth + 1);
    }
}

type Counts = HashMap<String, f32>;

fn count(fields: &[(&str, f32)], terms: impl Fn(&str) -> Vec<String>) -> Counts {
    let mut counts = Counts::default();
    for (text, weight) in fields {
        for term in terms(text) {
            *counts.entry(term).or_default() += weight;
        }
    }
    counts
}

/// For each term, the tools that have it and its finished score in each.
#[derive(Clone, Debug)]
struct Postings(HashMap<String, Vec<(u32, f32)>>);

impl Postings {
    fn new(documents: Vec<Counts>) -> Self {
        let lengths: Vec<f32> = documents.iter().map(|counts| counts.values().sum()).collect();
        let total = documents.len() as f32;
        let mean_length = lengths.iter().sum::<f32>() / total;
        let mut postings = HashMap::<String, Vec<(u32, f32)>>::default();
        for ((index, counts), length) in (0..).zip(documents).zip(lengths) {
            let damping = K1 * (1.0 - B + B * length / mean_length);
            for (term, count) in counts {
                postings.entry(term).or_default().push((index, count * (K1 + 1.0) / (count + damping)));
            }
        }
        for tools in postings.values_mut() {
            let holders = tools.len() as f32;
            let rarity = (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
            tools.iter_mut().for_each(|(_, score)| *score *= rarity);
        }
        Self(postings)
    }

    fn score(&self, mut terms: Vec<String>, weight: f32, scores: &mut [f32]) {
        terms.sort_unstable();
        terms.dedup();
        for (index, score) in terms.iter().filter_map(|term| self.0.get(term)).flatten() {
            scores[*index as usize] += weight * score;
        }
    }
}
