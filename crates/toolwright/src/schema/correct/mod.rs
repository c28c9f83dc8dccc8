//! Rewrites a schema as people write it, in an older draft or with slips, as JSON Schema 2020-12.
//!
//! A correction is made only where the meaning is plain. Anything else stays as it was written, so that compiling
//! refuses it and names its place.
//!
//! A journal binds each approval to a digest of the tool's schema. So a schema that compiles is kept as it is
//! ([`standardise`]), and only copies of it are corrected: one for each export ([`corrected`]), and one for the checker
//! where a restriction would otherwise be lost ([`as_meant`]).

mod old_keywords;
mod references;
mod required;
mod shapes;
mod type_names;
mod values;

use std::borrow::Cow;

use serde_json::Value;

use self::references::References;
use super::compile::compile;
use super::draft::{Draft, mixes_drafts};
use super::keywords::Keywords;
use super::vendor_words::rewrite_vendor_words;
use super::walk::{MAX_DEPTH, any_subschema, deeper_than, for_each_subschema};

/// Brings a schema into the form that a spec holds.
pub(crate) fn standardise(schema: &mut Value) {
    // A deeper one is refused when it is compiled.
    if deeper_than(schema, MAX_DEPTH) {
        return;
    }
    rewrite_vendor_words(schema);
    let corrected = corrected(schema);
    // Most schemas need no correction, and are spared the compiling.
    if corrected != *schema && compile(schema).is_err() {
        *schema = corrected;
    }
}

/// Whether a validator would pass over a restriction that the schema plainly makes.
pub(super) fn hides_restrictions(schema: &Value) -> bool {
    if deeper_than(schema, MAX_DEPTH) {
        return false;
    }
    let mut has_slip =
        |keywords: &Keywords| values::has_snake_case(keywords) || shapes::has_misplaced_closing(keywords);
    mixes_drafts(schema) || shapes::is_map_of_parameters(schema) || any_subschema(schema, &mut has_slip)
}

/// The schema to check values against. It keeps its declared draft, unless that would lose a restriction.
pub(super) fn as_meant(mut schema: Cow<'_, Value>) -> Cow<'_, Value> {
    if hides_restrictions(&schema) {
        return Cow::Owned(corrected(&schema));
    }
    // The validator compiles some of Python's patterns, but not all of them as Python does.
    if !deeper_than(&schema, MAX_DEPTH) && any_subschema(&schema, &mut values::has_foreign_pattern) {
        translate_all_patterns(schema.to_mut());
    }
    schema
}

fn translate_all_patterns(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    values::translate_patterns(keywords);
    for_each_subschema(keywords, |_, subschema| translate_all_patterns(subschema));
}

/// The schema in 2020-12, as far as its meaning is plain.
pub(super) fn corrected(schema: &Value) -> Value {
    let mut document = schema.clone();
    shapes::correct_root(&mut document);
    if deeper_than(&document, MAX_DEPTH) {
        return document;
    }
    let draft = Draft::of(&document);
    let references = References::survey(&mut document, draft);
    correct(&mut document, "", &references);
    references.redirect(&mut document);
    document
}

/// `parent_keyword` is the keyword that the schema stands under, and is empty at the root.
fn correct(schema: &mut Value, parent_keyword: &str, references: &References) {
    shapes::make_schema(schema, parent_keyword);
    let Value::Object(keywords) = schema else { return };
    correct_keywords(keywords, parent_keyword);
    references.correct_identifiers(keywords);
    for_each_subschema(keywords, |keyword, subschema| correct(subschema, keyword, references));
}

/// Each step relies on the ones before it. For example, a bound is a number by the time that it is made exclusive.
fn correct_keywords(schema: &mut Keywords, parent_keyword: &str) {
    type_names::read_null_as_a_type(schema, parent_keyword);
    values::remove_unset(schema);
    values::correct_snake_case(schema);
    values::unquote(schema);
    values::correct_annotations(schema);
    values::translate_patterns(schema);
    shapes::correct_containers(schema);
    shapes::move_closing_out(schema);
    required::gather(schema, parent_keyword);
    type_names::correct(schema);
    old_keywords::modernise(schema);
    values::remove_repeats(schema);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn standardised(mut schema: Value) -> Value {
        standardise(&mut schema);
        schema
    }

    #[test]
    fn a_schema_that_compiles_is_held_as_it_was_written() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "definitions": { "pair": { "items": [{ "minimum": 0, "exclusiveMinimum": true }] } },
        });
        assert_eq!(standardised(schema.clone()), schema);
        assert_eq!(corrected(&schema), json!({ "$defs": { "pair": { "prefixItems": [{ "exclusiveMinimum": 0 }] } } }));
    }

    #[test]
    fn corrections_build_on_each_other() {
        let schema = json!({ "properties": [
            { "name": "n", "type": "Int", "minimum": "0", "exclusiveMinimum": "true", "required": "true", "nullable": true },
        ] });
        let n = json!({ "type": ["integer", "null"], "exclusiveMinimum": 0 });
        assert_eq!(standardised(schema), json!({ "properties": { "n": n }, "required": ["n"] }));
    }

    #[test]
    fn literals_and_property_names_are_not_keywords() {
        let literal = json!({ "type": "int", "required": true, "items": [], "$ref": "#/definitions/a", "id": null });
        let properties = json!({ "required": { "type": "boolean" }, "id": {}, "definitions": {}, "extends": {} });
        let schema = json!({ "properties": properties, "const": literal, "default": literal, "enum": [literal] });
        assert_eq!(corrected(&schema), schema);
    }
}
