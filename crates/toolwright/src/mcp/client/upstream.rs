use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// Shorter values are flags and numbers, and hiding them would garble messages.
const MIN_SECRET_BYTES: usize = 6;

/// How to reach one MCP server. Its tools are registered as `NAME_TOOL`.
#[derive(Clone)]
pub struct Upstream {
    name: String,
    pub(super) address: Address,
    pub(super) environment: Vec<(String, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) current_dir: Option<PathBuf>,
    pub(super) startup_timeout: Duration,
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

    /// `text` without any value that may be a secret of this server's.
    pub(super) fn redact(&self, text: &str) -> String {
        let values = self.environment.iter().chain(&self.headers).map(|(_, value)| value.as_str());
        let mut secrets: Vec<&str> =
            values.flat_map(|value| [value, value.rsplit(' ').next().unwrap_or(value)]).collect();
        secrets.extend(self.secrets.iter().map(String::as_str));
        let is_telling = |flag: &str| {
            ["key", "token", "secret", "pass", "auth"].iter().any(|word| flag.to_lowercase().contains(word))
        };
        match &self.address {
            Address::Url(url) => secrets
                .extend(url.split(['?', '&']).skip(1).filter_map(|pair| pair.split('=').nth(1)).chain([url.as_str()])),
            Address::Command(_, words) => {
                secrets.extend(
                    words
                        .windows(2)
                        .filter(|pair| pair[0].starts_with('-') && is_telling(&pair[0]))
                        .map(|pair| pair[1].as_str()),
                );
                secrets.extend(
                    words
                        .iter()
                        .filter_map(|word| word.split_once('='))
                        .filter(|(flag, _)| is_telling(flag))
                        .map(|(_, value)| value),
                );
                let headers = words.iter().filter_map(|word| word.split_once(':')).filter(|(name, _)| is_telling(name));
                secrets.extend(headers.filter_map(|(_, value)| value.rsplit(' ').next()));
                secrets.extend(words.iter().filter_map(|word| Some(word.split_once("://")?.1.rsplit_once('@')?.0)));
            }
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}
