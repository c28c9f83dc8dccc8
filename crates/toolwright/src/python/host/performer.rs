//! Carries out one request of a script's. Every outcome is a `ToolResult`, so that all can be recorded alike.

use std::sync::Arc;

use serde_json::{Value, json};

use super::describe::Described;
use super::engines::Flavour;
use super::function::HostFunction;
use super::large_results::STORED_RESULT;
use super::planner::StepPlanner;
use super::rehearsal::Rehearsal;
use super::reply::raised;
use super::request::{Request, stored_system_call};
use super::sandbox::Sandbox;
use crate::context::{Effect, Scope, Stop, ToolContext};
use crate::pipeline::Origin;
use crate::python::functions::catalog::{Catalog, Function};
use crate::python::protocol::{Call, Raise, SystemCall};
use crate::replay::{self, Halt, NeverWaits, Replay};
use crate::text::{clip, clip_name};
use crate::tool::{ErrorKind, ToolCall, ToolError, ToolResult};

/// How a request stands to the effects of the failed run that its script continues.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Risk {
    None,
    /// That run made calls to the same tool which no call has matched. This may be one of them, with a new timestamp.
    MayBeARepeat,
    /// That run made the same call, and its outcome is unknown.
    RepeatsUnknown,
}

/// What the requests of one run share.
pub(super) struct Performer<'a, Ctx> {
    pub(super) sandbox: &'a Sandbox<Ctx>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) flavour: Flavour,
    pub(super) replay: Option<Arc<Replay>>,
    /// Present if calls with effects are noted, and not made.
    pub(super) rehearsal: Option<Rehearsal>,
    /// Held while an approver is asked about a call and its plan.
    pub(super) asking: tokio::sync::Mutex<()>,
    pub(super) ctx: ToolContext<Ctx>,
    /// For calls without effects, which need not be waited for once the script has ended.
    pub(super) readers: ToolContext<Ctx>,
}

