//! The answer `always`. Each is a file that is named for its tool's identity, so gateways need no lock, and one that is
//! forgotten counts at once in all of them.

use std::path::PathBuf;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use toolwright::cli_support::Source;

const FOLDER: &str = "allowed";

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) tool: String,
    pub(crate) server: String,
    pub(crate) at: String,
}

pub(crate) struct Stored {
    pub(crate) answer: Answer,
    path: PathBuf,
}

fn path_of(source: &Source) -> anyhow::Result<PathBuf> {
    Ok(super::folder(FOLDER)?.join(format!("{}.json", source.identity)))
}

fn read(path: PathBuf) -> Option<Stored> {
    Some(Stored { answer: serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?, path })
}

/// A damaged file allows nothing, since it could be neither listed nor forgotten.
pub(crate) fn covers(source: &Source) -> bool {
    path_of(source).ok().and_then(read).is_some()
}

pub(crate) fn remember(tool: &str, source: &Source) -> anyhow::Result<()> {
    let answer = Answer { tool: tool.to_owned(), server: source.server.clone(), at: super::now() };
    super::write_json(&path_of(source)?, &answer)
}

/// In the order of the tools' names.
pub(crate) fn list() -> anyhow::Result<Vec<Stored>> {
    let files = super::files_in(&super::folder(FOLDER)?, "json")?;
    let mut answers: Vec<Stored> = files.into_iter().filter_map(read).collect();
    answers.sort_by(|one, other| (&one.answer.tool, &one.answer.at).cmp(&(&other.answer.tool, &other.answer.at)));
    Ok(answers)
}

impl Stored {
    pub(crate) fn forget(&self) -> anyhow::Result<()> {
        std::fs::remove_file(&self.path).with_context(|| format!("{} cannot be removed", self.path.display()))
    }
}
