//! Makes a script's calls, so that none with effects is made twice however often the script is run again.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::Value;

use super::halt::Halt;
use super::script::Replay;
use crate::approval::{CallClaim, Record, Resumed, Turn, await_turn, resume_call};
use crate::context::{Scope, ToolContext};
use crate::pipeline::Origin;
use crate::registry::{Candidate, Claim, Permit, Planner, Recorder, ToolRegistry, Verdict};
use crate::sync::lock;
use crate::tool::{ErrorKind, ToolCall, ToolError, ToolResult, ToolSpec};

/// Sees through a call to a tool that [has a record](has_record) already.
pub(crate) async fn resume_tool<Ctx: Send + Sync + 'static>(
    replay: &Replay,
    number: usize,
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
) -> Result<ToolResult, Halt> {
    let id = replay.call_id(number);
    let way = |record: &Record| Ok(vec![record.to_call(record.tool())]);
    unless_open(resume_call(&replay.queue, &id, registry, ctx, &ctx.scope, way).await?)
}

/// Makes the script's step with this number, which is a call to a tool that has no record yet.
pub(crate) async fn call_tool<Ctx: Send + Sync + 'static>(
    replay: &Arc<Replay>,
    number: usize,
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    call: ToolCall,
    planner: &dyn Planner,
) -> Result<ToolResult, Halt> {
    let recorder = StepRecorder { replay: replay.clone(), number, halt: Mutex::new(None) };
    let origin = Origin { recorder: Some(&recorder), planner: Some(planner), ..Origin::default() };
    let result = registry.call_from(origin, ctx, call.into()).await;
    match recorder.halt.into_inner().unwrap_or_else(PoisonError::into_inner) {
        Some(halt) => Err(halt),
        None => Ok(result),
    }
}

/// Makes a step that is a host function, or a file operation with effects. `work` runs as the call that `scope` is.
pub(crate) async fn call_host(
    replay: &Replay,
    number: usize,
    name: &str,
    arguments: Value,
    scope: &Arc<Scope>,
    work: impl Future<Output = ToolResult>,
) -> Result<ToolResult, Halt> {
    // It is no tool, but its record has the same shape.
    let spec = ToolSpec::new(name, "", Value::Null);
    let claim = if has_record(replay, number).await? {
        match await_turn(&replay.queue, &replay.call_id(number)).await? {
            Turn::Ready(settled) => {
                CallClaim::take(&replay.queue, *settled, &spec, scope).await?.ok_or(Halt::Deferred)?
            }
            Turn::Over(resumed) => return unless_open(resumed),
        }
    } else if replay.is_pausing() {
        return Err(Halt::Deferred);
    } else if replay.is_stored() {
        claim_new(replay, replay.host_call_record(number, &spec, arguments), &spec, scope).await?
    } else {
        return Ok(work.await);
    };
    unless_open(Resumed::of(Box::new(claim).record(work.await).await))
}

pub(crate) async fn has_record(replay: &Replay, number: usize) -> Result<bool, Halt> {
    Ok(replay.is_stored() && replay.queue.store.get(&replay.call_id(number)).await?.is_some())
}

/// What the call's arguments depend on is stored before the call is claimed.
async fn claim_new(replay: &Replay, call: Record, spec: &ToolSpec, scope: &Arc<Scope>) -> Result<CallClaim, Halt> {
    replay.save().await.map_err(Halt::Stop)?;
    Ok(CallClaim::create(&replay.queue, call, spec, scope).await?)
}

fn unless_open(resumed: Resumed) -> Result<ToolResult, Halt> {
    match resumed {
        Resumed::Final(result) => Ok(result),
        Resumed::Open(result) => Err(Halt::at_open_call(&result)),
    }
}

/// The recorder of a call that has no record yet.
struct StepRecorder {
    replay: Arc<Replay>,
    number: usize,
    /// Set if the call did not run, and the script must stop rather than be told.
    halt: Mutex<Option<Halt>>,
}

impl StepRecorder {
    fn record_of(&self, call: &Candidate<'_>, verdict: &Verdict) -> Record {
        self.replay.adopt(Record::of_call(self.replay.call_id(self.number), call, verdict))
    }

    /// Gives the refusal that the hooks see.
    fn halt_with(&self, halt: Halt, refusal: ToolError) -> ToolError {
        *lock(&self.halt) = Some(halt);
        refusal
    }
}

#[async_trait]
impl Recorder for StepRecorder {
    async fn vet(&self, call: &Candidate<'_>) -> Result<(), ToolError> {
        let Err(mut refusal) = self.replay.queue.vet(call).await else { return Ok(()) };
        // The id is the twin's, and resuming it would not continue this script.
        refusal.clear_pending_id();
        // As an exception, a block or a storage failure would stay in the transcript after it had passed.
        Err(self.halt_with(Halt::Stop(refusal.clone()), refusal))
    }

    async fn claim(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError> {
        let replay = &self.replay;
        let stopped = || ToolError::new(ErrorKind::Skipped, "The script has stopped.");
        if !replay.queue.can_hold(call.spec) {
            return Err(verdict.refusal(call.spec));
        }
        if verdict.must_wait(call.spec) {
            // This comes before any wait, in which a write that was gathered after this call would start.
            replay.start_pausing();
            self.vet(call).await?;
            let hold = Halt::Hold { number: self.number, call: Box::new(self.record_of(call, verdict)) };
            return Err(self.halt_with(hold, verdict.pause(call.spec)));
        }
        if matches!(verdict, Verdict::Approved { .. }) {
            self.vet(call).await?;
        }
        if call.spec.has_effects() && replay.is_pausing() {
            return Err(self.halt_with(Halt::Deferred, stopped()));
        }
        // Until the script is stored, a call that was approved in place gets a record of its own, as any call does.
        if !call.spec.has_effects() || !replay.is_stored() {
            return replay.queue.claim(call, verdict).await;
        }
        match claim_new(replay, self.record_of(call, verdict), call.spec, call.scope).await {
            Ok(claim) => Ok(claim.into_permit()),
            Err(halt) => Err(self.halt_with(halt, stopped())),
        }
    }
}

/// The recorder for a script that keeps no record. It cannot be resumed, so its calls must not wait in a queue.
pub(crate) struct NeverWaits;

#[async_trait]
impl Recorder for NeverWaits {
    async fn vet(&self, call: &Candidate<'_>) -> Result<(), ToolError> {
        match call.queue {
            Some(queue) => queue.vet(call).await,
            None => Ok(()),
        }
    }

    async fn claim(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError> {
        match call.queue {
            _ if verdict.must_wait(call.spec) => Err(verdict.refusal(call.spec)),
            Some(queue) => queue.claim(call, verdict).await,
            None => Ok(Permit::default()),
        }
    }
}
