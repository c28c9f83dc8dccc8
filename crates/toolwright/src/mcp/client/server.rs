//! What a server's supervisor shares with the calls to its tools.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, broadcast, watch};
use tokio::time::timeout;

use super::connection::Connection;
use super::failure::Failure;
use super::oauth::Login;
use super::offers::{Notice, Offers};
use super::status::ServerStatus;
use super::upstream::{Address, Upstream};
use super::watched::Watched;
use super::writes::KnownWrites;
use crate::secrets::Secrets;

/// How long a call waits for a server that is being restarted.
const RESTART_TIME: Duration = Duration::from_secs(10);
/// How long a lost call waits to learn how the child ended.
const INQUEST_TIME: Duration = Duration::from_millis(500);
const MAX_REASON_BYTES: usize = 1_500;

pub(in crate::mcp) struct Server {
    /// As it was started. Its catalog has its present rules.
    pub(super) upstream: Upstream,
    pub(super) identity: String,
    pub(in crate::mcp) secrets: Arc<Secrets>,
    pub(super) login: Option<Login>,
    pub(in crate::mcp) offers: Arc<Offers>,
    pub(in crate::mcp) watched: Arc<Watched>,
    pub(super) known_writes: Arc<Mutex<KnownWrites>>,
    state: watch::Sender<State>,
    /// A call waits for a connection.
    wanted: Notify,
}

/// What a server takes over from an earlier one of its name, when its entry has changed.
#[derive(Clone, Default)]
pub(super) struct Lasting {
    watched: Arc<Watched>,
    known_writes: Arc<Mutex<KnownWrites>>,
}

struct State {
    status: ServerStatus,
    connection: Option<Arc<Connection>>,
    is_stopped: bool,
    instructions: Option<String>,
    /// The tools that its latest list does not mark as read-only, by their names at the server.
    writes: HashSet<String>,
}

impl State {
    fn usable_connection(&self) -> Option<&Arc<Connection>> {
        self.connection.as_ref().filter(|connection| connection.is_usable())
    }
}

impl Server {
    pub(super) fn new(upstream: Upstream, notices: broadcast::Sender<Notice>, lasting: Lasting) -> Self {
        let status = ServerStatus::starting(upstream.name());
        let state = State { status, connection: None, is_stopped: false, instructions: None, writes: HashSet::new() };
        let secrets = Arc::new(upstream.all_secrets());
        Self {
            identity: upstream.identity(),
            login: Login::of(&upstream, &secrets),
            offers: Arc::new(Offers::new(notices)),
            watched: lasting.watched,
            known_writes: lasting.known_writes,
            upstream,
            secrets,
            state: watch::Sender::new(state),
            wanted: Notify::new(),
        }
    }

    pub(in crate::mcp) fn name(&self) -> &str {
        self.upstream.name()
    }

    pub(super) fn is_starting(&self) -> bool {
        self.state.borrow().status.is_starting
    }

    pub(super) fn instructions(&self) -> Option<String> {
        self.state.borrow().instructions.clone()
    }

    /// Its connection, without waiting for one.
    pub(super) fn live_connection(&self) -> Option<Arc<Connection>> {
        self.state.borrow().usable_connection().cloned()
    }

    pub(super) fn is_child(&self) -> bool {
        matches!(self.upstream.address, Address::Command(..))
    }

    pub(super) fn status(&self) -> ServerStatus {
        self.state.borrow().status.clone()
    }

    pub(super) fn lists_as_write(&self, tool: &str) -> bool {
        self.state.borrow().writes.contains(tool)
    }

    /// Waits until its first start has succeeded or failed.
    pub(super) async fn started(&self) {
        let _ = self.state.subscribe().wait_for(|state| !state.status.is_starting).await;
    }

    /// The connection for a new call. It waits a while for one that is being replaced.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        if let Some(connection) = self.live_connection() {
            return Ok(connection);
        }
        self.wanted.notify_one();
        self.wait_until(RESTART_TIME, |state| state.usable_connection().is_some() || state.is_stopped).await;
        let state = self.state.borrow();
        match state.usable_connection() {
            Some(connection) => Ok(connection.clone()),
            None => Err(Failure::Down(state.status.error.clone().unwrap_or_else(|| "it has yet to answer".into()))),
        }
    }

    pub(super) async fn wanted(&self) {
        self.wanted.notified().await;
    }

    /// Why it is down, if that becomes known at once.
    pub(super) async fn cause_of_death(&self) -> Option<String> {
        self.wait_until(INQUEST_TIME, |state| state.status.error.is_some()).await;
        self.state.borrow().status.error.clone()
    }

    async fn wait_until(&self, patience: Duration, holds: impl FnMut(&State) -> bool) {
        let mut states = self.state.subscribe();
        let _ = timeout(patience, states.wait_for(holds)).await;
    }

    pub(super) fn set_tools(&self, tools: Vec<String>, refused: Vec<String>, writes: HashSet<String>) {
        self.state.send_modify(|state| {
            state.status.tools = tools;
            state.status.refused = refused;
            state.writes = writes;
        });
    }

    pub(super) fn mark_up(&self, connection: Arc<Connection>) {
        self.state.send_modify(|state| {
            state.instructions = connection.instructions().map(|text| self.secrets.hide(&text));
            if let Some(replaced) = state.connection.replace(connection) {
                replaced.retire();
            }
            state.status.is_starting = false;
            state.status.error = None;
        });
        self.announce_offers();
    }

    /// Tells a gateway's clients to list its resources and prompts anew.
    pub(super) fn announce_offers(&self) {
        if let Some(connection) = self.live_connection() {
            self.offers.announce_all(&connection.capabilities());
        }
    }

    /// Retires its connection, if it has one, and gives it up.
    pub(super) fn disconnect(&self) -> Option<Arc<Connection>> {
        let mut connection = None;
        self.state.send_modify(|state| connection = state.connection.take());
        connection.inspect(|connection| connection.retire())
    }

    pub(super) fn mark_down(&self, reason: &str) {
        let reason = self.secrets.hide_within(reason, MAX_REASON_BYTES);
        self.state.send_modify(|state| {
            state.status.is_starting = false;
            state.status.error = Some(reason);
        });
    }

    pub(super) fn mark_stopped(&self) {
        self.mark_down("it was shut down");
        self.state.send_modify(|state| state.is_stopped = true);
    }
}
