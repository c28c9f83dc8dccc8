//! What single keywords of a schema say.

use serde_json::{Map, Value};

/// A schema that is an object, as opposed to `true` or `false`.
pub(crate) type Keywords = Map<String, Value>;

/// Keywords that say nothing about validity.
pub(crate) const ANNOTATIONS: [&str; 8] =
    ["title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"];

/// Keywords that list subschemas for the value itself, and not for its members or items.
pub(super) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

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
    match schema.get("const") {
        Some(only) => Some(std::slice::from_ref(only)),
        None => schema["enum"].as_array().map(Vec::as_slice),
    }
}
