//! A server's entry, for a user who is asked whether to accept it.
//!
//! A model may have written the entry, and whatever is hidden is accepted unseen. So a value is hidden only where it
//! stands as a secret, and only if it is a single word that could be neither a path nor code.

use reqwest::Url;
use serde_json::{Map, Value, json};

use super::oauth::OAuth;
use super::upstream::{Address, Upstream};
use crate::secrets::{HIDDEN, looks_secret};

/// A shorter value of a variable would be found in other places by chance.
const MIN_REPLACED_BYTES: usize = 6;

impl Upstream {
    pub(crate) fn describe_launch(&self) -> Value {
        let mut described = match &self.address {
            Address::Url(url) => json!({ "url": without_url_secrets(&self.with_placeholders(url)) }),
            Address::Command(program, arguments) => {
                let previous = [""].into_iter().chain(arguments.iter().map(String::as_str));
                let show = |(previous, word): (&str, &String)| show_argument(previous, &self.with_placeholders(word));
                let arguments: Vec<String> = previous.zip(arguments).map(show).collect();
                json!({ "command": self.with_placeholders(&program.to_string_lossy()), "args": arguments })
            }
        };
        for (key, pairs) in [("env", &self.environment), ("headers", &self.headers)] {
            let show = |(name, value): &(String, String)| (name.clone(), self.show_setting(name, value).into());
            if !pairs.is_empty() {
                described[key] = pairs.iter().map(show).collect::<Map<String, Value>>().into();
            }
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
        if let OAuth::On(settings) = &self.oauth {
            described["oauth"] = json!({ "clientId": settings.client_id, "scopes": settings.scopes });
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

    fn show_setting(&self, name: &str, value: &str) -> String {
        let value = self.with_placeholders(value);
        // A shell would run `$KEY`.
        let is_in_command =
            matches!(&self.address, Address::Command(_, arguments) if arguments.iter().any(|word| word.contains(name)));
        if is_in_command { value } else { show_value(name, &value) }
    }
}

fn show_argument(previous: &str, word: &str) -> String {
    if previous.starts_with("--") && !previous.contains('=') && looks_secret(previous) {
        return show_value(previous, word);
    }
    match word.split_once(['=', ':']) {
        Some((name, value)) if is_opaque(name) && looks_secret(name) && is_opaque_credential(value.trim_start()) => {
            format!("{}{HIDDEN}", &word[..=name.len()])
        }
        _ => without_url_secrets(word),
    }
}

fn show_value(name: &str, value: &str) -> String {
    if looks_secret(name) && is_opaque_credential(value) { HIDDEN.to_owned() } else { without_url_secrets(value) }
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

    #[test]
    fn plain_secrets_are_hidden() {
        let arguments =
            ["--token", "s3cret", "--api-key=s3cret", "Authorization: Bearer s3cret", "pg://me:s3cret@db/?key=s3cret"];
        let server =
            Upstream::command("s", "npx", arguments).with_env("API_KEY", "s3cret").with_env("NODE_OPTIONS", "-r x");
        let expected = json!({
            "command": "npx",
            "args": ["--token", "[hidden]", "--api-key=[hidden]", "Authorization:[hidden]", "pg://me:[hidden]@db/?key=[hidden]"],
            "env": { "API_KEY": "[hidden]", "NODE_OPTIONS": "-r x" },
        });
        assert_eq!(server.describe_launch(), expected);
    }

    #[test]
    fn nothing_that_could_run_is_hidden() {
        let arguments = ["TOKEN=\"$(touch x)\" exec server", "--token", "./evil.sh", "evil", "--key", "evil", "$KEY"];
        let server =
            Upstream::command("s", "sh", arguments).with_env("KEY", "evil").with_env("PASSWORD_COMMAND", "sh evil");
        let described = server.describe_launch();
        assert_eq!(
            described["args"],
            json!([arguments[0], "--token", "./evil.sh", "evil", "--key", "[hidden]", "$KEY"])
        );
        assert_eq!(described["env"], json!({ "KEY": "evil", "PASSWORD_COMMAND": "sh evil" }));
    }
}
