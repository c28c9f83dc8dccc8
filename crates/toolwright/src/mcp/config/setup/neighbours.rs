//! The client's other files, whose restrictions name a server and would stop matching once it is behind the gateway.

use std::path::{Path, PathBuf};

use super::client_file::{ClientFile, environment_in};
use crate::mcp::McpConfig;
use crate::mcp::config::File;
use crate::mcp::config::document::Node;
use crate::mcp::config::origin::{Client, is_same_place};

/// What the client reads in a project, and in the home folder.
fn settings_of(client: Client) -> (&'static [&'static str], &'static [&'static str]) {
    match client {
        Client::ClaudeCode => {
            (&[".claude/settings.json", ".claude/settings.local.json"], &[".claude/settings.json", ".claude.json"])
        }
        Client::Codex => (&[], &[".codex/config.toml"]),
        Client::Gemini => (&[], &[".gemini/settings.json"]),
        Client::Opencode => (&[], &[".config/opencode/opencode.json", ".config/opencode/opencode.jsonc"]),
        Client::VsCode => (&[".vscode/settings.json"], &[]),
        Client::Zed => (&[], &[".config/zed/settings.json"]),
        _ => (&[], &[]),
    }
}

/// One setting in which the client uses the file.
pub(super) struct Use {
    pub(super) folder: PathBuf,
    /// What it reads there that the gateway is not given.
    pub(super) files: Vec<ClientFile>,
}

pub(super) struct Neighbours {
    /// Files of restrictions alone, which hold wherever the client uses this file. The gateway reads them too.
    pub(super) shared: Vec<ClientFile>,
    pub(super) uses: Vec<Use>,
}

impl Neighbours {
    pub(super) fn of(file: &ClientFile) -> Result<Self, String> {
        let (in_project, in_home) = settings_of(file.origin.client);
        let home = environment_in(&file.path).home().unwrap_or_default();
        let mut around = read_present(Path::new(&home), in_home, file)?;
        if file.origin.is_of_one_project {
            around.extend(read_present(&file.origin.workspace, in_project, file)?);
        }

        let mut neighbours = Self { shared: Vec::new(), uses: Vec::new() };
        let mut with_servers = Vec::new();
        for other in around {
            let read = File::new(&other.path, &other.document, &environment_in(&other.path))?;
            if !read.sections.entries.is_empty() || other.document.root.get("projects").is_some() {
                with_servers.push(other);
            } else if read.holds_restrictions() {
                neighbours.shared.push(other);
            }
        }
        neighbours.uses.push(Use { folder: file.origin.workspace.clone(), files: with_servers });
        for project in file.document.root.all("projects").flat_map(Node::members) {
            let folder = PathBuf::from(&project.key);
            neighbours.uses.push(Use { files: read_present(&folder, in_project, file)?, folder });
        }
        Ok(neighbours)
    }

    /// What the gateway would make of a file, in no project's folder.
    pub(super) fn read(&self, file: &ClientFile) -> Result<McpConfig, String> {
        self.read_in(file, &Use { folder: PathBuf::new(), files: Vec::new() })
    }

    pub(super) fn read_in(&self, file: &ClientFile, setting: &Use) -> Result<McpConfig, String> {
        let files = [file].into_iter().chain(&self.shared).chain(&setting.files);
        McpConfig::of_documents(
            files.map(|file| (file.path.as_path(), &file.document)),
            &environment_in(&setting.folder),
        )
    }
}

fn read_present(folder: &Path, names: &[&str], except: &ClientFile) -> Result<Vec<ClientFile>, String> {
    let paths = names.iter().map(|name| folder.join(name));
    paths
        .filter(|path| path.is_file() && !is_same_place(path, &except.path))
        .map(|path| ClientFile::read(&path))
        .collect()
}
