//! Takes flattened schemas apart and puts them together.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::keywords::Keywords;
use super::types::Types;

/// Removes a keyword such as `anyOf` and gives its subschemas, or none unless all are objects.
pub(super) fn take_subschemas(schema: &mut Keywords, keyword: &str) -> Vec<Keywords> {
    let Some(Value::Array(listed)) = schema.remove(keyword) else { return Vec::new() };
    let mut subschemas = Vec::with_capacity(listed.len());
    for subschema in listed {
        let Value::Object(subschema) = subschema else { return Vec::new() };
        subschemas.push(subschema);
    }
    subschemas
}

/// Adds what `other` says. Where the two differ, `schema` wins.
pub(super) fn merge(schema: &mut Keywords, other: Keywords) {
    for (keyword, theirs) in other {
        let Some(ours) = schema.get_mut(&keyword) else {
            schema.insert(keyword, theirs);
            continue;
        };
        match (keyword.as_str(), ours, theirs) {
            ("required", Value::Array(ours), Value::Array(theirs)) => merge_required(ours, theirs),
            ("properties", Value::Object(ours), Value::Object(theirs)) => merge_properties(ours, theirs),
            _ => {}
        }
    }
}

/// Merges each of `parts` in turn.
pub(super) fn merge_all(schema: &mut Keywords, parts: Vec<Keywords>) {
    // Every merge of `required` looks at all the names so far, so the parts' names are gathered and merged once.
    let mut gathered: Option<Vec<Value>> = None;
    for mut part in parts {
        if let Some(Value::Array(names)) = part.get_mut("required") {
            gathered.get_or_insert_default().append(names);
            part.remove("required");
        }
        merge(schema, part);
    }
    if let Some(names) = gathered
        && let Value::Array(required) = schema.entry("required").or_insert(json!([]))
    {
        merge_required(required, names);
    }
}

fn merge_required(ours: &mut Vec<Value>, theirs: Vec<Value>) {
    let mut known: HashSet<Value> = ours.iter().cloned().collect();
    ours.extend(theirs.into_iter().filter(|name| known.insert(name.clone())));
}

fn merge_properties(ours: &mut Keywords, theirs: Keywords) {
    for (name, their_property) in theirs {
        let our_property = ours.entry(name).or_insert(json!({}));
        if let (Value::Object(our_property), Value::Object(their_property)) = (our_property, their_property) {
            merge(our_property, their_property);
        }
    }
}

/// Gives a schema that has no `type` the one that its other keywords suggest.
pub(super) fn with_implied_type(mut schema: Keywords) -> Keywords {
    let implied = match schema.get("enum") {
        Some(Value::Array(choices)) => Types::of_all(choices),
        _ if schema.contains_key("properties") => Types::OBJECT,
        _ if schema.contains_key("items") || schema.contains_key("prefixItems") => Types::ARRAY,
        _ => Types::NONE,
    };
    let names: Vec<&str> = implied.names().collect();
    let written = match names[..] {
        [] => return schema,
        [name] => json!(name),
        _ => json!(names),
    };
    schema.entry("type").or_insert(written);
    schema
}
