//! The items of a response's output.

use std::collections::HashSet;

use serde_json::Value;

use crate::provider::ending::Finish;
use crate::provider::partial::{Block, CallState, PartialCall, PartialReply, is_empty_object};
use crate::provider::raw::Raw;

/// Calls to built-in tools that wait for the client, which no registry can answer.
const OTHER_CALLS: [&str; 6] =
    ["local_shell_call", "shell_call", "apply_patch_call", "computer_call", "tool_search_call", "mcp_approval_request"];

pub(super) fn block_of(item: Raw<'_>, index: String, event: usize) -> Block {
    let kind = item.get("type").text();
    let mut block = Block { index, fields: item.object(), ..Block::default() };
    if kind == "function_call" || kind == "custom_tool_call" {
        let mut call = PartialCall::new(item.get("call_id"), item.get("name"), event);
        call.is_custom = kind == "custom_tool_call";
        call.add_arguments(item.get("arguments"));
        call.mark(match block.field("status") {
            "" | "completed" => CallState::Closed,
            "in_progress" => CallState::Open,
            _ => CallState::Broken,
        });
        block.call = Some(call);
    }
    block
}

/// Takes a later version of an item. It is the authority, except that some proxies leave a call's arguments out of it.
pub(super) fn update(known: &mut Block, mut later: Block) {
    if let (Some(earlier), Some(call)) = (known.call.take(), &mut later.call) {
        call.event = earlier.event;
        if is_empty_object(call.arguments.text()) && !earlier.arguments.is_empty() {
            call.arguments = earlier.arguments;
        }
        if earlier.state == CallState::Broken {
            call.mark(CallState::Broken);
        }
    }
    known.fields = later.fields;
    known.call = later.call;
    known.is_done = true;
}

/// The parts under `key` of the items of one type.
fn parts_of<'a>(blocks: &'a [Block], kind: &'a str, key: &'a str) -> impl Iterator<Item = &'a Value> {
    let items = blocks.iter().filter(move |block| block.field("type") == kind);
    items.filter_map(move |item| item.fields.get(key)?.as_array()).flatten()
}

fn text_of<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    parts.filter_map(|part| part["text"].as_str()).collect()
}

/// Reads what the final items say of the reply as a whole.
pub(super) fn end(reply: &mut PartialReply) {
    let text_of_items = text_of(parts_of(&reply.blocks, "message", "content"));
    if reply.text.is_empty() {
        reply.add_text(&text_of_items);
    } else if text_of_items.is_empty() {
        add_message(reply);
    }
    let summaries = parts_of(&reply.blocks, "reasoning", "summary");
    reply.reasoning = text_of(summaries.chain(parts_of(&reply.blocks, "reasoning", "content")));
    if parts_of(&reply.blocks, "message", "content").any(|part| part["type"] == "refusal") {
        reply.end_as(Finish::Refused);
    }
    reply.has_lost_call |= has_other_call(&reply.blocks);
}

/// Text that came only as deltas needs an item, or the conversation would go on without it.
fn add_message(reply: &mut PartialReply) {
    let mut message = Block::default();
    message.fields.insert("type".into(), "message".into());
    message.fields.insert("role".into(), "assistant".into());
    message.fields.insert("content".into(), reply.text.as_str().into());
    let first_call = reply.blocks.iter().position(|block| block.call.is_some());
    reply.blocks.insert(first_call.unwrap_or(reply.blocks.len()), message);
}

fn has_other_call(blocks: &[Block]) -> bool {
    // Where the server ran the tool itself, the output is in the same response.
    let outputs = blocks.iter().filter(|block| block.field("type").ends_with("_output"));
    let answered: HashSet<&str> = outputs.map(|output| output.field("call_id")).collect();
    blocks.iter().any(|block| OTHER_CALLS.contains(&block.field("type")) && !answered.contains(block.field("call_id")))
}
