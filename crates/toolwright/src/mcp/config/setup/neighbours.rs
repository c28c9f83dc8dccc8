//! The client's other files, whose restrictions name a server and would stop matching once it is behind the gateway.

use std::path::{Path, PathBuf};

use super::client_file::{ClientFile, environment_in};
use crate::mcp::config::File;
use crate::mcp::config::document::Node;
use crate::mcp::config::provenance::{Client, is_same_place};
use crate::mcp::{McpConfig, Upstream};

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

pub(super) fn is_settings_file(path: &Path, client: Client) -> bool {
    let (in_project, in_home) = settings_of(client);
    in_project.iter().chain(in_home).any(|name| path.ends_with(name))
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
    /// The servers of a project's `.mcp.json` that the user has let Claude Code start, if that is only some.
    pub(super) approved: Option<Vec<String>>,
}

impl Neighbours {
    pub(super) fn of(file: &ClientFile) -> Result<Self, String> {
        let (in_project, in_home) = settings_of(file.provenance.client);
        let home = environment_in(&file.path).home().unwrap_or_default();
        let mut around = read_present(Path::new(&home), in_home, file)?;
        if file.provenance.is_of_one_project {
            around.extend(read_present(&file.provenance.workspace, in_project, file)?);
        }

        let mut neighbours = Self { shared: Vec::new(), uses: Vec::new(), approved: approved_servers(file, &around) };
        let mut with_servers = Vec::new();
        for other in around {
            let read = File::new(&other.path, &other.document, &environment_in(&other.path))?;
            if !read.sections.entries.is_empty() || other.document.root.get("projects").is_some() {
                with_servers.push(other);
            } else if read.holds_restrictions() {
                neighbours.shared.push(other);
            }
        }
        neighbours.uses.push(Use { folder: file.provenance.workspace.clone(), files: with_servers });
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

    /// The gateway's servers that the client's files restrict, in a way that the gateway is not told of.
    pub(super) fn restricted_unseen(&self, servers: &ClientFile, client: &ClientFile) -> Result<Vec<String>, String> {
        let seen = self.read(servers)?;
        let mut names: Vec<String> = seen.servers.iter().map(|server| server.name().to_owned()).collect();
        let mut whole = Vec::new();
        for setting in &self.uses {
            whole.push(self.read_with(&[servers, client], setting)?);
        }
        names.retain(|name| whole.iter().any(|config| !stands_for(&seen, config, name)));
        Ok(names)
    }

    pub(super) fn read_in(&self, file: &ClientFile, setting: &Use) -> Result<McpConfig, String> {
        self.read_with(&[file], setting)
    }

    fn read_with(&self, files: &[&ClientFile], setting: &Use) -> Result<McpConfig, String> {
        let files = files.iter().copied().chain(&self.shared).chain(&setting.files);
        McpConfig::of_documents(
            files.map(|file| (file.path.as_path(), &file.document)),
            &environment_in(&setting.folder),
        )
    }
}

/// Whether one configuration reaches a server as another does, and restricts it no less.
pub(super) fn stands_for(config: &McpConfig, other: &McpConfig, name: &str) -> bool {
    let is_named = |server: &&Upstream| server.name() == name;
    match (config.servers.iter().find(is_named), other.servers.iter().find(is_named)) {
        (Some(server), Some(other)) => server.is_reached_like(other) && server.is_as_strict_as(other),
        _ => false,
    }
}

fn approved_servers(file: &ClientFile, around: &[ClientFile]) -> Option<Vec<String>> {
    let mut scopes: Vec<&Node> = around.iter().map(|other| &other.document.root).collect();
    let projects = around.iter().flat_map(|other| other.document.root.all("projects")).flat_map(Node::members);
    let is_own = |folder: &str| is_same_place(Path::new(folder), &file.provenance.workspace);
    scopes.extend(projects.filter(|project| is_own(&project.key)).map(|project| &project.value));

    let has_all =
        scopes.iter().any(|scope| scope.get("enableAllProjectMcpServers").and_then(Node::as_flag) == Some(true));
    let lists = scopes.iter().filter_map(|scope| scope.get("enabledMcpjsonServers")?.as_names());
    let names: Vec<String> = lists.flatten().map(String::from).collect();
    (file.path.ends_with(".mcp.json") && !has_all && !names.is_empty()).then_some(names)
}

fn read_present(folder: &Path, names: &[&str], except: &ClientFile) -> Result<Vec<ClientFile>, String> {
    let paths = names.iter().map(|name| folder.join(name));
    paths
        .filter(|path| path.is_file() && !is_same_place(path, &except.path))
        .map(|path| ClientFile::read(&path))
        .collect()
}
