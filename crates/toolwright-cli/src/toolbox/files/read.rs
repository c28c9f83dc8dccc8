//! `read_file`.

use std::path::Path;

use anyhow::{Context as _, ensure};
use toolwright::prelude::*;

use super::folder::{Folder, State};
use super::text_file::{MAX_LINE_BYTES, TextFile};

const MAX_TEXT_BYTES: usize = 16 << 20;

/// Read a text file, or some of its lines.
#[tool(tier = Observe)]
pub(super) fn read_file(
    ctx: &ToolContext<State>,
    /// The file, relative to the root.
    path: &str,
    /// How many lines to skip.
    offset: Option<usize>,
    /// How many lines to give at most.
    limit: Option<usize>,
) -> anyhow::Result<String> {
    let resolved = Folder::of(ctx)?.resolve(path)?;
    let page = read_page(ctx, &resolved, offset.unwrap_or(0), limit.unwrap_or(usize::MAX));
    page.with_context(|| format!("{path:?} cannot be read"))
}

fn read_page(ctx: &ToolContext<State>, path: &Path, offset: usize, limit: usize) -> anyhow::Result<String> {
    let folder = Folder::of(ctx)?;
    let file = folder.read(path)?;
    let index = folder.line_indexes.of(path, &file.metadata()?);
    let mut file = TextFile::new(file)?;
    ensure!(!file.is_binary(), "it is not text");
    if let Some(nearest) = index.nearest_before(offset) {
        file = file.seek(nearest)?;
    }

    let end = offset.saturating_add(limit);
    let mut text = String::new();
    let mut first_damaged_line = None;
    while file.position().lines < end && !ctx.is_cancelled() {
        index.record(file.position());
        let Some(line) = file.next_line()? else { break };
        let number = line.number;
        if number <= offset {
            continue;
        }
        ensure!(!line.is_cut, "line {number} is over {MAX_LINE_BYTES} bytes; an offset of {number} skips it");
        if !line.is_utf8() {
            first_damaged_line.get_or_insert(number);
        }
        text.push_str(&line.text());
        ensure!(text.len() <= MAX_TEXT_BYTES, "it is over {MAX_TEXT_BYTES} bytes; give an offset and a limit");
    }

    if let Some(number) = first_damaged_line {
        // It goes first, because a long result loses its end on the way to a model.
        let note =
            format!("[This file is not UTF-8. From line {number} on, \u{fffd} stands for bytes that are not.]\n");
        text.insert_str(0, &note);
    }
    Ok(text)
}
