//! The life of a call that waits for approval, over any [`Store`]. The `journal` module gives it a database.
//!
//! ```text
//! Pending ─approve→ Approved ─claim→ Running ─→ Done
//!    ├→ Denied          ↑               ├→ OutcomeUnknown ─settle→ Done or Approved
//!    └→ Expired         └─ not started ─┘
//! ```
//!
//! An external call is pending until its result comes, and is then approved, so that resuming it shows the result to the
//! hooks. If it needs approval too, it is pending twice.
//!
//! Every change of state is one compare-and-swap on one record, so nothing here needs a transaction.

mod claim;
mod decision;
mod door;
mod error;
mod id;
mod lease;
mod locate;
mod memory;
mod queue;
mod queueing;
mod record;
mod resent;
mod resume;
mod resumption;
mod route;
mod sender;
mod store;
mod tenancy;
mod wording;

pub(crate) use self::claim::{CallClaim, ScriptClaim, StoredScript};
pub(crate) use self::door::{Door, with_door};
pub use self::error::{JournalError, JournalErrorKind};
pub(crate) use self::id::{is_id, random_id};
pub(crate) use self::locate::{Located, locate};
pub(crate) use self::memory::MemoryStore;
pub(crate) use self::queue::{Owner, Queue};
pub use self::record::Record;
pub(crate) use self::record::{millis, now};
pub(crate) use self::resent::{RequestKey, SentRequest, StartingScripts};
pub(crate) use self::resume::{Lifetime, resume};
pub(crate) use self::resumption::{Resumed, Turn, await_turn, relay, resume_call};
pub(crate) use self::sender::{ClientName, OverHttp, Sender};
pub(crate) use self::store::Store;
pub(crate) use self::tenancy::Tenancy;
pub(crate) use self::wording::unfinished;
