//! The command, as the library's gateway sees it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use toolwright::cli_support::{Always, Change, Consent, Gateway, Host, Source, Then};
use toolwright::{CheckedCall, async_trait};

use super::Toolbox;
use super::policy::question_about_write;
use super::reload::{Reloader, Stamps};
use super::rules::Rules;
use super::server_notes::greeting;
use super::servers::Servers;
use super::state::Registry;
use crate::home::allowed;
use crate::output::{warn, warn_once};

/// How long after its start the gateway holds its greeting back, for the sake of the servers' instructions.
const GREETING_TIME: Duration = Duration::from_secs(1);

pub(crate) struct GatewayHost {
    registry: Registry,
    rules: Arc<Rules>,
    servers: Arc<Servers>,
    reloader: Reloader,
    stamps: Stamps,
}

impl GatewayHost {
    /// Starts every server.
    pub(crate) fn new(toolbox: &Toolbox) -> Arc<Self> {
        let servers = toolbox.all_servers().clone();
        let (flags, config) = (toolbox.flags.clone(), toolbox.config.clone());
        let reloader = Reloader::new(flags, config, toolbox.rules.clone(), servers.clone(), toolbox.history.clone());
        Arc::new(Self {
            registry: toolbox.registry.clone(),
            rules: toolbox.rules.clone(),
            servers,
            reloader,
            stamps: toolbox.stamps.clone(),
        })
    }

    pub(crate) fn gateway(self: &Arc<Self>) -> Gateway {
        Gateway { servers: self.servers.set.clone(), host: self.clone() }
    }

    pub(crate) async fn follow_configuration(&self) -> Infallible {
        self.reloader.follow(self.stamps.clone()).await
    }
}

#[async_trait]
impl Host for GatewayHost {
    async fn ready(&self) {
        self.servers.ready_briefly().await;
    }

    async fn instructions(&self) -> Option<String> {
        self.servers.ready_within(GREETING_TIME).await;
        greeting(&self.servers)
    }

    fn closed_servers(&self) -> Vec<String> {
        let reports = self.servers.set.reports();
        // What a server that is still starting lists is not known yet.
        let closed = reports.iter().filter(|report| report.status.is_starting() || self.servers.is_closed(report));
        closed.map(|report| report.status.name().to_owned()).collect()
    }

    fn warn(&self, warning: String) {
        warn_once(warning);
    }

    fn always(&self, tool: &str, ask_reason: Option<&str>) -> Always {
        // Reasons add up, so this one alone means that nothing else asks.
        let spec = self.registry.spec(tool).filter(|_| ask_reason == Some(&question_about_write(tool)));
        match spec.as_ref().and_then(Source::of) {
            Some(source) if allowed::covers(source) => Always::Given,
            Some(source) => Always::Offered(source.identity.clone()),
            None => Always::NotOffered,
        }
    }

    fn remember(&self, tool: &str, identity: &str) {
        let spec = self.registry.spec(tool);
        let remembered = match spec.as_ref().and_then(Source::of) {
            Some(source) if source.identity == identity => allowed::remember(tool, source),
            _ => Err(anyhow::anyhow!("it changed while the user was asked")),
        };
        if let Err(error) = remembered {
            warn(format!("warning: {tool} is allowed once, and not always: {error:#}"));
        }
    }

    fn late_refusal(&self, call: &CheckedCall<'_>) -> Option<String> {
        let rule = match self.registry.spec(call.name()) {
            Some(_) => self.rules.covering(call),
            None if Source::of(call.spec()).is_some() => {
                return Some("it was taken away while the user was asked".into());
            }
            None => self.rules.covering_front_call(call),
        };
        rule.filter(|rule| rule.then == Then::Deny).map(|rule| rule.reason())
    }

    fn take_change(&self) -> Option<Change> {
        self.reloader.take_change()
    }

    fn answer_change(&self, number: u64, consent: Consent) {
        self.reloader.answer_change(number, consent);
    }
}
