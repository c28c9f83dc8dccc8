//! The table of tools, its views and merging, and the rules that a handle carries. Calls are made by `pipeline`.

mod approver;
mod entry;
mod handle;
mod hook;
mod policy;
mod recorder;
mod settings;
mod table;

pub use self::approver::{Approval, Approver};
pub(crate) use self::entry::{Entry, Layer};
pub use self::handle::{ToolRegistry, ToolRegistryExt};
pub use self::hook::{CheckedCall, Decision, Hook};
pub(crate) use self::policy::Requester;
pub(crate) use self::recorder::{Candidate, Claim, Permit, Recorder, Route, Verdict};
pub(crate) use self::table::Snapshot;
