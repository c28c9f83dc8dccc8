//! Hooks and approvers, and the rules that one handle carries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::Gate;
use crate::arguments::Rules;
use crate::tool::{Arguments, ToolContext, ToolResult, ToolSpec};

/// A call that has passed the schema and the validators.
#[derive(Debug)]
pub struct CheckedCall<'a> {
    pub(super) spec: &'a ToolSpec,
    pub(super) arguments: &'a Arguments<'a>,
}

impl CheckedCall<'_> {
    /// The tool's name.
    pub fn name(&self) -> &str {
        self.spec.name()
    }

    /// The tool's spec.
    pub fn spec(&self) -> &ToolSpec {
        self.spec
    }

    /// The arguments, exactly as the handler gets them.
    pub fn arguments(&self) -> &Arguments<'_> {
        self.arguments
    }
}

/// Sees each checked call before it runs, and its result afterwards.
///
/// Hooks add up: deny beats ask, and ask beats continue. One that panics or outlasts the tool's time-out fails
/// the call.
///
/// ```
/// use toolwright::prelude::*;
///
/// struct ReadOnly;
///
/// #[async_trait]
/// impl Hook for ReadOnly {
///     async fn before(&self, _ctx: &ToolContext, call: &CheckedCall<'_>) -> Decision {
///         if call.spec().tier() == Tier::Observe { Decision::Continue } else { Decision::deny("this is a dry run") }
///     }
/// }
///
/// let registry = ToolRegistry::new().with_hook(ReadOnly);
/// ```
#[async_trait]
pub trait Hook<Ctx: Send + Sync + 'static = ()>: Send + Sync + 'static {
    /// Decides whether the call may run.
    async fn before(&self, _ctx: &ToolContext<Ctx>, _call: &CheckedCall<'_>) -> Decision {
        Decision::Continue
    }

    /// Sees the result of every checked call, refusals included, and may change it. The hook added last goes first.
    async fn after(&self, _ctx: &ToolContext<Ctx>, _call: &CheckedCall<'_>, _result: &mut ToolResult) {}
}

/// A hook's word on a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// No objection. The tool's tier and other hooks still count.
    Continue,
    /// The call needs approval. The model is told this reason if nobody can be asked.
    Ask(String),
    /// The call must not run. The model is told this reason.
    Deny(String),
}

impl Decision {
    /// Makes [`Decision::Ask`].
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::Ask(reason.into())
    }

    /// Makes [`Decision::Deny`].
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }
}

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
}

/// An approver's word on a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// It may run.
    Granted,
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

pub(crate) struct Policy<Ctx> {
    pub(super) hooks: Vec<Arc<dyn Hook<Ctx>>>,
    pub(super) approver: Option<Arc<dyn Approver<Ctx>>>,
    pub(crate) queue: Option<Arc<dyn Gate>>,
    pub(crate) settings: Settings,
    pub(super) default_timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) rules: Rules,
    pub(crate) max_result_bytes: usize,
    pub(super) max_parallel_calls: usize,
    pub(super) approval_timeout: Duration,
    pub(super) hides_errors: bool,
    pub(super) traces_arguments: bool,
}

impl<Ctx> Policy<Ctx> {
    pub(super) fn new() -> Self {
        let settings = Settings {
            rules: Rules { max_bytes: 16 << 20, max_depth: 64, mending: true },
            max_result_bytes: 100 << 10,
            max_parallel_calls: 16,
            approval_timeout: Duration::from_secs(3600),
            hides_errors: false,
            traces_arguments: false,
        };
        Self { hooks: Vec::new(), approver: None, queue: None, settings, default_timeout: None }
    }

    #[inline]
    pub(crate) fn timeout_of(&self, spec: &ToolSpec) -> Duration {
        spec.timeout().or(self.default_timeout).unwrap_or(Duration::from_secs(60))
    }
}

impl<Ctx> Clone for Policy<Ctx> {
    fn clone(&self) -> Self {
        Self { hooks: self.hooks.clone(), approver: self.approver.clone(), queue: self.queue.clone(), ..*self }
    }
}
