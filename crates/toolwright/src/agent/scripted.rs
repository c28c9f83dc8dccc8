//! A model that says what it is told to, for tests.

use std::collections::VecDeque;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::event::{Event, Listener};
use crate::provider::{Offer, Reply};
use crate::sync::lock;
use crate::text::count;
use crate::tool::ToolCall;

/// One turn of a [scripted model](super::Model::scripted).
#[derive(Clone, Debug)]
pub struct ScriptedReply {
    text: String,
    calls: Vec<ToolCall>,
}

impl ScriptedReply {
    /// An answer, which ends the run.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), calls: Vec::new() }
    }

    /// Calls to tools, by the tools' own names. They are checked and mended as any model's are. A call without an id
    /// is given one.
    pub fn calls(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self { text: String::new(), calls: calls.into_iter().collect() }
    }

    /// The body that a server would send for Chat Completions, so that the reply is read as a real one is.
    fn to_body(&self, turn: usize) -> Value {
        let mut message = json!({ "role": "assistant", "content": self.text });
        if self.calls.is_empty() {
            return json!({ "choices": [{ "message": message, "finish_reason": "stop" }] });
        }
        let tool_call = |(position, call): (usize, &ToolCall)| {
            let id = call.id().map_or_else(|| format!("scripted_{turn}_{}", position + 1), String::from);
            json!({ "id": id, "type": "function", "function": { "name": call.name(), "arguments": call.arguments() } })
        };
        message["tool_calls"] = self.calls.iter().enumerate().map(tool_call).collect();
        json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] })
    }
}

/// The replies that a scripted model has yet to give.
pub(super) struct ScriptedReplies {
    length: usize,
    remaining: Mutex<VecDeque<ScriptedReply>>,
}

impl ScriptedReplies {
    pub(super) fn new(replies: impl IntoIterator<Item = ScriptedReply>) -> Self {
        let replies: VecDeque<ScriptedReply> = replies.into_iter().collect();
        Self { length: replies.len(), remaining: Mutex::new(replies) }
    }

    pub(super) fn next_reply(&self, offer: &Offer, listener: &Listener) -> Result<Reply, String> {
        let (scripted, turn) = {
            let mut remaining = lock(&self.remaining);
            (remaining.pop_front(), self.length - remaining.len())
        };
        let scripted =
            scripted.ok_or_else(|| format!("its script has run out after {}", count(self.length, "turn")))?;
        let body = scripted.to_body(turn).to_string();
        let mut reply = offer.read_reply(body.as_bytes()).map_err(|error| error.to_string())?;
        // The wire format cannot say this of one call.
        for (read, written) in reply.calls_mut().iter_mut().zip(&scripted.calls) {
            read.truncated |= written.truncated;
        }
        if !scripted.text.is_empty() {
            listener(Event::Text(&scripted.text));
        }
        Ok(reply)
    }
}
