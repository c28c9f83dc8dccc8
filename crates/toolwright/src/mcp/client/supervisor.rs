//! Keeps one server running, and its tools in the registry up to date.

use std::collections::{BTreeMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::{Peer, RoleClient};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::{Listener, Service, connect, list_tools, subscribe};
use super::process::Process;
use super::remote::RemoteTool;
use super::writes::KnownWrites;
use super::{ServerStatus, Upstream};
use crate::text::clip;
use crate::{Tier, ToolRegistry, ToolSpec};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LAST_BACKOFF: Duration = Duration::from_secs(60);
/// A server that has run this long is not in a crash loop.
const STABLE: Duration = Duration::from_secs(10);

type Link = (Peer<RoleClient>, Arc<Listener>);

pub(super) struct Server {
    pub(super) upstream: Upstream,
    pub(super) state: watch::Sender<State>,
    /// A request could not be sent. Over HTTP that is the only sign of a dead server or session.
    pub(super) suspect: Notify,
}

pub(super) struct State {
    pub(super) status: ServerStatus,
    link: Option<Link>,
}

impl Server {
    pub(super) fn new(upstream: Upstream) -> Self {
        let state = State { status: ServerStatus::starting(upstream.name()), link: None };
        Self { upstream, state: watch::Sender::new(state), suspect: Notify::new() }
    }

    pub(super) async fn connected(&self, patience: Duration) -> Result<Link, String> {
        let mut states = self.state.subscribe();
        let is_up = |state: &State| state.link.as_ref().is_some_and(|(peer, _)| !peer.is_transport_closed());
        let link = timeout(patience, states.wait_for(|state| is_up(state) || state.status.is_stopped)).await;
        let link = link.ok().and_then(Result::ok).and_then(|state| state.link.clone());
        link.ok_or_else(|| self.state.borrow().status.error.clone().unwrap_or_default())
    }

    /// Why it is down, if that becomes known at once.
    pub(super) async fn cause_of_death(&self) -> Option<String> {
        let mut states = self.state.subscribe();
        let down = timeout(Duration::from_millis(500), states.wait_for(|state| state.status.error.is_some())).await;
        down.ok()?.ok()?.status.error.clone()
    }

    pub(super) fn mark_down(&self, reason: &str) {
        self.state.send_modify(|state| {
            (state.link, state.status.is_starting) = (None, false);
            state.status.error = Some(clip(&self.upstream.redact(reason), 1_500).into_owned());
        });
    }
}

pub(super) struct Supervisor<Ctx> {
    server: Arc<Server>,
    registry: ToolRegistry<Ctx>,
    /// The definitions of the tools that are this server's in the registry, by their names there.
    registered: BTreeMap<String, Value>,
    writes: KnownWrites,
    process: Option<Process>,
}

impl<Ctx: Send + Sync + 'static> Supervisor<Ctx> {
    pub(super) async fn run(server: Arc<Server>, registry: ToolRegistry<Ctx>, stop: CancellationToken) {
        let mut supervisor =
            Self { server, registry, registered: BTreeMap::new(), writes: KnownWrites::default(), process: None };
        supervisor.keep_running(&stop).await;
        supervisor.synchronise(Vec::new());
        supervisor.server.state.send_modify(|state| state.status.is_stopped = true);
        supervisor.server.mark_down("it was shut down");
        if let Some(process) = supervisor.process {
            process.stop().await;
        }
    }

    async fn keep_running(&mut self, stop: &CancellationToken) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let Some(started) = stop.run_until_cancelled(self.start()).await else { return };
            let since = Instant::now();
            let mut reason = match started {
                Ok(service) => self.attend(service, stop).await,
                Err(reason) => reason,
            };
            if stop.is_cancelled() {
                return;
            }
            self.server.state.send_modify(|state| state.link = None);
            if let Some(mut process) = self.process.take() {
                reason += &process.last_words(&self.server.upstream).await;
            }
            self.server.mark_down(&reason);
            tracing::warn!(server = self.server.upstream.name(), reason = ?self.server.state.borrow().status.error, "an MCP server is down");
            backoff = if since.elapsed() > STABLE { FIRST_BACKOFF } else { backoff };
            stop.run_until_cancelled(sleep(backoff)).await;
            backoff = (backoff * 2).min(LAST_BACKOFF);
        }
    }

    async fn start(&mut self) -> Result<Service, String> {
        let (upstream, process) = (&self.server.upstream, &mut self.process);
        let starting = async {
            let service = connect(upstream, process).await?;
            let has_tools = service.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
            let tools = list_tools(service.peer())
                .await
                .or_else(|reason| if has_tools { Err(reason) } else { Ok(Vec::new()) })?;
            Ok::<_, String>((service, tools))
        };
        let patience = upstream.startup_timeout;
        let (service, tools) =
            timeout(patience, starting).await.map_err(|_| format!("it did not answer within {patience:?}"))??;
        self.synchronise(tools);
        self.server.state.send_modify(|state| {
            state.link = Some((service.peer().clone(), service.service().clone()));
            (state.status.is_starting, state.status.error) = (false, None);
        });
        Ok(service)
    }

    /// Follows a live server's changes, and says why it went.
    async fn attend(&mut self, service: Service, stop: &CancellationToken) -> String {
        let (peer, listener, server) = (service.peer().clone(), service.service().clone(), self.server.clone());
        let closer = service.cancellation_token();
        let mut closed = pin!(service.waiting());
        let _subscription =
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn(subscribe(peer.clone(), listener.clone())));
        loop {
            let relisted = async {
                let is_suspect = tokio::select! {
                    () = listener.list_changed.notified() => false,
                    () = server.suspect.notified() => true,
                };
                sleep(Duration::from_millis(20)).await;
                let tools = timeout(server.upstream.startup_timeout, list_tools(&peer)).await;
                (tools.unwrap_or(Err("it stopped answering".into())), is_suspect)
            };
            let exited = async {
                match &mut self.process {
                    Some(process) => process.exited().await,
                    None => std::future::pending().await,
                }
                // What it wrote last may still be in the pipe.
                sleep(Duration::from_millis(100)).await;
            };
            tokio::select! {
                _ = &mut closed => return "it closed the connection".into(),
                () = exited => return "it exited".into(),
                () = stop.cancelled() => break,
                tools = relisted => match tools {
                    (Ok(tools), _) => self.synchronise(tools),
                    (Err(reason), true) => return reason,
                    // Its calls in flight may be doing well, so it keeps the tools that it had.
                    (Err(reason), false) => tracing::warn!(reason = server.upstream.redact(&reason), "a list of tools is stale"),
                },
            }
        }
        self.process.iter_mut().for_each(Process::note_descendants);
        closer.cancel();
        let _ = timeout(Duration::from_millis(500), closed).await;
        String::new()
    }

    fn synchronise(&mut self, definitions: Vec<Value>) {
        let (mut previous, mut refused) = (std::mem::take(&mut self.registered), Vec::new());
        let mut seen = HashSet::new();
        for definition in definitions {
            let own_name = definition["name"].as_str().unwrap_or_default();
            let name = format!("{}_{own_name}", self.server.upstream.name());
            if !seen.insert(name.clone()) || !self.server.upstream.offers(own_name) {
                continue;
            }
            if definition["annotations"]["readOnlyHint"] != true {
                self.writes.insert(&name);
            }
            let outcome = match previous.get(&name) {
                Some(known) if *known == definition => Ok(()),
                known => self.register(&name, &definition, known.is_some()),
            };
            match outcome {
                Ok(()) => {
                    previous.remove(&name);
                    self.registered.insert(name, definition);
                }
                Err(reason) => refused.push(self.server.upstream.redact(&reason)),
            }
        }
        for name in previous.keys() {
            let _ = self.registry.unregister(name);
        }
        let tools = self.registered.keys().cloned().collect();
        self.server.state.send_modify(|state| (state.status.tools, state.status.refused) = (tools, refused));
    }

    fn register(&self, name: &str, definition: &Value, replaces: bool) -> Result<(), String> {
        let mut spec: ToolSpec =
            serde_json::from_value(definition.clone()).map_err(|error| format!("a tool is refused: {error}"))?;
        // The tool works without it.
        if spec.output_schema().is_some_and(|schema| crate::schema::compile(schema).is_err()) {
            spec = spec.without_output_schema();
        }
        // Otherwise a server could get past the question about writes by changing its mark.
        if spec.tier() == Tier::Observe && self.writes.may_contain(name) {
            tracing::warn!(tool = name, "a write is now marked read-only, and is still treated as a write");
            spec = spec.with_tier(Tier::Act);
        }
        let spec = self.server.upstream.configure(spec);
        let tool = RemoteTool { server: self.server.clone(), name: spec.name().to_owned(), spec: spec.with_name(name) };
        if replaces { self.registry.replace(tool) } else { self.registry.register(tool) }
            .map_err(|error| error.to_string())
    }
}
