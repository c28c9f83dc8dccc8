//! The handle that keeps a set of servers running.

use std::fmt;
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::server::Server;
use super::status::ServerStatus;
use super::supervisor::Supervisor;
use super::upstream::Upstream;
use crate::registry::ToolRegistry;

/// Connections to MCP servers, whose tools are in a registry for as long as this lives.
///
/// A tool that its server marks as read-only has tier [`Observe`](crate::Tier::Observe), and any other has
/// [`Act`](crate::Tier::Act). A tool that was once listed without that mark stays `Act` for as long as this lives.
///
/// A server that fails costs only its own tools. One that dies is restarted with back-off; a call that may have
/// run is reported, and never sent again. Each result's [`Effect`](crate::Effect) says whether its call ran.
pub struct McpClients {
    servers: Vec<Arc<Server>>,
    tasks: TaskTracker,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl McpClients {
    /// Starts the servers side by side, and returns at once. Each one's tools are registered when it is up.
    ///
    /// Outside a Tokio runtime nothing can be started, and each server's status says so.
    pub fn start<Ctx: Send + Sync + 'static>(
        servers: impl IntoIterator<Item = Upstream>,
        registry: &ToolRegistry<Ctx>,
    ) -> Self {
        let tasks = TaskTracker::new();
        let stop = CancellationToken::new();
        let servers: Vec<_> = servers.into_iter().map(|upstream| Arc::new(Server::new(upstream))).collect();
        for server in &servers {
            match tokio::runtime::Handle::try_current() {
                Ok(runtime) => {
                    let supervisor = Supervisor::new(server.clone(), registry.clone());
                    tasks.spawn_on(supervisor.run(stop.clone()), &runtime);
                }
                Err(error) => server.mark_down(&error.to_string()),
            }
        }
        tasks.close();
        Self { servers, tasks, _stop_on_drop: stop.clone().drop_guard(), stop }
    }

    /// Waits until every server has either listed its tools or failed.
    pub async fn ready(&self) {
        self.ready_where(|_| true).await;
    }

    /// The same, for only the servers whose names pass the test.
    pub async fn ready_where(&self, is_needed: impl Fn(&str) -> bool) {
        for server in &self.servers {
            if is_needed(server.upstream.name()) {
                server.started().await;
            }
        }
    }

    /// How each server is now.
    pub fn statuses(&self) -> Vec<ServerStatus> {
        self.servers.iter().map(|server| server.status()).collect()
    }

    /// Unregisters the tools, and waits until the child processes and all that they started have ended.
    /// Dropping this does the same without the wait.
    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.tasks.wait().await;
    }
}

impl fmt::Debug for McpClients {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.statuses()).finish()
    }
}
