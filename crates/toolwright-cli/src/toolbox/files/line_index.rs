//! Remembers where some of a file's lines start, so that reading it page by page does not start over for each page.

use std::collections::VecDeque;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use toolwright::cli_support::lock;

use super::text_file::Position;

const MAX_FILES: usize = 64;
const MAX_POSITIONS: u64 = 16_384;
const MIN_SPACING_BYTES: u64 = 8 << 10;
/// Timestamps advance in ticks, so a file that changed this lately could change again and keep its stamp.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// The indexes of the files that were read last, the latest at the back.
#[derive(Default)]
pub(super) struct LineIndexes(Mutex<VecDeque<Arc<LineIndex>>>);

pub(super) struct LineIndex {
    path: PathBuf,
    stamp: Stamp,
    /// In order, and at least `spacing` bytes apart.
    positions: Mutex<Vec<Position>>,
    spacing: u64,
}

/// What differs once a file has been changed or replaced.
#[derive(PartialEq, Eq)]
struct Stamp {
    bytes: u64,
    changed: Option<SystemTime>,
    inode: u64,
}

impl LineIndexes {
    /// The index of a file as it is now, which is empty if the file has changed.
    pub(super) fn of(&self, path: &Path, metadata: &Metadata) -> Arc<LineIndex> {
        self.with_stamp(path, Stamp::of(metadata))
    }

    fn with_stamp(&self, path: &Path, stamp: Stamp) -> Arc<LineIndex> {
        let mut indexes = lock(&self.0);
        let earlier = indexes.iter().position(|index| index.path == path).and_then(|place| indexes.remove(place));
        let index = match earlier {
            Some(index) if index.stamp == stamp => index,
            _ => Arc::new(LineIndex::new(path, stamp)),
        };
        if index.stamp.is_settled() {
            indexes.push_back(index.clone());
        }
        if indexes.len() > MAX_FILES {
            indexes.pop_front();
        }
        index
    }
}

impl LineIndex {
    fn new(path: &Path, stamp: Stamp) -> Self {
        let spacing = MIN_SPACING_BYTES.max(stamp.bytes / MAX_POSITIONS);
        Self { path: path.to_owned(), stamp, positions: Mutex::default(), spacing }
    }

    /// The last known position with at most this many lines before it.
    pub(super) fn nearest_before(&self, lines: usize) -> Option<Position> {
        let positions = lock(&self.positions);
        let count = positions.partition_point(|position| position.lines <= lines);
        positions[..count].last().copied()
    }

    /// Keeps a position, if it is far enough past the last one.
    pub(super) fn record(&self, position: Position) {
        let mut positions = lock(&self.positions);
        let next_wanted = positions.last().map_or(0, |last| last.bytes) + self.spacing;
        if (next_wanted..self.stamp.bytes).contains(&position.bytes) {
            positions.push(position);
        }
    }
}

impl Stamp {
    /// It takes the time of the last change of status, which unlike the time of modification cannot be set back.
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let seconds = Duration::from_secs(metadata.ctime().unsigned_abs());
        let since_epoch = seconds.saturating_add(Duration::from_nanos(metadata.ctime_nsec().unsigned_abs()));
        Self { bytes: metadata.len(), changed: SystemTime::UNIX_EPOCH.checked_add(since_epoch), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    fn of(metadata: &Metadata) -> Self {
        Self { bytes: metadata.len(), changed: metadata.modified().ok(), inode: 0 }
    }

    fn is_settled(&self) -> bool {
        self.changed.is_some_and(|changed| changed.elapsed().is_ok_and(|age| age > SETTLING_TIME))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POSITION: Position = Position { lines: 1_000, bytes: 50_000 };

    fn stamp(changed_at_second: u64) -> Stamp {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(changed_at_second);
        Stamp { bytes: 1 << 20, changed: Some(changed), inode: 1 }
    }

    #[test]
    fn positions_are_kept_until_the_file_changes() {
        let (indexes, path) = (LineIndexes::default(), Path::new("log"));
        indexes.with_stamp(path, stamp(1)).record(POSITION);
        assert_eq!(indexes.with_stamp(path, stamp(1)).nearest_before(1_000), Some(POSITION));
        assert_eq!(indexes.with_stamp(path, stamp(1)).nearest_before(999), None);
        assert_eq!(indexes.with_stamp(path, stamp(2)).nearest_before(1_000), None);
    }

    #[test]
    fn a_file_whose_stamp_is_not_yet_in_the_past_is_not_remembered() {
        let (indexes, path) = (LineIndexes::default(), Path::new("log"));
        indexes.with_stamp(path, stamp(1 << 36)).record(POSITION);
        assert_eq!(indexes.with_stamp(path, stamp(1 << 36)).nearest_before(1_000), None);
    }

    #[test]
    fn files_and_positions_are_bounded() {
        let indexes = LineIndexes::default();
        for number in 0..2 * MAX_FILES {
            indexes.with_stamp(Path::new(&number.to_string()), stamp(1));
        }
        assert_eq!(indexes.0.lock().unwrap().len(), MAX_FILES);

        let index = LineIndex::new(Path::new("huge"), Stamp { bytes: 1 << 40, ..stamp(1) });
        for lines in 0..100_000 {
            index.record(Position { lines, bytes: (lines as u64) << 26 });
        }
        assert!(index.positions.lock().unwrap().len() as u64 <= MAX_POSITIONS);
    }
}
