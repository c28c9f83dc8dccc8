//! The claim step: takes the call's record, if it has one, so that nobody else runs it. A call that must wait is queued.

use super::entrance::{Entrance, outermost_queue};
use super::in_flight::{Admission, CallInFlight, Stage};
use crate::registry::{Permit, Verdict};
use crate::tool::{Arguments, ToolError};

#[inline]
pub(super) async fn claim<Ctx: Send + Sync + 'static>(
    call: &mut CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
) -> Result<(), ToolError> {
    let handler = &call.entry.spec.handler;
    let is_plain = call.origin.recorder.is_none() && handler.door.is_none() && !handler.is_external;
    if is_plain && matches!(call.verdict, Verdict::Allowed) {
        return Ok(());
    }
    call.admission = Some(Box::pin(admit(call, arguments)).await?);
    Ok(())
}

async fn admit<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
) -> Result<Box<Admission<Ctx>>, ToolError> {
    // A call that nobody waits for any more must not be left in a queue.
    if let Some(stop) = call.ctx.scope.stopped_already() {
        return Err(call.stopped(Stage::Check, stop));
    }
    let verdict = &call.verdict;
    let candidate = call.candidate(arguments);
    let permit = match call.recorder(&candidate) {
        Some(recorder) => recorder.claim(&candidate, verdict).await?,
        None if verdict.must_wait(&call.entry.spec) => return Err(verdict.refusal(&call.entry.spec)),
        None => Permit::default(),
    };

    let mut handler_ctx = call.ctx.in_scope(call.ctx.scope.child(permit.attachment));
    if call.entry.spec.handler.door.is_some() {
        let registered_name = call.layer(0).spec.name();
        let route = call.route(registered_name);
        let queue = outermost_queue(call.registry, Some(call.entry), call.origin.entrance);
        handler_ctx = handler_ctx.attach(Entrance::new(call.entry.spec.clone(), route, queue.cloned()));
    }
    Ok(Box::new(Admission { handler_ctx, claim: permit.claim }))
}
