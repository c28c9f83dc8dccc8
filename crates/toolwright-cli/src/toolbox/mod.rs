//! The registry that a command's flags describe, and the servers behind it.

mod approved;
mod config;
mod definitions;
mod engine;
mod files;
mod flags;
mod policy;
mod readiness;
mod rules;
mod sandbox;
mod state;
mod terminal;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use toolwright::journal::Journal;
use toolwright::mcp::Upstream;

use self::approved::Approved;
use self::config::Config;
pub(crate) use self::engine::EngineFlags;
use self::files::Folder;
pub(crate) use self::flags::ToolFlags;
pub(crate) use self::policy::Guard;
use self::policy::{GatewayPolicy, Policy};
pub(crate) use self::readiness::Servers;
use self::readiness::is_up;
use self::rules::{Rules, Verdict};
pub(crate) use self::sandbox::SandboxFlags;
use self::state::Context;
pub(crate) use self::state::Registry;
pub(crate) use self::terminal::KEYBOARD;
use self::terminal::Terminal;
use crate::output::warn;

const DEFAULT_TOOL_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Toolbox {
    pub(crate) registry: Registry,
    pub(crate) ctx: Context,
    pub(crate) journal: Option<Journal>,
    pub(crate) config: Config,
    has_files: bool,
    /// Set when the command starts them. The policy shares this, to see whose a tool is.
    servers: Arc<OnceLock<Arc<Servers>>>,
    rules: Arc<Rules>,
    terminal: Option<Terminal>,
    /// The names of code mode's own tools, once a command uses them.
    gateway_tools: OnceLock<Vec<String>>,
}

impl Toolbox {
    /// Starts no server yet.
    pub(crate) async fn open(flags: &ToolFlags, guard: Guard) -> anyhow::Result<Self> {
        let mut registry = Registry::new().with_default_timeout(flags.tool_timeout.unwrap_or(DEFAULT_TOOL_TIMEOUT));
        let folder = flags.files.as_deref().map(Folder::open).transpose()?;
        if folder.is_some() {
            files::register(&registry)?;
        }
        for path in &flags.tools {
            definitions::register(path, &registry).await?;
        }
        let rules = Arc::new(Rules::new(flags.rules()?, &registry));
        let config = Config::read(flags)?;
        for warning in &config.warnings {
            warn(format!("warning: {warning}"));
        }
        let servers = Arc::new(OnceLock::new());
        let asks_about_writes = guard != Guard::Client && config.is_given;
        // A hook that could never object would only cost time.
        if asks_about_writes || rules.may_object() {
            let approved = Approved::new(&config.upstreams, servers.clone());
            registry = registry.with_hook(Policy { rules: rules.clone(), approved, asks_about_writes });
        }
        let terminal = Terminal::find().filter(|_| guard == Guard::Terminal);
        if let Some(terminal) = &terminal {
            registry = registry.with_approver(terminal.clone());
        }
        let mut journal = None;
        if let Some(url) = &flags.journal {
            registry = registry.with_journal(journal.insert(Journal::open(url).await?).clone());
        }
        Ok(Self {
            registry,
            has_files: folder.is_some(),
            ctx: Context::new(folder),
            journal,
            config,
            servers,
            rules,
            terminal,
            gateway_tools: OnceLock::new(),
        })
    }

    /// Puts code mode's own tools under the rules.
    fn guard_gateway(&self, mut front: Registry) -> Registry {
        self.gateway_tools.get_or_init(|| front.specs().iter().map(|spec| spec.name().to_owned()).collect());
        if let Some(terminal) = &self.terminal {
            front = front.with_approver(terminal.clone());
        }
        front.with_hook(GatewayPolicy(self.rules.clone()))
    }

    /// Whether `--deny` covers one of code mode's own tools.
    pub(crate) fn denies(&self, gateway_tool: &str) -> bool {
        self.rules.gateway_verdict(gateway_tool) == Some(Verdict::Deny)
    }

    /// Starts the servers whose names pass the test, without waiting for them. Only the first call counts.
    pub(crate) fn start(&self, is_needed: impl Fn(&str) -> bool) -> &Arc<Servers> {
        self.servers.get_or_init(|| {
            let needed = self.config.upstreams.iter().filter(|upstream| is_needed(upstream.name()));
            Arc::new(Servers::start(needed.cloned().collect(), &self.registry))
        })
    }

    /// Starts those servers, waits for them, and says what went wrong.
    pub(crate) async fn load(&self, is_needed: impl Fn(&str) -> bool) {
        self.warn_of_skipped(&is_needed);
        let servers = self.start(is_needed);
        servers.clients.ready().await;
        servers.warn_of_trouble();
        self.warn_of_unmatched_rules();
    }

    /// Loads the server that a tool belongs to. If there is none, all are loaded, for the sake of near names.
    pub(crate) async fn load_for(&self, tool: &str) {
        let owns = |server: &str| tool.strip_prefix(server).is_some_and(|rest| rest.starts_with('_'));
        let has_owner = self.config.names().any(owns);
        if self.registry.spec(tool).is_none() {
            self.load(|server| !has_owner || owns(server)).await;
        }
        self.warn_of_unmatched_rules();
    }

    pub(crate) fn warn_of_skipped(&self, is_needed: impl Fn(&str) -> bool) {
        for (name, reason) in self.config.skipped.iter().filter(|(name, _)| is_needed(name)) {
            warn(format!("warning: the server {name} is skipped: {reason}"));
        }
        // A bar is the user's own wish. It is worth a word only if it leaves this command without a server.
        if !self.config.upstreams.iter().any(|upstream| is_needed(upstream.name())) {
            for (name, key) in self.config.barred.iter().filter(|(name, _)| is_needed(name)) {
                warn(format!("warning: the server {name} is left out by {key:?}"));
            }
        }
    }

    /// Names the rules that are by now known to match no tool.
    pub(crate) fn warn_of_unmatched_rules(&self) {
        let mut unlisted: Vec<&str> = self.config.names().collect();
        if let Some(servers) = self.servers.get() {
            let statuses = servers.clients.statuses();
            unlisted.retain(|name| !statuses.iter().any(|status| status.name() == *name && is_up(status)));
            servers.warn_of_unmatched_names(&statuses);
        }
        self.rules.warn_of_unmatched(self.gateway_tools.get().map_or(&[], Vec::as_slice), &unlisted);
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        self.has_files.then_some("files").into_iter().chain(self.config.upstreams.iter().map(Upstream::name))
    }

    pub(crate) async fn close(&self) {
        self.ctx.cancel();
        if let Some(servers) = self.servers.get() {
            self.warn_of_unmatched_rules();
            servers.clients.shutdown().await;
        }
    }
}
