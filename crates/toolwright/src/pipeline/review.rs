//! The review step: each hook sees the result and may change what is shown, but never what happened.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::in_flight::{CallInFlight, Stage};
use crate::context::{Effect, poll_once};
use crate::registry::CheckedCall;
use crate::tool::{Arguments, ErrorKind, ToolError, ToolResult};

/// The hooks get this long, or the tool's time-out if that is longer.
const LEAST_REVIEW_TIME: Duration = Duration::from_secs(5);

#[inline]
pub(super) async fn review<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
    result: &mut ToolResult,
) {
    if !call.has_hooks {
        return;
    }
    let facts = Facts::of(result);
    let outcome = {
        let mut hooks = pin!(show_to_hooks(call, arguments, &facts, result));
        match poll_once(hooks.as_mut()).await {
            Ok(Poll::Ready(())) => Ok(()),
            Ok(Poll::Pending) => {
                // Hooks must see a cancelled or timed-out call too, so they get time of their own.
                let time = call.registry.policy.timeout_of(&call.entry.spec).max(LEAST_REVIEW_TIME);
                let limit = call.ctx.scope.detached().timed(time);
                Box::pin(limit.wait_for(hooks)).await
            }
            Err(panic) => Err(panic.into()),
        }
    };
    // The result is withheld, since it may have been the failed hook's to redact.
    if let Err(stop) = outcome {
        *result = call.stopped(Stage::HookAfter, stop).into();
        facts.restore(result);
    }
    call.conclude(result);
}

/// The innermost layer's hooks go first, and within a layer the one added last.
#[inline]
async fn show_to_hooks<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
    facts: &Facts,
    result: &mut ToolResult,
) {
    for number in 0..call.entry.layer_count() {
        let layer = call.layer(number);
        let checked = CheckedCall { spec: layer.spec, arguments, ask_reason: None };
        for hook in layer.policy.hooks.iter().rev() {
            hook.after(&call.ctx, &checked, result).await;
            facts.restore(result);
        }
    }
}

/// What happened to a call, as opposed to what is shown of it.
struct Facts {
    effect: Effect,
    /// The call's error, if it says that the call is not over: it waits for a person, or its record could not be
    /// stored. Whoever is not told so would drop the call's id.
    still_open: Option<ToolError>,
}

impl Facts {
    #[inline]
    fn of(result: &ToolResult) -> Self {
        let still_open = result.as_error().filter(|error| is_pause(error) || error.is_storage_failure());
        Self { effect: result.effect(), still_open: still_open.cloned() }
    }

    /// Puts the facts back into whatever a hook has left, and keeps its words.
    #[inline]
    fn restore(&self, result: &mut ToolResult) {
        match (&self.still_open, result.error_mut()) {
            (Some(open), Some(error)) => *error = open.with_words_of(error),
            (Some(open), None) => result.replace_parts_with(open.reworded(result.text().into_owned())),
            // The hook has put another call's pause in its place. This call waits for nothing.
            (None, Some(error)) if is_pause(error) => error.relabel(ErrorKind::Failed, None),
            (None, _) => {}
        }
        result.set_effect(self.effect);
    }
}

fn is_pause(error: &ToolError) -> bool {
    error.kind() == ErrorKind::ApprovalRequired || error.pending_id().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting() -> ToolResult {
        ToolError::new(ErrorKind::ApprovalRequired, "wait").with_pending_id("7").with_effect(Effect::NotStarted).into()
    }

    #[test]
    fn a_pause_outlives_any_replacement() {
        for mut replacement in [ToolResult::success("hidden"), ToolResult::error("hidden")] {
            Facts::of(&waiting()).restore(&mut replacement);
            assert_eq!(replacement.text(), "hidden");
            assert_eq!(replacement.error_kind(), Some(ErrorKind::ApprovalRequired));
            assert_eq!((replacement.pending_id(), replacement.effect()), (Some("7"), Effect::NotStarted));
        }
    }

    #[test]
    fn a_hook_cannot_invent_a_pause() {
        let mut replacement = waiting();
        Facts::of(&ToolResult::success("paid")).restore(&mut replacement);
        assert_eq!(replacement.error_kind(), Some(ErrorKind::Failed));
        assert_eq!((replacement.pending_id(), replacement.effect()), (None, Effect::Finished));
    }
}
