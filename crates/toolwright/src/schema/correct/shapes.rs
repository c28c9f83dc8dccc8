//! Something else where a schema or a map of schemas belongs: a type's name, a list, or JSON in a string.

use serde_json::{Value, json};

use super::type_names::{parse_type, schema_of_type};
use super::values::parse_flag;
use crate::schema::keywords::{ANNOTATIONS, Keywords, is_restriction};
use crate::schema::walk::{NAMED_SUBSCHEMAS, SUBSCHEMAS};

/// Keywords for which an empty list is a list, and not PHP's way to write an empty object.
const LISTS: [&str; 5] = ["allOf", "anyOf", "oneOf", "prefixItems", "items"];

/// Corrects the shapes that only a whole schema of arguments is found in.
pub(super) fn correct_root(root: &mut Value) {
    if let Value::String(text) = root
        && let Ok(encoded @ Value::Object(_)) = serde_json::from_str(text)
    {
        *root = encoded;
    }
    if root.as_array().is_some_and(|listed| by_name(listed).is_some()) {
        *root = json!({ "type": "object", "properties": root.take() });
    } else if is_map_of_parameters(root)
        && let Value::Object(members) = root.take()
    {
        let (properties, mut keywords): (Keywords, Keywords) =
            members.into_iter().partition(|(key, member)| is_parameter(key, member));
        keywords.entry("type").or_insert(json!("object"));
        keywords.insert("properties".into(), properties.into());
        *root = keywords.into();
    }
}

/// Whether what belongs under `properties` stands at the root, as in `{"city": {"type": "string"}}`.
pub(super) fn is_map_of_parameters(root: &Value) -> bool {
    let Value::Object(members) = root else { return false };
    let has_structure = ["properties", "$ref", "allOf", "anyOf", "oneOf"].iter().any(|key| members.contains_key(*key));
    let has_other_type = root["type"].as_str().and_then(parse_type).is_some_and(|meant| meant["type"] != "object");
    // `items` is taken for a parameter only beside another one.
    !has_structure && !has_other_type && members.iter().any(|(key, member)| key != "items" && is_parameter(key, member))
}

fn is_parameter(key: &str, member: &Value) -> bool {
    let may_hold_an_object = (SUBSCHEMAS.contains(&key) && key != "items")
        || NAMED_SUBSCHEMAS.contains(&key)
        || matches!(key, "default" | "const" | "example" | "extends" | "disallow" | "contentSchema" | "_meta")
        || key.starts_with('$')
        || key.starts_with("x-");
    match member {
        _ if may_hold_an_object => false,
        Value::String(name) => !is_restriction(key) && !ANNOTATIONS.contains(&key) && parse_type(name).is_some(),
        _ => {
            let has_choices = member["enum"].is_array() || member["anyOf"].is_array() || member["oneOf"].is_array();
            has_choices || member["$ref"].is_string() || schema_of_type(&member["type"]).is_some()
        }
    }
}

/// Whether `"additionalProperties": false` has slipped inside `properties`, where it would forbid only that name.
pub(super) fn has_misplaced_closing(schema: &Keywords) -> bool {
    let is_inside = schema.get("properties").is_some_and(|properties| properties["additionalProperties"] == false);
    is_inside && !schema.contains_key("additionalProperties")
}

pub(super) fn move_closing_out(schema: &mut Keywords) {
    if has_misplaced_closing(schema)
        && let Some(Value::Object(properties)) = schema.get_mut("properties")
    {
        properties.remove("additionalProperties");
        schema.insert("additionalProperties".into(), false.into());
    }
}

/// Makes a schema of a value that stands where one belongs.
pub(super) fn make_schema(value: &mut Value, parent_keyword: &str) {
    let is_type = |name: &Value| name.as_str().and_then(parse_type).is_some();
    let is_property = parent_keyword == "properties";
    *value = match &*value {
        Value::String(_) if is_type(value) => json!({ "type": value }),
        // A property that is "false" could be meant as a default.
        Value::String(text) if !is_property => match parse_flag(text) {
            Some(flag) => flag.into(),
            None => return,
        },
        Value::Array(names) if names.is_empty() => json!({}),
        Value::Array(names) if is_property && names.iter().all(is_type) => json!({ "type": names }),
        Value::Null if is_property => json!({}),
        _ => return,
    };
}

/// Corrects a list where an object belongs, and removes lists that are empty and say nothing.
pub(super) fn correct_containers(schema: &mut Keywords) {
    schema.retain(|keyword, value| match keyword.as_str() {
        "allOf" | "prefixItems" => *value != json!([]),
        // Lua has one empty table for both.
        "required" => *value != json!({}),
        _ => true,
    });
    for (keyword, value) in schema {
        let keyword = keyword.as_str();
        let Value::Array(listed) = value else { continue };
        let takes_object = NAMED_SUBSCHEMAS.contains(&keyword)
            || keyword == "dependentRequired"
            || (SUBSCHEMAS.contains(&keyword) && !LISTS.contains(&keyword));
        if takes_object && listed.is_empty() {
            *value = json!({});
        } else if keyword == "properties"
            && let Some(properties) = by_name(listed)
        {
            *value = properties.into();
        }
    }
}

/// Properties from a list of schemas that each have a `name` of their own.
fn by_name(listed: &[Value]) -> Option<Keywords> {
    let mut properties = Keywords::new();
    for parameter in listed {
        let mut parameter = parameter.as_object()?.clone();
        let Value::String(name) = parameter.remove("name")? else { return None };
        // OpenAPI keeps a parameter's restrictions under `schema`.
        if let Some(inner) = parameter.remove("schema") {
            if parameter.contains_key("allOf") {
                return None;
            }
            parameter.insert("allOf".into(), json!([inner]));
        }
        if properties.insert(name, parameter.into()).is_some() {
            return None;
        }
    }
    Some(properties)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(mut schema: Value) -> Value {
        correct_root(&mut schema);
        schema
    }

    #[test]
    fn a_root_may_be_encoded_or_be_only_its_properties() {
        assert_eq!(root(json!(r#"{"type": "object"}"#)), json!({ "type": "object" }));
        let properties = json!({ "description": { "type": "str" } });
        assert_eq!(root(properties.clone()), json!({ "type": "object", "properties": properties }));
        for schema in [json!({}), json!({ "additionalProperties": { "type": "string" } }), json!(["a"])] {
            assert_eq!(root(schema.clone()), schema);
        }
    }

    #[test]
    fn only_the_name_of_a_type_becomes_a_schema() {
        for (written, meant) in [(json!("str"), json!({ "type": "str" })), (json!("The city"), json!("The city"))] {
            let mut property = written;
            make_schema(&mut property, "properties");
            assert_eq!(property, meant);
        }
    }

    #[test]
    fn a_list_of_parameters_needs_distinct_names() {
        let named = json!({ "name": "a", "type": "string" });
        assert_eq!(by_name(std::slice::from_ref(&named)).unwrap()["a"], json!({ "type": "string" }));
        assert_eq!(by_name(&[named.clone(), named]), None);
        assert_eq!(by_name(&[json!({ "type": "string" })]), None);
    }
}
