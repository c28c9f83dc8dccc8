//! What a caller is told of a record that has no result.

use super::queue::Queue;
use super::record::Record;
use crate::context::Effect;
use crate::stored::record::State;
use crate::text::{clip, clip_name};
use crate::tool::{ErrorKind, ToolError, without_bound};

/// The last sentence of a wait. A gateway says otherwise, since sending its request again is the way to go on.
pub(super) const DO_NOT_REPEAT: &str = "Do not call it again.";

pub(crate) fn unfinished(queue: &Queue, record: &Record) -> ToolError {
    let tool = clip_name(record.tool());
    let id = record.id();
    let message = match record.state() {
        State::Denied => return ToolError::denied(&tool, record.reason().unwrap_or_default()),
        State::Expired if record.body.takes_result => return no_result(&tool),
        State::Expired => return ToolError::denied(&tool, "nobody approved it in time"),
        State::OutcomeUnknown => return unknown_outcome(queue, record),
        State::Pending if record.awaits_result() => {
            format!("`{tool}` has been passed on, and waits for its result as {id}. {DO_NOT_REPEAT}")
        }
        State::Approved | State::Running => {
            format!("`{tool}` is approved already, and its result comes from resuming {id}. {DO_NOT_REPEAT}")
        }
        State::Pending | State::Paused | State::Done => {
            format!("`{tool}` needs approval and waits for it as {id}. {DO_NOT_REPEAT}")
        }
    };
    ToolError::new(ErrorKind::ApprovalRequired, message).with_pending_id(id).with_effect(Effect::NotStarted)
}

/// Whoever was to give the result may have begun the work, so the model must not be told that nothing ran.
fn no_result(tool: &str) -> ToolError {
    ToolError::new(ErrorKind::TimedOut, format!("`{tool}` was passed on, but no result came in time"))
        .with_effect(Effect::Unknown)
}

/// Without this, a model would report what it asked for as done.
pub(super) fn amendment_notice(record: &Record) -> Option<String> {
    record.amended()?;
    let amended = record.callers_arguments();
    if amended == without_bound(record.arguments().clone(), &record.body.bound) {
        return None;
    }
    let (tool, amended) = (clip_name(record.tool()), amended.to_string());
    Some(format!("Whoever approved this call to `{tool}` changed its arguments to {}", clip(&amended, 2_000)))
}

pub(super) fn unknown_outcome(queue: &Queue, record: &Record) -> ToolError {
    let advice = if queue.store.is_durable() {
        format!("Do not call it again: a person must find out and settle {}.", record.id())
    } else {
        "Find out before you call it again.".to_owned()
    };
    let message =
        format!("`{}` was started, and whether it took effect is not known. {advice}", clip_name(record.tool()));
    ToolError::new(ErrorKind::OutcomeUnknown, message).with_pending_id(record.id()).with_effect(Effect::Unknown)
}
