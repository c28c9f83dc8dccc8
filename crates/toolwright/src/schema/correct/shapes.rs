//! Something else where a schema or a map of schemas belongs: a type's name, a list, or JSON in a string.

use serde_json::{Value, json};

use super::type_names::parse_type;
use super::values::parse_flag;
use crate::schema::keywords::Keywords;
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
    let is_list_of_parameters = root.as_array().is_some_and(|listed| by_name(listed).is_some());
    if is_list_of_parameters || is_map_of_parameters(root) {
        *root = json!({ "type": "object", "properties": root.take() });
    }
}

/// Whether it is only what belongs under `properties`, such as `{"city": {"type": "string"}}`.
pub(super) fn is_map_of_parameters(root: &Value) -> bool {
    let Value::Object(members) = root else { return false };
    let may_hold_an_object = |key: &str| {
        SUBSCHEMAS.contains(&key)
            || NAMED_SUBSCHEMAS.contains(&key)
            || matches!(key, "default" | "const" | "example" | "extends" | "disallow" | "contentSchema")
            || key.starts_with(['$', '_'])
            || key.starts_with("x-")
    };
    let has_type = |member: &Value| member["type"].as_str().and_then(parse_type).is_some();
    !members.is_empty() && members.iter().all(|(key, member)| !may_hold_an_object(key) && has_type(member))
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
