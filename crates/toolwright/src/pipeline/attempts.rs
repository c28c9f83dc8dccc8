//! The run step of a call with middleware, which may start the handler any number of times, but make no effect twice.

use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use super::facts::Facts;
use super::in_flight::{CallInFlight, Stage};
use super::run::run_handler;
use crate::context::{Effect, EffectCell, ToolContext};
use crate::middleware::{Chain, Middleware, Next};
use crate::text::clip;
use crate::tool::{Arguments, CheckedCall, ToolError, ToolResult};

pub(super) async fn run_middleware<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &Arguments<'_>,
    result: &mut ToolResult,
) {
    let ctx = call.handler_ctx();
    let attempts = Attempts { call, arguments, history: Mutex::default() };
    let next = Next::start_of(&attempts);
    let ending = ctx.scope.run(pin!(async { *result = next.run(ctx).await })).await;
    if let Err(stop) = ending {
        *result = call.stopped(Stage::Middleware, stop).into();
    }

    let history = attempts.history.into_inner().unwrap_or_else(PoisonError::into_inner);
    let effect = history.effect_of(result);
    if effect != Effect::NotStarted {
        call.ctx.scope.effect().report(effect);
    }
    Facts::new(effect, history.latest.as_ref()).restore(result);
    call.conclude(result);
}

/// One call's runs of its handler.
struct Attempts<'a, Ctx> {
    call: &'a CallInFlight<'a, Ctx>,
    arguments: &'a Arguments<'a>,
    history: Mutex<History>,
}

/// When a handler that has run may be started again.
#[derive(Clone, Copy, PartialEq)]
enum Restart {
    Freely,
    /// Only if it has reported that its work never began, as a request to a server that is down does.
    IfNothingWasDone,
    /// A door's calls have middleware and records of their own, and may have been claimed although they did not run.
    Never,
}

impl<Ctx> Attempts<'_, Ctx> {
    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn restart(&self) -> Restart {
        let spec = &self.call.entry.spec;
        if spec.handler.door.is_some() {
            Restart::Never
        } else if spec.has_effects() && !spec.is_idempotent() {
            Restart::IfNothingWasDone
        } else {
            Restart::Freely
        }
    }

    /// Counts an attempt as running, or gives what stands in for its result.
    fn begin(&self) -> Result<(), ToolResult> {
        let mut history = self.history();
        if history.allows_start(self.restart()) {
            history.running += 1;
            return Ok(());
        }
        Err(history.latest.clone().unwrap_or_else(|| {
            let tool = clip(self.call.entry.spec.name(), 128);
            let message = format!("`{tool}` was started, and may take effect, so it was not started again.");
            ToolError::failed(message).with_effect(Effect::Unknown).into()
        }))
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Chain<Ctx> for Attempts<'_, Ctx> {
    /// The outermost layer's middleware comes first, and within a layer the one added first.
    fn middleware_at(&self, mut position: usize) -> Option<(&dyn Middleware<Ctx>, CheckedCall<'_>)> {
        for layer in self.call.layers().rev() {
            if let Some(middleware) = layer.policy.middleware.get(position) {
                return Some((&**middleware, CheckedCall::new(layer.spec, self.arguments)));
            }
            position -= layer.policy.middleware.len();
        }
        None
    }

    fn may_start_handler(&self) -> bool {
        self.history().allows_start(self.restart())
    }

    async fn attempt(&self, given: &ToolContext<Ctx>) -> ToolResult {
        // The handler needs what is attached to the call's own scope: a resumed script would start afresh without it.
        let own_scope = &self.call.handler_ctx().scope;
        let ctx = if given.scope.is_within(own_scope) {
            given.in_scope(given.scope.attempt())
        } else {
            given.grafted_onto(&own_scope.attempt())
        };
        if let Err(stand_in) = self.begin() {
            return stand_in;
        }
        let mut attempt = Attempt { attempts: self, effect: ctx.scope.effect(), is_success: false, kept: None };
        let mut result = ToolResult::default();
        run_handler(self.call, &ctx, self.arguments.share(), &mut result).await;

        attempt.is_success = !result.is_error();
        let may_be_needed_again = result.is_error() || self.restart() != Restart::Freely;
        attempt.kept = may_be_needed_again.then(|| result.clone());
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
    fn drop(&mut self) {
        let mut history = self.attempts.history();
        history.running -= 1;
        if self.effect.handler_was_reached() {
            let effect = history.add(self.effect.get(), self.is_success);
            history.latest = self.kept.take();
            // Whoever drops the call reads its effect there.
            self.attempts.call.ctx.scope.effect().report(effect);
        }
    }
}

#[derive(Default)]
struct History {
    running: usize,
    /// Of all the attempts that have ended. `None` until one has reached the handler.
    effect: Option<Effect>,
    /// An attempt has succeeded, so the work is done, whatever became of the others.
    is_done: bool,
    /// The latest result, if it is a failure or may have to stand in for another attempt.
    latest: Option<ToolResult>,
}

impl History {
    fn allows_start(&self, restart: Restart) -> bool {
        match restart {
            Restart::Freely => true,
            _ if self.running > 0 => false,
            Restart::IfNothingWasDone => matches!(self.effect, None | Some(Effect::NotStarted)),
            Restart::Never => self.effect.is_none(),
        }
    }

    /// Adds an attempt that reached the handler, and gives the effect of them all.
    fn add(&mut self, latest: Effect, is_success: bool) -> Effect {
        self.is_done |= is_success && latest == Effect::Finished;
        let any_was = |effect| latest == effect || self.effect == Some(effect);
        let total = if any_was(Effect::Unknown) && !self.is_done {
            Effect::Unknown
        } else if any_was(Effect::Finished) || self.is_done {
            Effect::Finished
        } else {
            Effect::NotStarted
        };
        *self.effect.insert(total)
    }

    /// The effect of a call for which the middleware has given this result.
    fn effect_of(&self, result: &ToolResult) -> Effect {
        match self.effect {
            // The middleware has leaked an attempt.
            _ if self.running > 0 => Effect::Unknown,
            Some(effect @ (Effect::Finished | Effect::Unknown)) => effect,
            // The handler has done nothing. A failure that was made by hand claims to be finished, as any does.
            _ if result.is_error() && result.effect() == Effect::Finished => Effect::NotStarted,
            // The middleware may have done the work itself, so its success must invite no repeat.
            _ => result.effect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::{Finished, NotStarted, Unknown};
    use super::*;

    fn after(attempts: &[(Effect, bool)]) -> History {
        let mut history = History::default();
        for &(effect, is_success) in attempts {
            history.add(effect, is_success);
        }
        history
    }

    #[test]
    fn only_a_success_settles_an_unknown_outcome() {
        assert_eq!(after(&[(Unknown, false), (Finished, false)]).effect, Some(Unknown));
        assert_eq!(after(&[(Unknown, false), (Finished, true), (Unknown, false)]).effect, Some(Finished));
        assert_eq!(after(&[(Finished, false), (NotStarted, false)]).effect, Some(Finished));
    }

    #[test]
    fn a_write_starts_again_only_if_nothing_was_done() {
        let may_restart = |effect, restart| after(&[(effect, false)]).allows_start(restart);
        let verdicts = [NotStarted, Finished, Unknown].map(|effect| may_restart(effect, Restart::IfNothingWasDone));
        assert_eq!(verdicts, [true, false, false]);
        assert!(!may_restart(NotStarted, Restart::Never));
        assert!(!History { running: 1, ..History::default() }.allows_start(Restart::IfNothingWasDone));
    }
}
