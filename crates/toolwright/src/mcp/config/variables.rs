//! The placeholders that clients allow in a configuration's strings.

use std::path::MAIN_SEPARATOR_STR;

use super::document::Node;
use super::provenance::{Client, Environment, Provenance};
use crate::mcp::client::{Upstream, Variable};
use crate::secrets::may_name_a_secret;

/// Variables that name places rather than secrets.
const PUBLIC: [&str; 6] = ["HOME", "PATH", "PWD", "USER", "TMPDIR", "USERPROFILE"];
/// Variables that a client sets to the folder of the project, plugin or extension.
const SET_BY_CLIENTS: [&str; 5] =
    ["CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR", "extensionPath", "workspacePath", "workspaceRoot"];
/// How many closing braces a placeholder may hold, which also bounds how deep defaults nest.
const MAX_BRACES: usize = 16;

/// Fills in the strings of one entry.
pub(super) struct Variables<'a> {
    provenance: &'a Provenance,
    environment: &'a Environment<'a>,
    /// The values that were taken from the environment.
    secrets: Vec<String>,
    used: Vec<Variable>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(provenance: &'a Provenance, environment: &'a Environment<'a>) -> Self {
        Self { provenance, environment, secrets: Vec::new(), used: Vec::new() }
    }

    /// Tells a server what has gone into its entry.
    pub(super) fn note_use(self, server: &mut Upstream) {
        server.secrets = self.secrets;
        server.variables = self.used;
    }

    /// A variable of the environment. Its value is kept out of messages from now on.
    pub(super) fn get(&mut self, name: &str) -> Option<String> {
        self.get_for(name, format!("${{{name}}}"))
    }

    fn get_for(&mut self, name: &str, placeholder: String) -> Option<String> {
        let value = self.environment.get(name)?;
        if !PUBLIC.contains(&name) {
            self.secrets.push(value.clone());
            if self.used.iter().all(|used| used.name != name) {
                self.used.push(Variable { name: name.to_owned(), value: value.clone(), placeholder });
            }
        }
        Some(value)
    }

    /// A string, a number or a flag as text. `what` names it in an error.
    pub(super) fn expand_value(&mut self, value: &Node, what: &str) -> Result<String, String> {
        self.expand(&value.to_word().ok_or_else(|| format!("{what} is not a string"))?)
    }

    /// Fills in `${…}`, opencode's `{env:…}` and Gemini's `$NAME`. What is filled in is not looked at again.
    pub(super) fn expand(&mut self, text: &str) -> Result<String, String> {
        // These two pass every string as it is, so a `${…}` there is meant for a shell.
        if matches!(self.provenance.client, Client::Codex | Client::Zed) {
            return Ok(text.to_owned());
        }
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some(opening) = next_opening(rest) {
            let Some((inside, after)) = up_to_closing_brace(&rest[opening.end..]) else { break };
            expanded.push_str(&self.expand_bare(&rest[..opening.start])?);
            expanded.push_str(&self.value(&rest[opening], inside)?);
            rest = after;
        }
        Ok(expanded + &self.expand_bare(rest)?)
    }

    /// Puts the home folder in place of the `~` of `~/notes`, but not of `~1.2` or `HEAD~1`.
    pub(super) fn expand_tilde(&self, path: String) -> Result<String, String> {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(std::path::is_separator) => {
                let home = self.environment.home().ok_or_else(|| not_set(Environment::HOME_VARIABLE))?;
                Ok(home + rest)
            }
            _ => Ok(path),
        }
    }

    /// Fills in `$NAME` for Gemini. One that is not set stays as it is, since it may be part of a password.
    fn expand_bare(&mut self, text: &str) -> Result<String, String> {
        if self.provenance.client != Client::Gemini {
            return Ok(text.to_owned());
        }
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
            let (name, after) = piece.split_at(end);
            // Even `setup`, which takes variables to be set, must not make one of a piece of `pa$$W0RD` or `$ecret`.
            let starts_a_word = !expanded.ends_with(|c: char| c.is_alphanumeric() || c == '$');
            let looks_like_a_variable = starts_a_word && (is_in_capitals(name) || name.contains('_'));
            let may_be_set = looks_like_a_variable || (self.environment.variable)(name).is_some();
            let value = if may_be_set { self.get(name) } else { None };
            match value {
                Some(value) => expanded.push_str(&(value + after)),
                None if is_plainly_a_variable(text, name) => return Err(not_set(name)),
                None => expanded.push_str(&format!("${piece}")),
            }
        }
        Ok(expanded)
    }

    fn value(&mut self, opening: &str, placeholder: &str) -> Result<String, String> {
        let (name, default) = match placeholder.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (placeholder, None),
        };
        // An empty value takes the default too, so this spelling serves for any default.
        let as_written = format!("{opening}{name}{}}}", if default.is_some() { ":-" } else { "" });
        let workspace = &self.provenance.workspace;
        let name = match name.strip_prefix("env:").unwrap_or(name) {
            "workspaceFolder" => return Ok(workspace.display().to_string()),
            "workspaceFolderBasename" => return Ok(workspace.file_name().unwrap_or_default().display().to_string()),
            "pathSeparator" | "/" => return Ok(MAIN_SEPARATOR_STR.to_owned()),
            "userHome" => Environment::HOME_VARIABLE,
            other if other.contains(':') => {
                return Err(format!("${{{other}}} is not supported; put the value in a variable and write ${{NAME}}"));
            }
            other => other,
        };
        match (self.get_for(name, as_written), default) {
            (Some(value), None) => Ok(value),
            (Some(value), Some(_)) if !value.is_empty() => Ok(value),
            (_, Some(default)) => {
                let value = self.expand(default)?;
                if may_name_a_secret(name) {
                    self.secrets.push(value.clone());
                }
                Ok(value)
            }
            (None, None) if SET_BY_CLIENTS.contains(&name) => Ok(workspace.display().to_string()),
            (None, None) => Err(not_set(name)),
        }
    }
}

