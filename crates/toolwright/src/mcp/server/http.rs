//! Streamable HTTP, as a tower service and as a listener of its own.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, MutexGuard, Semaphore};

use super::McpServer;
use super::handler::Handler;
use crate::ToolContext;
use crate::mcp::McpError;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const BODY_TIME: Duration = Duration::from_secs(30);
const MAX_SESSIONS: usize = 1_024;
const MAX_UPLOADS: usize = 256;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type MakeContext<Ctx> = Box<dyn Fn(&Parts) -> Result<ToolContext<Ctx>, StatusCode> + Send + Sync>;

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

impl<Ctx: Send + Sync + 'static> McpServer<Ctx> {
    /// A tower service to mount at any path of your own application.
    ///
    /// `context` is asked for each request, and sees its headers and whatever your middleware put in its extensions.
    /// It gives the context that the tools get, or the status to refuse the request with.
    pub fn into_service(
        self,
        options: HttpOptions,
        context: impl Fn(&Parts) -> Result<ToolContext<Ctx>, StatusCode> + Send + Sync + 'static,
    ) -> McpService<Ctx> {
        let max_body_bytes = self.max_message_bytes();
        let local_pages =
            LOOPBACK.iter().flat_map(|host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*")));
        let config = (StreamableHttpServerConfig::default().with_max_request_body_bytes(max_body_bytes))
            .with_allowed_hosts(LOOPBACK.map(String::from).into_iter().chain(options.hosts))
            .with_allowed_origins(local_pages.chain(options.origins));
        let (handler, sessions) = (Arc::new(Handler::new(self, None)), Arc::<LocalSessionManager>::default());
        let inner = StreamableHttpService::new(move || Ok(handler.clone()), sessions.clone(), config);
        McpService(Arc::new(Endpoint {
            inner,
            sessions,
            opening: Mutex::new(()),
            token: options.token,
            context: Box::new(context),
            max_body_bytes,
            uploads: Semaphore::new(MAX_UPLOADS),
        }))
    }

    /// Serves at `/mcp` until the future is dropped. See [`into_service`](Self::into_service) for `context`.
    ///
    /// # Errors
    ///
    /// If the listener is open beyond loopback and there is no bearer token.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        options: HttpOptions,
        context: impl Fn(&Parts) -> Result<ToolContext<Ctx>, StatusCode> + Send + Sync + 'static,
    ) -> Result<(), McpError> {
        let failed = |error: std::io::Error| McpError(format!("the HTTP server failed: {error}"));
        let address = listener.local_addr().map_err(failed)?;
        if !address.ip().to_canonical().is_loopback() && options.token.is_none() {
            return Err(McpError(format!("{address} is open beyond loopback, so it needs a bearer token")));
        }
        let service = self.into_service(options.with_allowed_host(address.to_string()), context);
        match super::listener::serve(listener, axum::Router::new().route_service("/mcp", service)).await {}
    }
}

/// An MCP endpoint as a [`tower_service::Service`]. Cheap to clone.
pub struct McpService<Ctx = ()>(Arc<Endpoint<Ctx>>);

struct Endpoint<Ctx> {
    inner: StreamableHttpService<Arc<Handler<Ctx>>, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
    /// Held from counting the sessions until the new one is among them.
    opening: Mutex<()>,
    token: Option<String>,
    context: MakeContext<Ctx>,
    max_body_bytes: usize,
    uploads: Semaphore,
}

impl<Ctx: Send + Sync + 'static> Endpoint<Ctx> {
    async fn handle(&self, request: Request<axum::body::Body>) -> Result<Response<McpBody>, StatusCode> {
        let (mut parts, body) = request.into_parts();
        self.authorise(&parts)?;
        let ctx = (self.context)(&parts)?;
        parts.extensions.insert(ctx);

        let upload = self.uploads.try_acquire().map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        let body = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, self.max_body_bytes)).await;
        let refusal = |error: axum::Error| {
            if error.into_inner().is::<LengthLimitError>() {
                StatusCode::PAYLOAD_TOO_LARGE
            } else {
                StatusCode::BAD_REQUEST
            }
        };
        let body = body.map_err(|_| StatusCode::REQUEST_TIMEOUT)?.map_err(refusal)?;
        drop(upload);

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

    async fn reserve_session(&self) -> Result<MutexGuard<'_, ()>, StatusCode> {
        let opening = self.opening.lock().await;
        if self.sessions.sessions.read().await.len() >= MAX_SESSIONS {
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        }
        Ok(opening)
    }

    fn authorise(&self, parts: &Parts) -> Result<(), StatusCode> {
        let Some(token) = &self.token else { return Ok(()) };
        let offered = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_right = |(scheme, offered): (&str, &str)| {
            scheme.eq_ignore_ascii_case("bearer") && bool::from(offered.as_bytes().ct_eq(token.as_bytes()))
        };
        if !token.is_empty() && offered.is_some_and(is_right) { Ok(()) } else { Err(StatusCode::UNAUTHORIZED) }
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
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

impl<Ctx, B> tower_service::Service<Request<B>> for McpService<Ctx>
where
    Ctx: Send + Sync + 'static,
    B: Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<McpBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let endpoint = self.0.clone();
        let request = request.map(|body| axum::body::Body::new(body.map_frame(|frame| frame.map_data(into_bytes))));
        Box::pin(async move { Ok(endpoint.handle(request).await.unwrap_or_else(refusal)) })
    }
}

fn into_bytes(mut data: impl bytes::Buf) -> Bytes {
    data.copy_to_bytes(data.remaining())
}

impl<Ctx> Clone for McpService<Ctx> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Ctx> fmt::Debug for McpService<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("McpService").finish_non_exhaustive()
    }
}

/// The body of an [`McpService`]'s response.
#[derive(Debug)]
pub struct McpBody(BoxBody<Bytes, Infallible>);

impl Body for McpBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, waker: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Pin::new(&mut self.0).poll_frame(waker)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
