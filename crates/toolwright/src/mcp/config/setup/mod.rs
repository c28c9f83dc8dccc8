//! Moves a client's servers behind the gateway, and back.
//!
//! Their new file is a copy of the client's, beside it, and is read as the client's own would be. So units, variables
//! and restrictions mean what they meant. `moving` decides which servers can go, and checks that they do.

mod client_file;
mod editor;
mod gateway_entry;
mod moving;
mod neighbours;
mod undoing;

use std::path::{Path, PathBuf};

use self::client_file::ClientFile;
pub use self::gateway_entry::Launch;
use super::document::{decode, read_bytes};
use super::in_file;
use crate::private_file;
use crate::secrets::{Secrets, hide_what_looks_secret};

/// What `setup` or its undoing would do. Nothing is written before [`apply`](Self::apply).
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct SetupPlan {
    /// The servers that change their file.
    pub moved: Vec<String>,
    /// Each server that stays where it is, and why.
    pub left: Vec<(String, String)>,
    /// What else the user should know.
    pub notes: Vec<String>,
    /// Whether the file had the gateway's entry before.
    pub was_set_up: bool,
    /// Where the gateway's servers are.
    pub servers_file: PathBuf,
    /// Where the client's file is kept as it was.
    pub backup: PathBuf,
    client_file: PathBuf,
    /// In an order in which stopping halfway loses nothing.
    edits: Vec<Edit>,
    secrets: Secrets,
}

/// `None` stands for no file.
struct Edit {
    path: PathBuf,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl SetupPlan {
    /// Plans the move of a file's servers. It has no edits if none can move.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or the gateway could not take the servers' place.
    pub fn plan(path: &Path, launch: &Launch) -> Result<Self, String> {
        moving::plan(&ClientFile::read(path)?, launch)
    }

    /// Plans the way back. It has no edits if the file has no gateway.
    ///
    /// # Errors
    ///
    /// If a file cannot be read.
    pub fn plan_undo(path: &Path, launch: &Launch) -> Result<Self, String> {
        undoing::plan(&ClientFile::read(path)?, launch)
    }

    fn without_edits(file: &ClientFile) -> Self {
        Self {
            moved: Vec::new(),
            left: Vec::new(),
            notes: Vec::new(),
            was_set_up: file.gateway().is_some(),
            servers_file: file.servers_path(),
            backup: file.backup_path(),
            client_file: file.path.clone(),
            edits: Vec::new(),
            secrets: Secrets::default(),
        }
    }

    /// Whether it would write nothing.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The two files that matter, each with its text before and after. Secrets are hidden.
    pub fn texts(&self) -> Vec<(&Path, String, String)> {
        let show = |bytes: &Option<Vec<u8>>| {
            let text = decode(bytes.as_deref().unwrap_or_default()).unwrap_or_default();
            text.lines().map(|line| hide_what_looks_secret(&self.secrets.hide(line)) + "\n").collect::<String>()
        };
        let shown = self.edits.iter().filter(|edit| [&self.client_file, &self.servers_file].contains(&&edit.path));
        shown.map(|edit| (edit.path.as_path(), show(&edit.before), show(&edit.after))).collect()
    }

    /// Writes each file in one step.
    ///
    /// # Errors
    ///
    /// If one cannot be written, or has changed since it was read. Those before it are then put back.
    pub fn apply(&self) -> Result<(), String> {
        for (done, edit) in self.edits.iter().enumerate() {
            if let Err(error) = self.make(edit) {
                for earlier in self.edits[..done].iter().rev() {
                    let _ = self.write(&earlier.path, earlier.before.as_deref());
                }
                return Err(error);
            }
        }
        Ok(())
    }

    fn make(&self, edit: &Edit) -> Result<(), String> {
        if read_if_present(&edit.path)? != edit.before {
            return Err(in_file(&edit.path, "it changed while it was being read; run this again"));
        }
        let written = self.write(&edit.path, edit.after.as_deref());
        written.map_err(|error| in_file(&edit.path, &format!("it cannot be written: {error}")))
    }

    fn write(&self, path: &Path, contents: Option<&[u8]>) -> std::io::Result<()> {
        match contents {
            Some(contents) if path.exists() && path != self.backup => private_file::rewrite(path, contents),
            Some(contents) => {
                private_file::write(path, contents)?;
                private_file::give_to_owner_of(path, &self.client_file);
                Ok(())
            }
            None => std::fs::remove_file(path),
        }
    }

    fn add_edit(&mut self, path: &Path, before: Option<Vec<u8>>, after: Option<Vec<u8>>) {
        if before != after {
            self.edits.push(Edit { path: path.to_owned(), before, after });
        }
    }
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, String> {
    path.exists().then(|| read_bytes(path).map_err(|cause| in_file(path, &cause))).transpose()
}
