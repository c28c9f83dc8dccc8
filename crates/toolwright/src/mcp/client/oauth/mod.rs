//! OAuth for remote servers. rmcp speaks the protocol.
//!
//! `pending_login` gets the first tokens, through a browser that comes back to `callback`. They are kept in the `store`, from
//! where each request's `login` takes them, and renews them when they are due.

mod callback;
mod https;
mod login;
mod pending_login;
mod settings;
mod store;

pub(super) use self::login::Login;
pub use self::pending_login::{PendingLogin, log_out};
pub(in crate::mcp) use self::settings::{LoginFolder, OAuth, OAuthSettings};
