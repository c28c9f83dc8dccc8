//! The review step: each hook sees the result and may change what is shown, but never what happened.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use super::facts::Facts;
use super::in_flight::{CallInFlight, Stage};
use crate::context::poll_once;
use crate::registry::Recorder;
use crate::tool::{Arguments, CheckedCall, ToolResult};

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
    let is_resumed = call.origin.recorder.is_some_and(Recorder::has_approval);
    let facts = if is_resumed { Facts::of_resumed(result) } else { Facts::of(result) };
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
        let checked = CheckedCall::new(layer.spec, arguments);
        for hook in layer.policy.hooks.iter().rev() {
            hook.after(&call.ctx, &checked, result).await;
            facts.restore(result);
        }
    }
}
