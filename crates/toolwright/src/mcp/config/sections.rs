//! Where in a file the servers are, and where the settings that stand beside them.

use std::collections::BTreeMap;
use std::path::Path;

use super::document::{Member, Node, is_comment, normalised};
use super::provenance::is_same_place;
use super::unknown_keys::sense_of;

/// The keys of sections of servers, in [`normalised`] spelling. Of two servers with one name, the earlier section's is used.
const SECTIONS: [&str; 4] = ["mcpservers", "servers", "mcp", "contextservers"];
/// What Gemini, VS Code and opencode keep under `mcp` beside servers and restrictions.
const MCP_SETTINGS: [&str; 3] = ["inputs", "servercommand", "timeout"];

/// Keys that mark a table as a server's entry, even if it lacks an address.
const ENTRY_KEYS: [&str; 7] = ["args", "disabled", "enabled", "env", "settings", "source", "type"];

pub(super) const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

/// One server, as the file has it.
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) value: &'a Node,
    /// What the same section has under the same name further up, which a client would drop.
    pub(super) earlier: Vec<&'a Node>,
}

/// A key outside any entry.
pub(super) struct Setting<'a> {
    /// The keys that lead to it, joined with dots. VS Code writes them that way itself.
    pub(super) key: String,
    pub(super) value: &'a Node,
}

#[derive(Default)]
pub(super) struct Sections<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) settings: Vec<Setting<'a>>,
    /// Whether there is a place for servers, even an empty one.
    pub(super) has_section: bool,
}

impl<'a> Sections<'a> {
    pub(super) fn of(document: &'a Node, current_dir: &Path) -> Self {
        let mut sections = Self::default();
        sections.add_scope(document);
        // Claude Code's entry for a project replaces the user's entry of that name.
        for project in projects_in_force(document, current_dir) {
            let mut local = Self::default();
            local.add_scope(project);
            sections.entries.retain(|entry| local.entries.iter().all(|own| own.name != entry.name));
            sections.entries.extend(local.entries);
            // There, these two only spare the user a question.
            let is_grant = |setting: &Setting<'_>| matches!(setting.key.as_str(), "allowedTools" | "enabledMcpServers");
            sections.settings.extend(local.settings.into_iter().filter(|setting| !is_grant(setting)));
        }
        let mut projects = document.all("projects").flat_map(Node::members);
        sections.has_section |= projects.any(|project| project.value.get("mcpServers").is_some());

        if !sections.has_section && is_bare_section(document) {
            sections = Self::default();
            sections.add_section("", document.members().filter(|member| member.key != "$schema").collect());
        }
        sections
    }

    /// Adds the top level of the file, or of a project in it.
    fn add_scope(&mut self, scope: &'a Node) {
        for section in SECTIONS {
            let tables: Vec<&Node> = scope.all(section).filter(|value| is_section(section, value)).collect();
            let members: Vec<&Member> = tables.iter().flat_map(|table| table.members()).collect();
            if section == "mcp" {
                self.add_mcp(members);
                self.has_section |= tables.iter().any(|table| table.is_empty());
            } else if !tables.is_empty() {
                self.add_section(&format!("{}.", section_name(scope, section)), members);
            }
        }
        for Member { key, value } in scope.members() {
            let is_read = is_section_key(key) && is_section(key, value);
            if !is_read && key != "projects" {
                self.settings.push(Setting { key: key.clone(), value });
            }
        }
    }

    /// `mcp` holds opencode's servers, or a section of them, or only Gemini's settings.
    fn add_mcp(&mut self, members: Vec<&'a Member>) {
        let is_inner_section = |value: &Node| value.is_table() && !has_address(value);
        let has_inner_section = members.iter().any(|member| member.key == "servers" && is_inner_section(&member.value));
        let mut servers = Vec::new();
        for member in members {
            let Member { key, value } = member;
            let may_be_server = matches!(value, Node::Table(_) | Node::Text(_));
            let is_setting = has_inner_section
                || !may_be_server
                || MCP_SETTINGS.contains(&normalised(key).as_str())
                || is_restriction(member);
            if key == "servers" && is_inner_section(value) {
                servers.extend(value.members());
            } else if is_setting && !has_address(value) {
                self.settings.push(Setting { key: format!("mcp.{key}"), value });
            } else {
                servers.push(member);
            }
        }
        if has_inner_section || !servers.is_empty() {
            self.add_section("mcp.", servers);
        }
    }

    fn add_section(&mut self, prefix: &str, members: Vec<&'a Member>) {
        self.has_section = true;
        let mut entries = BTreeMap::<&str, Entry<'a>>::new();
        for member in members {
            let Member { key: name, value } = member;
            if is_restriction(member) {
                self.settings.push(Setting { key: format!("{prefix}{name}"), value });
            } else if let Some(entry) = entries.get_mut(name.as_str()) {
                entry.earlier.push(std::mem::replace(&mut entry.value, value));
            } else if value.is_table() || !is_comment(name) {
                entries.insert(name, Entry { name, value, earlier: Vec::new() });
            }
        }
        self.entries.extend(entries.into_values());
    }
}

