//! The keywords whose subschemas are sent whole or not at all.
//!
//! Leaving a restriction out of a property only allows more. Under `not` or `if` it may allow less, so nothing is
//! left out of these.

use serde_json::{Value, json};

use super::dialect::Dialect;
use super::keywords::named_types;
use crate::schema::{Keywords, Types, any_subschema, for_each_subschema, patterns};

pub(super) const CONDITIONS: [&str; 8] =
    ["not", "if", "then", "else", "contains", "propertyNames", "patternProperties", "dependentSchemas"];

/// Whether the dialect takes one of the [`CONDITIONS`] with all that is in it.
pub(super) fn takes_whole(dialect: Dialect, keyword: &str, value: &Value) -> bool {
    dialect.is_plain() && !any_subschema(&json!({ keyword: value }), &mut |schema| is_refused(dialect, schema))
}

fn is_refused(dialect: Dialect, schema: &Keywords) -> bool {
    // Flattening has removed the anchor that a dynamic reference names.
    schema.contains_key("$dynamicRef")
        || schema.get("enum") == Some(&json!([]))
        || patterns(schema).any(|pattern| !dialect.takes_pattern(pattern))
}

/// OpenAI wants `items` on every array, even inside a condition.
pub(super) fn add_items_in_conditions(schema: &mut Keywords) {
    for_each_subschema(schema, |keyword, subschema| {
        if CONDITIONS.contains(&keyword) {
            add_items(subschema);
        }
    });
}

fn add_items(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    for_each_subschema(schema, |_, subschema| add_items(subschema));
    if named_types(schema).allows(Types::ARRAY) {
        schema.entry("items").or_insert(json!({}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_pattern_is_found_at_any_depth_but_not_in_a_literal() {
        let takes = |keyword, value| takes_whole(Dialect::OpenAi, keyword, &value);
        assert!(!takes("not", json!({ "items": { "pattern": r"\p{L}" } })));
        assert!(!takes("patternProperties", json!({ r"\p{L}": {} })));
        assert!(takes("not", json!({ "enum": [{ "pattern": r"\p{L}" }], "pattern": "^a" })));
    }

    #[test]
    fn arrays_in_conditions_get_items() {
        let mut schema = json!({ "then": { "properties": { "a": { "type": ["array", "null"] } } } });
        add_items_in_conditions(schema.as_object_mut().unwrap());
        assert_eq!(schema["then"]["properties"]["a"]["items"], json!({}));
    }
}
