//! Anthropic's Messages.

mod blocks;

use serde_json::{Map, Value, json};

use super::format::WireFormat;
use super::images::ImageLimits;
use super::outgoing::{NOTHING, OutgoingCall, OutgoingMessage, OutgoingResult};
use crate::provider::error::ProviderError;
use crate::provider::export::ExportedTool;
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;
use crate::provider::usage::UsageKeys;

const USAGE: UsageKeys = UsageKeys {
    input: &["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
    output: &["output_tokens"],
};

pub(super) struct Anthropic;

impl WireFormat for Anthropic {
    fn definition(&self, tool: &ExportedTool) -> Value {
        let mut definition = json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema });
        if tool.dialect.is_strict() {
            definition["strict"] = true.into();
        }
        definition
    }

    fn read_whole(&self, body: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        let content = body.get("content");
        reply.is_recognised |= content.is_array();
        reply.id = body.get("id").text();
        for block in content.items() {
            blocks::add_whole(block, reply);
        }
        reply.usage.update(body.get("usage"), &USAGE);
        reply.end_because(&body.get("stop_reason").text());
        Ok(())
    }

    fn read_event(&self, event: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        match event.get("type").text().as_str() {
            "message_start" => {
                reply.start_again();
                self.read_whole(event.get("message"), reply)?;
            }
            "content_block_start" => blocks::start(event, reply),
            "content_block_delta" => blocks::extend(event, reply),
            "content_block_stop" => blocks::stop(event, reply),
            "message_delta" => {
                reply.usage.update(event.get("usage"), &USAGE);
                reply.end_because(&event.get("delta").get("stop_reason").text());
            }
            _ => return Ok(()),
        }
        reply.is_recognised = true;
        Ok(())
    }

    fn end(&self, reply: &mut PartialReply) {
        blocks::end(reply);
    }

    fn write_call(&self, block: &mut Map<String, Value>, call: OutgoingCall<'_>) {
        block.insert("id".into(), call.slot.id.as_str().into());
        block.insert("name".into(), call.slot.name.as_str().into());
        block.insert("input".into(), call.arguments);
    }

    fn message(&self, message: OutgoingMessage<'_>) -> Value {
        let mut content: Vec<Value> = message.blocks.into_iter().map(Value::from).collect();
        content.retain(|block| !is_blank_text(block));
        if content.is_empty() {
            content.push(json!({ "type": "text", "text": NOTHING }));
        }
        json!({ "role": "assistant", "content": content })
    }

    fn results(&self, results: Vec<OutgoingResult<'_>>) -> Vec<Value> {
        let content: Vec<Value> = results.into_iter().map(result_block).collect();
        vec![json!({ "role": "user", "content": content })]
    }

    fn image_limits(&self) -> Option<ImageLimits> {
        Some(ImageLimits {
            mime_types: &["image/png", "image/jpeg", "image/webp", "image/gif"],
            max_megabytes: 5,
            max_side_pixels: Some(8000),
        })
    }
}

fn is_blank_text(block: &Value) -> bool {
    block["type"] == "text" && block["text"].as_str().unwrap_or_default().trim().is_empty()
}

fn result_block(result: OutgoingResult<'_>) -> Value {
    let mut block = json!({ "type": "tool_result", "tool_use_id": result.slot.id, "content": result.text });
    if !result.images.is_empty() {
        let mut content = vec![json!({ "type": "text", "text": result.text })];
        for image in result.images {
            let source = json!({ "type": "base64", "media_type": image.mime_type, "data": image.base64 });
            content.push(json!({ "type": "image", "source": source }));
        }
        block["content"] = content.into();
    }
    if result.is_error {
        block["is_error"] = true.into();
    }
    block
}
