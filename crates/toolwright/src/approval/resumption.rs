//! Makes a record's call again, through the whole pipeline, and claims the record at the last moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use super::claim::{CallClaim, ScriptClaim};
use super::error::JournalError;
use super::queue::Queue;
use super::record::Record;
use super::wording::{amendment_notice, unfinished};
use crate::context::{Effect, Scope, ToolContext};
use crate::pipeline::{Entrance, Origin};
use crate::registry::{Candidate, Permit, Recorder, ToolRegistry, Verdict};
use crate::stored::digest::schema_hash;
use crate::stored::record::{Body, State};
use crate::tool::{ErrorKind, ToolCall, ToolError, ToolResult};

const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(250);

/// How resuming a record ended.
pub(crate) enum Resumed {
    /// It has a result, or never will.
    Final(ToolResult),
    /// It is still open, and may be resumed again.
    Open(ToolResult),
}

impl Resumed {
    /// For the result of a call that was meant to run from a record.
    pub(crate) fn of(result: ToolResult) -> Self {
        if result.effect() == Effect::Finished { Self::Final(result) } else { Self::Open(result) }
    }
}

pub(crate) enum Turn {
    /// The record is ready to be claimed.
    Ready(Box<Record>),
    /// There is nothing to run.
    Over(Resumed),
}

/// Waits while someone else runs the record. That ends with their time-out or their lease.
pub(crate) async fn await_turn(queue: &Queue, id: &str) -> Result<Turn, JournalError> {
    let mut pause = FIRST_POLL;
    let mut record = loop {
        let record = queue.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
        if record.state != State::Running {
            break record;
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(SLOWEST_POLL);
    };
    let resumed = match record.state {
        State::Approved => return Ok(Turn::Ready(Box::new(record))),
        State::Paused => match queue.get(record.body.waiting_on.as_deref().unwrap_or_default()).await? {
            Some(call) if matches!(call.state, State::Pending | State::OutcomeUnknown) => {
                Resumed::Open(unfinished(queue, &call).into())
            }
            call => {
                record.body.answered_at = call.map(|call| call.answered_at()).or(record.body.answered_at);
                return Ok(Turn::Ready(Box::new(record)));
            }
        },
        State::Done => Resumed::Final(record.body.result.take().unwrap_or_default()),
        State::Denied | State::Expired => Resumed::Final(unfinished(queue, &record).into()),
        State::Pending | State::OutcomeUnknown | State::Running => Resumed::Open(unfinished(queue, &record).into()),
    };
    Ok(Turn::Over(resumed))
}

/// Runs the record with this id if it is ready, by the calls that `calls_for` gives for it, and otherwise says how it stands.
/// `caller` is the scope of whoever asked for this.
pub(crate) async fn resume_call<Ctx: Send + Sync + 'static>(
    queue: &Queue,
    id: &str,
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    caller: &Arc<Scope>,
    calls_for: impl Fn(&Record) -> Result<Vec<ToolCall>, ToolError>,
) -> Result<Resumed, JournalError> {
    loop {
        let record = match await_turn(queue, id).await? {
            Turn::Ready(record) => *record,
            Turn::Over(resumed) => return Ok(resumed),
        };
        let calls = match calls_for(&record) {
            Ok(calls) => calls,
            Err(refusal) => return Ok(Resumed::Open(refusal.into())),
        };
        let resume_try =
            ResumeTry { queue: queue.clone(), record, calls, caller: caller.clone(), is_lost: false.into() };
        let resumption = Resumption { resume_try: Arc::new(resume_try), position: 0 };
        let result = resumption.call(registry, ctx).await;
        if !resumption.resume_try.is_lost.load(Ordering::Acquire) {
            return Ok(Resumed::of(result));
        }
    }
}

/// The handler of a door that passes one call on. The call that it gives counts as part of the door's own.
pub(crate) async fn relay<Ctx: Send + Sync + 'static>(
    behind: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    call: impl FnOnce() -> Result<ToolCall, ToolError>,
) -> ToolResult {
    let resumption = ctx.scope.own::<Resumption>();
    let mut result = match resumption {
        Some(resumption) => resumption.call(behind, ctx).await,
        None => match call() {
            Ok(call) => {
                let origin = Origin { entrance: Entrance::of(ctx), ..Origin::default() };
                behind.call_from(origin, ctx, call.into()).await
            }
            Err(refusal) => refusal.with_effect(Effect::NotStarted).into(),
        },
    };
    // Whoever resumes a call asks about that call, and not about the door, so its error keeps its kind. So does one
    // that was turned away, since the door's own call must be made again later too.
    if (resumption.is_some() || result.was_turned_away())
        && let Some(error) = result.error_mut()
    {
        error.adopt();
    }
    ctx.scope.effect().report(result.effect());
    result
}

