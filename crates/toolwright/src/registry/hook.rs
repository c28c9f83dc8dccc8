//! Code that sees each call before it runs, and its result afterwards.

use async_trait::async_trait;

use crate::context::ToolContext;
use crate::tool::{CheckedCall, ToolResult};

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
    ///
    /// A hook changes what is shown, never what happened: the result keeps its [`effect`](ToolResult::effect), and
    /// a call that waits keeps its kind and its id, whatever is put in its place. A journal stores the changed result.
    async fn after(&self, _ctx: &ToolContext<Ctx>, _call: &CheckedCall<'_>, _result: &mut ToolResult) {}

    /// Whether [`before`](Self::before) only decides, and neither counts nor logs. `false` by default.
    ///
    /// A pure hook is also asked about the calls that a rehearsal notes and does not make, so that a
    /// [`Plan`](crate::Plan) leaves out what it would deny. Every hook meets every call that is really made.
    fn is_pure(&self) -> bool {
        false
    }
}

/// A hook's word on a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// No objection. The tool's tier and other hooks still count.
    Continue,
    /// The call needs approval. The approver and the journal are given this reason, and with neither, the model is.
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
