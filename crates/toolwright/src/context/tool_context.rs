//! What a handler, a hook and an approver are told of their caller.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::caller::{Principal, Tenant};
use super::progress::{Progress, ProgressListener};
use super::scope::Scope;

/// Who is calling, with what state, and for how long. Cheap to clone.
///
/// The host makes one for each request; the registry hands the tool a child of it. Clones share their cancellation.
/// Each `with_*` method and [`child`](Self::child) gives a context that ends when this one does, but not the
/// other way round.
///
/// ```
/// use toolwright::ToolContext;
///
/// let ctx = ToolContext::new(vec!["state"]).with_principal("customer-7");
/// let task = ctx.child();
/// ctx.cancel();
/// assert!(task.is_cancelled());
/// assert_eq!(task.principal(), Some("customer-7"));
/// ```
pub struct ToolContext<Ctx = ()> {
    state: Arc<Ctx>,
    pub(crate) scope: Arc<Scope>,
}

pub(crate) struct IdempotencyKey(pub(crate) String);

impl<Ctx> ToolContext<Ctx> {
    /// A context around the application's state, with no principal and no deadline.
    pub fn new(state: Ctx) -> Self {
        Self { state: Arc::new(state), scope: Arc::default() }
    }

    #[inline]
    pub(crate) fn in_scope(&self, scope: Arc<Scope>) -> Self {
        Self { state: self.state.clone(), scope }
    }

    /// A child context that carries a value, for [`Scope::own`] and [`Scope::inherited`] to find by its type.
    pub(crate) fn attach(&self, attachment: impl Any + Send + Sync) -> Self {
        self.in_scope(self.scope.child(Some(Box::new(attachment))))
    }

    /// This context's state, principal and tenant, in a scope from another tree.
    pub(crate) fn grafted_onto(&self, scope: &Arc<Scope>) -> Self {
        let mut grafted = self.in_scope(scope.clone());
        if let Some(principal) = self.principal() {
            grafted = grafted.with_principal(principal);
        }
        if let Some(tenant) = self.tenant() {
            grafted = grafted.with_tenant(tenant);
        }
        grafted
    }

    /// A context that can be cancelled on its own.
    #[must_use]
    pub fn child(&self) -> Self {
        self.in_scope(self.scope.child(None))
    }

    /// Names who is calling. Hooks see it, and an approval is bound to it.
    #[must_use]
    pub fn with_principal(self, principal: impl Into<String>) -> Self {
        self.attach(Principal(principal.into()))
    }

    /// Names the organisation that the caller belongs to. Waiting calls and cached results are kept apart by it, so
    /// two tenants may have principals of the same name.
    #[must_use]
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        self.attach(Tenant(tenant.into()))
    }

    /// Gives all calls made with the context this long together, from now.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.in_scope(self.scope.timed(timeout))
    }

    /// Listens to the progress that tools report. The listener must not block.
    #[must_use]
    pub fn with_progress(self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.attach(ProgressListener(Box::new(listener)))
    }

    /// The application's state.
    pub fn state(&self) -> &Ctx {
        &self.state
    }

    /// Who is calling.
    pub fn principal(&self) -> Option<&str> {
        self.scope.principal()
    }

    /// The organisation that the caller belongs to.
    pub fn tenant(&self) -> Option<&str> {
        self.scope.tenant()
    }

    /// The id of the call: the model's, or else one that is unique in this process. `None` outside a call.
    pub fn call_id(&self) -> Option<&str> {
        self.scope.call_id()
    }

    /// The id of the call that made this one, such as a script's.
    pub fn parent_call_id(&self) -> Option<&str> {
        self.scope.parent_call_id()
    }

    /// For a call that runs from a journal, its id there. Pass it on to a service that can drop repeats.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.scope.own::<IdempotencyKey>().map(|key| key.0.as_str())
    }

    /// When the call times out. It moves back while an approver is being asked.
    pub fn deadline(&self) -> Option<Instant> {
        self.scope.deadline().map(tokio::time::Instant::into_std)
    }

    /// Cancels every call made with this context, its clones or its children.
    pub fn cancel(&self) {
        self.scope.cancel();
    }

    /// Whether the call was cancelled, dropped or timed out. A long synchronous handler should check this.
    pub fn is_cancelled(&self) -> bool {
        self.scope.stopped().is_some()
    }

    /// Waits until [`is_cancelled`](Self::is_cancelled) holds.
    pub async fn cancelled(&self) {
        tokio::select! {
            () = self.scope.cancelled() => {}
            () = self.scope.expired() => {}
        }
    }

    /// Tells the caller how far the work has come.
    pub fn report_progress(&self, progress: Progress) {
        self.scope.report_progress(progress);
    }
}

impl<Ctx> Clone for ToolContext<Ctx> {
    fn clone(&self) -> Self {
        self.in_scope(self.scope.clone())
    }
}

impl<Ctx: Default> Default for ToolContext<Ctx> {
    fn default() -> Self {
        Self::new(Ctx::default())
    }
}

impl<Ctx> fmt::Debug for ToolContext<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ToolContext")
            .field("principal", &self.principal())
            .field("tenant", &self.tenant())
            .field("call_id", &self.call_id())
            .finish_non_exhaustive()
    }
}
