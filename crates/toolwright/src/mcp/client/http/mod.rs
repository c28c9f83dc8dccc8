//! The HTTP under rmcp's streamable transport.

mod body;
mod client;
mod redirect;
mod refusal;

pub(super) use self::client::{parse_headers, transport};
pub(super) use self::redirect::policy as redirect_policy;
