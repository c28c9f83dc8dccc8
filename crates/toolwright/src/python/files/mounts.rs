//! Folders of the host's, at the paths where a worker sees them. No path or link leads out of one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};
use data_encoding::BASE64;
use serde_json::{Value, json};

use crate::python::protocol::{FileOperation, Raise, Status, normalise};
use crate::text::{clip, join_within};

const MAX_ENTRIES: usize = 100_000;

/// What a script may do in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Read and list.
    ReadOnly,
    /// Also create, change and remove.
    ReadWrite,
}

pub(crate) struct Mounts {
    /// By normalised virtual path.
    mounts: BTreeMap<String, (Dir, Access)>,
    max_file_bytes: usize,
}

impl Mounts {
    pub(crate) fn new(max_file_bytes: usize) -> Self {
        Self { mounts: BTreeMap::new(), max_file_bytes }
    }

    pub(crate) fn add(&mut self, path: &str, folder: &Path, access: Access) -> Result<(), String> {
        let opened = Dir::open_ambient_dir(folder, cap_std::ambient_authority())
            .map_err(|error| format!("the folder {} cannot be opened: {error}", folder.display()))?;
        match self.mounts.insert(normalise(path), (opened, access)) {
            Some(_) => Err(format!("two folders are mounted at {path}")),
            None => Ok(()),
        }
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = (&str, Access)> {
        self.mounts.iter().map(|(path, (_, access))| (path.as_str(), *access))
    }

    /// It may block.
    pub(crate) fn perform(&self, path: &str, operation: &FileOperation) -> Result<Value, Raise> {
        self.carry_out(&normalise(path), operation).map_err(|error| raise(&error, path))
    }

    /// Refuses a change that the grants do not allow, without making it.
    pub(crate) fn check_change(&self, path: &str, operation: &FileOperation) -> Result<(), Raise> {
        let target = if let FileOperation::Rename(target) = operation { target } else { path };
        let check = |changed: &str| self.locate(&normalise(changed), true).map(drop);
        check(path).and_then(|()| check(target)).map_err(|error| raise(&error, path))
    }

    /// The innermost mount that holds a path, and the path within it.
    fn locate<'a>(&self, path: &'a str, writes: bool) -> io::Result<(&Dir, Access, &'a str)> {
        let within = |mount: &str| match path.strip_prefix(mount.trim_end_matches('/'))? {
            "" | "/" => Some("."),
            rest => rest.strip_prefix('/'),
        };
        let denied = |message: String| Err(io::Error::new(ErrorKind::PermissionDenied, message));
        match self.mounts.iter().rev().find_map(|(mount, (folder, access))| Some((folder, *access, within(mount)?))) {
            Some((_, Access::ReadOnly, _)) if writes => denied("the folder is read-only".into()),
            Some(found) => Ok(found),
            None if self.mounts.is_empty() => denied("this script was given no files".into()),
            None => denied(format!("this script was given only {}", join_within(self.mounts.keys().cloned(), 300))),
        }
    }

    fn carry_out(&self, path: &str, operation: &FileOperation) -> io::Result<Value> {
        if let Some(answer) = self.above_mounts(path, operation) {
            return Ok(answer);
        }
        let (folder, access, path) = self.locate(path, operation.writes())?;
        match operation {
            FileOperation::Inspect { follows_links } => return inspect(folder, access, path, *follows_links),
            FileOperation::Read { is_binary } => return self.read(folder, path, *is_binary),
            FileOperation::List => {
                let names = folder
                    .read_dir(path)?
                    .take(MAX_ENTRIES + 1)
                    .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
                let names = names.collect::<io::Result<BTreeSet<String>>>()?;
                return (names.len() <= MAX_ENTRIES)
                    .then(|| json!(names))
                    .ok_or_else(|| io::Error::other(format!("over {MAX_ENTRIES} entries")));
            }
            FileOperation::Write { contents, is_binary, appends } => {
                refuse_special(folder, path)?;
                let decoded =
                    is_binary.then(|| BASE64.decode(contents.as_bytes())).transpose().map_err(io::Error::other)?;
                let mut file = folder
                    .open_with(path, OpenOptions::new().write(true).create(true).append(*appends).truncate(!appends))?;
                file.write_all(decoded.as_deref().unwrap_or(contents.as_bytes()))?;
            }
            FileOperation::MakeFolder { may_exist: true, .. } if folder.is_dir(path) => {}
            FileOperation::MakeFolder { parents: true, .. } if !folder.exists(path) => folder.create_dir_all(path)?,
            FileOperation::MakeFolder { .. } => folder.create_dir(path)?,
            FileOperation::RemoveFile => folder.remove_file(path)?,
            FileOperation::RemoveFolder => folder.remove_dir(path)?,
            FileOperation::Rename(target) => {
                let target = normalise(target);
                let (target_folder, _, target) = self.locate(&target, true)?;
                folder.rename(path, target_folder, target)?;
            }
        }
        Ok(Value::Null)
    }

