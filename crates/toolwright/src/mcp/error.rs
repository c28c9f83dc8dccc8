//! The error of this module.

use std::fmt;

/// A configuration that cannot be read, or a server that cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpError(pub(super) String);

impl fmt::Display for McpError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for McpError {}
