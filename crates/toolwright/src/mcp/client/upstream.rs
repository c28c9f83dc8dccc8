//! How to reach one server, and what its configuration says about its tools.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::oauth::{Login, LoginFolder, OAuth};
use super::source::meaningful_part;
use crate::mcp::tool_rules::{ToolRules, Verdict};
use crate::secrets::{Secrets, looks_secret};
use crate::tool::{Tier, ToolSpec};

/// A child inherits these, and the address in them may hold a password.
const PROXY_VARIABLES: [&str; 6] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

/// How to reach one MCP server. Its tools are registered as `NAME_TOOL`.
#[derive(Clone)]
pub struct Upstream {
    name: String,
    pub(super) address: Address,
    pub(super) environment: Vec<(String, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) current_dir: Option<PathBuf>,
    pub(super) startup_timeout: Duration,
    /// How long each of its tools may take, in place of the registry's default.
    pub(in crate::mcp) call_timeout: Option<Duration>,
    pub(in crate::mcp) rules: ToolRules,
    /// The tools that its entry says need no question, by their names at the server. Only the command acts on this.
    pub(crate) approved: Vec<String>,
    /// Further values to keep out of messages.
    pub(in crate::mcp) secrets: Vec<String>,
    /// The variables of this process that went into its entry.
    pub(in crate::mcp) variables: Vec<Variable>,
    pub(in crate::mcp) oauth: OAuth,
    pub(super) logins: Option<LoginFolder>,
    /// It is told that it may ask the user, and is listened to about its resources and prompts.
    pub(crate) is_behind_gateway: bool,
    /// If present, the only definitions that are registered, by their names at the server.
    pub(crate) trusted: Option<Arc<BTreeMap<String, Value>>>,
}

#[derive(Clone)]
pub(in crate::mcp) struct Variable {
    pub(in crate::mcp) name: String,
    pub(in crate::mcp) value: String,
    /// How the file asks its client for the value, such as `${env:NAME}`.
    pub(in crate::mcp) placeholder: String,
}

#[derive(Clone, PartialEq)]
pub(super) enum Address {
    Command(PathBuf, Vec<String>),
    Url(String),
}

impl Upstream {
    pub(in crate::mcp) const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

    fn new(name: String, address: Address) -> Self {
        Self {
            name,
            address,
            environment: Vec::new(),
            headers: Vec::new(),
            current_dir: None,
            startup_timeout: Self::DEFAULT_STARTUP_TIMEOUT,
            call_timeout: None,
            rules: ToolRules::default(),
            approved: Vec::new(),
            secrets: Vec::new(),
            variables: Vec::new(),
            oauth: OAuth::default(),
            logins: None,
            is_behind_gateway: false,
            trusted: None,
        }
    }

    /// A child process that speaks on its standard streams. No shell is involved.
    ///
    /// Of this process's environment it gets only what locates programs, the home and temporary folders, the user's
    /// name, shell and terminal, the locale, the display, proxies and certificates.
    pub fn command(
        name: impl Into<String>,
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self::new(name.into(), Address::Command(program.into(), arguments.into_iter().map(Into::into).collect()))
    }

