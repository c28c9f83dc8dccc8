//! Carries out one request of a script's. Every outcome is a `ToolResult`, so that all can be recorded alike.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::executor::Sandbox;
use super::protocol::{Call, Raise, Reply, SystemCall};
use crate::ledger::{Halt, Replay};
use crate::registry::{Admission, Gate};
use crate::tool::{Attachment, ErrorKind, Part, Stop, Tier, ToolContext, ToolError, ToolResult};

/// The metadata key for the class of exception, where it is not `ToolError`.
const CLASS: &str = "exception";

pub(super) enum Request {
    Call(Call),
    System(SystemCall),
}

impl Request {
    pub(super) fn to_value(&self) -> Value {
        match self {
            Self::Call(call) => json!(call),
            Self::System(call) => json!(call),
        }
    }
}

/// What the requests of one run share.
pub(super) struct Steps<'a, Ctx> {
    pub(super) sandbox: &'a Sandbox<Ctx>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) replay: Option<Arc<Replay>>,
    pub(super) ctx: ToolContext<Ctx>,
    /// For calls without effects, which need not be waited for once the script has ended.
    pub(super) readers: ToolContext<Ctx>,
}

impl<Ctx: Send + Sync + 'static> Steps<'_, Ctx> {
    /// The name that the host knows a function by.
    pub(super) fn own_name(&self, call: &Call) -> String {
        let tool = self.catalog.0.get(&call.name).filter(|_| !self.sandbox.functions.contains_key(&call.name));
        tool.map_or(call.name.as_str(), |tool| tool.spec.name()).to_owned()
    }

    pub(super) async fn perform(&self, number: usize, request: Request) -> Result<ToolResult, Halt> {
        let result = match request {
            Request::Call(call) => self.call(number, call).await?,
            // Its values may be secrets, so they are read again rather than stored.
            Request::System(call @ SystemCall::Environment) => return Ok(self.system(call).await),
            Request::System(call) if call.has_effects() => {
                self.raw(number, "file", || json!(call), self.system(call.clone())).await?
            }
            Request::System(call) => self.system(call).await,
        };
        // A tool of the script's passed up a pause of its own.
        if result.pending_id().is_some() {
            return Err(Halt::Stop(result));
        }
        self.replay.iter().for_each(|replay| replay.record(number, &result));
        Ok(result)
    }

    async fn call(&self, number: usize, call: Call) -> Result<ToolResult, Halt> {
        if let Some(function) = self.sandbox.functions.get(&call.name) {
            let described = self.replay.as_ref().map(|_| json!({ "args": call.args, "kwargs": call.kwargs }));
            let work = async {
                function.call(call.args, call.kwargs).await.map_err(|error| ToolResult::error(error.to_string()))
            };
            return self
                .raw(number, function.name(), || described.unwrap_or_default(), self.bounded(function.name(), work))
                .await;
        }
        let Some(function) = self.catalog.0.get(&call.name) else {
            return Ok(raised(Raise::new(
                "NameError",
                format!("name '{}' is not defined", crate::text::clip(&call.name, 100)),
            )));
        };
        let ctx = if function.spec.tier() == Tier::Observe { &self.readers } else { &self.ctx };
        match (function.bind(call), &self.replay) {
            (Err(raise), _) => Ok(raised(raise)),
            (Ok(call), Some(replay)) => replay.call_tool(number, &self.sandbox.registry, ctx, call).await,
            (Ok(call), None) => Ok(self.sandbox.registry.call_through(ctx, call, &NeverQueue).await),
        }
    }

    async fn raw(
        &self,
        number: usize,
        name: &str,
        arguments: impl FnOnce() -> Value,
        run: impl Future<Output = ToolResult>,
    ) -> Result<ToolResult, Halt> {
        match &self.replay {
            Some(replay) => Box::pin(replay.call_raw(number, name, arguments(), run)).await,
            None => Ok(run.await),
        }
    }

    async fn system(&self, call: SystemCall) -> ToolResult {
        let grants = self.sandbox.grants.clone();
        let work = async {
            let outcome = tokio::task::spawn_blocking(move || grants.perform(&call)).await;
            outcome.unwrap_or_else(|error| Err(Raise::new("OSError", error.to_string()))).map_err(raised)
        };
        self.bounded("the file operation", work).await
    }

    async fn bounded(&self, name: &str, work: impl Future<Output = Result<Value, ToolResult>>) -> ToolResult {
        let timeout = self.sandbox.settings.function_timeout;
        match self.ctx.scope.call(None, timeout).run(work).await {
            Ok(Ok(value)) => ToolResult::json(&value).unwrap_or_else(|error| ToolResult::error(error.to_string())),
            Ok(Err(failure)) => failure,
            Err(Stop::Panicked(message)) => ToolError::panicked(name, &message).into(),
            Err(Stop::TimedOut) => {
                ToolError::new(ErrorKind::TimedOut, format!("{name} timed out after {timeout:?}")).into()
            }
            Err(Stop::Cancelled) => ToolError::new(ErrorKind::Cancelled, format!("{name} was cancelled")).into(),
        }
    }
}

/// A script that keeps no record cannot be resumed, so its calls must not wait in a journal.
struct NeverQueue;

#[async_trait]
impl Gate for NeverQueue {
    async fn admit(&self, admission: Admission<'_>) -> Result<Option<Attachment>, ToolError> {
        admission.unapproved.map_or(Ok(None), Err)
    }
}

fn raised(raise: Raise) -> ToolResult {
    ToolResult::error(raise.message).with_metadata(CLASS, raise.class)
}

/// What the script gets for a result.
pub(super) fn to_reply(result: ToolResult) -> Reply {
    if result.is_error() {
        return Err(Raise::new(result.metadata(CLASS).and_then(Value::as_str).unwrap_or("ToolError"), result.text()));
    }
    // The protocol is one message a line, and JSON has line breaks only between its tokens.
    let parsed = |text: &str| RawValue::from_string(text.replace(['\n', '\r'], " ")).ok();
    let is_json =
        |text: &str| text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(text).is_ok();
    let direct = match (result.structured(), result.parts()) {
        (Some(json), _) | (None, [Part::Json(json)]) => parsed(json.as_str()),
        (None, parts) if result.is_imported() && parts.iter().all(|part| matches!(part, Part::Text(_))) => {
            let text = result.text();
            if is_json(&text) { parsed(&text) } else { to_raw_value(&text).ok() }
        }
        _ => None,
    };
    let whole = || to_raw_value(&result.into_value()?).map_err(anyhow::Error::from);
    direct.map_or_else(whole, Ok).map_err(|error| Raise::new("ToolError", error.to_string()))
}
