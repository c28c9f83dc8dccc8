//! `serve`: the gateway.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use toolwright::cli_support::{as_gateway, parent_of};
use toolwright::mcp::{HttpOptions, McpServer};

use super::action::Action;
use super::mode::Mode;
use crate::output::{Status, warn};
use crate::toolbox::{EmbeddingsFlag, GatewayHost, Guard, Meaning, Purpose, SandboxFlags, Toolbox};

const TOKEN_VARIABLE: &str = "TOOLWRIGHT_TOKEN";
const MAX_GATEWAYS_IN_A_ROW: usize = 4;
const MAX_ANCESTORS: usize = 200;
const TROUBLE_POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// How the tools are offered
    #[arg(long, value_enum, default_value = "code")]
    mode: Mode,
    /// Listen at ADDR, such as 127.0.0.1:8000, under /mcp rather than on the standard streams
    #[arg(long, value_name = "ADDR")]
    pub(super) http: Option<String>,
    /// The variable that holds the bearer token, which is needed beyond loopback [default: TOOLWRIGHT_TOKEN]
    #[arg(long, value_name = "NAME", requires = "http")]
    token_env: Option<String>,
    /// Accept this Host header, besides loopback names and ADDR
    #[arg(long, value_name = "HOST", requires = "http")]
    allow_host: Vec<String>,
    /// Accept requests from this web origin, besides loopback ones
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
    /// Keep no record of the calls for `toolwright history`
    #[arg(long)]
    no_history: bool,
    #[command(flatten)]
    embeddings: EmbeddingsFlag,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Action for Serve {
    fn purpose(&self) -> Purpose {
        let guard = if self.mode == Mode::Direct { Guard::Client } else { Guard::Elicitation };
        Purpose { guard, is_gateway: true, keeps_history: !self.no_history }
    }

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        ensure!(
            gateways_above() < MAX_GATEWAYS_IN_A_ROW,
            "gateways are starting one another in a circle; remove the entry that starts this one"
        );
        let meaning = self.embeddings.meaning()?;
        ensure!(
            meaning.is_none() || self.mode == Mode::Code,
            "--embeddings is for search_tools, which --mode direct lacks"
        );
        let listening = match &self.http {
            Some(address) => Some(self.listen(address, toolbox).await?),
            None => None,
        };
        let (registry, engines) = match self.mode {
            Mode::Code => {
                let front = self.sandbox.code_mode(toolbox, meaning.as_ref())?;
                (front.registry, Some(front.engines))
            }
            Mode::Direct => {
                toolbox.warn_of_skipped(|_| true);
                let servers = toolbox.all_servers();
                // Latecomers are announced as a change to the list.
                servers.ready_briefly().await;
                servers.warn_of_trouble();
                (toolbox.registry.clone(), None)
            }
        };
        let host = GatewayHost::new(toolbox);
        let server = as_gateway(McpServer::new(registry).with_elicitation(true), host.gateway());
        let ctx = toolbox.ctx.clone();
        let serving = async {
            match listening {
                Some((listener, options)) => server.serve_http(listener, options, move |_| Ok(ctx.clone())).await,
                None => server.serve_stdio(ctx).await,
            }
        };
        // The client is answered while Python starts. An engine that cannot start still ends the gateway.
        let checking = async {
            match &engines {
                Some(engines) => self.sandbox.engine.check(engines).await.map(drop),
                None => Ok(()),
            }
        };
        tokio::select! {
            served = serving => served?,
            Err(unavailable) = checking => return Err(unavailable),
            never = report_trouble(toolbox) => match never {},
            never = host.follow_configuration() => match never {},
            never = keep_vectors(meaning.as_ref(), toolbox) => match never {},
        }
        // A client that leaves at once must not hide that the engine it named was never there.
        if let Some(engines) = engines.filter(|_| self.sandbox.engine.names_cpython()) {
            self.sandbox.engine.check(&engines).await?;
        }
        toolbox.all_servers().warn_of_trouble();
        Ok(Status::Success)
    }
}

impl Serve {
    async fn listen(&self, address: &str, toolbox: &Toolbox) -> anyhow::Result<(TcpListener, HttpOptions)> {
        let variable = self.token_env.as_deref().unwrap_or(TOKEN_VARIABLE);
        let token = std::env::var(variable).ok().filter(|token| !token.is_empty());
        ensure!(token.is_some() || self.token_env.is_none(), "the variable {variable} is not set");
        toolbox.keep_out_of_history(token.as_deref().unwrap_or_default());
        let addresses =
            tokio::net::lookup_host(address).await.with_context(|| format!("--http {address} is not HOST:PORT"))?;
        let addresses: Vec<_> = addresses.collect();
        let is_local = addresses.iter().all(|address| address.ip().is_loopback());
        ensure!(
            is_local || token.is_some(),
            "{address} is beyond loopback, so it needs a bearer token; set {variable}"
        );

        let listener =
            TcpListener::bind(&addresses[..]).await.with_context(|| format!("{address} cannot be listened at"))?;
        warn(format!("Listening at http://{}/mcp", listener.local_addr()?));
        let options = token.into_iter().fold(HttpOptions::new(), HttpOptions::with_bearer_token);
        let options = self.allow_host.iter().fold(options, HttpOptions::with_allowed_host);
        Ok((listener, self.allow_origin.iter().fold(options, HttpOptions::with_allowed_origin)))
    }
}

async fn report_trouble(toolbox: &Toolbox) -> Infallible {
    loop {
        tokio::time::sleep(TROUBLE_POLL).await;
        toolbox.all_servers().warn_of_trouble();
        toolbox.warn_of_unmatched_rules();
    }
}

/// A gateway works without its model.
async fn keep_vectors(meaning: Option<&Meaning>, toolbox: &Toolbox) -> Infallible {
    if let Some(meaning) = meaning {
        let Err(error) = meaning.follow(&toolbox.registry).await;
        warn(format!("warning: searches go by words alone: {error:#}"));
    }
    std::future::pending().await
}

/// How many ancestors are this same program, where `/proc` tells. A script or a second file can hide a circle that
/// reading the configuration does not find.
fn gateways_above() -> usize {
    let program_of = |process: u32| std::fs::read_link(format!("/proc/{process}/exe")).ok();
    let Some(program) = program_of(std::process::id()) else { return 0 };
    let ancestors = std::iter::successors(parent_of(std::process::id()), |process| parent_of(*process));
    ancestors.take(MAX_ANCESTORS).filter(|process| program_of(*process).as_ref() == Some(&program)).count()
}
