//! Carries out one request of a script's. Every outcome is a `ToolResult`, so that all can be recorded alike.

use std::sync::Arc;

use serde_json::{Value, json};

use super::engines::Flavour;
use super::function::HostFunction;
use super::reply::raised;
use super::request::{Request, stored_system_call};
use super::sandbox::Sandbox;
use crate::context::{Scope, Stop, ToolContext};
use crate::pipeline::Origin;
use crate::python::functions::catalog::Catalog;
use crate::python::protocol::{Call, Raise, SystemCall};
use crate::replay::{self, Halt, NeverWaits, Replay};
use crate::tool::{ErrorKind, ToolError, ToolResult};

/// What the requests of one run share.
pub(super) struct Steps<'a, Ctx> {
    pub(super) sandbox: &'a Sandbox<Ctx>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) flavour: Flavour,
    pub(super) replay: Option<Arc<Replay>>,
    pub(super) ctx: ToolContext<Ctx>,
    /// For calls without effects, which need not be waited for once the script has ended.
    pub(super) readers: ToolContext<Ctx>,
}

impl<'a, Ctx: Send + Sync + 'static> Steps<'a, Ctx> {
    pub(super) fn new(
        sandbox: &'a Sandbox<Ctx>,
        ctx: &ToolContext<Ctx>,
        catalog: Arc<Catalog>,
        flavour: Flavour,
        replay: Option<Replay>,
    ) -> Self {
        let ctx = ctx.child();
        Self { sandbox, catalog, flavour, replay: replay.map(Arc::new), readers: ctx.child(), ctx }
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

    pub(super) async fn perform(&self, number: usize, request: Request) -> Result<ToolResult, Halt> {
        if let Some(replay) = &self.replay {
            replay.halt_if_abandoned()?;
        }
        let mut result = match request {
            Request::Call(call) => self.call(number, call).await?,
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

    async fn call(&self, number: usize, call: Call) -> Result<ToolResult, Halt> {
        if let Some(function) = self.sandbox.functions.get(&call.name) {
            return self.call_function(number, &**function, call).await;
        }
        let Some(tool) = self.catalog.functions.get(&call.name) else {
            let message = format!("name '{}' is not defined", crate::text::clip(&call.name, 100));
            return Ok(raised(Raise::new("NameError", message)));
        };
        let call = match tool.bind(call) {
            Ok(call) => call,
            Err(raise) => return Ok(raised(raise)),
        };
        let registry = &self.sandbox.registry;
        let ctx = if tool.spec.has_effects() { &self.ctx } else { &self.readers };
        match &self.replay {
            // A call that a person has approved is not cancelled when the script ends, even if it only reads.
            Some(replay) if replay::has_record(replay, number).await? => {
                Box::pin(replay::resume_tool(replay, number, registry, &self.ctx)).await
            }
            Some(replay) => replay::call_tool(replay, number, registry, ctx, call).await,
            None => {
                let origin = Origin { recorder: Some(&NeverWaits), ..Origin::default() };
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

    async fn system(&self, number: usize, call: SystemCall) -> Result<ToolResult, Halt> {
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
