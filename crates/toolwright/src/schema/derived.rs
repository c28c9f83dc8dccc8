//! Schemas from Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::keywords::{COMBINATORS, Keywords};
use super::walk::for_each_subschema;

/// Keywords that speak of the keys which `properties` does not list.
const OTHER_KEYS: [&str; 3] = ["additionalProperties", "unevaluatedProperties", "patternProperties"];

/// The schema of what `T` reads, refusing unknown keys.
pub(crate) fn input_schema_of<T: JsonSchema>() -> Value {
    let mut root = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    let is_object = root.get("type").is_some_and(|name| name == "object");
    if is_object && !has_any(&root, &COMBINATORS) && !has_any(&root, &OTHER_KEYS) {
        // A struct without fields has no `properties`, and would otherwise stay open to any key.
        root.entry("properties").or_insert_with(|| Keywords::new().into());
    }
    refuse_unknown_keys(&mut root, Coverage::AllKeys);
    root.entry("type").or_insert_with(|| "object".into());
    root.into()
}

/// The schema of what `T` writes, unless that can be anything.
pub(crate) fn output_schema_of<T: JsonSchema + ?Sized>() -> Option<Value> {
    let root = generate::<T>(SchemaSettings::draft2020_12().for_serialize());
    if root.is_empty() { None } else { Some(root.into()) }
}

fn generate<T: JsonSchema + ?Sized>(mut settings: SchemaSettings) -> Keywords {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let mut root = std::mem::take(schema.ensure_object());
    // The Rust type's name tells a model nothing.
    root.remove("title");
    root
}

fn has_any(schema: &Keywords, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| schema.contains_key(*keyword))
}

/// How much of its object a schema describes.
#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    AllKeys,
    /// Other schemas describe the rest, as for a variant of a flattened enum.
    SomeKeys,
}

fn refuse_unknown_keys(schema: &mut Keywords, coverage: Coverage) {
    let lists_keys = schema.contains_key("properties");
    let shares_keys_with_parts =
        coverage == Coverage::SomeKeys || schema.contains_key("allOf") || (lists_keys && has_any(schema, &COMBINATORS));

    if coverage == Coverage::SomeKeys {
        // This would refuse the keys that the other parts describe.
        if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
            schema.remove("additionalProperties");
        }
    } else if !has_any(schema, &OTHER_KEYS) {
        // Only `unevaluatedProperties` sees the keys that are listed in parts and behind references.
        if shares_keys_with_parts || (lists_keys && schema.contains_key("$ref")) {
            schema.insert("unevaluatedProperties".into(), false.into());
        } else if lists_keys {
            schema.insert("additionalProperties".into(), false.into());
        }
    }

    for_each_subschema(schema, |keyword, subschema| {
        let Value::Object(subschema) = subschema else { return };
        let is_part = shares_keys_with_parts && COMBINATORS.contains(&keyword);
        refuse_unknown_keys(subschema, if is_part { Coverage::SomeKeys } else { Coverage::AllKeys });
    });
}

#[cfg(test)]
#[allow(dead_code, reason = "the types are here for their schemas")]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    #[derive(JsonSchema)]
    struct Empty {}

    #[derive(JsonSchema)]
    struct Switch {
        on: bool,
    }

    #[derive(JsonSchema)]
    #[serde(tag = "kind", deny_unknown_fields)]
    enum Shape {
        Circle { radius: f64 },
        Dot,
    }

    #[test]
    fn a_struct_without_fields_takes_no_keys() {
        let closed = json!({ "type": "object", "properties": {}, "additionalProperties": false });
        assert_eq!(input_schema_of::<Empty>(), closed);
    }

    #[test]
    fn a_map_stays_open_and_its_values_are_closed() {
        let schema = input_schema_of::<BTreeMap<String, Switch>>();
        assert_eq!(schema["additionalProperties"]["additionalProperties"], false);
    }

    #[test]
    fn a_flattened_enum_is_closed_as_a_whole() {
        #[derive(JsonSchema)]
        struct Labelled {
            label: String,
            #[serde(flatten)]
            shape: Shape,
        }
        let schema = input_schema_of::<Labelled>();
        assert_eq!(schema["unevaluatedProperties"], false);
        assert!(schema["oneOf"][0]["properties"].get("radius").is_some());
        assert_eq!(schema["oneOf"][0].get("additionalProperties"), None);
    }

    #[test]
    fn an_output_is_left_open_and_any_value_has_no_schema() {
        assert_eq!(output_schema_of::<Switch>().unwrap().get("additionalProperties"), None);
        assert_eq!(output_schema_of::<Value>(), None);
    }
}
