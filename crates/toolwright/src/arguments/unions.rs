//! Tells which variant of a union an object was meant to be, by its tag and then by its keys.

use std::cell::OnceCell;
use std::collections::HashMap;

use jsonschema::json::cmp::equal;
use serde_json::Value;

use super::graph::{Branch, Branches, SchemaGraph};
use super::keys::{Members, fold, lists_twin};
use crate::schema::Types;

/// A longer string is not compared with tags for its spelling.
const MAX_TAG_BYTES: usize = 256;

/// The object branches that come nearest to `members`. A branch that the object satisfies is always among them.
pub(super) fn nearest_branches<'a>(graph: &SchemaGraph, branches: &'a [Branch], members: &Members) -> Branches<'a> {
    let objects = graph.allowing(branches, Types::OBJECT);
    if objects.len() < 2 {
        return objects;
    }
    let sent = Sent { members, by_folded: OnceCell::new() };
    let candidates = objects.iter().map(|branch| Candidate { branch, tags: compare_tags(graph, branch, &sent) });
    // A wrong tag outweighs everything else, so the keys of most variants need never be counted.
    let candidates = keep_least(candidates.collect(), |candidate| candidate.tags.has_wrong);
    let candidates = keep_least(candidates, |candidate| count_wrong_keys(graph, candidate.branch, &sent));
    let candidates = keep_least(candidates, |candidate| candidate.tags.has_misspelt);
    candidates.into_iter().map(|candidate| candidate.branch.clone()).collect()
}

struct Candidate<'a> {
    branch: &'a Branch,
    tags: TagComparison,
}

/// The items that tie for the least score.
fn keep_least<T, Score: Ord>(items: Vec<T>, score: impl Fn(&T) -> Score) -> Vec<T> {
    if items.len() < 2 {
        return items;
    }
    let scores: Vec<Score> = items.iter().map(score).collect();
    let least = scores.iter().min();
    items.into_iter().zip(&scores).filter(|(_, score)| Some(*score) == least).map(|(item, _)| item).collect()
}

/// The one value that a branch allows under `key`, if there is only one.
pub(super) fn tag<'a>(graph: &'a SchemaGraph, branch: &Branch, key: &str) -> Option<&'a Value> {
    let member = graph.member(branch, key);
    let [only] = &member[..] else { return None };
    let mut choices = graph.choices(only);
    let first = choices.next()?;
    choices.next().is_none().then_some(first)
}

/// How the tags that were sent differ from a branch's own.
#[derive(Default)]
struct TagComparison {
    has_wrong: bool,
    has_misspelt: bool,
}

fn compare_tags(graph: &SchemaGraph, branch: &Branch, sent: &Sent<'_>) -> TagComparison {
    let mut comparison = TagComparison::default();
    for key in graph.listed_keys(branch) {
        let Some(tag) = tag(graph, branch, key) else { continue };
        let Some(value) = sent.under_key_or_twin(key) else { continue };
        let is_left_out = value.is_null() && !graph.requires(branch, key);
        if is_left_out || equal(tag, value) {
            continue;
        }
        if are_spelt_alike(tag, value) {
            comparison.has_misspelt = true;
        } else {
            comparison.has_wrong = true;
        }
    }
    comparison
}

/// The required keys that are missing, and the keys that are refused.
fn count_wrong_keys(graph: &SchemaGraph, branch: &Branch, sent: &Sent<'_>) -> usize {
    let is_missing = |key: &&str| sent.under_key_or_twin(key).is_none();
    let is_refused = |key: &&String| graph.member(branch, key).is_empty() && !lists_twin(graph, branch, key);
    graph.required_keys(branch).filter(is_missing).count() + sent.members.keys().filter(is_refused).count()
}

/// Whether two scalars differ only in case or in quotes, which mending can put right.
fn are_spelt_alike(tag: &Value, value: &Value) -> bool {
    let spelling = |scalar: &Value| match scalar {
        Value::String(text) if text.len() <= MAX_TAG_BYTES => Some(text.to_lowercase()),
        Value::Number(_) | Value::Bool(_) => Some(scalar.to_string()),
        _ => None,
    };
    spelling(tag).is_some_and(|wanted| Some(wanted) == spelling(value))
}

/// The members of an object as they were sent, before any key is mended.
struct Sent<'a> {
    members: &'a Members,
    /// The first value under each folded key, from when a key is first found missing.
    by_folded: OnceCell<HashMap<String, &'a Value>>,
}

impl<'a> Sent<'a> {
    fn under_key_or_twin(&self, key: &str) -> Option<&'a Value> {
        if let Some(value) = self.members.get(key) {
            return Some(value);
        }
        let by_folded = self.by_folded.get_or_init(|| {
            let mut by_folded = HashMap::new();
            for (key, value) in self.members {
                by_folded.entry(fold(key)).or_insert(value);
            }
            by_folded
        });
        by_folded.get(&fold(key)).copied()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The tags of the variants that are nearest to `sent`.
    fn nearest(sent: Value) -> Vec<Value> {
        let variant =
            |kind: &str, key: &str| json!({ "properties": { "kind": { "const": kind }, key: {} }, "required": [key] });
        let graph = SchemaGraph::new(&json!({ "oneOf": [variant("circle", "radius"), variant("square", "side")] }));
        let branches = nearest_branches(&graph, graph.root(), sent.as_object().unwrap());
        branches.iter().map(|branch| tag(&graph, branch, "kind").unwrap().clone()).collect()
    }

    #[test]
    fn a_tag_outweighs_the_keys_even_when_misspelt() {
        assert_eq!(nearest(json!({ "kind": "square", "radius": 1 })), ["square"]);
        assert_eq!(nearest(json!({ "Kind": "SQUARE", "radius": 1 })), ["square"]);
    }

    #[test]
    fn without_a_tag_the_keys_decide() {
        assert_eq!(nearest(json!({ "kind": null, "Radius": 1 })), ["circle"]);
        assert_eq!(nearest(json!({})), ["circle", "square"]);
    }
}
