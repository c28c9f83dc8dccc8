//! Recognises keys that the schema does not list: misspelt ones, and wrappers around the arguments.
//!
//! Two keys are twins if they differ only in case, `_` or `-`, as `dry_run` and `dryRun` do.

use serde_json::{Map, Value};

use super::graph::{Branch, SchemaGraph};
use crate::text::folded;

pub(super) type Members = Map<String, Value>;

const WRAPPERS: [&str; 6] = ["arguments", "args", "input", "parameters", "params", "properties"];

/// The spelling that a key shares with all its twins.
pub(super) fn fold(key: &str) -> String {
    folded(key).collect()
}

/// Whether a branch lists `key` or a twin of it.
pub(super) fn lists_twin(graph: &SchemaGraph, branch: &Branch, key: &str) -> bool {
    graph.keys_folding_to(branch, &fold(key)).next().is_some()
}

/// The listed keys, absent from `members`, that `key` may be a misspelling of. They are sorted.
pub(super) fn absent_twins<'a>(
    graph: &'a SchemaGraph,
    branches: &[Branch],
    members: &Members,
    key: &str,
) -> Vec<&'a str> {
    if branches.iter().any(|branch| graph.names(branch, key)) {
        return Vec::new();
    }
    let spelling = fold(key);
    let mut twins = Vec::new();
    for branch in branches {
        twins.extend(graph.keys_folding_to(branch, &spelling));
    }
    twins.sort_unstable();
    twins.dedup();
    // Where other keys are invited, this one may be meant as it is, unless the call is wrong without its twin.
    let is_meant = |twin: &str, branch: &Branch| !graph.invites_other_keys(branch) || graph.requires(branch, twin);
    twins.retain(|twin| !members.contains_key(*twin) && branches.iter().all(|branch| is_meant(twin, branch)));
    twins
}

/// The lone key of `members`, if it can only be a wrapper around the real ones.
pub(super) fn wrapper<'a>(graph: &SchemaGraph, branches: &[Branch], members: &'a Members) -> Option<&'a str> {
    let key = members.keys().next()?.as_str();
    if members.len() > 1 || !WRAPPERS.contains(&key) {
        return None;
    }
    let may_be_an_argument = |branch: &Branch| {
        let takes_any_keys = graph.invites_other_keys(branch) && graph.required_keys(branch).next().is_none();
        takes_any_keys || graph.names(branch, key) || lists_twin(graph, branch, key)
    };
    if branches.iter().any(may_be_an_argument) { None } else { Some(key) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn twins(schema: Value, sent: Value, key: &str) -> Vec<String> {
        let graph = SchemaGraph::new(&schema);
        absent_twins(&graph, graph.root(), sent.as_object().unwrap(), key).into_iter().map(String::from).collect()
    }

    fn is_wrapped(schema: Value, sent: Value) -> bool {
        let graph = SchemaGraph::new(&schema);
        wrapper(&graph, graph.root(), sent.as_object().unwrap()).is_some()
    }

    #[test]
    fn a_twin_is_listed_and_not_sent() {
        let schema = || json!({ "properties": { "dryRun": {}, "dry-run": {}, "other": {} } });
        assert_eq!(twins(schema(), json!({ "DRY_RUN": 1 }), "DRY_RUN"), ["dry-run", "dryRun"]);
        assert_eq!(twins(schema(), json!({ "DRY_RUN": 1, "dry-run": 1 }), "DRY_RUN"), ["dryRun"]);
        assert!(twins(schema(), json!({ "dryRun": 1 }), "dryRun").is_empty());
    }

    #[test]
    fn among_invited_keys_only_a_required_twin_counts() {
        let mut schema = json!({ "properties": { "dryRun": {} }, "additionalProperties": true });
        assert!(twins(schema.clone(), json!({ "dry_run": 1 }), "dry_run").is_empty());
        schema["required"] = json!(["dryRun"]);
        assert_eq!(twins(schema, json!({ "dry_run": 1 }), "dry_run"), ["dryRun"]);
    }

    #[test]
    fn a_wrapper_stands_alone_and_cannot_be_an_argument() {
        let listing = |key: &str| json!({ "properties": { key: {} } });
        assert!(is_wrapped(listing("a"), json!({ "input": {} })));
        assert!(!is_wrapped(listing("a"), json!({ "input": {}, "z": 1 })));
        assert!(!is_wrapped(listing("a"), json!({ "payload": {} })));
        assert!(!is_wrapped(listing("Input"), json!({ "input": {} })));
        assert!(!is_wrapped(json!({ "type": "object" }), json!({ "input": {} })));
    }
}
