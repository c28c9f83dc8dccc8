//! One request to the model, tried again where that may help. No tool runs here, so no retry can run one twice.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Response, Url};
use serde_json::Value;

use super::event::{Event, Listener};
use super::model::Model;
use crate::http_client::{client_for, describe};
use crate::provider::{Finish, Offer, ProviderError, Reply};
use crate::secrets::Secrets;
use crate::text::clip;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LAST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that asks for a longer wait is taken to have refused.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const MAX_ERROR_BYTES: usize = 16 << 10;

pub(super) struct Endpoint {
    pub(super) model: Model,
    system_prompt: Option<String>,
    client: Client,
    url: Url,
    headers: HeaderMap,
    secrets: Secrets,
}

struct Failure {
    message: String,
    is_transient: bool,
    retry_after: Option<Duration>,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self { is_transient: !error.is_builder(), message: describe(error), retry_after: None }
    }
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        Self { message: error.to_string(), is_transient: error.is_transient(), retry_after: None }
    }
}

impl Endpoint {
    pub(super) fn new(model: Model, system_prompt: Option<String>) -> Result<Self, String> {
        let url = model.url()?;
        let key = model.key(&url)?;
        let mut headers = HeaderMap::new();
        for (name, value) in model.headers(key.as_deref()) {
            let mut value =
                HeaderValue::try_from(value).map_err(|_| "the key has a character that HTTP does not allow")?;
            value.set_sensitive(true);
            headers.insert(HeaderName::from_static(name), value);
        }
        let secrets = model.secrets(key.as_deref());
        Ok(Self { model, system_prompt, client: client_for(&url)?, url, headers, secrets })
    }

    pub(super) async fn ask(&self, offer: &Offer, history: &[Value], listener: &Listener) -> Result<Reply, String> {
        let body =
            Value::from(self.model.body(self.system_prompt.as_deref(), history, offer.definitions())).to_string();
        let (mut backoff, mut retries) = (FIRST_BACKOFF, 0);
        loop {
            let failure = match self.attempt(offer, body.clone(), listener).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            // Some servers quote the request that they refuse.
            let message = clip(&self.secrets.hide(&failure.message), 1_500).into_owned();
            let jitter = 1.0 + (RandomState::new().hash_one(retries) % 256) as f64 / 1024.0;
            let wait = failure.retry_after.unwrap_or(backoff.mul_f64(jitter));
            if !failure.is_transient || retries == self.model.max_retries || wait > MAX_RETRY_AFTER {
                return Err(message);
            }
            listener(Event::Retry { reason: &message, wait });
            tokio::time::sleep(wait).await;
            (backoff, retries) = ((backoff * 2).min(LAST_BACKOFF), retries + 1);
        }
    }

    async fn attempt(&self, offer: &Offer, body: String, listener: &Listener) -> Result<Reply, Failure> {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).timeout(self.model.timeout);
        let mut response = request.body(body).send().await?;
        if !response.status().is_success() {
            return Err(refusal(response).await);
        }
        let (mut stream, mut told) = (offer.read_stream(), 0);
        let tell = |text: &str| {
            if !text.is_empty() {
                listener(Event::Text(text));
            }
            text.len()
        };
        while let Some(bytes) = response.chunk().await? {
            told += tell(stream.feed(&bytes)?);
        }
        let reply = stream.finish()?;
        if reply.finish() == Finish::Interrupted {
            return Err(Failure {
                message: "the stream ended before the reply did".into(),
                is_transient: true,
                retry_after: None,
            });
        }
        tell(reply.text().get(told..).unwrap_or_default());
        Ok(reply)
    }
}

async fn refusal(mut response: Response) -> Failure {
    let (status, mut body) = (response.status(), Vec::new());
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(|value| {
        match value.parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => {
                Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
            }
        }
    });
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(bytes)) = response.chunk().await
    {
        body.extend_from_slice(&bytes);
    }
    let stated = serde_json::from_slice::<Value>(&body)
        .ok()
        .and_then(|body| body["error"]["message"].as_str().map(String::from));
    let message = format!(
        "the server answered {status}: {}",
        stated.unwrap_or_else(|| String::from_utf8_lossy(&body).trim().into())
    );
    Failure { message, is_transient: status.is_server_error() || matches!(status.as_u16(), 408 | 429), retry_after }
}
