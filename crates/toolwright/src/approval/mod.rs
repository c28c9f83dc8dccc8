//! The life of a call that waits for approval, over any [`Store`]. The `journal` module gives it a database.
//!
//! ```text
//! Pending ─approve→ Approved ─claim→ Running ─→ Done
//!    ├→ Denied          ↑               ├→ OutcomeUnknown ─settle→ Done or Approved
//!    └→ Expired         └─ not started ─┘
//! ```
//!
//! Every change of state is one compare-and-swap on one record, so nothing here needs a transaction.

mod claim;
mod door;
mod error;
mod id;
mod lease;
mod locate;
mod memory;
mod queue;
mod queueing;
mod record;
mod resume;
mod resumption;
mod route;
mod store;
mod wording;

pub(crate) use self::claim::{CallClaim, Continuation};
pub(crate) use self::door::{Door, with_door};
pub use self::error::{JournalError, JournalErrorKind};
pub(crate) use self::id::random_id;
pub(crate) use self::locate::{Located, locate};
pub(crate) use self::memory::MemoryStore;
pub(crate) use self::queue::{Answer, Owner, Queue};
pub(crate) use self::queueing::ClientName;
pub use self::record::Record;
pub(crate) use self::record::{millis, now};
pub(crate) use self::resume::{Lifetime, resume};
pub(crate) use self::resumption::{Resumed, Turn, await_turn, relay, resume_call};
pub(crate) use self::store::Store;
pub(crate) use self::wording::unfinished;
