//! A server's tool as one of ours.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};

use super::connection::{Listener, describe};
use super::supervisor::Server;
use crate::context::{Effect, ToolContext};
use crate::mcp::content::import;
use crate::mcp::lines::is_unreadable_reply;
use crate::tool::{Arguments, ErrorKind, Tool, ToolError, ToolResult, ToolSpec};

/// How long a call waits for a server that is being restarted.
const RESTART_TIME: Duration = Duration::from_secs(10);

pub(super) struct RemoteTool {
    pub(super) server: Arc<Server>,
    /// Its name at the server.
    pub(super) name: String,
    pub(super) spec: ToolSpec,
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
        let upstream = &self.server.upstream;
        let (peer, listener) = self.server.connected(RESTART_TIME).await.map_err(|reason| {
            ToolError::failed(format!("The server {} is down, so the call was not sent: {reason}", upstream.name()))
        })?;
        let request = CallToolRequest::new(CallToolRequestParams::new(self.name.clone()).with_arguments(args.parse()?));

        let result = match send(&peer, listener, request, ToolContext::new(()).in_scope(ctx.scope.clone())).await {
            Ok(ServerResult::InputRequiredResult(_)) => {
                ToolResult::error("The server wants further input, which is not supported.")
            }
            Ok(ServerResult::CreateTaskResult(_)) => {
                return Ok(self.unanswered("The server has started a task, whose result cannot be fetched"));
            }
            Ok(result) => import(&serde_json::to_value(result)?, |text| upstream.redact(text)),
            Err(ServiceError::McpError(error)) if is_unreadable_reply(&error) => {
                let cause = upstream.redact(&error.message);
                return Ok(self.unanswered(&format!("The reply of the server {} was lost ({cause})", upstream.name())));
            }
            Err(error @ ServiceError::McpError(_)) => {
                let cause = upstream.redact(&describe(&error));
                ToolResult::error(format!("The server {} answered with an error: {cause}", upstream.name()))
            }
            Err(error) => return Ok(self.lost(&error).await),
        };
        effect.report(Effect::Finished);
        Ok(result)
    }
}

impl RemoteTool {
    async fn lost(&self, error: &ServiceError) -> ToolResult {
        let upstream = &self.server.upstream;
        if matches!(error, ServiceError::TransportSend(_)) {
            self.server.suspect.notify_one();
        }
        let cause = self.server.cause_of_death().await.unwrap_or_else(|| upstream.redact(&describe(error)));
        self.unanswered(&format!("The server {} was lost during the call ({cause})", upstream.name()))
    }

    /// The result of a call that may have reached the server, and whose answer never came or could not be read.
    fn unanswered(&self, what_happened: &str) -> ToolResult {
        let message = format!("{what_happened}. The call was not sent again");
        let error = if self.spec.has_effects() {
            ToolError::new(ErrorKind::OutcomeUnknown, format!("{message}, and it may have taken effect."))
        } else {
            ToolError::failed(format!("{message}."))
        };
        error.with_effect(Effect::Unknown).into()
    }
}

async fn send(
    peer: &Peer<RoleClient>,
    listener: Arc<Listener>,
    request: CallToolRequest,
    ctx: ToolContext,
) -> Result<ServerResult, ServiceError> {
    let mut calls = listener.calls.lock().await;
    ctx.scope.effect().report(Effect::Unknown);
    let handle = peer
        .send_cancellable_request(ClientRequest::CallToolRequest(request), PeerRequestOptions::no_options())
        .await?;
    calls.insert(handle.progress_token.clone(), ctx);
    drop(calls);
    let mut call = InFlight { handle: Some(handle), listener };
    let Some(handle) = &mut call.handle else { return Err(ServiceError::TransportClosed) };
    let outcome = (&mut handle.rx).await.unwrap_or(Err(ServiceError::TransportClosed));
    // Progress that came just before the result is handed over by tasks of its own.
    tokio::task::yield_now().await;
    call.listener.calls.lock().await.remove(&handle.progress_token);
    call.handle = None;
    outcome
}

/// Tells the server when a call is given up.
struct InFlight {
    handle: Option<RequestHandle<RoleClient>>,
    listener: Arc<Listener>,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.handle.take(), tokio::runtime::Handle::try_current()) {
            let listener = self.listener.clone();
            runtime.spawn(async move {
                listener.calls.lock().await.remove(&handle.progress_token);
                let _ = tokio::time::timeout(Duration::from_secs(5), handle.cancel(None)).await;
            });
        }
    }
}
