//! The handler below all the middleware. It may be asked to run any number of times, and makes no effect twice.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;

use super::history::{History, Restart};
use crate::arguments::Input;
use crate::context::{Effect, EffectCell, Scope, ToolContext};
use crate::sync::lock;
use crate::text::clip_name;
use crate::tool::{Arguments, Tool, ToolError, ToolResult, ToolSpec, UnusualEnding, run_handler};

/// Turns the unusual end of the run in a scope into its result.
type Explain<'a> = &'a (dyn Fn(&Scope, UnusualEnding, &mut ToolResult) + Sync);

/// One call's runs of its handler.
pub(crate) struct Attempts<'a, Ctx> {
    tool: &'a dyn Tool<Ctx>,
    pub(super) spec: &'a ToolSpec,
    slots: Option<&'a Arc<Semaphore>>,
    /// The scope that the handler would have without middleware.
    pub(super) scope: &'a Arc<Scope>,
    pub(crate) arguments: &'a Arguments<'a>,
    explain: Explain<'a>,
    state: Mutex<State>,
}

struct State {
    /// What the check read the arguments into. The first attempt takes it, and any other reads them again.
    input: Option<Input>,
    history: History,
}

impl<'a, Ctx> Attempts<'a, Ctx> {
    #[inline]
    pub(crate) fn new(
        tool: &'a dyn Tool<Ctx>,
        spec: &'a ToolSpec,
        slots: Option<&'a Arc<Semaphore>>,
        scope: &'a Arc<Scope>,
        arguments: &'a mut Arguments<'_>,
        explain: Explain<'a>,
    ) -> Self {
        let state = Mutex::new(State { input: arguments.take_input(), history: History::default() });
        Self { tool, spec, slots, scope, arguments, explain, state }
    }

    #[inline]
    pub(crate) fn into_history(self) -> History {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).history
    }

    #[inline]
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn may_start(&self) -> bool {
        self.state().history.allows_start(Restart::of(self.spec))
    }

    /// How many attempts have reached the handler and ended.
    pub(super) fn runs(&self) -> usize {
        self.state().history.runs
    }

    /// What an attempt gives that may not start.
    #[cold]
    fn stand_in(&self) -> ToolResult {
        self.state().history.last_result.clone().unwrap_or_else(|| {
            let tool = clip_name(self.spec.name());
            let message = format!("`{tool}` was started, and may take effect, so it was not started again.");
            ToolError::failed(message).with_effect(Effect::Unknown).into()
        })
    }
}

impl<Ctx: Send + Sync + 'static> Attempts<'_, Ctx> {
    /// Starts the handler if it may be started, and otherwise says how its earlier run went. `ctx` is within the call.
    #[inline]
    pub(super) async fn attempt(&self, ctx: &ToolContext<Ctx>) -> ToolResult {
        let restart = Restart::of(self.spec);
        let input = {
            let mut state = self.state();
            if !state.history.allows_start(restart) {
                drop(state);
                return self.stand_in();
            }
            state.history.begun += 1;
            state.input.take()
        };

        // In a scope of its own, an attempt that is cut short is cancelled, and the call is not.
        let ctx = ctx.in_scope(ctx.scope.attempt());
        let mut attempt = Attempt { attempts: self, effect: ctx.scope.effect(), is_success: false, kept: None };
        let mut result = ToolResult::default();
        if let Some(ending) = run_handler(self.tool, self.slots, &ctx, self.arguments.share(input), &mut result).await {
            (self.explain)(&ctx.scope, ending, &mut result);
        }
        attempt.is_success = !result.is_error();
        if result.is_error() || restart != Restart::Freely {
            attempt.kept = Some(result.clone());
        }
        result
    }
}

/// An attempt that is running. It enters the history however it ends, since middleware may drop it.
struct Attempt<'a, Ctx> {
    attempts: &'a Attempts<'a, Ctx>,
    effect: &'a EffectCell,
    is_success: bool,
    kept: Option<ToolResult>,
}

impl<Ctx> Drop for Attempt<'_, Ctx> {
    #[inline]
    fn drop(&mut self) {
        let history = &mut self.attempts.state().history;
        history.ended += 1;
        if self.effect.handler_was_reached() {
            history.add_run(self.effect.get(), self.is_success);
            history.last_result = self.kept.take();
            // Whoever drops the call reads its effect there.
            self.attempts.scope.effect().report(history.effect());
        }
    }
}
