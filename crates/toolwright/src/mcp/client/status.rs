//! What a host is told of one server.

/// How one server is. Its messages hold none of its secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerStatus {
    name: String,
    pub(super) is_starting: bool,
    pub(super) error: Option<String>,
    pub(super) tools: Vec<String>,
    pub(super) refused: Vec<String>,
}

impl ServerStatus {
    pub(super) fn starting(name: &str) -> Self {
        Self { name: name.to_owned(), is_starting: true, error: None, tools: Vec::new(), refused: Vec::new() }
    }

    /// The server's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its first start has neither succeeded nor failed yet.
    pub fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Why it is down, if it is.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    /// The names of its tools in the registry.
    pub fn tools(&self) -> &[String] {
        &self.tools
    }

    /// For each tool of its that could not be registered, why.
    pub fn refused(&self) -> &[String] {
        &self.refused
    }
}
