//! The right to run one record, and what is stored when the run ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::error::JournalError;
use super::lease::{Lease, Release};
use super::queue::{Owner, Queue};
use super::record::Record;
use super::wording::unknown_outcome;
use crate::context::{Attachment, Effect, IdempotencyKey, Scope};
use crate::registry::{Claim, Permit};
use crate::tool::{ExternalResult, ToolResult, ToolSpec};

/// A claim on a call's record.
pub(crate) struct CallClaim {
    /// Taken when the claim ends.
    lease: Option<Lease>,
    subject: Subject,
}

/// What is needed to judge how a claimed call ended.
struct Subject {
    /// The call's scope, which knows its effect also when the call is dropped.
    scope: Arc<Scope>,
    has_effects: bool,
    is_door: bool,
    /// The record was made for this run. No approval waits in it to be used later.
    is_new: bool,
}

impl CallClaim {
    /// Claims an approved record. `None` means that someone else has changed it since it was read.
    pub(crate) async fn take(
        queue: &Queue,
        record: Record,
        spec: &ToolSpec,
        scope: &Arc<Scope>,
    ) -> Result<Option<Self>, JournalError> {
        let subject = Subject::new(&record, spec, scope);
        let lease = Lease::take(queue.clone(), record);
        uninterrupted(async { Ok(lease.await?.map(|lease| Self { lease: Some(lease), subject })) }).await
    }

    /// Stores a new record as claimed.
    pub(crate) async fn create(
        queue: &Queue,
        mut record: Record,
        spec: &ToolSpec,
        scope: &Arc<Scope>,
    ) -> Result<Self, JournalError> {
        // No other call may share the record, but an equal one must find it if its outcome becomes unknown.
        let id = record.id.clone();
        queue.set_open_key(&mut record, &Owner { within: &id, ..Owner::default() });
        let subject = Subject { is_new: true, ..Subject::new(&record, spec, scope) };
        let lease = Lease::create(queue.clone(), record);
        uninterrupted(async {
            let lease = lease.await?.ok_or_else(|| JournalError::storage("another process has made this call"))?;
            Ok(Self { lease: Some(lease), subject })
        })
        .await
    }

    /// Lets the call run, with its record's id as its idempotency key. An external call gets its result instead.
    pub(crate) fn into_permit(self) -> Permit {
        let attachment = self.lease.as_ref().map(|Lease { record, .. }| -> Attachment {
            match &record.body.external_result {
                Some(result) => Box::new(ExternalResult(result.clone())),
                None => Box::new(IdempotencyKey(record.id.clone())),
            }
        });
        Permit { attachment, claim: Some(Box::new(self)) }
    }
}

impl Subject {
    fn new(record: &Record, spec: &ToolSpec, scope: &Arc<Scope>) -> Self {
        let is_door = spec.handler.door.is_some();
        // What was queued as a write stays one, however its server has labelled it since.
        let has_effects = spec.has_effects() || !record.body.is_read;
        Self { scope: scope.clone(), has_effects, is_door, is_new: false }
    }

    fn release_for(&self, result: &ToolResult) -> Release {
        // The handler made a call that has a record of its own, and whatever is still open is open there.
        if result.pending_id().is_some() {
            return Release::Done(result.clone());
        }
        // A door has done its part once it has passed the call on, even if that call was refused for good.
        let was_passed_on = self.is_door && self.scope.effect().handler_was_reached() && !result.was_turned_away();
        match result.effect() {
            Effect::Finished => Release::Done(result.clone()),
            Effect::Unknown if self.has_effects => Release::OutcomeUnknown,
            Effect::NotStarted if was_passed_on => Release::Done(result.clone()),
            // Nothing has changed in the world, so the approval has not been used.
            Effect::NotStarted | Effect::Unknown if self.is_new => Release::Removed,
            Effect::NotStarted | Effect::Unknown => Release::Approved,
        }
    }
}

#[async_trait]
impl Claim for CallClaim {
    async fn record(mut self: Box<Self>, mut result: ToolResult) -> ToolResult {
        let Some(lease) = self.lease.take() else { return result };
        let release = self.subject.release_for(&result);
        if matches!(release, Release::OutcomeUnknown) {
            let unknown = unknown_outcome(&lease.queue, &lease.record);
            result = unknown.reworded(format!("{}\n{unknown}", result.text())).into();
        }
        release_in_full(lease, release).await;
        result
    }
}

