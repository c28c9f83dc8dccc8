//! The HTTP client that rmcp is given.
//!
//! It sends each POST itself, because rmcp's own client drops the status when the body is a JSON-RPC error, and the
//! status says whether a call ran. rmcp logs the errors that it gets, so they lose their secrets first.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use reqwest::{RequestBuilder, Response};
use rmcp::ErrorData;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, JsonRpcRequest, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Posted,
};
use tokio::sync::watch;

use super::refusal::{self, header};
use super::{body, redirect};
use crate::http_client::{builder_for, describe, parse_url};
use crate::mcp::client::failure::{Failure, HttpStatus};
use crate::mcp::client::oauth::Login;
use crate::mcp::client::replies;
use crate::mcp::client::server::Server;
use crate::secrets::Secrets;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const MAX_QUOTED_BYTES: usize = 1_000;
/// How long a request that was only accepted waits to learn whether its answer could come another way.
const STREAM_OPENING_TIME: Duration = Duration::from_secs(5);

type Error = StreamableHttpError<Failure>;
type Headers = HashMap<HeaderName, HeaderValue>;

pub(in crate::mcp::client) fn transport(
    url: &str,
    server: &Server,
    max_message_bytes: usize,
) -> Result<StreamableHttpClientTransport<HttpClient>, String> {
    // rmcp's own renewal of a session ends the calls that are still in flight on the old one.
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(parse_headers(&server.upstream.headers)?)
        .reinit_on_expired_session(false);
    let mut reconnection = ExponentialBackoff::default();
    reconnection.max_times = Some(2);
    config.retry_config = Arc::new(reconnection);

    // A referrer would repeat the address with its query, into the server's log.
    let client = builder_for(&parse_url(url)?).redirect(redirect::policy()).referer(false).build().map_err(describe)?;
    let client = HttpClient {
        client,
        secrets: server.secrets.clone(),
        login: server.login.clone(),
        advice_on_refusal: server.upstream.advice_on_refusal().into(),
        max_message_bytes,
        has_stream: watch::Sender::new(None),
    };
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

pub(in crate::mcp::client) fn parse_headers(headers: &[(String, String)]) -> Result<Headers, String> {
    let mut parsed = Headers::new();
    for (name, value) in headers {
        let (Ok(parsed_name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::from_str(value)) else {
            return Err(format!("the header {name:?} has a character that HTTP does not allow"));
        };
        value.set_sensitive(true);
        parsed.insert(parsed_name, value);
    }
    // The protocol fixes these, and people copy them from examples of curl.
    parsed.remove(&ACCEPT);
    parsed.remove(&CONTENT_TYPE);
    Ok(parsed)
}

#[derive(Clone)]
pub(in crate::mcp::client) struct HttpClient {
    client: reqwest::Client,
    secrets: Arc<Secrets>,
    login: Option<Login>,
    advice_on_refusal: Arc<str>,
    max_message_bytes: usize,
    /// Whether the session has a stream on which the server can speak unasked, once that is known.
    has_stream: watch::Sender<Option<bool>>,
}

/// What was posted, as far as the response's meaning depends on it.
struct Sent<'a> {
    request: Option<&'a JsonRpcRequest<ClientRequest>>,
    had_session: bool,
}

impl HttpClient {
    async fn read(&self, mut response: Response, sent: &Sent<'_>) -> Result<Posted, Error> {
        if !response.status().is_success() {
            return self.read_refusal(response, sent).await;
        }
        let Some(request) = sent.request else { return Ok(Posted::Accepted) };
        if response.status() == StatusCode::ACCEPTED {
            if let Some(answer) = replies::answer_to(&request.id, &body::excerpt(&mut response).await) {
                return Ok(Posted::Json(self.without_secrets(answer), None));
            }
            // Some servers answer on the session's stream. Without one, to wait would only run out the call's time.
            if sent.had_session && self.has_stream().await {
                return Ok(Posted::Accepted);
            }
            return Err(Error::Client(Failure::Unreadable("it accepted the request, and gave no answer".into())));
        }
        self.read_answer(response, &request.id).await.map_err(Error::Client)
    }

    async fn read_answer(&self, response: Response, id: &RequestId) -> Result<Posted, Failure> {
        let session = header(&response, &SESSION_ID).map(String::from);
        let content_type = header(&response, &CONTENT_TYPE).unwrap_or("no content type").to_ascii_lowercase();
        if content_type.starts_with("text/event-stream") {
            return Ok(Posted::Sse(body::events(response, self.max_message_bytes), session));
        }
        let body = body::whole(response, self.max_message_bytes).await?;
        let Some(answer) = replies::answer_to(id, &body) else {
            let found = self.quote(&format!("({content_type}) {}", String::from_utf8_lossy(&body).trim()));
            return Err(Failure::Unreadable(format!("it sent something that is no MCP answer: {}", found.trim_end())));
        };
        Ok(Posted::Json(self.without_secrets(answer), session))
    }

    fn without_secrets(&self, mut answer: ServerJsonRpcMessage) -> ServerJsonRpcMessage {
        if let JsonRpcMessage::Error(refusal) = &mut answer {
            refusal.error.message = self.secrets.hide(&refusal.error.message).into();
        }
        answer
    }

    async fn read_refusal(&self, mut response: Response, sent: &Sent<'_>) -> Result<Posted, Error> {
        let status = response.status();
        if status == StatusCode::UNAUTHORIZED {
            return Err(self.unauthorized());
        }
        let body = body::excerpt(&mut response).await;
        let failure = Failure::Status(HttpStatus {
            retry_after: refusal::retry_after(&response),
            status,
            had_session: sent.had_session,
            code: refusal::error_in(&body).map(|error| error.code),
            detail: self.quote(&refusal::detail(&response, &body)),
        });
        let Some(request) = sent.request else { return Err(Error::Client(failure)) };

        // A result shows that the call ran, whatever status it comes with.
        if let Some(answer @ JsonRpcMessage::Response(_)) = replies::answer_to(&request.id, &body) {
            return Ok(Posted::Json(answer, None));
        }
        // This is how an older server meets the probe for 2026-07-28. Given an answer, rmcp goes on to the handshake.
        if matches!(request.request, ClientRequest::DiscoverRequest(_)) && status.is_client_error() {
            let error = ErrorData::invalid_request(failure.to_string(), None);
            return Ok(Posted::Json(JsonRpcMessage::error(error, Some(request.id.clone())), None));
        }
        Err(Error::Client(failure))
    }

    fn unauthorized(&self) -> Error {
        Error::Client(Failure::Status(HttpStatus {
            status: StatusCode::UNAUTHORIZED,
            had_session: false,
            code: None,
            retry_after: None,
            detail: self.advice_on_refusal.to_string(),
        }))
    }

    async fn token(&self) -> Option<String> {
        self.login.as_ref()?.token().await
    }

    /// The token for a second try, after a 401. `None` if there is no better one.
    async fn token_after(&self, refused: Option<String>) -> Result<Option<String>, Error> {
        let (Some(login), Some(refused)) = (&self.login, refused) else { return Ok(None) };
        login.token_after(&refused).await.map_err(|cause| Error::Client(Failure::NotSent(cause)))
    }

    async fn has_stream(&self) -> bool {
        let mut news = self.has_stream.subscribe();
        let _ = tokio::time::timeout(STREAM_OPENING_TIME, news.wait_for(Option::is_some)).await;
        // A stream that is still opening may only be waiting for its first event.
        self.has_stream.borrow().unwrap_or(true)
    }

    fn quote(&self, text: &str) -> String {
        self.secrets.hide_within(text, MAX_QUOTED_BYTES)
    }

    /// An error of rmcp's own client, which sends the requests that carry no call.
    fn adopt(&self, error: StreamableHttpError<reqwest::Error>) -> Error {
        let cause = match error {
            // Told of an expired session, rmcp would fail a call whose stream it resumes as if the server had answered.
            StreamableHttpError::ServerDoesNotSupportSse | StreamableHttpError::SessionExpired => {
                return Error::ServerDoesNotSupportSse;
            }
            // A stream that is resumed belongs to a call which has started, so this must not read as a refusal of it.
            StreamableHttpError::AuthRequired(_) => self.advice_on_refusal.to_string(),
            StreamableHttpError::Client(error) => describe(error),
            other => other.to_string(),
        };
        Error::Client(Failure::Lost(self.quote(&cause)))
    }
}

async fn send(request: RequestBuilder, token: Option<&str>) -> Result<Response, Error> {
    let request = match token {
        Some(token) => request.bearer_auth(token),
        None => request,
    };
    request.send().await.map_err(failure_to_send)
}

fn failure_to_send(error: reqwest::Error) -> Error {
    // Connecting includes the look-up of the name, a proxy's tunnel and the TLS handshake.
    let never_left = error.is_connect() || error.is_builder();
    let cause = format!("the request failed: {}", anyhow::Error::new(error.without_url()).root_cause());
    Error::Client(if never_left { Failure::NotSent(cause) } else { Failure::Lost(cause) })
}

impl StreamableHttpClient for HttpClient {
    type Error = Failure;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let mut post = self.client.post(&*uri);
        if let Some(session) = &session {
            post = post.header(SESSION_ID, &**session);
        }
        let post = post
            .headers(HeaderMap::from_iter(headers))
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(&message)?);
        let token = self.token().await;
        let second_try = token.as_ref().and_then(|_| post.try_clone());
        let mut response = send(post, token.as_deref()).await?;
        // A token can be refused before it is due. The request has not run, so it is sent once more.
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(post) = second_try
            && let Some(token) = self.token_after(token).await?
        {
            response = send(post, Some(&token)).await?;
        }

        let request = match &message {
            JsonRpcMessage::Request(request) => Some(request),
            _ => None,
        };
        self.read(response, &Sent { request, had_session: session.is_some() }).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        let token = self.token().await;
        let is_resumption = last_event.is_some();
        let max_bytes = self.max_message_bytes;
        let opened =
            self.client.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, max_bytes).await;
        if !is_resumption {
            self.has_stream.send_replace(Some(opened.is_ok()));
        }
        opened.map(body::prepared).map_err(|error| self.adopt(error))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let token = self.token().await;
        // This is a courtesy. It fails for each session that has expired, and rmcp would log that as an error.
        if let Err(error) = self.client.delete_session(uri, session, token, headers).await {
            tracing::debug!(error = %self.adopt(error), "a session was not ended");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use reqwest::dns::{Name, Resolve, Resolving};
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;
    use crate::context::Effect;

    struct KnowsNoName;

    impl Resolve for KnowsNoName {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }

    async fn effect_of_posting_to(url: &str) -> Effect {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).dns_resolver(KnowsNoName).build();
        let error = client.unwrap().post(url).send().await.unwrap_err();
        let Error::Client(failure) = failure_to_send(error) else { panic!() };
        failure.effect()
    }

    #[tokio::test]
    async fn a_request_has_left_only_once_its_connection_is_made() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        // It hangs up on the first byte, whether that is of a TLS handshake or of a request.
        tokio::spawn(async move {
            while let Ok((mut connection, _)) = listener.accept().await {
                let _ = connection.read_u8().await;
            }
        });
        assert_eq!(effect_of_posting_to("http://server.invalid/").await, Effect::NotStarted);
        assert_eq!(effect_of_posting_to(&format!("https://{address}/")).await, Effect::NotStarted);
        assert_eq!(effect_of_posting_to(&format!("http://{address}/")).await, Effect::Unknown);
    }
}
