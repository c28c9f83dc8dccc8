//! A registry, served to MCP clients.
//!
//! `stream` and `http` bring requests to the `handler`. Its `calls` go to the registry, through `asking` if the client can
//! put a `question` to its user, and are answered with what `export` makes of the result. A gateway's other questions,
//! its servers' among them, are `inquiries`.

mod asking;
mod builder;
mod calls;
mod changes;
mod export;
mod handler;
mod http;
mod inquiries;
mod progress;
mod question;
mod stream;

pub use self::builder::McpServer;
pub use self::http::{HttpOptions, McpBody, McpService};
