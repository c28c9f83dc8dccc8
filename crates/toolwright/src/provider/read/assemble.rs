//! Makes a finished reply of all that has arrived.

use std::collections::HashSet;

use super::offered::Offered;
use super::prose::has_call_in_prose;
use super::repeats::settle_repeats;
use super::verdict::{JudgedBlock, JudgedCall, judge};
use crate::provider::api::Api;
use crate::provider::ending::{Finish, Vouched};
use crate::provider::export::{fit_name, restricted};
use crate::provider::partial::PartialReply;
use crate::provider::reply::Reply;
use crate::provider::wire::{OutgoingCall, OutgoingMessage, Slot};
use crate::spelling::fingerprint;
use crate::tool::Withheld;

pub(super) fn assemble(mut partial: PartialReply, offered: &Offered) -> Reply {
    let format = offered.api.format();
    if partial.has_stray_arguments {
        partial.doubt_calls_without_arguments();
    }
    let finish = finish_of(&partial, offered);
    let judged = settle_repeats(judge(partial.blocks, finish));

    let mut blocks = Vec::new();
    let mut calls = Vec::new();
    let mut slots = Vec::new();
    let mut taken_ids = HashSet::new();
    for (position, JudgedBlock { mut fields, call }) in judged.into_iter().enumerate() {
        if let Some(call) = call {
            let id_was_given = is_valid_id(&call.id, offered.api) && taken_ids.insert(call.id.clone());
            let mut slot = Slot {
                id: if id_was_given { call.id.clone() } else { made_up_id(&partial.id, position, &call) },
                name: fit_name(offered.api, &call.name),
                id_was_given,
                is_custom: call.withheld == Some(Withheld::NotAFunction),
                max_result_bytes: None,
            };
            format.write_call(&mut fields, OutgoingCall::new(&slot, &call.arguments, call.withheld));

            let mut tool_call = offered.call(&call.name, call.arguments).with_id(&slot.id);
            if let Some(reason) = call.withheld {
                tool_call.withhold(reason);
            }
            slot.max_result_bytes = offered.own_limit(&tool_call);
            calls.push(tool_call);
            slots.push(slot);
        }
        blocks.push(fields);
    }

    let mut usage = partial.earlier_usage;
    usage += partial.usage;
    let message = format.message(OutgoingMessage { text: &partial.text, blocks, fields: partial.fields, finish });
    Reply {
        api: offered.api,
        max_result_bytes: offered.max_result_bytes,
        message,
        text: partial.text,
        calls,
        slots,
        finish,
        finish_reason: partial.finish_reason,
        usage,
    }
}

/// Servers mix up the two ordinary endings, so between those the content decides.
fn finish_of(partial: &PartialReply, offered: &Offered) -> Finish {
    let stated = partial.finish.unwrap_or(Finish::Interrupted);
    if stated.vouches_for() != Vouched::All {
        return stated;
    }
    if partial.has_calls() {
        return Finish::Calls;
    }
    let is_tool = |name: &str| offered.has_tool(name);
    let has_lost_call = stated == Finish::Calls
        || partial.has_lost_call
        || partial.has_stray_arguments
        || has_call_in_prose(&partial.text, &partial.reasoning, &is_tool);
    if has_lost_call { Finish::CallAsText } else { Finish::Stop }
}

fn is_valid_id(id: &str, api: Api) -> bool {
    !id.is_empty() && (api != Api::Anthropic || restricted(id, "-") == id)
}

/// Nine letters and digits meet every provider's rule for ids.
fn made_up_id(reply_id: &str, position: usize, call: &JudgedCall) -> String {
    let seed = format!("{reply_id} {position} {} {}", call.name, call.arguments);
    format!("c{:08x}", fingerprint(&seed) as u32)
}
