//! The run step, and how each way that it can end becomes a result.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use super::path::Found;
use crate::text::{clip, panic_message};
use crate::tool::{Arguments, ErrorKind, Stop, Tier, ToolContext, ToolError, ToolResult, ToolSpec};

/// Runs the handler once the tool's concurrency limit lets it.
pub(super) async fn run_in_turn<Ctx: Send + Sync + 'static>(
    ctx: &ToolContext<Ctx>,
    (entry, tool): Found<'_, Ctx>,
    arguments: Arguments<'_>,
    hides_errors: bool,
) -> ToolResult {
    let started = AtomicBool::new(false);
    let work = async {
        let mut slot = None;
        if let Some(slots) = &entry.slots {
            ctx.scope.hold_slot(slot.insert(Arc::new(slots.clone().acquire_owned().await?)));
        }
        started.store(true, Ordering::Relaxed);
        tool.execute(ctx, arguments).await
    };
    let outcome = match ctx.scope.stopped() {
        Some(stop) => Err(stop),
        None => ctx.scope.run(work).await,
    };
    handler_result(outcome, &entry.spec, started.load(Ordering::Relaxed), hides_errors)
}

/// Most handlers finish at once, and so need no timer.
#[inline]
pub(super) fn poll_once<F: Future + ?Sized>(
    mut work: Pin<&mut F>,
) -> impl Future<Output = std::thread::Result<Poll<F::Output>>> {
    std::future::poll_fn(move |task| Poll::Ready(catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(task)))))
}

pub(super) fn handler_result(
    outcome: Result<anyhow::Result<ToolResult>, Stop>,
    spec: &ToolSpec,
    started: bool,
    hides_errors: bool,
) -> ToolResult {
    let mut result = match outcome {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => ToolError::from_handler(error, hides_errors).into(),
        Err(stop) => stop_error(stop, "The tool", spec, started).into(),
    };
    if let Some(error) = result.error_mut() {
        error.pass_up();
        error.conclude(hides_errors);
    }
    result
}

pub(super) fn concluded(mut result: ToolResult, hides_errors: bool) -> ToolResult {
    if let Some(error) = result.error_mut() {
        error.conclude(hides_errors);
    }
    result
}

/// Filters, validators and `Deserialize` impls are the user's code too.
#[inline]
pub(super) fn unless_panic<T>(step: impl FnOnce() -> Result<T, ToolError>) -> Result<T, ToolError> {
    catch_unwind(AssertUnwindSafe(step))
        .unwrap_or_else(|panic| Err(ToolError::panicked("A check", panic_message(&*panic))))
}

#[cold]
pub(super) fn stop_error(stop: Stop, who: &str, spec: &ToolSpec, started: bool) -> ToolError {
    let (kind, what) = match stop {
        Stop::Panicked(message) => return ToolError::panicked(who, &clip(&message, 2000)),
        Stop::TimedOut => (ErrorKind::TimedOut, "timed out"),
        Stop::Cancelled => (ErrorKind::Cancelled, "was cancelled"),
    };
    let consequence = match spec.tier() {
        _ if !started => " The tool did not run.",
        Tier::Observe => "",
        _ => " Its effect may still happen, so check before calling it again.",
    };
    ToolError::new(kind, format!("The call to `{}` {what}.{consequence}", clip(spec.name(), 128)))
}
