//! Other servers' tools in a registry.
//!
//! A `set` starts a `supervisor` for each `server`. That opens a `connection`, through `handshake`, and keeps the
//! server's `catalog` of `remote` tools in the registry. A `call` goes out over the connection, and comes back as a
//! result to `import` or as a `failure`, which alone says whether the call ran.
//!
//! Only the command uses the rest: `oauth`, `comparing` and `describing` for a changed configuration, and `offers`, `watched`
//! and `forwarding` for resources and prompts.

mod call;
mod catalog;
mod clients;
mod comparing;
mod connection;
mod describing;
mod failure;
mod form;
mod forwarding;
mod handshake;
mod http;
mod import;
mod listener;
mod listing;
mod oauth;
mod offers;
mod pacing;
mod process;
mod remote;
mod replies;
mod server;
mod set;
mod source;
mod status;
mod subscribing;
mod supervisor;
mod upstream;
mod watched;
mod writes;

pub use self::clients::McpClients;
pub(super) use self::import::RESERVED_META;
pub(super) use self::oauth::{OAuth, OAuthSettings};
pub use self::oauth::{PendingLogin, log_out};
pub(super) use self::offers::{Notice, OfferKind};
pub(super) use self::server::Server;
pub use self::set::{ServerReport, ServerSet};
pub use self::source::Source;
pub use self::status::ServerStatus;
pub use self::upstream::Upstream;
pub(super) use self::upstream::Variable;
pub(super) use self::watched::Watch;
