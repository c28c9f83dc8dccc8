//! The run step: the handler, under the deadline and the tool's concurrency limit, with panics caught.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::in_flight::{CallInFlight, Stage};
use crate::context::{Effect, Scope, Stop, ToolContext};
use crate::tool::{Arguments, ToolError, ToolResult};

/// Fills in `result`. Returning it through each future around the handler would copy it each time.
#[inline]
pub(super) async fn run_handler<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    ctx: &ToolContext<Ctx>,
    arguments: Arguments<'_>,
    result: &mut ToolResult,
) {
    let effect = ctx.scope.effect();
    let mut failure = None;
    let work = async {
        let mut _slot = None;
        if let Some(slots) = &call.entry.slots {
            _slot = Box::pin(take_slot(slots, &ctx.scope)).await;
        }
        effect.handler_started();
        match call.tool.execute(ctx, arguments).await {
            Ok(returned) => *result = returned,
            Err(error) => failure = Some(error),
        }
        effect.handler_returned();
    };
    let ending = ctx.scope.run(pin!(work)).await;
    // The usual result is a bare success, which already says all that there is to say.
    if ending.is_err() || failure.is_some() || result.details().is_some() || effect.get() != Effect::Finished {
        explain(call, &ctx.scope, ending, failure, result);
    }
}

/// Waits for a place under the tool's concurrency limit. The semaphore is never closed, so there always is one.
async fn take_slot(slots: &Arc<Semaphore>, scope: &Scope) -> Option<Arc<OwnedSemaphorePermit>> {
    let slot = Arc::new(slots.clone().acquire_owned().await.ok()?);
    scope.hold_slot(&slot);
    Some(slot)
}

/// Turns any other way that a handler can end into a result, and gives it its effect.
#[cold]
fn explain<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    scope: &Scope,
    ending: Result<(), Stop>,
    failure: Option<anyhow::Error>,
    result: &mut ToolResult,
) {
    let effect = scope.effect();
    if let Err(stop) = ending {
        *result = call.stopped_after(effect.get(), Stage::Handler, stop).into();
    } else if let Some(error) = failure {
        *result = ToolError::from_handler(error, call.hides_errors()).into();
    }
    // A handler that passes up a nested call's unknown outcome does not know its own. It did start, though, even if
    // the nested call did not.
    if result.effect() == Effect::Unknown {
        effect.report(Effect::Unknown);
    }
    result.set_effect(effect.get());
    if let Some(error) = result.error_mut() {
        error.pass_up();
    }
    call.conclude(result);
}
