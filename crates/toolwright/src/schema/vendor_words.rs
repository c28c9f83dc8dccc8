//! Rewrites the near-JSON-Schema of vendors' definitions: Python type words and Gemini's OpenAPI subset.
//!
//! This is done to every schema, and journals hold digests of what comes out, so it must not change. A new correction
//! belongs in `correct/`.

use serde_json::{Value, json};

use super::keywords::{COUNTS, Keywords};
use super::walk::for_each_subschema;

/// A schema that is standard already stays as it is.
pub(super) fn rewrite_vendor_words(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    for_each_subschema(schema, |_, subschema| rewrite_vendor_words(subschema));
    rename_types(schema);
    unquote_counts(schema);
    if schema.get("nullable") == Some(&Value::Bool(true)) {
        schema.remove("nullable");
        allow_null(schema);
    }
}

fn rename_types(schema: &mut Keywords) {
    let words = match schema.get_mut("type") {
        Some(Value::Array(words)) => words.as_mut_slice(),
        Some(word) => std::slice::from_mut(word),
        None => return,
    };
    for word in words.iter_mut() {
        let Some(lowercase) = word.as_str().map(str::to_ascii_lowercase) else { continue };
        let standard = match lowercase.as_str() {
            "dict" => "object",
            "float" => "number",
            "tuple" => "array",
            other => other,
        };
        *word = standard.into();
    }
    if words.iter().any(|word| word == "any" || word == "type_unspecified") {
        schema.remove("type");
    }
}

/// Gemini writes 64-bit integers as strings.
fn unquote_counts(schema: &mut Keywords) {
    for keyword in COUNTS {
        if let Some(Value::String(text)) = schema.get(keyword)
            && let Ok(count) = text.parse::<u64>()
        {
            schema.insert(keyword.into(), count.into());
        }
    }
}

/// Adds null to each of `type`, `enum` and `anyOf` that the schema has.
pub(crate) fn allow_null(schema: &mut Keywords) {
    if let Some(single @ Value::String(_)) = schema.get_mut("type") {
        *single = json!([single.take()]);
    }
    add_to_list(schema, "type", json!("null"));
    add_to_list(schema, "enum", Value::Null);
    add_to_list(schema, "anyOf", json!({ "type": "null" }));
}

fn add_to_list(schema: &mut Keywords, keyword: &str, item: Value) {
    if let Some(Value::Array(listed)) = schema.get_mut(keyword)
        && !listed.contains(&item)
    {
        listed.push(item);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn standardised(mut schema: Value) -> Value {
        rewrite_vendor_words(&mut schema);
        schema
    }

    #[test]
    fn foreign_type_words_are_renamed_at_any_depth() {
        assert_eq!(
            standardised(json!({ "type": "dict", "properties": {
                "a": { "type": "tuple", "items": { "type": ["float", "STRING"] } },
                "b": { "type": "any" },
            } })),
            json!({ "type": "object", "properties": {
                "a": { "type": "array", "items": { "type": ["number", "string"] } },
                "b": {},
            } })
        );
    }

    #[test]
    fn nullable_and_quoted_counts_become_standard() {
        assert_eq!(
            standardised(json!({ "type": "STRING", "enum": ["a"], "nullable": true, "maxLength": "3" })),
            json!({ "type": ["string", "null"], "enum": ["a", null], "maxLength": 3 })
        );
    }

    #[test]
    fn literals_and_property_names_are_left_alone() {
        let schema = json!({ "properties": { "nullable": true }, "default": { "type": "dict" } });
        assert_eq!(standardised(schema.clone()), schema);
    }
}
