//! Reads the choices of a body or an event. The first is the reply, unless a server has split one turn over several.

use super::calls::{self, Delivery};
use super::fields;
use crate::provider::ending::Finish;
use crate::provider::error::ProviderError;
use crate::provider::partial::PartialReply;
use crate::provider::raw::Raw;
use crate::provider::usage::UsageKeys;

const USAGE: UsageKeys = UsageKeys { input: &["prompt_tokens"], output: &["completion_tokens"] };
/// The most that OpenAI's `n` may ask for.
const MAX_CHOICES: u64 = 128;

pub(super) fn read(body: Raw<'_>, delivery: Delivery, reply: &mut PartialReply) -> Result<(), ProviderError> {
    if let Some(id) = body.get("id").string() {
        reply.id = id;
    }
    reply.usage.update(body.get("usage"), &USAGE);

    let mut has_read_first = false;
    for (position, choice) in (0..).zip(body.get("choices").items()) {
        reply.is_recognised = true;
        let index = choice.get("index").count().unwrap_or(0);
        if index == 0 && !has_read_first {
            has_read_first = true;
            read_choice(choice, delivery, reply)?;
            continue;
        }
        let number = if index == 0 { position } else { index };
        if number >= MAX_CHOICES {
            return Err(ProviderError::new(format!("the reply has more than {MAX_CHOICES} choices")));
        }
        let other = reply.other_choices.entry(number).or_default();
        other.event = reply.event;
        read_choice(choice, delivery, other)?;
        // If the call does not become the first choice's, that choice's text must not pass for an answer.
        reply.has_lost_call |= other.has_calls();
    }
    Ok(())
}

fn read_choice(choice: Raw<'_>, delivery: Delivery, reply: &mut PartialReply) -> Result<(), ProviderError> {
    if let Some(error) = ProviderError::held_by(choice) {
        return Err(error);
    }
    let (delta, whole) = (choice.get("delta"), choice.get("message"));
    let message = match delivery {
        Delivery::Whole => whole.or(delta),
        Delivery::InPieces => delta.or(whole),
    };
    for (key, field) in message.fields() {
        match key.as_str() {
            "tool_calls" => calls::read(field, delivery, reply),
            // The older form has no id for a result to name.
            "function_call" => reply.has_lost_call |= !field.get("name").is_blank(),
            "role" | "annotations" => {}
            _ => fields::read(&key, field, delivery, reply),
        }
    }
    // The closing event may have the finished calls in a message beside its delta.
    if delivery == Delivery::InPieces && delta.is_object() && delta.get("tool_calls").is_blank() {
        calls::read(whole.get("tool_calls"), delivery, reply);
    }
    read_ending(choice, reply);
    Ok(())
}

fn read_ending(choice: Raw<'_>, reply: &mut PartialReply) {
    let reason = choice.get("finish_reason").text();
    // Some servers write null as a string while the reply goes on.
    if reason.is_empty() || reason == "null" {
        return;
    }
    reply.end_because(&reason);
    calls::close_all(reply);

    // OpenRouter may say "stop" for an ending that it has no word for, and give the model's own word here.
    let native_reason = choice.get("native_finish_reason").text();
    if Finish::of_reason(&native_reason) != Finish::Unknown {
        reply.end_because(&native_reason);
    }
}

/// Where the first choice announces calls and has none, or never ends, the other choices are the rest of its turn.
/// Otherwise they are alternatives to it, and their calls must not run.
pub(super) fn join_split_turn(reply: &mut PartialReply) {
    let others = std::mem::take(&mut reply.other_choices);
    if reply.has_calls() || !matches!(reply.finish, None | Some(Finish::Calls)) {
        return;
    }
    for other in others.into_values() {
        reply.add_text(&other.text);
        reply.blocks.extend(other.blocks);
        for (key, value) in other.fields {
            reply.fields.entry(key).or_insert(value);
        }
        if let Some(finish) = other.finish
            && reply.end_as(finish)
        {
            reply.finish_reason = other.finish_reason;
        }
    }
}
