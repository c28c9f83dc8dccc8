//! Joins the strings that a stream sends under one key.

use serde_json::{Map, Value};

/// Adds the next piece of a text, which may well equal the last one.
pub(super) fn append(object: &mut Map<String, Value>, key: &str, more: &str) {
    if let Some(Value::String(text)) = object.get_mut(key) {
        text.push_str(more);
    } else {
        object.insert(key.to_owned(), more.into());
    }
}

/// Adds to a signature, an id or a label. Servers send those in pieces, or whole in every event.
pub(super) fn append_unless_repeated(object: &mut Map<String, Value>, key: &str, more: &str) {
    if object.get(key).is_none_or(|known| known != more) {
        append(object, key, more);
    }
}
