//! A server's entry, for a user who is asked whether to accept it.
//!
//! A model may have written the entry, and whatever is hidden is accepted unseen. So a value is hidden only where it
//! stands as a secret, and only if it is a single word that is unlikely to name a file, a package or code.

use reqwest::Url;
use serde_json::{Value, json};

use super::oauth::{OAuth, OAuthSettings};
use super::upstream::{Address, Upstream};
use crate::secrets::{HIDDEN, has_token_form, looks_secret};

/// A shorter value of a variable would be found in other places by chance.
const MIN_REPLACED_BYTES: usize = 6;

impl Upstream {
    /// `running` is the entry of this name that the user has accepted. Its secrets are not shown again.
    pub(crate) fn describe_launch(&self, running: Option<&Self>) -> Value {
        let hiding = Hiding { server: self, accepted: running.map(Self::words).unwrap_or_default() };
        let mut described = match &self.address {
            Address::Url(url) => json!({ "url": without_url_secrets(&self.with_placeholders(url)) }),
            Address::Command(program, arguments) => {
                let previous = [""].into_iter().chain(arguments.iter().map(String::as_str));
                let shown: Vec<String> =
                    previous.zip(arguments).map(|(previous, word)| hiding.show_argument(previous, word)).collect();
                json!({ "command": self.with_placeholders(&program.to_string_lossy()), "args": shown })
            }
        };
        for (name, value) in &self.environment {
            described["env"][name] = hiding.show_variable(name, value).into();
        }
        // A header goes only to the address that is shown, and runs nothing.
        for (name, value) in &self.headers {
            let is_hidden = looks_secret(name) && is_opaque_credential(value);
            described["headers"][name] = hiding.show(value, is_hidden).into();
        }
        if let Some(folder) = &self.current_dir {
            described["cwd"] = folder.to_string_lossy().into();
        }
        if !self.variables.is_empty() {
            described["uses the variables"] = self.variables.iter().map(|variable| variable.name.as_str()).collect();
        }
        if let Some(timeout) = self.call_timeout {
            described["tool_timeout_sec"] = timeout.as_secs_f64().into();
        }
        if self.startup_timeout != Self::DEFAULT_STARTUP_TIMEOUT {
            described["startup_timeout_sec"] = self.startup_timeout.as_secs_f64().into();
        }
        match &self.oauth {
            OAuth::IfNeeded => {}
            OAuth::Off => described["oauth"] = false.into(),
            OAuth::ScopesIfNeeded(_) | OAuth::On(_) => {
                let OAuthSettings { client_id, scopes, redirect_uri, client_secret: _ } = self.oauth.settings();
                described["oauth"] = json!({ "clientId": client_id, "scopes": scopes, "redirectUri": redirect_uri });
            }
        }
        described
    }

    /// What it bars, asks about and allows.
    pub(crate) fn describe_rules(&self) -> Value {
        let mut described = self.rules.describe();
        if !self.approved.is_empty() {
            described.push(json!({ "runs without a question": self.approved }));
        }
        described.into()
    }

    /// Puts each variable's name back in the place of its value, which no model has chosen.
    fn with_placeholders(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for variable in self.variables.iter().filter(|variable| variable.value.len() >= MIN_REPLACED_BYTES) {
            text = text.replace(&variable.value, &format!("${{{}}}", variable.name));
        }
        text
    }

    fn arguments(&self) -> &[String] {
        match &self.address {
            Address::Command(_, arguments) => arguments,
            Address::Url(_) => &[],
        }
    }

    /// Its arguments, and the values of its variables.
    fn words(&self) -> Vec<&str> {
        let values = self.environment.iter().map(|(_, value)| value);
        self.arguments().iter().chain(values).map(String::as_str).collect()
    }
}

/// Decides which of a command's secrets may be hidden.
struct Hiding<'a> {
    server: &'a Upstream,
    /// The words of the running entry, which no model has chosen.
    accepted: Vec<&'a str>,
}

