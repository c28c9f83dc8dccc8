//! The ways of saying that a property is required, other than a list beside `properties`.

use serde_json::Value;

use super::values::parse_flag;
use crate::schema::keywords::Keywords;

/// Where a value is always there if its schema applies, so that draft 3's flag says nothing. The first is the root.
const ALWAYS_PRESENT: [&str; 4] = ["", "items", "additionalProperties", "patternProperties"];

/// Gathers the names of the required properties under `required`.
///
/// A flag in any other place, such as a definition or a branch of a union, stays and is refused.
pub(super) fn gather(schema: &mut Keywords, parent_keyword: &str) {
    let own_flag = schema.get("required").and_then(Value::as_bool);
    if own_flag == Some(false) || (own_flag == Some(true) && ALWAYS_PRESENT.contains(&parent_keyword)) {
        schema.remove("required");
    }
    let mut names = match schema.get("required") {
        None => Vec::new(),
        Some(Value::Array(names)) => names.clone(),
        Some(Value::String(name)) if schema.get("properties").is_some_and(|listed| listed.get(name).is_some()) => {
            vec![name.as_str().into()]
        }
        Some(_) => return,
    };
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        names.extend(take_misplaced_list(properties));
        names.extend(take_flags(properties));
    }
    if !names.is_empty() {
        schema.insert("required".into(), names.into());
    }
}

/// Takes a `required` that slipped inside `properties`. A property of that name is a schema, and no list of its siblings.
fn take_misplaced_list(properties: &mut Keywords) -> Vec<Value> {
    let Some(Value::Array(names)) = properties.get("required") else { return Vec::new() };
    let is_sibling = |name: &Value| name.as_str().is_some_and(|name| properties.contains_key(name));
    if !names.iter().all(is_sibling) {
        return Vec::new();
    }
    let names = names.clone();
    properties.remove("required");
    names
}

/// Takes draft 3's flag from each property, and gives the names of those where it was set.
fn take_flags(properties: &mut Keywords) -> Vec<Value> {
    let mut names = Vec::new();
    for (name, property) in properties {
        let Value::Object(property) = property else { continue };
        let flag = match property.get("required") {
            Some(Value::Bool(flag)) => Some(*flag),
            Some(Value::String(text)) => parse_flag(text),
            _ => None,
        };
        let Some(is_required) = flag else { continue };
        property.remove("required");
        if is_required {
            names.push(name.as_str().into());
        }
    }
    // The order of a map's keys depends on serde_json's features, and a digest must not.
    names.sort_by(|left: &Value, right| left.as_str().cmp(&right.as_str()));
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn gathered(mut schema: Value, parent_keyword: &str) -> Value {
        gather(schema.as_object_mut().unwrap(), parent_keyword);
        schema
    }

    #[test]
    fn flags_join_the_list_and_never_shorten_it() {
        let properties = json!({ "a": { "required": false }, "b": { "required": true }, "c": { "required": ["x"] } });
        assert_eq!(
            gathered(json!({ "properties": properties, "required": ["a"] }), ""),
            json!({ "properties": { "a": {}, "b": {}, "c": { "required": ["x"] } }, "required": ["a", "b"] })
        );
    }

    #[test]
    fn a_misplaced_list_is_told_from_a_property_of_that_name() {
        let meant = json!({ "properties": { "a": {} }, "required": ["a"] });
        assert_eq!(gathered(json!({ "properties": { "a": {}, "required": ["a"] } }), ""), meant);
        assert_eq!(gathered(json!({ "properties": { "a": {} }, "required": "a" }), ""), meant);
        for property in [json!(true), json!({ "type": "boolean" }), json!(["string", "null"])] {
            let schema = json!({ "properties": { "required": property } });
            assert_eq!(gathered(schema.clone(), ""), schema);
        }
    }

    #[test]
    fn a_flag_whose_property_is_not_known_stays() {
        assert_eq!(gathered(json!({ "required": true }), ""), json!({}));
        assert_eq!(gathered(json!({ "required": true }), "$defs"), json!({ "required": true }));
    }
}
