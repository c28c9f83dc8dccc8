//! The top-level keys that an input schema names, and the same schema without some of them.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::correct::as_meant;
use super::keywords::{Keywords, required_names};
use super::walk::{for_each_reference, for_each_subschema, pointer_step, resolve, subschemas};

/// Keywords whose subschemas describe the same object as their parent, and not one of its members.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas", "dependencies"];

/// The keys that the schema lists or requires, in any branch.
pub(crate) fn parameter_names(schema: &Value) -> BTreeSet<String> {
    let schema = as_meant(Cow::Borrowed(schema));
    let mut names = BTreeSet::new();
    for part in root_parts(&schema) {
        names.extend(part["properties"].as_object().into_iter().flat_map(Keywords::keys).cloned());
        names.extend(required_names(part).map(String::from));
    }
    names
}

/// The schema of arguments that leave these keys out.
pub(crate) fn without_parameters(schema: &Value, names: &[String]) -> Value {
    let mut schema = as_meant(Cow::Borrowed(schema)).into_owned();
    for name in names {
        keep_if_referenced(&mut schema, name);
    }
    let parts: HashSet<*const Value> = root_parts(&schema).into_iter().map(std::ptr::from_ref).collect();
    remove_from(&mut schema, &parts, names);
    schema
}

/// The root, and each subschema that describes the object of arguments itself.
fn root_parts(root: &Value) -> Vec<&Value> {
    let mut parts = Vec::new();
    let mut seen = HashSet::new();
    let mut unvisited = vec![root];
    while let Some(part) = unvisited.pop() {
        let Value::Object(keywords) = part else { continue };
        if !seen.insert(std::ptr::from_ref(part)) {
            continue;
        }
        parts.push(part);
        let in_place = subschemas(keywords).into_iter().filter(|subschema| IN_PLACE.contains(&subschema.keyword));
        unvisited.extend(in_place.map(|subschema| subschema.schema));
        unvisited.extend(part["$ref"].as_str().and_then(|reference| resolve(root, reference)));
    }
    parts
}

/// Some generators write a second use of a type as a reference to the first property that has it.
fn keep_if_referenced(schema: &mut Value, name: &str) {
    let Some(property) = schema["properties"].get(name).cloned() else { return };
    let mut unused_name = format!("shared{}", schema["$defs"].as_object().map_or(0, Keywords::len));
    while schema["$defs"].get(&unused_name).is_some() {
        unused_name.push('_');
    }
    let old_place = format!("#/properties/{}", pointer_step(name));
    let mut is_referenced = false;
    for_each_reference(schema, &mut |reference| {
        if let Some(rest) = reference.strip_prefix(&old_place)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            *reference = format!("#/$defs/{unused_name}{rest}");
            is_referenced = true;
        }
    });
    if is_referenced
        && let Value::Object(keywords) = schema
        && let Value::Object(definitions) = keywords.entry("$defs").or_insert_with(|| Keywords::new().into())
    {
        definitions.insert(unused_name, property);
    }
}

/// Says whether a name was removed at or below `schema`. Children go first, since changing their parent moves them.
fn remove_from(schema: &mut Value, parts: &HashSet<*const Value>, names: &[String]) -> bool {
    let is_part = parts.contains(&std::ptr::from_ref(schema));
    let Value::Object(keywords) = schema else { return false };
    let mut has_changed = false;
    let mut has_changed_a_variant = false;
    for_each_subschema(keywords, |keyword, subschema| {
        let has_changed_here = remove_from(subschema, parts, names);
        has_changed |= has_changed_here;
        has_changed_a_variant |= has_changed_here && keyword == "oneOf";
    });
    // Only that key may have told the variants apart.
    if has_changed_a_variant
        && !keywords.contains_key("anyOf")
        && let Some(variants) = keywords.remove("oneOf")
    {
        keywords.insert("anyOf".into(), variants);
    }
    if !is_part {
        return has_changed;
    }

    let is_kept = |name: &Value| !names.iter().any(|removed| name == removed);
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                has_changed |= names.iter().any(|name| properties.contains_key(name));
                properties.retain(|name, _| !names.contains(name));
            }
            ("required", Value::Array(required)) => {
                has_changed |= !required.iter().all(is_kept);
                required.retain(is_kept);
            }
            ("dependentRequired" | "dependencies", Value::Object(dependants)) => {
                dependants.values_mut().filter_map(Value::as_array_mut).for_each(|required| required.retain(is_kept));
            }
            _ => {}
        }
    }
    has_changed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn without_shop(schema: &Value) -> Value {
        without_parameters(schema, &["shop".into()])
    }

    #[test]
    fn a_key_is_found_and_removed_in_every_part_of_the_root_and_in_no_member() {
        let member = json!({ "properties": { "shop": {}, "inner": {} } });
        let schema = json!({
            "$ref": "#/$defs/base",
            "$defs": { "base": { "properties": { "shop": {}, "to": member }, "allOf": [{ "$ref": "#" }] } },
            "oneOf": [{ "required": ["shop"] }, { "required": ["id"] }],
        });
        assert_eq!(Vec::from_iter(parameter_names(&schema)), ["id", "shop", "to"]);
        let expected = json!({
            "$ref": "#/$defs/base",
            "$defs": { "base": { "properties": { "to": member }, "allOf": [{ "$ref": "#" }] } },
            "anyOf": [{ "required": [] }, { "required": ["id"] }],
        });
        assert_eq!(without_shop(&schema), expected);
    }

    #[test]
    fn a_reference_to_the_removed_key_still_leads_to_its_schema() {
        let schema = json!({ "properties": { "shop": { "maxLength": 9 }, "to": { "$ref": "#/properties/shop" } } });
        let expected = json!({
            "properties": { "to": { "$ref": "#/$defs/shared0" } },
            "$defs": { "shared0": { "maxLength": 9 } },
        });
        assert_eq!(without_shop(&schema), expected);
    }

    #[test]
    fn a_kept_schema_is_found_under_an_escaped_key_and_replaces_no_definition() {
        let properties = json!({ "a/b": { "maxLength": 9 }, "to": { "$ref": "#/properties/a~1b" } });
        let schema = json!({ "properties": properties, "$defs": { "shared1": {} } });
        let expected = json!({
            "properties": { "to": { "$ref": "#/$defs/shared1_" } },
            "$defs": { "shared1": {}, "shared1_": { "maxLength": 9 } },
        });
        assert_eq!(without_parameters(&schema, &["a/b".into()]), expected);
    }
}
