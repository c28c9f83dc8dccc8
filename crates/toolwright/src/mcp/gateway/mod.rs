//! What makes the command's server a gateway, beyond serving a registry. None of it is part of the API.
//!
//! `directory` joins the servers' resources and prompts, under the names that `naming` gives, and `forward` takes a
//! request for one to its server. The `host` is the command, which has the rules and the user's files.

mod directory;
mod forward;
mod host;
mod naming;

use std::sync::Arc;

pub(super) use self::forward::Subscription;
pub use self::host::{Always, Change, Consent, Host};
use super::client::ServerSet;

/// The servers behind a gateway, and the command that runs it.
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct Gateway {
    /// They are also the source of the registry's tools.
    pub servers: Arc<ServerSet>,
    /// It has the last word on what is passed on.
    pub host: Arc<dyn Host>,
}
