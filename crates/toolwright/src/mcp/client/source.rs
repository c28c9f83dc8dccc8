//! Where an imported tool comes from.

use serde_json::{Map, Value};

use crate::tool::ToolSpec;

/// The keys of a definition that a model or a rule acts on. Stored digests are made of these, so the list is fixed.
const MEANINGFUL_KEYS: [&str; 6] = ["name", "title", "description", "inputSchema", "outputSchema", "annotations"];

/// It is part of the tool's spec, so a hook sees the source of the very tool that is about to run.
#[derive(Debug)]
pub struct Source {
    /// The server's name.
    pub server: String,
    /// The tool's name at the server.
    pub own_name: String,
    /// A digest of both names, of the server's command or address, and of the tool's definition.
    pub identity: String,
}

impl Source {
    /// `None` for a tool that is no server's.
    pub fn of(spec: &ToolSpec) -> Option<&Self> {
        spec.handler.source.as_ref()?.downcast_ref()
    }
}

/// A definition without its icons, its `_meta`, and what is null.
pub(super) fn meaningful_part(definition: &Value) -> Value {
    let mut part = Map::new();
    for key in MEANINGFUL_KEYS.into_iter().filter(|key| !definition[key].is_null()) {
        part.insert(key.to_owned(), definition[key].clone());
    }
    part.into()
}
