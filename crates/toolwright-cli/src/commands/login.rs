//! `login` and `logout`: OAuth for a remote server.

use std::process::{Command, Stdio};

use toolwright::cli_support::{PendingLogin, UpstreamExt, log_out};
use toolwright::mcp::Upstream;

use super::action::Action;
use crate::home::{self, LOGINS};
use crate::output::{Status, warn};
use crate::toolbox::Toolbox;

#[derive(clap::Args)]
pub(crate) struct Login {
    /// The server's name in the file of --config
    server: String,
    /// Only print the address to visit
    #[arg(long)]
    no_browser: bool,
}

impl Action for Login {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let upstream = toolbox.config.server(&self.server)?;
        let logging_in = async {
            let pending_login = PendingLogin::begin(upstream).await?;
            warn(format!(
                "To log in to {}, visit:\n\n{}\n\nWaiting for the browser…",
                self.server, pending_login.address
            ));
            if !self.no_browser
                && let Err(error) = open_browser(&pending_login.address)
            {
                warn(format!("warning: no browser could be opened: {error}"));
            }
            pending_login.finish().await
        };
        match logging_in.await {
            Ok(()) => warn(format!("Logged in to {}.", self.server)),
            Err(cause) => {
                warn(format!("error: the login to {} failed: {cause}", self.server));
                return Ok(Status::Failed);
            }
        }
        Ok(Status::Success)
    }
}

/// It does not wait, since a browser that was not running yet stays open.
fn open_browser(address: &str) -> std::io::Result<()> {
    let Some(chosen) = std::env::var("BROWSER").ok().filter(|chosen| !chosen.trim().is_empty()) else {
        return open::that_detached(address);
    };
    // The variable is a program, perhaps with arguments and a `%s` for the address. No shell reads it.
    let is_one_word = std::path::Path::new(&chosen).is_file();
    let words = if is_one_word { vec![chosen.as_str()] } else { chosen.split_whitespace().collect() };
    let mut command = Command::new(words[0]);
    command.args(words[1..].iter().map(|word| word.replace("%s", address)));
    if is_one_word || !chosen.contains("%s") {
        command.arg(address);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

#[derive(clap::Args)]
pub(crate) struct Logout {
    /// The server's name in the file of --config, or its address if it is no longer there
    server: String,
}

impl Action for Logout {
    async fn perform(self, toolbox: &Toolbox) -> anyhow::Result<Status> {
        let by_address = Upstream::http("", &self.server).with_logins(home::folder(LOGINS).ok(), String::new());
        let upstream = if self.server.contains("://") { &by_address } else { toolbox.config.server(&self.server)? };
        let had_login = log_out(upstream).await;
        if had_login.map_err(|cause| anyhow::anyhow!("the server {}: {cause}", self.server))? {
            warn(format!("Logged out of {}.", self.server));
        } else {
            warn(format!("There was no login to {}.", self.server));
        }
        Ok(Status::Success)
    }
}
