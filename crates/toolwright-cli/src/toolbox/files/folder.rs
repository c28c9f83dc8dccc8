//! The folder of `--files`. Every path is resolved and opened through a handle that cannot leave it.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use cap_std::fs::Dir;
use ignore::WalkBuilder;

use super::line_index::LineIndexes;

pub(crate) struct Folder {
    handle: Dir,
    root: PathBuf,
    is_in_repository: bool,
    pub(super) line_indexes: LineIndexes,
}

/// What a walk comes upon. Paths are relative to the folder.
pub(super) enum Found {
    File {
        path: PathBuf,
        bytes: u64,
    },
    /// A folder that cannot be listed, or a file that cannot be looked at.
    Unreadable {
        path: PathBuf,
        cause: String,
    },
}

/// A relative path as the tools give it: with `/` between its names, and U+FFFD for what is not UTF-8.
pub(super) fn shown(path: &Path) -> String {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    if names.is_empty() { ".".into() } else { names.join("/") }
}

impl Folder {
    pub(crate) fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let root = path.canonicalize()?;
            let is_in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
            std::io::Result::Ok(Self {
                handle: Dir::open_ambient_dir(&root, cap_std::ambient_authority())?,
                root,
                is_in_repository,
                line_indexes: LineIndexes::default(),
            })
        };
        open().with_context(|| format!("--files {} cannot be opened", path.display()))
    }

    /// The path within the folder, without links.
    pub(super) fn resolve(&self, path: &str) -> anyhow::Result<PathBuf> {
        let resolved =
            self.handle.canonicalize(if path.is_empty() { "." } else { path }).map_err(|error| match error.kind() {
                ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                    anyhow!("{path:?} leads outside the folder; give a path relative to it")
                }
                _ => anyhow!("{path:?} cannot be opened: {error}"),
            })?;
        let resolved = resolved.strip_prefix(".").unwrap_or(&resolved).to_owned();
        let target = self.root.join(&resolved);
        for step in self.walk(&resolved) {
            match step {
                Ok(entry) if entry.path() == target => return Ok(resolved),
                Ok(_) => {}
                Err(error) => {
                    if let Some(cause) = error.io_error() {
                        bail!("{path:?} is in a folder that cannot be listed: {}", cause.kind());
                    }
                }
            }
        }
        bail!("{path:?} is ignored by git, so these tools leave it alone")
    }

    /// The regular files at or below a resolved path, in order, and the places where there may be more.
    pub(super) fn files(&self, start: &Path) -> impl Iterator<Item = Found> {
        self.walk(start).filter_map(|step| match step {
            Ok(entry) => self.file(&entry),
            Err(error) => self.unreadable(&error),
        })
    }

    fn file(&self, entry: &ignore::DirEntry) -> Option<Found> {
        if !entry.file_type()?.is_file() {
            return None;
        }
        let path = entry.path().strip_prefix(&self.root).ok()?.to_owned();
        match self.handle.symlink_metadata(&path) {
            Ok(metadata) => Some(Found::File { path, bytes: metadata.len() }),
            // It was removed during the walk.
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => Some(Found::Unreadable { path, cause: error.to_string() }),
        }
    }

    /// `None` for a mistake in a `.gitignore`, which hides nothing.
    fn unreadable(&self, error: &ignore::Error) -> Option<Found> {
        // The error's own message has the absolute path, which the model is not shown.
        let cause = error.io_error()?.kind().to_string();
        let path = path_of(error).and_then(|path| path.strip_prefix(&self.root).ok()).unwrap_or(Path::new(""));
        Some(Found::Unreadable { path: path.to_owned(), cause })
    }

    pub(super) fn read(&self, path: impl AsRef<Path>) -> anyhow::Result<File> {
        ensure!(
            self.handle.metadata(&path)?.is_file(),
            "it is not a regular file; list_files shows what a folder holds"
        );
        Ok(self.handle.open(path)?.into_std())
    }

    /// Starts at the root whatever the target, so that the rules of each folder on the way apply.
    fn walk(&self, target: &Path) -> ignore::Walk {
        let target = self.root.join(target);
        let is_on_the_way = move |entry: &ignore::DirEntry| {
            entry.file_name() != ".git" && (entry.path().starts_with(&target) || target.starts_with(entry.path()))
        };
        let mut walk = WalkBuilder::new(&self.root);
        walk.hidden(false)
            .ignore(false)
            .git_global(false)
            .require_git(self.is_in_repository)
            .parents(self.is_in_repository);
        walk.sort_by_file_name(Ord::cmp).filter_entry(is_on_the_way).build()
    }
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}