impl Drop for CallClaim {
    fn drop(&mut self) {
        let Some(lease) = self.lease.take() else { return };
        let mut lost = ToolResult::error("The tool ran, but its caller left before its result could be stored.");
        lost.set_effect(self.subject.scope.effect().get());
        release_later(lease, self.subject.release_for(&lost));
    }
}

/// A script that has a record, during one of its runs. It is attached to the context of one that is resumed.
pub(crate) struct StoredScript {
    pub(crate) queue: Queue,
    /// The script's record, as claimed.
    pub(crate) record: Record,
    /// The scope of whoever resumed it. The script is not bound by it, but stops at its next request if it is cancelled.
    pub(crate) caller: Arc<Scope>,
    has_ended: AtomicBool,
}

impl StoredScript {
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    /// Notes that there is nothing more to resume.
    pub(crate) fn end(&self) {
        self.has_ended.store(true, Ordering::Release);
    }
}

/// A claim on a script's record. Running a script again repeats nothing, so its outcome is never unknown.
pub(crate) struct ScriptClaim {
    lease: Option<Lease>,
    pub(crate) stored_script: Arc<StoredScript>,
}

impl ScriptClaim {
    /// Claims a paused script. `None` means that someone else has changed its record since it was read.
    pub(super) async fn take(
        queue: &Queue,
        mut record: Record,
        caller: &Arc<Scope>,
    ) -> Result<Option<Self>, JournalError> {
        record.body.resumes += 1;
        Self::with_lease(Lease::take(queue.clone(), record), caller.clone()).await
    }

    /// Stores a script that is starting, as claimed. `None` means that there is one with its id.
    pub(crate) async fn create(
        queue: &Queue,
        record: Record,
        caller: &Arc<Scope>,
    ) -> Result<Option<Self>, JournalError> {
        Self::with_lease(Lease::create(queue.clone(), record), caller.clone()).await
    }

    async fn with_lease(
        lease: impl Future<Output = Result<Option<Lease>, JournalError>> + Send + 'static,
        caller: Arc<Scope>,
    ) -> Result<Option<Self>, JournalError> {
        uninterrupted(async {
            let Some(lease) = lease.await? else { return Ok(None) };
            let stored_script = StoredScript {
                queue: lease.queue.clone(),
                record: lease.record.clone(),
                caller,
                has_ended: AtomicBool::new(false),
            };
            Ok(Some(Self { lease: Some(lease), stored_script: Arc::new(stored_script) }))
        })
        .await
    }

    pub(super) fn into_permit(self) -> Permit {
        Permit { attachment: Some(Box::new(self.stored_script.clone())), claim: Some(Box::new(self)) }
    }
}

#[async_trait]
impl Claim for ScriptClaim {
    async fn record(mut self: Box<Self>, result: ToolResult) -> ToolResult {
        let Some(lease) = self.lease.take() else { return result };
        let release = if self.stored_script.has_ended() {
            Release::Done(result.clone())
        } else {
            Release::Paused { waiting_on: result.pending_id().map(String::from) }
        };
        release_in_full(lease, release).await;
        result
    }
}

impl Drop for ScriptClaim {
    fn drop(&mut self) {
        if let Some(lease) = self.lease.take() {
            release_later(lease, Release::Paused { waiting_on: None });
        }
    }
}

/// Takes a claim in a task of its own. If the caller leaves meanwhile, the claim is dropped whole and so released,
/// where a write cut short would leave the record running with nobody to run it.
async fn uninterrupted<T: Send + 'static>(
    claim: impl Future<Output = Result<T, JournalError>> + Send + 'static,
) -> Result<T, JournalError> {
    tokio::spawn(claim).await.map_err(JournalError::storage)?
}

/// Waits for the release, which goes on even if the caller leaves.
async fn release_in_full(lease: Lease, release: Release) {
    if let Err(error) = tokio::spawn(lease.release(release)).await {
        tracing::error!(%error, "a result could not be stored");
    }
}

/// Without a runtime, the lease runs out instead.
fn release_later(lease: Lease, release: Release) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(lease.release(release));
    }
}
