//! `list_files`.

use std::path::Path;

use anyhow::ensure;
use globset::{GlobBuilder, GlobMatcher};
use serde::Serialize;
use toolwright::prelude::*;

use super::folder::{Folder, Found, MAX_RESULTS, NAME_IS_NOT_UTF8, State, shown};

#[derive(Serialize, Schema)]
pub(super) struct Listed {
    path: String,
    bytes: u64,
    /// What is missing from the listing here.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// List the files in a folder and below it, with their sizes. Links and files that git ignores are left out.
#[tool(tier = Observe)]
pub(super) fn list_files(
    ctx: &ToolContext<State>,
    /// The folder, relative to the root. The root if left out.
    path: Option<&str>,
    /// Keep only the files that match, such as `*.rs` or `src/**/mod.rs`.
    glob: Option<&str>,
) -> anyhow::Result<Vec<Listed>> {
    let folder = Folder::of(ctx)?;
    let start = folder.resolve(path.unwrap_or_default())?;
    let glob = matcher(glob.unwrap_or_default())?;
    let is_wanted =
        |path: &Path| glob.is_match(path) || path.strip_prefix(&start).is_ok_and(|below| glob.is_match(below));

    let mut listed = Vec::new();
    for found in folder.files(&start).take_while(|_| !ctx.is_cancelled()) {
        match found {
            Found::File { path, bytes } if is_wanted(&path) => {
                let note = path.to_str().is_none().then(|| NAME_IS_NOT_UTF8.to_owned());
                listed.push(Listed { path: shown(&path), bytes, note });
            }
            Found::File { .. } => {}
            // Whatever its own name, it may hold files that match.
            Found::Unreadable { path, cause } => {
                listed.push(Listed { path: shown(&path), bytes: 0, note: Some(format!("not listed: {cause}")) });
            }
        }
        ensure!(listed.len() <= MAX_RESULTS, "there are over {MAX_RESULTS} files; give a path or a glob");
    }
    Ok(listed)
}

fn matcher(glob: &str) -> Result<GlobMatcher, ToolError> {
    let pattern = if glob.is_empty() {
        "**".to_owned()
    } else if glob.contains('/') {
        glob.trim_start_matches("./").to_owned()
    } else {
        // As in .gitignore, a pattern without a slash matches at any depth.
        format!("**/{glob}")
    };
    match GlobBuilder::new(&pattern).literal_separator(true).build() {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(error) => Err(ToolError::invalid(error.to_string())),
    }
}
