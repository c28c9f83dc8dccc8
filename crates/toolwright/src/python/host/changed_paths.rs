//! What a rehearsal's noted changes would have done to the mounted folders, as far as that can be said.

use std::collections::{HashMap, HashSet};

use crate::python::protocol::{FileOperation, Status, normalise};

#[derive(Default)]
pub(super) struct ChangedPaths {
    /// What would be at each path that the script has changed.
    entries: HashMap<String, Entry>,
    /// The folders that hold those paths.
    folders: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Entry {
    File,
    Folder,
    Nothing,
}

/// What an operation that only reads would find.
pub(super) enum Reading {
    /// What is really there.
    Unchanged,
    /// For an inspection, which opening a file makes too. There is no status if nothing would be there.
    Status(Option<Status>),
    /// Contents are not kept.
    Unknown,
}

impl ChangedPaths {
    pub(super) fn change(&mut self, path: &str, operation: &FileOperation) {
        let entry = match operation {
            FileOperation::MakeFolder { .. } => Entry::Folder,
            FileOperation::RemoveFile | FileOperation::RemoveFolder | FileOperation::Rename(_) => Entry::Nothing,
            _ => Entry::File,
        };
        let before = self.put(path, entry);
        if let FileOperation::Rename(target) = operation {
            self.put(target, before.unwrap_or(Entry::File));
        }
    }

    pub(super) fn read(&self, path: &str, operation: &FileOperation) -> Reading {
        let path = normalise(path);
        match (self.entries.get(&path), operation) {
            (Some(entry), FileOperation::Inspect { .. }) => Reading::Status(entry.status()),
            (Some(_), _) => Reading::Unknown,
            (None, FileOperation::List) if self.folders.contains(&path) => Reading::Unknown,
            (None, _) => Reading::Unchanged,
        }
    }

    fn put(&mut self, path: &str, entry: Entry) -> Option<Entry> {
        self.folders.insert(normalise(&format!("{path}/..")));
        self.entries.insert(normalise(path), entry)
    }
}

impl Entry {
    fn status(self) -> Option<Status> {
        (self != Self::Nothing).then_some(Status {
            is_file: self == Self::File,
            is_folder: self == Self::Folder,
            is_link: false,
            bytes: 0,
            modified: 0.0,
            is_read_only: false,
        })
    }
}
