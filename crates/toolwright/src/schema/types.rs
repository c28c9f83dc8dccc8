//! Sets of JSON types.

use std::ops::{BitAnd, BitOr};

use serde_json::Value;

/// A set of JSON types, with one bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

/// A type that a schema can name.
struct NamedType {
    types: Types,
    /// Its name under `type`.
    name: &'static str,
    /// Its name in a sentence.
    phrase: &'static str,
}

/// In the order in which messages and exports list them.
static NAMED_TYPES: [NamedType; 7] = [
    NamedType { types: Types::OBJECT, name: "object", phrase: "an object" },
    NamedType { types: Types::ARRAY, name: "array", phrase: "an array" },
    NamedType { types: Types::STRING, name: "string", phrase: "a string" },
    NamedType { types: Types::NUMBER, name: "number", phrase: "a number" },
    NamedType { types: Types::INTEGER, name: "integer", phrase: "an integer" },
    NamedType { types: Types::BOOLEAN, name: "boolean", phrase: "a boolean" },
    NamedType { types: Types::NULL, name: "null", phrase: "null" },
];

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOLEAN: Self = Self(1 << 1);
    /// Whole numbers, `5.0` among them.
    pub(crate) const INTEGER: Self = Self(1 << 2);
    /// All other numbers.
    pub(crate) const FRACTION: Self = Self(1 << 3);
    pub(crate) const NUMBER: Self = Self(Self::INTEGER.0 | Self::FRACTION.0);
    pub(crate) const STRING: Self = Self(1 << 4);
    pub(crate) const ARRAY: Self = Self(1 << 5);
    pub(crate) const OBJECT: Self = Self(1 << 6);
    pub(crate) const ANY: Self = Self((1 << 7) - 1);

    /// What a schema's own `type` keyword allows.
    pub(crate) fn declared_by(schema: &Value) -> Self {
        match schema.get("type") {
            None if schema == false => Self::NONE,
            None => Self::ANY,
            Some(Value::Array(names)) => names.iter().map(Self::named).fold(Self::NONE, BitOr::bitor),
            Some(name) => Self::named(name),
        }
    }

    fn named(name: &Value) -> Self {
        NAMED_TYPES.iter().find(|known| name == known.name).map_or(Self::NONE, |known| known.types)
    }

    /// The type of a value.
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|float| float.fract() != 0.0) => Self::FRACTION,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    pub(crate) fn of_all(values: &[Value]) -> Self {
        values.iter().map(Self::of).fold(Self::NONE, BitOr::bitor)
    }

    /// Whether the two sets have a type in common.
    pub(crate) fn allows(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The schema names of the set's members.
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.members().map(|member| member.name)
    }

    /// The set's members as a sentence names them.
    pub(crate) fn phrases(self) -> impl Iterator<Item = &'static str> {
        self.members().map(|member| member.phrase)
    }

    fn members(self) -> impl Iterator<Item = &'static NamedType> {
        // "number" includes the integers, so a set is never named as both.
        NAMED_TYPES.iter().filter(move |member| match member.types {
            Self::NUMBER => self.allows(Self::FRACTION),
            Self::INTEGER => self & Self::NUMBER == Self::INTEGER,
            other => self.allows(other),
        })
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_without_a_type_allows_all_unless_it_is_false() {
        assert_eq!(Types::declared_by(&json!({})), Types::ANY);
        assert_eq!(Types::declared_by(&json!(false)), Types::NONE);
        assert_eq!(Types::declared_by(&json!({ "type": ["null", "string"] })), Types::NULL | Types::STRING);
    }

    #[test]
    fn numbers_are_named_once() {
        let names = |values: &[Value]| Types::of_all(values).names().collect::<Vec<_>>();
        assert_eq!(names(&[json!(1), json!(2.0)]), ["integer"]);
        assert_eq!(names(&[json!(null), json!(1), json!(2.5)]), ["number", "null"]);
    }
}
