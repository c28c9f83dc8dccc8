//! The run step: the handler, under the deadline and the tool's concurrency limit, with panics caught.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::in_flight::{CallInFlight, Stage};
use crate::context::{Effect, Scope, Stop};
use crate::tool::{Arguments, ToolError, ToolResult};

#[inline]
pub(super) async fn run<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &mut Arguments<'_>,
) -> ToolResult {
    let ctx = call.handler_ctx();
    let effect = call.ctx.scope.effect();
    // The result is handed over here. Returning it through each future around the handler would copy it each time.
    let mut returned = Ok(ToolResult::default());
    let work = async {
        let mut _slot = None;
        if let Some(slots) = &call.entry.slots {
            _slot = Box::pin(take_slot(slots, &ctx.scope)).await;
        }
        let arguments = if call.has_hooks { arguments.lend() } else { arguments.take() };
        effect.handler_started();
        returned = call.tool.execute(ctx, arguments).await;
        effect.handler_returned();
    };
    let ending = ctx.scope.run(work).await;
    match (ending, returned) {
        // The usual result is a bare success, which already says all that there is to say.
        (Ok(()), Ok(result)) if result.details().is_none() && effect.get() == Effect::Finished => result,
        (Ok(()), returned) => explain(call, Ok(returned)),
        (Err(stop), _) => explain(call, Err(stop)),
    }
}

/// Waits for a place under the tool's concurrency limit. The semaphore is never closed, so there always is one.
async fn take_slot(slots: &Arc<Semaphore>, scope: &Scope) -> Option<Arc<OwnedSemaphorePermit>> {
    let slot = Arc::new(slots.clone().acquire_owned().await.ok()?);
    scope.hold_slot(&slot);
    Some(slot)
}

/// Turns any other way that a handler can end into a result, and gives it its effect.
fn explain<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    outcome: Result<anyhow::Result<ToolResult>, Stop>,
) -> ToolResult {
    let mut result = match outcome {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => ToolError::from_handler(error, call.hides_errors()).into(),
        Err(stop) => call.stopped(Stage::Handler, stop).into(),
    };
    // A handler that passes up a nested call's unknown outcome does not know its own. It did start, though, even if
    // the nested call did not.
    let effect = call.ctx.scope.effect();
    if result.effect() == Effect::Unknown {
        effect.report(Effect::Unknown);
    }
    result.set_effect(effect.get());
    if let Some(error) = result.error_mut() {
        error.pass_up();
    }
    call.conclude(&mut result);
    result
}
