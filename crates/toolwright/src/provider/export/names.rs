//! How each provider wants the names of tools and the keys of arguments spelt.

use crate::provider::api::Api;
use crate::spelling::identifier;

pub(super) const MAX_NAME_BYTES: usize = 64;

/// The nearest name that the API takes.
pub(in crate::provider) fn fit_name(api: Api, name: &str) -> String {
    let mut fitted = with_allowed_characters(api, name);
    fitted.truncate(MAX_NAME_BYTES);
    fitted
}

pub(super) fn with_allowed_characters(api: Api, name: &str) -> String {
    match api {
        Api::Gemini => identifier(name, ".:-"),
        _ => restricted(name, "-"),
    }
}

/// `None` where any key is taken.
pub(super) fn key_rule(api: Api) -> Option<fn(&str) -> String> {
    match api {
        Api::Anthropic => Some(|key| restricted(key, ".-")),
        Api::Gemini => Some(|key| identifier(key, "")),
        Api::Chat | Api::Responses | Api::Local => None,
    }
}

/// Like an identifier, but free to start with any of its characters.
pub(in crate::provider) fn restricted(name: &str, extra: &str) -> String {
    let spelt = identifier(&format!("_{name}"), extra);
    if name.is_empty() { spelt } else { spelt[1..].to_owned() }
}
