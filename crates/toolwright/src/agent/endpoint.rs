//! Gets one reply from the model, trying again where that may help. No tool runs here, so no retry can run one twice.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use reqwest::{Client, Response};
use serde_json::Value;

use super::address::Address;
use super::event::{Event, Listener};
use super::model::Model;
use super::request::{self, Conversation};
use super::retry::{Failure, Retries};
use super::scripted::ScriptedReplies;
use crate::http_client::{client_for, read_error_body};
use crate::provider::{Finish, Offer, Reply, ReplySoFar, ReplyStream};
use crate::secrets::Secrets;

const MAX_MESSAGE_BYTES: usize = 1500;
/// How often Gemini is asked for more of one reply. After that, the reply counts as cut off.
const MAX_CONTINUATIONS: usize = 8;

/// Where an agent's replies come from.
pub(super) enum Endpoint {
    Server(Box<Server>),
    Scripted(Arc<ScriptedReplies>),
}

impl Endpoint {
    pub(super) fn new(model: Model, system_prompt: Option<String>) -> Result<Self, String> {
        match model.script {
            Some(script) => Ok(Self::Scripted(script)),
            None => Ok(Self::Server(Box::new(Server::new(model, system_prompt)?))),
        }
    }

    pub(super) async fn ask(&self, offer: &Offer, history: &[Value], listener: &Listener) -> Result<Reply, String> {
        match self {
            Self::Server(server) => server.ask(offer, history, listener).await,
            Self::Scripted(script) => script.next_reply(offer, listener),
        }
    }
}

pub(super) struct Server {
    model: Model,
    system_prompt: Option<String>,
    address: Address,
    client: Client,
    headers: HeaderMap,
    secrets: Secrets,
}

impl Server {
    fn new(model: Model, system_prompt: Option<String>) -> Result<Self, String> {
        let address = Address::of(&model)?;
        let key = address.key(&model)?;
        let mut headers = request::headers(model.provider.api, &address, key.as_deref())?;
        request::add_headers(&mut headers, &model.headers)?;
        let client = client_for(&address.url)?;

        let mut secrets = Secrets::default();
        secrets.add_password(key.as_deref().unwrap_or_default());
        secrets.add_url(model.base_url.as_deref().unwrap_or_default());
        for (_, value) in &model.headers {
            secrets.add_value(value);
        }
        Ok(Self { model, system_prompt, address, client, headers, secrets })
    }

    async fn ask(&self, offer: &Offer, history: &[Value], listener: &Listener) -> Result<Reply, String> {
        let system_prompt = self.system_prompt.as_deref();
        let conversation = Conversation { system_prompt, history, tools: offer.definitions() };
        let mut body = Value::from(request::body(&self.model, &self.address, conversation));

        let mut so_far = self.send(&body, || offer.read_stream(), listener).await?;
        for _ in 0..MAX_CONTINUATIONS {
            let Some(token) = so_far.continuation_token() else { break };
            body["continuationToken"] = token.into();
            so_far = self.send(&body, || so_far.read_on(), listener).await?;
        }
        Ok(so_far.into_reply())
    }

    /// Each try is read by a fresh stream, so that nothing of a failed one stays.
    async fn send(
        &self,
        body: &Value,
        fresh_stream: impl Fn() -> ReplyStream,
        listener: &Listener,
    ) -> Result<ReplySoFar, String> {
        let mut retries = Retries::new(self.model.max_retries);
        loop {
            let failure = match self.send_once(body, fresh_stream(), listener).await {
                Ok(so_far) => return Ok(so_far),
                Err(failure) => failure,
            };
            // Some servers quote the request that they refuse.
            let message = self.secrets.hide_within(&failure.message, MAX_MESSAGE_BYTES);
            let Some(wait) = retries.wait_after(&failure) else { return Err(message) };
            listener(Event::Retry { reason: &message, wait });
            tokio::time::sleep(wait).await;
        }
    }

    async fn send_once(
        &self,
        body: &Value,
        mut stream: ReplyStream,
        listener: &Listener,
    ) -> Result<ReplySoFar, Failure> {
        let request = self.client.post(self.address.url.clone()).headers(self.headers.clone());
        let mut response = request.timeout(self.model.timeout).body(body.to_string()).send().await?;
        if !response.status().is_success() {
            return read_refusal(response, stream).await;
        }
        while let Some(bytes) = response.chunk().await? {
            tell_text(listener, stream.feed(&bytes)?);
        }
        let so_far = ReplySoFar::at_end_of(stream)?;
        if let Some(interruption) = so_far.interruption() {
            return Err(Failure::transient(interruption));
        }
        tell_text(listener, so_far.last_text());
        Ok(so_far)
    }
}

fn tell_text(listener: &Listener, text: &str) {
    if !text.is_empty() {
        listener(Event::Text(text));
    }
}

/// A refusal is a failure, unless it only says that the model's call could not be read.
async fn read_refusal(mut response: Response, mut stream: ReplyStream) -> Result<ReplySoFar, Failure> {
    let mut body = Vec::new();
    read_error_body(&mut response, &mut body).await;
    // A stream that fails here stays failed, and says so at its end.
    let _ = stream.feed(&body);
    match ReplySoFar::at_end_of(stream) {
        Ok(so_far) if so_far.finish() == Some(Finish::CallAsText) => Ok(so_far),
        other => Err(Failure::of_response(response.status(), response.headers(), &body, other.err())),
    }
}
