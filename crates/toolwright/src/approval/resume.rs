//! The entry point for a call that has waited: finds its record, and runs it once.

use std::sync::Arc;

use tracing::Instrument;

use super::error::JournalError;
use super::locate::{Located, locate};
use super::queue::Queue;
use super::record::Record;
use super::resumption::{Resumed, resume_call};
use super::route::calls_to;
use crate::context::{Effect, Scope, Stop, ToolContext};
use crate::registry::ToolRegistry;
use crate::stored::record::State;
use crate::text::quote;
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// Whether a resumed call is stopped when its caller leaves.
#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    /// The call or script goes on when its caller leaves. A script still stops if its caller cancels it.
    Detached,
    /// A call that has started is seen through, so that its outcome is known. A script makes no further one.
    PausesWithCaller,
    EndsWithCaller,
}

pub(crate) async fn resume<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    id: &str,
    lifetime: Lifetime,
) -> ToolResult {
    let waiting = ctx.scope.child(None);
    let working = ctx.in_scope(match lifetime {
        Lifetime::Detached | Lifetime::PausesWithCaller => waiting.detached(),
        Lifetime::EndsWithCaller => waiting.clone(),
    });
    // Unlike the caller's own scope, `waiting` is also cancelled if this future is dropped.
    let caller = if matches!(lifetime, Lifetime::PausesWithCaller) { &waiting } else { &ctx.scope };
    let work = find_and_run(registry.clone(), working, caller.clone(), id.to_owned());

    // The work is a task of its own, so that it always comes to its record step.
    let mut is_spawned = false;
    let spawn_and_wait = async {
        is_spawned = true;
        tokio::spawn(work.in_current_span()).await
    };
    let outcome = waiting.run(spawn_and_wait).await;
    let gave_up = |kind| {
        let effect = if is_spawned { Effect::Unknown } else { Effect::NotStarted };
        let message = "The wait ended first. Resume the call again to learn how it went.";
        ToolResult::from(ToolError::new(kind, message).with_pending_id(id).with_effect(effect))
    };
    let mut result = match outcome {
        Ok(Ok(Ok(result))) => result,
        Ok(Ok(Err(failure))) => failure.for_model().into(),
        Err(Stop::TimedOut) => gave_up(ErrorKind::TimedOut),
        Ok(Err(_)) | Err(Stop::Cancelled | Stop::Panicked(_)) => gave_up(ErrorKind::Cancelled),
    };
    if let Some(error) = result.error_mut() {
        error.conclude();
    }
    result
}

async fn find_and_run<Ctx: Send + Sync + 'static>(
    registry: ToolRegistry<Ctx>,
    ctx: ToolContext<Ctx>,
    caller: Arc<Scope>,
    id: String,
) -> Result<ToolResult, JournalError> {
    let refusal = |kind, message: String| ToolError::new(kind, message).with_effect(Effect::NotStarted).into();
    let (queue, record) = match locate(&registry, &ctx, &id).await? {
        Located::Found(queue, record) => (queue, record),
        Located::Missing => {
            return Ok(refusal(
                ErrorKind::Denied,
                format!("The journal holds no call {} of this caller's.", quote(&id)),
            ));
        }
        Located::NoQueue => {
            return Ok(refusal(ErrorKind::Failed, "This registry has no journal to resume the call from.".into()));
        }
    };
    let record = waiting_behind(&queue, &record).await?.unwrap_or(*record);
    // A script's call is made by continuing the script.
    let calls_for = |root: &_| calls_to(&registry, &queue, root);
    let (Resumed::Final(mut result) | Resumed::Open(mut result)) =
        resume_call(&queue, record.root_id(), &registry, &ctx, &caller, calls_for).await?;

    // Whoever is told to come back later must keep the id, as an agent's run then does. A script that stops at such a
    // call may have done other things first.
    let is_script = record.body.is_script || record.script_id().is_some();
    let may_be_open = is_script || result.effect() == Effect::NotStarted;
    if let Some(error) = result.error_mut()
        && may_be_open
        && error.retry_after().is_some()
        && error.pending_id().is_none()
    {
        *error = error.clone().with_pending_id(id);
    }

    // A paused script has run up to its pause, however little this try has done.
    if is_script && result.effect() == Effect::NotStarted {
        result.set_effect(Effect::Finished);
    }
    Ok(result)
}

/// A door that needed approval itself is done once a call behind it waits. That call's record says how things stand.
async fn waiting_behind(queue: &Queue, door: &Record) -> Result<Option<Record>, JournalError> {
    let stored_result = door.result().filter(|_| door.state() == State::Done);
    let Some(id) = stored_result.and_then(ToolResult::pending_id) else { return Ok(None) };
    let Some(call) = queue.get(id).await? else { return Ok(None) };
    let root = queue.get(call.root_id()).await?;
    // Any tool may pass up a nested call's id. A call that came through this door has the door at its route's start.
    Ok(root.filter(|root| root.called_as() == door.called_as() && root.caller() == door.caller()))
}
