//! What goes back to a provider, made safe for it. One bad message would spoil every later request.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::images::{Image, ImageLimits};
use crate::arguments::read_object;
use crate::provider::ending::Finish;
use crate::tool::{Part, ToolResult, Withheld};

/// Stands in where a provider refuses an empty message or result.
pub(super) const NOTHING: &str = "(no output)";

/// How the provider knows a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::provider) struct Slot {
    pub(in crate::provider) id: String,
    pub(in crate::provider) name: String,
    pub(in crate::provider) id_was_given: bool,
    /// A call to a custom tool has shapes of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(in crate::provider) is_custom: bool,
    /// The limit on the result's text, if the tool has one of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::provider) max_result_bytes: Option<usize>,
}

/// A call whose arguments are one JSON object, whatever the model wrote.
pub(in crate::provider) struct OutgoingCall<'a> {
    pub(super) slot: &'a Slot,
    pub(super) arguments: Value,
    /// The same as text, which is the model's own where that is valid.
    pub(super) text: String,
}

impl<'a> OutgoingCall<'a> {
    pub(in crate::provider) fn new(slot: &'a Slot, written: &str, withheld: Option<Withheld>) -> Self {
        if let Ok(arguments @ Value::Object(_)) = serde_json::from_str(written) {
            return Self { slot, arguments, text: written.to_owned() };
        }
        let mended = if withheld.is_none() { read_object(written) } else { None };
        let arguments = Value::from(mended.unwrap_or_default());
        Self { slot, text: arguments.to_string(), arguments }
    }
}

/// The parts of the assistant's message.
pub(in crate::provider) struct OutgoingMessage<'a> {
    pub(in crate::provider) text: &'a str,
    pub(in crate::provider) blocks: Vec<Map<String, Value>>,
    pub(in crate::provider) fields: Map<String, Value>,
    pub(in crate::provider) finish: Finish,
}

/// A result with text that is neither empty nor too long, and only images that the provider takes.
pub(in crate::provider) struct OutgoingResult<'a> {
    pub(super) slot: &'a Slot,
    pub(super) text: String,
    pub(super) images: Vec<Image>,
    pub(super) is_error: bool,
}

impl<'a> OutgoingResult<'a> {
    pub(in crate::provider) fn new(
        slot: &'a Slot,
        result: &ToolResult,
        max_bytes: usize,
        image_limits: Option<ImageLimits>,
    ) -> Self {
        let text = fitted_text(result, result.max_bytes(slot.max_result_bytes, max_bytes));
        let mut outgoing = Self { slot, text, images: Vec::new(), is_error: result.is_error() };
        if let Some(limits) = image_limits.filter(|_| !result.is_error()) {
            outgoing.add_images(result.parts(), limits);
        }
        outgoing
    }

    fn add_images(&mut self, parts: &[Part], limits: ImageLimits) {
        for part in parts {
            let Part::Image(media) = part else { continue };
            match Image::checked(media, limits) {
                Ok(image) => self.images.push(image),
                Err(reason) => self.text.push_str(&format!("\n[An image was left out, because {reason}.]")),
            }
        }
    }

    /// The text for APIs that have no flag for a failure.
    pub(super) fn marked_text(&self) -> String {
        marked(self.text.clone(), self.is_error)
    }
}

/// A result as one text, for whoever can send neither images nor a flag.
pub(in crate::provider) fn plain_text(result: &ToolResult, max_bytes: usize) -> String {
    marked(fitted_text(result, max_bytes), result.is_error())
}

fn fitted_text(result: &ToolResult, max_bytes: usize) -> String {
    if result.text().trim().is_empty() { NOTHING.into() } else { result.text_within(max_bytes) }
}

fn marked(text: String, is_error: bool) -> String {
    if is_error { format!("Error: {text}") } else { text }
}
