//! The configuration files of MCP clients, as people have them.

use std::path::{Path, PathBuf};

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

use super::variables::Variables;
use super::{McpError, Upstream};

/// Where Claude and Cursor, VS Code (in its own file and in its settings) and opencode keep their servers.
const SECTIONS: [&str; 4] = ["/mcpServers", "/servers", "/mcp/servers", "/mcp"];

/// The servers in a client's configuration file. An entry that cannot be used costs only itself.
#[derive(Clone, Debug)]
pub struct McpConfig {
    servers: Vec<Upstream>,
    skipped: Vec<(String, String)>,
}

impl McpConfig {
    /// Reads a file of Claude's, Cursor's, VS Code's or opencode's, filling in variables from the environment.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is not JSON (comments and trailing commas aside), or has no section of servers.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, McpError> {
        let path = path.as_ref();
        let failed = |cause: String| McpError(format!("{}: {cause}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| failed(error.to_string()))?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        if is_damaged {
            return Err(failed("it is neither UTF-8 nor UTF-16 with a byte-order mark".into()));
        }
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_extended_string_escapes: false,
            ..ParseOptions::default()
        };
        let document: Value = parse_to_serde_value(&text, &options).map_err(|error| failed(error.to_string()))?;
        let is_present = |section: &&str| *section != "/mcp" || document.pointer("/mcp/servers").is_none();
        let sections: Vec<_> = SECTIONS
            .into_iter()
            .filter(is_present)
            .filter_map(|section| document.pointer(section)?.as_object())
            .collect();
        if sections.is_empty() {
            return Err(failed("it has no object under \"mcpServers\", \"servers\" or \"mcp\"".into()));
        }
        let mut config = Self { servers: Vec::new(), skipped: Vec::new() };
        for (name, entry) in sections.into_iter().flatten() {
            if entry["disabled"] != true && entry["enabled"] != false {
                match read_entry(name, entry, path) {
                    Ok(server) => config.servers.push(server),
                    Err(reason) => config.skipped.push((name.clone(), reason)),
                }
            }
        }
        config.servers.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(config)
    }

    /// The enabled entries that cannot be used, each as its name and the reason.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, &str)> {
        self.skipped.iter().map(|(name, reason)| (name.as_str(), reason.as_str()))
    }

    /// The servers that can be started, in the order of their names.
    pub fn into_servers(self) -> Vec<Upstream> {
        self.servers
    }
}

fn read_entry(name: &str, entry: &Value, file: &Path) -> Result<Upstream, String> {
    let kind = entry["type"].as_str().or(entry["transport"].as_str());
    let is_set = |key: &str| !entry[key].is_null() && entry[key] != false;
    let url = ["url", "serverUrl", "httpUrl"].iter().find_map(|key| entry[key].as_str());
    if kind == Some("sse") || (kind.is_none() && url.is_some_and(|url| url.trim_end_matches('/').ends_with("/sse"))) {
        return Err("the old SSE transport is not supported; use the server's streamable HTTP address".into());
    } else if is_set("oauth") || is_set("auth") {
        return Err("OAuth is not supported; put a token under \"headers\"".into());
    } else if is_set("envFile") {
        return Err("\"envFile\" is not supported; name the variables under \"env\"".into());
    }
    if let Some(key) = ["env", "environment", "headers"].into_iter().find(|key| is_set(key) && !entry[key].is_object())
    {
        return Err(format!("{key:?} is not an object of names and values"));
    }
    let mut variables = Variables { workspace: workspace_of(file), secrets: Vec::new() };
    let mut text = |value: &Value, what: &str| match value {
        Value::String(text) => variables.expand(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("{what} is not a string")),
    };
    let pairs = |keys: &'static [&str]| {
        keys.iter().filter_map(|key| entry[key].as_object()).flatten().filter(|(_, value)| !value.is_null())
    };
    let mut server = match url {
        Some(url) if entry["command"].is_null() => {
            let mut server = Upstream::http(name, text(&url.into(), "the URL")?);
            for (header, value) in pairs(&["headers"]) {
                server = server.with_header(header, text(value, &format!("the header {header}"))?);
            }
            server
        }
        _ => {
            let listed = |key| {
                entry
                    .get(key)
                    .filter(|value| !value.is_null())
                    .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            };
            let words = listed("command")
                .ok_or("it has neither \"command\" nor \"url\"")?
                .iter()
                .chain(listed("args").unwrap_or_default());
            let words = words.map(|word| text(word, "a part of the command")).collect::<Result<Vec<_>, _>>()?;
            let folder = entry.get("cwd").filter(|cwd| !cwd.is_null()).map(|cwd| text(cwd, "\"cwd\"")).transpose()?;
            if serves_same_file(&words, folder.as_deref().unwrap_or("."), file) {
                return Err("it would start this gateway again on the same file".into());
            }
            let (program, arguments) = words.split_first().ok_or("its \"command\" is empty")?;
            let mut server =
                folder.into_iter().fold(Upstream::command(name, program, arguments), Upstream::with_current_dir);
            for (variable, value) in pairs(&["env", "environment"]) {
                server = server.with_env(variable, text(value, &format!("the variable {variable}"))?);
            }
            server
        }
    };
    let names = |key: &str| {
        serde_json::from_value::<Option<Vec<String>>>(entry[key].clone())
            .map_err(|_| format!("{key:?} is not a list of names"))
    };
    server.excluded = names("disabledTools")?.into_iter().chain(names("excludeTools")?).flatten().collect();
    server.included = names("includeTools")?;
    server.secrets.extend(variables.secrets);
    Ok(server)
}

/// The project that a file belongs to: its folder, or the one above `.vscode` or `.cursor`.
fn workspace_of(file: &Path) -> PathBuf {
    let mut folder = std::path::absolute(file).unwrap_or_default();
    folder.pop();
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
        folder.pop();
    }
    folder
}

fn serves_same_file(words: &[String], folder: &str, file: &Path) -> bool {
    // The command may be a line for a shell.
    let pieces = || {
        words
            .iter()
            .flat_map(|word| word.split_whitespace().chain([word.as_str()]))
            .map(|piece| piece.trim_matches(['"', '\'']))
    };
    let is_file = |piece: &str| {
        let named = Path::new(folder).join(piece.strip_prefix("--config=").unwrap_or(piece));
        named.canonicalize().is_ok_and(|named| file.canonicalize().is_ok_and(|file| named == file))
    };
    pieces().any(|piece| piece == "serve")
        && pieces().any(|piece| piece.starts_with("--config"))
        && pieces().any(is_file)
}
