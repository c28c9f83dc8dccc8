//! A server's tool as one of ours.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};

use super::connection::{Listener, describe};
use super::supervisor::Server;
use crate::mcp::content::import;
use crate::tool::{Arguments, ErrorKind, Tier, Tool, ToolContext, ToolError, ToolResult, ToolSpec};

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
        let upstream = &self.server.upstream;
        let (peer, listener) = self.server.connected(RESTART_TIME).await.map_err(|reason| {
            ToolError::failed(format!("The server {} is down, so the call was not sent: {reason}", upstream.name()))
        })?;
        let request = CallToolRequest::new(CallToolRequestParams::new(self.name.clone()).with_arguments(args.parse()?));
        let error = match send(&peer, listener, request, ToolContext::new(()).in_scope(ctx.scope.clone())).await {
            Ok(ServerResult::InputRequiredResult(_) | ServerResult::CreateTaskResult(_)) => {
                return Ok(ToolResult::error("The server wants further input or a task, which is not supported."));
            }
            Ok(result) => return Ok(import(&serde_json::to_value(result)?, |text| upstream.redact(text))),
            Err(error) => error,
        };
        let cause = upstream.redact(&describe(&error));
        if matches!(error, ServiceError::McpError(_)) {
            return Ok(ToolResult::error(format!("The server {} answered with an error: {cause}", upstream.name())));
        }
        if matches!(error, ServiceError::TransportSend(_)) {
            self.server.suspect.notify_one();
        }
        let cause = self.server.cause_of_death().await.unwrap_or(cause);
        let lost =
            format!("The server {} was lost during the call ({cause}). The call was not sent again", upstream.name());
        Ok(match self.spec.tier() {
            Tier::Observe => ToolResult::error(format!("{lost}.")),
            _ => ToolError::new(ErrorKind::OutcomeUnknown, format!("{lost}, and it may have taken effect.")).into(),
        })
    }
}

async fn send(
    peer: &Peer<RoleClient>,
    listener: Arc<Listener>,
    request: CallToolRequest,
    ctx: ToolContext,
) -> Result<ServerResult, ServiceError> {
    let mut calls = listener.calls.lock().await;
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
