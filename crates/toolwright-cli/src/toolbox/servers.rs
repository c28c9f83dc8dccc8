//! The running servers. Work begins before all are up, so that a slow one delays only what needs it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use toolwright::cli_support::{ServerReport, ServerSet, UpstreamExt, lock, underscored, unmatched_rules};
use toolwright::mcp::Upstream;

use super::rules::Rules;
use super::state::Registry;
use crate::home::trusted::Trusted;
use crate::output::{excerpt, warn_once};

/// How long after their start the servers that a request does not name are waited for.
const GRACE: Duration = Duration::from_secs(5);

/// How a command treats each of its servers.
#[derive(Clone, Copy)]
pub(super) struct Treatment {
    pub(super) is_gateway: bool,
    pub(super) trusted_only: bool,
}

pub(crate) struct Servers {
    pub(crate) set: Arc<ServerSet>,
    rules: Arc<Rules>,
    treatment: Treatment,
    /// When the latest server was started.
    started: Mutex<Instant>,
}

impl Servers {
    pub(super) fn start(
        upstreams: Vec<Upstream>,
        registry: &Registry,
        rules: Arc<Rules>,
        treatment: Treatment,
    ) -> Self {
        let set = ServerSet::start(upstreams.into_iter().map(|upstream| treatment.of(upstream)).collect(), registry);
        Self { set: Arc::new(set), rules, treatment, started: Mutex::new(Instant::now()) }
    }

    /// It also reads anew what is trusted.
    pub(super) fn reconfigure(&self, upstreams: &[Upstream]) {
        let running = self.set.reports();
        if !upstreams.iter().all(|new| running.iter().any(|old| old.upstream.is_reached_like(new))) {
            *lock(&self.started) = Instant::now();
        }
        self.set.reconfigure(upstreams.iter().map(|upstream| self.treatment.of(upstream.clone())).collect());
    }

    pub(crate) async fn ready(&self) {
        self.set.ready_where(|_| true).await;
    }

    /// Waits for the servers that `text` names, and briefly for the others.
    pub(crate) async fn ready_for(&self, text: &str) {
        self.set.ready_where(|server| mentions(text, server)).await;
        self.ready_briefly().await;
    }

    pub(crate) async fn ready_briefly(&self) {
        self.ready_within(GRACE).await;
    }

    /// Waits for all, until this long after their start.
    pub(super) async fn ready_within(&self, time: Duration) {
        let started = *lock(&self.started);
        let _ = timeout_at(started + time, self.ready()).await;
    }

    /// Whether the user has shut a server out. Then nothing else of it reaches a model either.
    pub(super) fn is_closed(&self, report: &ServerReport) -> bool {
        let has_all_denied = if report.lists_tools() {
            report.status.tools().iter().all(|tool| self.rules.denies_outright(tool))
        } else {
            // Only a glob for all that it could have matches this.
            self.rules.denies_outright(&format!("{}_", report.status.name()))
        };
        let is_untrusted = self.treatment.trusted_only && Trusted::of(&report.upstream).is_none();
        has_all_denied || is_untrusted
    }

    /// A server's instructions, if a model may be given them.
    pub(super) fn instructions_of<'a>(&self, report: &'a ServerReport) -> Option<&'a str> {
        let instructions = report.instructions.as_deref().filter(|_| !self.is_closed(report))?;
        if self.treatment.trusted_only && Trusted::of(&report.upstream)?.instructions != report.instructions {
            warn_once(format!(
                "the server {}: --trusted-only withholds its changed instructions",
                report.status.name()
            ));
            return None;
        }
        Some(instructions)
    }

    /// Says each thing once.
    pub(crate) fn warn_of_trouble(&self) {
        for report in self.set.reports() {
            let status = &report.status;
            let troubles = status.error().map(String::from).into_iter().chain(status.refused().to_vec());
            for trouble in troubles.chain(withholding(&report)) {
                warn_once(format!("the server {}: {trouble}", status.name()));
            }
            unmatched_names(&report).into_iter().for_each(warn_once);
        }
    }
}

impl Treatment {
    fn of(self, mut upstream: Upstream) -> Upstream {
        if self.trusted_only {
            let trusted = Trusted::of(&upstream).unwrap_or_default();
            upstream = upstream.trusting_only(trusted.tools);
        }
        if self.is_gateway { upstream.behind_gateway() } else { upstream }
    }
}

/// A warning for each name in a server's configuration that matches none of its tools, if it is up.
pub(crate) fn unmatched_names(report: &ServerReport) -> Vec<String> {
    let warnings = if report.is_up() { unmatched_rules(&report.upstream) } else { Vec::new() };
    warnings.into_iter().map(|warning| format!("the server {}: {warning}", report.status.name())).collect()
}

fn withholding(report: &ServerReport) -> Option<String> {
    let names = excerpt(&report.withheld.join(", "), 400);
    (!names.is_empty())
        .then(|| format!("--trusted-only withholds what is new or changed since `toolwright trust`: {names}"))
}

pub(super) fn mentions(text: &str, server: &str) -> bool {
    format!("_{}_", underscored(text, "")).contains(&format!("_{}_", underscored(server, "")))
}
