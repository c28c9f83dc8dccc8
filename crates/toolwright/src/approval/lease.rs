//! Keeps a record in the running state for as long as this process works on it.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::error::JournalError;
use super::id::random_id;
use super::queue::Queue;
use super::record::Record;
use crate::stored::record::State;
use crate::tool::ToolResult;

const RELEASE_ATTEMPTS: u32 = 6;

/// If it is dropped, or its process dies, it runs out and the record is moved on by whoever reads it next.
pub(super) struct Lease {
    pub(super) queue: Queue,
    pub(super) record: Record,
    heartbeat: JoinHandle<()>,
}

/// What becomes of a running record.
pub(super) enum Release {
    Done(ToolResult),
    OutcomeUnknown,
    Approved,
    Paused { waiting_on: Option<String> },
    Removed,
}

impl Lease {
    /// Claims a stored record. `None` means that someone else has changed it since it was read.
    pub(super) async fn take(queue: Queue, mut record: Record) -> Result<Option<Self>, JournalError> {
        record.body.claim = Some(random_id()?);
        let is_ours = queue.advance(&mut record, State::Running).await?;
        Ok(is_ours.then(|| Self::keep_alive(queue, record)))
    }

    /// Stores a new record as claimed. `None` means that there is one with its id.
    pub(super) async fn create(queue: Queue, mut record: Record) -> Result<Option<Self>, JournalError> {
        record.body.claim = Some(random_id()?);
        let is_ours = queue.insert(&mut record, State::Running).await?;
        Ok(is_ours.then(|| Self::keep_alive(queue, record)))
    }

    fn keep_alive(queue: Queue, record: Record) -> Self {
        let heartbeat = tokio::spawn(renew(queue.clone(), record.id.clone(), record.body.claim.clone()));
        Self { queue, record, heartbeat }
    }

    /// Tries for some seconds. If the store stays away, the lease runs out, which is the safe side.
    pub(super) async fn release(self, release: Release) {
        for attempt in 1..=RELEASE_ATTEMPTS {
            match self.try_release(&release).await {
                Ok(()) => return,
                Err(error) => tracing::error!(%error, id = self.record.id, attempt, "a result could not be stored"),
            }
            tokio::time::sleep(Duration::from_millis(50 << attempt)).await;
        }
    }

    async fn try_release(&self, release: &Release) -> Result<(), JournalError> {
        loop {
            let Some(mut stored) = self.queue.get(self.record.id()).await? else { return Ok(()) };
            if !is_held(&stored, self.record.body.claim.as_deref()) {
                return Ok(());
            }
            // A renewal still on its way must not revive the record.
            stored.body.claim = None;
            stored.body.waiting_on = None;
            let is_stored = match release {
                Release::Done(result) => {
                    stored.body.result = Some(result.clone());
                    stored.body.external_result = None;
                    self.queue.advance(&mut stored, State::Done).await?
                }
                Release::OutcomeUnknown => self.queue.advance(&mut stored, State::OutcomeUnknown).await?,
                Release::Approved => self.queue.advance(&mut stored, State::Approved).await?,
                Release::Paused { waiting_on } => {
                    stored.body.waiting_on.clone_from(waiting_on);
                    self.queue.advance(&mut stored, State::Paused).await?
                }
                Release::Removed => self.queue.store.remove(&stored).await?,
            };
            if is_stored {
                return Ok(());
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.heartbeat.abort();
    }
}

async fn renew(queue: Queue, id: String, claim: Option<String>) {
    loop {
        tokio::time::sleep(queue.timing.lease / 4).await;
        let keep_running = |stored: &mut Record| is_held(stored, claim.as_deref()).then_some(State::Running);
        if let Err(error) = queue.update(&id, keep_running).await {
            tracing::warn!(%error, id, "a lease could not be renewed");
        }
    }
}

/// A lease that ran out under a live process is taken up again, unless a person has settled the call meanwhile.
fn is_held(stored: &Record, claim: Option<&str>) -> bool {
    let has_lapsed = stored.state == stored.state_without_its_process();
    stored.body.claim.as_deref() == claim && (stored.state == State::Running || has_lapsed)
}
