//! One server's tokens in a private file, and the lock that all processes take to change them.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::mcp::client::upstream::Upstream;
use crate::private_file;
use crate::stored::digest::digest;

/// Longer than a renewal can take.
const LOCK_TIME: Duration = Duration::from_secs(90);
const LOCK_POLL: Duration = Duration::from_millis(20);
/// A token is renewed this long before it expires, or halfway through a shorter life.
const MARGIN_SECONDS: u64 = 30;

/// The stored format. A later release may add keys to it, and must read these.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) client_id: String,
    pub(super) client_secret: Option<String>,
    /// The authorization server that issued them. The refresh token goes to no other.
    pub(super) issuer: Option<String>,
    /// The server's `WWW-Authenticate` header at the login, which says where its metadata is.
    pub(super) challenge: Option<String>,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// In seconds since 1970.
    pub(super) renew_at: Option<u64>,
}

impl Tokens {
    /// `None` if rmcp was given no access token.
    pub(super) fn of(credentials: StoredCredentials) -> Option<Self> {
        let response = json!(credentials.token_response);
        let lifetime = response["expires_in"].as_u64();
        Some(Self {
            client_id: credentials.client_id,
            client_secret: None,
            issuer: credentials.issuer,
            challenge: None,
            access_token: response["access_token"].as_str()?.to_owned(),
            refresh_token: response["refresh_token"].as_str().map(String::from),
            renew_at: lifetime.map(|seconds| now().saturating_add(seconds - MARGIN_SECONDS.min(seconds / 2))),
        })
    }

    pub(super) fn to_credentials(&self) -> StoredCredentials {
        let response =
            json!({ "access_token": self.access_token, "token_type": "bearer", "refresh_token": self.refresh_token });
        StoredCredentials::new(self.client_id.clone(), serde_json::from_value(response).ok(), Vec::new(), None)
            .with_issuer(self.issuer.clone())
    }

    pub(super) fn is_due(&self) -> bool {
        self.refresh_token.is_some() && self.renew_at.is_some_and(|time| time <= now())
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &String> {
        [&self.access_token].into_iter().chain(&self.refresh_token).chain(&self.client_secret)
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[derive(Clone)]
pub(super) struct TokenFile(PathBuf);

impl TokenFile {
    pub(super) fn of(upstream: &Upstream) -> Result<Self, &'static str> {
        let folder = upstream.logins.as_ref().and_then(|logins| logins.path.as_ref());
        Ok(Self::new(folder.ok_or("there is no folder for logins; set TOOLWRIGHT_HOME")?, upstream.url()?))
    }

    /// It is named for the address, since the same name in another file may be another server.
    fn new(folder: &Path, url: &str) -> Self {
        Self(folder.join(digest(json!(url)) + ".json"))
    }

    /// A file that is damaged or cannot be read is no login, and the next one replaces it.
    pub(super) fn read(&self) -> Option<Tokens> {
        serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.0.metadata().and_then(|metadata| metadata.modified()).ok()
    }

    /// Waits for any other process that is changing the tokens. The system lets go of a process's lock if it dies.
    pub(super) async fn lock(&self) -> Result<LockedFile<'_>, String> {
        let lock = private_file::open_to_append(&self.0.with_extension("lock")).map_err(|error| self.fault(&error))?;
        let deadline = Instant::now() + LOCK_TIME;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(LockedFile { file: self, _lock: lock }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::WouldBlock) => return Err("another process keeps the login locked".into()),
                Err(TryLockError::Error(error)) => return Err(self.fault(&error)),
            }
        }
    }

    fn fault(&self, error: &io::Error) -> String {
        format!("{} cannot be written: {error}", self.0.display())
    }
}

pub(super) struct LockedFile<'a> {
    file: &'a TokenFile,
    _lock: File,
}

impl LockedFile<'_> {
    pub(super) fn write(&self, tokens: &Tokens) -> Result<(), String> {
        private_file::write(&self.file.0, json!(tokens).to_string().as_bytes()).map_err(|error| self.file.fault(&error))
    }

    pub(super) fn remove(&self) -> Result<(), String> {
        std::fs::remove_file(&self.file.0).map_err(|error| self.file.fault(&error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_keeps_opening() {
        let folder = tempfile::tempdir().unwrap();
        let stored = r#"{"client_id": "c", "client_secret": null, "issuer": "https://id.example", "challenge": null,
            "access_token": "a", "refresh_token": "r", "renew_at": 1}"#;
        std::fs::write(folder.path().join("125e35adcb63b5af4ae4c30ebdad3bb9.json"), stored).unwrap();
        let tokens = TokenFile::new(folder.path(), "https://mcp.example/mcp").read().unwrap();
        assert!(tokens.is_due());
        let again = Tokens::of(tokens.to_credentials()).unwrap();
        assert_eq!((again.access_token.as_str(), again.refresh_token.as_deref()), ("a", Some("r")));
    }
}
