//! `allowed`: the tools that the user has answered `always` about.

use anyhow::Context;
use globset::Glob;
use toolwright::cli_support::underscored;

use super::pasted::PastedFlags;
use crate::home::allowed::{self, Answer};
use crate::output::{self, Status, warn};

#[derive(clap::Args)]
pub(crate) struct Allowed {
    /// Drop the answers about these tools, so that they are asked about again
    #[arg(long, value_name = "GLOB")]
    forget: Option<String>,
    /// Print an array of {"tool", "server", "at"}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    _pasted: PastedFlags,
}

impl Allowed {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let mut stored = allowed::list()?;
        if let Some(glob) = &self.forget {
            let glob = Glob::new(glob).context("--forget is not valid")?.compile_matcher();
            stored.retain(|one| glob.is_match(&one.answer.tool) || glob.is_match(underscored(&one.answer.tool, "")));
            stored.iter().try_for_each(allowed::Stored::forget)?;
        }
        let answers: Vec<&Answer> = stored.iter().map(|stored| &stored.answer).collect();
        if self.json {
            output::line(serde_json::to_string(&answers)?)?;
        } else if answers.is_empty() {
            warn(if self.forget.is_some() { "warning: no answer matches" } else { "No tool is always allowed." });
        } else {
            let lead = if self.forget.is_some() { "forgotten: " } else { "" };
            for Answer { tool, server, at } in answers {
                output::line(format_args!("{lead}{tool}  of the server {server}, since {at}"))?;
            }
        }
        Ok(Status::Success)
    }
}
