//! The record of a slip that was put right, and the kinds of slip.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One slip that was put right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mend {
    pub(crate) path: String,
    pub(crate) kind: MendKind,
}

impl Mend {
    /// A JSON pointer to the value; empty for the whole text.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What the slip was.
    pub fn kind(&self) -> MendKind {
        self.kind
    }
}

/// The slips that have exactly one reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MendKind {
    /// `"15"` for a number.
    StringifiedNumber,
    /// `"false"` for a boolean.
    StringifiedBoolean,
    /// `"[1, 2]"` for an array.
    StringifiedArray,
    /// `"{\"a\": 1}"` for an object.
    StringifiedObject,
    /// The whole text is a JSON string that holds the arguments.
    DoubleEncoded,
    /// Nothing, `null` or `[]` for `{}`.
    NoArguments,
    /// `null` for an optional value that cannot be null.
    NullForOptional,
    /// `""` or `"null"` for a value that is optional or nullable, and not a string.
    PlaceholderForOptional,
    /// `5.0` for an integer.
    WholeFloat,
    /// A Markdown fence around the text.
    CodeFence,
    /// A comma before a closing bracket.
    TrailingComma,
    /// A string in single quotes.
    SingleQuotes,
    /// `True`, `False` or `None`.
    PythonLiterals,
    /// A key without quotes.
    UnquotedKeys,
    /// A line break or tab written as itself in a string.
    RawControlCharacter,
    /// Backslashes in a string, none of which starts a JSON escape.
    BadEscape,
    /// Empty objects before or after the arguments.
    Concatenated,
    /// The arguments under a lone key such as `input`.
    WrapperKey,
    /// A key that differs from a listed one in case, `_` or `-`.
    KeyCase,
    /// An enum's value in another case.
    EnumCase,
    /// One item for an array.
    ScalarForArray,
    /// An integer or a boolean for a string.
    NonStringForString,
    /// A byte-order mark, a chat template's token or a spare closing brace around the text.
    StrayText,
    /// A key given twice with the same value.
    DuplicateKeys,
}

impl fmt::Display for MendKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
