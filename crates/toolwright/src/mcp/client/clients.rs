//! The handle that keeps a set of servers running.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::set::ServerSet;
use super::status::ServerStatus;
use super::upstream::Upstream;
use crate::registry::ToolRegistry;

/// Connections to MCP servers, whose tools are in a registry for as long as this lives.
///
/// A tool that its server marks as read-only has tier [`Observe`](crate::Tier::Observe), and any other has
/// [`Act`](crate::Tier::Act). A tool that was once listed without that mark stays `Act` for as long as this lives.
///
/// A server that fails costs only its own tools. One that dies is restarted with back-off; a call that may have
/// run is reported, and never sent again. Each result's [`Effect`](crate::Effect) says whether its call ran.
pub struct McpClients(ServerSet);

// Released programs may rely on these. None of the caller's code runs in the middle of a change to the set.
impl UnwindSafe for McpClients {}
impl RefUnwindSafe for McpClients {}

impl McpClients {
    /// Starts the servers side by side, and returns at once. Each one's tools are registered when it is up.
    ///
    /// Outside a Tokio runtime nothing can be started, and each server's status says so.
    pub fn start<Ctx: Send + Sync + 'static>(
        servers: impl IntoIterator<Item = Upstream>,
        registry: &ToolRegistry<Ctx>,
    ) -> Self {
        Self(ServerSet::start(servers.into_iter().collect(), registry))
    }

    /// Waits until every server has either listed its tools or failed.
    pub async fn ready(&self) {
        self.ready_where(|_| true).await;
    }

    /// The same, for only the servers whose names pass the test.
    pub async fn ready_where(&self, is_needed: impl Fn(&str) -> bool) {
        self.0.ready_where(is_needed).await;
    }

    /// How each server is now.
    pub fn statuses(&self) -> Vec<ServerStatus> {
        self.0.statuses()
    }

    /// Unregisters the tools, and waits until the child processes and all that they started have ended.
    /// Dropping this does the same without the wait.
    pub async fn shutdown(&self) {
        self.0.shutdown().await;
    }
}

impl fmt::Debug for McpClients {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.statuses()).finish()
    }
}
