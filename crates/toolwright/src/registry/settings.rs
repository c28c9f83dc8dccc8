//! The `with_*` methods. Each changes one handle and leaves its earlier clones alone.

use std::sync::Arc;
use std::time::Duration;

use super::approver::Approver;
use super::handle::ToolRegistry;
use super::hook::Hook;
use super::policy::Policy;

/// Checking recurses, and must fit a thread's stack.
const DEPTH_CEILING: usize = 256;

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    pub(crate) fn with_policy(mut self, change: impl FnOnce(&mut Policy<Ctx>)) -> Self {
        change(Arc::make_mut(&mut self.policy));
        self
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
}
