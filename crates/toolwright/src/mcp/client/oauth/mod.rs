//! OAuth for remote servers. rmcp speaks the protocol.
//!
//! `sign_in` gets the first tokens, through a browser that comes back to `callback`. They are kept in the `store`, from
//! where each request's `login` takes them, and renews them when they are due.

mod callback;
mod https;
mod login;
mod settings;
mod sign_in;
mod store;

pub(super) use self::login::Login;
pub(in crate::mcp) use self::settings::{LoginFolder, OAuth, OAuthSettings};
pub use self::sign_in::{SignIn, sign_out};
