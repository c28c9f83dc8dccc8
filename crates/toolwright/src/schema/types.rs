use std::ops::{BitAnd, BitOr};

use serde_json::Value;

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOLEAN: Self = Self(2);
    pub(crate) const INTEGER: Self = Self(4);
    pub(crate) const FRACTION: Self = Self(8);
    pub(crate) const NUMBER: Self = Self(12);
    pub(crate) const STRING: Self = Self(16);
    pub(crate) const ARRAY: Self = Self(32);
    pub(crate) const OBJECT: Self = Self(64);
    pub(crate) const ANY: Self = Self(127);

    const NAMES: [(&str, &str, Self); 7] = [
        ("object", "an object", Self::OBJECT),
        ("array", "an array", Self::ARRAY),
        ("string", "a string", Self::STRING),
        ("number", "a number", Self::NUMBER),
        ("integer", "an integer", Self::INTEGER),
        ("boolean", "a boolean", Self::BOOLEAN),
        ("null", "null", Self::NULL),
    ];

    /// What a schema's own `type` keyword allows.
    pub(crate) fn declared_by(schema: &Value) -> Self {
        let named = |name: &Value| Self::NAMES.iter().find(|known| name == known.0).map_or(Self::NONE, |known| known.2);
        match schema.get("type") {
            None if schema == false => Self::NONE,
            None => Self::ANY,
            Some(Value::Array(names)) => names.iter().map(named).fold(Self::NONE, BitOr::bitor),
            Some(name) => named(name),
        }
    }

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

    pub(crate) fn allows(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The schema names of the set's members.
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.members().map(|member| member.0)
    }

    /// The set's members as a sentence names them.
    pub(crate) fn phrases(self) -> impl Iterator<Item = &'static str> {
        self.members().map(|member| member.1)
    }

    fn members(self) -> impl Iterator<Item = (&'static str, &'static str, Self)> {
        Self::NAMES.into_iter().filter(move |&(_, _, member)| match member {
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
