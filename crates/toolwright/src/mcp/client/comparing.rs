//! Whether two entries are one server, and whether one allows what the other does not.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::oauth::OAuth;
use super::upstream::{Address, Upstream};
use crate::secrets::{HIDDEN, Secrets, looks_secret};
use crate::stored::digest::digest;

impl Upstream {
    /// Whether a running server can stand for both. Their rules may differ.
    pub(crate) fn is_reached_like(&self, other: &Self) -> bool {
        self.name() == other.name()
            && self.address == other.address
            && self.environment == other.environment
            && self.headers == other.headers
            && self.current_dir == other.current_dir
            && self.oauth == other.oauth
            && self.startup_timeout == other.startup_timeout
            && self.call_timeout == other.call_timeout
    }

    /// Whether it surely bars and asks about all that `other` does, and spares no further question.
    pub(crate) fn is_as_strict_as(&self, other: &Self) -> bool {
        self.rules.is_as_strict_as(&other.rules) && self.approved.iter().all(|tool| other.approved.contains(tool))
    }

    /// This server, under the restrictions of both entries.
    pub(crate) fn restricted_by(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.rules = other.rules.clone().with(self.rules.not_implied_by(&other.rules));
        both.approved.retain(|tool| other.approved.contains(tool));
        both
    }

    /// A digest of what runs, or of where requests go. It is stored, so what goes into it is fixed.
    ///
    /// Secrets are left out, so that a server with a new key is still the same server.
    pub(crate) fn identity(&self) -> String {
        let public = |pairs: &[(String, String)]| {
            let mut pairs: Vec<_> = pairs.iter().filter(|(name, _)| !looks_secret(name)).cloned().collect();
            pairs.sort();
            pairs
        };
        digest(match &self.address {
            Address::Url(url) => json!({ "url": url, "headers": public(&self.headers) }),
            Address::Command(program, arguments) => {
                let folder =
                    std::path::absolute(self.current_dir.as_deref().unwrap_or(Path::new("."))).unwrap_or_default();
                // `node server.js` is another program in each project, and `npx some-server` is the same in all.
                let is_local = |word: &Path| word.is_relative() && folder.join(word).exists();
                let has_local_file = is_local(program) || arguments.iter().map(Path::new).any(is_local);
                json!({
                    "program": program.to_string_lossy(),
                    "arguments": arguments,
                    "folder": (has_local_file || self.current_dir.is_some()).then(|| folder.to_string_lossy()),
                    "environment": public(&self.environment),
                })
            }
        })
    }

    /// How it is reached, for a user who is asked about it. Only what is marked as a secret is hidden, since whatever
    /// is hidden here is approved unseen.
    pub(crate) fn describe_launch(&self) -> Value {
        let mut secrets = Secrets::default();
        for value in &self.secrets {
            secrets.add_value(value);
        }
        let mut described = match &self.address {
            Address::Url(url) => {
                secrets.add_url_passwords(url);
                json!({ "url": secrets.hide(url) })
            }
            Address::Command(program, arguments) => {
                secrets.add_arguments(arguments);
                let arguments: Vec<String> = arguments.iter().map(|word| secrets.hide(word)).collect();
                json!({ "command": program.to_string_lossy(), "args": arguments })
            }
        };
        for (key, pairs) in [("env", &self.environment), ("headers", &self.headers)] {
            let show = |(name, value): &(String, String)| {
                (name.clone(), if looks_secret(name) { HIDDEN.into() } else { secrets.hide(value).into() })
            };
            if !pairs.is_empty() {
                described[key] = pairs.iter().map(show).collect::<Map<String, Value>>().into();
            }
        }
        if let Some(folder) = &self.current_dir {
            described["cwd"] = folder.to_string_lossy().into();
        }
        if !self.variables.is_empty() {
            described["is given the variables"] =
                self.variables.iter().map(|variable| variable.name.as_str()).collect();
        }
        if let Some(timeout) = self.call_timeout {
            described["tool_timeout_sec"] = timeout.as_secs_f64().into();
        }
        if let OAuth::On(settings) = &self.oauth {
            described["oauth"] = json!({ "clientId": settings.client_id, "scopes": settings.scopes });
        }
        described
    }

    /// What it bars, asks about and allows, for the same user.
    pub(crate) fn describe_rules(&self) -> Value {
        let mut described = self.rules.describe();
        if !self.approved.is_empty() {
            described.push(json!({ "runs without a question": self.approved }));
        }
        described.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(arguments: &[&str]) -> Upstream {
        Upstream::command("s", "npx", arguments.iter().copied())
    }

    #[test]
    fn a_new_key_leaves_a_server_the_same_and_any_other_change_does_not() {
        let with = |name: &str, value: &str| server(&["db"]).with_env(name, value).identity();
        assert_eq!(with("DB_TOKEN", "old"), with("DB_TOKEN", "new"));
        assert_ne!(with("DB_HOST", "test"), with("DB_HOST", "live"));
        assert_ne!(server(&["db"]).identity(), server(&["db", "--write"]).identity());
        assert_ne!(server(&["db"]).identity(), server(&["db"]).with_current_dir("/srv").identity());
    }

    #[test]
    fn the_user_is_shown_all_but_the_secrets() {
        let server = server(&["db", "--token", "first-s3cret"]);
        let server = server.with_env("API_KEY", "second-s3cret").with_env("NODE_OPTIONS", "--require=./hook.js");
        let expected = json!({
            "command": "npx",
            "args": ["db", "--token", "[hidden]"],
            "env": { "API_KEY": "[hidden]", "NODE_OPTIONS": "--require=./hook.js" },
        });
        assert_eq!(server.describe_launch(), expected);
    }
}