    /// A server that speaks streamable HTTP.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Address::Url(url.into()))
    }

    /// Sets a variable for a child process.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Sets a child process's working folder.
    #[must_use]
    pub fn with_current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.current_dir = Some(folder.into());
        self
    }

    /// Adds a header to every HTTP request.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets how long the server may take to start and list its tools. 30 seconds by default.
    #[must_use]
    pub fn with_startup_timeout(mut self, timeout: Duration) -> Self {
        self.startup_timeout = timeout;
        self
    }

    /// The name that its tools' names start with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What its rules say of a tool, by its name at the server. Ask about every tool that the server lists, so that
    /// [`unmatched_rules`](Self::unmatched_rules) is right.
    pub(super) fn verdict(&self, tool: &str) -> Verdict {
        self.rules.verdict(&self.name, tool)
    }

    pub(super) fn trusts(&self, tool: &str, definition: &Value) -> bool {
        self.trusted.as_ref().is_none_or(|trusted| trusted.get(tool) == Some(&meaningful_part(definition)))
    }

    pub(super) fn url(&self) -> Result<&str, &'static str> {
        match &self.address {
            Address::Url(url) => Ok(url),
            Address::Command(..) => Err("it is a local program, and only a remote server has a login"),
        }
    }

    /// The address that its login belongs to, or why it has none.
    pub(super) fn login_url(&self) -> Result<&str, &'static str> {
        if self.oauth == OAuth::Off {
            return Err("its entry switches OAuth off");
        }
        if self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            return Err("its entry has a token of its own; take that out to log in instead");
        }
        self.url()
    }

    /// What to do about a 401.
    pub(super) fn advice_on_refusal(&self) -> String {
        match &self.logins {
            Some(logins) if self.login_url().is_ok() => {
                format!("it needs a login. The user can run: {}", logins.command)
            }
            _ => "it refused authorization; it needs a valid token under \"headers\"".into(),
        }
    }

    /// Applies this server's settings to one of its tools, which still has its name at the server.
    pub(super) fn configure(&self, mut spec: ToolSpec) -> ToolSpec {
        let must_ask = match self.verdict(spec.name()) {
            Verdict::Offer => false,
            Verdict::AskIfWrite => spec.has_effects(),
            Verdict::Ask | Verdict::Bar => true,
        };
        if must_ask {
            spec = spec.with_tier(Tier::Confirm);
        }
        match self.call_timeout {
            Some(timeout) => spec.with_timeout(timeout),
            None => spec,
        }
    }

    pub(crate) fn all_secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for (_, value) in self.environment.iter().chain(&self.headers) {
            secrets.add_value(value);
        }
        for value in &self.secrets {
            secrets.add_value(value);
        }
        match &self.address {
            Address::Url(url) => secrets.add_url(url),
            Address::Command(program, arguments) => {
                // A whole command line is often written where only the program belongs.
                let words: Vec<String> = program.to_string_lossy().split(' ').map(String::from).collect();
                secrets.add_arguments(&words);
                secrets.add_arguments(arguments);
            }
        }
        // So is a whole header, where only its name belongs.
        for (_, value) in self.headers.iter().filter_map(|(name, _)| name.split_once(':')) {
            secrets.add_value(value.trim());
        }
        secrets.add_password(&self.oauth.settings().client_secret.unwrap_or_default());
        for name in PROXY_VARIABLES {
            secrets.add_url_passwords(&std::env::var(name).unwrap_or_default());
        }
        secrets
    }
}

/// What the command reads and sets through `cli_support`.
#[cfg_attr(not(feature = "python"), allow(dead_code))]
impl Upstream {
    /// A warning for each name in its configuration that matches none of the tools that the server has listed.
    pub(crate) fn unmatched_rules(&self) -> Vec<String> {
        self.rules.unmatched()
    }

    pub(crate) fn restricting_keys(&self) -> Vec<&str> {
        self.rules.keys().collect()
    }

    pub(crate) fn with_call_timeout(mut self, timeout: Duration) -> Self {
        self.call_timeout = Some(timeout);
        self
    }

    pub(crate) fn with_logins(mut self, folder: Option<PathBuf>, command: String) -> Self {
        self.logins = Some(LoginFolder { path: folder, command });
        self
    }

    /// Its secrets, but for the variables that plainly name a file or a folder. A history would be unreadable without those.
    pub(crate) fn secrets_but_paths(&self) -> Secrets {
        let mut upstream = self.clone();
        upstream.environment.retain(|(name, value)| {
            looks_secret(name) || !Path::new(value).is_absolute() || !Path::new(value).exists()
        });
        upstream.all_secrets()
    }

    /// The tokens of its login, as they are stored now.
    pub(crate) fn stored_tokens(&self) -> Vec<String> {
        Login::of(self, &Arc::default()).map(|login| login.stored_secrets()).unwrap_or_default()
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mcp::tool_rules::{Naming, RuleList};

    #[test]
    fn a_rule_raises_a_tier_and_never_lowers_one() {
        for (verdict, of_read, of_write) in [
            (Verdict::Offer, Tier::Observe, Tier::Act),
            (Verdict::AskIfWrite, Tier::Observe, Tier::Confirm),
            (Verdict::Ask, Tier::Confirm, Tier::Confirm),
        ] {
            let mut upstream = Upstream::http("s", "http://localhost/");
            upstream.rules.add(RuleList::new("key", Naming::Own, verdict));
            let configured = |tier| upstream.configure(ToolSpec::new("t", "", json!({})).with_tier(tier)).tier();
            assert_eq!((configured(Tier::Observe), configured(Tier::Act)), (of_read, of_write));
        }
    }

    #[test]
    fn variables_headers_and_flags_are_redacted() {
        let upstream = Upstream::command("s", "server --token first-s3cret", ["--api-key", "second-s3cret"])
            .with_env("KEY", "third-s3cret")
            .with_header("X-Key: fourth-s3cret", "");
        let redacted = upstream.all_secrets().hide("first-s3cret second-s3cret third-s3cret fourth-s3cret");
        assert_eq!(redacted, "[hidden] [hidden] [hidden] [hidden]");
    }
}
