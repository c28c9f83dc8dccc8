//! Other servers' tools in a registry.
//!
//! `clients` starts a `supervisor` for each `server`. That opens a `connection`, through `handshake`, and keeps the
//! server's `catalog` of `remote` tools in the registry. A `call` goes out over the connection, and comes back as a
//! result to `import` or as a `failure`, which alone says whether the call ran.

mod call;
mod catalog;
mod clients;
mod connection;
mod failure;
mod handshake;
mod http;
mod import;
mod listener;
mod listing;
mod pacing;
mod process;
mod remote;
mod replies;
mod server;
mod status;
mod supervisor;
mod upstream;
mod writes;

pub use self::clients::McpClients;
pub use self::status::ServerStatus;
pub use self::upstream::Upstream;
