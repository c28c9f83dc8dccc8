//! Approval that survives a restart, and approved calls that start at most once. Features `sqlite` and `postgres`.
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
mod database;
mod driver;
mod format;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use self::database::Database;
pub use crate::approval::{JournalError, JournalErrorKind, Record};
use crate::approval::{Lifetime, Queue, Tenancy, is_id, millis, now};
pub use crate::stored::record::State;
use crate::{Effect, ToolContext, ToolRegistry, ToolResult};

/// How long a script that could go on is kept from [`Journal::prune`], at the least.
const ABANDONED_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

/// The calls that wait for approval, and what became of them. Cheap to clone.
#[derive(Clone)]
pub struct Journal {
    database: Arc<Database>,
    queue: Queue,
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
    pub const PAGE: usize = database::PAGE;

    /// Opens `sqlite://PATH` or `postgres://…`, creating or upgrading the tables. A new file is private to its owner.
    ///
    /// A PostgreSQL URL may lead to a pooler in transaction mode. It is completed from the `PG…` variables and
    /// `~/.pgpass`, as for `psql`. Once the tables exist, the role needs only to read and write their rows.
    ///
    /// # Errors
    ///
    /// If the database cannot be reached, a later release wrote it, or the URL has a restriction that cannot be honoured.
    pub async fn open(url: &str) -> Result<Self, JournalError> {
        let database = Arc::new(connect::open(url).await?);
        Ok(Self { queue: Queue::new(database.clone()), database })
    }

    /// Sets how long calls queued through this handle wait for a decision. Seven days by default.
    #[must_use]
    pub fn with_expiry(mut self, expiry: Duration) -> Self {
        self.queue.timing.expiry = expiry;
        self
    }

