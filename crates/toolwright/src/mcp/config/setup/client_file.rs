//! A configuration file that is to be edited, and where its servers stand.

use std::path::{Path, PathBuf};

use super::editor::Editor;
use crate::mcp::config::document::{Document, Member, Node, decode, parse, read_bytes};
use crate::mcp::config::provenance::{Environment, Provenance, SERVERS_MARK};
use crate::mcp::config::sections::{has_address, is_section_key};
use crate::mcp::config::{NO_SERVERS, in_file};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct ClientFile {
    /// Absolute, but a link is not followed, since the name tells the client.
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    pub(super) document: Document,
    pub(super) provenance: Provenance,
    text: String,
}

pub(super) fn environment_in(folder: &Path) -> Environment<'static> {
    Environment {
        variable: &|name| std::env::var(name).ok(),
        assumes_all_are_set: true,
        current_dir: folder.to_owned(),
    }
}

impl ClientFile {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let path = std::path::absolute(path).map_err(|error| in_file(path, &error.to_string()))?;
        Self::of(&path, read_bytes(&path).map_err(|cause| in_file(&path, &cause))?)
    }

    pub(super) fn of(path: &Path, bytes: Vec<u8>) -> Result<Self, String> {
        let text = decode(&bytes).map_err(|cause| in_file(path, &cause))?;
        let document = parse(&text, path).map_err(|cause| in_file(path, &cause))?;
        let provenance = Provenance::of(path, &document.root, document.format, &environment_in(path));
        Ok(Self { path: path.to_owned(), bytes, document, provenance, text })
    }

    pub(super) fn servers_path(&self) -> PathBuf {
        let mut name = self.path.file_stem().unwrap_or_default().to_owned();
        name.push(SERVERS_MARK);
        self.path.with_file_name(name).with_added_extension(self.path.extension().unwrap_or_default())
    }

    pub(super) fn backup_path(&self) -> PathBuf {
        self.path.with_added_extension("toolwright.bak")
    }

    /// Whether `setup` made it.
    pub(super) fn is_servers_file(&self) -> bool {
        self.path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(SERVERS_MARK))
    }

    /// The keys that lead to its first section with a server in it, and that section.
    pub(super) fn section(&self) -> Result<(Vec<&str>, &Node), String> {
        let mut sections = Vec::new();
        for Member { key, value } in self.document.root.members().filter(|member| is_section_key(&member.key)) {
            match value.members().find(|inner| inner.key == "servers" && !has_address(&inner.value)) {
                Some(inner) => sections.push((vec![key.as_str(), "servers"], &inner.value)),
                None => sections.push((vec![key.as_str()], value)),
            }
        }
        sections.retain(|(_, section)| section.is_table());
        sections.sort_by_key(|(_, section)| !section.members().any(|entry| has_address(&entry.value)));
        sections.into_iter().next().ok_or_else(|| in_file(&self.path, NO_SERVERS))
    }

    /// The entry that starts the gateway on this file's servers.
    pub(super) fn gateway(&self) -> Option<&Member> {
        let servers_path = self.servers_path();
        let names_file =
            |word: &Node| word.as_text().is_some_and(|word| Path::new(word).file_name() == servers_path.file_name());
        self.section().ok()?.1.members().find(|entry| words_of(&entry.value).any(names_file))
    }

    /// The file after some edits. It keeps its line ends, and its byte-order mark if it is UTF-8.
    pub(super) fn edited(&self, path: &Path, edit: impl FnOnce(&mut Editor)) -> Result<Self, String> {
        let mut editor = Editor::new(&self.text, self.document.format).map_err(|cause| in_file(&self.path, &cause))?;
        edit(&mut editor);
        let mut text = editor.to_text();
        if self.text.contains("\r\n") && !text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        if self.bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        Self::of(path, text.into_bytes())
    }
}

/// An entry's program and its arguments.
pub(super) fn words_of(entry: &Node) -> impl Iterator<Item = &Node> {
    ["command", "args"].into_iter().filter_map(|key| entry.get(key)).flat_map(Node::items)
}
