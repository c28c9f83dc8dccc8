//! Which client a file was written for, and which project it belongs to.
//!
//! Only time-outs, variables and working folders depend on the client. Restrictions hold in any file, but for a few
//! keys that one client uses for its own tools.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::document::{Format, Node};

/// The folders in which clients keep a project's settings.
const SETTINGS_FOLDERS: [&str; 10] =
    [".claude", ".claude-plugin", ".codex", ".cursor", ".gemini", ".kiro", ".opencode", ".roo", ".vscode", ".zed"];

/// `setup` moves the servers of `mcp.json` to `mcp.toolwright.json`.
pub(super) const SERVERS_MARK: &str = ".toolwright";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    ClaudeCode,
    Cline,
    Codex,
    Copilot,
    Gemini,
    Kiro,
    Opencode,
    Roo,
    VsCode,
    Zed,
    /// One that cannot be told, or that has no ways of its own: Claude Desktop, Cursor and Windsurf.
    Other,
}

impl Client {
    /// What 1 means as an entry's `timeout`.
    pub(super) fn timeout_unit(self) -> Option<Duration> {
        match self {
            Self::ClaudeCode | Self::Copilot | Self::Gemini | Self::Kiro | Self::Opencode => {
                Some(Duration::from_millis(1))
            }
            Self::Cline | Self::Roo | Self::Zed => Some(Duration::from_secs(1)),
            Self::Codex | Self::VsCode | Self::Other => None,
        }
    }

    fn by_name(file_name: &str, folder_name: &str) -> Option<Self> {
        match (file_name, folder_name) {
            (".mcp.json" | ".claude.json" | "managed-mcp.json", _) | (_, ".claude") => Some(Self::ClaudeCode),
            ("cline_mcp_settings.json", _) => Some(Self::Cline),
            ("mcp-config.json", _) | (_, ".copilot") => Some(Self::Copilot),
            ("gemini-extension.json", _) | (_, ".gemini") => Some(Self::Gemini),
            ("opencode.json" | "opencode.jsonc", _) => Some(Self::Opencode),
            ("mcp_settings.json", _) | (_, ".roo") => Some(Self::Roo),
            (_, ".kiro") => Some(Self::Kiro),
            (_, ".vscode") => Some(Self::VsCode),
            _ => None,
        }
    }

    /// By a section that only one client has.
    fn by_shape(document: &Node) -> Option<Self> {
        let has_key = |key: &str| document.members().any(|member| member.key == key);
        let schema = document.get("$schema").and_then(Node::as_text).unwrap_or_default();
        let mcp = document.get("mcp").unwrap_or(&Node::Null);
        let is_list = |key: &str| matches!(mcp.get(key), Some(Node::List(_)));
        let is_opencode_entry =
            |entry: &Node| matches!(entry.get("type").and_then(Node::as_text), Some("local" | "remote"));
        if has_key("context_servers") && !has_key("mcpServers") {
            Some(Self::Zed)
        } else if is_list("allowed") || is_list("excluded") {
            Some(Self::Gemini)
        } else if schema.contains("opencode.ai") || mcp.members().any(|member| is_opencode_entry(&member.value)) {
            Some(Self::Opencode)
        } else if has_key("numStartups") {
            Some(Self::ClaudeCode)
        } else {
            None
        }
    }
}

/// The process that reads a configuration.
pub(super) struct Environment<'a> {
    pub(super) variable: &'a dyn Fn(&str) -> Option<String>,
    /// For `setup`, since the client may have a variable that this terminal lacks.
    pub(super) assumes_all_are_set: bool,
    pub(super) current_dir: PathBuf,
}

impl Environment<'_> {
    pub(super) const HOME_VARIABLE: &'static str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

    pub(super) fn get(&self, name: &str) -> Option<String> {
        let value = (self.variable)(name);
        let is_assumed = self.assumes_all_are_set && value.as_ref().is_none_or(String::is_empty);
        if is_assumed { Some("?".into()) } else { value }
    }

    pub(super) fn home(&self) -> Option<String> {
        self.get(Self::HOME_VARIABLE).filter(|home| !home.is_empty())
    }
}

