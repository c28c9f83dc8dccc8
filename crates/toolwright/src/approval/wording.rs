//! What a caller is told of a record that has no result.

use super::queue::Queue;
use super::record::Record;
use crate::context::Effect;
use crate::stored::record::State;
use crate::text::clip;
use crate::tool::{ErrorKind, ToolError};

pub(crate) fn unfinished(queue: &Queue, record: &Record) -> ToolError {
    let tool = clip(record.tool(), 128);
    let id = record.id();
    let message = match record.state() {
        State::Denied => return ToolError::denied(&tool, record.reason().unwrap_or_default()),
        State::Expired => return ToolError::denied(&tool, "nobody approved it in time"),
        State::OutcomeUnknown => return unknown_outcome(queue, record),
        State::Approved | State::Running => {
            format!("`{tool}` is approved already, and its result comes from resuming {id}. Do not call it again.")
        }
        State::Pending | State::Paused | State::Done => {
            format!("`{tool}` needs approval and waits for it as {id}. Do not call it again.")
        }
    };
    ToolError::new(ErrorKind::ApprovalRequired, message).with_pending_id(id).with_effect(Effect::NotStarted)
}

pub(super) fn unknown_outcome(queue: &Queue, record: &Record) -> ToolError {
    let advice = if queue.store.is_durable() {
        format!("Do not call it again: a person must find out and settle {}.", record.id())
    } else {
        "Find out before you call it again.".to_owned()
    };
    let message =
        format!("`{}` was started, and whether it took effect is not known. {advice}", clip(record.tool(), 128));
    ToolError::new(ErrorKind::OutcomeUnknown, message).with_pending_id(record.id()).with_effect(Effect::Unknown)
}
