//! Turns a union of objects into one object, for the exports whose arguments cannot be a union.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::keywords::{Keywords, choices, required_names};
use super::merge::{take_subschemas, with_implied_type};

/// Gives a flattened union the keys of all its variants, and returns the keys of each variant in words.
///
/// It returns `None` for a schema that is no union.
pub(crate) fn merge_variants(schema: &mut Keywords) -> Option<String> {
    let variants: Vec<Value> = take_subschemas(schema, "anyOf").into_iter().map(Value::from).collect();
    if variants.is_empty() {
        return None;
    }
    schema.insert("properties".into(), properties_of_any(&variants).into());
    schema.insert("required".into(), required_by_all(&variants).into());
    if variants.iter().all(|variant| variant["additionalProperties"] == false) {
        schema.insert("additionalProperties".into(), false.into());
    }
    let summaries: Vec<String> = variants.iter().map(summarise).collect();
    Some(format!("The arguments are one of: {}.", summaries.join("; ")))
}

fn properties(variant: &Value) -> impl Iterator<Item = (&String, &Value)> {
    variant["properties"].as_object().into_iter().flatten()
}

/// Every key of every variant, each allowing what any variant allows there.
fn properties_of_any(variants: &[Value]) -> Keywords {
    let mut alternatives = BTreeMap::<&String, Vec<&Value>>::new();
    let mut seen = HashSet::new();
    for (name, property) in variants.iter().flat_map(properties) {
        if seen.insert((name, property)) {
            alternatives.entry(name).or_default().push(property);
        }
    }
    alternatives.into_iter().map(|(name, schemas)| (name.clone(), any_of(&schemas))).collect()
}

/// The names that every variant requires, in the first variant's order.
fn required_by_all(variants: &[Value]) -> Vec<&str> {
    let Some((first, others)) = variants.split_first() else { return Vec::new() };
    let mut common: Vec<&str> = required_names(first).collect();
    for variant in others {
        let required: HashSet<&str> = required_names(variant).collect();
        common.retain(|name| required.contains(name));
    }
    common
}

/// Such as `{kind="circle", radius, colour?}`.
fn summarise(variant: &Value) -> String {
    let required: HashSet<&str> = required_names(variant).collect();
    let mut keys = Vec::new();
    for (name, property) in properties(variant) {
        keys.push(match choices(property) {
            Some([tag]) => format!("{name}={tag}"),
            _ if required.contains(name.as_str()) => name.clone(),
            _ => format!("{name}?"),
        });
    }
    format!("{{{}}}", keys.join(", "))
}

/// A flattened schema that allows what any of `schemas` allows.
fn any_of(schemas: &[&Value]) -> Value {
    if let [only] = schemas {
        return (*only).clone();
    }
    let enums: Option<Vec<&[Value]>> = schemas.iter().map(|schema| choices(schema)).collect();
    if let Some(enums) = enums {
        let joined = Keywords::from_iter([("enum".into(), enums.concat().into())]);
        return with_implied_type(joined).into();
    }
    let mut branches = Vec::new();
    for &schema in schemas {
        match schema["anyOf"].as_array() {
            Some(nested) => branches.extend(nested),
            None => branches.push(schema),
        }
    }
    json!({ "anyOf": branches })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_become_one_object_and_a_sentence() {
        let (number, text) = (json!({ "type": "number" }), json!({ "type": "string" }));
        let mut schema = json!({ "anyOf": [
            { "properties": { "kind": { "enum": ["a"] }, "size": number }, "required": ["kind", "size"] },
            { "properties": { "kind": { "enum": ["b"] }, "size": text }, "required": ["kind"] },
        ] });
        let summary = merge_variants(schema.as_object_mut().unwrap()).unwrap();
        assert_eq!(summary, r#"The arguments are one of: {kind="a", size}; {kind="b", size?}."#);
        let properties =
            json!({ "kind": { "enum": ["a", "b"], "type": "string" }, "size": { "anyOf": [number, text] } });
        assert_eq!(schema, json!({ "properties": properties, "required": ["kind"] }));
    }

    #[test]
    fn many_variants_keep_each_tag_and_share_equal_keys() {
        let variant = |tag: usize| json!({ "properties": { "kind": { "enum": [tag] }, "note": { "type": "string" } } });
        let mut schema = json!({ "anyOf": (0..10_000).map(variant).collect::<Vec<_>>() });
        merge_variants(schema.as_object_mut().unwrap()).unwrap();
        assert_eq!(schema["properties"]["kind"]["enum"], json!((0..10_000).collect::<Vec<_>>()));
        assert_eq!(schema["properties"]["note"], json!({ "type": "string" }));
    }

    #[test]
    fn a_plain_object_is_left_alone() {
        let mut schema = json!({ "type": "object" });
        assert_eq!(merge_variants(schema.as_object_mut().unwrap()), None);
        assert_eq!(schema, json!({ "type": "object" }));
    }
}
