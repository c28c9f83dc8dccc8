//! The one path: find, read, check, validate, decide, run.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tracing::field::{Empty, display};
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, Level, Span};

use super::run::{concluded, handler_result, poll_once, run_in_turn, stop_error, unless_panic};
use super::table::{Entry, Registered, Snapshot};
use super::{Gate, ToolRegistry};
use crate::arguments::{Input, Mend, RawArguments, Refusal, RefusalKind, Rules};
use crate::text::{clip, did_you_mean, quote};
use crate::tool::{Arguments, ErrorKind, Tier, Tool, ToolCall, ToolContext, ToolError, ToolResult};

/// Tools that call tools use the stack, so a cycle must end before that does.
const MAX_NESTING: usize = 16;

pub(super) type Found<'a, Ctx> = (&'a Entry<Ctx>, &'a dyn Tool<Ctx>);

struct Route<'a, Ctx> {
    gate: Option<&'a dyn Gate>,
    /// A tool that the caller has in hand, so that there is nothing to find.
    lent: Option<Found<'a, Ctx>>,
    /// The fast path has had its try.
    was_read_ahead: bool,
}

impl<Ctx> Default for Route<'_, Ctx> {
    fn default() -> Self {
        Self { gate: None, lent: None, was_read_ahead: false }
    }
}

/// Arguments that passed [`ToolRegistry::check`].
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    arguments: Value,
    mends: Vec<Mend>,
}

