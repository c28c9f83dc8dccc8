use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wire::Answer;
use super::{Api, ProviderError};
use crate::text::count;
use crate::tool::{ToolCall, ToolResult};

const CALL_AS_TEXT: &str = "Your tool call was written as text, so it did not run. Make it again as a real tool call.";

/// One turn of the model's. It serialises, so that it can be answered later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub(super) api: Api,
    pub(super) max_result_bytes: usize,
    pub(super) message: Value,
    pub(super) text: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) slots: Vec<Slot>,
    pub(super) finish: Finish,
    pub(super) usage: Usage,
}

/// How the provider knows a call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Slot {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) id_was_given: bool,
}

/// How a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// The text is the model's answer.
    Stop,
    /// The model waits for the results of its calls.
    Calls,
    /// The model meant to call a tool, but wrote the call as text or so that the provider could not read it.
    /// It is neither a call to run nor an answer.
    CallAsText,
    /// The token limit cut the reply off.
    Length,
    /// The provider or the model refused to go on.
    Refused,
    /// The stream ended before the reply did.
    Interrupted,
}

/// Tokens, as the provider counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub(super) input_tokens: u64,
    pub(super) output_tokens: u64,
}

impl Usage {
    /// Tokens read, cached ones included.
    pub fn input_tokens(&self) -> u64 {
        self.input_tokens
    }

    /// Tokens written, thinking included.
    pub fn output_tokens(&self) -> u64 {
        self.output_tokens
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

impl Reply {
    /// The calls, under the tools' own names, each with an id that no other of them has.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// What the model said, without its thinking.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How the reply ended.
    pub fn finish(&self) -> Finish {
        self.finish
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
    /// # Errors
    ///
    /// If there is not exactly one result for each call.
    pub fn answer(&self, results: &[ToolResult]) -> Result<Vec<Value>, ProviderError> {
        if results.len() != self.slots.len() {
            let (calls, results) = (count(self.slots.len(), "call"), count(results.len(), "result"));
            return Err(ProviderError::new(format!("the reply has {calls}, but was given {results}")));
        }
        let answers =
            self.slots.iter().zip(results).map(|(slot, result)| Answer::new(slot, result, self.max_result_bytes));
        Ok(match self.finish {
            _ if !results.is_empty() => self.api.wire().answers(answers.collect()),
            Finish::CallAsText => vec![self.api.user_message(CALL_AS_TEXT)],
            _ => Vec::new(),
        })
    }
}
