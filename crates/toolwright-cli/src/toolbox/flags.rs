//! The flags that say which tools there are, and under which rules.

use std::path::PathBuf;
use std::time::Duration;

use toolwright::cli_support::Then;

use super::rule::Rule;
use crate::output::shell_word;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Tools")]
pub(crate) struct ToolFlags {
    /// Offer list_files, read_file and search_files: read-only, and confined to DIR
    #[arg(long, value_name = "DIR")]
    pub(super) files: Option<PathBuf>,
    /// Offer the tools of the MCP servers in FILE, each named SERVER_TOOL
    #[arg(long, value_name = "FILE")]
    pub(super) config: Vec<PathBuf>,
    /// Read tool definitions, to check, list or search
    #[arg(long, value_name = "FILE")]
    pub(super) tools: Vec<PathBuf>,
    /// Run these tools without asking
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Ask before running these tools; beats --allow
    #[arg(long, value_name = "GLOB")]
    ask: Vec<String>,
    /// Never run these tools; beats --ask
    #[arg(long, value_name = "GLOB")]
    deny: Vec<String>,
    /// Withhold each tool that is new or changed since `toolwright trust`
    #[arg(long)]
    pub(super) trusted_only: bool,
    /// Bound each call [default: the server's entry, or 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(super) tool_timeout: Option<Duration>,
    /// Bound each server's start [default: the server's entry, or 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(super) startup_timeout: Option<Duration>,
    /// Queue the calls that nobody can be asked about in sqlite://PATH or postgres://…
    #[arg(long, value_name = "URL")]
    pub(super) journal: Option<String>,
}

impl ToolFlags {
    pub(super) fn rules(&self) -> anyhow::Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for (then, globs) in [(Then::Allow, &self.allow), (Then::Ask, &self.ask), (Then::Deny, &self.deny)] {
            for glob in globs {
                rules.push(Rule::of_flag(then, glob)?);
            }
        }
        Ok(rules)
    }

    /// The flags `--config` for a command that the user may paste in any folder, each after a space.
    pub(crate) fn config_words(&self) -> String {
        let absolute = self.config.iter().map(|path| std::path::absolute(path).unwrap_or(path.clone()));
        absolute.map(|path| format!(" --config {}", shell_word(&path.to_string_lossy()))).collect()
    }
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "write a number of seconds above 0".into())
}
