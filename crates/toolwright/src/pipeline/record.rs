//! The record step: stores how far a claimed call got, and its reviewed result. A result that is too large to show is
//! kept here too, if its tool has a place for it.

use super::entrance::Entrance;
use super::in_flight::{Admission, CallInFlight};
use crate::tool::{ToolResult, keep_if_large};

#[inline]
pub(super) async fn record<Ctx: Send + Sync + 'static>(call: &mut CallInFlight<'_, Ctx>, result: &mut ToolResult) {
    if let Some(admission) = call.admission.take() {
        Box::pin(record_claims(call, *admission, result)).await;
    }
}

async fn record_claims<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    mut admission: Admission<Ctx>,
    result: &mut ToolResult,
) {
    let mut claims = Vec::new();
    if let Some(own_entrance) = Entrance::of(&admission.handler_ctx) {
        claims.append(&mut own_entrance.claims());
    }
    claims.extend(admission.claim.take());

    // The call that passed this one on has hooks of its own, which have yet to review the result.
    if let Some(outer_entrance) = call.origin.entrance {
        outer_entrance.claims().append(&mut claims);
        return;
    }
    for claim in claims {
        *result = claim.record(std::mem::take(result)).await;
    }
    call.conclude(result);
    keep_if_large(&call.entry.spec, &call.ctx.scope, call.registry.policy.settings.max_result_bytes, result);
}
