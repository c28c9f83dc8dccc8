//! Reads a response whose status is no success.

use std::time::Duration;

use http::HeaderName;
use http::header::{LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::Response;
use rmcp::ErrorData;
use serde::Deserialize;

use super::redirect;
use crate::mcp::client::failure::Failure;

/// The JSON-RPC error in a body, whatever its id.
pub(super) fn error_in(body: &[u8]) -> Option<ErrorData> {
    #[derive(Deserialize)]
    struct Envelope {
        error: ErrorData,
    }
    serde_json::from_slice(body).ok().map(|Envelope { error }| error)
}

/// What the headers and the body say of the cause, and of what to do.
pub(super) fn detail(response: &Response, body: &[u8]) -> String {
    if response.status().is_redirection() {
        return redirect::explain(response.status(), response.url(), header(response, &LOCATION));
    }
    let mut notes = Vec::new();
    if let Some(wait) = header(response, &RETRY_AFTER) {
        let unit = if wait.parse::<u64>().is_ok() { " s" } else { "" };
        notes.push(format!("try again after {wait}{unit}"));
    }
    // It names the scope that a token lacks.
    notes.extend(header(response, &WWW_AUTHENTICATE).map(String::from));
    match error_in(body) {
        Some(error) => notes.push(Failure::Rpc(error).to_string()),
        None => notes.push(String::from_utf8_lossy(body).trim().to_owned()),
    }
    notes.retain(|note| !note.is_empty());
    notes.join("; ")
}

pub(super) fn retry_after(response: &Response) -> Option<Duration> {
    header(response, &RETRY_AFTER)?.parse().ok().map(Duration::from_secs)
}

pub(super) fn header<'a>(response: &'a Response, name: &HeaderName) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_detail_has_the_wait_the_scope_and_the_servers_words() {
        let response = |name, value| http::Response::builder().status(429).header(name, value).body("").unwrap().into();
        assert_eq!(detail(&response(RETRY_AFTER, "30"), b"slow down\n"), "try again after 30 s; slow down");
        assert_eq!(detail(&response(WWW_AUTHENTICATE, "Bearer scope=pay"), b""), "Bearer scope=pay");
        let body = br#"{"id":null,"error":{"code":-32000,"message":"no session"}}"#;
        assert_eq!(detail(&response(LOCATION, "/"), body), "no session (error -32000)");
    }
}
