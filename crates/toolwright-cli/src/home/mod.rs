//! What is kept between runs, in the folder `TOOLWRIGHT_HOME`. Nothing there is made before it is needed.
//!
//! A later release may add keys to these files, and must keep reading the ones that they have.

pub(crate) mod allowed;
pub(crate) mod history;
#[cfg(feature = "embeddings")]
pub(crate) mod models;
pub(crate) mod trusted;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;

pub(crate) const VARIABLE: &str = "TOOLWRIGHT_HOME";
/// The library reads and writes what is in this folder.
pub(crate) const LOGINS: &str = "logins";

/// The folder that the variable names, if it is set.
pub(crate) fn chosen() -> Option<PathBuf> {
    std::env::var_os(VARIABLE).and_then(|path| std::path::absolute(path).ok())
}

/// One of its folders, which may not exist yet.
pub(crate) fn folder(name: &str) -> anyhow::Result<PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("toolwright"));
    let home = chosen().or_else(usual).with_context(|| format!("this user has no home folder; set {VARIABLE}"))?;
    Ok(home.join(name))
}

/// The files in a folder that have this extension, in the order of their names. A folder that is missing has none.
fn files_in(folder: &Path, extension: &str) -> anyhow::Result<Vec<PathBuf>> {
    let entries = match std::fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("{} cannot be read", folder.display()))?,
    };
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    files.sort();
    Ok(files)
}

fn write_json(path: &Path, value: &impl serde::Serialize) -> anyhow::Result<()> {
    let written = toolwright::cli_support::write_private(path, &serde_json::to_vec(value)?);
    written.with_context(|| format!("{} cannot be written", path.display()))
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
