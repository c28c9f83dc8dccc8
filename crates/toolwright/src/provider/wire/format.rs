//! What differs between APIs.

use serde_json::{Map, Value, json};

use super::images::ImageLimits;
use super::outgoing::{OutgoingCall, OutgoingMessage, OutgoingResult};
use crate::provider::error::ProviderError;
use crate::provider::export::ExportedTool;
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;

/// One API's shapes. A format records what the provider says, and leaves it to `read` to decide which calls run.
pub(in crate::provider) trait WireFormat {
    fn definition(&self, tool: &ExportedTool) -> Value;

    /// The request's `tools` array.
    fn tools(&self, definitions: Vec<Value>) -> Vec<Value> {
        definitions
    }

    /// Reads a body that is not a stream.
    fn read_whole(&self, body: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError>;

    fn read_event(&self, event: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError>;

    /// Settles what could not be settled before the end of the body.
    fn end(&self, _reply: &mut PartialReply) {}

    /// Puts a call's final id, name and arguments into its block.
    fn write_call(&self, block: &mut Map<String, Value>, call: OutgoingCall<'_>);

    /// The assistant's message, to be sent back.
    fn message(&self, message: OutgoingMessage<'_>) -> Value;

    /// The messages that carry the results of a reply's calls.
    fn results(&self, results: Vec<OutgoingResult<'_>>) -> Vec<Value>;

    /// `None` if a result cannot hold images.
    fn image_limits(&self) -> Option<ImageLimits>;

    fn user_message(&self, text: &str) -> Value {
        json!({ "role": "user", "content": text })
    }
}
