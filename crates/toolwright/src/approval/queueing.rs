//! What a queue does with a call that comes through the pipeline for the first time.

use async_trait::async_trait;

use super::claim::CallClaim;
use super::error::JournalError;
use super::id::random_id;
use super::queue::{Owner, Queue};
use super::record::Record;
use super::sender::ClientName;
use super::wording::unfinished;
use crate::registry::{Candidate, Permit, Recorder, Verdict};
use crate::tool::ToolError;

#[async_trait]
impl Recorder for Queue {
    async fn vet(&self, call: &Candidate<'_>) -> Result<(), ToolError> {
        self.refuse_if_blocked(&record_of(call, &Verdict::Allowed)?, call.spec.name()).await
    }

    async fn claim(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError> {
        if !self.can_hold(call.spec) {
            return Err(verdict.refusal(call.spec));
        }
        if verdict.must_wait(call.spec) {
            let record = record_of(call, verdict)?;
            self.refuse_if_blocked(&record, call.spec.name()).await?;
            let owner = Owner { within: "", client: ClientName::of(call.scope), prefix: &call.route.prefix };
            let held = self.hold(record, &owner).await.map_err(JournalError::for_model)?;
            return Err(unfinished(self, &held));
        }
        match verdict {
            // Nobody could ever read a record in memory.
            Verdict::Approved { .. } if self.store.is_durable() => self.claim_approved(call, verdict).await,
            _ => Ok(Permit::default()),
        }
    }
}

impl Queue {
    /// Records a call that an approver has just approved, so that it too is not repeated while its outcome is unknown.
    async fn claim_approved(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError> {
        let record = record_of(call, verdict)?;
        // A twin may have ended badly while the approver was being asked.
        self.refuse_if_blocked(&record, call.spec.name()).await?;
        let claim = CallClaim::create(self, record, call.spec, call.scope).await.map_err(JournalError::for_model)?;
        Ok(claim.into_permit())
    }

    async fn refuse_if_blocked(&self, call: &Record, called_name: &str) -> Result<(), ToolError> {
        let mut twin = self.unknown_twin(call).await.map_err(JournalError::for_model)?;
        // A script records a merged tool under the name that it called, which has the merge's prefix.
        if twin.is_none() && called_name != call.tool() {
            let mut as_called = call.clone();
            as_called.body.tool = called_name.to_owned();
            twin = self.unknown_twin(&as_called).await.map_err(JournalError::for_model)?;
        }
        let Some(twin) = twin else { return Ok(()) };
        let mut refusal = unfinished(self, &twin);
        // Resuming that id would continue a script, and give its result as this call's.
        if twin.script_id().is_some() {
            refusal.clear_pending_id();
        }
        Err(refusal)
    }
}

fn record_of(call: &Candidate<'_>, verdict: &Verdict) -> Result<Record, ToolError> {
    let id = random_id().map_err(JournalError::for_model)?;
    let mut record = Record::of_call(id, call, verdict);
    record.body.tool = call.queued_as.to_owned();
    record.set_route(&call.route.names);
    Ok(record)
}
