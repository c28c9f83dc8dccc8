//! Gives each request its token, and renews the token so that no two processes spend the same refresh token.

use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use tokio_util::task::TaskTracker;

use super::https::refuse_plain_provider;
use super::store::{TokenFile, Tokens};
use crate::mcp::client::upstream::Upstream;
use crate::secrets::Secrets;

/// How often a server that is down looks for a new login.
const LOGIN_POLL: Duration = Duration::from_millis(500);
/// How long stopping waits for a renewal, whose new refresh token would otherwise be lost.
const SETTLING_TIME: Duration = Duration::from_secs(10);

/// The file is read for each request, so a login, a renewal or a logout in any process counts at once.
#[derive(Clone)]
pub(in crate::mcp::client) struct Login {
    url: String,
    file: TokenFile,
    secrets: Arc<Secrets>,
    renewals: TaskTracker,
}

impl Login {
    /// `None` for a server that cannot have one.
    pub(in crate::mcp::client) fn of(upstream: &Upstream, secrets: &Arc<Secrets>) -> Option<Self> {
        let url = upstream.login_url().ok()?;
        let file = TokenFile::of(upstream).ok()?;
        Some(Self { url: url.to_owned(), file, secrets: secrets.clone(), renewals: TaskTracker::new() })
    }

    /// The token to send. `None` if nobody has logged in.
    pub(in crate::mcp::client) async fn token(&self) -> Option<String> {
        let tokens = self.read()?;
        if !tokens.is_due() {
            return Some(tokens.access_token);
        }
        // The old token may still serve. If it is refused, the next try at a renewal gives the reason.
        let renewed = self.token_after(&tokens.access_token).await;
        renewed.ok().flatten().or(Some(tokens.access_token))
    }

    /// A newer token than `stale`. `None` if the login has ended.
    pub(in crate::mcp::client) async fn token_after(&self, stale: &str) -> Result<Option<String>, String> {
        let (login, stale) = (self.clone(), stale.to_owned());
        // It is a task of its own, because a refresh token is spent even if the call that needed it has left.
        let renewal = self.renewals.spawn(async move { login.renew(&stale).await });
        let renewed = renewal.await.unwrap_or_else(|error| Err(error.to_string()));
        renewed.map_err(|cause| self.secrets.hide(&format!("its login could not be renewed: {cause}")))
    }

    /// Waits until some process has changed the tokens.
    pub(in crate::mcp::client) async fn changed(&self) {
        let modified = self.file.modified();
        while self.file.modified() == modified {
            tokio::time::sleep(LOGIN_POLL).await;
        }
    }

    pub(in crate::mcp::client) async fn settle(&self) {
        self.renewals.close();
        let _ = tokio::time::timeout(SETTLING_TIME, self.renewals.wait()).await;
    }

    pub(in crate::mcp::client) fn stored_secrets(&self) -> Vec<String> {
        self.file.read().map(|tokens| tokens.secrets().cloned().collect()).unwrap_or_default()
    }

    fn read(&self) -> Option<Tokens> {
        self.file.read().inspect(|tokens| self.keep_secret(tokens))
    }

    fn keep_secret(&self, tokens: &Tokens) {
        for secret in tokens.secrets() {
            self.secrets.learn(secret);
        }
    }

    async fn renew(&self, stale: &str) -> Result<Option<String>, String> {
        let locked = self.file.lock().await?;
        let Some(tokens) = self.read() else { return Ok(None) };
        // Another call or process has renewed it meanwhile.
        if tokens.access_token != stale {
            return Ok(Some(tokens.access_token));
        }
        if tokens.refresh_token.is_none() {
            return Ok(None);
        }
        match self.refresh(&tokens).await {
            Ok(renewed) => {
                self.keep_secret(&renewed);
                locked.write(&renewed)?;
                Ok(Some(renewed.access_token))
            }
            Err(AuthError::TokenRefreshRejected(_)) => {
                locked.write(&Tokens { refresh_token: None, ..tokens })?;
                Ok(None)
            }
            Err(AuthError::AuthorizationRequired) => Ok(None),
            Err(error) => Err(describe(error)),
        }
    }

    async fn refresh(&self, old: &Tokens) -> Result<Tokens, AuthError> {
        let store = InMemoryCredentialStore::new();
        store.save(old.to_credentials()).await?;
        let mut manager = AuthorizationManager::new(&self.url).await?;
        manager.set_credential_store(store.clone());
        // The provider is looked up anew, and may have changed since the login.
        let provider = manager.resolve_metadata_from_challenge(old.challenge.as_deref()).await?.metadata;
        refuse_plain_provider(&provider).map_err(AuthError::MetadataError)?;
        manager.set_metadata(provider);
        let mut client = OAuthClientConfig::new(&old.client_id, &self.url);
        client.client_secret = old.client_secret.clone();
        manager.configure_client(client)?;
        manager.refresh_token().await?;

        let renewed = store.load().await?.and_then(Tokens::of).ok_or(AuthError::AuthorizationRequired)?;
        Ok(Tokens { client_secret: old.client_secret.clone(), challenge: old.challenge.clone(), ..renewed })
    }
}

/// An error with its causes. It may quote a server, so its secrets must be hidden before it is shown.
pub(super) fn describe(error: AuthError) -> String {
    format!("{:#}", anyhow::Error::new(error))
}
