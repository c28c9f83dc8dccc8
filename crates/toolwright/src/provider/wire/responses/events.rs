//! Reads the events of a streamed response.

use super::{items, output};
use crate::provider::ending::Finish;
use crate::provider::error::ProviderError;
use crate::provider::partial::{Block, CallState, PartialCall, PartialReply, is_empty_object};
use crate::provider::raw::Raw;

pub(super) fn read(event: Raw<'_>, reply: &mut PartialReply) -> Result<(), ProviderError> {
    let kind = event.get("type").text();
    reply.is_recognised |= kind.starts_with("response.");
    match kind.as_str() {
        "error" => return Err(ProviderError::reported(event)),
        "response.created" => start_response(event.get("response").get("id").text(), reply),
        "response.output_text.delta" => reply.add_text(&event.get("delta").text()),
        "response.refusal.delta" => {
            reply.end_as(Finish::Refused);
        }
        "response.output_item.added" => add_item(event, reply),
        "response.output_item.done" => finish_item(event, reply),
        "response.function_call_arguments.delta" => {
            if let Some(call) = call_named_by(event, reply) {
                call.add_arguments(event.get("delta"));
                call.mark(CallState::Open);
            }
        }
        "response.function_call_arguments.done" => {
            if let Some(call) = call_named_by(event, reply) {
                finish_arguments(call, event.get("arguments"));
            }
        }
        "response.completed" | "response.done" => output::read(event.get("response"), reply)?,
        "response.incomplete" | "response.failed" => {
            output::read(event.get("response"), reply)?;
            // The event's name holds, even if the response in it says nothing.
            if reply.finish == Some(Finish::Stop) {
                reply.end_as(Finish::Interrupted);
            }
        }
        _ => {}
    }
    Ok(())
}

/// A second response in one stream is a proxy's retry, and replaces the first.
fn start_response(id: String, reply: &mut PartialReply) {
    if id != reply.id {
        reply.start_again();
        reply.is_recognised = true;
        reply.id = id;
    }
}

fn add_item(event: Raw<'_>, reply: &mut PartialReply) {
    let mut added = items::block_of(event.get("item"), event.get("output_index").text(), reply.event);
    if let Some(call) = &mut added.call {
        call.mark(CallState::Open);
        give_up_earlier_start(&call.id, &added.index, reply);
    }
    // A call that is announced again is told from a new one once its arguments are known. Other items have only an id.
    let id = added.field("id");
    let is_repeat = added.call.is_none()
        && !id.is_empty()
        && reply.blocks.iter().any(|known| known.field("id") == id && known.index == added.index);
    if !is_repeat {
        reply.blocks.push(added);
    }
}

/// Once a call starts over, no event closes its first start, so nothing would vouch for the arguments there.
fn give_up_earlier_start(id: &str, index: &str, reply: &mut PartialReply) {
    let earlier = reply.blocks.iter_mut().rfind(|block| block.index == index).and_then(|block| block.call.as_mut());
    if let Some(earlier) = earlier.filter(|call| !id.is_empty() && call.id == id && call.state == CallState::Open) {
        earlier.mark(CallState::Broken);
    }
}

fn finish_item(event: Raw<'_>, reply: &mut PartialReply) {
    let item = event.get("item");
    let done = items::block_of(item, event.get("output_index").text(), reply.event);
    let known = find(&mut reply.blocks, &done.index, &[item.get("id"), item.get("call_id")]);
    match known {
        Some(known) if known.field("type") == done.field("type") => items::update(known, done),
        _ => reply.blocks.push(Block { is_done: true, ..done }),
    }
}

fn finish_arguments(call: &mut PartialCall, arguments: Raw<'_>) {
    if call.arguments.is_empty() || !is_empty_object(&arguments.text()) {
        call.arguments = Default::default();
        call.add_arguments(arguments);
    }
    call.mark(CallState::Closed);
}

fn call_named_by<'a>(event: Raw<'_>, reply: &'a mut PartialReply) -> Option<&'a mut PartialCall> {
    let block = find(&mut reply.blocks, &event.get("output_index").text(), &[event.get("item_id")]);
    reply.has_stray_arguments |= block.is_none();
    block.filter(|block| !block.is_done)?.call.as_mut()
}

/// Servers name an item by its index, its id or its call's id, and not always by the same ones.
fn find<'a>(blocks: &'a mut [Block], index: &str, ids: &[Raw<'_>]) -> Option<&'a mut Block> {
    let ids: Vec<String> = ids.iter().map(|id| id.text()).filter(|id| !id.is_empty()).collect();
    let has_id = |block: &Block| ids.iter().any(|id| block.field("id") == id || block.field("call_id") == id);
    let has_index = |block: &Block| block.index == index && (!index.is_empty() || ids.is_empty());
    // Under an id that is not known, an item at a finished call's index is another call.
    let is_other_call = |block: &Block| !ids.is_empty() && block.is_done && block.call.is_some();

    let position = (blocks.iter().rposition(|block| has_id(block) && has_index(block)))
        .or_else(|| blocks.iter().rposition(has_id))
        .or_else(|| blocks.iter().rposition(|block| has_index(block) && !is_other_call(block)))?;
    blocks.get_mut(position)
}
