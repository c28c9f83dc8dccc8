//! The trait that middleware implements, and its way on to the handler.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::attempts::Attempts;
use crate::context::ToolContext;
use crate::tool::{CheckedCall, ToolResult, ToolSpec};

/// Code around the handler of each call that is allowed to run.
///
/// It may pass the call on, pass it on again, answer it itself, or change the result. It cannot change the arguments,
/// which have been checked and approved, and it cannot make an effect twice: see [`Next::run`].
///
/// It shares the call's deadline, and is dropped when that passes or the call is cancelled. Whatever it returns, the
/// result gets the handler's true [`Effect`](crate::Effect), and a call that waits keeps its id. If the handler did not
/// start, a success counts as finished and a failure as not started.
///
/// ```
/// use std::time::Duration;
/// use toolwright::middleware::{Middleware, Next};
/// use toolwright::prelude::*;
///
/// /// Gives each try two seconds, so that a `Retry` further out has time for another.
/// struct ShortTries;
///
/// #[async_trait]
/// impl Middleware for ShortTries {
///     async fn around(&self, ctx: &ToolContext, _call: &CheckedCall<'_>, next: Next<'_>) -> ToolResult {
///         let result = next.run(&ctx.clone().with_timeout(Duration::from_secs(2))).await;
///         match result.error_kind() {
///             Some(ErrorKind::TimedOut) => ToolError::transient(result.text()).into(),
///             _ => result,
///         }
///     }
/// }
///
/// let registry = ToolRegistry::new().with_middleware(ShortTries);
/// ```
#[async_trait]
pub trait Middleware<Ctx: Send + Sync + 'static = ()>: Send + Sync + 'static {
    /// Gives the call's result, usually by way of `next`.
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult;
}

/// The rest of a call: the middleware further in, and then the handler.
pub struct Next<'a, Ctx = ()> {
    chain: &'a dyn Chain<Ctx>,
    position: usize,
    attempts: &'a Attempts<'a, Ctx>,
    has_run: AtomicBool,
}

/// One call's middleware, which the pipeline provides.
pub(crate) trait Chain<Ctx>: Sync {
    /// The middleware at a position, and the tool's spec in its registry. The outermost is at 0.
    fn middleware_at(&self, position: usize) -> Option<(&dyn Middleware<Ctx>, &ToolSpec)>;
}

impl<'a, Ctx: Send + Sync + 'static> Next<'a, Ctx> {
    pub(crate) fn after_outermost(chain: &'a dyn Chain<Ctx>, attempts: &'a Attempts<'a, Ctx>) -> Self {
        Self { chain, position: 1, attempts, has_run: AtomicBool::new(false) }
    }

    /// Passes the call on. The handler's failure, panic or time-out comes back as a result.
    ///
    /// This may be called more than once. But once a handler with effects has started, it is not started again unless
    /// its tool [is idempotent](crate::ToolSpec::with_idempotent), or the call never ran on its MCP server. The earlier
    /// result stands in for it, or a failure if there is none yet.
    ///
    /// Pass the context that you were given, or one made from it, such as with a shorter time-out. Of any other
    /// context, only the state is used, and the principal and the tenant if it has them.
    #[inline]
    pub async fn run(&self, ctx: &ToolContext<Ctx>) -> ToolResult {
        // A loop of refusals that never waits would keep the deadline from ending it.
        if self.has_run.load(Ordering::Relaxed) {
            tokio::task::yield_now().await;
        }
        self.has_run.store(true, Ordering::Relaxed);

        // What is further in needs the call's own scope. Without it a cache would not know the tenant, and a resumed
        // script would start afresh.
        let own_scope = self.attempts.scope;
        let grafted = (!ctx.scope.is_within(own_scope)).then(|| ctx.grafted_onto(own_scope));
        let ctx = grafted.as_ref().unwrap_or(ctx);

        let Some((middleware, spec)) = self.chain.middleware_at(self.position) else {
            return self.attempts.attempt(ctx).await;
        };
        let next = Self { position: self.position + 1, has_run: AtomicBool::new(false), ..*self };
        middleware.around(ctx, &CheckedCall::new(spec, self.attempts.arguments), next).await
    }

    /// Whether [`run`](Self::run) would do any work. It would not if an earlier result stands in for the handler, or
    /// if it only delivers a result from outside. There is then nothing to retry, cache or limit.
    pub(super) fn has_work_to_do(&self) -> bool {
        self.attempts.may_start() && !self.attempts.spec.handler.is_external
    }

    /// How many runs of the handler have ended so far.
    pub(super) fn runs(&self) -> usize {
        self.attempts.runs()
    }
}

impl<Ctx> fmt::Debug for Next<'_, Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Next").finish_non_exhaustive()
    }
}
