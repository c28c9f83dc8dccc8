//! The right to run one record, held from the claim until its result is stored.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::record::random_id;
use super::{JournalError, Ledger, Record, State};
use crate::tool::{ErrorKind, ToolResult};

pub(super) struct Claim {
    ledger: Ledger,
    pub(super) record: Record,
    /// Renews the lease. When it stops, with the process or with this claim, the lease runs out.
    heartbeat: JoinHandle<()>,
}

impl Claim {
    /// Claims a stored record. `None` means that someone else has changed it since it was read.
    pub(super) async fn take(ledger: &Ledger, mut record: Record) -> Result<Option<Self>, JournalError> {
        record.body.claim = Some(random_id()?);
        Ok(ledger.advance(&mut record, State::Running).await?.then(|| Self::keep_alive(ledger, record)))
    }

    /// Stores a new record as claimed. `None` means that there is one with its id.
    pub(super) async fn create(ledger: &Ledger, mut record: Record) -> Result<Option<Self>, JournalError> {
        record.body.claim = Some(random_id()?);
        record.enter(State::Running, ledger);
        Ok(ledger.store.insert(&record).await?.then(|| Self::keep_alive(ledger, record)))
    }

    fn keep_alive(ledger: &Ledger, record: Record) -> Self {
        let (renewer, id, claim) = (ledger.clone(), record.id.clone(), record.body.claim.clone());
        let heartbeat = tokio::spawn(async move {
            loop {
                tokio::time::sleep(renewer.lease / 4).await;
                if let Err(error) =
                    renewer.update(&id, |stored| is_held(stored, &claim).then_some(State::Running)).await
                {
                    tracing::warn!(%error, id, "a lease could not be renewed");
                }
            }
        });
        Self { ledger: ledger.clone(), record, heartbeat }
    }

    /// Stores how a call ended, and gives what its caller is to be told.
    pub(super) async fn finish(self, result: ToolResult) -> ToolResult {
        let unknown = [ErrorKind::TimedOut, ErrorKind::Cancelled, ErrorKind::OutcomeUnknown];
        if result.error_kind().is_some_and(|kind| unknown.contains(&kind)) {
            let mut record = self.record.clone();
            record.state = State::OutcomeUnknown;
            self.release(State::OutcomeUnknown, &result).await;
            return record.unfinished().into();
        }
        self.release(State::Done, &result).await;
        result
    }

    pub(super) async fn release(self, state: State, result: &ToolResult) {
        let conclude = |stored: &mut Record| {
            is_held(stored, &self.record.body.claim).then(|| {
                stored.body.result = (state == State::Done).then(|| result.clone());
                // A renewal still on its way must not revive the record.
                stored.body.claim = None;
                stored.body.waiting_on = result.pending_id().map(String::from);
                state
            })
        };
        for attempt in 1..=6 {
            match self.ledger.update(&self.record.id, conclude).await {
                Ok(_) => return,
                Err(error) => tracing::error!(%error, id = self.record.id, attempt, "a result could not be stored"),
            }
            tokio::time::sleep(Duration::from_millis(50 << attempt)).await;
        }
    }
}

/// A lease that ran out under a live process is taken up again, unless a person has settled the call meanwhile.
fn is_held(stored: &Record, claim: &Option<String>) -> bool {
    let is_lapsed = stored.state == if stored.body.is_script { State::Approved } else { State::OutcomeUnknown };
    stored.body.claim == *claim && (stored.state == State::Running || is_lapsed)
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.heartbeat.abort();
    }
}