    /// Sets how long a running call's process may be silent before it counts as dead. Ten seconds by default, and at
    /// least a tenth of one. It must be well above the difference between the clocks of the processes.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.queue.timing.lease = lease.max(Duration::from_millis(100));
        self
    }

    /// A handle that lists, reads, changes and prunes only the calls of this [tenant](ToolContext::with_tenant). To
    /// it, any other call does not exist. A registry that is given it queues no other tenant's calls.
    #[must_use]
    pub fn for_tenant(&self, tenant: impl AsRef<str>) -> Self {
        let mut journal = self.clone();
        journal.queue.tenancy = self.queue.tenancy.narrowed_to(tenant.as_ref());
        journal
    }

    /// One record.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        match self.queue.get(id).await? {
            Some(record) => self.with_plan(record).await.map(Some),
            None => Ok(None),
        }
    }

    /// The first page of the calls that wait for approval, or [for a result](Record::awaits_result).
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
        let mut page = Vec::new();
        for record in self.database.list(&self.queue.tenancy, state, after).await? {
            page.push(self.with_plan(record).await?);
        }
        Ok(page)
    }

    /// Approves a pending call. Approving it again changes nothing.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it was denied, has expired or takes a result instead.
    pub async fn approve(&self, id: &str, by: &str) -> Result<Record, JournalError> {
        self.with_plan(self.queue.approve(id, by, None).await?).await
    }

    /// Approves a script's pending call, and with it the rest of its [plan](Record::plan). A call that has no plan is
    /// approved alone.
    ///
    /// The script may then make those calls, once each and in their order. Each still meets every hook. The first call
    /// that differs voids the rest, and denying this call before it starts withdraws them all.
    ///
    /// # Errors
    ///
    /// As for [`approve`](Self::approve), and if the call was approved alone and has since started, or was amended.
    pub async fn approve_plan(&self, id: &str, by: &str) -> Result<Record, JournalError> {
        self.with_plan(self.queue.approve_plan(id, by).await?).await
    }

    /// Approves a pending call with other arguments, which replace all of its own. Bound ones may be left out.
    ///
    /// The record keeps both. When the call is resumed, the new arguments meet every check and hook, and the result's
    /// text tells the model of the change. If they are refused then, the call stays approved until it is denied, so try
    /// them with [`ToolRegistry::check`] first.
    ///
    /// # Errors
    ///
    /// As for [`approve`](Self::approve), and if the call is approved with other arguments already, or these are not an
    /// object or change a bound one.
    pub async fn approve_with(&self, id: &str, by: &str, arguments: Value) -> Result<Record, JournalError> {
        self.with_plan(self.queue.approve(id, by, Some(&arguments)).await?).await
    }

    /// Gives a call to an [`ExternalTool`](crate::ExternalTool) its result, which may be a failure. The call is then
    /// [`State::Approved`], and [`resume`](ToolRegistry::resume) delivers the result through the hooks.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it does not [wait for a result](Record::awaits_result), as when it has one already.
    pub async fn complete(&self, id: &str, by: &str, result: ToolResult) -> Result<Record, JournalError> {
        self.queue.complete(id, by, result).await
    }

    /// Denies a call that has not started. The model is told the reason.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it has started, expired or been completed.
    pub async fn deny(&self, id: &str, by: &str, reason: &str) -> Result<Record, JournalError> {
        self.queue.deny(id, by, reason).await
    }

    /// Says how a call in [`State::OutcomeUnknown`] ended. [`Settlement::Finished`] also closes an external call that was
    /// completed, and whose result cannot be delivered because its tool has changed or gone.
    ///
    /// # Errors
    ///
    /// If there is no such call, or it is in another state.
    pub async fn settle(&self, id: &str, by: &str, settlement: Settlement) -> Result<Record, JournalError> {
        let seen = self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
        let (state, result) = match settlement {
            Settlement::Finished(mut result) => {
                result.set_effect(Effect::Finished);
                (State::Done, Some(result))
            }
            Settlement::RunAgain => (State::Approved, None),
        };
        let mut record = seen.clone();
        record.body.settled_by = Some(by.to_owned());
        record.body.result = result;
        let is_undelivered = record.body.external_result.take().is_some() && seen.state() == State::Approved;
        let may_settle = seen.state() == State::OutcomeUnknown || (is_undelivered && state == State::Done);
        if may_settle && self.queue.advance(&mut record, state).await? {
            return Ok(record);
        }
        Err(JournalError::wrong_state(&self.get(id).await?.unwrap_or(seen), "settled"))
    }

    /// Removes the calls and scripts that have been over for longer than `age`, and says how many.
    /// Whatever still waits for a person or a `resume` stays. The exception is a paused script whose calls have all
    /// been decided: it goes once nobody has resumed it for `age`, and for at least 30 days.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn prune(&self, age: Duration) -> Result<u64, JournalError> {
        self.move_overdue_records_on().await?;
        let over_before = now().saturating_sub(millis(age));
        let abandoned_before = now().saturating_sub(millis(age.max(ABANDONED_AFTER)));
        self.database.prune(&self.queue.tenancy, over_before, abandoned_before).await
    }

    /// For the command, which sees all tenants. It gives five at most.
    pub(crate) async fn ids_starting_with(&self, prefix: &str) -> Result<Vec<String>, JournalError> {
        if !is_id(prefix) {
            return Ok(Vec::new());
        }
        self.database.ids_starting_with(prefix).await
    }

    /// Only a call that waits shows its plan, so no other costs a second query.
    async fn with_plan(&self, record: Record) -> Result<Record, JournalError> {
        match record.state() {
            State::Pending | State::Approved => self.queue.with_plan(record).await,
            _ => Ok(record),
        }
    }

    async fn move_overdue_records_on(&self) -> Result<(), JournalError> {
        let now = now();
        let queue = Queue { tenancy: Tenancy::Any, ..self.queue.clone() };
        loop {
            let overdue = self.database.overdue(now).await?;
            for record in &overdue {
                queue.get(record.id()).await?;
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
    /// Queues in `journal` each call that needs an approval which no approver gives, and records each one that an
    /// approver grants. A call that needs no approval never touches the database, unless the script that makes it
    /// has paused, fails, or continues one that failed.
    #[must_use]
    pub fn with_journal(self, journal: Journal) -> Self {
        self.with_policy(|policy| policy.queue = Some(Arc::new(journal.queue)))
    }

    /// Runs an approved call, or gives the result that it had. The context's principal and tenant must be those that
    /// made it.
    ///
    /// Resuming is calling again. Resume on the registry that was first called, and the call takes the same way, through
    /// `call_tool` and merges too, and meets every filter, check and hook on it. Only nobody is asked to approve it.
    /// Once claimed, it runs on even if this future is dropped.
    ///
    /// For a call that a script made, this continues the script, so the registry must hold its `run_python` tool.
    /// If `ctx` is cancelled, the script stops at its next request to the host, and can be resumed again.
    pub async fn resume(&self, ctx: &ToolContext<Ctx>, id: &str) -> ToolResult {
        crate::approval::resume(self, ctx, id, Lifetime::Detached).await
    }
}
