//! The rules that one handle carries, and those that come with a request.

use std::sync::Arc;
use std::time::Duration;

use super::approver::Approver;
use super::binding::Binding;
use super::event::CallEvent;
use super::hook::Hook;
use super::recorder::Recorder;
use crate::arguments::Rules;
use crate::context::ToolContext;
use crate::middleware::Middleware;
use crate::tool::ToolSpec;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

type VisibilityRule<Ctx> = Arc<dyn Fn(&ToolContext<Ctx>, &ToolSpec) -> bool + Send + Sync>;
type Observer = Arc<dyn Fn(&CallEvent<'_>) + Send + Sync>;

pub(crate) struct Policy<Ctx> {
    pub(super) visibility: Vec<VisibilityRule<Ctx>>,
    pub(super) bindings: Vec<Arc<Binding<Ctx>>>,
    pub(crate) hooks: Vec<Arc<dyn Hook<Ctx>>>,
    pub(crate) middleware: Vec<Arc<dyn Middleware<Ctx>>>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) approver: Option<Arc<dyn Approver<Ctx>>>,
    /// Where calls wait for an approval that no approver gives.
    pub(crate) queue: Option<Arc<dyn Recorder>>,
    pub(crate) settings: Settings,
    pub(super) default_timeout: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) rules: Rules,
    pub(crate) max_result_bytes: usize,
    pub(crate) max_parallel_calls: usize,
    pub(crate) approval_timeout: Duration,
    pub(crate) hides_errors: bool,
    pub(crate) traces_arguments: bool,
    pub(crate) traces_results: bool,
}

/// Ways to get approval that come with a request, attached to its context. They serve after the registries' own.
pub(crate) struct Requester<Ctx> {
    pub(crate) approver: Option<Arc<dyn Approver<Ctx>>>,
    pub(crate) queue: Option<Arc<dyn Recorder>>,
}

impl<Ctx> Policy<Ctx> {
    pub(super) fn new() -> Self {
        let settings = Settings {
            rules: Rules::DEFAULT,
            max_result_bytes: 100 << 10,
            max_parallel_calls: 16,
            approval_timeout: Duration::from_secs(3600),
            hides_errors: false,
            traces_arguments: false,
            traces_results: false,
        };
        Self {
            visibility: Vec::new(),
            bindings: Vec::new(),
            hooks: Vec::new(),
            middleware: Vec::new(),
            observers: Vec::new(),
            approver: None,
            queue: None,
            settings,
            default_timeout: None,
        }
    }

    #[inline]
    pub(crate) fn timeout_of(&self, spec: &ToolSpec) -> Duration {
        spec.timeout().or(self.default_timeout).unwrap_or(DEFAULT_TIMEOUT)
    }
}

impl<Ctx> Clone for Policy<Ctx> {
    fn clone(&self) -> Self {
        Self {
            visibility: self.visibility.clone(),
            bindings: self.bindings.clone(),
            hooks: self.hooks.clone(),
            middleware: self.middleware.clone(),
            observers: self.observers.clone(),
            approver: self.approver.clone(),
            queue: self.queue.clone(),
            ..*self
        }
    }
}
