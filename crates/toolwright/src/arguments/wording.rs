//! Puts problems into words that a small model can act on.

use std::collections::BTreeSet;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::graph::{Branch, SchemaGraph};
use super::keys::{Members, fold};
use super::number::integer_range;
use crate::schema::{Bound, STRING_RANGE, Types};
use crate::text::{clip, clip_name, count, describe, did_you_mean, join_within, quote};

/// Says that `key` is refused, and what the model may have meant.
pub(super) fn describe_unknown_key(graph: &SchemaGraph, branch: &Branch, members: &Members, key: &str) -> String {
    let is_allowed = |name: &&str| !graph.member(branch, name).is_empty();
    let is_given = |name: &&str| members.contains_key(*name);

    if let Some(twin) = graph.keys_folding_to(branch, &fold(key)).filter(is_allowed).filter(is_given).min() {
        return format!("unknown key; `{twin}` is given already, so leave this one out");
    }
    let allowed: BTreeSet<&str> = graph.listed_keys(branch).filter(is_allowed).collect();
    if allowed.is_empty() {
        return "unknown key; leave it out".into();
    }
    let hint = did_you_mean(key, allowed.iter().copied().filter(|name| !is_given(name)));
    if !hint.is_empty() {
        return format!("unknown key.{hint}");
    }
    format!("unknown key; the keys are {}", join_within(allowed.iter().map(|name| format!("`{name}`")), 400))
}

/// What the branches allow, such as `one of "a", "b" or an integer`.
pub(super) fn describe_allowed(graph: &SchemaGraph, branches: &[Branch]) -> String {
    let (with_choices, others): (Vec<Branch>, Vec<Branch>) =
        branches.iter().cloned().partition(|branch| graph.has_choices(branch));
    let other_types = graph.types_of_any(&others);
    if other_types == Types::ANY {
        return "a value".into();
    }
    let mut phrases = Vec::new();
    if !with_choices.is_empty() {
        phrases.push(one_of(with_choices.iter().flat_map(|branch| graph.choices(branch))));
    }
    phrases.extend(other_types.phrases().map(String::from));
    if phrases.is_empty() { "nothing here".into() } else { phrases.join(" or ") }
}

/// Such as `"a"`, or `one of "a", "b" and 70 more`.
pub(super) fn one_of<'a>(choices: impl Iterator<Item = &'a Value>) -> String {
    let mut literals: Vec<String> = choices.map(|choice| clip(&choice.to_string(), 100).into_owned()).collect();
    literals.dedup();
    let prefix = if literals.len() == 1 { "" } else { "one of " };
    format!("{prefix}{}", join_within(literals, 1000))
}

/// Rewords an error of the validator's, whose own message would quote the whole value.
pub(super) fn describe_error(error: &ValidationError<'_>) -> String {
    let got = describe(error.instance());
    let expected = match error.kind() {
        Kind::Minimum { limit } => Bound::Minimum.phrase(limit),
        Kind::Maximum { limit } => Bound::Maximum.phrase(limit),
        Kind::ExclusiveMinimum { limit } => Bound::ExclusiveMinimum.phrase(limit),
        Kind::ExclusiveMaximum { limit } => Bound::ExclusiveMaximum.phrase(limit),
        Kind::Custom { keyword, message } if keyword == STRING_RANGE => message.clone(),
        Kind::MultipleOf { multiple_of } => format!("a multiple of {multiple_of}"),
        Kind::MinLength { limit } => format!("at least {}", count(*limit as usize, "character")),
        Kind::MaxLength { limit } => format!("at most {}", count(*limit as usize, "character")),
        Kind::MinItems { limit } => format!("at least {}", count(*limit as usize, "item")),
        Kind::MaxItems { limit } => format!("at most {}", count(*limit as usize, "item")),
        Kind::UniqueItems => "no item twice".into(),
        Kind::Pattern { pattern } => format!("a string that matches {}", clip(pattern, 300)),
        Kind::Format { format } => describe_format(format),
        Kind::Required { property } => return format!("{} is missing", clip_name(&property.to_string())),
        Kind::OneOfMultipleValid { .. } => "a value that fits exactly one alternative, not several".into(),
        _ => return clip(&error.masked_with(got).to_string(), 400).into_owned(),
    };
    format!("expected {expected}, got {got}")
}

fn describe_format(format: &str) -> String {
    if let Some(range) = integer_range(format) {
        return format!("an integer from {} to {}", range.start(), range.end());
    }
    let example = match format {
        "date-time" => " such as 2030-01-31T09:30:00Z",
        "date" => " such as 2030-01-31",
        "time" => " such as 09:30:00Z",
        "duration" => " such as PT1H30M",
        "uri" => " such as https://example.com/page",
        _ => "",
    };
    format!("a string in the format {}{example}", quote(format))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn choices_are_named_before_types() {
        let allowed = |schema: Value| {
            let graph = SchemaGraph::new(&schema);
            describe_allowed(&graph, graph.root())
        };
        let union = json!({ "anyOf": [{ "type": "integer" }, { "type": "string", "enum": ["a", 1, "b"] }] });
        assert_eq!(allowed(union), r#"one of "a", "b" or an integer"#);
        assert_eq!(allowed(json!({ "const": "a" })), r#""a""#);
        assert_eq!(allowed(json!({})), "a value");
        assert_eq!(allowed(json!(false)), "nothing here");
    }

    #[test]
    fn an_unknown_key_gets_the_most_useful_hint() {
        let graph = SchemaGraph::new(&json!({ "properties": { "dryRun": {}, "path": {}, "secret": false } }));
        let sent = json!({ "dryRun": true });
        let message = |key| describe_unknown_key(&graph, &graph.root()[0], sent.as_object().unwrap(), key);
        assert_eq!(message("dry_run"), "unknown key; `dryRun` is given already, so leave this one out");
        assert_eq!(message("paht"), "unknown key. Did you mean `path`?");
        assert_eq!(message("colour"), "unknown key; the keys are `dryRun`, `path`");
    }
}
