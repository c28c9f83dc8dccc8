use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::secrets::Secrets;
use crate::tool::ToolSpec;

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
    /// Tools to leave out, by their names at the server, and the only ones to take.
    pub(in crate::mcp) excluded: Vec<String>,
    pub(in crate::mcp) included: Option<Vec<String>>,
    /// Further values to keep out of messages.
    pub(in crate::mcp) secrets: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Address {
    Command(PathBuf, Vec<String>),
    Url(String),
}

impl Upstream {
    fn new(name: String, address: Address) -> Self {
        let (environment, headers, excluded, included, secrets) = Default::default();
        Self {
            name,
            address,
            environment,
            headers,
            current_dir: None,
            startup_timeout: Duration::from_secs(30),
            call_timeout: None,
            excluded,
            included,
            secrets,
        }
    }

    /// A child process that speaks on its standard streams. No shell is involved.
    ///
    /// Of this process's environment it gets only what locates programs, the home and temporary folders, the locale,
    /// the display, proxies and certificates.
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

    pub(super) fn offers(&self, tool: &str) -> bool {
        let is_among = |names: &Vec<String>| names.iter().any(|name| name == tool);
        !is_among(&self.excluded) && self.included.as_ref().is_none_or(is_among)
    }

    /// Applies this server's settings to one of its tools, which still has its name at the server.
    pub(super) fn configure(&self, spec: ToolSpec) -> ToolSpec {
        match self.call_timeout {
            Some(timeout) => spec.with_timeout(timeout),
            None => spec,
        }
    }

    /// `text` without any value that may be a secret of this server's.
    pub(super) fn redact(&self, text: &str) -> String {
        self.all_secrets().hide(text)
    }

    pub(super) fn all_secrets(&self) -> Secrets {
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
        // A child inherits the proxy's address.
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"] {
            secrets.add_url_passwords(&std::env::var(name).unwrap_or_default());
        }
        secrets
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}
