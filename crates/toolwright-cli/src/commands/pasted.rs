//! The flags that a user pastes after every command, for those commands that have no use for them.

use std::path::PathBuf;

/// The history and the `always` answers are the same for every configuration and journal.
#[derive(clap::Args)]
pub(crate) struct PastedFlags {
    #[arg(long, hide = true)]
    config: Vec<PathBuf>,
    #[arg(long, hide = true)]
    journal: Option<String>,
}
