//! A set of running servers, which a gateway can change while it serves.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use tokio::sync::broadcast;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::catalog::{Catalog, Registrar};
use super::offers::Notice;
use super::server::{Lasting, Server};
use super::source::meaningful_part;
use super::status::ServerStatus;
use super::supervisor::Supervisor;
use super::upstream::Upstream;
use crate::registry::ToolRegistry;
use crate::sync::lock;

/// A client that falls this far behind is told that everything has changed.
const MAX_QUEUED_NOTICES: usize = 1_024;

/// [`McpClients`](super::McpClients) is this, without the means to change it.
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct ServerSet {
    members: Mutex<Vec<Member>>,
    /// By the server's name.
    lasting: Mutex<HashMap<String, Lasting>>,
    registrar: Arc<dyn Registrar>,
    notices: broadcast::Sender<Notice>,
    tasks: TaskTracker,
    stop: CancellationToken,
    _stop_on_drop: DropGuard,
}

struct Member {
    server: Arc<Server>,
    catalog: Arc<Catalog>,
    /// Stops the server once its calls in flight have ended.
    leave: CancellationToken,
}

/// All that is known of one server at one moment.
#[derive(Debug)]
pub struct ServerReport {
    /// Its present configuration.
    pub upstream: Arc<Upstream>,
    /// How it is.
    pub status: ServerStatus,
    /// Its advice for a model.
    pub instructions: Option<String>,
    /// The names at the server of the tools that are left out, because they are not the trusted ones.
    pub withheld: Vec<String>,
    listed: Arc<[Value]>,
}

impl ServerReport {
    /// Whether it has listed its tools, and still runs.
    pub fn is_up(&self) -> bool {
        !self.status.is_starting() && self.status.error().is_none()
    }

    /// Whether it lists any tool, even one that is barred.
    pub fn lists_tools(&self) -> bool {
        !self.listed.is_empty()
    }

    /// The definitions that it lists, by their names at the server.
    pub fn definitions(&self) -> BTreeMap<String, Value> {
        let mut definitions = BTreeMap::new();
        for definition in self.listed.iter() {
            let name = definition["name"].as_str().unwrap_or_default().to_owned();
            definitions.entry(name).or_insert_with(|| meaningful_part(definition));
        }
        definitions
    }
}

impl ServerSet {
    /// Starts the servers side by side, and returns at once.
    pub fn start<Ctx: Send + Sync + 'static>(upstreams: Vec<Upstream>, registry: &ToolRegistry<Ctx>) -> Self {
        let stop = CancellationToken::new();
        let set = Self {
            members: Mutex::default(),
            lasting: Mutex::default(),
            registrar: Arc::new(registry.clone()),
            notices: broadcast::Sender::new(MAX_QUEUED_NOTICES),
            tasks: TaskTracker::new(),
            _stop_on_drop: stop.clone().drop_guard(),
            stop,
        };
        set.reconfigure(upstreams);
        set
    }

    /// Makes these the servers. One that is reached as before keeps running, under its new rules. Any other loses its
    /// tools at once, and stops when its calls in flight have ended.
    pub fn reconfigure(&self, upstreams: Vec<Upstream>) {
        let mut members = self.members();
        let is_kept = |member: &Member| upstreams.iter().any(|new| new.is_reached_like(&member.server.upstream));
        let (mut kept, gone): (Vec<Member>, Vec<Member>) = members.drain(..).partition(is_kept);
        for member in &gone {
            member.catalog.close();
            member.leave.cancel();
        }
        for upstream in upstreams {
            let has_name = |member: &Member| member.server.upstream.name() == upstream.name();
            members.push(match kept.iter().position(has_name) {
                Some(position) => {
                    let member = kept.remove(position);
                    member.catalog.reconfigure(upstream);
                    // Its new rules may let its resources and prompts pass, or shut them out.
                    member.server.announce_offers();
                    member
                }
                None => self.launch(upstream),
            });
        }
    }

    fn launch(&self, upstream: Upstream) -> Member {
        let mut by_name = lock(&self.lasting);
        let lasting = by_name.entry(upstream.name().to_owned()).or_default().clone();
        let server = Arc::new(Server::new(upstream, self.notices.clone(), lasting));
        let catalog = Arc::new(Catalog::new(server.clone(), self.registrar.clone()));
        let leave = self.stop.child_token();
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => {
                let supervisor = Supervisor::new(server.clone(), catalog.clone());
                self.tasks.spawn_on(supervisor.run(leave.clone(), self.stop.clone()), &runtime);
            }
            Err(error) => server.mark_down(&error.to_string()),
        }
        Member { server, catalog, leave }
    }

    fn members(&self) -> MutexGuard<'_, Vec<Member>> {
        lock(&self.members)
    }

    pub(in crate::mcp) fn servers(&self) -> Vec<Arc<Server>> {
        self.members().iter().map(|member| member.server.clone()).collect()
    }

    pub(in crate::mcp) fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Waits until each server whose name passes the test has either listed its tools or failed.
    pub async fn ready_where(&self, is_needed: impl Fn(&str) -> bool) {
        for server in self.servers() {
            if is_needed(server.upstream.name()) {
                server.started().await;
            }
        }
    }

    /// Whether the first start of any server has neither succeeded nor failed yet.
    pub fn is_starting(&self) -> bool {
        self.members().iter().any(|member| member.server.is_starting())
    }

    /// How each server is now.
    pub(super) fn statuses(&self) -> Vec<ServerStatus> {
        self.members().iter().map(|member| member.server.status()).collect()
    }

    /// How each server is now, with all that the command needs to know of it.
    pub fn reports(&self) -> Vec<ServerReport> {
        let report = |member: &Member| {
            // The status comes first, so that a server that is said to be up has its list too.
            let status = member.server.status();
            let (upstream, listed, withheld) = member.catalog.snapshot();
            ServerReport { upstream, status, instructions: member.server.instructions(), withheld, listed }
        };
        self.members().iter().map(report).collect()
    }

    /// Unregisters the tools, and waits until the child processes and all that they started have ended.
    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
