//! A server's tool as one of ours.

use std::sync::Arc;

use async_trait::async_trait;
use jsonschema::Validator;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use serde_json::Value;

use super::call::{Answer, Call};
use super::failure::{Failure, HttpStatus};
use super::import::import;
use super::server::Server;
use crate::context::{Effect, ToolContext};
use crate::text::clip;
use crate::tool::{Arguments, ErrorKind, Part, Tool, ToolError, ToolResult, ToolSpec};

pub(super) struct RemoteTool {
    pub(super) server: Arc<Server>,
    /// Its name at the server.
    pub(super) name: String,
    pub(super) spec: ToolSpec,
    pub(super) output_schema: Option<Validator>,
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for RemoteTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        // Until the request is sent, a time-out or a cancellation leaves nothing in doubt.
        let effect = ctx.scope.effect();
        effect.report(Effect::NotStarted);
        let params = CallToolRequestParams::new(self.name.clone()).with_arguments(args.parse()?);
        let call = Call {
            server: &self.server,
            request: ClientRequest::CallToolRequest(CallToolRequest::new(params)),
            read_only_tool: (!self.spec.has_effects()).then_some(&self.name),
            ctx: ToolContext::new(()).in_scope(ctx.scope.clone()),
        };
        let result = match call.complete().await {
            Ok(Answer::Result(result)) => self.result_from(&result),
            Ok(Answer::Unanswered(cause)) => {
                ToolResult::error(format!("The server {} wants further input, but {cause}.", self.server.name()))
            }
            Err(failure) => self.error_from(failure).await.into(),
        };
        effect.report(result.effect());
        Ok(result)
    }
}

impl RemoteTool {
    fn result_from(&self, answer: &Value) -> ToolResult {
        self.server.offers.note_links(answer["content"].as_array().into_iter().flatten());
        let result = import(answer, &self.server.secrets);
        if result.is_error() {
            return result;
        }
        // The work is done and the data may well serve, so a failure would only invite a repeat.
        let Some(breach) = self.breach_of_output_schema(&answer["structuredContent"]) else { return result };
        tracing::warn!(tool = self.spec.name(), "a result does not match its tool's output schema");
        result.with_part(Part::Text(format!("Warning: this result does not match the tool's output schema{breach}.")))
    }

    /// It quotes no value, so that it holds nothing that a hook would have to redact.
    fn breach_of_output_schema(&self, structured: &Value) -> Option<String> {
        let schema = self.output_schema.as_ref()?;
        if structured.is_null() {
            // The text is then all the data, and a warning added to it would keep a script from parsing it.
            tracing::warn!(tool = self.spec.name(), "a tool has an output schema, and gave no structured content");
            return None;
        }
        let error = schema.validate(structured).err()?;
        let breach = match error.instance_path().as_str() {
            "" => format!(": {}", error.masked()),
            path => format!(" at {path}: {}", error.masked()),
        };
        Some(clip(&breach, 500).into_owned())
    }

    async fn error_from(&self, mut failure: Failure) -> ToolError {
        // How a child ended says more than that its pipe closed.
        if let Failure::Lost(cause) = &mut failure
            && self.server.is_child()
            && let Some(cause_of_death) = self.server.cause_of_death().await
        {
            *cause = cause_of_death;
        }
        let cause = self.server.secrets.hide(&failure.to_string());
        let message = what_happened(&failure, self.server.upstream.name(), &cause);
        let error = match failure.effect() {
            Effect::Unknown if self.spec.has_effects() => ToolError::new(
                ErrorKind::OutcomeUnknown,
                format!("{message}. The call was not sent again, and it may have taken effect."),
            ),
            Effect::Unknown => ToolError::failed(format!("{message}. The call was not sent again.")),
            Effect::NotStarted | Effect::Finished => ToolError::failed(message),
        };
        let error = error.with_effect(failure.effect()).with_transient(failure.is_transient());
        match failure {
            Failure::Status(HttpStatus { retry_after: Some(wait), .. }) => error.with_retry_after(wait),
            _ => error,
        }
    }
}

fn what_happened(failure: &Failure, server: &str, cause: &str) -> String {
    match failure {
        Failure::Down(_) => format!("The server {server} is down, so the call was not sent: {cause}"),
        Failure::NotSent(_) => format!("The call was not sent to the server {server}, so it did not run: {cause}"),
        _ if failure.effect() == Effect::NotStarted => {
            format!("The server {server} refused the call, so it did not run: {cause}")
        }
        Failure::Rpc(_) => format!("The server {server} answered with an error: {cause}"),
        Failure::Status(_) => format!("The server {server} failed during the call ({cause})"),
        Failure::Unreadable(_) => format!("The reply of the server {server} was lost ({cause})"),
        Failure::Lost(_) => format!("The server {server} was lost during the call ({cause})"),
        Failure::Unfinished(_) => format!("The server {server} did not finish the call ({cause})"),
    }
}
