//! The one value that the steps of a call share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use super::entrance::{Entrance, choose_queue};
use crate::context::{Effect, Scope, Stop, ToolContext};
use crate::registry::{Candidate, Claim, Entry, Layer, Planner, Recorder, Route, ToolRegistry, Verdict};
use crate::text::{clip, clip_name, panic_message};
use crate::tool::{Arguments, ErrorKind, Tool, ToolCall, ToolError, ToolResult};

/// A tool and its handler.
pub(crate) struct Found<'a, Ctx> {
    pub(super) entry: &'a Entry<Ctx>,
    pub(super) tool: &'a dyn Tool<Ctx>,
}

/// What an entry point knows of a call beyond its name and arguments. The default is a plain call.
pub(crate) struct Origin<'a, Ctx> {
    /// Keeps the call's record in place of the queue. A script's calls have one, and so does a resumed call.
    pub(crate) recorder: Option<&'a dyn Recorder>,
    /// Present if a script makes the call.
    pub(crate) planner: Option<&'a dyn Planner>,
    /// The call that passed this one on.
    pub(crate) entrance: Option<&'a Entrance>,
    /// A tool that is in no table.
    pub(crate) unregistered: Option<&'a Found<'a, Ctx>>,
    /// Where the observe step wants the call's scope, which tells it how far a dropped call got.
    pub(crate) observed_scope: Option<&'a OnceLock<Arc<Scope>>>,
}

impl<Ctx> Default for Origin<'_, Ctx> {
    #[inline]
    fn default() -> Self {
        Self { recorder: None, planner: None, entrance: None, unregistered: None, observed_scope: None }
    }
}

/// A call whose tool has been found.
pub(super) struct CallInFlight<'a, Ctx> {
    pub(super) registry: &'a ToolRegistry<Ctx>,
    pub(super) entry: &'a Entry<Ctx>,
    pub(super) tool: &'a dyn Tool<Ctx>,
    pub(super) origin: &'a Origin<'a, Ctx>,
    /// The call's own context, a child of its caller's. Hooks and approvers get this one.
    pub(super) ctx: ToolContext<Ctx>,
    pub(super) has_hooks: bool,
    /// Set by the decide step, if the call needs approval.
    pub(super) verdict: Verdict,
    /// Set by the claim step, unless it had nothing to do.
    pub(super) admission: Option<Box<Admission<Ctx>>>,
}

pub(super) struct Admission<Ctx> {
    /// The call's context, with what the claim step has attached for the handler.
    pub(super) handler_ctx: ToolContext<Ctx>,
    pub(super) claim: Option<Box<dyn Claim>>,
}

impl<Ctx> Drop for Admission<Ctx> {
    /// A claim in the entrance holds a scope that holds the entrance. If the call is dropped before its record step,
    /// nothing else would break that cycle and so release the claim. The record step leaves the entrance empty.
    fn drop(&mut self) {
        if let Some(entrance) = Entrance::of(&self.handler_ctx) {
            entrance.claims().clear();
        }
    }
}

/// Whose code was running when a call was stopped.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Check,
    HookBefore,
    Approver,
    Middleware,
    Handler,
    HookAfter,
}

