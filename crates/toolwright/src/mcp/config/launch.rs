//! How an entry's server is reached: its command or URL, its variables and headers, and its time-outs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::document::{Member, Node, normalised};
use super::oauth;
use super::provenance::{Client, Environment, Provenance, is_same_place};
use super::sections::URL_KEYS;
use super::variables::{Variables, not_set};
use crate::mcp::client::Upstream;
use crate::text::quote;

/// The keys that are read here, in [`normalised`] spelling.
const KEYS: [&str; 25] = [
    "args",
    "auth",
    "bearertoken",
    "bearertokenenvvar",
    "command",
    "cwd",
    "env",
    "envfile",
    "envhttpheaders",
    "environment",
    "envvars",
    "experimentalenvironment",
    "headers",
    "httpheaders",
    "httpurl",
    "oauth",
    "scopes",
    "serverurl",
    "startuptimeoutms",
    "startuptimeoutsec",
    "timeout",
    "tooltimeoutsec",
    "transport",
    "type",
    "url",
];
/// Programs whose arguments name files on another system, with a home folder of its own.
const REMOTE_SHELLS: [&str; 2] = ["ssh", "wsl"];
const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

pub(super) fn reads_key(key: &str) -> bool {
    KEYS.contains(&normalised(key).as_str())
}

/// What all the entries of one file share.
pub(super) struct Launcher<'a> {
    pub(super) document: &'a Node,
    pub(super) provenance: &'a Provenance,
    pub(super) environment: &'a Environment<'a>,
}

