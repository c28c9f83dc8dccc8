//! The one path: find, read, check, validate, decide, run.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tracing::field::{Empty, display};
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, Level, Span};

use super::table::{Entry, Snapshot};
use super::{Gate, ToolRegistry};
use crate::check::{Rules, cut_off, refusal};
use crate::text::{clip, did_you_mean, panic_message, quote};
use crate::tool::{
    Arguments, ErrorKind, Mend, RawArguments, Stop, Tier, Tool, ToolCall, ToolContext, ToolError, ToolResult, ToolSpec,
};

/// Tools that call tools use the stack, so a cycle must end before that does.
const MAX_NESTING: usize = 16;

type Found<'a, Ctx> = (&'a Entry<Ctx>, &'a dyn Tool<Ctx>);

struct Route<'a, Ctx> {
    gate: Option<&'a dyn Gate>,
    /// A tool that the caller has in hand, so that there is nothing to find.
    lent: Option<Found<'a, Ctx>>,
    is_traced: bool,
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
    #[inline]
    pub fn call<'a>(
        &'a self,
        ctx: &'a ToolContext<Ctx>,
        call: impl Into<Cow<'a, ToolCall>>,
    ) -> impl Future<Output = ToolResult> + Send {
        self.walk(ctx, call.into(), Route { gate: None, lent: None, is_traced: false })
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
        self.walk(ctx, call.into(), Route { gate: Some(gate), lent: None, is_traced: false }).await
    }

    pub(super) async fn call_lent(&self, ctx: &ToolContext<Ctx>, call: ToolCall, tool: Found<'_, Ctx>) -> ToolResult {
        self.walk(ctx, call.into(), Route { gate: None, lent: Some(tool), is_traced: false }).await
    }

    /// What few calls need is boxed, so that the future of the usual one stays small.
    async fn walk(&self, caller: &ToolContext<Ctx>, mut call: Cow<'_, ToolCall>, route: Route<'_, Ctx>) -> ToolResult {
        if LevelFilter::current() >= Level::INFO && !route.is_traced {
            return self.walk_in_span(caller, call, route).await;
        }
        let tools = self.table.snapshot();
        let (entry, tool) = match route.lent.map_or_else(|| unless_panic(|| self.find(&tools, &call)), Ok) {
            Ok(found) => found,
            Err(error) => return concluded(error.into(), self.policy.settings.hides_errors),
        };
        let hides_errors = self.layers(entry).any(|(policy, _)| policy.settings.hides_errors);
        let ctx = caller.in_scope(caller.scope.call(call.id.clone(), self.policy.timeout_of(&entry.spec)));
        let (arguments, mends) = match unless_panic(|| self.admit(caller, entry, &mut call)) {
            Ok(checked) => checked,
            Err(error) => return concluded(error.into(), hides_errors),
        };
        let is_plain = route.gate.is_none()
            && entry.spec.tier() != Tier::Confirm
            && entry.slots.is_none()
            && !entry.spec.resumable
            && self.layers(entry).all(|(policy, _)| policy.hooks.is_empty());
        let mut result = if is_plain {
            let outcome = match catch_unwind(AssertUnwindSafe(|| tool.execute(&ctx, arguments))) {
                Ok(work) => ctx.scope.run(work).await,
                Err(panic) => Err(Stop::from(panic)),
            };
            handler_result(outcome, &entry.spec, true, hides_errors)
        } else {
            Box::pin(self.decide_and_run(&ctx, (entry, tool), arguments, route.gate, hides_errors)).await
        };
        result.add_mends(mends);
        result
    }

    fn walk_in_span<'a>(
        &'a self,
        ctx: &'a ToolContext<Ctx>,
        call: Cow<'a, ToolCall>,
        route: Route<'a, Ctx>,
    ) -> BoxFuture<'a, ToolResult> {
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
            let result = self.walk(ctx, call, Route { is_traced: true, ..route }).instrument(span.clone()).await;
            record_outcome(&span, &result);
            result
        })
    }

    #[inline]
    fn find<'a>(&self, tools: &'a Snapshot<Ctx>, call: &ToolCall) -> Result<Found<'a, Ctx>, ToolError> {
        // Even the name of a call that was cut off may be only the start of one.
        if call.truncated {
            return Err(cut_off(&call.name));
        }
        let found = tools.get(&call.name).filter(|registered| self.shows(registered));
        found.map(|found| (&found.entry, &*found.tool)).ok_or_else(|| self.unknown_tool(&call.name))
    }

    #[cold]
    fn unknown_tool(&self, name: &str) -> ToolError {
        let entries = self.entries();
        let hint = did_you_mean(name, entries.iter().map(|entry| entry.spec().name()));
        refusal(ErrorKind::UnknownTool, &format!("There is no tool named {}.{hint}", quote(name)))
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
    ) -> Result<(Arguments<'a>, Vec<Mend>), ToolError> {
        if let Some(stop) = caller.scope.stopped() {
            return Err(stop_error(stop, "The call", &entry.spec, false));
        }
        if caller.scope.nesting() >= MAX_NESTING {
            return Err(ToolError::failed(format!("Tool calls are nested more than {MAX_NESTING} deep.")));
        }
        let respelt = call.respelling.as_ref().is_some_and(|respelling| !respelling.keys.is_empty());
        let input = call
            .text()
            .filter(|_| !respelt)
            .and_then(|text| entry.checker.read_ahead(&entry.spec, text, self.rules(entry)));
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
        entry.checker.check(&entry.spec, raw, call.respelling.as_deref(), self.rules(entry))
    }

    async fn decide_and_run(
        &self,
        ctx: &ToolContext<Ctx>,
        (entry, tool): Found<'_, Ctx>,
        mut arguments: Arguments<'_>,
        gate: Option<&dyn Gate>,
        hides_errors: bool,
    ) -> ToolResult {
        let mut result = match self.decide(ctx, entry, &arguments, gate).await {
            Ok(admitted) => run_in_turn(&admitted, (entry, tool), arguments.lend(), hides_errors).await,
            Err(refusal) => concluded(refusal.into(), hides_errors),
        };
        if self.layers(entry).any(|(policy, _)| !policy.hooks.is_empty()) {
            self.review(ctx, entry, &arguments, &mut result).await;
        }
        concluded(result, hides_errors)
    }
}

