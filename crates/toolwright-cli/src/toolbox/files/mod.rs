//! The three tools of `--files`. An answer of theirs is whole, or says what it left out.

mod folder;
mod line_index;
mod list;
mod read;
mod search;
mod text_file;

use toolwright::ToolRegistry;

pub(crate) use self::folder::{Folder, State};

pub(super) fn register(registry: &ToolRegistry<State>) -> anyhow::Result<()> {
    registry.register(list::ListFilesTool)?;
    registry.register(read::ReadFileTool)?;
    Ok(registry.register(search::SearchFilesTool)?)
}
