//! What a queue does with a call that comes through the pipeline for the first time.

use async_trait::async_trait;

use super::claim::CallClaim;
use super::error::JournalError;
use super::id::random_id;
use super::queue::{Owner, Queue};
use super::record::Record;
use super::wording::unfinished;
use crate::context::Scope;
use crate::registry::{Candidate, Permit, Recorder, Verdict};
use crate::tool::ToolError;

/// Attached to a request's context by a server with several clients. One client's answer is then not another's.
pub(crate) struct ClientName(pub(crate) String);

impl ClientName {
    pub(crate) fn of(scope: &Scope) -> Option<&str> {
        scope.inherited::<Self>().map(|client| client.0.as_str())
    }
}

#[async_trait]
impl Recorder for Queue {
    async fn vet(&self, call: &Candidate<'_>) -> Result<(), ToolError> {
        self.refuse_if_barred(&record_of(call, None)?, call.spec.name()).await
    }

    async fn claim(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError> {
        match verdict {
            Verdict::Allowed => Ok(Permit::default()),
            // Nobody could ever read the record.
            Verdict::Approved { .. } if !self.store.is_durable() => Ok(Permit::default()),
            Verdict::Approved { ask_reason } => self.claim_approved(call, ask_reason.as_deref()).await,
            Verdict::Unapproved { ask_reason } => {
                let record = record_of(call, ask_reason.as_deref())?;
                self.refuse_if_barred(&record, call.spec.name()).await?;
                let owner = Owner { within: "", client: ClientName::of(call.scope), prefix: &call.route.prefix };
                let held = self.hold(record, &owner).await.map_err(JournalError::for_model)?;
                Err(unfinished(self, &held))
            }
        }
    }
}

impl Queue {
    /// Records a call that an approver has just approved, so that it too is not repeated while its outcome is unknown.
    async fn claim_approved(&self, call: &Candidate<'_>, ask_reason: Option<&str>) -> Result<Permit, ToolError> {
        let mut record = record_of(call, ask_reason)?;
        // A twin may have ended badly while the approver was being asked.
        self.refuse_if_barred(&record, call.spec.name()).await?;
        record.sign_as_approver();
        let claim = CallClaim::create(self, record, call.spec, call.scope).await.map_err(JournalError::for_model)?;
        Ok(claim.into_permit())
    }

    async fn refuse_if_barred(&self, call: &Record, called_name: &str) -> Result<(), ToolError> {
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

fn record_of(call: &Candidate<'_>, ask_reason: Option<&str>) -> Result<Record, ToolError> {
    let id = random_id().map_err(JournalError::for_model)?;
    let mut record = Record::new(id, call.spec, call.arguments.to_value(), call.principal);
    record.body.tool = call.queued_as.to_owned();
    record.body.ask_reason = ask_reason.map(String::from);
    record.set_route(&call.route.names);
    Ok(record)
}
