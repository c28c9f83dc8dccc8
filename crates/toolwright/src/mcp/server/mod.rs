//! A registry, served to MCP clients.
//!
//! `stream` and `http` bring requests to the `handler`. That calls the registry, through `asking` if the client can put
//! a `question` to its user, and answers with what `export` makes of the result.

mod asking;
mod builder;
mod changes;
mod export;
mod handler;
mod http;
mod progress;
mod question;
mod stream;

pub use self::builder::McpServer;
pub use self::http::{HttpOptions, McpBody, McpService};
