//! `trust`: accepts the servers' present definitions, and shows what that changes.

use anyhow::ensure;

use super::action::Action;
use crate::home::trusted::Trusted;
use crate::output::{self, Status, warn};
use crate::toolbox::{Purpose, Toolbox};

#[derive(clap::Args)]
pub(crate) struct Trust {
    /// The server's name in the file of --config [default: all]
    server: Option<String>,
}

impl Action for Trust {
    fn purpose(&self) -> Purpose {
        Purpose::LOOKING_AS_GATEWAY
    }

    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        ensure!(toolbox.config.is_given, "this command needs --config FILE");
        if let Some(name) = &self.server {
            toolbox.config.server(name)?;
        }
        let is_meant = |name: &str| self.server.as_deref().is_none_or(|wanted| wanted == name);
        toolbox.warn_of_skipped(is_meant);
        let servers = toolbox.start(is_meant);
        servers.ready().await;

        let mut status = Status::Success;
        for report in servers.set.reports() {
            let name = report.status.name();
            if let Some(reason) = report.status.error() {
                warn(format!("error: the server {name} is down, so what is trusted of it stays as it was: {reason}"));
                status = Status::Failed;
                continue;
            }
            let present = Trusted::present(&report);
            let changes = Trusted::of(&report.upstream).map(|earlier| earlier.changes_to(&present, name));
            present.save(name)?;
            let how = match &changes {
                None => "for the first time",
                Some(changes) if changes.is_empty() => "as before",
                Some(_) => "with these changes",
            };
            output::line(format_args!("{name}: trusted {how}"))?;
            for line in changes.unwrap_or_default() {
                output::line(format_args!("  {line}"))?;
            }
        }
        Ok(status)
    }
}
