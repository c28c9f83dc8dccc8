//! Gathers a message's content and its other fields. Most of those are reasoning, which must go back whole.

use serde_json::{Map, Value, json};

use super::calls::Delivery;
use crate::provider::ending::Finish;
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;
use crate::provider::wire::strings::{append, append_unless_repeated};

/// Fields that hold reasoning as text.
const REASONING_TEXTS: [&str; 4] = ["reasoning", "reasoning_content", "reasoning_text", "thinking"];
/// Fields that hold it as a list of blocks: OpenRouter's and LiteLLM's.
const REASONING_LISTS: [&str; 2] = ["reasoning_details", "thinking_blocks"];
/// The keys under which such a block has its text.
const BLOCK_TEXTS: [&str; 3] = ["text", "summary", "thinking"];
/// Until the end, this field holds the content as chunks, if it has any that are not text.
const CONTENT: &str = "content";

pub(super) fn read(key: &str, field: Raw<'_>, delivery: Delivery, reply: &mut PartialReply) {
    match field.value() {
        Value::Array(chunks) if key == CONTENT => {
            for chunk in chunks {
                add_chunk(chunk, reply);
            }
        }
        _ if key == CONTENT => add_text(&field.text(), reply),
        Value::Null => {}
        Value::String(text) if REASONING_TEXTS.contains(&key) => {
            reply.reasoning.push_str(&text);
            append(&mut reply.fields, key, &text);
        }
        Value::String(text) if key == "refusal" => {
            if !text.is_empty() {
                reply.end_as(Finish::Refused);
            }
            append(&mut reply.fields, key, &text);
        }
        Value::String(text) => append_unless_repeated(&mut reply.fields, key, &text),
        Value::Array(blocks) if REASONING_LISTS.contains(&key) => {
            for block in blocks {
                add_reasoning_block(key, block, delivery, reply);
            }
        }
        value => merge(&mut reply.fields, key, value),
    }
}

