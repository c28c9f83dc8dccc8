//! Runs what a person has approved, once.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;

use super::claim::Claim;
use super::{JournalError, Ledger, Record, Replay, State, digest};
use crate::registry::{Admission, Gate, ToolRegistry, denied};
use crate::text::quote;
use crate::tool::{Attachment, ErrorKind, IdempotencyKey, Stop, ToolCall, ToolContext, ToolError, ToolResult};

/// How resuming a record ended.
pub(super) enum Resumed {
    /// It has a result, or never will.
    Final(ToolResult),
    /// It is as it was, and may be resumed again.
    Unfinished(ToolResult),
}

impl Ledger {
    /// The work is a task of its own, so its end is always recorded. Unless `is_detached`, it is cancelled with the caller.
    pub(crate) async fn resume<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        id: &str,
        is_detached: bool,
    ) -> ToolResult {
        let (ledger, registry, owned_id) = (self.clone(), registry.clone(), id.to_owned());
        let waiting = ctx.scope.child(None);
        let working = ctx.in_scope(if is_detached { waiting.detached() } else { waiting.clone() });
        let task = async move {
            ledger.resume_root(&registry, &working, &owned_id).await.unwrap_or_else(|error| error.for_model().into())
        };
        let outcome = match ctx.scope.stopped() {
            Some(stop) => Err(stop),
            None => waiting.run(tokio::spawn(tracing::Instrument::in_current_span(task))).await,
        };
        let stopped = |kind| {
            ToolError::new(kind, "The wait ended first. Resume the call again to learn how it went.")
                .with_pending_id(id)
        };
        let mut result = match outcome {
            Ok(Ok(result)) => result,
            Err(Stop::TimedOut) => stopped(ErrorKind::TimedOut).into(),
            _ => stopped(ErrorKind::Cancelled).into(),
        };
        if let Some(error) = result.error_mut() {
            error.conclude(false);
        }
        result
    }

    async fn resume_root<Ctx: Send + Sync + 'static>(
        &self,
        mut registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        id: &str,
    ) -> Result<ToolResult, JournalError> {
        let Some(record) = self.get(id).await?.filter(|record| record.principal() == ctx.principal()) else {
            return Ok(ToolError::new(
                ErrorKind::Denied,
                format!("The journal holds no call {} of this caller's.", quote(id)),
            )
            .into());
        };
        if let Some(behind) = &registry.behind
            && record.script_id.is_none()
            && !record.body.is_script
            && behind.spec(record.tool()).is_some()
        {
            registry = behind;
        }
        let (Resumed::Final(result) | Resumed::Unfinished(result)) =
            self.resume_record(registry, ctx, record.script_id().unwrap_or(id)).await?;
        Ok(result)
    }

    pub(super) async fn resume_record<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        id: &str,
    ) -> Result<Resumed, JournalError> {
        loop {
            let record = match self.await_turn(id).await? {
                Ok(record) => record,
                Err(resumed) => return Ok(resumed),
            };
            let call = ToolCall::from_value(record.tool(), record.arguments().clone()).with_id(id);
            let gate = Approved { ledger: self.clone(), record, attempt: Mutex::new(Attempt::Refused) };
            let result = registry.call_through(ctx, call, &gate).await;
            match gate.attempt.into_inner().unwrap_or_else(PoisonError::into_inner) {
                Attempt::Refused => return Ok(Resumed::Unfinished(result)),
                Attempt::Lost => {}
                Attempt::Call(claim) => return Ok(Resumed::of(claim.finish(result).await)),
                Attempt::Script(claim, replay) => {
                    claim.release(if replay.has_ended() { State::Done } else { State::Paused }, &result).await;
                    return Ok(Resumed::Final(result));
                }
            }
        }
    }

    /// Waits while someone else runs the record. Gives it if it is ready to be claimed, and otherwise its outcome.
    pub(super) async fn await_turn(&self, id: &str) -> Result<Result<Record, Resumed>, JournalError> {
        let mut pause = Duration::from_millis(5);
        loop {
            let mut record = self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
            return Ok(match record.state {
                State::Running => {
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(Duration::from_millis(250));
                    continue;
                }
                State::Approved => Ok(record),
                State::Paused => match self.get(record.body.waiting_on.as_deref().unwrap_or_default()).await? {
                    Some(call) if matches!(call.state, State::Pending | State::OutcomeUnknown) => {
                        Err(Resumed::Unfinished(call.unfinished().into()))
                    }
                    _ => Ok(record),
                },
                State::Done => Err(Resumed::Final(record.body.result.take().unwrap_or_default())),
                State::Denied | State::Expired => Err(Resumed::Final(record.unfinished().into())),
                State::Pending | State::OutcomeUnknown => Err(Resumed::Unfinished(record.unfinished().into())),
            });
        }
    }
}

impl Resumed {
    pub(super) fn of(result: ToolResult) -> Self {
        if result.error_kind() == Some(ErrorKind::OutcomeUnknown) {
            Self::Unfinished(result)
        } else {
            Self::Final(result)
        }
    }
}

/// Claims the record at the last moment, once the call has passed the checks and hooks again.
struct Approved {
    ledger: Ledger,
    record: Record,
    attempt: Mutex<Attempt>,
}

enum Attempt {
    Refused,
    /// Someone else claimed or changed the record first.
    Lost,
    Call(Claim),
    Script(Claim, Arc<Replay>),
}

#[async_trait]
impl Gate for Approved {
    fn is_approved(&self) -> bool {
        true
    }

    async fn admit(&self, admission: Admission<'_>) -> Result<Option<Attachment>, ToolError> {
        let (body, call) = (&self.record.body, admission.call);
        if digest(call.spec().input_schema().clone()) != body.schema_hash
            || *call.arguments().as_value() != body.arguments
        {
            return Err(denied(
                call.name(),
                "its input schema has changed since the call was queued; make the call again",
            ));
        }
        let (attempt, attachment) = self.claim().await.map_err(JournalError::for_model)?;
        *self.attempt.lock().unwrap_or_else(PoisonError::into_inner) = attempt;
        attachment.map(Some).ok_or_else(|| ToolError::new(ErrorKind::Skipped, "Another process runs this call."))
    }
}

impl Approved {
    async fn claim(&self) -> Result<(Attempt, Option<Attachment>), JournalError> {
        let Some(claim) = Claim::take(&self.ledger, self.record.clone()).await? else {
            return Ok((Attempt::Lost, None));
        };
        if !self.record.body.is_script {
            return Ok((Attempt::Call(claim), Some(Box::new(IdempotencyKey(self.record.id.clone())))));
        }
        let replay = Arc::new(Replay::load(&self.ledger, claim.record.clone()).await?);
        Ok((Attempt::Script(claim, replay.clone()), Some(Box::new(replay))))
    }
}
