//! The registry that a command's flags describe, and the servers behind it.

mod definitions;
mod files;
mod folder;
mod policy;
mod readiness;
mod sandbox;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Context as _;
use toolwright::journal::Journal;
use toolwright::mcp::{McpClients, McpConfig, Upstream};
use toolwright::{ToolContext, ToolRegistry};

use self::folder::Folder;
pub(crate) use self::policy::{Guard, KEYBOARD};
use self::policy::{Policy, Terminal};
pub(crate) use self::readiness::Servers;
pub(crate) use self::sandbox::SandboxFlags;
use crate::output::warn;

/// The state of every call: the folder of `--files`.
pub(crate) type State = Option<Folder>;
pub(crate) type Registry = ToolRegistry<State>;
pub(crate) type Context = ToolContext<State>;

#[derive(clap::Args)]
#[command(next_help_heading = "Tools")]
pub(crate) struct ToolFlags {
    /// Offer list_files, read_file and search_files: read-only, and confined to DIR
    #[arg(long, value_name = "DIR")]
    files: Option<PathBuf>,
    /// Offer the tools of the MCP servers in FILE, each named SERVER_TOOL
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Read tool definitions, to check, list or search
    #[arg(long, value_name = "FILE")]
    tools: Vec<PathBuf>,
    /// Run these tools without asking
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Ask before running these tools; beats --allow
    #[arg(long, value_name = "GLOB")]
    ask: Vec<String>,
    /// Never run these tools; beats --ask
    #[arg(long, value_name = "GLOB")]
    deny: Vec<String>,
    /// Bound each call
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    tool_timeout: Duration,
    /// Bound each server's start
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    startup_timeout: Duration,
    /// Queue the calls that nobody can be asked about in sqlite://PATH or postgres://…
    #[arg(long, value_name = "URL")]
    journal: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "write a number of seconds above 0".into())
}

pub(crate) struct Toolbox {
    pub(crate) registry: Registry,
    pub(crate) ctx: Context,
    pub(crate) journal: Option<Journal>,
    /// Each configured server that cannot be used, and why.
    pub(crate) skipped: Vec<(String, String)>,
    upstreams: Vec<Upstream>,
    has_files: bool,
    servers: OnceLock<Arc<Servers>>,
}

impl Toolbox {
    /// Starts no server yet.
    pub(crate) async fn open(flags: &ToolFlags, guard: Guard) -> anyhow::Result<Self> {
        let mut registry = Registry::new().with_default_timeout(flags.tool_timeout);
        let folder = flags.files.as_deref().map(Folder::open).transpose()?;
        if folder.is_some() {
            files::register(&registry)?;
        }
        for path in &flags.tools {
            definitions::register(path, &registry).await?;
        }
        if let Some(policy) = Policy::new(flags, guard)? {
            registry = registry.with_hook(policy);
        }
        if let Some(terminal) = Terminal::find().filter(|_| guard == Guard::Terminal) {
            registry = registry.with_approver(terminal);
        }
        let mut journal = None;
        if let Some(url) = &flags.journal {
            registry = registry.with_journal(journal.insert(Journal::open(url).await?).clone());
        }
        let (mut upstreams, mut skipped) = (Vec::<Upstream>::new(), Vec::new());
        for path in &flags.config {
            let config = McpConfig::read(path).context("the configuration cannot be read")?;
            skipped.extend(config.skipped().map(|(name, reason)| (name.to_owned(), reason.to_owned())));
            for upstream in config.into_servers() {
                match upstreams.iter().any(|earlier| earlier.name() == upstream.name()) {
                    true => skipped.push((upstream.name().to_owned(), "an earlier entry has its name".into())),
                    false => upstreams.push(upstream.with_startup_timeout(flags.startup_timeout)),
                }
            }
        }
        Ok(Self {
            registry,
            has_files: folder.is_some(),
            ctx: Context::new(folder),
            journal,
            skipped,
            upstreams,
            servers: OnceLock::new(),
        })
    }

    /// Starts the servers whose names pass the test, without waiting for them. Only the first call counts.
    pub(crate) fn start(&self, is_needed: impl Fn(&str) -> bool) -> &Arc<Servers> {
        self.servers.get_or_init(|| {
            let needed = self.upstreams.iter().filter(|upstream| is_needed(upstream.name())).cloned();
            Arc::new(Servers::new(McpClients::start(needed, &self.registry)))
        })
    }

    /// Starts those servers, waits for them, and says what went wrong.
    pub(crate) async fn load(&self, is_needed: impl Fn(&str) -> bool) {
        self.warn_of_skipped(&is_needed);
        let servers = self.start(is_needed);
        servers.clients.ready().await;
        servers.warn_of_trouble();
    }

    /// Loads the server that a tool belongs to. If there is none, all are loaded, for the sake of near names.
    pub(crate) async fn load_for(&self, tool: &str) {
        let owns = |server: &str| tool.strip_prefix(server).is_some_and(|rest| rest.starts_with('_'));
        let has_owner = self
            .upstreams
            .iter()
            .map(Upstream::name)
            .chain(self.skipped.iter().map(|(name, _)| name.as_str()))
            .any(owns);
        if self.registry.spec(tool).is_none() {
            self.load(|server| !has_owner || owns(server)).await;
        }
    }

    pub(crate) fn warn_of_skipped(&self, is_needed: impl Fn(&str) -> bool) {
        for (name, reason) in self.skipped.iter().filter(|(name, _)| is_needed(name)) {
            warn(format!("warning: the server {name} is skipped: {reason}"));
        }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        self.has_files.then_some("files").into_iter().chain(self.upstreams.iter().map(Upstream::name))
    }

    pub(crate) async fn close(&self) {
        self.ctx.cancel();
        if let Some(servers) = self.servers.get() {
            servers.clients.shutdown().await;
        }
    }
}
