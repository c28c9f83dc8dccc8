//! What the files of `--config` come to, once the flags have had their say.

use std::path::PathBuf;

use anyhow::Context as _;
use toolwright::cli_support::{UpstreamExt, barred_servers, empty_files, mistaken_servers, own_rules, read_configs};
use toolwright::mcp::Upstream;

use super::flags::ToolFlags;
use super::rule::Rule;
use crate::home;
use crate::output::shell_word;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) upstreams: Vec<Upstream>,
    pub(super) rules: Vec<Rule>,
    /// Each server that cannot be used, and why.
    pub(crate) skipped: Vec<(String, String)>,
    /// Those of them whose fault is not in a restriction.
    pub(super) mistaken: Vec<String>,
    /// Each server that a setting bars, and that setting's key.
    pub(crate) barred: Vec<(String, String)>,
    pub(crate) warnings: Vec<String>,
    pub(super) empty_files: Vec<PathBuf>,
    pub(crate) is_given: bool,
}

impl Config {
    pub(super) fn read(flags: &ToolFlags) -> anyhow::Result<Self> {
        const UNREADABLE: &str = "the configuration cannot be read";
        let config = read_configs(&flags.config).context(UNREADABLE)?;
        Ok(Self {
            rules: own_rules(&config).iter().map(Rule::of_file).collect::<Result<_, _>>().context(UNREADABLE)?,
            skipped: config.skipped().map(|(name, reason)| (name.to_owned(), reason.to_owned())).collect(),
            mistaken: mistaken_servers(&config).to_vec(),
            barred: barred_servers(&config).to_vec(),
            warnings: config.warnings().map(String::from).collect(),
            empty_files: empty_files(&config).to_vec(),
            upstreams: config.into_servers().into_iter().map(|upstream| under_flags(upstream, flags)).collect(),
            is_given: !flags.config.is_empty(),
        })
    }

    /// The names of the servers that are enabled, whether or not they can be started.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let not_started = self.skipped.iter().chain(&self.barred).map(|(name, _)| name.as_str());
        self.upstreams.iter().map(Upstream::name).chain(not_started)
    }

    /// The server that the user has named, or why there is none.
    pub(crate) fn server(&self, name: &str) -> anyhow::Result<&Upstream> {
        anyhow::ensure!(self.is_given, "this command needs --config FILE");
        if let Some(upstream) = self.upstreams.iter().find(|upstream| upstream.name() == name) {
            return Ok(upstream);
        }
        if let Some((_, reason)) = self.skipped.iter().find(|(skipped, _)| skipped == name) {
            anyhow::bail!("the server {name} is skipped: {reason}");
        }
        let names: Vec<&str> = self.upstreams.iter().map(Upstream::name).collect();
        anyhow::bail!("the configuration has no enabled server {name:?}; it has {names:?}")
    }
}

/// A flag that is given beats an entry's own time-out. A flag's default does not.
fn under_flags(mut upstream: Upstream, flags: &ToolFlags) -> Upstream {
    if let Some(timeout) = flags.startup_timeout {
        upstream = upstream.with_startup_timeout(timeout);
    }
    if let Some(timeout) = flags.tool_timeout {
        upstream = upstream.with_call_timeout(timeout);
    }
    let login = format!("toolwright login {}{}", shell_word(upstream.name()), flags.config_words());
    upstream.with_logins(home::folder(home::LOGINS).ok(), login)
}
