//! Who may reach a server over HTTP.

use std::fmt;

use http::HeaderMap;
use http::header::AUTHORIZATION;
use subtle::ConstantTimeEq;

use crate::http_client::LOOPBACK_HOSTS;

/// Who may reach a server over HTTP. By default that is only clients and pages that address it as a loopback host.
#[derive(Clone, Default)]
pub struct HttpOptions {
    token: Option<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl HttpOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses requests without `Authorization: Bearer TOKEN`. An empty token lets nobody in.
    #[must_use]
    pub fn with_bearer_token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Accepts a `Host`, such as `tools.example.com`, with any port unless one is given.
    #[must_use]
    pub fn with_allowed_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// Accepts requests from a web page's `Origin`, such as `https://app.example.com:443`.
    #[must_use]
    pub fn with_allowed_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    pub(super) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub(super) fn allowed_hosts(&self) -> Vec<String> {
        let mut hosts = self.hosts.clone();
        hosts.extend(LOOPBACK_HOSTS.map(String::from));
        hosts
    }

    pub(super) fn allowed_origins(&self) -> Vec<String> {
        let mut origins = self.origins.clone();
        for host in LOOPBACK_HOSTS {
            origins.push(format!("http://{host}:*"));
            origins.push(format!("https://{host}:*"));
        }
        origins
    }

    /// Whether the request has the token, if one is needed.
    pub(super) fn authorises(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let Some(offered) = bearer_token(headers) else { return false };
        !token.is_empty() && bool::from(offered.as_bytes().ct_eq(token.as_bytes()))
    }
}

impl fmt::Debug for HttpOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HttpOptions")
            .field("hosts", &self.hosts)
            .field("origins", &self.origins)
            .finish_non_exhaustive()
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn authorises(token: &str, header: &str) -> bool {
        let headers = HeaderMap::from_iter([(AUTHORIZATION, header.parse().unwrap())]);
        HttpOptions::new().with_bearer_token(token).authorises(&headers)
    }

    #[test]
    fn only_the_whole_token_lets_a_request_in() {
        assert!(authorises("sesame", "Bearer sesame") && authorises("sesame", "bearer sesame"));
        for header in ["Bearer sesam", "Bearer SESAME", "Basic sesame", "sesame"] {
            assert!(!authorises("sesame", header), "{header}");
        }
        assert!(!authorises("", "Bearer "));
        assert!(HttpOptions::new().authorises(&HeaderMap::new()));
    }
}