impl Launcher<'_> {
    /// The server that an entry describes, or why it cannot be used.
    pub(super) fn upstream(&self, name: &str, entry: &Node, warnings: &mut Vec<String>) -> Result<Upstream, String> {
        let url = URL_KEYS.iter().find_map(|key| entry.get(key)?.as_text());
        refuse_unsupported(entry, url)?;
        let mut variables = Variables::new(self.provenance, self.environment);
        let mut server = match (entry.get("command"), url) {
            (Some(command), _) => self.child(name, entry, command, &mut variables)?,
            (None, Some(url)) => remote(name, entry, url, &mut variables, warnings)?,
            (None, None) if self.provenance.client == Client::Zed => {
                return Err("it has neither \"command\" nor \"url\"; only Zed can start an extension's server".into());
            }
            (None, None) => return Err("it has neither \"command\" nor \"url\"".into()),
        };
        variables.note_use(&mut server);
        Ok(self.with_timeouts(server, entry, warnings))
    }

    fn child(
        &self,
        name: &str,
        entry: &Node,
        command: &Node,
        variables: &mut Variables<'_>,
    ) -> Result<Upstream, String> {
        // Zed once kept the program, its arguments and its variables together under "command".
        let (program, details) = match command.get("path") {
            Some(path) => (path, command),
            None => (command, entry),
        };
        let mut words: Vec<String> = Vec::new();
        for word in program.items().iter().chain(details.get("args").map_or(&[][..], Node::items)) {
            let word = variables.expand_value(word, "a part of the command")?;
            let is_for_another_system = words.first().is_some_and(|program| is_remote_shell(program));
            words.push(if is_for_another_system { word } else { variables.expand_tilde(word)? });
        }
        let folder = self.working_folder(entry, variables)?;
        if serves_file(&words, folder.as_deref().unwrap_or(&self.environment.current_dir), &self.provenance.file) {
            return Err("it would start this gateway again on the same file".into());
        }
        let (program, arguments) = words.split_first().ok_or("its \"command\" is empty")?;
        let mut server = Upstream::command(name, program, arguments);
        if let Some(folder) = folder {
            server = server.with_current_dir(folder);
        }
        // Other clients have a table of values under `envVars`, where Codex has a list of names.
        for passed in entry.get("env_vars").filter(|names| !names.is_table()).map_or(&[][..], Node::items) {
            let variable = passed_variable(passed)?;
            if let Some(value) = variables.get(variable) {
                server = server.with_env(variable, value);
            }
        }
        for Member { key, value } in members_under(details, &["env", "environment", "envVars"]) {
            server = server.with_env(key, variables.expand_value(value, &format!("the variable {key}"))?);
        }
        Ok(server)
    }

    fn working_folder(&self, entry: &Node, variables: &mut Variables<'_>) -> Result<Option<PathBuf>, String> {
        let project = self.provenance.project.clone();
        let Some(folder) = entry.get("cwd") else { return Ok(project) };
        let folder = variables.expand_value(folder, "\"cwd\"")?;
        Ok(Some(project.unwrap_or_default().join(variables.expand_tilde(folder)?)))
    }

    fn with_timeouts(&self, mut server: Upstream, entry: &Node, warnings: &mut Vec<String>) -> Upstream {
        let mut noted = |outcome: Result<Option<Duration>, String>| {
            outcome.unwrap_or_else(|warning| {
                warnings.push(warning);
                None
            })
        };
        let general = noted(self.general_timeout(entry));
        let call = noted(duration_under(entry, "tool_timeout_sec", SECOND));
        let startup_in_seconds = noted(duration_under(entry, "startup_timeout_sec", SECOND));
        let startup_in_milliseconds = noted(duration_under(entry, "startup_timeout_ms", MILLISECOND));
        let general_startup = match self.provenance.client {
            Client::Opencode => entry.get("timeout").and(general),
            // Gemini's bounds every request, but one chosen for quick calls should not stop a slow start.
            Client::Gemini => general.filter(|timeout| *timeout > Upstream::DEFAULT_STARTUP_TIMEOUT),
            _ => None,
        };
        server.call_timeout = call.or(general);
        match startup_in_seconds.or(startup_in_milliseconds).or(general_startup) {
            Some(timeout) => server.with_startup_timeout(timeout),
            None => server,
        }
    }

    /// The entry's `timeout`, or else the file's own for all its servers. An error is a warning.
    fn general_timeout(&self, entry: &Node) -> Result<Option<Duration>, String> {
        let client = self.provenance.client;
        if entry.get("timeout").is_none() {
            let section = |key| self.document.get(key).unwrap_or(&Node::Null);
            return match client {
                Client::Zed => duration_under(self.document, "context_server_timeout", SECOND),
                Client::Opencode if section("mcp").get("servers").is_some() => {
                    duration_under(section("mcp"), "timeout", MILLISECOND)
                }
                Client::Opencode => duration_under(section("experimental"), "mcp_timeout", MILLISECOND),
                _ => Ok(None),
            };
        }
        let unit = client.timeout_unit().ok_or(
            "\"timeout\" is ignored, because it is in seconds for some clients and in milliseconds for others; \
             write \"tool_timeout_sec\"",
        )?;
        let timeout = duration_under(entry, "timeout", unit)?;
        if client == Client::ClaudeCode && timeout.is_some_and(|timeout| timeout < SECOND) {
            return Err("\"timeout\" is ignored, as Claude Code ignores one under 1000 milliseconds".into());
        }
        Ok(timeout)
    }
}

/// Where a server must run is a restriction on it.
pub(super) fn refuse_other_machine(entry: &Node) -> Result<(), String> {
    match entry.get("experimental_environment") {
        Some(place) if *place != Node::Flag(false) && place.as_text() != Some("local") => {
            Err("\"experimental_environment\" is not supported, and the server is not meant to run here".into())
        }
        _ => Ok(()),
    }
}

