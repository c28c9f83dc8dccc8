//! Schemas from Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};

use super::for_each_subschema;

const IN_PLACE: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const OTHER_KEYS: [&str; 3] = ["additionalProperties", "unevaluatedProperties", "patternProperties"];

/// The schema of what `T` reads, refusing unknown keys.
pub(crate) fn input_schema_of<T: JsonSchema>() -> Value {
    let mut root = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    let plain = !IN_PLACE.iter().chain(&OTHER_KEYS).any(|keyword| root.contains_key(*keyword));
    if plain && root.get("type").is_some_and(|name| name == "object") {
        root.entry("properties").or_insert_with(|| Map::new().into());
    }
    close(&mut root, false);
    root.entry("type").or_insert_with(|| "object".into());
    root.into()
}

/// The schema of what `T` writes, unless that can be anything.
pub(crate) fn output_schema_of<T: JsonSchema + ?Sized>() -> Option<Value> {
    let root = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    (!root.is_empty()).then(|| root.into())
}

fn generate<T: JsonSchema + ?Sized>(mut settings: SchemaSettings) -> Map<String, Value> {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut root = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    // The Rust type's name tells a model nothing.
    root.remove("title");
    root
}

/// `is_part` marks a schema that describes only some keys of its object, as a flattened enum's variant does.
fn close(schema: &mut Map<String, Value>, is_part: bool) {
    let lists_keys = schema.contains_key("properties");
    let has_parts = IN_PLACE.iter().any(|keyword| schema.contains_key(*keyword));
    let is_shared = is_part || schema.contains_key("allOf") || (lists_keys && has_parts);
    if is_part && schema.get("additionalProperties") == Some(&Value::Bool(false)) {
        schema.remove("additionalProperties");
    } else if !is_part && !OTHER_KEYS.iter().any(|keyword| schema.contains_key(*keyword)) {
        if is_shared || (lists_keys && schema.contains_key("$ref")) {
            schema.insert("unevaluatedProperties".into(), false.into());
        } else if lists_keys {
            schema.insert("additionalProperties".into(), false.into());
        }
    }
    for_each_subschema(schema, |keyword, subschema| {
        if let Value::Object(subschema) = subschema {
            close(subschema, is_shared && IN_PLACE.contains(&keyword));
        }
    });
}
