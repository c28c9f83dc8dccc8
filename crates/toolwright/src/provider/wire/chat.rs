//! OpenAI's Chat Completions, and the servers that imitate it with varying care.

use serde_json::{Map, Value, json};

use super::{Answer, Definition, SafeCall, Wire, append, read_usage};
use crate::provider::draft::{Block, Draft, RawCall};
use crate::provider::export::Dialect;
use crate::provider::raw::Raw;
use crate::provider::{Finish, ProviderError};

pub(super) struct Chat;

impl Wire for Chat {
    fn definition(&self, tool: Definition<'_>) -> Value {
        let mut function = json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema });
        if tool.dialect != Dialect::Local {
            function["strict"] = tool.dialect.is_strict().into();
        }
        json!({ "type": "function", "function": function })
    }

    fn read_whole(&self, body: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        read_choice(body, draft, |_, _, _| None);
        Ok(())
    }

    fn read_event(&self, event: Raw<'_>, draft: &mut Draft) -> Result<(), ProviderError> {
        read_choice(event, draft, continued_call);
        Ok(())
    }

    fn write_call(&self, block: &mut Value, call: SafeCall<'_>) {
        block["id"] = call.slot.id.as_str().into();
        block["type"] = "function".into();
        block["function"] = json!({ "name": call.slot.name, "arguments": call.text });
    }

    fn message(&self, text: &str, calls: Vec<Value>, extras: Map<String, Value>) -> Value {
        let mut message = Value::from(extras);
        message["role"] = "assistant".into();
        message["content"] = (!text.is_empty() || calls.is_empty()).then_some(text).into();
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        message
    }

    fn answers(&self, answers: Vec<Answer<'_>>) -> Vec<Value> {
        let message = |answer: Answer<'_>| json!({ "role": "tool", "tool_call_id": answer.slot.id, "content": answer.marked_text() });
        answers.into_iter().map(message).collect()
    }
}

/// `continued` finds the block that a piece of a call belongs to, if it is not a new call.
fn read_choice(body: Raw<'_>, draft: &mut Draft, continued: fn(&[Block], &str, &RawCall) -> Option<usize>) {
    draft.id = body.get("id").string().unwrap_or(std::mem::take(&mut draft.id));
    read_usage(body.get("usage"), &["prompt_tokens"], &["completion_tokens"], draft);
    let choices = body.get("choices").items();
    let Some(choice) = choices.into_iter().find(|choice| choice.get("index").count().unwrap_or(0) == 0) else { return };
    draft.is_recognised = true;
    let message = Some(choice.get("delta")).filter(|delta| !delta.is_null()).unwrap_or_else(|| choice.get("message"));
    for (key, field) in message.fields() {
        match key.as_str() {
            "content" if field.is_array() => {
                draft.text.extend(field.items().iter().map(|part| part.get("text").text()))
            }
            "content" => draft.text.push_str(&field.text()),
            "tool_calls" => field.items().into_iter().for_each(|piece| read_call(piece, draft, continued)),
            "role" | "annotations" | "function_call" => {}
            _ => match (field.value(), draft.extras.get_mut(&key)) {
                (Value::Null, _) => {}
                (Value::String(more), _) => append(&mut draft.extras, &key, &more),
                (Value::Array(more), Some(Value::Array(known))) => known.extend(more),
                (other, _) => drop(draft.extras.insert(key, other)),
            },
        }
    }
    let refused = draft.extras.get("refusal").is_some_and(|refusal| refusal != "");
    draft.finish = match choice.get("finish_reason").text().as_str() {
        _ if draft.finish == Some(Finish::Length) => draft.finish,
        "" => draft.finish,
        "length" | "max_tokens" | "model_length" => Some(Finish::Length),
        "content_filter" => Some(Finish::Refused),
        "error" | "abort" => Some(Finish::Interrupted),
        _ if refused => Some(Finish::Refused),
        "tool_calls" | "function_call" => Some(Finish::Calls),
        _ => Some(Finish::Stop),
    };
}

fn read_call(piece: Raw<'_>, draft: &mut Draft, continued: fn(&[Block], &str, &RawCall) -> Option<usize>) {
    let (key, function) = (piece.get("index").text(), piece.get("function"));
    let new = RawCall::new(piece.get("id"), function.get("name"), function.get("arguments"));
    let index = continued(&draft.blocks, &key, &new).unwrap_or_else(|| {
        let announced = draft.blocks.last().and_then(|block| block.call.as_ref()).filter(|call| call.is_named_again);
        let name = announced.filter(|_| new.name.is_empty()).map(|call| call.name.clone()).unwrap_or_default();
        draft.blocks.push(Block { key, value: json!({}), call: Some(RawCall { name, ..RawCall::default() }) });
        draft.blocks.len() - 1
    });
    let block = &mut draft.blocks[index];
    let call = block.call.get_or_insert_default();
    call.is_named_again = new.name == call.name && call.has_whole_arguments();
    if !call.is_echoed_by(&new) {
        call.arguments.push_str(&new.arguments);
    }
    if call.id.is_empty() {
        call.id = new.id;
    }
    if call.name != new.name {
        call.name.push_str(&new.name);
    }
    // Such as the thought signatures of Gemini's compatible endpoint.
    for (key, extra) in piece.fields() {
        if !["index", "id", "type", "function"].contains(&key.as_str()) && !extra.is_null() {
            block.value[key] = extra.value();
        }
    }
}

/// Indexes may be missing or constant and ids missing or repeated, so neither alone says where a call ends.
fn continued_call(blocks: &[Block], index: &str, piece: &RawCall) -> Option<usize> {
    let candidates = || {
        let calls = blocks.iter().enumerate().rev().filter(|(_, block)| index.is_empty() || block.key == index);
        calls.filter_map(|(position, block)| Some((position, block.call.as_ref()?)))
    };
    let (position, call) =
        candidates().find(|(_, call)| !piece.id.is_empty() && call.id == piece.id).or_else(|| candidates().next())?;
    if call.is_echoed_by(piece) {
        return Some(position);
    }
    let has_other_id = !piece.id.is_empty() && !call.id.is_empty() && piece.id != call.id;
    let is_other_tool =
        piece.name != call.name && (has_other_id || !call.arguments.is_empty() || !piece.arguments.is_empty());
    // A name beside nothing else may only be repeated, as some servers do in every piece.
    let starts_anew = !piece.name.is_empty()
        && !call.name.is_empty()
        && (has_other_id || is_other_tool || (!piece.arguments.is_empty() && call.has_whole_arguments()));
    let follows_whole_call = piece.arguments.trim_start().starts_with('{') && call.is_named_again;
    (!starts_anew && !follows_whole_call).then_some(position)
}
