//! Finds the call that each piece under `tool_calls` belongs to.
//!
//! Indexes may be missing or constant, ids missing, repeated or new in each piece, and names given once or every
//! time. So no one field says where a call ends. In doubt a piece starts a new call, and `read::repeats` later finds
//! the calls that are versions of one another.

use crate::provider::partial::{Block, CallState, PartialCall, PartialReply};
use crate::provider::raw::Raw;

/// How a reply arrives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Delivery {
    Whole,
    InPieces,
}

/// What one item of `tool_calls` says.
struct Piece {
    index: String,
    id: String,
    name: String,
    arguments: String,
}

pub(super) fn read(tool_calls: Raw<'_>, delivery: Delivery, reply: &mut PartialReply) {
    reply.has_lost_call |= !tool_calls.is_array() && !tool_calls.is_blank();
    for item in tool_calls.items() {
        read_piece(item, delivery, reply);
    }
}

pub(super) fn close_all(reply: &mut PartialReply) {
    for call in reply.blocks.iter_mut().filter_map(|block| block.call.as_mut()) {
        call.mark(CallState::Closed);
    }
}

fn read_piece(item: Raw<'_>, delivery: Delivery, reply: &mut PartialReply) {
    let (function, custom) = (item.get("function"), item.get("custom"));
    // Servers that pass on what the model wrote may have the arguments under another key, or beside the function.
    let arguments = function.get("arguments").or(function.get("parameters")).or(item.get("arguments"));
    let piece = Piece {
        index: item.get("index").text(),
        id: item.get("id").text(),
        name: function.get("name").or(custom.get("name")).or(item.get("name")).text(),
        arguments: arguments.text(),
    };
    let continued = if delivery == Delivery::InPieces { continued_call(&reply.blocks, &piece) } else { None };
    if continued.is_none() && piece.id.is_empty() && piece.name.is_empty() && piece.arguments.is_empty() {
        // Some servers send a call with all fields empty beside an answer. Anything else here could not be read.
        reply.has_lost_call |= !function.is_object() && !item.is_blank();
        return;
    }
    let position = continued.unwrap_or_else(|| start_call(&piece, reply));

    let Block { fields, call: Some(call), .. } = &mut reply.blocks[position] else { return };
    call.is_custom |= !custom.is_blank() && function.is_blank();
    call.is_named_again = piece.name == call.name && call.arguments.looks_whole();
    call.add_arguments(arguments);
    call.mark(if delivery == Delivery::Whole { CallState::Closed } else { CallState::Open });
    if call.id.is_empty() {
        call.id = piece.id;
    }
    // A name comes in pieces, or with all of it so far each time.
    if piece.name.starts_with(&call.name) {
        call.name = piece.name;
    } else {
        call.name.push_str(&piece.name);
    }
    // Such as the thought signatures of Gemini's compatible endpoint.
    for (key, extra) in item.fields() {
        if !matches!(key.as_str(), "index" | "id" | "type" | "function" | "custom" | "name" | "arguments")
            && !extra.is_null()
        {
            fields.insert(key, extra.value());
        }
    }
}

fn start_call(piece: &Piece, reply: &mut PartialReply) -> usize {
    let mut call = PartialCall { event: reply.event, ..PartialCall::default() };
    if let Some((_, latest)) = calls_at(&reply.blocks, &piece.index).next() {
        // What looked like an echo of that call was the head of this one.
        let was_announced = latest.is_named_again && piece.name.is_empty();
        if was_announced {
            call.name.clone_from(&latest.name);
        }
        // It may be that call again, from a server that gives an id only once.
        if piece.id.is_empty() && (was_announced || piece.name == latest.name) {
            call.id.clone_from(&latest.id);
        }
    }
    reply.blocks.push(Block { index: piece.index.clone(), call: Some(call), ..Block::default() });
    reply.blocks.len() - 1
}

/// The calls that a piece with this index may belong to, the latest first, each with its position.
fn calls_at<'a>(blocks: &'a [Block], index: &'a str) -> impl Iterator<Item = (usize, &'a PartialCall)> {
    let placed = blocks.iter().enumerate().rev().filter(move |(_, block)| index.is_empty() || block.index == index);
    placed.filter_map(|(position, block)| Some((position, block.call.as_ref()?)))
}

/// The position of the call that the piece goes on with, unless it starts a new one.
fn continued_call(blocks: &[Block], piece: &Piece) -> Option<usize> {
    let by_id =
        if piece.id.is_empty() { None } else { calls_at(blocks, &piece.index).find(|(_, call)| call.id == piece.id) };
    let (position, call) = match by_id.or_else(|| calls_at(blocks, &piece.index).next()) {
        Some(found) => found,
        // Some servers count the index up with every piece.
        None => calls_at(blocks, "").next().filter(|(_, call)| is_rest_of(call, piece))?,
    };
    if starts_another_call(piece, call) { None } else { Some(position) }
}

/// Whether a piece at a new index goes on with an unfinished call. A new call would have a name and an id of its own.
fn is_rest_of(call: &PartialCall, piece: &Piece) -> bool {
    if call.arguments.looks_whole() {
        return false;
    }
    let has_own_id = !piece.id.is_empty() && piece.id != call.id;
    if piece.name.is_empty() {
        return !has_own_id || !piece.arguments.is_empty();
    }
    piece.name == call.name && !call.id.is_empty() && piece.id.is_empty()
}

fn starts_another_call(piece: &Piece, call: &PartialCall) -> bool {
    let opens_new_arguments = call.arguments.looks_whole() && piece.arguments.trim_start().starts_with('{');
    if piece.name.is_empty() || call.name.is_empty() {
        return call.is_named_again && opens_new_arguments;
    }
    let has_other_id = !piece.id.is_empty() && !call.id.is_empty() && piece.id != call.id;
    if piece.name != call.name {
        // Before any arguments, it may be the rest of the name.
        return has_other_id || !call.arguments.is_empty() || !piece.arguments.is_empty();
    }
    // A new id beside the rest of the arguments is only a server that makes one up for each piece.
    let goes_on = !piece.index.is_empty() && !piece.arguments.is_empty() && !call.arguments.looks_whole();
    opens_new_arguments || (has_other_id && !goes_on)
}
