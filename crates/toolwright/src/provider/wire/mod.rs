//! The shapes that each API sends and takes: one file an API.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde_json::{Map, Value, json};

use super::draft::Draft;
use super::export::Dialect;
use super::raw::Raw;
use super::reply::Slot;
use super::{Api, ProviderError};
use crate::text::cut_for_model;
use crate::tool::{Media, Part, ToolResult};

/// Stands in where a provider refuses an empty message or result.
const NOTHING: &str = "(no output)";
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];

pub(super) trait Wire {
    fn definition(&self, tool: Definition<'_>) -> Value;

    /// The request's `tools` array.
    fn tools(&self, definitions: Vec<Value>) -> Vec<Value> {
        definitions
    }

    fn read_whole(&self, body: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError>;

    fn read_event(&self, event: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError>;

    /// Puts a call's final id, name and arguments into its block.
    fn write_call(&self, block: &mut Value, call: SafeCall<'_>);

    /// The assistant's message, to be sent back.
    fn message(&self, text: &str, blocks: Vec<Value>, extras: Map<String, Value>) -> Value;

    fn answers(&self, answers: Vec<Answer<'_>>) -> Vec<Value>;
}

impl Api {
    pub(super) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Chat | Self::Local => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
        }
    }

    pub(crate) fn user_message(self, text: &str) -> Value {
        match self {
            Self::Gemini => json!({ "role": "user", "parts": [{ "text": text }] }),
            _ => json!({ "role": "user", "content": text }),
        }
    }
}

pub(super) struct Definition<'a> {
    pub(super) name: &'a str,
    pub(super) description: &'a str,
    pub(super) schema: Value,
    pub(super) dialect: Dialect,
}

/// A call as it can be sent back: its arguments are one JSON object, whatever the model wrote.
pub(super) struct SafeCall<'a> {
    slot: &'a Slot,
    arguments: Value,
    text: String,
}

impl<'a> SafeCall<'a> {
    pub(super) fn new(slot: &'a Slot, written: &str, is_cut: bool) -> Self {
        match serde_json::from_str(written) {
            Ok(Value::Object(arguments)) => Self { slot, arguments: arguments.into(), text: written.to_owned() },
            _ => {
                let arguments =
                    Value::from(crate::arguments::read_object(written).filter(|_| !is_cut).unwrap_or_default());
                Self { slot, text: arguments.to_string(), arguments }
            }
        }
    }
}

pub(super) struct Answer<'a> {
    slot: &'a Slot,
    text: String,
    images: Vec<&'a Media>,
    is_error: bool,
}

impl<'a> Answer<'a> {
    pub(super) fn new(slot: &'a Slot, result: &'a ToolResult, max_bytes: usize) -> Self {
        let text = result.text();
        let text = if text.trim().is_empty() { NOTHING.into() } else { cut_for_model(&text, max_bytes) };
        let images = result.parts().iter().filter_map(|part| match part {
            Part::Image(image) if IMAGE_TYPES.contains(&image.mime_type()) && !result.is_error() => Some(image),
            _ => None,
        });
        Self { slot, text: text.into_owned(), images: images.collect(), is_error: result.is_error() }
    }

    /// For APIs that have no flag for a failure.
    fn marked_text(&self) -> String {
        format!("{}{}", if self.is_error { "Error: " } else { "" }, self.text)
    }
}

/// Appends to the string under `key`, as a stream's deltas do.
fn append(object: &mut Map<String, Value>, key: &str, more: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(object.insert(key.to_owned(), more.into())),
    }
}

/// The sum of the counts under `keys`, if there is any.
fn total(usage: Raw<'_>, keys: &[&str]) -> Option<u64> {
    keys.iter().filter_map(|key| usage.get(key).count()).reduce(u64::saturating_add)
}

fn read_usage(usage: Raw<'_>, input: &[&str], output: &[&str], draft: &mut Draft) {
    draft.usage.input_tokens = draft.usage.input_tokens.max(total(usage, input).unwrap_or_default());
    draft.usage.output_tokens = total(usage, output).unwrap_or(draft.usage.output_tokens);
}
