//! Guards and bounds each request before rmcp's service sees it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::sync::{Mutex, MutexGuard, Semaphore};

use super::body::McpBody;
use super::options::HttpOptions;
use crate::context::ToolContext;
use crate::mcp::server::builder::McpServer;
use crate::mcp::server::handler::Handler;

const BODY_TIME: Duration = Duration::from_secs(30);
const MAX_SESSIONS: usize = 1_024;
const MAX_UPLOADS: usize = 256;

type MakeContext<Ctx> = Box<dyn Fn(&Parts) -> Result<ToolContext<Ctx>, StatusCode> + Send + Sync>;

pub(super) struct Endpoint<Ctx> {
    inner: StreamableHttpService<Arc<Handler<Ctx>>, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// Held from counting the sessions until the new one is among them.
    opening: Mutex<()>,
    options: HttpOptions,
    context: MakeContext<Ctx>,
    max_body_bytes: usize,
    uploads: Semaphore,
}

impl<Ctx: Send + Sync + 'static> Endpoint<Ctx> {
    pub(super) fn new(server: McpServer<Ctx>, options: HttpOptions, context: MakeContext<Ctx>) -> Self {
        let max_body_bytes = server.max_message_bytes();
        let config = StreamableHttpServerConfig::default()
            .with_max_request_body_bytes(max_body_bytes)
            .with_allowed_hosts(options.allowed_hosts())
            .with_allowed_origins(options.allowed_origins());
        let handler = Arc::new(Handler::new(server, None));
        let sessions = Arc::<LocalSessionManager>::default();
        Self {
            inner: StreamableHttpService::new(move || Ok(handler.clone()), sessions.clone(), config),
            sessions,
            opening: Mutex::new(()),
            options,
            context,
            max_body_bytes,
            uploads: Semaphore::new(MAX_UPLOADS),
        }
    }

    pub(super) async fn respond(&self, request: Request<axum::body::Body>) -> Response<McpBody> {
        self.handle(request).await.unwrap_or_else(refusal)
    }

    async fn handle(&self, request: Request<axum::body::Body>) -> Result<Response<McpBody>, StatusCode> {
        let (mut parts, body) = request.into_parts();
        if !self.options.authorises(&parts.headers) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let ctx = (self.context)(&parts)?;
        parts.extensions.insert(ctx);
        let body = self.read_body(body).await?;

        let may_open_session = parts.method == Method::POST && may_be_handshake(&body);
        let _opening = if may_open_session { Some(self.reserve_session().await?) } else { None };
        let ends_session = parts.method == Method::DELETE;
        let mut response = self.inner.handle(Request::from_parts(parts, Full::new(body))).await;
        // Clients take rmcp's 202 for a failure.
        if ends_session && response.status().is_success() {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        Ok(response.map(McpBody))
    }

    async fn read_body(&self, body: axum::body::Body) -> Result<Bytes, StatusCode> {
        let _upload = self.uploads.try_acquire().map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        let read = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, self.max_body_bytes)).await;
        match read.map_err(|_| StatusCode::REQUEST_TIMEOUT)?.map_err(axum::Error::into_inner) {
            Ok(body) => Ok(body),
            Err(error) if error.is::<LengthLimitError>() => Err(StatusCode::PAYLOAD_TOO_LARGE),
            Err(_) => Err(StatusCode::BAD_REQUEST),
        }
    }

    async fn reserve_session(&self) -> Result<MutexGuard<'_, ()>, StatusCode> {
        let opening = self.opening.lock().await;
        if self.sessions.sessions.read().await.len() >= MAX_SESSIONS {
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        Ok(opening)
    }
}

/// The body alone decides whether rmcp opens a session. One that cannot be read here is assumed to.
fn may_be_handshake(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Envelope {
        method: Option<String>,
    }
    match serde_json::from_slice::<Envelope>(body) {
        Ok(envelope) => envelope.method.as_deref() == Some("initialize"),
        Err(_) => true,
    }
}

fn refusal(status: StatusCode) -> Response<McpBody> {
    let mut response = Response::new(McpBody(Full::from(status.to_string()).boxed()));
    *response.status_mut() = status;
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_in_doubt_counts_against_the_sessions() {
        assert!(may_be_handshake(br#"{"method":"initiali\u007ae"}"#));
        assert!(may_be_handshake(br#"{"method":"ping","method":"initialize"}"#));
        assert!(!may_be_handshake(br#"{"method":"tools/call","params":{"method":"initialize"}}"#));
    }
}
