//! OpenAI's Chat Completions, and the servers that imitate it with varying care.

mod calls;
mod choices;
mod fields;

use serde_json::{Map, Value, json};

use self::calls::Delivery;
use super::format::WireFormat;
use super::images::ImageLimits;
use super::outgoing::{NOTHING, OutgoingCall, OutgoingMessage, OutgoingResult};
use crate::provider::ending::Finish;
use crate::provider::error::ProviderError;
use crate::provider::export::{Dialect, ExportedTool};
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;

pub(super) struct Chat;

impl WireFormat for Chat {
    fn definition(&self, tool: &ExportedTool) -> Value {
        let mut function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema });
        if tool.dialect != Dialect::Local {
            function["strict"] = tool.dialect.is_strict().into();
        }
        json!({ "type": "function", "function": function })
    }

    fn read_whole(&self, body: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        choices::read(body, Delivery::Whole, reply)
    }

    fn read_event(&self, event: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        choices::read(event, Delivery::InPieces, reply)
    }

    fn end(&self, reply: &mut PartialReply) {
        choices::join_split_turn(reply);
    }

    fn write_call(&self, block: &mut Map<String, Value>, call: OutgoingCall<'_>) {
        block.insert("id".into(), call.slot.id.as_str().into());
        block.insert("type".into(), "function".into());
        block.insert("function".into(), json!({ "name": call.slot.name, "arguments": call.text }));
    }

    fn message(&self, message: OutgoingMessage<'_>) -> Value {
        let OutgoingMessage { text, blocks: calls, mut fields, finish } = message;
        let content = match fields::take_chunks(&mut fields) {
            Some(chunks) => chunks,
            None if text.is_empty() && !calls.is_empty() => Value::Null,
            // The conversation goes on after it, and some servers refuse an empty message.
            None if text.is_empty() && finish == Finish::CallAsText => NOTHING.into(),
            None => text.into(),
        };
        fields.insert("role".into(), "assistant".into());
        fields.insert("content".into(), content);
        if !calls.is_empty() {
            fields.insert("tool_calls".into(), calls.into());
        }
        fields.into()
    }

    fn results(&self, results: Vec<OutgoingResult<'_>>) -> Vec<Value> {
        let mut messages = Vec::new();
        for result in results {
            messages.push(json!({ "role": "tool", "tool_call_id": result.slot.id, "content": result.marked_text() }));
        }
        messages
    }

    fn image_limits(&self) -> Option<ImageLimits> {
        None
    }
}
