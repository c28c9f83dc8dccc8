//! JSON Schema documents: compiling them, walking them and making them from types.

mod derived;
mod dialect;
mod flatten;
mod types;

use jsonschema::Validator;
use serde_json::{Map, Number, Value};

pub(crate) use self::derived::{input_schema_of, output_schema_of};
pub(crate) use self::dialect::{allow_null, standardise};
pub(crate) use self::flatten::{Flat, Keywords, flatten, merge_variants};
pub(crate) use self::types::Types;

/// Deeper schemas are refused, so that walking one by recursion is safe.
const MAX_DEPTH: usize = 256;

/// The integer formats that are enforced, with their ranges.
pub(crate) const INTEGER_FORMATS: [(&str, i128, i128); 6] = [
    ("int32", i32::MIN as i128, i32::MAX as i128),
    ("int64", i64::MIN as i128, i64::MAX as i128),
    ("int", isize::MIN as i128, isize::MAX as i128),
    ("uint32", 0, u32::MAX as i128),
    ("uint64", 0, u64::MAX as i128),
    ("uint", 0, usize::MAX as i128),
];

/// Keywords that say nothing about validity.
pub(crate) const ANNOTATIONS: [&str; 8] =
    ["title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"];

const SUBSCHEMA_MAPS: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
const SUBSCHEMAS: [&str; 15] = [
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

/// Compiles a schema with formats asserted and every outside reference refused.
pub(crate) fn compile(schema: &Value) -> Result<Validator, String> {
    if deeper_than(schema, MAX_DEPTH) {
        return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
    }
    let mut options = jsonschema::options().offline().should_validate_formats(true);
    for (name, low, high) in INTEGER_FORMATS {
        let in_range = move |number: &Number| number.as_i128().is_none_or(|whole| (low..=high).contains(&whole));
        options = options.with_number_format(name, in_range);
    }
    // Draft 7 does not know `uuid`, yet its schemas use it.
    options.with_format("uuid", is_uuid).build(schema).map_err(|error| {
        let cause = crate::text::clip(&error.to_string(), 400).into_owned();
        match error.instance_path().as_str() {
            "" => cause,
            path => format!("at {path}: {cause}"),
        }
    })
}

fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// Whether arrays and objects nest more than `levels` deep.
pub(crate) fn deeper_than(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1)),
        Value::Object(members) => levels == 0 || members.values().any(|member| deeper_than(member, levels - 1)),
        _ => false,
    }
}

/// Visits the direct subschemas, each with its keyword. Property names and literals are never taken for keywords.
pub(crate) fn for_each_subschema(schema: &mut Map<String, Value>, mut visit: impl FnMut(&str, &mut Value)) {
    for (keyword, value) in schema {
        let keyword = keyword.as_str();
        match value {
            Value::Object(named) if SUBSCHEMA_MAPS.contains(&keyword) => {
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

/// Follows a reference within `root`: a JSON pointer fragment, or the name of an anchor among its definitions.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    root.pointer(&fragment).or_else(|| {
        let definitions = root.get("$defs").or(root.get("definitions"))?.as_object()?;
        definitions.values().find(|schema| schema["$anchor"] == *fragment || schema["$id"] == reference)
    })
}

/// Whether the document declares a draft before 2019-09, where keywords beside `$ref` are ignored.
pub(crate) fn is_old_draft(root: &Value) -> bool {
    root["$schema"].as_str().is_some_and(|uri| uri.contains("/draft-0"))
}

/// The names under `required`, in their order.
pub(crate) fn required_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The values that `const` or `enum` allow.
pub(crate) fn choices(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

/// Compiles an ECMA-262 pattern, unless it needs look-around or back-references.
pub(crate) fn regex(pattern: &str) -> Option<regex::Regex> {
    regex::Regex::new(&jsonschema_regex::to_rust_regex(pattern).ok()?).ok()
}
