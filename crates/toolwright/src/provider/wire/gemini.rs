//! Gemini's `generateContent`.

use serde_json::{Map, Value, json};

use super::{Answer, Definition, NOTHING, SafeCall, Wire, append, read_usage};
use crate::provider::draft::{Block, Draft, RawCall};
use crate::provider::export::Dialect;
use crate::provider::raw::Raw;
use crate::provider::{Finish, ProviderError};

pub(super) struct Gemini;

impl Wire for Gemini {
    fn definition(&self, tool: Definition<'_>) -> Value {
        let mut declaration = json!({ "name": tool.name, "description": tool.description });
        if tool.dialect == Dialect::GeminiJsonSchema {
            declaration["parametersJsonSchema"] = tool.schema;
        } else if tool.schema["properties"] != json!({}) {
            declaration["parameters"] = tool.schema;
        }
        declaration
    }

    fn tools(&self, declarations: Vec<Value>) -> Vec<Value> {
        Vec::from_iter((!declarations.is_empty()).then(|| json!({ "functionDeclarations": declarations })))
    }

    fn read_whole(&self, body: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        if let Some(reason) = body.get("promptFeedback").get("blockReason").string() {
            return Err(ProviderError::new(format!("the provider blocked the prompt: {reason}")));
        }
        draft.id = body.get("responseId").text();
        read_usage(
            body.get("usageMetadata"),
            &["promptTokenCount"],
            &["candidatesTokenCount", "thoughtsTokenCount"],
            draft,
        );
        let Some(candidate) = body.get("candidates").items().first().copied() else { return Ok(()) };
        draft.is_recognised = true;
        for part in candidate.get("content").get("parts").items() {
            read_part(part, draft);
        }
        draft.finish = match candidate.get("finishReason").text().as_str() {
            "" | "FINISH_REASON_UNSPECIFIED" => draft.finish,
            "STOP" => Some(Finish::Stop),
            "MAX_TOKENS" => Some(Finish::Length),
            "MALFORMED_FUNCTION_CALL" => Some(Finish::CallAsText),
            _ => Some(Finish::Refused),
        };
        Ok(())
    }

    fn read_event(&self, event: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        self.read_whole(event, draft)
    }

    fn write_call(&self, block: &mut Value, call: SafeCall<'_>) {
        block["functionCall"] = json!({ "name": call.slot.name, "args": call.arguments });
        if call.slot.id_was_given {
            block["functionCall"]["id"] = call.slot.id.as_str().into();
        }
    }

    fn message(&self, _: &str, mut parts: Vec<Value>, _: Map<String, Value>) -> Value {
        if parts.is_empty() {
            parts.push(json!({ "text": NOTHING }));
        }
        json!({ "role": "model", "parts": parts })
    }

    fn answers(&self, answers: Vec<Answer<'_>>) -> Vec<Value> {
        // Results go as text, because a `$ref` key in a structured one is refused.
        let responses = answers.iter().map(|answer| {
            let key = if answer.is_error { "error" } else { "output" };
            let mut response = json!({ "name": answer.slot.name, "response": { key: answer.text } });
            if answer.slot.id_was_given {
                response["id"] = answer.slot.id.as_str().into();
            }
            json!({ "functionResponse": response })
        });
        let images =
            (answers.iter().flat_map(|answer| &answer.images).filter(|image| image.mime_type() != "image/gif"))
                .map(|image| json!({ "inlineData": { "mimeType": image.mime_type(), "data": image.base64() } }));
        vec![json!({ "role": "user", "parts": responses.chain(images).collect::<Value>() })]
    }
}

fn read_part(part: Raw<'_>, draft: &mut Draft) {
    let (value, function) = (part.value(), part.get("functionCall"));
    let text = value["text"].as_str().unwrap_or_default();
    if value["thought"] != true {
        draft.text.push_str(text);
    }
    // Pieces of plain text are joined; a part with a signature must stay as it came.
    let is_plain = |part: &Value| part.as_object().is_some_and(|part| part.len() == 1 && part.contains_key("text"));
    match draft.blocks.last_mut().map(|last| (is_plain(&last.value), &mut last.value)) {
        _ if !value.is_object() || (is_plain(&value) && text.is_empty()) => {}
        Some((true, Value::Object(last))) if is_plain(&value) => append(last, "text", text),
        _ => {
            let call = function
                .is_object()
                .then(|| RawCall::of_object(function.get("id"), function.get("name"), function.get("args")));
            draft.blocks.push(Block { key: String::new(), value, call });
        }
    }
}
