//! Reads the parts of Gemini's content. A call comes whole, or on Vertex over several parts.

use serde_json::{Map, Value};

use crate::provider::partial::{Block, CallState, PartialCall, PartialReply};
use crate::provider::raw::Raw;
use crate::provider::wire::strings::append;

pub(super) fn read(part: Raw<'_>, reply: &mut PartialReply) {
    let function = part.get("functionCall");
    let mut fields = part.object();
    if function.is_object() {
        return read_call(function, fields, reply);
    }
    // A call in any other shape cannot be read, and would be refused if it went back.
    for key in ["functionCall", "function_call"] {
        reply.has_lost_call |= fields.remove(key).is_some_and(|call| !call.is_null());
    }
    read_other(fields, reply);
}

fn read_other(fields: Map<String, Value>, reply: &mut PartialReply) {
    let part = Block { fields, ..Block::default() };
    let text = part.field("text");
    if part.fields.get("thought").is_some_and(|thought| thought == true) {
        reply.reasoning.push_str(text);
    } else {
        reply.add_text(text);
    }
    if part.fields.is_empty() || (is_plain_text(&part) && text.is_empty()) {
        return;
    }
    // Pieces of plain text are joined. A part with a signature must stay as it came.
    match reply.blocks.last_mut() {
        Some(last) if is_plain_text(last) && is_plain_text(&part) => append(&mut last.fields, "text", text),
        _ => reply.blocks.push(part),
    }
}

fn is_plain_text(part: &Block) -> bool {
    part.fields.len() == 1 && part.fields.contains_key("text")
}

fn read_call(function: Raw<'_>, fields: Map<String, Value>, reply: &mut PartialReply) {
    let position = match continued_call(function, reply) {
        Some(position) => position,
        None if function.get("name").is_blank() => {
            // An empty part only closes a call. With more in it, it belongs to one whose head is missing.
            reply.has_stray_arguments |= !function.get("partialArgs").or(whole_arguments(function)).is_blank();
            return;
        }
        None => {
            let call = PartialCall::new(function.get("id"), function.get("name"), reply.event);
            reply.blocks.push(Block { call: Some(call), ..Block::default() });
            reply.blocks.len() - 1
        }
    };
    let block = &mut reply.blocks[position];
    // The signature may come with any of the call's parts.
    block.fields.extend(fields);
    if let Some(call) = &mut block.call {
        add_to_call(call, function);
    }
}

/// The position of the call that this part goes on with, if one waits for more.
fn continued_call(function: Raw<'_>, reply: &PartialReply) -> Option<usize> {
    let position = reply.blocks.iter().rposition(|block| block.call.is_some())?;
    let call = reply.blocks[position].call.as_ref()?;
    let arguments = call.by_path.as_ref()?;
    // The call starts over, and what came of it before must not be joined to what comes now.
    if is_opening(function) && !arguments.is_empty() {
        return None;
    }
    let agrees = |key: &str, known: &str| function.get(key).is_blank() || function.get(key).text() == known;
    (agrees("name", &call.name) && agrees("id", &call.id)).then_some(position)
}

fn is_opening(function: Raw<'_>) -> bool {
    !function.get("name").is_blank() && function.get("willContinue").is_true() && function.get("partialArgs").is_blank()
}

/// Proxies that translate from OpenAI's shape may leave its key in place.
fn whole_arguments(function: Raw<'_>) -> Raw<'_> {
    function.get("args").or(function.get("arguments"))
}

fn add_to_call(call: &mut PartialCall, function: Raw<'_>) {
    let mut by_path = call.by_path.take().unwrap_or_default();
    for argument in function.get("partialArgs").items() {
        if by_path.add(argument).is_none() {
            call.mark(CallState::Broken);
        }
    }
    if function.get("willContinue").is_true() {
        // It has no text of arguments until it is closed, so it cannot pass for whole.
        call.by_path = Some(by_path);
        call.mark(CallState::Open);
        // Arguments beside those by path have no documented meaning.
        if !whole_arguments(function).is_blank() {
            call.mark(CallState::Broken);
        }
        return;
    }
    let whole = whole_arguments(function);
    match by_path.into_text() {
        Some(text) if whole.is_null() || (whole.is_object() && whole.is_blank()) => call.arguments.push(&text),
        Some(_) => call.add_arguments(whole),
        None => call.mark(CallState::Broken),
    }
    call.close_object();
}
