//! `search_files`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use regex::Regex;
use serde::Serialize;
use toolwright::prelude::*;

use super::folder::{Folder, Found, MAX_RESULTS, NAME_IS_NOT_UTF8, State, shown};
use super::text_file::{MAX_LINE_BYTES, TextFile};

const MAX_MATCH_BYTES: usize = 500;

#[derive(Serialize, Schema)]
pub(super) struct Match {
    path: String,
    /// Counted from 1. It is 0 in an entry that is only a note.
    line: usize,
    text: String,
    /// What was not searched here, or is not shown exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// Find the lines that match a regular expression. Binary files, links and files that git ignores are left out.
#[tool(tier = Observe)]
pub(super) fn search_files(
    ctx: &ToolContext<State>,
    /// A regular expression. Start it with `(?i)` to ignore case.
    pattern: &str,
    /// A file or a folder, relative to the root. The root if left out.
    path: Option<&str>,
) -> anyhow::Result<Vec<Match>> {
    let pattern =
        Regex::new(pattern).map_err(|error| ToolError::invalid(format!("The pattern is not valid: {error}")))?;
    let folder = Folder::of(ctx)?;
    let start = folder.resolve(path.unwrap_or_default())?;
    ensure!(folder.is_file_or_folder(&start), "{:?} is neither a regular file nor a folder", shown(&start));

    let mut search = Search { ctx, folder, pattern, entries: Vec::new(), binaries: Vec::new() };
    for found in folder.files(&start).take_while(|_| !ctx.is_cancelled()) {
        match found {
            Found::File { path, .. } => {
                if let Err(error) = search.text_file(&path) {
                    search.note(&path, format!("not searched: {error}"));
                }
            }
            Found::Unreadable { path, cause } => search.note(&path, format!("not searched: {cause}")),
        }
        search.check_size()?;
    }
    // Most folders hold binary files, so they are named only where an answer without matches would mislead.
    if search.entries.iter().all(|entry| entry.line == 0) {
        search.name_matching_binaries();
    }
    Ok(search.entries)
}

struct Search<'a> {
    ctx: &'a ToolContext<State>,
    folder: &'a Folder,
    pattern: Regex,
    entries: Vec<Match>,
    binaries: Vec<PathBuf>,
}

impl Search<'_> {
    fn text_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let mut file = TextFile::new(self.folder.read(path)?)?;
        if file.is_binary() {
            if self.binaries.len() <= MAX_RESULTS {
                self.binaries.push(path.to_owned());
            }
            return Ok(());
        }
        let mut is_utf8 = true;
        while self.entries.len() <= MAX_RESULTS
            && !self.ctx.is_cancelled()
            && let Some(line) = file.next_line()?
        {
            let text = line.text();
            let text = text.trim_end_matches(['\n', '\r']);
            let is_damaged = !line.is_cut && !line.is_utf8();
            is_utf8 &= !is_damaged;
            if let Some(found) = self.pattern.find(text) {
                let note = if path.to_str().is_none() {
                    Some(NAME_IS_NOT_UTF8.to_owned())
                } else {
                    is_damaged.then(|| "the line is not UTF-8, so it is shown inexactly".to_owned())
                };
                let text = around(text, found.start());
                self.entries.push(Match { path: shown(path), line: line.number, text, note });
            }
            if line.is_cut {
                self.note(path, format!("line {} was searched only in its first {MAX_LINE_BYTES} bytes", line.number));
            }
        }
        // A plain ASCII word is found in such a file all the same. A class such as `\w` may miss a letter.
        let pattern = self.pattern.as_str();
        let is_plain_ascii = pattern.is_ascii() && regex::escape(pattern) == pattern;
        if !is_utf8 && !is_plain_ascii {
            self.note(path, "it is not UTF-8, so only its ASCII was searched".into());
        }
        Ok(())
    }

    fn name_matching_binaries(&mut self) {
        let binaries = std::mem::take(&mut self.binaries);
        if binaries.len() > MAX_RESULTS {
            return self.note(Path::new(""), format!("not searched: over {MAX_RESULTS} binary files"));
        }
        for path in binaries {
            match self.binary_matches(&path) {
                Ok(true) => self.note(&path, "it matches, but is not text, so its lines are left out".into()),
                Ok(false) => {}
                Err(error) => self.note(&path, format!("not searched: {error}")),
            }
        }
    }

    fn binary_matches(&self, path: &Path) -> anyhow::Result<bool> {
        let mut file = TextFile::new(self.folder.read(path)?)?;
        while !self.ctx.is_cancelled()
            && let Some(line) = file.next_line()?
        {
            if self.pattern.is_match(&line.text()) {
                return Ok(true);
            }
            ensure!(!line.is_cut, "it is not text");
        }
        Ok(false)
    }

    fn note(&mut self, path: &Path, note: String) {
        self.entries.push(Match { path: shown(path), line: 0, text: String::new(), note: Some(note) });
    }

    fn check_size(&self) -> anyhow::Result<()> {
        ensure!(
            self.entries.len() <= MAX_RESULTS,
            "there are over {MAX_RESULTS} matches; narrow the pattern or the path"
        );
        Ok(())
    }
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