/// Runs the handler once the tool's concurrency limit lets it.
async fn run_in_turn<Ctx: Send + Sync + 'static>(
    ctx: &ToolContext<Ctx>,
    (entry, tool): Found<'_, Ctx>,
    arguments: Arguments<'_>,
    hides_errors: bool,
) -> ToolResult {
    let started = AtomicBool::new(false);
    let work = async {
        let mut slot = None;
        if let Some(slots) = &entry.slots {
            ctx.scope.hold_slot(slot.insert(Arc::new(slots.clone().acquire_owned().await?)));
        }
        started.store(true, Ordering::Relaxed);
        tool.execute(ctx, arguments).await
    };
    let outcome = match ctx.scope.stopped() {
        Some(stop) => Err(stop),
        None => ctx.scope.run(work).await,
    };
    handler_result(outcome, &entry.spec, started.load(Ordering::Relaxed), hides_errors)
}

#[inline]
fn handler_result(
    outcome: Result<anyhow::Result<ToolResult>, Stop>,
    spec: &ToolSpec,
    started: bool,
    hides_errors: bool,
) -> ToolResult {
    let mut result = match outcome {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => ToolError::from_handler(error, hides_errors).into(),
        Err(stop) => stop_error(stop, "The tool", spec, started).into(),
    };
    if let Some(error) = result.error_mut() {
        error.pass_up();
        error.conclude(hides_errors);
    }
    result
}

fn concluded(mut result: ToolResult, hides_errors: bool) -> ToolResult {
    if let Some(error) = result.error_mut() {
        error.conclude(hides_errors);
    }
    result
}

/// Filters, validators and `Deserialize` impls are the user's code too.
#[inline]
fn unless_panic<T>(step: impl FnOnce() -> Result<T, ToolError>) -> Result<T, ToolError> {
    catch_unwind(AssertUnwindSafe(step))
        .unwrap_or_else(|panic| Err(ToolError::panicked("A check", panic_message(&*panic))))
}

#[cold]
pub(super) fn stop_error(stop: Stop, who: &str, spec: &ToolSpec, started: bool) -> ToolError {
    let (kind, what) = match stop {
        Stop::Panicked(message) => return ToolError::panicked(who, &clip(&message, 2000)),
        Stop::TimedOut => (ErrorKind::TimedOut, "timed out"),
        Stop::Cancelled => (ErrorKind::Cancelled, "was cancelled"),
    };
    let consequence = match spec.tier() {
        _ if !started => " The tool did not run.",
        Tier::Observe => "",
        _ => " Its effect may still happen, so check before calling it again.",
    };
    ToolError::new(kind, format!("The call to `{}` {what}.{consequence}", clip(spec.name(), 128)))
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
