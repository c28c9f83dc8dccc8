//! A schema in the form that MCP clients accept.
//!
//! Clients compile the schemas that they are sent, mostly with Ajv, and pass them on to their own model's provider.
//! One schema that either refuses can cost the client all of a server's tools.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::correct::{corrected, hides_restrictions};
use super::draft::is_old_draft;
use super::keywords::{Keywords, add_note, add_part, close_tuple_by_length, is_number_format, is_restriction};
use super::pattern::without_needless_escapes;
use super::places::for_each_place;
use super::types::Types;
use super::walk::{MAX_DEPTH, any_subschema, deeper_than, for_each_reference, for_each_subschema, respell_patterns};

/// The schema in 2020-12, without the forms of it that some clients refuse.
pub(crate) fn portable(schema: &Value) -> Value {
    let mut document = schema.clone();
    if deeper_than(&document, MAX_DEPTH) {
        return document;
    }
    if is_old_draft(&document) && !hides_restrictions(&document) {
        remove_ignored_siblings(&mut document);
    }
    let mut document = corrected(&document);
    // An added `items` would count as evaluating them.
    let may_add_items = !any_subschema(&document, &mut |schema| schema.contains_key("unevaluatedItems"));
    Rewriter { may_add_items }.rewrite(&mut document);
    document
}

/// Before 2019-09 a restriction beside `$ref` has no effect, so it must not gain one in the newer draft.
fn remove_ignored_siblings(document: &mut Value) {
    let mut references = BTreeSet::new();
    for_each_reference(document, &mut |reference| {
        references.insert(reference.clone());
    });
    let mut ignored = Vec::new();
    for_each_place(document, |place| {
        if !place.keywords.contains_key("$ref") {
            return;
        }
        for keyword in place.keywords.keys().filter(|keyword| is_restriction(keyword) || *keyword == "$id") {
            let inside = format!("#{}/{keyword}", place.pointer);
            let holds_target = references.range(inside.clone()..).next().is_some_and(|next| next.starts_with(&inside));
            // MCP wants a type at the root.
            let is_needed = place.pointer.is_empty() && keyword == "type";
            if !holds_target && !is_needed {
                ignored.push((place.pointer.to_owned(), keyword.clone()));
            }
        }
    });
    for (pointer, keyword) in ignored {
        if let Some(Value::Object(schema)) = document.pointer_mut(&pointer) {
            schema.remove(&keyword);
        }
    }
}

struct Rewriter {
    may_add_items: bool,
}

impl Rewriter {
    fn rewrite(&self, schema: &mut Value) {
        match schema {
            Value::Object(keywords) => self.rewrite_keywords(keywords),
            Value::Bool(false) => *schema = json!({ "not": {} }),
            _ => *schema = json!({}),
        }
    }

    fn rewrite_keywords(&self, schema: &mut Keywords) {
        replace_number_format(schema);
        // A client that still reads draft 7 would take `items: false` to forbid the tuple's own items.
        close_tuple_by_length(schema);
        respell_patterns(schema, |pattern| Some(without_needless_escapes(pattern)));
        if schema.get("enum") == Some(&json!([])) {
            schema.remove("enum");
            add_part(schema, "not", json!({}));
        }
        for_each_subschema(schema, |keyword, subschema| {
            let is_usual_as_boolean = keyword.starts_with("additional") || keyword.starts_with("unevaluated");
            if subschema.is_boolean() && is_usual_as_boolean {
                return;
            }
            self.rewrite(subschema);
            if self.may_add_items
                && subschema.get("type").is_some()
                && Types::declared_by(subschema).allows(Types::ARRAY)
                && let Value::Object(array) = subschema
            {
                array.entry("items").or_insert(json!({}));
            }
        });
    }
}

/// Ajv warns of formats such as `uint32`, or refuses them. The range that the format stood for becomes bounds.
fn replace_number_format(schema: &mut Keywords) {
    let Some(Value::String(format)) = schema.get("format").cloned() else { return };
    if !is_number_format(&format) {
        return;
    }
    schema.remove("format");
    if schema.get("type").is_some_and(|name| name == "string") {
        // Google's APIs send 64-bit integers as strings, and only the format says so.
        add_note(schema, &format!("(format: \"{format}\")"));
        return;
    }
    // The far ends of 64 bits are left out: JavaScript would round them, and no model comes near them.
    let (lowest, highest): (i64, Option<i64>) = match format.as_str() {
        "int8" => (i8::MIN.into(), Some(i8::MAX.into())),
        "int16" => (i16::MIN.into(), Some(i16::MAX.into())),
        "int32" => (i32::MIN.into(), Some(i32::MAX.into())),
        "uint8" => (0, Some(u8::MAX.into())),
        "uint16" => (0, Some(u16::MAX.into())),
        "uint32" => (0, Some(u32::MAX.into())),
        "uint" | "uint64" | "uint128" => (0, None),
        _ => return,
    };
    if !bounds(schema, ["minimum", "exclusiveMinimum"]).any(|bound| bound >= lowest as f64) {
        schema.insert("minimum".into(), lowest.into());
    }
    if let Some(highest) = highest
        && !bounds(schema, ["maximum", "exclusiveMaximum"]).any(|bound| bound <= highest as f64)
    {
        schema.insert("maximum".into(), highest.into());
    }
}

fn bounds(schema: &Keywords, keywords: [&'static str; 2]) -> impl Iterator<Item = f64> {
    keywords.into_iter().filter_map(|keyword| schema.get(keyword)?.as_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_property(written: Value, sent: Value) {
        assert_eq!(portable(&json!({ "properties": { "x": written } }))["properties"]["x"], sent);
    }

    #[test]
    fn a_number_format_leaves_its_range_behind() {
        assert_property(json!({ "format": "uint32", "minimum": 1 }), json!({ "minimum": 1, "maximum": u32::MAX }));
        assert_property(json!({ "format": "int8", "maximum": 500 }), json!({ "minimum": -128, "maximum": 127 }));
        assert_property(json!({ "format": "uint64" }), json!({ "minimum": 0 }));
        assert_property(json!({ "format": "double" }), json!({}));
        assert_property(json!({ "format": "interval" }), json!({ "format": "interval" }));
        assert_property(
            json!({ "type": "string", "format": "int64" }),
            json!({ "type": "string", "description": "(format: \"int64\")" }),
        );
    }

    #[test]
    fn booleans_and_empty_enums_become_objects() {
        assert_property(json!({ "anyOf": [true, false] }), json!({ "anyOf": [{}, { "not": {} }] }));
        assert_property(json!({ "enum": [] }), json!({ "not": {} }));
        assert_property(json!({ "additionalProperties": false }), json!({ "additionalProperties": false }));
    }

    #[test]
    fn an_array_has_items_and_a_closed_tuple_a_length() {
        assert_property(
            json!({ "type": "array", "prefixItems": [{}], "items": false }),
            json!({ "type": "array", "prefixItems": [{}], "items": {}, "maxItems": 1 }),
        );
    }

    #[test]
    fn draft_7_loses_its_address_and_keeps_its_meaning() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "definitions": { "id": {} },
            "properties": { "x": { "$ref": "#/definitions/id", "description": "An id.", "maxLength": 1 } },
        });
        let x = json!({ "$ref": "#/$defs/id", "description": "An id." });
        assert_eq!(portable(&schema), json!({ "$defs": { "id": {} }, "properties": { "x": x } }));
    }
}
