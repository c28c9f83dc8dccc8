//! What the files of `--config` come to, once the flags have had their say.

use anyhow::Context as _;
use toolwright::cli_support::{barred_servers, read_configs, without_call_timeout};
use toolwright::mcp::Upstream;

use super::flags::ToolFlags;

pub(crate) struct Config {
    pub(crate) upstreams: Vec<Upstream>,
    /// Each server that cannot be used, and why.
    pub(crate) skipped: Vec<(String, String)>,
    /// Each server that a setting bars, and that setting's key.
    pub(crate) barred: Vec<(String, String)>,
    pub(crate) warnings: Vec<String>,
    pub(crate) is_given: bool,
}

impl Config {
    pub(super) fn read(flags: &ToolFlags) -> anyhow::Result<Self> {
        let config = read_configs(&flags.config).context("the configuration cannot be read")?;
        Ok(Self {
            skipped: config.skipped().map(|(name, reason)| (name.to_owned(), reason.to_owned())).collect(),
            barred: barred_servers(&config).to_vec(),
            warnings: config.warnings().map(String::from).collect(),
            upstreams: config.into_servers().into_iter().map(|upstream| with_timeouts(upstream, flags)).collect(),
            is_given: !flags.config.is_empty(),
        })
    }

    /// The names of the servers that are enabled, whether or not they can be started.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let not_started = self.skipped.iter().chain(&self.barred).map(|(name, _)| name.as_str());
        self.upstreams.iter().map(Upstream::name).chain(not_started)
    }
}

/// A flag that is given beats an entry's own time-out. A flag's default does not.
fn with_timeouts(mut upstream: Upstream, flags: &ToolFlags) -> Upstream {
    if let Some(timeout) = flags.startup_timeout {
        upstream = upstream.with_startup_timeout(timeout);
    }
    if flags.tool_timeout.is_some() {
        upstream = without_call_timeout(upstream);
    }
    upstream
}
