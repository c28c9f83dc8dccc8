//! The life of a call that waits for approval, over any [`Store`]. The `journal` module gives it a database.
//!
//! Every change of state is one compare-and-swap on one record, so nothing here needs a transaction.

mod claim;
mod error;
mod memory;
mod record;
mod replay;
mod resume;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use self::error::{JournalError, JournalErrorKind};
pub(crate) use self::memory::MemoryStore;
pub(crate) use self::record::{Body, Step, digest, now};
pub use self::record::{Record, State};
pub(crate) use self::replay::{DIVERGED, Halt, Replay, Start};
use crate::registry::{Admission, Gate};
use crate::tool::{Attachment, ToolError};

#[async_trait]
pub(crate) trait Store: Send + Sync + 'static {
    /// Adds a record, unless one has its id or its open key. Says whether it did.
    async fn insert(&self, record: &Record) -> Result<bool, JournalError>;

    async fn get(&self, id: &str) -> Result<Option<Record>, JournalError>;

    async fn get_open(&self, open_key: &str) -> Result<Option<Record>, JournalError>;

    /// Replaces the record whose version is one before this one's. Says whether there was one.
    async fn swap(&self, record: &Record) -> Result<bool, JournalError>;

    /// Removes a script with its steps and calls.
    async fn remove(&self, id: &str) -> Result<(), JournalError>;

    /// Adds or replaces steps by their number, unless the script has been claimed anew since it was read.
    async fn put_steps(&self, script: &Record, steps: &[(usize, Step)]) -> Result<(), JournalError>;

    async fn steps(&self, script_id: &str) -> Result<Vec<Step>, JournalError>;
}

#[derive(Clone)]
pub(crate) struct Ledger {
    store: Arc<dyn Store>,
    pub(crate) expiry: Duration,
    pub(crate) lease: Duration,
}

impl Ledger {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, expiry: Duration::from_secs(7 * 24 * 3600), lease: Duration::from_secs(10) }
    }

    pub(crate) fn behind(gate: &Arc<dyn Gate>) -> Option<&Self> {
        (&**gate as &dyn Any).downcast_ref()
    }

    /// The record as of now: an overdue one is moved on first.
    pub(crate) async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        // Ids are ours, and other text may not even be storable.
        if !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Ok(None);
        }
        loop {
            let Some(mut record) = self.store.get(id).await? else { return Ok(None) };
            let Some(state) = record.state_when_overdue() else { return Ok(Some(record)) };
            if self.advance(&mut record, state).await? {
                return Ok(Some(record));
            }
        }
    }

    /// Stores a record in a new state, unless someone else has changed it since it was read.
    pub(crate) async fn advance(&self, record: &mut Record, state: State) -> Result<bool, JournalError> {
        let mut next = record.clone();
        next.enter(state, self);
        let is_stored = self.store.swap(&next).await?;
        if is_stored {
            *record = next;
        }
        Ok(is_stored)
    }

    /// Applies a change, which gives the next state or declines, until it sticks. Returns the record either way.
    pub(crate) async fn update(
        &self,
        id: &str,
        change: impl Fn(&mut Record) -> Option<State> + Send,
    ) -> Result<Record, JournalError> {
        loop {
            let mut record = self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
            let Some(state) = change(&mut record) else { return Ok(record) };
            if self.advance(&mut record, state).await? {
                return Ok(record);
            }
        }
    }

    /// Records a person's word. Saying the same twice is no error, and the first saying is the one kept.
    pub(crate) async fn decide(&self, id: &str, by: &str, denial: Option<&str>) -> Result<Record, JournalError> {
        let wanted = if denial.is_some() { State::Denied } else { State::Approved };
        let decide = |record: &mut Record| {
            let is_open = record.state == State::Pending || (record.state == State::Approved && denial.is_some());
            (is_open && !record.body.is_script).then(|| {
                record.sign(by, denial);
                wanted
            })
        };
        let record = self.update(id, decide).await?;
        let was_approved = record.decided_by().is_some() && record.state != State::Denied;
        if record.state == wanted || (denial.is_none() && was_approved) {
            return Ok(record);
        }
        Err(JournalError::wrong_state(&record, wanted))
    }

    /// Queues a call, or finds the same call queued already.
    async fn hold(&self, record: Record) -> Result<Record, JournalError> {
        if crate::schema::deeper_than(record.arguments(), 100) {
            return Err(JournalError::storage("the arguments are nested more than 100 levels deep"));
        }
        for _ in 0..8 {
            if self.store.insert(&record).await? {
                return Ok(record);
            }
            let twin = self.store.get_open(record.open_key.as_deref().unwrap_or_default()).await?;
            let id = twin.as_ref().map_or(record.id(), Record::id);
            if let Some(held) = self.get(id).await?.filter(|held| held.open_key.is_some() || held.id == record.id) {
                return Ok(held);
            }
        }
        Err(JournalError::storage("the same call keeps being queued and decided"))
    }
}

#[async_trait]
impl Gate for Ledger {
    async fn admit(&self, admission: Admission<'_>) -> Result<Option<Attachment>, ToolError> {
        if admission.unapproved.is_none() {
            return Ok(None);
        }
        let (spec, arguments) = (admission.call.spec(), admission.call.arguments().to_value());
        let mut record =
            Record::new(record::random_id().map_err(JournalError::for_model)?, spec, arguments, admission.principal);
        record.make_pending(self, "");
        Err(self.hold(record).await.map_err(JournalError::for_model)?.unfinished())
    }
}
