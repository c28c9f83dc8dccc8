//! The registry that a command's flags describe, and the servers behind it.

mod config;
mod definitions;
mod embeddings;
mod engine;
mod files;
mod flags;
mod host;
mod narrowing;
mod policy;
mod reload;
mod rule;
mod rules;
mod sandbox;
mod server_notes;
mod servers;
mod state;
mod terminal;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;
use toolwright::ToolSpec;
use toolwright::journal::Journal;
use toolwright::mcp::Upstream;

use self::config::Config;
pub(crate) use self::embeddings::{EmbeddingsFlag, Meaning};
pub(crate) use self::engine::EngineFlags;
use self::files::Folder;
pub(crate) use self::flags::ToolFlags;
pub(crate) use self::host::GatewayHost;
pub(crate) use self::policy::Guard;
use self::policy::{FrontPolicy, Policy};
use self::reload::{Stamps, stamps_of};
pub(crate) use self::rules::FRONT_TOOLS;
use self::rules::Rules;
pub(crate) use self::sandbox::SandboxFlags;
pub(crate) use self::servers::Servers;
use self::servers::{Treatment, unmatched_names};
use self::state::Context;
pub(crate) use self::state::Registry;
pub(crate) use self::terminal::KEYBOARD;
use self::terminal::Terminal;
use crate::home::history::HistoryWriter;
use crate::output::{warn, warn_once};

const DEFAULT_TOOL_TIMEOUT: Duration = Duration::from_secs(60);

/// What a command opens its toolbox for.
#[derive(Clone, Copy)]
pub(crate) struct Purpose {
    pub(crate) guard: Guard,
    /// Servers are greeted as a gateway greets them. Some then list more tools.
    pub(crate) is_gateway: bool,
    pub(crate) keeps_history: bool,
}

impl Purpose {
    pub(crate) const AT_TERMINAL: Self = Self { guard: Guard::Terminal, is_gateway: false, keeps_history: false };
    pub(crate) const LOOKING_AS_GATEWAY: Self = Self { is_gateway: true, ..Self::AT_TERMINAL };
}

pub(crate) struct Toolbox {
    pub(crate) registry: Registry,
    pub(crate) ctx: Context,
    pub(crate) journal: Option<Journal>,
    pub(crate) flags: ToolFlags,
    /// As it was read at the start.
    pub(crate) config: Config,
    stamps: Stamps,
    purpose: Purpose,
    /// Set when the command starts them.
    servers: OnceLock<Arc<Servers>>,
    rules: Arc<Rules>,
    terminal: Option<Terminal>,
    history: Option<HistoryWriter>,
    /// Code mode's own tools, once a command uses them.
    front_tools: OnceLock<Vec<ToolSpec>>,
}

impl Toolbox {
    /// Starts no server yet.
    pub(crate) async fn open(flags: ToolFlags, purpose: Purpose) -> anyhow::Result<Self> {
        let mut registry = Registry::new().with_default_timeout(flags.tool_timeout.unwrap_or(DEFAULT_TOOL_TIMEOUT));
        let folder = flags.files.as_deref().map(Folder::open).transpose()?;
        if folder.is_some() {
            files::register(&registry)?;
        }
        for path in &flags.tools {
            definitions::register(path, &registry).await?;
        }
        let rules_of_flags = flags.rules()?;
        let stamps = stamps_of(&flags);
        let config = Config::read(&flags)?;
        config.warnings.iter().for_each(warn_once);
        let rules = Arc::new(Rules::new(rules_of_flags, &config, &registry));
        // A hook that could never object would only cost time.
        if config.is_given || rules.may_object() {
            let asks_about_writes = purpose.guard != Guard::Client && config.is_given;
            registry = registry.with_hook(Policy { rules: rules.clone(), asks_about_writes });
        }
        let terminal = Terminal::find().filter(|_| purpose.guard == Guard::Terminal);
        let history = purpose.keeps_history.then(|| start_history(&config, &flags)).flatten();
        registry = attend(registry, terminal.as_ref(), history.as_ref());
        let mut journal = None;
        if let Some(url) = &flags.journal {
            registry = registry.with_journal(journal.insert(Journal::open(url).await?).clone());
        }
        Ok(Self {
            registry,
            ctx: Context::new(folder),
            journal,
            flags,
            config,
            stamps,
            purpose,
            servers: OnceLock::new(),
            rules,
            terminal,
            history,
            front_tools: OnceLock::new(),
        })
    }