    /// The folders that lead to a mount hold nothing else. `os.makedirs` and `glob` look at them on their way down.
    fn above_mounts(&self, path: &str, operation: &FileOperation) -> Option<Value> {
        if self.locate(path, false).is_ok() {
            return None;
        }
        let prefix = format!("{}/", path.trim_end_matches('/'));
        let below = self.mounts.keys().filter_map(|mount| mount.strip_prefix(&prefix)?.split('/').next());
        let names: BTreeSet<&str> = below.collect();
        match operation {
            _ if names.is_empty() => None,
            FileOperation::List => Some(json!(names)),
            FileOperation::Inspect { .. } => Some(json!(Status {
                is_file: false,
                is_folder: true,
                is_link: false,
                bytes: 0,
                modified: 0.0,
                is_read_only: true
            })),
            _ => None,
        }
    }

    fn read(&self, folder: &Dir, path: &str, is_binary: bool) -> io::Result<Value> {
        refuse_special(folder, path)?;
        let mut bytes = Vec::new();
        folder.open(path)?.take((self.max_file_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() > self.max_file_bytes {
            return Err(io::Error::other(format!("the file is over the size limit of {} bytes", self.max_file_bytes)));
        }
        if is_binary {
            return Ok(BASE64.encode(&bytes).into());
        }
        let not_text = |_| io::Error::new(ErrorKind::InvalidData, "the file is not UTF-8, so use read_bytes()");
        let text = String::from_utf8(bytes).map_err(not_text)?;
        // CPython's text mode has universal newlines, and Monty leaves them to us.
        Ok(text.replace("\r\n", "\n").replace('\r', "\n").into())
    }
}

/// Opening a pipe or a device can block for ever.
fn refuse_special(folder: &Dir, path: &str) -> io::Result<()> {
    match folder.metadata(path) {
        Ok(found) if !found.is_file() && !found.is_dir() => Err(io::Error::other("it is not a regular file")),
        _ => Ok(()),
    }
}

fn inspect(folder: &Dir, access: Access, path: &str, follows_links: bool) -> io::Result<Value> {
    let found = match if follows_links { folder.metadata(path) } else { folder.symlink_metadata(path) } {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Value::Null),
        found => found?,
    };
    let modified = found.modified()?.into_std().duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    Ok(json!(Status {
        is_file: found.is_file(),
        is_folder: found.is_dir(),
        is_link: found.is_symlink(),
        bytes: found.len(),
        modified,
        is_read_only: access == Access::ReadOnly,
    }))
}

fn raise(error: &io::Error, path: &str) -> Raise {
    let class = match error.kind() {
        ErrorKind::NotFound => "FileNotFoundError",
        ErrorKind::AlreadyExists => "FileExistsError",
        ErrorKind::PermissionDenied => "PermissionError",
        ErrorKind::IsADirectory => "IsADirectoryError",
        ErrorKind::NotADirectory => "NotADirectoryError",
        ErrorKind::InvalidData => "UnicodeDecodeError",
        _ => "OSError",
    };
    Raise::new(class, format!("{error}: '{}'", clip(path, 200)))
}
