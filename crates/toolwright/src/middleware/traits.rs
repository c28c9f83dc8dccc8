//! The trait that middleware implements, and its way on to the handler.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::context::ToolContext;
use crate::tool::{CheckedCall, ToolResult};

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

/// Lets several registries share one middleware, and with it one limit or one cache.
#[async_trait]
impl<Ctx: Send + Sync + 'static, M: Middleware<Ctx> + ?Sized> Middleware<Ctx> for Arc<M> {
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult {
        M::around(self, ctx, call, next).await
    }
}

/// The rest of a call: the middleware further in, and then the handler.
pub struct Next<'a, Ctx = ()> {
    chain: &'a dyn Chain<Ctx>,
    position: usize,
}

/// One call's middleware and handler, which the pipeline provides.
#[async_trait]
pub(crate) trait Chain<Ctx>: Sync {
    /// The middleware at a position, and the call as it sees it. The outermost is at 0.
    fn middleware_at(&self, position: usize) -> Option<(&dyn Middleware<Ctx>, CheckedCall<'_>)>;

    fn may_start_handler(&self) -> bool;

    /// Starts the handler if it may be started, and otherwise says how its earlier run went.
    async fn attempt(&self, ctx: &ToolContext<Ctx>) -> ToolResult;
}

impl<'a, Ctx: Send + Sync + 'static> Next<'a, Ctx> {
    pub(crate) fn start_of(chain: &'a dyn Chain<Ctx>) -> Self {
        Self { chain, position: 0 }
    }

    /// Passes the call on. The handler's failure, panic or time-out comes back as a result.
    ///
    /// This may be called more than once. But once a handler with effects has started, it is not started again unless
    /// its tool [is idempotent](crate::ToolSpec::with_idempotent). The earlier result stands in for it, or a failure if
    /// there is none yet.
    ///
    /// Pass the context that you were given, or one made from it, such as with a shorter time-out. Of any other
    /// context, the handler gets only the state, the principal and the tenant.
    pub async fn run(&self, ctx: &ToolContext<Ctx>) -> ToolResult {
        match self.chain.middleware_at(self.position) {
            Some((middleware, call)) => {
                let next = Self { chain: self.chain, position: self.position + 1 };
                middleware.around(ctx, &call, next).await
            }
            None => self.chain.attempt(ctx).await,
        }
    }

    /// Whether [`run`](Self::run) would start the handler.
    pub(super) fn may_start_handler(&self) -> bool {
        self.chain.may_start_handler()
    }
}

impl<Ctx> fmt::Debug for Next<'_, Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Next").finish_non_exhaustive()
    }
}
