//! The `with_*` methods. Each changes one handle and leaves its earlier clones alone.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::approver::Approver;
use super::binding::{Binding, is_same_name};
use super::event::CallEvent;
use super::handle::ToolRegistry;
use super::hook::Hook;
use super::policy::Policy;
use crate::context::ToolContext;
use crate::middleware::Middleware;
use crate::tool::ToolSpec;

/// Checking recurses, and must fit a thread's stack.
const DEPTH_CEILING: usize = 256;

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    pub(crate) fn with_policy(mut self, change: impl FnOnce(&mut Policy<Ctx>)) -> Self {
        change(Arc::make_mut(&mut self.policy));
        self
    }

    /// Adds a rule for who may see a tool. To a caller whom any rule refuses, the tool does not exist: it is not
    /// listed, found by a search or declared to a script, and a call to it is [`UnknownTool`](crate::ErrorKind).
    ///
    /// Agents, MCP servers and scripts apply the rules themselves. To list tools yourself, use a [`view`](Self::view).
    /// For scripts and `call_tool`, add the rule before you give the registry to the executor. On the registry that holds
    /// `run_python`, it covers only the tools that are there.
    #[must_use]
    pub fn with_visibility(self, rule: impl Fn(&ToolContext<Ctx>, &ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        self.with_policy(|policy| policy.visibility.push(Arc::new(rule)))
    }

    /// Has the host set the argument of this name, for each tool whose schema lists it at the top level. Case, `_` and
    /// `-` do not count, so `shop_id` also binds `shopId`.
    ///
    /// The parameter is left out of the specs that this handle gives, and a call that supplies it is refused.
    /// Validators, hooks, the journal and the handler all see the value. A waiting call resumes only with a context that
    /// gives the same value, so bind what lasts, such as an account, and not a token or a request's id.
    /// Binding a name again replaces the earlier binding. Like a rule of [visibility](Self::with_visibility), a
    /// binding on the registry that holds `run_python` does not reach the tools that scripts call.
    #[must_use]
    pub fn with_bound_argument(
        self,
        name: impl Into<String>,
        value: impl Fn(&ToolContext<Ctx>) -> Value + Send + Sync + 'static,
    ) -> Self {
        let binding = Binding { name: name.into(), value: Box::new(value) };
        self.with_policy(|policy| {
            policy.bindings.retain(|earlier| !is_same_name(&earlier.name, &binding.name));
            policy.bindings.push(Arc::new(binding));
        })
    }

    /// Adds [middleware](crate::middleware) around each handler. The first one added is the outermost.
    #[must_use]
    pub fn with_middleware(self, middleware: impl Middleware<Ctx>) -> Self {
        self.with_policy(|policy| policy.middleware.push(Arc::new(middleware)))
    }

    /// Adds an observer, which is told once of each call when it ends: also of one that was refused, that waits, or
    /// whose future was dropped. It must not block. If it panics, that is logged, and the call's result stands.
    #[must_use]
    pub fn with_observer(self, observer: impl Fn(&CallEvent<'_>) + Send + Sync + 'static) -> Self {
        self.with_policy(|policy| policy.observers.push(Arc::new(observer)))
    }

    /// Adds a hook.
    #[must_use]
    pub fn with_hook(self, hook: impl Hook<Ctx>) -> Self {
        self.with_policy(|policy| policy.hooks.push(Arc::new(hook)))
    }

    /// Sets who is asked about calls that need approval.
    #[must_use]
    pub fn with_approver(self, approver: impl Approver<Ctx>) -> Self {
        self.with_policy(|policy| policy.approver = Some(Arc::new(approver)))
    }

    /// Sets how long an approver may take before the call counts as deferred. One hour by default.
    #[must_use]
    pub fn with_approval_timeout(self, timeout: Duration) -> Self {
        self.with_policy(|policy| policy.settings.approval_timeout = timeout)
    }

    /// Sets the time-out of tools that have none of their own. 60 seconds by default.
    #[must_use]
    pub fn with_default_timeout(self, timeout: Duration) -> Self {
        self.with_policy(|policy| policy.default_timeout = Some(timeout))
    }

    /// With `false`, slips in arguments are refused rather than mended.
    #[must_use]
    pub fn with_mending(self, mending: bool) -> Self {
        self.with_policy(|policy| policy.settings.rules.mending = mending)
    }

    /// Sets the size limit of a call's arguments. 16 MiB by default.
    #[must_use]
    pub fn with_max_argument_bytes(self, bytes: usize) -> Self {
        self.with_policy(|policy| policy.settings.rules.max_bytes = bytes)
    }

    /// Sets how deeply arguments may nest. 64 levels by default, and never more than 256.
    #[must_use]
    pub fn with_max_argument_depth(self, levels: usize) -> Self {
        self.with_policy(|policy| policy.settings.rules.max_depth = levels.min(DEPTH_CEILING))
    }

    /// Sets where a result's text is cut on its way to a model or an MCP client. 100 KiB by default.
    /// Host code and scripts always get it whole.
    #[must_use]
    pub fn with_max_result_bytes(self, bytes: usize) -> Self {
        self.with_policy(|policy| policy.settings.max_result_bytes = bytes)
    }

    /// Sets how many calls of one [`call_all`](Self::call_all) may overlap. 16 by default, and at least 1.
    #[must_use]
    pub fn with_max_parallel_calls(self, calls: usize) -> Self {
        self.with_policy(|policy| policy.settings.max_parallel_calls = calls.max(1))
    }

    /// With `true`, the text of a handler's error or panic is logged rather than shown to the model.
    /// A [`ToolError`](crate::ToolError) that the handler made is always shown.
    #[must_use]
    pub fn with_hidden_errors(self, hidden: bool) -> Self {
        self.with_policy(|policy| policy.settings.hides_errors = hidden)
    }

    /// With `true`, each call's span records its raw arguments, which may hold secrets.
    #[must_use]
    pub fn with_traced_arguments(self, traced: bool) -> Self {
        self.with_policy(|policy| policy.settings.traces_arguments = traced)
    }

    /// With `true`, the span of each call that succeeds records its result's text, as the hooks left it.
    #[must_use]
    pub fn with_traced_results(self, traced: bool) -> Self {
        self.with_policy(|policy| policy.settings.traces_results = traced)
    }
}
