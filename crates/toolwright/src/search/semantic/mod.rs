//! Ranks tools by meaning as well as by words, for the command's `--embeddings`. None of it is part of the API.

mod cache;
mod embedder;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;

use self::cache::{Key, VectorCache, key_of};
pub use self::embedder::Embedder;
use self::embedder::Vector;
use super::terms::split_words;
use super::{Ranker, ToolIndex, clipped};
use crate::sync::lock;
use crate::tool::ToolSpec;

/// The share of a score that is the cosine. The rest is BM25, as a share of the best tool's.
const MEANING: f32 = 0.85;

/// Answers by BM25 alone while any of the tools has no vector yet.
#[derive(Clone, Default)]
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct SemanticRanker(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    embedder: Option<Embedder>,
    /// Of the tools that were last prepared.
    vectors: Arc<HashMap<Key, Vector>>,
    /// Of the tools that were last searched.
    indexed: Option<Arc<Indexed>>,
}

struct Indexed {
    words: ToolIndex,
    /// In the order of the tools, if each has one.
    vectors: Option<Vec<Vector>>,
}

impl SemanticRanker {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }

    /// Gets a vector for each tool. Those that are new are computed, and kept in the folder `cache` if that can be
    /// written.
    ///
    /// # Errors
    ///
    /// If the model fails.
    pub async fn prepare(&self, embedder: &Embedder, tools: &[ToolSpec], cache: Option<&Path>) -> Result<(), String> {
        let texts: HashMap<Key, String> = tools.iter().map(text_of).map(|text| (key_of(&text), text)).collect();
        let known = self.state().vectors.clone();
        if texts.keys().all(|key| known.contains_key(key)) && self.state().embedder.is_some() {
            return Ok(());
        }

        let cache = cache.map(|folder| VectorCache::new(folder, embedder));
        let cached = cache.as_ref().map(VectorCache::read).unwrap_or_default();
        let mut vectors = HashMap::new();
        for (key, text) in texts {
            let vector = match known.get(&key).or(cached.get(&key)) {
                Some(vector) => vector.clone(),
                None => embedder.embed(&text).await?,
            };
            vectors.insert(key, vector);
        }
        if let Some(cache) = cache.filter(|_| vectors.keys().any(|key| !cached.contains_key(key))) {
            cache.write(&vectors, &cached);
        }
        *self.state() = State { embedder: Some(embedder.clone()), vectors: Arc::new(vectors), indexed: None };
        Ok(())
    }

    fn indexed(&self, tools: &[ToolSpec]) -> (Arc<Indexed>, Option<Embedder>) {
        let mut state = self.state();
        let indexed = state.indexed.clone().filter(|indexed| indexed.words.is_of(tools)).unwrap_or_else(|| {
            let vectors = tools.iter().map(|tool| state.vectors.get(&key_of(&text_of(tool))).cloned()).collect();
            Arc::new(Indexed { words: ToolIndex::new(tools.to_vec()), vectors })
        });
        state.indexed = Some(indexed.clone());
        (indexed, state.embedder.clone())
    }
}

#[async_trait]
impl Ranker for SemanticRanker {
    async fn rank(&self, query: &str, tools: &[ToolSpec], limit: usize) -> anyhow::Result<Vec<String>> {
        let query = clipped(query);
        let (indexed, embedder) = self.indexed(tools);
        let mut scores = indexed.words.scores(query);
        if let (Some(vectors), Some(embedder)) = (&indexed.vectors, embedder)
            && !query.is_empty()
        {
            let wanted = embedder.embed(query).await.map_err(anyhow::Error::msg)?;
            let best = scores.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            for (score, vector) in scores.iter_mut().zip(vectors) {
                *score = MEANING * dot(&wanted, vector) + (1.0 - MEANING) * (*score / best);
            }
        }
        Ok(indexed.words.best(query, scores, limit).into_iter().map(|tool| tool.name().to_owned()).collect())
    }
}

impl ToolIndex {
    fn is_of(&self, tools: &[ToolSpec]) -> bool {
        // Copies of a spec share their parts, so most comparisons end at the address.
        fn same<T: PartialEq + ?Sized>(one: &T, other: &T) -> bool {
            std::ptr::eq(one, other) || one == other
        }
        let is_same_tool = |(one, other): (&ToolSpec, &ToolSpec)| {
            same(one.name(), other.name())
                && same(one.description(), other.description())
                && same(one.input_schema(), other.input_schema())
        };
        self.specs.len() == tools.len() && self.specs.iter().zip(tools).all(is_same_tool)
    }
}

fn text_of(tool: &ToolSpec) -> String {
    format!("{}: {}", split_words(tool.name()).join(" "), clipped(tool.description()))
}

/// The cosine of two vectors of length 1.
fn dot(one: &[f32], other: &[f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    const LANES: usize = 8;
    let ((one, rest_of_one), (other, rest_of_other)) = (one.as_chunks::<LANES>(), other.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (one, other) in one.iter().zip(other) {
        for lane in 0..LANES {
            sums[lane] += one[lane] * other[lane];
        }
    }
    let rest: f32 = rest_of_one.iter().zip(rest_of_other).map(|(one, other)| one * other).sum();
    sums.iter().sum::<f32>() + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn without_vectors_it_ranks_by_words_and_follows_the_tools() {
        let ranker = SemanticRanker::default();
        for (description, found) in [("Sends mail", 1), ("Reads files", 0)] {
            let tools = [ToolSpec::new("tool", description, json!({}))];
            assert_eq!(ranker.rank("sending", &tools, 5).await.unwrap().len(), found);
        }
    }

    #[test]
    fn a_name_is_split_into_words() {
        assert_eq!(
            text_of(&ToolSpec::new("git_sendTo.PDFReader", "Does it.", json!({}))),
            "git send to pdf reader: Does it."
        );
    }

    #[test]
    fn a_product_counts_every_dimension() {
        assert_eq!(dot(&[1.0; 19], &[2.0; 19]), 38.0);
    }
}