impl<'a, Ctx: Send + Sync + 'static> CallInFlight<'a, Ctx> {
    #[inline]
    pub(super) fn new(
        registry: &'a ToolRegistry<Ctx>,
        Found { entry, tool }: Found<'a, Ctx>,
        origin: &'a Origin<'a, Ctx>,
        caller: &ToolContext<Ctx>,
        request: &ToolCall,
    ) -> Self {
        let timeout = registry.policy.timeout_of(&entry.spec);
        let ctx = caller.in_scope(caller.scope.call(&request.name, request.id.clone(), timeout));
        if let Some(observed_scope) = origin.observed_scope {
            observed_scope.get_or_init(|| ctx.scope.clone());
        }
        let has_hooks = entry.any_layer(&registry.policy, |policy| !policy.hooks.is_empty());
        Self { registry, entry, tool, origin, ctx, has_hooks, verdict: Verdict::Allowed, admission: None }
    }

    /// The registries whose rules bind the call, the innermost first.
    #[inline]
    pub(super) fn layers(&self) -> impl DoubleEndedIterator<Item = Layer<'a, Ctx>> + use<'a, Ctx> {
        self.entry.layers(&self.registry.policy)
    }

    #[inline]
    pub(super) fn layer(&self, number: usize) -> Layer<'a, Ctx> {
        self.entry.layer(number, &self.registry.policy)
    }

    #[inline]
    pub(super) fn handler_ctx(&self) -> &ToolContext<Ctx> {
        self.admission.as_ref().map_or(&self.ctx, |admission| &admission.handler_ctx)
    }

    /// Adds what the call's entry point has to tell the model. The hooks then review it with the rest.
    #[inline]
    pub(super) fn add_notice(&self, result: &mut ToolResult) {
        if let Some(notice) = self.origin.recorder.and_then(Recorder::notice) {
            result.details_mut().notice = Some(notice);
        }
    }

    /// Whoever cuts the text of a call that was passed on knows only the door, and so not this tool's limit.
    #[inline]
    pub(super) fn add_result_limit(&self, result: &mut ToolResult) {
        if let (Some(_), Some(limit)) = (self.origin.entrance, self.entry.spec.max_result_bytes) {
            result.details_mut().max_bytes = Some(limit);
        }
    }

    /// The names of the arguments that the host has bound, sorted.
    pub(super) fn bound_names(&self) -> Vec<String> {
        self.entry
            .bound_parameters(&self.registry.policy)
            .map(|parameters| parameters.bound.clone())
            .unwrap_or_default()
    }

    /// The call as a recorder sees it.
    pub(super) fn candidate<'b>(&'b self, arguments: &'b Arguments<'b>) -> Candidate<'b> {
        let queue = choose_queue(self.registry, Some(self.entry), self.origin.entrance, &self.ctx);
        let layer_with_queue = self.layers().rev().find(|layer| layer.policy.queue.is_some());
        let queued_as = layer_with_queue.map_or(self.entry.spec.name(), |layer| layer.spec.name());
        Candidate {
            spec: &self.entry.spec,
            arguments,
            bound: self.bound_names(),
            scope: &self.ctx.scope,
            queue,
            queued_as,
            route: self.route(queued_as),
        }
    }

    /// Who keeps the call's record: its entry point, or else its queue.
    pub(super) fn recorder<'b>(&'b self, candidate: &Candidate<'b>) -> Option<&'b dyn Recorder> {
        self.origin.recorder.or(candidate.queue.map(Arc::as_ref))
    }

    /// The way that the call came. If it was called as `shop_pay` and `inner_name` is `pay`, the prefix gains `shop_`.
    pub(super) fn route(&self, inner_name: &str) -> Route {
        let name = self.entry.spec.name();
        let mut route = self.origin.entrance.map(|entrance| entrance.route.clone()).unwrap_or_default();
        route.names.push(name.to_owned());
        route.prefix.push_str(name.strip_suffix(inner_name).unwrap_or_default());
        route
    }

    /// The result of a call whose handler was never reached.
    #[cold]
    pub(super) fn refused(&self, refusal: ToolError) -> ToolResult {
        // A queue refuses a call whose twin may have taken effect. To say "not started" would invite a third try.
        let effect = if refusal.effect() == Effect::Unknown { Effect::Unknown } else { Effect::NotStarted };
        let mut result = refusal.with_effect(effect).into();
        self.conclude(&mut result);
        result
    }

    /// The result of a call that ends at the check step.
    #[cold]
    pub(super) fn failed_check(&self, refusal: ToolError) -> ToolResult {
        let mut result = self.refused(refusal);
        self.add_notice(&mut result);
        result
    }

    pub(super) fn hides_errors(&self) -> bool {
        self.entry.any_layer(&self.registry.policy, |policy| policy.settings.hides_errors)
    }

    /// Makes an error fit to leave the pipeline.
    #[inline]
    pub(super) fn conclude(&self, result: &mut ToolResult) {
        if let Some(error) = result.error_mut() {
            error.conclude();
            if self.hides_errors() {
                error.hide_internals();
            }
        }
    }

    /// Words a panic, a time-out or a cancellation, and says what became of the work.
    #[cold]
    pub(super) fn stopped(&self, stage: Stage, stop: Stop) -> ToolError {
        self.stopped_after(self.ctx.scope.effect().get(), stage, stop)
    }

    /// The same for one of several attempts, which has got as far as `effect`.
    #[cold]
    pub(super) fn stopped_after(&self, effect: Effect, stage: Stage, stop: Stop) -> ToolError {
        let (kind, what) = match stop {
            Stop::Panicked(message) => return ToolError::panicked(stage.actor(), &clip(&message, 2000)),
            Stop::TimedOut => (ErrorKind::TimedOut, "timed out"),
            Stop::Cancelled => (ErrorKind::Cancelled, "was cancelled"),
        };
        let consequence = match effect {
            Effect::NotStarted => " The tool did not run.",
            Effect::Finished => " The tool ran, but its result was withheld or lost.",
            Effect::Unknown if self.entry.spec.has_effects() => {
                " Its effect may still happen, so check before calling it again."
            }
            Effect::Unknown => "",
        };
        ToolError::new(kind, format!("The call to `{}` {what}.{consequence}", clip_name(self.entry.spec.name())))
    }
}

impl Stage {
    fn actor(self) -> &'static str {
        match self {
            Self::Check => "A check",
            Self::HookBefore => "A hook",
            Self::Approver => "The approver",
            Self::Middleware => "A middleware",
            Self::Handler => "The tool",
            Self::HookAfter => "A hook, after the call,",
        }
    }
}

/// Filters, validators and `Deserialize` impls are the user's code too.
#[inline]
pub(super) fn unless_panic<T>(step: impl FnOnce() -> Result<T, ToolError>) -> Result<T, ToolError> {
    match catch_unwind(AssertUnwindSafe(step)) {
        Ok(outcome) => outcome,
        Err(panic) => {
            Err(ToolError::panicked(Stage::Check.actor(), panic_message(&*panic)).with_effect(Effect::NotStarted))
        }
    }
}
