//! The two ways to serve over HTTP: mounted in an application, or on a listener.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::net::TcpListener;

use super::body::McpBody;
use super::endpoint::Endpoint;
use super::listener;
use super::options::HttpOptions;
use crate::context::ToolContext;
use crate::mcp::error::McpError;
use crate::mcp::server::builder::McpServer;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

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
        McpService(Arc::new(Endpoint::new(self, options, Box::new(context))))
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
        if !address.ip().to_canonical().is_loopback() && !options.has_token() {
            return Err(McpError(format!("{address} is open beyond loopback, so it needs a bearer token")));
        }
        let service = self.into_service(options.with_allowed_host(address.to_string()), context);
        let router = axum::Router::new().route_service("/mcp", service);
        match listener::serve(listener, router).await {}
    }
}

/// An MCP endpoint as a [`tower_service::Service`]. Cheap to clone.
pub struct McpService<Ctx = ()>(Arc<Endpoint<Ctx>>);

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
        Box::pin(async move { Ok(endpoint.respond(request).await) })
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
