//! Moves around a schema: down to its subschemas, and along its references.

use serde_json::{Value, json};

use super::keywords::Keywords;

/// Deeper schemas are refused, so that walking one by recursion is safe.
pub(super) const MAX_DEPTH: usize = 256;

/// Keywords whose value is an object with a subschema under each name.
pub(super) const NAMED_SUBSCHEMAS: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];

/// Keywords whose value is a subschema or a list of them.
pub(super) const SUBSCHEMAS: [&str; 15] = [
    "items",
    "prefixItems",
    "additionalItems",
    "unevaluatedItems",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
];

/// Whether arrays and objects nest more than `levels` deep. It recurses no deeper than that itself.
pub(crate) fn deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1)),
        Value::Object(members) => levels == 0 || members.values().any(|member| deeper_than(member, levels - 1)),
        _ => false,
    }
}

/// Visits the direct subschemas, each with its keyword. Property names and literals are never taken for keywords.
pub(crate) fn for_each_subschema(schema: &mut Keywords, mut visit: impl FnMut(&str, &mut Value)) {
    for (keyword, value) in schema {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if NAMED_SUBSCHEMAS.contains(&keyword) => {
                named.values_mut().for_each(|subschema| visit(keyword, subschema));
            }
            Value::Array(listed) if SUBSCHEMAS.contains(&keyword) => {
                listed.iter_mut().for_each(|subschema| visit(keyword, subschema));
            }
            _ if SUBSCHEMAS.contains(&keyword) => visit(keyword, value),
            _ => {}
        }
    }
}

/// A direct subschema, and where it is.
pub(super) struct Subschema<'a> {
    pub(super) keyword: &'a str,
    position: Position<'a>,
    pub(super) schema: &'a Value,
}

/// Where a subschema stands under its keyword.
enum Position<'a> {
    Alone,
    Named(&'a str),
    Listed(usize),
}

impl Subschema<'_> {
    /// A JSON pointer from its parent.
    pub(super) fn pointer(&self) -> String {
        let keyword = self.keyword;
        match self.position {
            Position::Alone => format!("/{keyword}"),
            Position::Named(name) => format!("/{keyword}/{}", pointer_step(name)),
            Position::Listed(index) => format!("/{keyword}/{index}"),
        }
    }
}

/// A key, as one step of a JSON pointer.
pub(crate) fn pointer_step(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The subschemas that [`for_each_subschema`] visits, for a reader that needs to say where they are.
pub(super) fn subschemas(parent: &Keywords) -> Vec<Subschema<'_>> {
    let mut found = Vec::new();
    for (keyword, value) in parent {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if NAMED_SUBSCHEMAS.contains(&keyword) => {
                for (name, schema) in named {
                    found.push(Subschema { keyword, position: Position::Named(name), schema });
                }
            }
            Value::Array(listed) if SUBSCHEMAS.contains(&keyword) => {
                for (index, schema) in listed.iter().enumerate() {
                    found.push(Subschema { keyword, position: Position::Listed(index), schema });
                }
            }
            schema if SUBSCHEMAS.contains(&keyword) => {
                found.push(Subschema { keyword, position: Position::Alone, schema });
            }
            _ => {}
        }
    }
    found
}

/// Whether `test` holds for a schema or for any subschema of it, at any depth.
pub(crate) fn any_subschema(schema: &Value, test: &mut impl FnMut(&Keywords) -> bool) -> bool {
    let Value::Object(keywords) = schema else { return false };
    test(keywords) || subschemas(keywords).iter().any(|subschema| any_subschema(subschema.schema, test))
}

/// Visits every `$ref`. It also looks under unknown keywords, since a reference may lead there, but not into literals.
pub(super) fn for_each_reference(schema: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match schema {
        Value::Array(listed) => listed.iter_mut().for_each(|each| for_each_reference(each, visit)),
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("$ref", Value::String(reference)) => visit(reference),
                    ("const" | "enum" | "default" | "examples" | "example", _) => {}
                    (keyword, Value::Object(named)) if NAMED_SUBSCHEMAS.contains(&keyword) => {
                        named.values_mut().for_each(|each| for_each_reference(each, visit));
                    }
                    (_, other) => for_each_reference(other, visit),
                }
            }
        }
        _ => {}
    }
}

/// Replaces a schema's own `pattern` and the keys of its `patternProperties`, where `respell` gives a new spelling.
pub(super) fn respell_patterns(schema: &mut Keywords, respell: impl Fn(&str) -> Option<String>) {
    if let Some(Value::String(pattern)) = schema.get_mut("pattern")
        && let Some(respelt) = respell(pattern)
    {
        *pattern = respelt;
    }
    let Some(Value::Object(by_pattern)) = schema.get_mut("patternProperties") else { return };
    for (pattern, subschema) in std::mem::take(by_pattern) {
        let pattern = respell(&pattern).unwrap_or(pattern);
        // Two spellings of one pattern both hold.
        let subschema = match by_pattern.remove(&pattern) {
            Some(earlier) => json!({ "allOf": [earlier, subschema] }),
            None => subschema,
        };
        by_pattern.insert(pattern, subschema);
    }
}

/// Follows a reference within `root`: a JSON pointer fragment, or the name of an anchor among its definitions.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let encoded = reference.strip_prefix('#')?;
    let fragment = percent_encoding::percent_decode_str(encoded).decode_utf8().ok()?;
    if let Some(target) = root.pointer(&fragment) {
        return Some(target);
    }
    // Draft 7 writes an anchor as an `$id` that starts with `#`.
    let definitions = root.get("$defs").or(root.get("definitions"))?.as_object()?;
    definitions.values().find(|schema| schema["$anchor"] == *fragment || schema["$id"] == reference)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_counts_arrays_and_objects() {
        let value = json!({ "a": [1, []] });
        assert!(deeper_than(&value, 2));
        assert!(!deeper_than(&value, 3));
        assert!(!deeper_than(&json!("text"), 0));
    }

    #[test]
    fn literals_and_property_names_are_not_subschemas() {
        let mut schema = json!({ "default": { "items": 1 }, "oneOf": [2, 3], "properties": { "not": 4 } });
        let mut visited = Vec::new();
        for_each_subschema(schema.as_object_mut().unwrap(), |keyword, subschema| {
            visited.push(format!("{keyword} {subschema}"));
        });
        assert_eq!(visited, ["oneOf 2", "oneOf 3", "properties 4"]);
    }

    #[test]
    fn a_reference_is_a_pointer_or_an_anchor() {
        let root = json!({ "$defs": { "a b": { "$anchor": "new" }, "c": { "$id": "#old" } } });
        assert_eq!(resolve(&root, "#"), Some(&root));
        assert_eq!(resolve(&root, "#/$defs/a%20b"), Some(&root["$defs"]["a b"]));
        assert_eq!(resolve(&root, "#new"), Some(&root["$defs"]["a b"]));
        assert_eq!(resolve(&root, "#old"), Some(&root["$defs"]["c"]));
        assert_eq!(resolve(&root, "other.json#/$defs/c"), None);
    }
}
