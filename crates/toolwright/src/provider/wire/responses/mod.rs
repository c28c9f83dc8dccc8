//! OpenAI's Responses.

mod events;
mod items;
mod output;

use serde_json::{Map, Value, json};

use super::format::WireFormat;
use super::images::ImageLimits;
use super::outgoing::{OutgoingCall, OutgoingMessage, OutgoingResult};
use crate::provider::error::ProviderError;
use crate::provider::export::ExportedTool;
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;

pub(super) struct Responses;

impl WireFormat for Responses {
    fn definition(&self, tool: &ExportedTool) -> Value {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema,
            "strict": tool.dialect.is_strict(),
        })
    }

    fn read_whole(&self, body: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        output::read(body, reply)
    }

    fn read_event(&self, event: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        events::read(event, reply)
    }

    fn end(&self, reply: &mut PartialReply) {
        items::end(reply);
    }

    fn write_call(&self, item: &mut Map<String, Value>, call: OutgoingCall<'_>) {
        item.insert("call_id".into(), call.slot.id.as_str().into());
        item.insert("name".into(), call.slot.name.as_str().into());
        item.insert("status".into(), "completed".into());
        if !call.slot.is_custom {
            item.insert("arguments".into(), call.text.into());
        }
    }

    fn message(&self, message: OutgoingMessage<'_>) -> Value {
        let mut items: Vec<Value> = message.blocks.into_iter().map(Value::from).collect();
        items.retain(|item| !is_empty(item));
        // A reasoning item is refused without the item that it led to.
        while items.last().is_some_and(|last| last["type"] == "reasoning") {
            items.pop();
        }
        items.into()
    }

    fn results(&self, results: Vec<OutgoingResult<'_>>) -> Vec<Value> {
        results.into_iter().map(result_item).collect()
    }

    fn image_limits(&self) -> Option<ImageLimits> {
        let mime_types = &["image/png", "image/jpeg", "image/webp", "image/gif"];
        Some(ImageLimits { mime_types, max_megabytes: 20, max_side_pixels: None })
    }
}

fn is_empty(item: &Value) -> bool {
    *item == json!({}) || (item["type"] == "message" && item["content"] == json!([]))
}

fn result_item(result: OutgoingResult<'_>) -> Value {
    let mut output = Value::from(result.marked_text());
    if !result.images.is_empty() {
        let mut parts = vec![json!({ "type": "input_text", "text": output })];
        for image in &result.images {
            let url = format!("data:{};base64,{}", image.mime_type, image.base64);
            parts.push(json!({ "type": "input_image", "image_url": url, "detail": "auto" }));
        }
        output = parts.into();
    }
    let kind = if result.slot.is_custom { "custom_tool_call_output" } else { "function_call_output" };
    json!({ "type": kind, "call_id": result.slot.id, "output": output })
}
