//! Lets work begin before every server is up, so that a slow one delays only what needs it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use toolwright::cli_support::{underscored, unmatched_rules};
use toolwright::mcp::{McpClients, ServerStatus, Upstream};
use toolwright::prelude::*;

use super::state::{Context, Registry, State};
use crate::output::{excerpt, warn};

/// How long after their start the servers that a request does not name are waited for.
const GRACE: Duration = Duration::from_secs(5);
const MAX_REMEMBERED_WARNINGS: usize = 10_000;

pub(crate) struct Servers {
    pub(crate) clients: McpClients,
    /// In the order of the clients' statuses.
    upstreams: Vec<Upstream>,
    started: Instant,
    reported: Mutex<HashSet<String>>,
}

impl Servers {
    pub(super) fn start(upstreams: Vec<Upstream>, registry: &Registry) -> Self {
        let clients = McpClients::start(upstreams.clone(), registry);
        Self { clients, upstreams, started: Instant::now(), reported: Mutex::default() }
    }

    /// Waits for the servers that `text` names, and briefly for the others.
    pub(crate) async fn ready_for(&self, text: &str) {
        self.clients.ready_where(|server| mentions(text, server)).await;
        let _ = timeout_at(self.started + GRACE, self.clients.ready()).await;
    }

    /// Says each thing once.
    pub(crate) fn warn_of_trouble(&self) {
        let statuses = self.clients.statuses();
        for status in &statuses {
            for trouble in status.error().into_iter().chain(status.refused().iter().map(String::as_str)) {
                self.warn_once(format!("the server {}: {trouble}", status.name()));
            }
        }
        self.warn_of_unmatched_names(&statuses);
    }

    pub(super) fn warn_of_unmatched_names(&self, statuses: &[ServerStatus]) {
        for warning in self.unmatched_names(statuses) {
            self.warn_once(warning);
        }
    }

    /// A warning for each name in the configuration that matches no tool of a server that is up.
    pub(crate) fn unmatched_names(&self, statuses: &[ServerStatus]) -> Vec<String> {
        let mut warnings = Vec::new();
        for (upstream, _) in self.upstreams.iter().zip(statuses).filter(|(_, status)| is_up(status)) {
            for warning in unmatched_rules(upstream) {
                warnings.push(format!("the server {}: {warning}", upstream.name()));
            }
        }
        warnings
    }

    fn warn_once(&self, warning: String) {
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        if reported.len() > MAX_REMEMBERED_WARNINGS {
            reported.clear();
        }
        if !reported.contains(&warning) {
            warn(format!("warning: {warning}"));
            reported.insert(warning);
        }
    }
}

pub(super) fn is_up(status: &ServerStatus) -> bool {
    !status.is_starting() && status.error().is_none()
}

fn mentions(text: &str, server: &str) -> bool {
    format!("_{}_", underscored(text, "")).contains(&format!("_{}_", underscored(server, "")))
}

fn absence(status: &ServerStatus) -> Option<String> {
    let state = if status.is_starting() {
        "is still starting".into()
    } else {
        format!("is down: {}", excerpt(status.error()?, 300))
    };
    Some(format!("# The server {} {state}", status.name()))
}

/// Code mode's three tools wait for the servers, and tell the model of those that are missing.
pub(super) struct Readiness(pub(super) Arc<Servers>);

#[async_trait]
impl Hook<State> for Readiness {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        if self.0.clients.statuses().iter().any(ServerStatus::is_starting) {
            let arguments = call.arguments().to_value();
            self.0
                .ready_for(["name", "query", "code"].iter().find_map(|key| arguments[key].as_str()).unwrap_or_default())
                .await;
        }
        self.0.warn_of_trouble();
        Decision::Continue
    }

    async fn after(&self, _: &Context, call: &CheckedCall<'_>, result: &mut ToolResult) {
        let is_relevant = |status: &&ServerStatus| match call.name() {
            "search_tools" => true,
            _ if result.error_kind() == Some(ErrorKind::Denied) => false,
            _ => result.is_error() && mentions(&call.arguments().to_value().to_string(), status.name()),
        };
        let notes: Vec<String> = self.0.clients.statuses().iter().filter(is_relevant).filter_map(absence).collect();
        if !notes.is_empty() {
            *result = std::mem::take(result).with_part(toolwright::Part::Text(notes.join("\n")));
        }
    }
}
