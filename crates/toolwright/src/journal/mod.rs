//! Approval that survives a restart, and effects that never happen twice. Features `sqlite` and `postgres`.
//!
//! A registry with a [`Journal`] stores each call that needs an approval it cannot get at once. Any process can then
//! approve it, and any can [`resume`](ToolRegistry::resume) it; it runs once, however many do.
//!
//! ```
//! use toolwright::journal::Journal;
//! use toolwright::prelude::*;
//!
//! /// Refund an order.
//! #[tool(tier = Confirm)]
//! async fn refund(cents: u32) -> String {
//!     format!("refunded {cents}")
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let url = format!("sqlite://{}/journal.db", folder.path().display());
//! let journal = Journal::open(&url).await?;
//! let registry = ToolRegistry::new().with_journal(journal.clone());
//! registry.register(RefundTool)?;
//!
//! let ctx = ToolContext::new(()).with_principal("customer-7");
//! let waiting = registry.call(&ctx, ToolCall::new("refund", r#"{"cents": 250}"#)).await;
//! let id = waiting.pending_id().expect("the journal holds the call");
//!
//! journal.approve(id, "supervisor").await?;
//! assert_eq!(registry.resume(&ctx, id).await.text(), "refunded 250");
//! # Ok(()) }
//! ```

mod connect;
mod migrate;
mod sql;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::sql::Database;
pub use crate::ledger::{JournalError, JournalErrorKind, Record, State};
use crate::ledger::{Ledger, now};
use crate::{ToolContext, ToolRegistry, ToolResult};

/// The calls that wait for approval, and what became of them. Cheap to clone.
#[derive(Clone)]
pub struct Journal {
    database: Arc<Database>,
    ledger: Ledger,
}

/// What a person found out about a call whose outcome was unknown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Settlement {
    /// It is over, with this result. Use [`ToolResult::error`] for one that failed and is not to be tried again.
    Finished(ToolResult),
    /// It had no effect. It is approved again, and the next `resume` runs it.
    RunAgain,
}

impl Journal {
    /// The most records that one listing gives.
    pub const PAGE: usize = 1_000;

    /// Opens `sqlite://PATH` or `postgres://…`, creating or upgrading the tables. A new file is private to its owner.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached, or a later release wrote it.
    pub async fn open(url: &str) -> Result<Self, JournalError> {
        let database = Arc::new(connect::open(url).await?);
        Ok(Self { ledger: Ledger::new(database.clone()), database })
    }

    /// Sets how long calls queued through this handle wait for a decision. Seven days by default.
    #[must_use]
    pub fn with_expiry(mut self, expiry: Duration) -> Self {
        self.ledger.expiry = expiry;
        self
    }

    /// Sets how long a running call's process may be silent before it counts as dead. Ten seconds by default, and at
    /// least a tenth of one. It must be well above the difference between the clocks of the processes.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.ledger.lease = lease.max(Duration::from_millis(100));
        self
    }

    /// One record.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        self.ledger.get(id).await
    }

    /// The first page of the calls that wait for a person.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn pending(&self) -> Result<Vec<Record>, JournalError> {
        self.list(State::Pending, None).await
    }

    /// Up to [`PAGE`](Self::PAGE) records in a state, the oldest first. Pass the last of one page to get the next.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn list(&self, state: State, after: Option<&Record>) -> Result<Vec<Record>, JournalError> {
        self.move_overdue_records_on().await?;
        self.database.list(state, after).await
    }

    /// Approves a pending call. Approving it again changes nothing.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it was denied or has expired.
    pub async fn approve(&self, id: &str, by: &str) -> Result<Record, JournalError> {
        self.ledger.decide(id, by, None).await
    }

    /// Denies a call that has not started. The model is told the reason.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it has started or expired.
    pub async fn deny(&self, id: &str, by: &str, reason: &str) -> Result<Record, JournalError> {
        self.ledger.decide(id, by, Some(reason)).await
    }

    /// Says how a call in [`State::OutcomeUnknown`] ended.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it is in another state.
    pub async fn settle(&self, id: &str, by: &str, settlement: Settlement) -> Result<Record, JournalError> {
        let seen = self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
        let (state, result) = match settlement {
            Settlement::Finished(result) => (State::Done, Some(result)),
            Settlement::RunAgain => (State::Approved, None),
        };
        let mut record = seen.clone();
        (record.body.settled_by, record.body.result) = (Some(by.to_owned()), result);
        if seen.state() == State::OutcomeUnknown && self.ledger.advance(&mut record, state).await? {
            return Ok(record);
        }
        Err(JournalError::wrong_state(&self.get(id).await?.unwrap_or(seen), "settled"))
    }

    /// Removes the calls and scripts that have been over for longer than `age`, and says how many.
    /// Whatever still waits for a person or a `resume` stays.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn prune(&self, age: Duration) -> Result<u64, JournalError> {
        self.move_overdue_records_on().await?;
        self.database.prune(now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX))).await
    }

    async fn move_overdue_records_on(&self) -> Result<(), JournalError> {
        let now = now();
        loop {
            let overdue = self.database.overdue(now).await?;
            for record in &overdue {
                self.ledger.get(record.id()).await?;
            }
            if overdue.len() < Self::PAGE {
                return Ok(());
            }
        }
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Journal").finish_non_exhaustive()
    }
}

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Queues in `journal` each call that needs an approval which no approver gives.
    /// A call that needs none never touches the database.
    #[must_use]
    pub fn with_journal(self, journal: Journal) -> Self {
        self.with_policy(|policy| policy.queue = Some(Arc::new(journal.ledger)))
    }

    /// Runs an approved call, or gives the result that it had. The schema, validators and hooks all see it again, and
    /// the context's principal must be the one that made it. Once claimed, it runs on even if this future is dropped.
    ///
    /// For a call that a script made, this continues the script, so the registry must hold its `run_python` tool.
    pub async fn resume(&self, ctx: &ToolContext<Ctx>, id: &str) -> ToolResult {
        match self.policy.queue.as_ref().and_then(Ledger::behind) {
            Some(ledger) => ledger.resume(self, ctx, id, true).await,
            None => ToolResult::error("This registry has no journal to resume the call from."),
        }
    }
}
