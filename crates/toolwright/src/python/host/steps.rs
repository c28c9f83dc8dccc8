//! Carries out one request of a script's. Every outcome is a `ToolResult`, so that all can be recorded alike.

use std::sync::Arc;

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::executor::Sandbox;
use super::function::HostFunction;
use crate::context::{Scope, Stop, ToolContext};
use crate::pipeline::Origin;
use crate::python::functions::catalog::Catalog;
use crate::python::protocol::{Call, FileOperation, Raise, Reply, SystemCall};
use crate::replay::{self, Halt, NeverWaits, Replay};
use crate::stored::step as stored;
use crate::tool::{ErrorKind, Part, ToolError, ToolResult};

/// The metadata key for the class of exception, where it is not `ToolError`.
const CLASS: &str = "exception";

#[derive(Clone)]
pub(crate) enum Request {
    Call(Call),
    System(SystemCall),
}

impl Request {
    /// The request in the stored format, which does not change when the protocol does.
    pub(crate) fn to_stored(&self) -> stored::Request<'_> {
        match self {
            Self::Call(Call { name, args, kwargs }) => stored::Request::Call { name, args, kwargs },
            Self::System(call) => stored_system_call(call),
        }
    }
}

fn stored_system_call(call: &SystemCall) -> stored::Request<'_> {
    use stored::FileOperation as Stored;
    let (path, operation) = match call {
        SystemCall::Environment => return stored::Request::Environment,
        SystemCall::Clock => return stored::Request::Clock,
        SystemCall::File(path, operation) => (path, operation),
    };
    let operation = match *operation {
        FileOperation::Inspect { follows_links } => Stored::Inspect { follows_links },
        FileOperation::Read { is_binary } => Stored::Read { is_binary },
        FileOperation::Write { ref contents, is_binary, appends } => Stored::Write { contents, is_binary, appends },
        FileOperation::List => Stored::List,
        FileOperation::MakeFolder { parents, may_exist } => Stored::MakeFolder { parents, may_exist },
        FileOperation::RemoveFile => Stored::RemoveFile,
        FileOperation::RemoveFolder => Stored::RemoveFolder,
        FileOperation::Rename(ref target) => Stored::Rename(target),
    };
    stored::Request::File(path, operation)
}

/// What the requests of one run share.
pub(crate) struct Steps<'a, Ctx> {
    pub(crate) sandbox: &'a Sandbox<Ctx>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) replay: Option<Arc<Replay>>,
    pub(crate) ctx: ToolContext<Ctx>,
    /// For calls without effects, which need not be waited for once the script has ended.
    pub(crate) readers: ToolContext<Ctx>,
}

impl<'a, Ctx: Send + Sync + 'static> Steps<'a, Ctx> {
    pub(crate) fn new(
        sandbox: &'a Sandbox<Ctx>,
        ctx: &ToolContext<Ctx>,
        catalog: Arc<Catalog>,
        replay: Option<Replay>,
    ) -> Self {
        let ctx = ctx.child();
        Self { sandbox, catalog, replay: replay.map(Arc::new), readers: ctx.child(), ctx }
    }

    /// The name that the host knows a function by.
    pub(crate) fn own_name(&self, call: &Call) -> String {
        let tool = self.catalog.0.get(&call.name).filter(|_| !self.sandbox.functions.contains_key(&call.name));
        tool.map_or(call.name.as_str(), |tool| tool.spec.name()).to_owned()
    }

    /// A host function has no tier, so any may have effects.
    pub(crate) fn has_effects(&self, request: &Request) -> bool {
        match request {
            Request::Call(call) if self.sandbox.functions.contains_key(&call.name) => true,
            Request::Call(call) => self.catalog.0.get(&call.name).is_some_and(|tool| tool.spec.has_effects()),
            Request::System(call) => call.has_effects(),
        }
    }

    pub(crate) async fn perform(&self, number: usize, request: Request) -> Result<ToolResult, Halt> {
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
        let Some(tool) = self.catalog.0.get(&call.name) else {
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
        let scope = self.host_call_scope();
        let work = self.supervised(function.name(), &scope, async {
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
        let scope = self.host_call_scope();
        let work = self.supervised("the file operation", &scope, async {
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

    fn host_call_scope(&self) -> Arc<Scope> {
        self.ctx.scope.call(None, self.sandbox.settings.function_timeout)
    }

    /// Runs work that is no tool's under its time-out, and gives its result an effect.
    async fn supervised(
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

fn raised(raise: Raise) -> ToolResult {
    ToolResult::error(raise.message).with_metadata(CLASS, raise.class)
}

/// What the script gets for a result.
pub(crate) fn to_reply(result: ToolResult) -> Reply {
    if result.is_error() {
        return Err(Raise::new(result.metadata(CLASS).and_then(Value::as_str).unwrap_or("ToolError"), result.text()));
    }
    // The protocol is one message a line, and JSON has line breaks only between its tokens.
    let parsed = |text: &str| RawValue::from_string(text.replace(['\n', '\r'], " ")).ok();
    let is_json =
        |text: &str| text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(text).is_ok();
    let direct = match (result.structured(), result.parts()) {
        (Some(json), _) | (None, [Part::Json(json)]) => parsed(json.as_str()),
        (None, parts) if result.text_may_be_json() && parts.iter().all(|part| matches!(part, Part::Text(_))) => {
            let text = result.text();
            if is_json(&text) { parsed(&text) } else { to_raw_value(&text).ok() }
        }
        _ => None,
    };
    let whole = || to_raw_value(&result.into_value()?).map_err(anyhow::Error::from);
    direct.map_or_else(whole, Ok).map_err(|error| Raise::new("ToolError", error.to_string()))
}