#[derive(Debug)]
pub(super) struct Provenance {
    pub(super) file: PathBuf,
    pub(super) client: Client,
    /// The file's folder, or the one above it if that is a client's own, such as `.vscode`.
    pub(super) workspace: PathBuf,
    /// Where the client would start its servers, if that is not simply where the client itself was started.
    pub(super) project: Option<PathBuf>,
    /// Whether the file is one project's, so that the client's workspace is always [`workspace`](Self::workspace).
    pub(super) is_of_one_project: bool,
}

impl Provenance {
    pub(super) fn of(path: &Path, document: &Node, format: Format, environment: &Environment<'_>) -> Self {
        let file = std::path::absolute(environment.current_dir.join(path)).unwrap_or_default();
        let mut folder = file.parent().unwrap_or(&file);
        if folder.ends_with(".kiro/settings") || folder.ends_with(".kiro/agents") {
            folder = folder.parent().unwrap_or(folder);
        }
        // The file that `setup` makes is read as the client's own was.
        let (file_name, folder_name) = (name_of(&file).replace(SERVERS_MARK, ""), name_of(folder));
        let client = match format {
            Format::Toml => Client::Codex,
            Format::Json => {
                Client::by_name(&file_name, folder_name).or_else(|| Client::by_shape(document)).unwrap_or(Client::Other)
            }
        };

        let is_in_settings_folder = SETTINGS_FOLDERS.contains(&folder_name);
        let workspace = if is_in_settings_folder { folder.parent().unwrap_or(folder) } else { folder };
        let starts_servers_in_project = match client {
            Client::Opencode => file_name.starts_with("opencode.") && !folder.ends_with(".config/opencode"),
            Client::Gemini | Client::Roo | Client::VsCode | Client::Zed => is_in_settings_folder,
            _ => false,
        };
        // Settings in the home folder are for every project.
        let is_home = environment.home().is_some_and(|home| is_same_place(Path::new(&home), workspace));
        let project = (starts_servers_in_project && !is_home).then(|| workspace.to_owned());
        let is_of_one_project = !is_home && (is_in_settings_folder || project.is_some() || file_name == ".mcp.json");
        Self { client, workspace: workspace.to_owned(), project, is_of_one_project, file: file.clone() }
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether two paths are equal, or lead to the same file or folder.
pub(super) fn is_same_place(one: &Path, other: &Path) -> bool {
    one == other || matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

/// A process in `/work` whose home is `/home/me`, with the variables `KEY` and `EMPTY`.
#[cfg(all(test, unix))]
pub(super) fn test_environment() -> Environment<'static> {
    let variable = &|name: &str| match name {
        Environment::HOME_VARIABLE => Some("/home/me".to_owned()),
        "KEY" => Some("s3cret-${KEY}".to_owned()),
        "EMPTY" => Some(String::new()),
        _ => None,
    };
    Environment { variable, assumes_all_are_set: false, current_dir: "/work".into() }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::mcp::config::document::json;

    fn provenance(path: &str, text: &str) -> Provenance {
        Provenance::of(Path::new(path), &json(text), Format::Json, &test_environment())
    }

    #[test]
    fn a_client_is_told_by_the_files_place_or_shape() {
        for (path, text, client) in [
            ("/home/me/.claude.json", "{}", Client::ClaudeCode),
            (".kiro/settings/mcp.json", "{}", Client::Kiro),
            ("settings/cline_mcp_settings.json", "{}", Client::Cline),
            ("servers.json", r#"{ "context_servers": {} }"#, Client::Zed),
            ("servers.json", r#"{ "mcp": { "s": { "type": "local" } } }"#, Client::Opencode),
            ("servers.json", r#"{ "mcp": { "excluded": [] } }"#, Client::Gemini),
            ("servers.json", r#"{ "mcpServers": {} }"#, Client::Other),
        ] {
            assert_eq!(provenance(path, text).client, client, "{path} {text}");
        }
    }

    #[test]
    fn only_a_projects_own_file_has_a_project() {
        for path in ["shop/.vscode/mcp.json", "shop/opencode.json", "shop/.roo/mcp.json"] {
            assert_eq!(provenance(path, "{}").project, Some("/work/shop".into()), "{path}");
        }
        for path in ["shop/mcp.json", "/home/me/.gemini/settings.json", "/home/me/.config/opencode/opencode.json"] {
            assert_eq!(provenance(path, "{}").project, None, "{path}");
        }
    }
}
