//! Whoever answers while a call waits for approval.

use async_trait::async_trait;

use crate::context::ToolContext;
use crate::tool::CheckedCall;

/// Answers, while the call waits, for tools of tier [`Confirm`](crate::Tier::Confirm) and calls that a hook asks
/// about. No deadline counts the wait.
///
/// ```
/// use toolwright::prelude::*;
///
/// struct StaffOnly;
///
/// #[async_trait]
/// impl Approver for StaffOnly {
///     async fn approve(&self, ctx: &ToolContext, _call: &CheckedCall<'_>) -> Approval {
///         if ctx.principal() == Some("staff") { Approval::Granted } else { Approval::Deferred }
///     }
/// }
///
/// let registry = ToolRegistry::new().with_approver(StaffOnly);
/// ```
#[async_trait]
pub trait Approver<Ctx: Send + Sync + 'static = ()>: Send + Sync + 'static {
    /// Decides on one call.
    async fn approve(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>) -> Approval;

    /// Whether it is shown a script's [plan](CheckedCall::plan), and may answer [`Approval::PlanGranted`]. `false` by
    /// default. Making a plan takes a rehearsal, which makes the script's reads once more.
    ///
    /// Such an approver is not asked about the calls of a plan that has been approved. Any other approver is, and can
    /// still refuse each one. Only the approver of the registry that the script calls is shown a plan, and not that of a
    /// registry which was merged into it.
    fn takes_plans(&self) -> bool {
        false
    }
}

/// An approver's word on a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// It may run.
    Granted,
    /// It may run, and so may the rest of its [plan](CheckedCall::plan). Without a plan, the same as `Granted`.
    PlanGranted,
    /// It must not run. The model is told this reason.
    Refused(String),
    /// As if there were no approver: a journal queues the call, and without one it is not run.
    Deferred,
}

impl Approval {
    /// Makes [`Approval::Refused`].
    pub fn refused(reason: impl Into<String>) -> Self {
        Self::Refused(reason.into())
    }
}
