//! Keywords of drafts 3 to 7 and OpenAPI 3.0 that 2020-12 spells differently.

use serde_json::{Value, json};

use super::type_names::schema_of_type;
use crate::schema::keywords::{Keywords, add_part};

pub(super) fn modernise(schema: &mut Keywords) {
    modernise_exclusive_bound(schema, "exclusiveMinimum", "minimum");
    modernise_exclusive_bound(schema, "exclusiveMaximum", "maximum");
    modernise_tuple(schema);
    modernise_dependencies(schema);
    modernise_draft_3(schema);
}

/// Until draft 4, the exclusive keyword is a flag on the inclusive one. A set flag without a bound stays, and is refused.
fn modernise_exclusive_bound(schema: &mut Keywords, exclusive: &str, inclusive: &str) {
    let Some(&Value::Bool(is_exclusive)) = schema.get(exclusive) else { return };
    if !is_exclusive {
        schema.remove(exclusive);
    } else if let Some(bound) = schema.remove(inclusive) {
        schema.insert(exclusive.into(), bound);
    }
}

/// Until 2019-09, a tuple is a list under `items`, and `additionalItems` is for what follows it.
fn modernise_tuple(schema: &mut Keywords) {
    let mut is_tuple = schema.contains_key("prefixItems");
    if let Some(Value::Array(positions)) = schema.get("items") {
        let positions = positions.clone();
        if schema.get("prefixItems").is_some_and(|other| other.as_array() != Some(&positions)) {
            return;
        }
        is_tuple = true;
        schema.remove("items");
        if !positions.is_empty() {
            schema.insert("prefixItems".into(), positions.into());
        }
    }
    // Beside one schema for all items, it means nothing in any draft.
    if let Some(rest) = schema.remove("additionalItems")
        && is_tuple
    {
        schema.entry("items").or_insert(rest);
    }
}

/// `dependencies` became one keyword for names and one for schemas.
fn modernise_dependencies(schema: &mut Keywords) {
    if !schema.get("dependencies").is_some_and(Value::is_object) {
        return;
    }
    let Some(Value::Object(dependencies)) = schema.remove("dependencies") else { return };
    let (mut names, mut schemas) = (Keywords::new(), Keywords::new());
    for (property, dependency) in dependencies {
        match dependency {
            Value::String(_) => names.insert(property, json!([dependency])),
            Value::Array(_) => names.insert(property, dependency),
            _ => schemas.insert(property, dependency),
        };
    }
    for (keyword, entries) in [("dependentRequired", names), ("dependentSchemas", schemas)] {
        if !entries.is_empty() {
            add_part(schema, keyword, entries.into());
        }
    }
}

fn modernise_draft_3(schema: &mut Keywords) {
    if let Some(divisor) = schema.remove("divisibleBy") {
        add_part(schema, "multipleOf", divisor);
    }
    if let Some(types) = schema.remove("disallow") {
        // A validator would pass over the old keyword. Under `type`, what has no plain meaning is refused.
        add_part(schema, "not", schema_of_type(&types).unwrap_or_else(|| json!({ "type": types })));
    }
    // Some generators write the name of a class here, which restricts nothing.
    let holds_schemas = |parents: &Value| parents.is_object() || parents[0].is_object();
    if schema.get("extends").is_some_and(holds_schemas)
        && let Some(parents) = schema.remove("extends")
    {
        add_part(schema, "allOf", if parents.is_array() { parents } else { json!([parents]) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_modernised(mut old: Value, new: Value) {
        modernise(old.as_object_mut().unwrap());
        assert_eq!(old, new);
    }

    #[test]
    fn a_flag_makes_its_bound_exclusive() {
        assert_modernised(
            json!({ "minimum": 0, "exclusiveMinimum": true, "maximum": 9, "exclusiveMaximum": false }),
            json!({ "exclusiveMinimum": 0, "maximum": 9 }),
        );
        assert_modernised(json!({ "exclusiveMinimum": true }), json!({ "exclusiveMinimum": true }));
    }

    #[test]
    fn additional_items_count_only_after_a_tuple() {
        assert_modernised(
            json!({ "items": [true], "additionalItems": false }),
            json!({ "prefixItems": [true], "items": false }),
        );
        assert_modernised(json!({ "items": {}, "additionalItems": false }), json!({ "items": {} }));
        assert_modernised(json!({ "additionalItems": false }), json!({}));
        let contradiction = json!({ "items": [true], "prefixItems": [false] });
        assert_modernised(contradiction.clone(), contradiction);
    }

    #[test]
    fn dependencies_are_split_by_kind() {
        assert_modernised(
            json!({ "dependencies": { "a": "b", "c": ["d"], "e": { "required": ["f"] } } }),
            json!({ "dependentRequired": { "a": ["b"], "c": ["d"] }, "dependentSchemas": { "e": { "required": ["f"] } } }),
        );
    }

    #[test]
    fn an_old_keyword_never_displaces_a_new_one() {
        assert_modernised(
            json!({ "multipleOf": 2, "divisibleBy": 3, "disallow": "string" }),
            json!({ "multipleOf": 2, "allOf": [{ "multipleOf": 3 }], "not": { "type": "string" } }),
        );
    }
}
