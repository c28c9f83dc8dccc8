//! The Model Context Protocol, both ways. Feature `mcp`.
//!
//! [`McpServer`] serves a registry over stdio or streamable HTTP. [`McpClients`] brings other servers' tools into
//! one. Both speak revision 2026-07-28 and the earlier ones that begin with a handshake.
//!
//! ```no_run
//! use toolwright::mcp::{McpClients, McpConfig, McpServer};
//! use toolwright::prelude::*;
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let registry = ToolRegistry::new();
//! let clients = McpClients::start(McpConfig::read("mcp.json")?.into_servers(), &registry);
//! clients.ready().await;
//!
//! let read_only = registry.filtered(|spec| spec.tier() == Tier::Observe);
//! McpServer::new(read_only).serve_stdio(ToolContext::new(())).await?;
//! clients.shutdown().await;
//! # Ok(()) }
//! ```

mod backlog;
pub(crate) mod client;
pub(crate) mod config;
mod error;
pub(crate) mod gateway;
mod lines;
pub(crate) mod masking;
mod server;
mod tool_rules;
mod unreadable;
mod user;

pub use self::client::{McpClients, ServerStatus, Upstream};
pub use self::config::McpConfig;
pub use self::error::McpError;
pub use self::server::{HttpOptions, McpBody, McpServer, McpService};
