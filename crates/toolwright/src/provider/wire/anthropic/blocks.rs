//! Reads Anthropic's content blocks, whole or from their events.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::provider::ending::{Finish, Vouched};
use crate::provider::partial::{Block, CallState, PartialCall, PartialReply};
use crate::provider::raw::Raw;
use crate::provider::wire::strings::{append, append_unless_repeated};

/// The key of a delta's piece of input. The block of a tool that the server runs gathers its pieces there too.
const PARTIAL_JSON: &str = "partial_json";

pub(super) fn add_whole(block: Raw<'_>, reply: &mut PartialReply) {
    if let Some(call) = add(block, String::new(), reply) {
        call.close_object();
    }
}

pub(super) fn start(event: Raw<'_>, reply: &mut PartialReply) {
    if let Some(call) = add(event.get("content_block"), event.get("index").text(), reply) {
        call.mark(CallState::Open);
    }
}

/// Gives the new block's call, if it is one.
fn add<'a>(block: Raw<'_>, index: String, reply: &'a mut PartialReply) -> Option<&'a mut PartialCall> {
    let mut call = None;
    match block.get("type").text().as_str() {
        "" => return None,
        "text" => reply.add_text(&block.get("text").text()),
        "thinking" => reply.reasoning.push_str(&block.get("thinking").text()),
        "tool_use" => call = Some(call_of(block, reply.event)),
        _ => {}
    }
    reply.blocks.push(Block { index, fields: block.object(), call, ..Block::default() });
    reply.blocks.last_mut()?.call.as_mut()
}

fn call_of(block: Raw<'_>, event: usize) -> PartialCall {
    let mut call = PartialCall::new(block.get("id"), block.get("name"), event);
    // In a stream, an empty input only holds a place.
    let input = block.get("input");
    if !(input.is_object() && input.is_blank()) {
        call.add_arguments(input);
    }
    if block.get("incomplete").is_true() {
        call.mark(CallState::Broken);
    }
    call
}

pub(super) fn extend(event: Raw<'_>, reply: &mut PartialReply) {
    let delta = event.get("delta");
    reply.add_text(&delta.get("text").text());
    reply.reasoning.push_str(&delta.get("thinking").text());

    let position = position_of(event, reply);
    let takes_input = position.is_some_and(|position| reply.blocks[position].field("type").ends_with("tool_use"));
    if !takes_input && !delta.get(PARTIAL_JSON).is_blank() {
        reply.has_stray_arguments = true;
        return;
    }
    let Some(position) = position else { return };
    let Block { fields, call, .. } = &mut reply.blocks[position];
    match call {
        Some(call) => extend_call(call, delta.get(PARTIAL_JSON)),
        None => extend_fields(fields, delta),
    }
}

fn extend_call(call: &mut PartialCall, piece: Raw<'_>) {
    if piece.text().is_empty() {
        return;
    }
    // The first piece replaces any input that the block started with.
    if !call.has_deltas {
        call.has_deltas = true;
        call.arguments = Default::default();
    }
    call.add_arguments(piece);
}

fn extend_fields(fields: &mut Map<String, Value>, delta: Raw<'_>) {
    for (key, more) in delta.fields() {
        match key.as_str() {
            _ if more.is_null() => {}
            "text" | "thinking" | PARTIAL_JSON => append(fields, &key, &more.text()),
            "signature" => append_unless_repeated(fields, &key, &more.text()),
            // A compaction's summary comes whole.
            "content" | "encrypted_content" => {
                fields.insert(key, more.value());
            }
            "citation" => match fields.entry("citations").or_insert(Value::Null) {
                Value::Array(citations) => citations.push(more.value()),
                none => *none = json!([more.value()]),
            },
            _ => {}
        }
    }
}

pub(super) fn stop(event: Raw<'_>, reply: &mut PartialReply) {
    let Some(position) = position_of(event, reply) else { return };
    let is_incomplete = event.get("incomplete").is_true();
    match &mut reply.blocks[position].call {
        Some(call) if is_incomplete => call.mark(CallState::Broken),
        Some(call) => call.close_object(),
        // It is no part of the message, and could not be sent back.
        None if is_incomplete => {
            reply.blocks.remove(position);
        }
        None => {}
    }
}

/// The latest block at the event's index. An index is used again after a block was given up.
fn position_of(event: Raw<'_>, reply: &PartialReply) -> Option<usize> {
    let index = event.get("index").text();
    reply.blocks.iter().rposition(|block| index.is_empty() || block.index == index)
}

pub(super) fn end(reply: &mut PartialReply) {
    for block in &mut reply.blocks {
        block.fields.remove("incomplete");
        // It is the input of a tool that the server runs.
        if let Some(Value::String(input)) = block.fields.remove(PARTIAL_JSON) {
            block.fields.insert("input".into(), serde_json::from_str(&input).unwrap_or(json!({})));
        }
    }
    drop_declined_blocks(&mut reply.blocks);

    // Thinking that was cut off before its signature would be refused.
    let is_cut = reply.finish.map(Finish::vouches_for) != Some(Vouched::All);
    reply.blocks.pop_if(|last| is_cut && last.field("type") == "thinking" && last.field("signature").is_empty());
}

/// A `fallback` block marks where one model declined and another took over. Of the first model's blocks, the calls
/// are void, and only text and finished uses of the server's tools go back.
fn drop_declined_blocks(blocks: &mut Vec<Block>) {
    let Some(handover) = blocks.iter().rposition(|block| block.field("type") == "fallback") else { return };
    let answered: HashSet<String> = blocks.iter().map(|block| block.field("tool_use_id").to_owned()).collect();
    let later = blocks.split_off(handover);
    blocks.retain(|block| match block.field("type") {
        "tool_use" | "thinking" | "redacted_thinking" => false,
        "server_tool_use" | "mcp_tool_use" => answered.contains(block.field("id")),
        _ => true,
    });
    blocks.extend(later);
}
