//! What single keywords of a schema say.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

/// A schema that is an object, as opposed to `true` or `false`.
pub(crate) type Keywords = Map<String, Value>;

/// Keywords that say nothing about validity.
pub(crate) const ANNOTATIONS: [&str; 8] =
    ["title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"];

/// Keywords that list subschemas for the value itself, and not for its members or items.
pub(super) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Keywords that limit a length or a number of members.
pub(super) const COUNTS: [&str; 6] =
    ["minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties"];

/// Keywords that can make a value invalid, besides [`COMBINATORS`], [`COUNTS`], each [`Bound`] and references.
const OTHER_RESTRICTIONS: [&str; 20] = [
    "type",
    "enum",
    "const",
    "not",
    "if",
    "then",
    "else",
    "multipleOf",
    "pattern",
    "format",
    "items",
    "additionalItems",
    "contains",
    "uniqueItems",
    "properties",
    "patternProperties",
    "additionalProperties",
    "propertyNames",
    "required",
    "dependencies",
];

/// The integer formats that are enforced, each with its least and greatest value.
pub(crate) const INTEGER_FORMATS: [(&str, i128, i128); 6] = [
    ("int32", i32::MIN as i128, i32::MAX as i128),
    ("int64", i64::MIN as i128, i64::MAX as i128),
    ("int", isize::MIN as i128, isize::MAX as i128),
    ("uint32", 0, u32::MAX as i128),
    ("uint64", 0, u64::MAX as i128),
    ("uint", 0, usize::MAX as i128),
];

/// A keyword that limits a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bound {
    Minimum,
    ExclusiveMinimum,
    Maximum,
    ExclusiveMaximum,
}

impl Bound {
    pub(crate) fn from_keyword(keyword: &str) -> Option<Self> {
        match keyword {
            "minimum" => Some(Self::Minimum),
            "exclusiveMinimum" => Some(Self::ExclusiveMinimum),
            "maximum" => Some(Self::Maximum),
            "exclusiveMaximum" => Some(Self::ExclusiveMaximum),
            _ => None,
        }
    }

    /// Such as "at most 30".
    pub(crate) fn phrase(self, limit: &Value) -> String {
        match self {
            Self::Minimum => format!("at least {limit}"),
            Self::ExclusiveMinimum => format!("more than {limit}"),
            Self::Maximum => format!("at most {limit}"),
            Self::ExclusiveMaximum => format!("less than {limit}"),
        }
    }
}

/// The names under `required`, in their order.
pub(crate) fn required_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The values that `const` or `enum` allow.
pub(crate) fn choices(schema: &Value) -> Option<&[Value]> {
    match schema.get("const") {
        Some(only) => Some(std::slice::from_ref(only)),
        None => schema["enum"].as_array().map(Vec::as_slice),
    }
}

/// A schema's own `pattern`, and the keys of its `patternProperties`.
pub(crate) fn patterns(schema: &Keywords) -> impl Iterator<Item = &str> {
    let by_pattern = schema.get("patternProperties").and_then(Value::as_object);
    let keys = by_pattern.into_iter().flat_map(Map::keys).map(String::as_str);
    keys.chain(schema.get("pattern").and_then(Value::as_str))
}

/// Whether the keyword can make a value invalid in draft 7. `$ref` is not counted.
pub(super) fn is_restriction(keyword: &str) -> bool {
    COMBINATORS.contains(&keyword)
        || COUNTS.contains(&keyword)
        || OTHER_RESTRICTIONS.contains(&keyword)
        || Bound::from_keyword(keyword).is_some()
}

/// Whether a format names a machine's number type, as `uint32` and `double` do.
pub(crate) fn is_number_format(format: &str) -> bool {
    let name = format.trim_end_matches(|c: char| c.is_ascii_digit());
    matches!(name, "int" | "uint" | "float" | "double")
}

/// Adds a keyword. If the schema has it with another value, the new one goes under `allOf`, so that both hold.
pub(super) fn add_part(schema: &mut Keywords, keyword: &str, value: Value) {
    match schema.get(keyword) {
        None => {
            schema.insert(keyword.into(), value);
        }
        Some(present) if *present == value => {}
        // An `allOf` that is no list is refused when the schema is compiled.
        Some(_) => {
            if let Value::Array(parts) = schema.entry("allOf").or_insert(json!([])) {
                parts.push(json!({ keyword: value }));
            }
        }
    }
}

/// Writes `items: false` as the `maxItems` that it amounts to.
pub(super) fn close_tuple_by_length(schema: &mut Keywords) {
    if schema.get("items") != Some(&Value::Bool(false)) {
        return;
    }
    schema.remove("items");
    let length = schema.get("prefixItems").and_then(Value::as_array).map_or(0, Vec::len);
    if schema.get("maxItems").and_then(Value::as_f64).is_none_or(|limit| limit > length as f64) {
        schema.insert("maxItems".into(), length.into());
    }
}

/// Adds a sentence to the end of a schema's description.
pub(crate) fn add_note(schema: &mut Keywords, note: &str) {
    if note.is_empty() {
        return;
    }
    let before = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{before} {note}");
    schema.insert("description".into(), description.trim_start().into());
}

/// Keeps the first of each value.
pub(crate) fn remove_repeated(values: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    values.retain(|value| seen.insert(value.clone()));
}
