//! What the agent and the MCP client share of HTTP: the client's settings, and the reading of errors.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response, Url};

/// An error may quote all that was sent, and must be read whole to be understood.
const MAX_ERROR_BYTES: usize = 1 << 20;

/// Reads the body of a refusal as far as it goes. A caller that stops waiting keeps what has come.
pub(crate) async fn read_error_body(response: &mut Response, body: &mut Vec<u8>) {
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
}

/// A client for one server. It follows no redirect, which would carry a key elsewhere, and repeats no request.
pub(crate) fn client_for(url: &Url) -> Result<Client, String> {
    builder_for(url).build().map_err(describe)
}

/// The settings of such a client, for a caller that has more to add.
pub(crate) fn builder_for(url: &Url) -> ClientBuilder {
    let mut builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("toolwright/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15));
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // No certificate will be checked, so the machine need have none.
            builder = builder.tls_certs_only([]);
        }
    }
    builder
}

pub(crate) const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(|host| LOOPBACK_HOSTS.contains(&host))
}

/// Parses an `http` or `https` URL. The error does not repeat it, since it may hold a secret.
pub(crate) fn parse_url(url: &str) -> Result<Url, String> {
    let url = Url::parse(url).map_err(|error| format!("the URL is not valid: {error}"))?;
    if matches!(url.scheme(), "http" | "https") {
        Ok(url)
    } else {
        Err("the URL must start with http:// or https://".into())
    }
}

/// An error with its causes, and without its URL.
pub(crate) fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}