    /// Puts code mode's own tools under the rules.
    fn guard_front(&self, front: Registry) -> Registry {
        self.front_tools.get_or_init(|| front.specs());
        attend(front, self.terminal.as_ref(), self.history.as_ref()).with_hook(FrontPolicy(self.rules.clone()))
    }

    /// Whether a rule denies this call to one of code mode's own tools.
    pub(crate) fn denies(&self, front_tool: &str, arguments: &Value) -> bool {
        let mut tools = self.front_tools.get().into_iter().flatten();
        tools.any(|tool| tool.name() == front_tool && self.rules.denies_front_call(tool, arguments))
    }

    pub(crate) fn keep_out_of_history(&self, secret: &str) {
        if let Some(history) = &self.history {
            history.hide(secret);
        }
    }

    /// Starts the servers whose names pass the test, without waiting for them. Only the first call counts.
    pub(crate) fn start(&self, is_needed: impl Fn(&str) -> bool) -> &Arc<Servers> {
        self.servers.get_or_init(|| {
            let needed = self.config.upstreams.iter().filter(|upstream| is_needed(upstream.name()));
            let treatment = Treatment { is_gateway: self.purpose.is_gateway, trusted_only: self.flags.trusted_only };
            Arc::new(Servers::start(needed.cloned().collect(), &self.registry, self.rules.clone(), treatment))
        })
    }

    /// The servers, which this starts if nothing has yet.
    pub(crate) fn all_servers(&self) -> &Arc<Servers> {
        self.start(|_| true)
    }

    /// Starts those servers, waits for them, and says what went wrong.
    pub(crate) async fn load(&self, is_needed: impl Fn(&str) -> bool) {
        self.warn_of_skipped(&is_needed);
        let servers = self.start(is_needed);
        servers.ready().await;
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
        self.take_unmatched_rules().into_iter().for_each(warn_once);
    }

    pub(crate) fn take_unmatched_rules(&self) -> Vec<String> {
        let reports = self.servers.get().map(|servers| servers.set.reports()).unwrap_or_default();
        let mut warnings: Vec<String> = reports.iter().flat_map(unmatched_names).collect();
        let listed: Vec<&str> =
            reports.iter().filter(|report| report.is_up()).map(|report| report.status.name()).collect();
        warnings.extend(self.rules.take_unmatched(self.front_tools.get().map_or(&[], Vec::as_slice), &listed));
        warnings
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        self.flags.files.iter().map(|_| "files").chain(self.config.upstreams.iter().map(Upstream::name))
    }

    pub(crate) async fn close(&self) {
        self.ctx.cancel();
        if let Some(servers) = self.servers.get() {
            self.warn_of_unmatched_rules();
            servers.set.shutdown().await;
        }
        if let Some(history) = &self.history {
            history.flush().await;
        }
    }
}

/// Adds who is asked about a registry's calls, and who notes them.
fn attend(mut registry: Registry, terminal: Option<&Terminal>, history: Option<&HistoryWriter>) -> Registry {
    if let Some(terminal) = terminal {
        registry = registry.with_approver(terminal.clone());
    }
    match history.cloned() {
        Some(history) => registry.with_observer(move |event| history.record(event)),
        None => registry,
    }
}

/// A gateway works without its history.
fn start_history(config: &Config, flags: &ToolFlags) -> Option<HistoryWriter> {
    let history =
        HistoryWriter::start().inspect_err(|error| warn(format!("warning: no history is kept: {error:#}"))).ok()?;
    history.hide_secrets_of(&config.upstreams);
    history.hide(flags.journal.as_deref().unwrap_or_default());
    Some(history)
}
