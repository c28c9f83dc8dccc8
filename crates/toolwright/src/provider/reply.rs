//! One turn of the model's, and the messages that answer it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::Api;
use super::ending::Finish;
use super::error::ProviderError;
use super::usage::Usage;
use super::wire::{OutgoingResult, Slot};
use crate::text::count;
use crate::tool::{ToolCall, ToolResult};

/// The last sentence is for a model that only showed what a call looks like. It must not be talked into making one.
const ASK_FOR_CALL: &str = "Your tool call was written as text or was lost, so it did not run. \
    Make it again as a real tool call. If you meant no call, give your answer without one.";

/// One turn of the model's. It serialises, so that it can be answered later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub(super) api: Api,
    pub(super) max_result_bytes: usize,
    pub(super) message: Value,
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    /// One for each call.
    pub(super) slots: Vec<Slot>,
    pub(super) finish: Finish,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) finish_reason: Option<String>,
    pub(super) usage: Usage,
}

impl Reply {
    /// The calls, under the tools' own names, each with an id that no other of them has.
    ///
    /// A call that the reply does not vouch for is among them, because the provider wants a result for it. It is
    /// [marked](ToolCall::is_truncated), so that a registry refuses it and tells the model why.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    #[cfg(feature = "agent")]
    pub(crate) fn calls_mut(&mut self) -> &mut [ToolCall] {
        &mut self.calls
    }

    /// What the model said, without its thinking.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How the reply ended.
    pub fn finish(&self) -> Finish {
        self.finish
    }

    /// The provider's own word for how the reply ended, such as `content_filter`, if it gave one.
    pub fn finish_reason(&self) -> Option<&str> {
        self.finish_reason.as_deref()
    }

    /// What the reply cost.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The assistant's message, safe to send back: thinking and signatures are untouched, and ids and arguments that
    /// the provider would refuse are replaced. For OpenAI's Responses it is an array of items.
    pub fn message(&self) -> &Value {
        &self.message
    }

    /// Adds the [`message`](Self::message) to a conversation, item by item where it is several.
    pub fn append_to(&self, history: &mut Vec<Value>) {
        match &self.message {
            Value::Array(items) => history.extend_from_slice(items),
            message => history.push(message.clone()),
        }
    }

    /// The messages that carry `results` back, given in the order of [`calls`](Self::calls). After
    /// [`Finish::CallAsText`] it is one message that asks for the call again.
    ///
    /// After [`Finish::Paused`] there may be none, and yet the model has not answered.
    ///
    /// # Errors
    ///
    /// If there is not exactly one result for each call.
    pub fn answer(&self, results: &[ToolResult]) -> Result<Vec<Value>, ProviderError> {
        if results.len() != self.slots.len() {
            let (calls, results) = (count(self.slots.len(), "call"), count(results.len(), "result"));
            return Err(ProviderError::new(format!("the reply has {calls}, but was given {results}")));
        }
        let format = self.api.format();
        if results.is_empty() {
            let has_lost_call = self.finish == Finish::CallAsText;
            return Ok(if has_lost_call { vec![format.user_message(ASK_FOR_CALL)] } else { Vec::new() });
        }
        let mut outgoing = Vec::new();
        for (slot, result) in self.slots.iter().zip(results) {
            outgoing.push(OutgoingResult::new(slot, result, self.max_result_bytes, format.image_limits()));
        }
        Ok(format.results(outgoing))
    }
}
