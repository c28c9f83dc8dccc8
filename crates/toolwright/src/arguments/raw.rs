//! Arguments as they came, before any check.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A call's arguments as text, or as a value that somebody else has parsed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RawArguments {
    Text(String),
    Value(Value),
}

/// What a provider's dialect did to a tool's schema, to be undone in its arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Respelling {
    /// From the provider's spelling of a key to the tool's own.
    pub(crate) keys: BTreeMap<String, String>,
    /// The model had to send null for what it wanted to leave out.
    pub(crate) forced_nulls: bool,
}
