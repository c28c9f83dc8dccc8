//! The run step: the middleware and the handler, under the deadline, with panics caught.

use std::pin::pin;

use super::facts::Facts;
use super::in_flight::{CallInFlight, Stage};
use crate::context::{Effect, Scope};
use crate::middleware::{Attempts, Chain, Middleware, Next};
use crate::text::clip_name;
use crate::tool::{Arguments, CheckedCall, ErrorKind, ToolError, ToolResult, ToolSpec, UnusualEnding, run_handler};

/// Fills in `result`.
#[inline]
pub(super) async fn run<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    arguments: &mut Arguments<'_>,
    result: &mut ToolResult,
) {
    if let Some((outermost, spec)) = call.middleware_at(0) {
        return run_middleware(call, outermost, spec, arguments, result).await;
    }
    let ctx = call.handler_ctx();
    let arguments = if call.has_hooks { arguments.lend() } else { arguments.take() };
    if let Some(ending) = run_handler(call.tool, call.entry.slots.as_ref(), ctx, arguments, result).await {
        explain(call, &ctx.scope, ending, result);
    }
}

/// `spec` is the tool's in the registry that has the `outermost` middleware.
#[inline]
async fn run_middleware<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    outermost: &dyn Middleware<Ctx>,
    spec: &ToolSpec,
    arguments: &mut Arguments<'_>,
    result: &mut ToolResult,
) {
    let ctx = call.handler_ctx();
    let explain_attempt = |scope: &Scope, ending, result: &mut ToolResult| explain(call, scope, ending, result);
    let slots = call.entry.slots.as_ref();
    let attempts = Attempts::new(call.tool, &call.entry.spec, slots, &ctx.scope, arguments, &explain_attempt);
    let checked = CheckedCall::new(spec, attempts.arguments);
    let work = async { *result = outermost.around(ctx, &checked, Next::after_outermost(call, &attempts)).await };
    let ending = ctx.scope.run(pin!(work)).await;
    if let Err(stop) = ending {
        *result = call.stopped(Stage::Middleware, stop).into();
    }

    let history = attempts.into_history();
    let effect = history.effect_of(result);
    let is_bare_success = result.details().is_none() && history.last_failure().is_none() && effect == Effect::Finished;
    if !is_bare_success {
        if result.effect() == Effect::NotStarted && effect != Effect::NotStarted {
            correct_refusal(&call.entry.spec, result);
        }
        Facts::of_handler(effect, history.last_failure()).restore(result);
        call.conclude(result);
    }
    // The middleware may have answered for a handler that was never reached.
    if effect != Effect::NotStarted {
        ctx.scope.effect().report(effect);
    }
}

impl<Ctx: Send + Sync + 'static> Chain<Ctx> for CallInFlight<'_, Ctx> {
    #[inline]
    fn middleware_at(&self, position: usize) -> Option<(&dyn Middleware<Ctx>, &ToolSpec)> {
        self.entry.middleware_at(position, &self.registry.policy)
    }
}

/// Turns any other way that a handler can end into a result, and gives it its effect.
#[cold]
fn explain<Ctx: Send + Sync + 'static>(
    call: &CallInFlight<'_, Ctx>,
    scope: &Scope,
    ending: UnusualEnding,
    result: &mut ToolResult,
) {
    let effect = scope.effect();
    match ending {
        UnusualEnding::Stopped(stop) => *result = call.stopped_after(effect.get(), Stage::Handler, stop).into(),
        UnusualEnding::Failed(error) => *result = ToolError::from_handler(error, call.hides_errors()).into(),
        UnusualEnding::Returned => {}
    }
    // A handler that passes up a nested call's unknown outcome does not know its own. It did start, though, even if
    // the nested call did not.
    if result.effect() == Effect::Unknown {
        effect.report(Effect::Unknown);
    }
    result.set_effect(effect.get());
    if let Some(error) = result.error_mut() {
        error.pass_up();
    }
    call.conclude(result);
}

/// The middleware has given the refusal of a later attempt. Its words, that the tool did not run, would invite a repeat.
#[cold]
fn correct_refusal(spec: &ToolSpec, result: &mut ToolResult) {
    let Some(error) = result.error_mut() else { return };
    let kind = if error.kind() == ErrorKind::Unavailable { ErrorKind::Failed } else { error.kind() };
    let advice = if spec.has_effects() { " It may have taken effect, so check before calling it again." } else { "" };
    let message = format!(
        "`{}` has run, but its result was lost when a further try could not start.{advice}",
        clip_name(spec.name())
    );
    *error = ToolError::new(kind, message);
}
