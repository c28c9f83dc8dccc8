//! Files that only their owner can read, and that a reader never sees half written.

use std::fs::{DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Makes a folder, and those above it that are missing.
///
/// # Errors
///
/// If the system refuses.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Opens a file for appending. It and its folder are made if they are missing.
///
/// # Errors
///
/// If the system refuses.
pub fn open_to_append(path: &Path) -> io::Result<std::fs::File> {
    create_folder(folder_of(path))?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true).open(path)
}

/// Puts these contents in the place of a file's, in one step.
///
/// # Errors
///
/// If the system refuses, in which case the file is as it was.
pub fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    create_folder(folder_of(path))?;
    write_with(path, contents, None)
}

/// The same for a file of the user's own, which keeps its permissions. A link is followed, and stays a link.
pub(crate) fn rewrite(path: &Path, contents: &[u8]) -> io::Result<()> {
    let target = path.canonicalize()?;
    let permissions = target.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    write_with(&target, contents, Some(permissions))
}

/// So that a file which root writes for a user is still that user's. Nobody else can give a file away, or needs to.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn give_to_owner_of(path: &Path, owned: &Path) {
    #[cfg(unix)]
    if let Ok(owned) = owned.metadata() {
        use std::os::unix::fs::{MetadataExt, chown};
        let _ = chown(path, Some(owned.uid()), Some(owned.gid()));
    }
}

fn write_with(path: &Path, contents: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(folder_of(path))?;
    draft.write_all(contents)?;
    if let Some(permissions) = permissions {
        give_to_owner_of(draft.path(), path);
        draft.as_file().set_permissions(permissions)?;
    }
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn mode(path: &Path) -> u32 {
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn new_files_and_their_folders_are_private() {
        let root = tempfile::tempdir().unwrap();
        let (written, appended) = (root.path().join("a/b/written"), root.path().join("c/appended"));
        write(&written, b"1").unwrap();
        open_to_append(&appended).unwrap();
        assert_eq!([mode(&written), mode(&appended), mode(&root.path().join("a"))], [0o600, 0o600, 0o700]);
    }

    #[test]
    fn a_rewritten_file_keeps_its_link_and_its_permissions() {
        let root = tempfile::tempdir().unwrap();
        let (file, link) = (root.path().join("file"), root.path().join("link"));
        std::fs::write(&file, "old").unwrap();
        std::fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        symlink(&file, &link).unwrap();
        rewrite(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!((std::fs::read_to_string(&file).unwrap().as_str(), mode(&file)), ("new", 0o640));
    }
}