fn merge(fields: &mut Map<String, Value>, key: &str, value: Value) {
    match (fields.get_mut(key), value) {
        (Some(known), value) if *known == value => {}
        (Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
        (Some(Value::Object(known)), Value::Object(more)) => {
            known.extend(more.into_iter().filter(|(_, value)| !value.is_null()));
        }
        (_, value) => {
            fields.insert(key.to_owned(), value);
        }
    }
}

fn add_reasoning_block(key: &str, block: Value, delivery: Delivery, reply: &mut PartialReply) {
    // The same text usually comes as `reasoning` too.
    if !REASONING_TEXTS.iter().any(|key| reply.fields.contains_key(*key)) {
        reply.reasoning.push_str(text_of(&block));
    }
    let Value::Array(blocks) = reply.fields.entry(key).or_insert_with(|| json!([])) else { return };
    match blocks.last_mut() {
        Some(last) if delivery == Delivery::InPieces && continues(&block, last) => join_reasoning(last, block),
        _ => blocks.push(block),
    }
}

fn text_of(block: &Value) -> &str {
    BLOCK_TEXTS.iter().find_map(|key| block[key].as_str()).unwrap_or_default()
}

fn is_signed(block: &Value) -> bool {
    block["signature"].as_str().is_some_and(|signature| !signature.is_empty())
}

/// Some streams give every block the index 0, so a change of type or a signature also ends one.
fn continues(piece: &Value, block: &Value) -> bool {
    // An encrypted block comes whole.
    if !block["data"].is_null() {
        return piece == block;
    }
    let agrees_on = |key: &str| piece[key].is_null() || block[key].is_null() || piece[key] == block[key];
    let starts_after_signature = is_signed(block) && !is_signed(piece) && !text_of(piece).is_empty();
    let has_other_signature = is_signed(block) && is_signed(piece) && piece["signature"] != block["signature"];
    ["type", "index", "id"].into_iter().all(agrees_on) && !starts_after_signature && !has_other_signature
}

fn join_reasoning(block: &mut Value, piece: Value) {
    // The piece with the signature may bring all the text again.
    let repeats_text = is_signed(&piece) && text_of(&piece) == text_of(block);
    let (Value::Object(block), Value::Object(piece)) = (block, piece) else { return };
    for (key, value) in piece {
        match value {
            Value::String(_) if BLOCK_TEXTS.contains(&key.as_str()) && repeats_text => {}
            Value::String(more) if BLOCK_TEXTS.contains(&key.as_str()) => append(block, &key, &more),
            Value::String(text) if text.is_empty() => {}
            Value::Null => {}
            value => {
                block.insert(key, value);
            }
        }
    }
}

fn add_text(text: &str, reply: &mut PartialReply) {
    reply.add_text(text);
    if let Some(Value::Array(chunks)) = reply.fields.get_mut(CONTENT) {
        push_chunk(chunks, json!({ "type": "text", "text": text }));
    }
}

/// Mistral sends its thinking among the content, and wants it back there.
fn add_chunk(chunk: Value, reply: &mut PartialReply) {
    if chunk["type"] != "thinking" {
        return add_text(chunk["text"].as_str().or(chunk.as_str()).unwrap_or_default(), reply);
    }
    for thought in chunk["thinking"].as_array().into_iter().flatten() {
        reply.reasoning.push_str(text_of(thought));
    }
    let chunks = reply.fields.entry(CONTENT).or_insert_with(|| {
        let mut chunks = Vec::new();
        push_chunk(&mut chunks, json!({ "type": "text", "text": reply.text }));
        chunks.into()
    });
    if let Value::Array(chunks) = chunks {
        push_chunk(chunks, chunk);
    }
}

/// Adds a chunk of text or of thinking, as the rest of the last one if that is of its type.
fn push_chunk(chunks: &mut Vec<Value>, chunk: Value) {
    let Value::Object(chunk) = chunk else { return };
    if chunk.get("text").is_some_and(|text| text == "") {
        return;
    }
    let last = chunks.last_mut().and_then(Value::as_object_mut);
    let Some(last) = last.filter(|last| last.get("type") == chunk.get("type")) else {
        return chunks.push(chunk.into());
    };
    for (key, value) in chunk {
        match (last.get_mut(&key), value) {
            (Some(Value::Array(thoughts)), Value::Array(more)) => {
                for thought in more {
                    push_chunk(thoughts, thought);
                }
            }
            (_, Value::String(more)) if BLOCK_TEXTS.contains(&key.as_str()) => append(last, &key, &more),
            (_, value) => merge(last, &key, value),
        }
    }
}

/// The content as chunks, if it must go back so.
pub(super) fn take_chunks(fields: &mut Map<String, Value>) -> Option<Value> {
    fields.remove(CONTENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gathered(key: &str, pieces: &[Value]) -> Value {
        let mut reply = PartialReply::default();
        for piece in pieces {
            read(key, Raw::parse(&piece.to_string()).unwrap(), Delivery::InPieces, &mut reply);
        }
        reply.fields.remove(key).unwrap_or_default()
    }

    #[test]
    fn a_label_is_kept_once_and_reasoning_is_joined() {
        assert_eq!(gathered("channel", &[json!("final"), json!("final")]), "final");
        assert_eq!(gathered("reasoning_content", &[json!("ha"), json!("ha")]), "haha");
    }

    #[test]
    fn pieces_of_reasoning_make_whole_signed_blocks() {
        let text =
            |text: &str, signature: &str| json!({ "type": "text", "index": 0, "text": text, "signature": signature });
        let encrypted = json!({ "type": "encrypted", "index": 0, "data": "e1" });
        let pieces = [
            text("a", ""),
            text("a", ""),
            text("", "s1"),
            text("b", ""),
            text("b", "s2"),
            encrypted.clone(),
            encrypted.clone(),
        ];
        let blocks = gathered("reasoning_details", &pieces.map(|piece| json!([piece])));
        assert_eq!(blocks, json!([text("aa", "s1"), text("b", "s2"), encrypted]));
    }

    #[test]
    fn content_stays_in_chunks_only_if_it_has_thinking() {
        let text = |text: &str| json!({ "type": "text", "text": text });
        let thinking = |thought: &str| json!({ "type": "thinking", "thinking": [text(thought)] });
        let pieces = [json!(""), json!([thinking("a")]), json!([thinking("b"), text("c")]), json!("d")];
        assert_eq!(gathered(CONTENT, &pieces), json!([thinking("ab"), text("cd")]));
        assert_eq!(gathered(CONTENT, &[json!([text("a")])]), Value::Null);
    }
}
