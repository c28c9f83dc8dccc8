//! Rewrites the near-JSON-Schema that tool definitions are found in: Python type words and Gemini's OpenAPI subset.

use serde_json::{Map, Value, json};

use super::{MAX_DEPTH, deeper_than, for_each_subschema};

const COUNTS: [&str; 6] = ["minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"];

/// Leaves standard schemas as they are.
pub(crate) fn standardise(schema: &mut Value) {
    if !deeper_than(schema, MAX_DEPTH) {
        rewrite(schema);
    }
}

fn rewrite(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    for_each_subschema(schema, |_, subschema| rewrite(subschema));
    rename_types(schema);
    for keyword in COUNTS {
        // Gemini writes 64-bit integers as strings.
        if let Some(count) = schema.get(keyword).and_then(Value::as_str).and_then(|text| text.parse::<u64>().ok()) {
            schema.insert(keyword.into(), count.into());
        }
    }
    if schema.get("nullable") == Some(&Value::Bool(true)) {
        schema.remove("nullable");
        allow_null(schema);
    }
}

fn rename_types(schema: &mut Map<String, Value>) {
    let words = match schema.get_mut("type") {
        Some(Value::Array(words)) => words.as_mut_slice(),
        Some(word) => std::slice::from_mut(word),
        None => return,
    };
    for word in words.iter_mut() {
        let Some(lower) = word.as_str().map(str::to_ascii_lowercase) else { continue };
        *word = match lower.as_str() {
            "dict" => "object",
            "float" => "number",
            "tuple" => "array",
            other => other,
        }
        .into();
    }
    if words.iter().any(|word| word == "any" || word == "type_unspecified") {
        schema.remove("type");
    }
}

pub(crate) fn allow_null(schema: &mut Map<String, Value>) {
    if let Some(single @ Value::String(_)) = schema.get_mut("type") {
        *single = json!([single.take()]);
    }
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
        if let Some(Value::Array(listed)) = schema.get_mut(keyword)
            && !listed.contains(&null)
        {
            listed.push(null);
        }
    }
}
