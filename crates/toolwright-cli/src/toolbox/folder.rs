//! The folder of `--files`. Every path is resolved and opened through a handle that cannot leave it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use cap_std::fs::{Dir, File};
use ignore::WalkBuilder;

pub(crate) struct Folder {
    handle: Dir,
    root: PathBuf,
    is_in_repository: bool,
}

impl Folder {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            let root = path.canonicalize()?;
            let is_in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
            std::io::Result::Ok(Self {
                handle: Dir::open_ambient_dir(&root, cap_std::ambient_authority())?,
                root,
                is_in_repository,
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
        let is_shown = self.walk(&resolved).any(|entry| entry.path() == self.root.join(&resolved));
        ensure!(is_shown, "{path:?} is ignored by git, so these tools leave it alone");
        Ok(resolved)
    }

    /// The regular files at or below a resolved path, in order, with their sizes.
    pub(super) fn files(&self, start: &Path) -> impl Iterator<Item = (String, u64)> {
        let files = self.walk(start).filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        files.filter_map(|entry| {
            let path = entry.path().strip_prefix(&self.root).ok()?;
            let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
            Some((names.join("/"), self.handle.symlink_metadata(path).ok()?.len()))
        })
    }

    pub(super) fn read(&self, path: impl AsRef<Path>) -> anyhow::Result<File> {
        ensure!(
            self.handle.metadata(&path)?.is_file(),
            "it is not a regular file; list_files shows what a folder holds"
        );
        Ok(self.handle.open(path)?)
    }

    /// Starts at the root whatever the target, so that the rules of each folder on the way apply.
    fn walk(&self, target: &Path) -> impl Iterator<Item = ignore::DirEntry> + use<> {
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
        walk.sort_by_file_name(Ord::cmp).filter_entry(is_on_the_way).build().flatten()
    }
}
