//! `login` and `logout`.

use std::time::Duration;

use http::StatusCode;
use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};

use super::callback::{Answer, Callback, Listening};
use super::https::{refuse_plain_http, refuse_plain_provider};
use super::login::describe;
use super::settings::OAuthSettings;
use super::store::{TokenFile, Tokens};
use crate::http_client::{self, builder_for, parse_url};
use crate::mcp::client::http::{parse_headers, redirect_policy};
use crate::mcp::client::upstream::Upstream;
use crate::secrets::Secrets;

const CONSENT_TIME: Duration = Duration::from_secs(600);
const PROBING_TIME: Duration = Duration::from_secs(30);
const MAX_MESSAGE_BYTES: usize = 1_500;

/// A login that waits for the user to visit its [`address`](Self::address).
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct PendingLogin {
    /// Where the user consents.
    pub address: String,
    manager: AuthorizationManager,
    store: InMemoryCredentialStore,
    client_secret: Option<String>,
    challenge: Option<String>,
    listening: Listening,
    file: TokenFile,
    secrets: Secrets,
}

impl PendingLogin {
    /// Finds the server's provider, and registers with it.
    ///
    /// # Errors
    ///
    /// With the cause, which holds no secret.
    pub async fn begin(upstream: &Upstream) -> Result<Self, String> {
        Self::try_begin(upstream).await.map_err(|cause| discreet(&upstream.all_secrets(), &cause))
    }

    async fn try_begin(upstream: &Upstream) -> Result<Self, String> {
        let url = parse_url(upstream.login_url()?)?;
        refuse_plain_http(&url, "its address")?;
        let file = TokenFile::of(upstream)?;
        // A folder that cannot be written is better found before the user has consented.
        drop(file.lock().await?);

        let challenge = challenge_of(&url, upstream).await?;
        let store = InMemoryCredentialStore::new();
        let mut manager = AuthorizationManager::new(url).await.map_err(describe)?;
        manager.set_credential_store(store.clone());
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await.map_err(describe)?;
        if challenge.is_none() && !found.source.is_discovered() {
            return Err("it does not ask for a login".into());
        }
        refuse_plain_provider(&found.metadata)?;
        manager.set_metadata(found.metadata);

        let settings = upstream.oauth.settings();
        let callback = Callback::bind(settings.redirect_uri.as_deref()).await?;
        let mut scopes = settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = register(&mut manager, &settings, &callback.redirect_uri, &scopes).await?;
        let address = manager.get_authorization_url(&scopes).await.map_err(describe)?;
        let state =
            parse_url(&address)?.query_pairs().filter(|(name, _)| name == "state").last().map(|pair| pair.1.into());
        let listening = callback.listen(state.ok_or("the address of the login has no state")?);

        let mut secrets = upstream.all_secrets();
        secrets.add_password(client.client_secret.as_deref().unwrap_or_default());
        Ok(Self { address, manager, store, client_secret: client.client_secret, challenge, listening, file, secrets })
    }

    /// Waits for the browser to come back, and stores the tokens.
    ///
    /// # Errors
    ///
    /// With the cause, which holds no secret. An earlier login is then kept.
    pub async fn finish(mut self) -> Result<(), String> {
        let Ok(Some(answer)) = tokio::time::timeout(CONSENT_TIME, self.listening.answers.recv()).await else {
            return Err(format!("the browser did not come back within {} minutes", CONSENT_TIME.as_secs() / 60));
        };
        self.secrets.add_password(answer.get("code").map_or("", String::as_str));
        self.redeem(&answer).await.map_err(|cause| discreet(&self.secrets, &cause))
    }

    async fn redeem(&self, answer: &Answer) -> Result<(), String> {
        let field = |name: &str| answer.get(name).map(String::as_str);
        let (Some(code), Some(state)) = (field("code"), field("state")) else {
            let reasons: Vec<&str> = ["error", "error_description"].into_iter().filter_map(field).collect();
            return Err(format!("the provider refused: {}", reasons.join(": ")));
        };
        self.manager.exchange_code_for_token_with_issuer(code, state, field("iss")).await.map_err(describe)?;
        let tokens = self.store.load().await.map_err(describe)?.and_then(Tokens::of);
        let tokens = tokens.ok_or("the provider gave no token")?;
        let tokens = Tokens { client_secret: self.client_secret.clone(), challenge: self.challenge.clone(), ..tokens };
        self.file.lock().await?.write(&tokens)
    }
}

/// Forgets a server's tokens, and says whether there were any.
///
/// # Errors
///
/// If the server cannot have a login, or its file cannot be removed.
pub async fn log_out(upstream: &Upstream) -> Result<bool, String> {
    let file = TokenFile::of(upstream)?;
    if file.modified().is_none() {
        return Ok(false);
    }
    // Under the lock, so that a renewal does not bring them back.
    file.lock().await?.remove()?;
    Ok(true)
}

/// What the server says to a request without a token, if it refuses one. Some say it only to a POST.
async fn challenge_of(url: &Url, upstream: &Upstream) -> Result<Option<String>, String> {
    let client = builder_for(url).redirect(redirect_policy()).timeout(PROBING_TIME).build();
    let request = client
        .map_err(http_client::describe)?
        .post(url.clone())
        .headers(parse_headers(&upstream.headers)?.into_iter().collect())
        .header(ACCEPT, "application/json, text/event-stream")
        .header(CONTENT_TYPE, "application/json")
        .body(r#"{"jsonrpc": "2.0", "id": 0, "method": "ping"}"#);
    let response = request.send().await.map_err(http_client::describe)?;
    let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
    Ok((response.status() == StatusCode::UNAUTHORIZED).then(|| challenge.unwrap_or_default().to_owned()))
}

async fn register(
    manager: &mut AuthorizationManager,
    settings: &OAuthSettings,
    redirect_uri: &str,
    scopes: &[&str],
) -> Result<OAuthClientConfig, String> {
    let Some(client_id) = &settings.client_id else {
        return manager.register_client("Toolwright", redirect_uri, scopes).await.map_err(|error| match error {
            AuthError::RegistrationFailed(cause) => format!(
                "its provider did not register Toolwright ({cause}). Register a client there, and add \
                 \"oauth\": {{\"clientId\": …, \"callbackPort\": …}} to the server's entry"
            ),
            other => describe(other),
        });
    };
    let mut client = OAuthClientConfig::new(client_id, redirect_uri);
    client.client_secret = settings.client_secret.clone();
    manager.configure_client(client.clone()).map_err(describe)?;
    Ok(client)
}

fn discreet(secrets: &Secrets, cause: &str) -> String {
    secrets.hide_within(cause, MAX_MESSAGE_BYTES)
}