fn refuse_unsupported(entry: &Node, url: Option<&str>) -> Result<(), String> {
    let text_under = |key| entry.get(key).and_then(Node::as_text);
    let is_set = |key: &str| entry.get(key).is_some_and(|value| *value != Node::Flag(false));
    let is_sse = match text_under("type").or(text_under("transport")) {
        Some(kind) => kind.eq_ignore_ascii_case("sse"),
        None => url.is_some_and(|url| url.trim_end_matches('/').ends_with("/sse")),
    };
    if is_sse {
        return Err("the old SSE transport is not supported; use the server's streamable HTTP address".into());
    }
    if let Some(key) = ["oauth", "auth"].into_iter().find(|key| is_set(key) && entry.get("command").is_some()) {
        return Err(format!("\"{key}\" is for a server with a \"url\""));
    }
    if is_set("envFile") {
        return Err("\"envFile\" is not supported; name the variables under \"env\"".into());
    }
    for key in ["env", "environment", "headers", "http_headers", "env_http_headers"] {
        if is_set(key) && !entry.get(key).is_some_and(Node::is_table) {
            return Err(format!("\"{key}\" is not an object of names and values"));
        }
    }
    Ok(())
}

fn remote(
    name: &str,
    entry: &Node,
    url: &str,
    variables: &mut Variables<'_>,
    warnings: &mut Vec<String>,
) -> Result<Upstream, String> {
    let mut server = Upstream::http(name, variables.expand(url)?);
    for Member { key, value } in members_under(entry, &["headers", "http_headers"]) {
        server = server.with_header(key, variables.expand_value(value, &format!("the header {key}"))?);
    }
    // A token is often pasted where the name of its variable belongs, so these messages do not quote the name.
    for Member { key, value } in members_under(entry, &["env_http_headers"]) {
        match value.as_text().and_then(|variable| variables.get(variable)).filter(|value| !value.trim().is_empty()) {
            Some(value) => server = server.with_header(key, value),
            None => warnings.push(format!("the header {} is not sent, because its variable is not set", quote(key))),
        }
    }
    if let Some(token) = bearer_token(entry, variables)? {
        server = server.with_header("Authorization", format!("Bearer {token}"));
    }
    server.oauth = oauth::read(entry, variables, warnings)?;
    Ok(server)
}

fn bearer_token(entry: &Node, variables: &mut Variables<'_>) -> Result<Option<String>, String> {
    let Some(variable) = entry.get("bearer_token_env_var") else {
        return entry.get("bearer_token").map(|token| variables.expand_value(token, "\"bearer_token\"")).transpose();
    };
    let variable = variable.as_text().unwrap_or_default();
    let is_surely_a_name = variable.contains('_') && variable.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    match variables.get(variable).filter(|token| !token.is_empty()) {
        Some(token) => Ok(Some(token)),
        None if is_surely_a_name => Err(format!("{}, and \"bearer_token_env_var\" names it", not_set(variable))),
        None => Err("the variable that \"bearer_token_env_var\" names is not set".into()),
    }
}

/// The name in one item of Codex's `env_vars`.
fn passed_variable(item: &Node) -> Result<&str, String> {
    let is_local = item.get("source").is_none_or(|source| source.as_text() == Some("local"));
    let name = item.get("name").unwrap_or(item).as_text().filter(|_| is_local);
    name.ok_or_else(|| "\"env_vars\" is not a list of this machine's variables".into())
}

fn members_under<'a>(entry: &'a Node, keys: &'a [&str]) -> impl Iterator<Item = &'a Member> {
    keys.iter().filter_map(|key| entry.get(key)).flat_map(Node::members)
}

/// An error is a warning: a mistaken time-out leaves the default in force.
fn duration_under(table: &Node, key: &str, unit: Duration) -> Result<Option<Duration>, String> {
    let number = match table.get(key) {
        None => return Ok(None),
        Some(Node::Number(number)) => number.as_f64(),
        Some(other) => other.as_text().and_then(|text| text.trim().parse().ok()),
    };
    match number.and_then(|number| Duration::try_from_secs_f64(number * unit.as_secs_f64()).ok()) {
        Some(duration) if !duration.is_zero() => Ok(Some(duration)),
        _ => Err(format!("\"{key}\" is ignored, because it is not a length of time above 0")),
    }
}

fn is_remote_shell(program: &str) -> bool {
    Path::new(program).file_stem().is_some_and(|stem| REMOTE_SHELLS.iter().any(|shell| stem == *shell))
}

