//! The three tools of `--files`.

use std::io::{BufRead, Read};

use anyhow::{Context as _, ensure};
use globset::GlobBuilder;
use serde::Serialize;
use toolwright::prelude::*;

use super::folder::Folder;
use super::{Registry, State};
use crate::input::decoding;

const MAX_RESULTS: usize = 100_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_MATCH_BYTES: usize = 500;

pub(super) fn register(registry: &Registry) -> anyhow::Result<()> {
    registry.register(ListFilesTool)?;
    registry.register(ReadFileTool)?;
    Ok(registry.register(SearchFilesTool)?)
}

#[derive(Serialize, Schema)]
struct Listed {
    path: String,
    bytes: u64,
}

#[derive(Serialize, Schema)]
struct Match {
    path: String,
    /// Counted from 1.
    line: usize,
    text: String,
}

fn folder(ctx: &ToolContext<State>) -> anyhow::Result<&Folder> {
    ctx.state().as_ref().context("no folder was given")
}

/// List the files in a folder and below it, with their sizes. Files that git ignores are left out.
#[tool(tier = Observe)]
fn list_files(
    ctx: &ToolContext<State>,
    /// The folder, relative to the root. The root if left out.
    path: Option<&str>,
    /// Keep only the files that match, such as `*.rs` or `src/**/mod.rs`.
    glob: Option<&str>,
) -> anyhow::Result<Vec<Listed>> {
    let (folder, start) = (folder(ctx)?, folder(ctx)?.resolve(path.unwrap_or_default())?);
    // As in .gitignore, a pattern without a slash matches at any depth.
    let glob = glob.filter(|glob| !glob.is_empty()).map_or("**".into(), |glob| match glob.contains('/') {
        true => glob.trim_start_matches("./").to_owned(),
        false => format!("**/{glob}"),
    });
    let glob = GlobBuilder::new(&glob)
        .literal_separator(true)
        .build()
        .map_err(|error| ToolError::invalid(error.to_string()))?
        .compile_matcher();
    let matches = |path: &str| {
        glob.is_match(path) || std::path::Path::new(path).strip_prefix(&start).is_ok_and(|below| glob.is_match(below))
    };
    let files = folder.files(&start).take_while(|_| !ctx.is_cancelled()).filter(|(path, _)| matches(path));
    let listed: Vec<Listed> = files.take(MAX_RESULTS + 1).map(|(path, bytes)| Listed { path, bytes }).collect();
    ensure!(listed.len() <= MAX_RESULTS, "there are over {MAX_RESULTS} files; give a path or a glob");
    Ok(listed)
}

/// Read a text file, or some of its lines.
#[tool(tier = Observe)]
fn read_file(
    ctx: &ToolContext<State>,
    /// The file, relative to the root.
    path: &str,
    /// How many lines to skip.
    offset: Option<usize>,
    /// How many lines to give at most.
    limit: Option<usize>,
) -> anyhow::Result<String> {
    let resolved = folder(ctx)?.resolve(path)?;
    let read = || {
        let mut text = String::new();
        let lines = lines(folder(ctx)?.read(resolved)?)?.take_while(|_| !ctx.is_cancelled());
        for line in lines.skip(offset.unwrap_or(0)).take(limit.unwrap_or(usize::MAX)) {
            text.push_str(&line?);
            ensure!(text.len() <= MAX_TEXT_BYTES, "it is over {MAX_TEXT_BYTES} bytes; give an offset and a limit");
        }
        Ok(text)
    };
    read().with_context(|| format!("{path:?} cannot be read"))
}

/// Find the lines that match a regular expression. Binary files and files that git ignores are left out.
#[tool(tier = Observe)]
fn search_files(
    ctx: &ToolContext<State>,
    /// A regular expression. Start it with `(?i)` to ignore case.
    pattern: &str,
    /// A file or a folder, relative to the root. The root if left out.
    path: Option<&str>,
) -> anyhow::Result<Vec<Match>> {
    let pattern =
        regex::Regex::new(pattern).map_err(|error| ToolError::invalid(format!("The pattern is not valid: {error}")))?;
    let (folder, mut matches) = (folder(ctx)?, Vec::new());
    for (path, _) in folder.files(&folder.resolve(path.unwrap_or_default())?).take_while(|_| !ctx.is_cancelled()) {
        let Ok(lines) = folder.read(&path).and_then(lines) else { continue };
        for (line, text) in (1..).zip(lines.map_while(Result::ok).take_while(|_| !ctx.is_cancelled())) {
            let text = text.trim_end_matches(['\n', '\r']);
            if let Some(found) = pattern.find(text) {
                matches.push(Match { path: path.clone(), line, text: around(text, found.start()) });
                ensure!(
                    matches.len() <= MAX_RESULTS,
                    "there are over {MAX_RESULTS} matches; narrow the pattern or the path"
                );
            }
        }
    }
    Ok(matches)
}

/// A text file's lines, each with its ending.
fn lines(file: cap_std::fs::File) -> anyhow::Result<impl Iterator<Item = anyhow::Result<String>>> {
    let (mut rest, mut start) = (decoding(file), Vec::new());
    rest.by_ref().take(8 << 10).read_to_end(&mut start)?;
    ensure!(!start.contains(&0), "it is not text");
    let mut reader = std::io::Cursor::new(start).chain(rest);
    let mut next = move || {
        let mut line = Vec::new();
        reader.by_ref().take(MAX_TEXT_BYTES as u64 + 1).read_until(b'\n', &mut line)?;
        ensure!(line.len() <= MAX_TEXT_BYTES, "it has a line of over {MAX_TEXT_BYTES} bytes");
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned()))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

/// The line, or of a long one the part where the match starts.
fn around(line: &str, position: usize) -> String {
    if line.len() <= MAX_MATCH_BYTES {
        return line.to_owned();
    }
    let start = line.floor_char_boundary(position.saturating_sub(100));
    let end = line.floor_char_boundary(start + MAX_MATCH_BYTES);
    format!("{}{}{}", if start > 0 { "…" } else { "" }, &line[start..end], if end < line.len() { "…" } else { "" })
}
