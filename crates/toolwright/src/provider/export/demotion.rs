//! Moves the keywords that a dialect refuses into the description, where the model still reads them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::conditions::{CONDITIONS, takes_whole};
use super::dialect::Dialect;
use super::keywords::{NOTES, is_for_other_types, named_types};
use crate::schema::{Keywords, Types, add_note};
use crate::text::clip;

/// How much of one keyword's value is quoted.
const MAX_QUOTED_BYTES: usize = 2_000;

/// Providers refuse these at the root, though they take them below it.
pub(super) const REFUSED_AT_ROOT: [&str; 2] = ["enum", "not"];

/// The keywords of one schema that the dialect does not take, in alphabetical order.
pub(super) fn refused_keywords(schema: &Keywords, dialect: Dialect) -> BTreeSet<String> {
    let types = named_types(schema);
    let mut refused = BTreeSet::new();
    for (keyword, value) in schema {
        let is_taken = if CONDITIONS.contains(&keyword.as_str()) {
            takes_whole(dialect, keyword, value)
        } else {
            dialect.takes(keyword, value) && (!dialect.is_closed() || suits(keyword, value, types))
        };
        if !is_taken {
            refused.insert(keyword.clone());
        }
    }
    for (keyword, dependants) in [("if", ["then", "else"]), ("contains", ["minContains", "maxContains"])] {
        if refused.contains(keyword) {
            refused.extend(dependants.map(String::from));
        }
    }
    refused
}

/// A closed dialect refuses a constraint that does not suit the type, where JSON Schema only ignores it.
fn suits(keyword: &str, value: &Value, types: Types) -> bool {
    match (keyword, value) {
        ("enum", Value::Array(choices)) => choices.iter().all(|choice| types.allows(Types::of(choice))),
        _ => !is_for_other_types(keyword, types),
    }
}

/// Moves those of `keywords` that the schema has. It returns the constraints among them, as opposed to mere notes.
pub(super) fn demote(schema: &mut Keywords, keywords: &BTreeSet<String>) -> Vec<String> {
    let mut quoted = Vec::new();
    let mut constraints = Vec::new();
    for keyword in keywords {
        let Some(value) = schema.get(keyword) else { continue };
        quoted.push(format!("{keyword}: {}", clip(&value.to_string(), MAX_QUOTED_BYTES)));
        if !NOTES.contains(&keyword.as_str()) {
            constraints.push(keyword.clone());
        }
    }
    if !quoted.is_empty() {
        schema.retain(|keyword, _| !keywords.contains(keyword));
        add_note(schema, &format!("({})", quoted.join(", ")));
    }
    constraints
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refused(schema: Value, dialect: Dialect) -> Vec<String> {
        refused_keywords(schema.as_object().unwrap(), dialect).into_iter().collect()
    }

    #[test]
    fn a_condition_takes_its_branches_with_it() {
        let schema = json!({ "if": { "pattern": r"\p{L}" }, "then": { "minLength": 2 }, "maxLength": 9 });
        assert_eq!(refused(schema, Dialect::OpenAi), ["else", "if", "then"]);
    }

    #[test]
    fn a_closed_dialect_refuses_what_does_not_suit_the_type() {
        let schema = json!({ "type": "integer", "enum": ["1"], "maxLength": 1, "maximum": 1 });
        assert_eq!(refused(schema.clone(), Dialect::GeminiOpenApi), ["enum", "maxLength"]);
        assert!(refused(schema, Dialect::OpenAi).is_empty());
    }

    #[test]
    fn a_note_is_moved_but_is_no_loss() {
        let mut schema = json!({ "description": "A size.", "minimum": 1, "default": 2 });
        let keywords = ["minimum", "default", "absent"].map(String::from).into();
        assert_eq!(demote(schema.as_object_mut().unwrap(), &keywords), ["minimum"]);
        assert_eq!(schema, json!({ "description": "A size. (default: 2, minimum: 1)" }));
    }
}