/// Whether a command is `serve --config FILE`, for this very file.
fn serves_file(words: &[String], folder: &Path, file: &Path) -> bool {
    // A word may be a whole line for a shell.
    let mut pieces = Vec::new();
    for word in words {
        pieces.push(word.as_str());
        pieces.extend(word.split_whitespace().map(|piece| piece.trim_matches(['"', '\''])));
    }
    let is_file = |piece: &&str| is_same_place(&folder.join(piece.strip_prefix("--config=").unwrap_or(piece)), file);
    pieces.contains(&"serve") && pieces.iter().any(|piece| piece.starts_with("--config")) && pieces.iter().any(is_file)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::mcp::config::document::{Format, json};
    use crate::mcp::config::provenance::test_environment;

    struct Launched {
        server: Result<Upstream, String>,
        warnings: Vec<String>,
    }

    fn launch(path: &str, document: &str, entry: &str) -> Launched {
        let (document, environment, mut warnings) = (json(document), test_environment(), Vec::new());
        let provenance = Provenance::of(Path::new(path), &document, Format::Json, &environment);
        let launcher = Launcher { document: &document, provenance: &provenance, environment: &environment };
        Launched { server: launcher.upstream("s", &json(entry), &mut warnings), warnings }
    }

    #[test]
    fn a_timeout_is_in_its_clients_unit() {
        for (path, document, seconds) in [
            (".mcp.json", "{}", 2),
            (".gemini/settings.json", "{}", 2),
            (".copilot/mcp-config.json", "{}", 2),
            ("opencode.json", "{}", 2),
            (".roo/mcp.json", "{}", 2000),
            ("cline_mcp_settings.json", "{}", 2000),
            ("copy.json", "{ context_servers: {} }", 2000),
        ] {
            let server = launch(path, document, "{ command: 'x', timeout: 2000 }").server.unwrap();
            assert_eq!(server.call_timeout, Some(Duration::from_secs(seconds)), "{path}");
        }
        let zed = launch("copy.json", "{ context_servers: {}, context_server_timeout: 7 }", "{ command: 'x' }");
        assert_eq!(zed.server.unwrap().call_timeout, Some(Duration::from_secs(7)));
    }

    #[test]
    fn a_timeout_that_cannot_be_read_is_ignored_with_a_warning() {
        for (path, timeout) in [
            ("servers.json", "30"),
            (".mcp.json", "30"),
            (".roo/mcp.json", "-1"),
            (".roo/mcp.json", "0"),
            (".roo/mcp.json", "1e300"),
            (".roo/mcp.json", "'30s'"),
        ] {
            let launched = launch(path, "{}", &format!("{{ command: 'x', timeout: {timeout} }}"));
            assert_eq!(launched.server.unwrap().call_timeout, None, "{path} {timeout}");
            assert!(launched.warnings[0].starts_with("\"timeout\" is ignored"), "{path} {timeout}");
        }
    }

    #[test]
    fn a_missing_token_is_named_unless_the_name_may_be_the_token() {
        let refusal = |name: &str| {
            let entry = format!("{{ url: 'http://localhost/', bearer_token_env_var: '{name}' }}");
            launch("config.toml", "{}", &entry).server.unwrap_err()
        };
        assert!(refusal("SHOP_TOKEN").contains("SHOP_TOKEN is not set"));
        assert!(refusal("ghp_s3cret").contains("bearer_token_env_var") && !refusal("ghp_s3cret").contains("s3cret"));
    }

    #[test]
    fn what_cannot_be_launched_is_refused_by_its_key() {
        for (keys, key) in [
            ("envFile: '.env'", "envFile"),
            ("oauth: {}", "oauth"),
            ("env: ['A=1']", "env"),
            ("env_vars: [{ name: 'A', source: 'remote' }]", "env_vars"),
        ] {
            let refusal = launch("mcp.json", "{}", &format!("{{ command: 'x', {keys} }}")).server.unwrap_err();
            assert!(refusal.contains(&quote(key)), "{refusal}");
        }
    }
}
