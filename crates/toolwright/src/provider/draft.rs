//! A reply while it is being read, and what makes a finished one of it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::export::{fit_name, restricted};
use super::offer::Offered;
use super::raw::Raw;
use super::reply::Slot;
use super::wire::SafeCall;
use super::{Api, Finish, Reply, Usage};
use crate::arguments::Respelling;
use crate::spelling::fingerprint;
use crate::tool::ToolCall;

/// How chat templates open a call.
const CALL_TAGS: [&str; 5] = ["<tool_call>", "[TOOL_CALLS]", "<function=", "<|python_tag|>", "<function_call>"];

#[derive(Default)]
pub(super) struct Draft {
    pub(super) id: String,
    pub(super) text: String,
    /// The pieces of the assistant's message, in order.
    pub(super) blocks: Vec<Block>,
    /// The message's other fields, to be sent back as they came.
    pub(super) extras: Map<String, Value>,
    /// Unset until the provider says how the reply ended.
    pub(super) finish: Option<Finish>,
    pub(super) usage: Usage,
    pub(super) is_recognised: bool,
}

#[derive(Default)]
pub(super) struct Block {
    /// What later events name it by.
    pub(super) key: String,
    pub(super) value: Value,
    pub(super) call: Option<RawCall>,
}

#[derive(Default)]
pub(super) struct RawCall {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
    /// The provider marked this very call as unfinished.
    pub(super) is_cut: bool,
    /// The provider has yet to say that this call is complete, so empty arguments may be lost ones.
    pub(super) is_open: bool,
    /// Its name came again after its arguments were whole: an echo, unless more arguments follow.
    pub(super) is_named_again: bool,
}

impl RawCall {
    pub(super) fn new(id: Raw<'_>, name: Raw<'_>, arguments: Raw<'_>) -> Self {
        Self { id: id.text(), name: name.text(), arguments: arguments.text(), ..Self::default() }
    }

    /// For APIs that send arguments as an object, and leave out an empty one.
    pub(super) fn of_object(id: Raw<'_>, name: Raw<'_>, arguments: Raw<'_>) -> Self {
        let call = Self::new(id, name, arguments);
        if arguments.is_null() { Self { arguments: "{}".into(), ..call } } else { call }
    }

    /// Some servers close a call by sending all of it again.
    pub(super) fn is_echoed_by(&self, piece: &Self) -> bool {
        !piece.id.is_empty()
            && (&self.id, &self.name, &self.arguments) == (&piece.id, &piece.name, &piece.arguments)
            && self.has_whole_arguments()
    }

    pub(super) fn has_whole_arguments(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && Raw::parse(&self.arguments).is_ok()
    }
}

impl Draft {
    pub(super) fn block(&mut self, key: &str) -> Option<&mut Block> {
        self.blocks.iter_mut().rev().find(|block| key.is_empty() || block.key == key)
    }

    /// The stream ended in good order, perhaps without saying why.
    pub(super) fn close(&mut self) {
        if self.finish.is_none() {
            self.blocks.iter_mut().filter_map(|block| block.call.as_mut()).for_each(|call| call.is_open = true);
            self.finish = Some(Finish::Stop);
        }
    }

    pub(super) fn into_reply(mut self, offered: &Offered) -> Reply {
        let (api, mut finish) = (offered.api, self.finish.unwrap_or(Finish::Interrupted));
        let was_cut = !matches!(finish, Finish::Stop | Finish::Calls);
        let (mut calls, mut slots, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
        let count = self.blocks.len();
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let Some(raw) = block.call.take() else { continue };
            let is_cut = raw.is_cut
                || (was_cut && index + 1 == count)
                || ((was_cut || raw.is_open) && !raw.has_whole_arguments());
            let is_usable = !raw.id.is_empty() && (api != Api::Anthropic || restricted(&raw.id, "-") == raw.id);
            let keeps_id = is_usable && ids.insert(raw.id.clone());
            let id = if keeps_id { raw.id } else { made_up_id(&self.id, index, &raw) };
            let (name, respelling) =
                offered.tools.get(&raw.name).cloned().unwrap_or((raw.name.clone(), Respelling::default()));

            let safe_name = fit_name(api, &raw.name);
            let slot = Slot { id: id.clone(), name: safe_name, id_was_given: keeps_id };
            api.wire().write_call(&mut block.value, SafeCall::new(&slot, &raw.arguments, is_cut));
            slots.push(slot);

            let mut call = ToolCall::new(name, raw.arguments).with_id(id).with_truncated(is_cut);
            call.respelling = (respelling != Respelling::default()).then(|| Box::new(respelling));
            calls.push(call);
        }
        if !was_cut {
            finish = match &calls[..] {
                [] if finish == Finish::Calls || is_call_as_text(&self.text, offered) => Finish::CallAsText,
                [] => Finish::Stop,
                _ => Finish::Calls,
            };
        }
        let blocks = self.blocks.into_iter().map(|block| block.value).collect();
        let message = api.wire().message(&self.text, blocks, self.extras);
        Reply {
            api,
            max_result_bytes: offered.max_result_bytes,
            message,
            text: self.text,
            calls,
            slots,
            finish,
            usage: self.usage,
        }
    }
}

/// Nine letters and digits meet every provider's rule for ids.
fn made_up_id(reply: &str, index: usize, call: &RawCall) -> String {
    format!("c{:08x}", fingerprint(&format!("{reply} {index} {} {}", call.name, call.arguments)) as u32)
}

fn is_call_as_text(text: &str, offered: &Offered) -> bool {
    let opens_call = |after: &str| {
        let after = after.trim_start();
        after.is_empty()
            || after.starts_with(['{', '[', '<'])
            || offered.tools.keys().any(|name| after.starts_with(name))
    };
    let is_tagged = CALL_TAGS.iter().any(|tag| text.split(tag).skip(1).any(opens_call));
    let unfenced = text.trim().trim_start_matches("```json").trim_matches('`');
    let is_bare = Raw::parse(unfenced).is_ok_and(|value| {
        let call = value.items().first().copied().unwrap_or(value);
        offered.tools.contains_key(&call.get("name").text())
            && ["arguments", "parameters"].iter().any(|key| !call.get(key).is_null())
    });
    is_tagged || is_bare
}
