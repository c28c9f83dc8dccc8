//! A CPython's own library folders, from which a confined worker imports.

use std::path::Path;

use serde_json::Value;

use super::mounts::{Access, Mounts};
use crate::python::protocol::{FileOperation, Raise, normalise};

const MAX_FILE_BYTES: usize = 64 << 20;
/// Many packages read their own version from the last of these as they are imported.
const SOURCE_SUFFIXES: [&str; 3] = [".py", ".pyc", ".dist-info/METADATA"];

/// Each folder is read-only, and has the same path for the worker as for the host.
pub(crate) struct Library {
    mounts: Mounts,
    /// Those whose every file may be read, each with a final slash. Elsewhere only source may.
    data_folders: Vec<String>,
}

impl Library {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(crate) fn open(source_folders: &[String], data_folders: &[String]) -> Self {
        let mut mounts = Mounts::new(MAX_FILE_BYTES);
        for folder in source_folders.iter().chain(data_folders) {
            // A folder may be named twice, and Python itself passes over one that it cannot open.
            let _ = mounts.add(folder, Path::new(folder), Access::ReadOnly);
        }
        Self { mounts, data_folders: data_folders.iter().map(|folder| normalise(folder) + "/").collect() }
    }

    /// It may block.
    pub(crate) fn perform(&self, path: &str, operation: &FileOperation) -> Result<Value, Raise> {
        let path = normalise(path);
        let is_source = SOURCE_SUFFIXES.iter().any(|suffix| path.ends_with(suffix));
        let is_data = self.data_folders.iter().any(|folder| path.starts_with(folder));
        if matches!(operation, FileOperation::Read { .. }) && !is_source && !is_data {
            return Err(Raise::new("PermissionError", "a package's data can be read only if the host preloads it"));
        }
        self.mounts.perform(&path, operation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_source_and_the_data_of_preloaded_packages_are_read() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
        std::fs::create_dir_all(path("site/package")).unwrap();
        for name in ["outside.py", "site/module.py", "site/token.txt", "site/package/table.csv"] {
            std::fs::write(path(name), "text").unwrap();
        }
        let library = Library::open(&[path("site")], &[path("site/package")]);
        let can_read = |name| library.perform(&path(name), &FileOperation::Read { is_binary: false }).is_ok();

        assert!(can_read("site/module.py") && can_read("site/package/table.csv"));
        for name in ["outside.py", "site/../outside.py", "site/token.txt", "site/package/../token.txt"] {
            assert!(!can_read(name), "{name}");
        }
        assert!(library.perform(&path("site/module.py"), &FileOperation::RemoveFile).is_err());
    }
}
