//! Gemini's `generateContent`, on the Developer API and on Vertex.

mod parts;

use serde_json::{Map, Value, json};

use super::format::WireFormat;
use super::images::ImageLimits;
use super::outgoing::{NOTHING, OutgoingCall, OutgoingMessage, OutgoingResult};
use crate::provider::error::ProviderError;
use crate::provider::export::{Dialect, ExportedTool};
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;
use crate::provider::usage::UsageKeys;

const USAGE: UsageKeys =
    UsageKeys { input: &["promptTokenCount"], output: &["candidatesTokenCount", "thoughtsTokenCount"] };

pub(super) struct Gemini;

impl WireFormat for Gemini {
    fn definition(&self, tool: &ExportedTool) -> Value {
        let mut declaration = json!({ "name": tool.name, "description": tool.description });
        if tool.dialect == Dialect::GeminiJsonSchema {
            declaration["parametersJsonSchema"] = tool.schema.clone();
        } else if tool.schema["properties"] != json!({}) {
            declaration["parameters"] = tool.schema.clone();
        }
        declaration
    }

    fn tools(&self, declarations: Vec<Value>) -> Vec<Value> {
        if declarations.is_empty() { Vec::new() } else { vec![json!({ "functionDeclarations": declarations })] }
    }

    fn read_whole(&self, body: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        if let Some(reason) = body.get("promptFeedback").get("blockReason").string() {
            return Err(ProviderError::new(format!("the provider blocked the prompt: {reason}")));
        }
        reply.id = body.get("responseId").text();
        reply.usage.update(body.get("usageMetadata"), &USAGE);

        // The other candidates are alternatives, whose calls must not run as well.
        let is_first = |candidate: &Raw<'_>| candidate.get("index").count().unwrap_or(0) == 0;
        let Some(candidate) = body.get("candidates").items().into_iter().find(is_first) else { return Ok(()) };
        reply.is_recognised = true;
        for part in candidate.get("content").get("parts").items() {
            parts::read(part, reply);
        }
        let reason = candidate.get("finishReason").text();
        if reason != "FINISH_REASON_UNSPECIFIED" {
            reply.end_because(&reason);
        }
        if reason == "CONTINUATION" {
            reply.continuation_token = candidate.get("continuationToken").string();
        }
        Ok(())
    }

    fn read_event(&self, event: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
        self.read_whole(event, reply)
    }

    fn write_call(&self, part: &mut Map<String, Value>, call: OutgoingCall<'_>) {
        let mut function = json!({ "name": call.slot.name, "args": call.arguments });
        if call.slot.id_was_given {
            function["id"] = call.slot.id.as_str().into();
        }
        part.insert("functionCall".into(), function);
    }

    fn message(&self, message: OutgoingMessage<'_>) -> Value {
        let parts = if message.blocks.is_empty() { json!([{ "text": NOTHING }]) } else { message.blocks.into() };
        json!({ "role": "model", "parts": parts })
    }

    fn results(&self, results: Vec<OutgoingResult<'_>>) -> Vec<Value> {
        let mut parts = Vec::new();
        for result in &results {
            // Results go as text, because a `$ref` key in a structured one is refused.
            let key = if result.is_error { "error" } else { "output" };
            let mut response = json!({ "name": result.slot.name, "response": { key: result.text } });
            if result.slot.id_was_given {
                response["id"] = result.slot.id.as_str().into();
            }
            parts.push(json!({ "functionResponse": response }));
        }
        for image in results.iter().flat_map(|result| &result.images) {
            parts.push(json!({ "inlineData": { "mimeType": image.mime_type, "data": image.base64 } }));
        }
        vec![json!({ "role": "user", "parts": parts })]
    }

    fn image_limits(&self) -> Option<ImageLimits> {
        let mime_types = &["image/png", "image/jpeg", "image/webp"];
        Some(ImageLimits { mime_types, max_megabytes: 20, max_side_pixels: None })
    }

    fn user_message(&self, text: &str) -> Value {
        json!({ "role": "user", "parts": [{ "text": text }] })
    }
}
