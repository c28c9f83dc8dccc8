//! A registry, served to MCP clients.

mod asking;
mod handler;
mod http;
mod listener;

use std::fmt;
use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

use self::handler::Handler;
pub use self::http::{HttpOptions, McpBody, McpService};
use super::McpError;
use super::lines::Lines;
use crate::{ToolContext, ToolRegistry};

/// Serves a registry's tools. Every call takes the registry's own path.
///
/// Bad arguments and failures are results with `isError`, and an unknown tool is the protocol error -32602.
/// Clients are told when the tools change.
pub struct McpServer<Ctx = ()> {
    registry: ToolRegistry<Ctx>,
    name: String,
    version: String,
    instructions: Option<String>,
    elicits: bool,
    max_calls: usize,
}

impl<Ctx: Send + Sync + 'static> McpServer<Ctx> {
    /// A server for the registry.
    pub fn new(registry: ToolRegistry<Ctx>) -> Self {
        let (name, version) = ("toolwright".into(), env!("CARGO_PKG_VERSION").into());
        Self { registry, name, version, instructions: None, elicits: false, max_calls: 256 }
    }

    /// Sets the name and version that clients are shown.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        (self.name, self.version) = (name.into(), version.into());
        self
    }

    /// Sets advice for the client's model.
    #[must_use]
    pub fn with_instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// With `true`, a call that needs approval is put to the client's user, if the client can ask. It is off by
    /// default, because it lets whoever runs the client approve.
    #[must_use]
    pub fn with_elicitation(mut self, elicits: bool) -> Self {
        self.elicits = elicits;
        self
    }

    /// Sets how many calls run at once. 256 by default. On a stream up to 16,384 more wait their turn; over HTTP
    /// further ones are refused.
    #[must_use]
    pub fn with_max_calls(mut self, calls: usize) -> Self {
        self.max_calls = calls.max(1);
        self
    }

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
        let lines = Lines::<rmcp::RoleServer, _, _>::new(input, output, self.max_message_bytes());
        let backlog = lines.backlog();
        let failed = |error: &dyn fmt::Display| McpError(format!("the MCP session failed: {error}"));
        match Arc::new(Handler::new(self, Some(ctx))).serve(lines).await {
            Ok(session) => drop(session.waiting().await.map_err(|error| failed(&error))?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(failed(&error)),
        }
        if backlog.has_given_up() { Err(failed(&"the client does not read its replies")) } else { Ok(()) }
    }

    /// Room for the largest arguments allowed, and an envelope.
    fn max_message_bytes(&self) -> usize {
        self.registry.policy.settings.rules.max_bytes.saturating_add(64 << 10)
    }
}

impl<Ctx> fmt::Debug for McpServer<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}
