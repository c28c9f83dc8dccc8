//! The table of tools, its views and merging, and the rules that a handle carries. Calls are made by `pipeline`.

mod approver;
mod binding;
mod entry;
mod event;
mod handle;
mod hook;
mod planner;
mod policy;
mod recorder;
mod settings;
mod table;
mod view;

pub use self::approver::{Approval, Approver};
pub(crate) use self::binding::BoundParameters;
pub(crate) use self::entry::{Entry, Layer};
pub use self::event::CallEvent;
pub use self::handle::{ToolRegistry, ToolRegistryExt};
pub use self::hook::{Decision, Hook};
pub(crate) use self::planner::Planner;
pub(crate) use self::policy::{Policy, Requester, Settings};
pub(crate) use self::recorder::{AN_APPROVER, Candidate, Claim, Permit, Recorder, Route, Verdict};
pub(crate) use self::table::Registered;
pub(crate) use self::view::{Describe, with_description_by_caller};
