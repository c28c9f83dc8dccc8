//! The HTTP under rmcp's streamable transport.

mod body;
mod client;
mod redirect;
mod refusal;

pub(super) use self::client::transport;