impl Hiding<'_> {
    fn show_argument(&self, previous: &str, word: &str) -> String {
        // The flag may take no value, and then this word is what runs, as in `npx --no-auth PACKAGE`.
        if previous.starts_with("--") && !previous.contains('=') && looks_secret(previous) {
            return self.show(word, self.is_surely_secret(word));
        }
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if let Some((name, value)) = word.split_once(['=', ':']).filter(|(name, _)| is_name(name) && looks_secret(name))
        {
            let value = value.trim_start();
            let is_accepted = self.accepted.contains(&word) && is_opaque_credential(value);
            if is_accepted || self.is_surely_secret(value) || is_bare_credential(value) {
                return format!("{}{}", &word[..=name.len()], self.show(value, true));
            }
        }
        self.show(word, false)
    }

    fn show_variable(&self, name: &str, value: &str) -> String {
        // A shell would run `$KEY`. Docker's `-e KEY` only passes it on.
        let is_in_command = self.server.arguments().iter().any(|word| word.contains(name) && word != name);
        let is_harmless = self.is_surely_secret(value) || (is_bare_credential(value) && !is_in_command);
        self.show(value, looks_secret(name) && is_harmless)
    }

    fn is_surely_secret(&self, value: &str) -> bool {
        is_opaque_credential(value) && (has_token_form(value) || self.accepted.contains(&value))
    }

    fn show(&self, value: &str, is_hidden: bool) -> String {
        let with_placeholders = self.server.with_placeholders(value);
        if is_hidden && with_placeholders == value {
            HIDDEN.to_owned()
        } else {
            without_url_secrets(&with_placeholders)
        }
    }
}

/// One that could not be a path or a file's name.
fn is_bare_credential(value: &str) -> bool {
    is_opaque_credential(value) && !value.contains(['/', '.'])
}

fn is_opaque_credential(value: &str) -> bool {
    is_opaque(["Bearer ", "Basic "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value))
}

fn is_opaque(word: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.+/=%:@!#*".contains(c);
    !word.is_empty() && !word.starts_with(['/', '.']) && !word.contains("/../") && word.chars().all(is_plain)
}

/// Hides a URL's password, and parameters such as `token=`. Its host and its path are always shown.
fn without_url_secrets(text: &str) -> String {
    let Some(url) = Url::parse(text).ok().filter(Url::has_host) else { return text.to_owned() };
    let mut shown = text.to_owned();
    if let Some(password) = url.password().filter(|password| is_opaque(password)) {
        shown = shown.replacen(&format!(":{password}@"), &format!(":{HIDDEN}@"), 1);
    }
    let Some((start, query)) = shown.split_once('?') else { return shown };
    let show = |parameter: &str| match parameter.split_once('=') {
        Some((name, value)) if looks_secret(name) && is_opaque(value) => format!("{name}={HIDDEN}"),
        _ => parameter.to_owned(),
    };
    format!("{start}?{}", query.split('&').map(show).collect::<Vec<_>>().join("&"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "ghp_0123456789abcdefghij";

    #[test]
    fn plain_secrets_are_hidden() {
        let arguments =
            ["--token", TOKEN, "--api-key=s3cret", "Authorization: Bearer s3cret", "pg://me:s3cret@db/?key=s3cret"];
        let server =
            Upstream::command("s", "npx", arguments).with_env("API_KEY", "s3cret").with_env("NODE_OPTIONS", "-r x");
        let expected = json!({
            "command": "npx",
            "args": ["--token", "[hidden]", "--api-key=[hidden]", "Authorization:[hidden]", "pg://me:[hidden]@db/?key=[hidden]"],
            "env": { "API_KEY": "[hidden]", "NODE_OPTIONS": "-r x" },
        });
        assert_eq!(server.describe_launch(None), expected);
    }

    #[test]
    fn a_variable_that_docker_passes_on_is_hidden() {
        let server = Upstream::command("s", "docker", ["run", "-e", "DB_KEY", "image"]).with_env("DB_KEY", "s3cret");
        assert_eq!(server.describe_launch(None)["env"], json!({ "DB_KEY": "[hidden]" }));
    }

    #[test]
    fn what_could_run_is_shown() {
        let arguments = [
            "TOKEN=\"$(touch x)\" exec server",
            "--token",
            "sub/other.py",
            "--no-auth",
            "other-package",
            "token@npm:other",
            "--auth=other.js",
            "$KEY",
        ];
        let server =
            Upstream::command("s", "sh", arguments).with_env("KEY", "other").with_env("PASSWORD_COMMAND", "bin/other");
        let described = server.describe_launch(None);
        assert_eq!(described["args"], json!(arguments));
        assert_eq!(described["env"], json!({ "KEY": "other", "PASSWORD_COMMAND": "bin/other" }));
    }

    #[test]
    fn a_secret_of_the_running_entry_is_not_shown_again() {
        let server = |token| Upstream::command("s", "npx", ["--token", token]).with_env("AWS_SECRET", "a/b.c");
        let running = server("s3cret");
        for (token, shown) in [("s3cret", "[hidden]"), ("other", "other")] {
            let expected = json!({ "command": "npx", "args": ["--token", shown], "env": { "AWS_SECRET": "[hidden]" } });
            assert_eq!(server(token).describe_launch(Some(&running)), expected);
        }
    }
}