/// A section's key as the file spells it.
fn section_name<'a>(scope: &'a Node, section: &'a str) -> &'a str {
    scope.members().find(|member| normalised(&member.key) == section).map_or(section, |member| &member.key)
}

pub(super) fn is_section_key(key: &str) -> bool {
    SECTIONS.contains(&normalised(key).as_str())
}

/// In a file with no wrapper, a server may be called `mcp`.
fn is_section(key: &str, value: &Node) -> bool {
    value.is_table() && !(key == "mcp" && has_address(value))
}

/// Whether a value says how to reach a server.
pub(super) fn has_address(value: &Node) -> bool {
    let has_url = URL_KEYS.iter().any(|key| value.get(key).is_some_and(|url| url.as_text().is_some()));
    let has_command = value.get("command").is_some_and(|command| !command.is_table() || command.get("path").is_some());
    has_url || has_command
}

pub(super) fn has_same_address(one: &Node, other: &Node) -> bool {
    URL_KEYS.iter().chain(&["command", "args"]).all(|key| one.get(key) == other.get(key))
}

/// A server may be called `sandbox` or `permissions`, so the value counts too.
fn is_restriction(member: &Member) -> bool {
    sense_of(&member.key).is_some() && !is_entry(&member.value)
}

/// Whether a value is meant as a server, though it may be broken or switched off.
pub(super) fn is_entry(value: &Node) -> bool {
    has_address(value) || ENTRY_KEYS.iter().any(|key| value.get(key).is_some())
}

/// Whether a file is nothing but servers, as a plugin's may be. Other settings hold commands too, which must not run.
fn is_bare_section(document: &Node) -> bool {
    let belongs = |member: &Member| {
        let is_hook = member.value.get("type").and_then(Node::as_text) == Some("command");
        let is_remark = member.key == "$schema" || is_comment(&member.key);
        (is_entry(&member.value) && !is_hook) || is_remark || is_restriction(member)
    };
    document.members().any(|member| has_address(&member.value)) && document.members().all(belongs)
}

/// Claude Code's settings for the repository that the working folder is in, and then for that folder itself.
fn projects_in_force<'a>(document: &'a Node, current_dir: &Path) -> Vec<&'a Node> {
    let repository = current_dir.ancestors().find(|folder| folder.join(".git").exists());
    let mut projects = Vec::new();
    for folder in repository.filter(|root| *root != current_dir).into_iter().chain([current_dir]) {
        for project in document.all("projects").flat_map(Node::members) {
            if is_same_place(Path::new(&project.key), folder) {
                projects.push(&project.value);
            }
        }
    }
    projects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mcp::config::document::json;

    fn servers_in(text: &str, current_dir: &Path) -> Vec<String> {
        Sections::of(&json(text), current_dir).entries.iter().map(|entry| entry.name.to_owned()).collect()
    }

    #[test]
    fn servers_are_found_in_every_shape_of_file() {
        for text in [
            r#"{ "mcpServers": { "sandbox": { "command": "x" }, "//": "mine" }, "mcp": { "allowed": ["sandbox"] } }"#,
            r#"{ "servers": { "sandbox": { "command": "x" } }, "inputs": [] }"#,
            r#"{ "mcp": { "servers": { "sandbox": { "command": "x" } }, "inputs": [] } }"#,
            r#"{ "mcp": { "sandbox": { "command": ["x"] }, "timeout": 5000 } }"#,
            r#"{ "context_servers": { "sandbox": { "command": { "path": "x" } } } }"#,
            r#"{ "mcpServers": { "sandbox": { "command": "x" } }, "_mcpServers": { "parked": { "command": "x" } } }"#,
            r#"{ "$schema": "x", "sandbox": { "url": "x" } }"#,
        ] {
            assert_eq!(servers_in(text, Path::new("/nowhere")), ["sandbox"], "{text}");
        }
        assert_eq!(servers_in(r#"{ "mcp": { "command": "x" } }"#, Path::new("/nowhere")), ["mcp"]);
    }

    #[test]
    fn a_command_among_other_settings_is_no_server() {
        for text in [
            r#"{ "statusLine": { "type": "command", "command": "x" } }"#,
            r#"{ "theme": "dark", "formatter": { "command": "x" } }"#,
        ] {
            assert!(!Sections::of(&json(text), Path::new("/nowhere")).has_section, "{text}");
        }
    }

    #[test]
    fn a_project_applies_in_its_own_folder_and_throughout_its_repository() {
        let root = tempfile::tempdir().unwrap();
        let inner = root.path().join("src");
        std::fs::create_dir(&inner).unwrap();
        let project = serde_json::json!({ "mcpServers": { "local": { "command": "x" } } });
        let text = serde_json::json!({ "projects": { format!("{}/", root.path().display()): project } }).to_string();
        assert_eq!(servers_in(&text, root.path()), ["local"]);
        assert!(servers_in(&text, &inner).is_empty());
        std::fs::create_dir(root.path().join(".git")).unwrap();
        assert_eq!(servers_in(&text, &inner), ["local"]);
    }
}
