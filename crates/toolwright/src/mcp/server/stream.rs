//! Serves one client on a pair of streams.

use std::fmt::Display;
use std::sync::Arc;

use rmcp::service::ServerInitializeError;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};

use super::builder::McpServer;
use super::handler::Handler;
use crate::context::ToolContext;
use crate::mcp::error::McpError;
use crate::mcp::lines::Lines;

impl<Ctx: Send + Sync + 'static> McpServer<Ctx> {
    /// Serves one client on the standard streams until it closes them. Nothing else may write to standard output.
    ///
    /// # Errors
    ///
    /// If the client does not speak MCP, or stops reading its replies.
    pub async fn serve_stdio(self, ctx: ToolContext<Ctx>) -> Result<(), McpError> {
        let (input, output) = rmcp::transport::stdio_pipes();
        self.serve(input, output, ctx).await
    }

    /// Serves one client on any pair of streams, a JSON message a line, until the input ends.
    ///
    /// # Errors
    ///
    /// If the client does not speak MCP, or stops reading its replies.
    pub async fn serve(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
        ctx: ToolContext<Ctx>,
    ) -> Result<(), McpError> {
        let max_bytes = self.max_message_bytes();
        let lines = Lines::<RoleServer, _, _>::new(input, output, max_bytes, |line| serde_json::from_slice(line));
        let backlog = lines.backlog();
        match Arc::new(Handler::new(self, Some(ctx))).serve(lines).await {
            Ok(session) => {
                session.waiting().await.map_err(failed)?;
            }
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(failed(error)),
        }
        if backlog.has_given_up() {
            return Err(failed("the client does not read its replies"));
        }
        Ok(())
    }
}

fn failed(cause: impl Display) -> McpError {
    McpError(format!("the MCP session failed: {cause}"))
}
