//! All that has arrived of a reply.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::call::{CallState, PartialCall};
use super::pieces::is_empty_object;
use crate::provider::ending::Finish;
use crate::provider::usage::Usage;
use crate::text::clip;

const MAX_REASON_BYTES: usize = 100;

#[derive(Clone, Default)]
pub(in crate::provider) struct PartialReply {
    /// Whether anything has come in this API's shape.
    pub(in crate::provider) is_recognised: bool,
    /// The number of the event that is being read.
    pub(in crate::provider) event: usize,
    pub(in crate::provider) id: String,
    pub(in crate::provider) text: String,
    /// The text that the reader of the stream has not been given yet.
    pub(in crate::provider) new_text: String,
    /// The model's thinking, which is only searched for a lost call. What is sent back is in the blocks and fields.
    pub(in crate::provider) reasoning: String,
    /// The pieces of the assistant's message, in order.
    pub(in crate::provider) blocks: Vec<Block>,
    /// The message's other fields, to be sent back.
    pub(in crate::provider) fields: Map<String, Value>,
    /// Something came that was meant as a call, and cannot be taken as one.
    pub(in crate::provider) has_lost_call: bool,
    /// Arguments came that belong to no known call, so a call that has none may have lost its own.
    pub(in crate::provider) has_stray_arguments: bool,
    /// Unset until the provider says how the reply ended.
    pub(in crate::provider) finish: Option<Finish>,
    pub(in crate::provider) finish_reason: Option<String>,
    pub(in crate::provider) usage: Usage,
    /// What the earlier responses cost, where one reply takes several.
    pub(in crate::provider) earlier_usage: Usage,
    /// The choices after the first, in Chat Completions.
    pub(in crate::provider) other_choices: BTreeMap<u64, Self>,
    /// What Gemini wants in a further request for the rest of this reply.
    pub(in crate::provider) continuation_token: Option<String>,
}

/// A content block, a part, an item or a call, as the API has it.
#[derive(Clone, Default)]
pub(in crate::provider) struct Block {
    /// The index by which later events name it, or nothing.
    pub(in crate::provider) index: String,
    pub(in crate::provider) fields: Map<String, Value>,
    pub(in crate::provider) call: Option<PartialCall>,
    /// Responses has sent the item's final version.
    pub(in crate::provider) is_done: bool,
}

impl Block {
    /// The string under `key`, or nothing.
    pub(in crate::provider) fn field(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether the model wrote anything in it. A signature or an empty text says nothing.
    pub(in crate::provider) fn has_content(&self) -> bool {
        let has_text = !self.field("text").is_empty() || !self.field("thinking").is_empty();
        let has_parts = self.fields.get("content").and_then(Value::as_array).is_some_and(|parts| !parts.is_empty());
        self.call.is_some() || has_text || has_parts
    }
}

impl PartialReply {
    pub(in crate::provider) fn add_text(&mut self, text: &str) {
        self.text.push_str(text);
        self.new_text.push_str(text);
    }

    /// Notes an ending in the provider's own word. An empty one says nothing.
    pub(in crate::provider) fn end_because(&mut self, reason: &str) {
        if !reason.is_empty() && self.end_as(Finish::of_reason(reason)) {
            self.finish_reason = Some(clip(reason, MAX_REASON_BYTES).into_owned());
        }
    }

    /// Notes an ending, unless one as grave has come already. Returns whether it now stands.
    pub(in crate::provider) fn end_as(&mut self, finish: Finish) -> bool {
        let stands = self.finish.is_none_or(|earlier| finish.is_graver_than(earlier));
        if stands {
            self.finish = Some(finish);
            self.finish_reason = None;
        }
        stands
    }

    /// Forgets the content, for a proxy that retries within one stream.
    pub(in crate::provider) fn start_again(&mut self) {
        *self = Self { event: self.event, new_text: std::mem::take(&mut self.new_text), ..Self::default() };
    }

    /// Marks as broken the calls that stray arguments may have been meant for.
    pub(in crate::provider) fn doubt_calls_without_arguments(&mut self) {
        for call in self.blocks.iter_mut().filter_map(|block| block.call.as_mut()) {
            if is_empty_object(call.arguments.text()) {
                call.mark(CallState::Broken);
            }
        }
    }

    pub(in crate::provider) fn has_calls(&self) -> bool {
        self.blocks.iter().any(|block| block.call.is_some())
    }

    pub(in crate::provider) fn block_count(&self) -> usize {
        self.blocks.len() + self.other_choices.values().map(Self::block_count).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gravest_ending_stands_with_its_reason() {
        let mut reply = PartialReply::default();
        for reason in ["tool_calls", "content_filter", "", "stop"] {
            reply.end_because(reason);
        }
        assert_eq!((reply.finish, reply.finish_reason.as_deref()), (Some(Finish::Refused), Some("content_filter")));
    }
}
