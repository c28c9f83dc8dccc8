//! Which keys an object's schema allows.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::schema::{Keywords, any_subschema};

/// What a schema says of an object's keys, taken out of it to be rewritten.
pub(super) struct Members {
    /// It has an entry for each required key, since providers refuse a `required` that names any other.
    pub(super) properties: Keywords,
    pub(super) required: HashSet<String>,
    /// The value of `additionalProperties`.
    pub(super) others: Option<Value>,
    /// Whether the schema itself lists no key.
    pub(super) lists_none: bool,
    /// Whether the caller is meant to make up keys. An object that lists keys and is silent on others is no map.
    pub(super) is_map: bool,
    /// Whether a condition lists keys that `properties` may lack.
    pub(super) has_conditional_keys: bool,
}

impl Members {
    /// `depth` counts this object and those around it, so it is 1 at the root.
    pub(super) fn take_from(schema: &mut Keywords, depth: usize) -> Self {
        let others = schema.remove("additionalProperties");
        let listed = match schema.remove("properties") {
            Some(Value::Object(listed)) => Some(listed),
            _ => None,
        };
        // At the root, empty `properties` are how a tool says that it takes no arguments.
        let lists_none = listed.as_ref().is_none_or(|listed| listed.is_empty() && depth > 1);
        let has_patterns = schema.contains_key("patternProperties");
        let is_closed = others == Some(Value::Bool(false)) && !has_patterns;

        let mut properties = listed.unwrap_or_default();
        let mut required = HashSet::new();
        let unlisted = others.as_ref().filter(|others| others.is_object() && !has_patterns);
        for name in schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str) {
            properties.entry(name).or_insert_with(|| unlisted.cloned().unwrap_or(json!({})));
            required.insert(name.to_owned());
        }
        Self {
            properties,
            required,
            lists_none,
            is_map: !is_closed && (lists_none || others.is_some() || has_patterns),
            has_conditional_keys: !is_closed && conditions_list_keys(schema),
            others,
        }
    }
}

fn conditions_list_keys(schema: &Keywords) -> bool {
    let mut consequences: Vec<&Value> = ["then", "else"].iter().filter_map(|keyword| schema.get(*keyword)).collect();
    if let Some(Value::Object(dependent)) = schema.get("dependentSchemas") {
        consequences.extend(dependent.values());
    }
    consequences.iter().any(|consequence| any_subschema(consequence, &mut |each| each.contains_key("properties")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(mut schema: Value, depth: usize) -> Members {
        Members::take_from(schema.as_object_mut().unwrap(), depth)
    }

    #[test]
    fn an_object_is_a_map_if_it_lists_no_keys_or_speaks_of_others() {
        assert!(!members(json!({ "properties": {} }), 1).is_map);
        assert!(members(json!({ "properties": {} }), 2).is_map);
        assert!(!members(json!({ "properties": { "a": {} } }), 2).is_map);
        assert!(members(json!({ "properties": { "a": {} }, "additionalProperties": true }), 2).is_map);
        assert!(members(json!({ "patternProperties": {}, "additionalProperties": false }), 2).is_map);
    }

    #[test]
    fn a_required_key_that_is_not_listed_gets_the_schema_of_the_others() {
        let members = members(json!({ "required": ["a"], "additionalProperties": { "type": "string" } }), 1);
        assert_eq!(members.properties["a"], json!({ "type": "string" }));
    }
}
