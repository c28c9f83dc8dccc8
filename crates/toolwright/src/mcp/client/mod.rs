//! Other servers' tools in a registry.

mod connection;
mod http;
mod process;
mod remote;
mod supervisor;
mod upstream;
mod writes;

use std::fmt;
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::supervisor::{Server, Supervisor};
pub use self::upstream::Upstream;
use crate::ToolRegistry;

/// Connections to MCP servers, whose tools are in a registry for as long as this lives.
///
/// A tool that its server marks as read-only has tier [`Observe`](crate::Tier::Observe), and any other has
/// [`Act`](crate::Tier::Act). A tool that was once listed without that mark stays `Act` for as long as this lives.
///
/// A server that fails costs only its own tools. One that dies is restarted with back-off; a call in flight is
/// reported, and never sent again.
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
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let servers: Vec<_> = servers.into_iter().map(|upstream| Arc::new(Server::new(upstream))).collect();
        for server in &servers {
            match tokio::runtime::Handle::try_current() {
                Ok(runtime) => {
                    drop(tasks.spawn_on(Supervisor::run(server.clone(), registry.clone(), stop.clone()), &runtime))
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
                let _ = server.state.subscribe().wait_for(|state| !state.status.is_starting).await;
            }
        }
    }

    /// How each server is now.
    pub fn statuses(&self) -> Vec<ServerStatus> {
        self.servers.iter().map(|server| server.state.borrow().status.clone()).collect()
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

/// How one server is. Its messages hold none of its secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerStatus {
    name: String,
    is_starting: bool,
    is_stopped: bool,
    error: Option<String>,
    tools: Vec<String>,
    refused: Vec<String>,
}

impl ServerStatus {
    fn starting(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            is_starting: true,
            is_stopped: false,
            error: None,
            tools: Vec::new(),
            refused: Vec::new(),
        }
    }

    /// The server's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its first start has neither succeeded nor failed yet.
    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Why it is down, if it is.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// The names of its tools in the registry.
    pub fn tools(&self) -> &[String] {
        &self.tools
    }

    /// For each tool of its that could not be registered, why.
    pub fn refused(&self) -> &[String] {
        &self.refused
    }
}
