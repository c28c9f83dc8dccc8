//! Anthropic's Messages.

use serde_json::{Map, Value, json};

use super::{Answer, Definition, NOTHING, SafeCall, Wire, append, read_usage};
use crate::provider::draft::{Block, Draft, RawCall};
use crate::provider::raw::Raw;
use crate::provider::{Finish, ProviderError};

/// Holds the streamed input of a block that is not a call of ours, such as a server tool's.
const PARTIAL: &str = "partial_json";

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn definition(&self, tool: Definition<'_>) -> Value {
        let mut definition = json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema });
        if tool.dialect.is_strict() {
            definition["strict"] = true.into();
        }
        definition
    }

    fn read_whole(&self, body: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        draft.is_recognised |= body.get("content").is_array();
        draft.id = body.get("id").text();
        for block in body.get("content").items() {
            start_block(block, String::new(), draft);
        }
        read_ending(body, body.get("usage"), draft);
        Ok(())
    }

    fn read_event(&self, event: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        let key = event.get("index").text();
        match event.get("type").text().as_str() {
            "message_start" => {
                // A proxy that retries starts again in the same stream.
                draft.blocks.clear();
                self.read_whole(event.get("message"), draft)?;
            }
            "content_block_start" => {
                start_block(event.get("content_block"), key.clone(), draft);
                if let Some(Block { call: Some(call), .. }) = draft.block(&key) {
                    call.is_open = true;
                    // The empty input here only holds a place.
                    if event.get("content_block").get("input").fields().is_empty() {
                        call.arguments.clear();
                    }
                }
            }
            "content_block_stop" => {
                if let Some(Block { call: Some(call), .. }) = draft.block(&key) {
                    call.is_open = false;
                    call.arguments.extend(call.arguments.is_empty().then_some("{}"));
                }
            }
            "content_block_delta" => read_delta(event.get("delta"), &key, draft),
            "message_delta" => read_ending(event.get("delta"), event.get("usage"), draft),
            _ => return Ok(()),
        }
        draft.is_recognised = true;
        Ok(())
    }

    fn write_call(&self, block: &mut Value, call: SafeCall<'_>) {
        block["id"] = call.slot.id.as_str().into();
        block["name"] = call.slot.name.as_str().into();
        block["input"] = call.arguments;
    }

    fn message(&self, _: &str, mut blocks: Vec<Value>, _: Map<String, Value>) -> Value {
        for block in blocks.iter_mut().filter_map(Value::as_object_mut) {
            if let Some(Value::String(input)) = block.remove(PARTIAL) {
                block.insert("input".into(), serde_json::from_str(&input).unwrap_or(json!({})));
            }
        }
        blocks.retain(|block| match block["type"].as_str() {
            Some("text") => block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
            kind => kind.is_some(),
        });
        if blocks.is_empty() {
            blocks.push(json!({ "type": "text", "text": NOTHING }));
        }
        json!({ "role": "assistant", "content": blocks })
    }

    fn answers(&self, answers: Vec<Answer<'_>>) -> Vec<Value> {
        let block = |answer: Answer<'_>| {
            let mut block = json!({ "type": "tool_result", "tool_use_id": answer.slot.id, "content": answer.text });
            if !answer.images.is_empty() {
                let images = answer.images.iter().map(|image| {
                    json!({ "type": "image", "source": { "type": "base64", "media_type": image.mime_type(), "data": image.base64() } })
                });
                block["content"] = [json!({ "type": "text", "text": answer.text })].into_iter().chain(images).collect();
            }
            if answer.is_error {
                block["is_error"] = true.into();
            }
            block
        };
        vec![json!({ "role": "user", "content": answers.into_iter().map(block).collect::<Value>() })]
    }
}

fn start_block(block: Raw<'_>, key: String, draft: &mut Draft) {
    let kind = block.get("type").text();
    if kind == "text" {
        draft.text.push_str(&block.get("text").text());
    }
    let call = (kind == "tool_use").then(|| RawCall::of_object(block.get("id"), block.get("name"), block.get("input")));
    draft.blocks.extend((!kind.is_empty()).then(|| Block { key, value: block.value(), call }));
}

fn read_delta(delta: Raw<'_>, key: &str, draft: &mut Draft) {
    draft.text.push_str(&delta.get("text").text());
    let Some(Block { value: Value::Object(block), call, .. }) = draft.block(key) else { return };
    for (field, more) in delta.fields() {
        match (field.as_str(), &mut *call) {
            (PARTIAL, Some(call)) if !more.text().is_empty() => {
                // The first piece replaces any input that the block started with.
                if block.insert(PARTIAL.into(), Value::Null).is_none() {
                    call.arguments.clear();
                }
                call.arguments.push_str(&more.text());
            }
            ("text" | "thinking" | "signature" | PARTIAL, None) => append(block, &field, &more.text()),
            ("citation", None) => match block.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(more.value()),
                none => *none = json!([more.value()]),
            },
            _ => {}
        }
    }
}

fn read_ending(message: Raw<'_>, usage: Raw<'_>, draft: &mut Draft) {
    read_usage(
        usage,
        &["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
        &["output_tokens"],
        draft,
    );
    draft.finish = match message.get("stop_reason").text().as_str() {
        "" => draft.finish,
        "max_tokens" | "model_context_window_exceeded" => Some(Finish::Length),
        "refusal" | "schema_enforcement_failed" => Some(Finish::Refused),
        "tool_use" => Some(Finish::Calls),
        _ => Some(Finish::Stop),
    };
}
