//! Tokens travel only over HTTPS, or on loopback.

use reqwest::Url;
use rmcp::transport::auth::AuthorizationMetadata;

use crate::http_client::{is_loopback, parse_url};

pub(super) fn refuse_plain_http(url: &Url, what: &str) -> Result<(), String> {
    if url.scheme() == "https" || is_loopback(url) {
        return Ok(());
    }
    Err(format!("{what} does not start with https://, so others could read the tokens"))
}

pub(super) fn refuse_plain_provider(provider: &AuthorizationMetadata) -> Result<(), String> {
    for endpoint in [&provider.authorization_endpoint, &provider.token_endpoint] {
        refuse_plain_http(&parse_url(endpoint)?, "its provider's address")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_needs_https_unless_it_is_on_loopback() {
        for (origin, is_accepted) in
            [("https://example.com", true), ("http://127.0.0.1:1", true), ("http://example.com", false)]
        {
            let mut provider = AuthorizationMetadata::default();
            provider.authorization_endpoint = "https://example.com/consent".into();
            provider.token_endpoint = format!("{origin}/token");
            assert_eq!(refuse_plain_provider(&provider).is_ok(), is_accepted, "{origin}");
        }
    }
}
