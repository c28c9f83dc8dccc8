//! Which keywords tell a model something, and of which types of value.

use serde_json::{Value, json};

use crate::schema::{Keywords, Types, is_number_format, remove_repeated};

/// The annotations that are worth their tokens.
pub(super) const NOTES: [&str; 3] = ["description", "default", "examples"];

/// The keywords that lay out an array or an object.
const LAYOUT: [&str; 5] = ["items", "prefixItems", "properties", "required", "additionalProperties"];

/// The types that a constraint bears on. It is `None` for any other keyword.
pub(super) fn constrained_types(keyword: &str) -> Option<Types> {
    Some(match keyword {
        "minLength" | "maxLength" | "pattern" | "format" | "contentEncoding" | "contentMediaType" => Types::STRING,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => Types::NUMBER,
        "items" | "prefixItems" | "minItems" | "maxItems" | "uniqueItems" => Types::ARRAY,
        "contains" | "minContains" | "maxContains" => Types::ARRAY,
        "properties" | "required" | "additionalProperties" | "patternProperties" | "propertyNames" => Types::OBJECT,
        "minProperties" | "maxProperties" | "dependentRequired" | "dependentSchemas" => Types::OBJECT,
        "type" | "enum" | "anyOf" | "$ref" | "not" | "if" | "then" | "else" => Types::ANY,
        _ => return None,
    })
}

/// The types that a schema names, which are none if it has no `type`.
pub(super) fn named_types(schema: &Keywords) -> Types {
    schema.get("type").map_or(Types::NONE, |names| Types::declared_by(&json!({ "type": names })))
}

/// Whether the keyword constrains only other types than these, so that it has no effect.
pub(super) fn is_for_other_types(keyword: &str, types: Types) -> bool {
    types != Types::NONE && constrained_types(keyword).is_some_and(|constrained| !constrained.allows(types))
}

/// Removes what says nothing to a model.
pub(super) fn remove_meaningless(schema: &mut Keywords) {
    let types = named_types(schema);
    schema.retain(|keyword, value| match keyword.as_str() {
        "format" => !value.as_str().is_some_and(is_number_format),
        "default" => !value.is_null(),
        "required" if *value == json!([]) => false,
        keyword if LAYOUT.contains(&keyword) => !is_for_other_types(keyword, types),
        keyword => NOTES.contains(&keyword) || constrained_types(keyword).is_some(),
    });
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        remove_repeated(choices);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meaningful(mut schema: Value) -> Value {
        remove_meaningless(schema.as_object_mut().unwrap());
        schema
    }

    #[test]
    fn rust_formats_empty_values_and_unknown_keywords_go() {
        let schema = json!({ "format": "uint32", "default": null, "required": [], "x-order": 1, "enum": [1, 2, 1] });
        assert_eq!(meaningful(schema), json!({ "enum": [1, 2] }));
        assert_eq!(meaningful(json!({ "format": "interval" })), json!({ "format": "interval" }));
    }

    #[test]
    fn only_arrays_have_items_and_only_objects_required_keys() {
        assert_eq!(meaningful(json!({ "type": "null", "items": {}, "required": ["a"] })), json!({ "type": "null" }));
        assert_eq!(meaningful(json!({ "required": ["a"] })), json!({ "required": ["a"] }));
    }
}
