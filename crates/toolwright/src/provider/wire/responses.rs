//! OpenAI's Responses.

use serde_json::{Map, Value, json};

use super::{Answer, Definition, SafeCall, Wire, read_usage};
use crate::provider::draft::{Block, Draft, RawCall};
use crate::provider::raw::Raw;
use crate::provider::{Finish, ProviderError};

pub(super) struct Responses;

impl Wire for Responses {
    fn definition(&self, tool: Definition<'_>) -> Value {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema,
            "strict": tool.dialect.is_strict(),
        })
    }

    fn read_whole(&self, body: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        let (output, error) = (body.get("output"), body.get("error"));
        if !error.is_null() {
            return Err(ProviderError::reported(error));
        }
        draft.is_recognised |= output.is_array();
        draft.id = body.get("id").text();
        read_usage(body.get("usage"), &["input_tokens"], &["output_tokens"], draft);
        let items = output.items();
        if !items.is_empty() {
            draft.blocks = items.iter().map(|item| block(*item, String::new())).collect();
        }
        let messages = items.iter().filter(|item| item.get("type").text() == "message");
        let parts: Vec<Raw<'_>> = messages.flat_map(|message| message.get("content").items()).collect();
        if draft.text.is_empty() {
            draft.text = parts.iter().map(|part| part.get("text").text()).collect();
        }
        draft.finish = Some(match body.get("status").text().as_str() {
            _ if parts.iter().any(|part| part.get("type").text() == "refusal") => Finish::Refused,
            "" | "completed" => Finish::Stop,
            "incomplete" if body.get("incomplete_details").get("reason").text() == "content_filter" => Finish::Refused,
            "incomplete" => Finish::Length,
            _ => Finish::Interrupted,
        });
        Ok(())
    }

    fn read_event(&self, event: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        let kind = event.get("type").text();
        draft.is_recognised |= kind.starts_with("response.");
        let (item, position) = (event.get("item"), event.get("output_index").text());
        match kind.as_str() {
            "error" => return Err(ProviderError::reported(event)),
            "response.output_text.delta" => draft.text.push_str(&event.get("delta").text()),
            "response.output_item.added" => {
                let mut added = block(item, position);
                added.call.iter_mut().for_each(|call| call.is_open = true);
                draft.blocks.push(added);
            }
            "response.output_item.done" => match find(draft, &position, &[item.get("id"), item.get("call_id")]) {
                Some(known) => *known = block(item, position),
                None => draft.blocks.push(block(item, position)),
            },
            "response.function_call_arguments.delta" | "response.function_call_arguments.done" => {
                if let Some(Block { call: Some(call), .. }) = find(draft, &position, &[event.get("item_id")]) {
                    call.arguments = event.get("arguments").string().unwrap_or(std::mem::take(&mut call.arguments));
                    call.arguments.push_str(&event.get("delta").text());
                    call.is_open = kind.ends_with("delta");
                }
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.read_whole(event.get("response"), draft)?;
                if kind != "response.completed" && draft.finish == Some(Finish::Stop) {
                    draft.finish = Some(Finish::Interrupted);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn write_call(&self, block: &mut Value, call: SafeCall<'_>) {
        block["call_id"] = call.slot.id.as_str().into();
        block["name"] = call.slot.name.as_str().into();
        block["arguments"] = call.text.into();
        block["status"] = "completed".into();
    }

    fn message(&self, _: &str, mut items: Vec<Value>, _: Map<String, Value>) -> Value {
        items.retain(|item| item.is_object() && !(item["type"] == "message" && item["content"] == json!([])));
        // A reasoning item is refused without the item that it led to.
        while items.pop_if(|last| last["type"] == "reasoning").is_some() {}
        items.into()
    }

    fn answers(&self, answers: Vec<Answer<'_>>) -> Vec<Value> {
        let item = |answer: Answer<'_>| {
            let mut output = Value::from(answer.marked_text());
            if !answer.images.is_empty() {
                let images = answer.images.iter().map(|image| {
                    let url = format!("data:{};base64,{}", image.mime_type(), image.base64());
                    json!({ "type": "input_image", "image_url": url, "detail": "auto" })
                });
                output = [json!({ "type": "input_text", "text": output })].into_iter().chain(images).collect();
            }
            json!({ "type": "function_call_output", "call_id": answer.slot.id, "output": output })
        };
        answers.into_iter().map(item).collect()
    }
}

fn block(item: Raw<'_>, key: String) -> Block {
    let call = (item.get("type").text() == "function_call").then(|| RawCall {
        is_cut: item.get("status").text() == "incomplete",
        is_open: item.get("status").text() == "in_progress",
        ..RawCall::new(item.get("call_id"), item.get("name"), item.get("arguments"))
    });
    Block { key, value: item.value(), call }
}

/// Servers name an item by its position, its id or its call's id.
fn find<'a>(draft: &'a mut Draft, position: &str, ids: &[Raw<'_>]) -> Option<&'a mut Block> {
    let ids: Vec<String> = ids.iter().map(|id| id.text()).filter(|id| !id.is_empty()).collect();
    let has_id = |block: &Block| ids.iter().any(|id| block.value["id"] == *id || block.value["call_id"] == *id);
    let is_placed = |block: &Block| block.key == position && (!position.is_empty() || ids.is_empty());
    let is_other_call = |block: &Block| !ids.is_empty() && block.call.as_ref().is_some_and(|call| !call.is_open);
    let blocks = &mut draft.blocks;
    let index = (blocks.iter().rposition(|block| has_id(block) && is_placed(block)))
        .or_else(|| blocks.iter().rposition(has_id))
        .or_else(|| blocks.iter().rposition(|block| is_placed(block) && !is_other_call(block)))?;
    blocks.get_mut(index)
}