pub(super) fn not_set(name: &str) -> String {
    format!("the variable {name} is not set")
}

/// Whether `$NAME` is a whole value or token, in capitals.
fn is_plainly_a_variable(text: &str, name: &str) -> bool {
    let is_whole = text.strip_prefix("Bearer ").unwrap_or(text).strip_prefix('$') == Some(name);
    is_whole && is_in_capitals(name)
}

fn is_in_capitals(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains(char::is_lowercase)
}

/// Where the next placeholder's `${` or `{` is.
fn next_opening(text: &str) -> Option<std::ops::Range<usize>> {
    for (brace, _) in text.match_indices('{') {
        let inside = brace + 1;
        if text[..brace].ends_with('$') {
            return Some(brace - 1..inside);
        }
        if text[inside..].starts_with("env:") || text[inside..].starts_with("file:") {
            return Some(brace..inside);
        }
    }
    None
}

/// Splits a text at the brace that closes a placeholder, whose default may hold placeholders of its own.
fn up_to_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    for (index, brace) in text.match_indices(['{', '}']).take(2 * MAX_BRACES) {
        match brace {
            "{" => depth += 1,
            _ if depth > 0 => depth -= 1,
            _ => return Some((&text[..index], &text[index + 1..])),
        }
    }
    None
}

#[cfg(all(test, unix))]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::mcp::config::document::{Format, json};
    use crate::mcp::config::provenance::test_environment;

    fn expand(path: &str, text: &str) -> Result<String, String> {
        let environment = test_environment();
        let format = if path.ends_with(".toml") { Format::Toml } else { Format::Json };
        let provenance = Provenance::of(Path::new(path), &json("{}"), format, &environment);
        let mut variables = Variables::new(&provenance, &environment);
        let expanded = variables.expand(text)?;
        variables.expand_tilde(expanded)
    }

    #[test]
    fn placeholders_are_filled_in_once() {
        for (text, expected) in [
            ("${KEY} {env:KEY} ${env:KEY}", "s3cret-${KEY} s3cret-${KEY} s3cret-${KEY}"),
            ("${EMPTY}${EMPTY:-a}${UNSET:-${UNSET:-{b}}}", "a{b}"),
            ("${workspaceFolder}${/}${workspaceFolderBasename}", "/work/shop/shop"),
            ("${userHome} ${CLAUDE_PLUGIN_ROOT}", "/home/me /work/shop"),
            (r#"$KEY {"a": 1} ${open"#, r#"$KEY {"a": 1} ${open"#),
        ] {
            assert_eq!(expand("shop/.vscode/mcp.json", text).unwrap(), expected);
        }
        assert_eq!(expand("mcp.json", "${UNSET}").unwrap_err(), "the variable UNSET is not set");
        assert!(expand("mcp.json", "{file:key.txt}").unwrap_err().contains("not supported"));
    }

    #[test]
    fn each_client_has_its_own_dollar() {
        let gemini = |text| expand(".gemini/settings.json", text);
        assert_eq!(gemini("Bearer $KEY/$EMPTY.").unwrap(), "Bearer s3cret-${KEY}/.");
        for password in ["pa$$w0rd$", "$ecret", "A$B", "$1"] {
            assert_eq!(gemini(password).unwrap(), password);
        }
        assert_eq!(gemini("$SHOP_KEY").unwrap_err(), "the variable SHOP_KEY is not set");
        assert_eq!(expand("config.toml", "${KEY} $KEY").unwrap(), "${KEY} $KEY");
    }

    #[test]
    fn a_password_is_no_variable_even_where_all_count_as_set() {
        let environment = Environment { assumes_all_are_set: true, ..test_environment() };
        let provenance = Provenance::of(Path::new(".gemini/settings.json"), &json("{}"), Format::Json, &environment);
        let mut variables = Variables::new(&provenance, &environment);
        let passwords = "pa$word pa$$W0RD hunter$X9Z!q $ecret $1 $$";
        assert_eq!(variables.expand(passwords).unwrap(), passwords);
        assert_eq!(variables.expand("https://$SHOP/?key=$my_key").unwrap(), "https://?/?key=?");
        assert_eq!(Vec::from_iter(variables.used.iter().map(|used| &used.name)), ["SHOP", "my_key"]);
    }

    #[test]
    fn only_a_leading_tilde_is_the_home_folder() {
        for (text, expected) in [("~", "/home/me"), ("~/a", "/home/me/a"), ("~1.2", "~1.2"), ("a/~/b", "a/~/b")] {
            assert_eq!(expand("mcp.json", text).unwrap(), expected);
        }
    }
}
