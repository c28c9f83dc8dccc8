//! What the gateway has run. Each gateway appends lines of JSON to files of its own, so none waits for another.

mod segments;
mod writer;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::writer::HistoryWriter;
use crate::output::warn;

const FOLDER: &str = "history";
const EXTENSION: &str = "jsonl";

/// One call. It never holds the result, nor an error's message.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    /// When it began, to the microsecond. These sort as text.
    pub(crate) at: String,
    pub(crate) id: Option<String>,
    /// The id of the script or the `call_tool` that made it.
    pub(crate) parent: Option<String>,
    pub(crate) tool: String,
    /// `ok`, or the kind of its error.
    pub(crate) outcome: String,
    pub(crate) milliseconds: u64,
    pub(crate) arguments: Value,
}

/// Of all gateways, the oldest first.
pub(crate) fn read() -> anyhow::Result<Vec<Entry>> {
    let mut entries = Vec::<Entry>::new();
    let mut damaged = 0;
    for file in super::files_in(&super::folder(FOLDER)?, EXTENSION)? {
        let bytes = match std::fs::read(&file) {
            Ok(bytes) => bytes,
            // A gateway has just made room.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            Err(error) => anyhow::bail!("{} cannot be read: {error}", file.display()),
        };
        for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            match serde_json::from_slice(line) {
                Ok(entry) => entries.push(entry),
                // Without its line break, it is still being written.
                Err(_) => damaged += usize::from(line.ends_with(b"\n")),
            }
        }
    }
    if damaged > 0 {
        warn(format!("warning: damaged lines of the history are left out: {damaged}"));
    }
    entries.sort_by(|one, other| (&one.at, one.parent.is_some()).cmp(&(&other.at, other.parent.is_some())));
    Ok(entries)
}
