//! `setup`: moves a client's servers behind the gateway, and back.

use std::path::PathBuf;

use anyhow::{Context, bail};
use toolwright::cli_support::{Launch, SetupPlan};

use crate::home;
use crate::output::{self, Status, diff, shell_word, warn};

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// The client's configuration file, such as .mcp.json or ~/.codex/config.toml
    file: PathBuf,
    /// Show the change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Give the servers back to the client
    #[arg(long)]
    undo: bool,
}

impl Setup {
    pub(super) fn run(self) -> anyhow::Result<Status> {
        let chosen_home = home::chosen().map(|path| (home::VARIABLE.to_owned(), path.display().to_string()));
        let launch = Launch {
            program: std::env::current_exe().context("this program's own path is not known")?,
            environment: chosen_home.into_iter().collect(),
        };
        let plan =
            if self.undo { SetupPlan::plan_undo(&self.file, &launch) } else { SetupPlan::plan(&self.file, &launch) };
        let plan = plan.map_err(anyhow::Error::msg)?;

        for (name, reason) in &plan.left {
            warn(format!("warning: the server {name} stays with the client: {reason}"));
        }
        plan.notes.iter().for_each(warn);
        if plan.is_empty() {
            if self.undo {
                warn(format!("{} has no gateway, so there is nothing to undo.", self.file.display()));
            } else if plan.was_set_up {
                warn("The gateway is set up already.");
            } else {
                bail!("{} has no server that can move, and is left as it was", self.file.display());
            }
        } else if self.dry_run {
            show_changes(&plan)?;
        } else {
            plan.apply().map_err(anyhow::Error::msg)?;
            self.report(&plan)?;
        }
        Ok(Status::Success)
    }

    fn report(&self, plan: &SetupPlan) -> anyhow::Result<()> {
        let (file, moved) = (self.file.display(), plan.moved.join(", "));
        if self.undo {
            return output::line(format_args!("Back in {file}: {moved}\nRestart the client."));
        }
        if plan.moved.is_empty() {
            return output::line(format_args!(
                "The gateway's entry in {file} is brought up to date. Restart the client."
            ));
        }
        let servers = plan.servers_file.display().to_string();
        output::line(format_args!("Moved behind the gateway, to {servers}: {moved}"))?;
        output::line(format_args!("{file} as it was is in {}.", plan.backup.display()))?;
        output::line("If it held secrets, so do these two files. Keep them out of version control.")?;
        output::line(format_args!("Check the servers, and then restart the client:"))?;
        output::line(format_args!("  toolwright doctor --config {}", shell_word(&servers)))
    }
}

fn show_changes(plan: &SetupPlan) -> anyhow::Result<()> {
    for (path, before, after) in plan.texts() {
        output::line(path.display())?;
        for line in diff(&before, &after) {
            output::line(format_args!("  {line}"))?;
        }
    }
    Ok(())
}
