//! The decide step: the hooks, the tier and the approvers say whether a call runs, is refused or waits.

use std::pin::pin;

use super::in_flight::{CallInFlight, Stage};
use crate::context::Stop;
use crate::registry::{
    AN_APPROVER, Approval, Approver, Candidate, Decision, Hook, Layer, Planner, Recorder, Requester, Verdict,
};
use crate::tool::{Arguments, CheckedCall, Tier, ToolError};

/// A demand for approval, by a hook, by the tool's tier or by the script that makes the call.
struct Ask {
    /// The number of the layer that made it. The innermost is 0.
    layer: usize,
    reason: String,
}

#[inline]
pub(super) async fn decide<Ctx: Send + Sync + 'static>(
    call: &mut CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
) -> Result<(), ToolError> {
    let mut asks = Vec::new();
    if call.has_hooks {
        let consulted = call.ctx.scope.run(pin!(consult_hooks(call, arguments, |_| true, &mut asks))).await;
        consulted.map_err(|stop| call.stopped(Stage::HookBefore, stop))??;
    }
    if call.entry.spec.tier() == Tier::Confirm {
        asks.push(Ask { layer: 0, reason: String::new() });
    }
    if let Some(reason) = call.origin.planner.and_then(Planner::ask_reason) {
        asks.push(Ask { layer: call.entry.layer_count() - 1, reason: reason.to_owned() });
    }
    if !asks.is_empty() && !call.origin.recorder.is_some_and(Recorder::has_approval) {
        call.verdict = Box::pin(seek_approval(call, arguments, &asks)).await?;
    }
    Ok(())
}

/// Asks the [pure](Hook::is_pure) hooks whether they would deny a call that is only foreseen.
pub(super) async fn consult_pure_hooks<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
) -> Result<(), ToolError> {
    consult_hooks(call, arguments, |hook| hook.is_pure(), &mut Vec::new()).await
}

/// Asks the chosen hooks, the outermost layer's first. One denial ends the call.
#[inline]
async fn consult_hooks<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
    is_chosen: impl Fn(&dyn Hook<Ctx>) -> bool,
    asks: &mut Vec<Ask>,
) -> Result<(), ToolError> {
    for number in (0..call.entry.layer_count()).rev() {
        let layer = call.layer(number);
        let checked = CheckedCall::new(layer.spec, arguments);
        for hook in &layer.policy.hooks {
            if !is_chosen(hook.as_ref()) {
                continue;
            }
            match hook.before(&call.ctx, &checked).await {
                Decision::Continue => {}
                Decision::Ask(reason) => asks.push(Ask { layer: number, reason }),
                Decision::Deny(reason) => return Err(ToolError::denied(layer.spec.name(), &reason)),
            }
        }
    }
    Ok(())
}

/// A merged tool is approved by the registry that asked, or by one further out. An inner approver cannot waive an
/// outer hook. What no registry's approver has answered goes to the requester's, and what is left then is covered by an
/// approved plan or waits.
async fn seek_approval<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
    asks: &[Ask],
) -> Result<Verdict, ToolError> {
    let outermost = call.entry.layer_count() - 1;
    let mut approvers = Vec::new();
    for (number, layer) in call.layers().enumerate() {
        approvers.extend(layer.policy.approver.as_deref().map(|approver| (number, approver)));
    }
    if let Some(Requester { approver: Some(approver), .. }) = call.ctx.scope.inherited::<Requester<Ctx>>() {
        approvers.push((outermost, &**approver));
    }
    let candidate = call.candidate(arguments);
    if let Some(recorder) = call.recorder(&candidate).filter(|_| !approvers.is_empty()) {
        recorder.vet(&candidate).await?;
    }

    let mut open: Vec<&Ask> = asks.iter().collect();
    for (number, approver) in approvers {
        let answerable: Vec<&Ask> = open.iter().copied().filter(|ask| ask.layer <= number).collect();
        if answerable.is_empty() {
            continue;
        }
        let layer = call.layer(number);
        let reason = join_reasons(answerable);
        let question = CheckedCall {
            spec: layer.spec,
            arguments,
            ask_reason: reason.as_deref(),
            bound: &candidate.bound,
            plan: None,
        };
        let answer = match call.origin.planner {
            // A plan may have calls to any tool, so an inner approver has no say over it.
            Some(planner) if number == outermost && approver.takes_plans() => {
                ask_with_plan(call, &candidate, planner, approver, question).await?
            }
            _ => ask(call, &layer, approver, &question).await?,
        };
        match answer {
            Approval::Granted | Approval::PlanGranted => open.retain(|ask| ask.layer > number),
            Approval::Refused(reason) => return Err(ToolError::denied(layer.spec.name(), &reason)),
            Approval::Deferred => {}
        }
    }
    let approved_by = match call.origin.planner {
        _ if open.is_empty() => Some(AN_APPROVER.to_owned()),
        Some(planner) => planner.approved_by(&candidate),
        None => None,
    };
    Ok(match approved_by {
        Some(by) => Verdict::Approved { by, ask_reason: join_reasons(asks) },
        None => Verdict::Unapproved { ask_reason: join_reasons(open) },
    })
}

/// Asks the outermost approver about a script's call and those that will follow, unless that is settled already.
async fn ask_with_plan<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    candidate: &Candidate<'_>,
    planner: &dyn Planner,
    approver: &dyn Approver<Ctx>,
    question: CheckedCall<'_>,
) -> Result<Approval, ToolError> {
    let _suspension = call.ctx.scope.suspend();
    let turn = call.ctx.scope.run(planner.wait_for_turn()).await;
    let _turn = turn.map_err(|stop| call.stopped(Stage::Approver, stop))?;
    if planner.approved_by(candidate).is_some() {
        return Ok(Approval::Deferred);
    }

    let plan = planner.plan(candidate).await.filter(|plan| plan.calls().len() > 1);
    let outermost = call.layer(call.entry.layer_count() - 1);
    let answer = ask(call, &outermost, approver, &CheckedCall { plan: plan.as_ref(), ..question }).await?;
    if answer == Approval::PlanGranted && plan.is_some() {
        planner.grant_plan();
    }
    Ok(answer)
}

/// Waits for one approver, with every deadline suspended.
async fn ask<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    layer: &Layer<'_, Ctx>,
    approver: &dyn Approver<Ctx>,
    question: &CheckedCall<'_>,
) -> Result<Approval, ToolError> {
    // A deadline that has passed already must not be taken for the approver's own, which only defers the call.
    if let Some(stop) = call.ctx.scope.stopped() {
        return Err(call.stopped(Stage::Approver, stop));
    }
    let _suspension = call.ctx.scope.suspend();
    let waiting = call.ctx.clone().with_timeout(layer.policy.settings.approval_timeout);
    match waiting.scope.run(async { approver.approve(&waiting, question).await }).await {
        Ok(approval) => Ok(approval),
        Err(Stop::TimedOut) => Ok(Approval::Deferred),
        Err(stop) => Err(call.stopped(Stage::Approver, stop)),
    }
}

/// Each distinct reason on a line of its own.
fn join_reasons<'a>(asks: impl IntoIterator<Item = &'a Ask>) -> Option<String> {
    let mut reasons: Vec<&str> = Vec::new();
    for ask in asks {
        if !ask.reason.is_empty() && !reasons.contains(&ask.reason.as_str()) {
            reasons.push(&ask.reason);
        }
    }
    (!reasons.is_empty()).then(|| reasons.join("\n"))
}
