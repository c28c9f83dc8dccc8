//! One run of a handler: under its deadline and its tool's concurrency limit, with panics caught.

use std::pin::pin;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::checked::Arguments;
use super::result::ToolResult;
use super::traits::Tool;
use crate::context::{Effect, Scope, Stop, ToolContext};

/// Any end of a handler's run but a bare success, which is the usual one and needs nothing added.
pub(crate) enum UnusualEnding {
    Stopped(Stop),
    Failed(anyhow::Error),
    /// It gave a result, which is a failure or has details, or whose effect is not simply finished.
    Returned,
}

/// Fills in `result` if the handler gives one. Returning it through each future around the handler would copy it each
/// time. `None` means a bare success. `slots` has a permit for each call that may run at once.
#[inline]
pub(crate) async fn run_handler<Ctx: Send + Sync + 'static>(
    tool: &dyn Tool<Ctx>,
    slots: Option<&Arc<Semaphore>>,
    ctx: &ToolContext<Ctx>,
    arguments: Arguments<'_>,
    result: &mut ToolResult,
) -> Option<UnusualEnding> {
    let effect = ctx.scope.effect();
    let mut failure = None;
    let work = async {
        let mut _slot = None;
        if let Some(slots) = slots {
            _slot = Box::pin(take_slot(slots, &ctx.scope)).await;
        }
        effect.handler_started();
        match tool.execute(ctx, arguments).await {
            Ok(returned) => *result = returned,
            Err(error) => failure = Some(error),
        }
        effect.handler_returned();
    };
    if let Err(stop) = ctx.scope.run(pin!(work)).await {
        return Some(UnusualEnding::Stopped(stop));
    }
    if let Some(error) = failure {
        return Some(UnusualEnding::Failed(error));
    }
    (result.details().is_some() || effect.get() != Effect::Finished).then_some(UnusualEnding::Returned)
}

/// Waits for a place under the tool's concurrency limit. The semaphore is never closed, so there always is one.
async fn take_slot(slots: &Arc<Semaphore>, scope: &Scope) -> Option<Arc<OwnedSemaphorePermit>> {
    let slot = Arc::new(slots.clone().acquire_owned().await.ok()?);
    if scope.stopped_already().is_some() {
        // The place came too late. The handler must not start, and the scope is about to end this wait.
        drop(slot);
        return std::future::pending().await;
    }
    scope.hold_slot(&slot);
    Some(slot)
}
