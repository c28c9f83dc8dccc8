//! Accepts HTTP connections. Unlike `axum::serve`, it bounds their number and the wait for a request's headers.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// It also ends a connection that is idle between requests.
const HEADER_TIME: Duration = Duration::from_secs(30);
/// Room for each session to have its event stream and a few requests. Further connections wait to be accepted.
const MAX_CONNECTIONS: usize = 4_096;

/// Serves until the future is dropped. The requests that are running then are still answered.
pub(super) async fn serve(mut listener: TcpListener, router: Router) -> Infallible {
    let mut connections = Connections::default();
    loop {
        while connections.tasks.try_join_next().is_some() {}
        if connections.tasks.len() >= MAX_CONNECTIONS {
            connections.tasks.join_next().await;
        }
        // This waits out errors, such as a lack of file descriptors.
        let (stream, _) = Listener::accept(&mut listener).await;
        connections.tasks.spawn(serve_connection(stream, router.clone(), connections.closing.clone()));
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    closing: CancellationToken,
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.closing.cancel();
        self.tasks.detach_all();
    }
}

async fn serve_connection(stream: TcpStream, router: Router, closing: CancellationToken) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    let outcome = match closing.run_until_cancelled(connection.as_mut()).await {
        Some(outcome) => outcome,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "an HTTP connection ended");
    }
}