impl Checked {
    /// The arguments as the handler would get them.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// The slips that were put right.
    pub fn mends(&self) -> &[Mend] {
        &self.mends
    }
}

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Checks a call and, if it passes and is allowed, runs it. A failure is a result too, for the model to act on.
    ///
    /// It takes a [`ToolCall`] or a reference to one. Dropping the future cancels the context that the tool was given.
    ///
    /// # Panics
    ///
    /// If a handler waits and this is not polled on a Tokio runtime with its timer enabled.
    #[inline]
    pub fn call<'a>(
        &'a self,
        ctx: &'a ToolContext<Ctx>,
        call: impl Into<Cow<'a, ToolCall>>,
    ) -> impl Future<Output = ToolResult> + Send {
        let call = call.into();
        // The usual call has nothing to decide, mend or trace. All that others need is boxed, so this future is small.
        async move {
            let tools = self.table.snapshot();
            let mut route = Route::default();
            if let Ok(Some(found)) = catch_unwind(AssertUnwindSafe(|| self.find_unguarded(&tools, ctx, &call))) {
                let (entry, text) = (&found.entry, call.text().unwrap_or_default());
                if let Ok(Some(input)) = catch_unwind(AssertUnwindSafe(|| self.read_ahead(entry, &call))) {
                    let ctx = self.context_for(ctx, entry, &call);
                    let work = || found.tool.execute(&ctx, Arguments::read_ahead(text, input));
                    let outcome = match catch_unwind(AssertUnwindSafe(work)) {
                        Ok(mut work) => match poll_once(work.as_mut()).await {
                            Ok(Poll::Ready(Ok(result))) if !result.is_error() => return result,
                            Ok(Poll::Ready(outcome)) => Ok(outcome),
                            Ok(Poll::Pending) => Box::pin(ctx.scope.run(work)).await,
                            Err(panic) => Err(panic.into()),
                        },
                        Err(panic) => Err(panic.into()),
                    };
                    return handler_result(outcome, &entry.spec, true, self.policy.settings.hides_errors);
                }
                route.was_read_ahead = true;
            }
            drop(tools);
            self.traced(ctx, call, route).await
        }
    }

    /// Finds the tool and checks the arguments as [`call`](Self::call) would, but asks no hook and runs nothing.
    ///
    /// # Errors
    ///
    /// What the model would be told.
    pub fn check<'a>(&self, call: impl Into<Cow<'a, ToolCall>>) -> Result<Checked, ToolError> {
        let (tools, mut call) = (self.table.snapshot(), call.into());
        let (arguments, mends) = unless_panic(|| self.check_slowly(self.find(&tools, &call)?.0, &mut call))?;
        Ok(Checked { arguments, mends })
    }

    /// Makes a call over which `gate` has the last word, in place of any journal.
    pub(crate) async fn call_through(&self, ctx: &ToolContext<Ctx>, call: ToolCall, gate: &dyn Gate) -> ToolResult {
        self.traced(ctx, call.into(), Route { gate: Some(gate), ..Route::default() }).await
    }

    pub(super) async fn call_lent(&self, ctx: &ToolContext<Ctx>, call: ToolCall, tool: Found<'_, Ctx>) -> ToolResult {
        self.traced(ctx, call.into(), Route { lent: Some(tool), ..Route::default() }).await
    }

    fn traced<'a>(
        &'a self,
        ctx: &'a ToolContext<Ctx>,
        call: Cow<'a, ToolCall>,
        route: Route<'a, Ctx>,
    ) -> BoxFuture<'a, ToolResult> {
        if !is_tracing() {
            return Box::pin(self.walk(ctx, call, route));
        }
        let span = tracing::info_span!(
            "tool_call",
            tool = &*clip(&call.name, 128),
            call_id = call.id.as_deref(),
            principal = ctx.principal(),
            arguments = self.policy.settings.traces_arguments.then(|| call.arguments().into_owned()),
            mended = Empty,
            outcome = Empty,
        );
        Box::pin(async move {
            let result = self.walk(ctx, call, route).instrument(span.clone()).await;
            record_outcome(&span, &result);
            result
        })
    }

    async fn walk(&self, caller: &ToolContext<Ctx>, mut call: Cow<'_, ToolCall>, route: Route<'_, Ctx>) -> ToolResult {
        let tools = self.table.snapshot();
        let (entry, tool) = match route.lent.map_or_else(|| unless_panic(|| self.find(&tools, &call)), Ok) {
            Ok(found) => found,
            Err(error) => return concluded(error.into(), self.policy.settings.hides_errors),
        };
        let hides_errors = self.layers(entry).any(|(policy, _)| policy.settings.hides_errors);
        let ctx = self.context_for(caller, entry, &call);
        let (mut arguments, mends) = match unless_panic(|| self.admit(caller, entry, &mut call, route.was_read_ahead)) {
            Ok(checked) => checked,
            Err(error) => return concluded(error.into(), hides_errors),
        };
        let mut result = if route.gate.is_none() && self.has_nothing_to_decide(entry) {
            run_in_turn(&ctx, (entry, tool), arguments, hides_errors).await
        } else {
            let mut result = match Box::pin(self.decide(&ctx, entry, &arguments, route.gate)).await {
                Ok(admitted) => run_in_turn(&admitted, (entry, tool), arguments.lend(), hides_errors).await,
                Err(refusal) => concluded(refusal.into(), hides_errors),
            };
            if self.has_hooks(entry) {
                Box::pin(self.review(&ctx, entry, &arguments, &mut result)).await;
            }
            concluded(result, hides_errors)
        };
        result.add_mends(mends);
        result
    }

    #[inline]
    fn context_for(&self, caller: &ToolContext<Ctx>, entry: &Entry<Ctx>, call: &ToolCall) -> ToolContext<Ctx> {
        caller.in_scope(caller.scope.call(call.id.clone(), self.policy.timeout_of(&entry.spec)))
    }

    #[inline]
    fn has_hooks(&self, entry: &Entry<Ctx>) -> bool {
        self.layers(entry).any(|(policy, _)| !policy.hooks.is_empty())
    }

    #[inline]
    fn has_nothing_to_decide(&self, entry: &Entry<Ctx>) -> bool {
        entry.spec.tier() != Tier::Confirm && !entry.spec.resumable && !self.has_hooks(entry)
    }

    /// The tool, if nothing but its schema stands between this call and its handler.
    #[inline]
    fn find_unguarded<'a>(
        &self,
        tools: &'a Snapshot<Ctx>,
        caller: &ToolContext<Ctx>,
        call: &ToolCall,
    ) -> Option<&'a Registered<Ctx>> {
        let is_unguarded =
            |entry: &Entry<Ctx>| entry.sources.is_empty() && entry.slots.is_none() && self.has_nothing_to_decide(entry);
        let may_start = !call.truncated
            && !is_tracing()
            && caller.scope.stopped().is_none()
            && caller.scope.nesting() < MAX_NESTING;
        tools.get(&call.name).filter(|found| may_start && is_unguarded(&found.entry) && self.shows(found))
    }

    #[inline]
    fn read_ahead(&self, entry: &Entry<Ctx>, call: &ToolCall) -> Option<Input> {
        let is_respelt = call.respelling.as_ref().is_some_and(|respelling| !respelling.keys.is_empty());
        entry.checker.read_in_one_pass(entry.spec.input_type?, call.text().filter(|_| !is_respelt)?, self.rules(entry))
    }

    #[inline]
    fn find<'a>(&self, tools: &'a Snapshot<Ctx>, call: &ToolCall) -> Result<Found<'a, Ctx>, ToolError> {
        // Even the name of a call that was cut off may be only the start of one.
        if call.truncated {
            return Err(ToolError::refused(Refusal::cut_off(&call.name)));
        }
        let found = tools.get(&call.name).filter(|registered| self.shows(registered));
        found.map(|found| (&found.entry, &*found.tool)).ok_or_else(|| self.unknown_tool(&call.name))
    }

    #[cold]
    fn unknown_tool(&self, name: &str) -> ToolError {
        let entries = self.entries();
        let hint = did_you_mean(name, entries.iter().map(|entry| entry.spec().name()));
        let refusal = Refusal::whole(RefusalKind::Invalid, &format!("There is no tool named {}.{hint}", quote(name)));
        ToolError::new(ErrorKind::UnknownTool, refusal.message).with_problems(refusal.problems)
    }

    /// The strictest rules of the registries that the tool passes through.
    #[inline]
    fn rules(&self, entry: &Entry<Ctx>) -> Rules {
        entry.sources.iter().map(|(policy, _)| policy.settings.rules).fold(self.policy.settings.rules, |a, b| Rules {
            max_bytes: a.max_bytes.min(b.max_bytes),
            max_depth: a.max_depth.min(b.max_depth),
            mending: a.mending && b.mending,
        })
    }

    #[inline]
    fn admit<'a>(
        &self,
        caller: &ToolContext<Ctx>,
        entry: &Entry<Ctx>,
        call: &'a mut Cow<'_, ToolCall>,
        was_read_ahead: bool,
    ) -> Result<(Arguments<'a>, Vec<Mend>), ToolError> {
        if let Some(stop) = caller.scope.stopped() {
            return Err(stop_error(stop, "The call", &entry.spec, false));
        }
        if caller.scope.nesting() >= MAX_NESTING {
            return Err(ToolError::failed(format!("Tool calls are nested more than {MAX_NESTING} deep.")));
        }
        let input = if was_read_ahead { None } else { self.read_ahead(entry, call) };
        let Some(input) = input else {
            return self.check_slowly(entry, call).map(|(value, mends)| (Arguments::from_value(value), mends));
        };
        Ok((Arguments::read_ahead(call.text().unwrap_or_default(), input), Vec::new()))
    }

    fn check_slowly(&self, entry: &Entry<Ctx>, call: &mut Cow<'_, ToolCall>) -> Result<(Value, Vec<Mend>), ToolError> {
        let taken = match call {
            Cow::Owned(ToolCall { arguments: RawArguments::Value(value), .. }) => {
                Some(RawArguments::Value(value.take()))
            }
            _ => None,
        };
        let raw = taken.map_or(Cow::Borrowed(&call.arguments), Cow::Owned);
        let mut rules = self.rules(entry);
        rules.mending &= entry.spec.mending;
        let checked = entry.checker.check(entry.spec.name(), raw, call.respelling.as_deref(), rules);
        let (value, mends) = checked.map_err(ToolError::refused)?;
        for validator in &entry.spec.validators {
            if let Err(error) = validator.validate(&value) {
                return Err(ToolError::refused(Refusal::whole(RefusalKind::Invalid, error.message())));
            }
        }
        Ok((value, mends))
    }
}

#[inline]
fn is_tracing() -> bool {
    LevelFilter::current() >= Level::INFO
}

fn record_outcome(span: &Span, result: &ToolResult) {
    for mend in result.mends() {
        tracing::debug!(parent: span, path = mend.path(), kind = %mend.kind(), "mended");
    }
    span.record("mended", result.mends().len());
    match result.error_kind() {
        Some(kind) => span.record("outcome", display(kind)),
        None => span.record("outcome", "ok"),
    };
}
