//! The HTTP client that rmcp is given. rmcp logs the errors that it gets, so they lose their secrets first.

use std::collections::HashMap;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};

use crate::secrets::Secrets;

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct RedactingClient {
    client: reqwest::Client,
    secrets: Arc<Secrets>,
}

impl RedactingClient {
    pub(super) fn new(client: reqwest::Client, secrets: Secrets) -> Self {
        Self { client, secrets: Arc::new(secrets) }
    }

    fn redact(&self, error: Error) -> Error {
        match error {
            Error::Client(error) => Error::Client(error.without_url()),
            Error::UnexpectedServerResponse(text) => Error::UnexpectedServerResponse(self.secrets.hide(&text).into()),
            other => other,
        }
    }
}

impl StreamableHttpClient for RedactingClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let limits = StreamableHttpResponseLimits::default();
        self.post_message_with_response_limits(uri, message, session, token, headers, limits).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let sent = self.client.post_message_with_response_limits(uri, message, session, token, headers, limits);
        let mut response = sent.await.map_err(|error| self.redact(error))?;
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut response {
            refusal.error.message = self.secrets.hide(&refusal.error.message).into();
        }
        Ok(response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.client.delete_session(uri, session, token, headers).await.map_err(|error| self.redact(error))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        self.client.get_stream(uri, session, last_event, token, headers).await.map_err(|error| self.redact(error))
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
        max_bytes: usize,
    ) -> Result<BoxedSseResponse, Error> {
        let stream =
            self.client.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, max_bytes);
        stream.await.map_err(|error| self.redact(error))
    }
}
