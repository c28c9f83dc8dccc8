//! The history's files, of which the oldest are removed to keep it bounded.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use toolwright::cli_support::open_to_append;

use super::EXTENSION;
use crate::home::files_in;

const SEGMENT_BYTES: usize = 256 << 10;
/// Each running gateway may add a segment to this.
const MAX_TOTAL_BYTES: u64 = 8 << 20;
const MAX_FILES: usize = 500;

/// One gateway's files.
pub(super) struct Segments {
    folder: PathBuf,
    gateway: String,
    number: u64,
    /// How much of the present segment has been written.
    filled: usize,
}

impl Segments {
    pub(super) fn new(folder: PathBuf, gateway: String) -> Self {
        Self { folder, gateway, number: 0, filled: 0 }
    }

    /// The file is opened each time, since another gateway may have removed it.
    pub(super) fn append(&mut self, lines: &[u8]) -> anyhow::Result<()> {
        if self.filled == 0 {
            self.number += 1;
            make_room(&self.folder)?;
        }
        let path = self.folder.join(format!("{}-{:08}.{EXTENSION}", self.gateway, self.number));
        let written = open_to_append(&path).and_then(|mut file| file.write_all(lines));
        // After a failure the file may end in half a line, which would spoil the next.
        let is_finished = written.is_err() || self.filled + lines.len() >= SEGMENT_BYTES;
        self.filled = if is_finished { 0 } else { self.filled + lines.len() };
        written.with_context(|| format!("{} cannot be written", self.folder.display()))
    }
}

fn make_room(folder: &Path) -> anyhow::Result<()> {
    let mut files = Vec::new();
    for path in files_in(folder, EXTENSION)? {
        if let Ok(metadata) = path.metadata() {
            files.push((metadata.modified().ok(), path, metadata.len()));
        }
    }
    files.sort();
    let mut total = 0;
    for (newer_files, (_, path, bytes)) in files.into_iter().rev().enumerate() {
        total += bytes;
        if total > MAX_TOTAL_BYTES || newer_files >= MAX_FILES {
            // Another gateway may be doing the same.
            let _ = std::fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_gateways_stay_within_the_bound_and_keep_their_latest_lines() {
        let folder = tempfile::tempdir().unwrap();
        let mut gateways = ["a", "b"].map(|name| Segments::new(folder.path().to_owned(), name.into()));
        for round in 0..100 {
            for gateway in &mut gateways {
                gateway.append(format!("{}{round}\n", "x".repeat(100_000)).as_bytes()).unwrap();
            }
        }
        let files = files_in(folder.path(), EXTENSION).unwrap();
        let kept: String = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
        assert!((7 << 20..9 << 20).contains(&kept.len()), "{}", kept.len());
        assert_eq!((kept.matches("x99\n").count(), kept.matches("x0\n").count()), (2, 0));
    }
}
