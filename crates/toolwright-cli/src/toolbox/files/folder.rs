//! The folder of `--files`. Every path is resolved and opened through a handle that cannot leave it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use cap_std::fs::Dir;
use ignore::WalkBuilder;
use toolwright::ToolContext;

use super::line_index::LineIndexes;

/// The most entries that one listing or search gives.
pub(super) const MAX_RESULTS: usize = 100_000;
pub(super) const NAME_IS_NOT_UTF8: &str =
    "its name is not UTF-8, so it is shown inexactly and read_file cannot open it";

/// The state of every call: the folder of `--files`, if there is one.
pub(crate) type State = Option<Folder>;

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

/// How the letter case of a name is compared with a rule.
#[derive(Clone, Copy, PartialEq)]
enum Case {
    Exact,
    Any,
}

/// A relative path as the tools give it: with `/` between its names, and U+FFFD for what is not UTF-8.
pub(super) fn shown(path: &Path) -> String {
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    if names.is_empty() { ".".into() } else { names.join("/") }
}

impl Folder {
    pub(super) fn of(ctx: &ToolContext<State>) -> anyhow::Result<&Self> {
        ctx.state().as_ref().context("no folder was given")
    }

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

    /// The path within the folder, without links, unless git ignores it.
    pub(super) fn resolve(&self, path: &str) -> anyhow::Result<PathBuf> {
        let resolved =
            self.handle.canonicalize(if path.is_empty() { "." } else { path }).map_err(|error| match error.kind() {
                ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                    anyhow!("{path:?} leads outside the folder; give a path relative to it")
                }
                _ => anyhow!("{path:?} cannot be opened: {error}"),
            })?;
        let resolved = resolved.strip_prefix(".").unwrap_or(&resolved).to_owned();
        for folder in resolved.ancestors().skip(1) {
            if let Err(cause) = self.check_ignore_file(folder) {
                bail!("{path:?} is left alone, because in {:?} {cause}", shown(folder));
            }
        }
        ensure!(!self.is_ignored(&resolved), "{path:?} is ignored by git, so these tools leave it alone");
        Ok(resolved)
    }

    /// Whether git ignores the path, or the file that a file system which ignores letter case would open for it.
    fn is_ignored(&self, path: &Path) -> bool {
        if path.as_os_str().is_empty() {
            return false;
        }
        if self.matches_a_rule(path, Case::Exact) {
            return true;
        }
        // `.ENV` may be a file of its own or another way to write `.env`. Only its folder's listing tells which.
        self.matches_a_rule(path, Case::Any) && !self.is_listed(path)
    }

    /// Reads only the ignore files on the way to the path, so the cost does not grow with the folder.
    fn matches_a_rule(&self, path: &Path, case: Case) -> bool {
        let is_git = |name: &OsStr| match case {
            Case::Exact => name == ".git",
            Case::Any => name.eq_ignore_ascii_case(".git"),
        };
        let is_folder = self.handle.is_dir(path);
        let mut matchers = self.ignore_rules().ignore_case_insensitive(case == Case::Any).build_matchers();
        path.iter().any(is_git) || matchers.iter_mut().any(|matcher| matcher.matched(path, is_folder).is_ignore())
    }

    fn is_listed(&self, path: &Path) -> bool {
        let target = self.root.join(path);
        self.walk(path).flatten().any(|entry| entry.path() == target)
    }

    /// The `ignore` crate passes over a `.gitignore` that it cannot use, which would expose all that it names.
    fn check_ignore_file(&self, folder: &Path) -> Result<(), String> {
        let path = self.root.join(folder).join(".gitignore");
        if !path.is_file() {
            return Ok(());
        }
        let mut start = Vec::new();
        match File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)) {
            Err(error) => Err(format!("the .gitignore cannot be read: {}", error.kind())),
            Ok(_) if start.contains(&0) => Err("the .gitignore is not UTF-8; save it as that".into()),
            Ok(_) => Ok(()),
        }
    }

    /// The regular files at or below a resolved path, in order, and the places where there may be more.
    pub(super) fn files(&self, start: &Path) -> impl Iterator<Item = Found> {
        let mut skipped_folder: Option<PathBuf> = None;
        self.walk(start).filter_map(move |step| {
            let entry = match step {
                Ok(entry) => entry,
                Err(error) => return self.unreadable(&error),
            };
            let path = entry.path().strip_prefix(&self.root).ok()?;
            if skipped_folder.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                return None;
            }
            if entry.file_type()?.is_dir()
                && let Err(cause) = self.check_ignore_file(path)
            {
                skipped_folder = Some(path.to_owned());
                return Some(Found::Unreadable { path: path.to_owned(), cause });
            }
            self.file(&entry)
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

    /// Whether a walk from here could find anything. From a pipe or a device it could not.
    pub(super) fn is_file_or_folder(&self, path: &Path) -> bool {
        path.as_os_str().is_empty() || self.handle.is_dir(path) || self.handle.is_file(path)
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
        self.ignore_rules().sort_by_file_name(Ord::cmp).filter_entry(is_on_the_way).build()
    }

    fn ignore_rules(&self) -> WalkBuilder {
        let mut rules = WalkBuilder::new(&self.root);
        rules
            .hidden(false)
            .ignore(false)
            .git_global(false)
            .require_git(self.is_in_repository)
            .parents(self.is_in_repository);
        rules
    }
}

fn path_of(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_letter_case_is_ignored_unless_a_file_is_written_that_way() {
        let place = tempfile::tempdir().unwrap();
        std::fs::create_dir(place.path().join(".git")).unwrap();
        for (name, text) in [(".gitignore", ".env\n*.key\n"), (".env", ""), (".git/config", ""), ("notes.KEY", "")] {
            std::fs::write(place.path().join(name), text).unwrap();
        }
        let folder = Folder::open(place.path()).unwrap();
        for (path, is_ignored) in [(".env", true), (".ENV", true), (".GIT/config", true), ("notes.KEY", false)] {
            assert_eq!(folder.is_ignored(Path::new(path)), is_ignored, "{path}");
        }
    }
}