/// One try at running a record.
struct ResumeTry {
    queue: Queue,
    record: Record,
    /// The calls that lead to the record's tool, the outermost first.
    calls: Vec<ToolCall>,
    caller: Arc<Scope>,
    /// Someone else claimed or changed the record first.
    is_lost: AtomicBool,
}

/// The recorder of one of a try's calls.
struct Resumption {
    resume_try: Arc<ResumeTry>,
    position: usize,
}

impl Resumption {
    async fn call<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
    ) -> ToolResult {
        let Some(call) = self.resume_try.calls.get(self.position) else {
            return ToolError::failed("The call has no way to its tool.").with_effect(Effect::NotStarted).into();
        };
        let entrance = if self.position > 0 { Entrance::of(ctx) } else { None };
        let origin = Origin { recorder: Some(self), entrance, ..Origin::default() };
        registry.call_from(origin, ctx, call.into()).await
    }

    fn is_last(&self) -> bool {
        self.position + 1 == self.resume_try.calls.len()
    }

    /// Claims the record. `None` means that someone else has changed it since it was read.
    async fn claim_record(&self, call: &Candidate<'_>) -> Result<Option<Permit>, JournalError> {
        let ResumeTry { queue, record, caller, .. } = &*self.resume_try;
        if record.body.is_script {
            Ok(ScriptClaim::take(queue, record.clone(), caller).await?.map(ScriptClaim::into_permit))
        } else {
            Ok(CallClaim::take(queue, record.as_checked(call), call.spec, call.scope)
                .await?
                .map(CallClaim::into_permit))
        }
    }

    /// An external call that had to be approved has now passed the pipeline, and goes on to wait for its result.
    async fn wait_for_result(&self, call: &Candidate<'_>) -> ToolError {
        let ResumeTry { queue, record, .. } = &*self.resume_try;
        let mut record = record.as_checked(call);
        record.body.takes_result = true;
        match queue.advance(&mut record, State::Pending).await {
            Ok(true) => unfinished(queue, &record),
            Ok(false) => self.lost(),
            Err(error) => error.for_model(),
        }
    }

    fn lost(&self) -> ToolError {
        self.resume_try.is_lost.store(true, Ordering::Release);
        ToolError::new(ErrorKind::Skipped, "Another process runs this call.")
    }
}

/// Says how a call differs from the one that was approved, if it does. An approval holds only for the arguments that
/// were shown, as the schema of that time read them.
fn difference(approved: &Body, call: &Candidate<'_>) -> Option<&'static str> {
    let arguments = call.arguments.as_value();
    // An amendment may choose a variant of a union that has other bound parameters.
    let has_other_value =
        |name: &String| arguments.get(name).zip(approved.arguments.get(name)).is_some_and(|(now, then)| now != then);
    if call.bound != approved.bound || call.bound.iter().any(has_other_value) {
        return Some("its bound arguments are not those that it was queued with");
    }
    // A door's schema is our own, and a release may extend it.
    let is_door = call.spec.handler.door.is_some();
    let has_same_schema = is_door || schema_hash(call.spec.input_schema()) == approved.schema_hash;
    // Amended arguments have not been checked before, and may have been mended just now.
    let has_same_arguments = approved.amended.is_some() || *arguments == approved.arguments;
    if !has_same_schema || !has_same_arguments {
        return Some("its input schema has changed since the call was queued; make the call again");
    }
    // Whoever gave a result has not approved of running a handler.
    (approved.takes_result && !call.spec.handler.is_external).then_some("it is no longer an external tool")
}

#[async_trait]
impl Recorder for Resumption {
    fn has_approval(&self) -> bool {
        true
    }

    fn notice(&self) -> Option<String> {
        if self.is_last() { amendment_notice(&self.resume_try.record) } else { None }
    }

    async fn claim(&self, call: &Candidate<'_>, _verdict: &Verdict) -> Result<Permit, ToolError> {
        if !self.is_last() {
            let onward = Self { resume_try: self.resume_try.clone(), position: self.position + 1 };
            return Ok(Permit { claim: None, attachment: Some(Box::new(onward)) });
        }
        let approved = &self.resume_try.record.body;
        if let Some(reason) = difference(approved, call) {
            return Err(ToolError::denied(call.spec.name(), reason));
        }
        if call.spec.handler.is_external && approved.external_result.is_none() {
            return Err(self.wait_for_result(call).await);
        }
        let permit = self.claim_record(call).await.map_err(JournalError::for_model)?;
        permit.ok_or_else(|| self.lost())
    }
}