impl<'a, Ctx: Send + Sync + 'static> Performer<'a, Ctx> {
    pub(super) fn new(
        sandbox: &'a Sandbox<Ctx>,
        ctx: &ToolContext<Ctx>,
        catalog: Arc<Catalog>,
        flavour: Flavour,
        replay: Option<Replay>,
    ) -> Self {
        let ctx = ctx.child();
        let (replay, asking) = (replay.map(Arc::new), tokio::sync::Mutex::new(()));
        Self { sandbox, catalog, flavour, replay, rehearsal: None, asking, readers: ctx.child(), ctx }
    }

    /// The name that the host knows a function by.
    pub(super) fn own_name(&self, call: &Call) -> String {
        let tool = self.catalog.functions.get(&call.name).filter(|_| !self.sandbox.functions.contains_key(&call.name));
        tool.map_or(call.name.as_str(), |tool| tool.spec.name()).to_owned()
    }

    /// A host function has no tier, so any may have effects.
    pub(super) fn has_effects(&self, request: &Request) -> bool {
        match request {
            Request::Call(call) if self.sandbox.functions.contains_key(&call.name) => true,
            Request::Call(call) => self.catalog.functions.get(&call.name).is_some_and(|tool| tool.spec.has_effects()),
            Request::System(call) => call.has_effects(),
        }
    }

    pub(super) async fn perform(&self, number: usize, request: Request, risk: Risk) -> Result<ToolResult, Halt> {
        if let Some(replay) = &self.replay {
            replay.halt_if_abandoned()?;
        }
        if risk == Risk::RepeatsUnknown {
            return Err(Halt::End(self.unknown_repeat(&request)));
        }
        if let Some(rehearsal) = &self.rehearsal {
            return Box::pin(self.rehearse_request(rehearsal, number, request, risk)).await;
        }
        let mut result = match request {
            Request::Call(call) => self.call(number, call, risk).await?,
            // Its values may be secrets, so they are read again rather than stored.
            Request::System(call @ SystemCall::Environment) => return self.system(number, call).await,
            Request::System(call) => self.system(number, call).await?,
        };
        if let Some(id) = result.pending_id() {
            // The tool has passed up a pause of its own, or the script's own call waits to be settled.
            if result.awaits_approval() || self.replay.as_ref().is_some_and(|replay| replay.call_id(number) == id) {
                return Err(Halt::at_open_call(&result));
            }
            // Resuming that id would not continue this script, so to the script this is an error like any other.
            if let Some(error) = result.error_mut() {
                error.clear_pending_id();
            }
        }
        if let Some(replay) = &self.replay {
            if result.is_error() {
                replay.halt_if_abandoned()?;
            }
            replay.record(number, &result);
        }
        Ok(result)
    }

    pub(super) fn describe(&self, request: &Request) -> Result<Described, ToolResult> {
        self.sandbox.describe(&self.ctx, &self.catalog, request)
    }

    fn unknown_repeat(&self, request: &Request) -> ToolError {
        let call = match request {
            Request::Call(call) => format!("call to `{}`", clip_name(&self.own_name(call))),
            Request::System(_) => "change to a file".to_owned(),
        };
        let message = format!(
            "The script was stopped before a {call}. The failed run made the same one, and whether that took effect \
             is not known. Find out, and leave it out of the script if it did."
        );
        ToolError::new(ErrorKind::OutcomeUnknown, message).with_effect(Effect::Unknown)
    }

    /// The result of a call to [`STORED_RESULT`], unless a tool has that name.
    pub(super) fn stored_result(&self, call: &Call) -> Option<ToolResult> {
        let is_built_in = call.name == STORED_RESULT && !self.catalog.functions.contains_key(STORED_RESULT);
        is_built_in.then(|| self.sandbox.large_results.read(&self.ctx.scope, call))
    }

    /// The tool that a call is to, and the call as the registry takes it. The error is the exception that it raises.
    pub(super) fn bind(&self, call: Call) -> Result<(&Function, ToolCall), ToolResult> {
        match self.catalog.functions.get(&call.name) {
            Some(tool) => Ok((tool, tool.bind(call).map_err(raised)?)),
            None => Err(raised(Raise::new("NameError", format!("name '{}' is not defined", clip(&call.name, 100))))),
        }
    }

    async fn call(&self, number: usize, call: Call, risk: Risk) -> Result<ToolResult, Halt> {
        if let Some(function) = self.sandbox.functions.get(&call.name) {
            return self.call_function(number, &**function, call).await;
        }
        if let Some(result) = self.stored_result(&call) {
            return Ok(result);
        }
        let (tool, call) = match self.bind(call) {
            Ok(bound) => bound,
            Err(result) => return Ok(result),
        };
        let planner = StepPlanner { performer: self, number, may_be_a_repeat: risk == Risk::MayBeARepeat };
        let registry = &self.sandbox.registry;
        let ctx = if tool.spec.has_effects() { &self.ctx } else { &self.readers };
        match self.replay.as_ref().filter(|replay| replay.can_pause) {
            // A call that a person has approved is not cancelled when the script ends, even if it only reads.
            Some(replay) if replay::has_record(replay, number).await? => {
                Box::pin(replay::resume_tool(replay, number, registry, &self.ctx)).await
            }
            Some(replay) => replay::call_tool(replay, number, registry, ctx, call, &planner).await,
            None => {
                let origin = Origin { recorder: Some(&NeverWaits), planner: Some(&planner), ..Origin::default() };
                Ok(registry.call_from(origin, ctx, call.into()).await)
            }
        }
    }

    async fn call_function(&self, number: usize, function: &dyn HostFunction, call: Call) -> Result<ToolResult, Halt> {
        let recorded = self.replay.as_ref().map(|replay| (replay, json!({ "args": call.args, "kwargs": call.kwargs })));
        let scope = self.host_call_scope(function.name());
        let work = self.with_timeout(function.name(), &scope, async {
            function.call(call.args, call.kwargs).await.map_err(|error| ToolResult::error(error.to_string()))
        });
        match recorded {
            Some((replay, arguments)) => {
                Box::pin(replay::call_host(replay, number, function.name(), arguments, &scope, work)).await
            }
            None => Ok(work.await),
        }
    }

    pub(super) async fn system(&self, number: usize, call: SystemCall) -> Result<ToolResult, Halt> {
        let replay = self.replay.as_ref().filter(|_| call.has_effects());
        let recorded = replay.map(|replay| (replay, stored_system_call(&call).to_value()));
        let grants = self.sandbox.grants.clone();
        let scope = self.host_call_scope("file");
        let work = self.with_timeout("the file operation", &scope, async {
            let outcome = tokio::task::spawn_blocking(move || grants.perform(&call)).await;
            outcome.unwrap_or_else(|error| Err(Raise::new("OSError", error.to_string()))).map_err(raised)
        });
        match recorded {
            Some((replay, arguments)) => {
                Box::pin(replay::call_host(replay, number, "file", arguments, &scope, work)).await
            }
            None => Ok(work.await),
        }
    }

    fn host_call_scope(&self, name: &str) -> Arc<Scope> {
        self.ctx.scope.call(name, None, self.sandbox.settings.function_timeout)
    }

    /// Runs work that is no tool's under its time-out, and gives its result an effect.
    async fn with_timeout(
        &self,
        name: &str,
        scope: &Scope,
        work: impl Future<Output = Result<Value, ToolResult>>,
    ) -> ToolResult {
        let effect = scope.effect();
        let watched = async {
            effect.handler_started();
            let outcome = work.await;
            effect.handler_returned();
            outcome
        };
        let timeout = self.sandbox.settings.function_timeout;
        let mut result = match scope.run(watched).await {
            Ok(Ok(value)) => ToolResult::json(&value).unwrap_or_else(|error| ToolResult::error(error.to_string())),
            Ok(Err(failure)) => failure,
            Err(Stop::Panicked(message)) => ToolError::panicked(name, &message).into(),
            Err(Stop::TimedOut) => {
                ToolError::new(ErrorKind::TimedOut, format!("{name} timed out after {timeout:?}")).into()
            }
            Err(Stop::Cancelled) => ToolError::new(ErrorKind::Cancelled, format!("{name} was cancelled")).into(),
        };
        result.set_effect(effect.get());
        result
    }
}
