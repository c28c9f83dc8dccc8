//! The three tools of `--files`. An answer of theirs is whole, or says what it left out.

mod folder;
mod line_index;
mod list;
mod read;
mod search;
mod text_file;

use anyhow::Context as _;

pub(crate) use self::folder::Folder;
use super::{Context, Registry};

/// The most entries that one listing or search gives.
const MAX_RESULTS: usize = 100_000;
const NAME_IS_NOT_UTF8: &str = "its name is not UTF-8, so it is shown inexactly and read_file cannot open it";

pub(super) fn register(registry: &Registry) -> anyhow::Result<()> {
    registry.register(list::ListFilesTool)?;
    registry.register(read::ReadFileTool)?;
    Ok(registry.register(search::SearchFilesTool)?)
}

fn folder(ctx: &Context) -> anyhow::Result<&Folder> {
    ctx.state().as_ref().context("no folder was given")
}
