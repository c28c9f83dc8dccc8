//! One open connection to one server.
//!
//! Each call in flight holds it, and it closes when the last holder lets go. So a connection can be replaced without
//! ending the calls that are still doing well on it.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{ClientRequest, ServerCapabilities};
use rmcp::service::{PeerRequestOptions, RequestHandle, RunningService};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::failure::{Failure, Remedy};
use super::listener::{Listener, SentCall};
use super::replies::restore_result;
use super::subscribing::subscribe;
use crate::context::ToolContext;

/// How long it may take to tell a server that a request was given up.
const CANCELLING_TIME: Duration = Duration::from_secs(5);

pub(super) type Service = RunningService<RoleClient, Arc<Listener>>;

pub(super) struct Connection {
    peer: Peer<RoleClient>,
    listener: Arc<Listener>,
    /// No new call is to use it.
    retired: CancellationToken,
    closing: CancellationToken,
    closed: CancellationToken,
    checks: watch::Sender<Checks>,
}

/// A call that doubts the connection asks the supervisor to check it, by listing the tools. One check answers all the
/// requests that were made before it began.
#[derive(Default)]
struct Checks {
    requested: u64,
    answered: u64,
}

/// The number of a request for a check.
#[derive(Clone, Copy)]
pub(super) struct Check(u64);

impl Connection {
    /// Cancelling `shutdown` closes it, whoever still holds it.
    pub(super) fn new(service: Service, shutdown: &CancellationToken) -> Arc<Self> {
        let connection = Self {
            peer: service.peer().clone(),
            listener: service.service().clone(),
            retired: CancellationToken::new(),
            closing: shutdown.child_token(),
            closed: CancellationToken::new(),
            checks: watch::Sender::default(),
        };
        tokio::spawn(keep_open(service, connection.closing.clone(), connection.closed.clone()));
        Arc::new(connection)
    }

    pub(super) fn offers_tools(&self) -> bool {
        self.peer.peer_info().is_none_or(|server| server.capabilities.tools.is_some())
    }

    pub(super) fn capabilities(&self) -> ServerCapabilities {
        self.peer.peer_info().map(|server| server.capabilities.clone()).unwrap_or_default()
    }

    pub(super) fn instructions(&self) -> Option<String> {
        self.peer.peer_info()?.instructions.clone().filter(|text| !text.trim().is_empty())
    }

    /// Sends a request, and gives its result as the server wrote it. Progress is reported to `ctx`.
    pub(super) async fn request(
        self: &Arc<Self>,
        request: ClientRequest,
        ctx: Option<&ToolContext>,
    ) -> Result<Value, Failure> {
        let mut calls = self.listener.calls.lock().await;
        let queued = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let handle = queued.map_err(|_| Failure::NotSent("the connection had closed".into()))?;
        let token = handle.progress_token.clone();
        if let Some(ctx) = ctx {
            calls.insert(token.clone(), SentCall { ctx: ctx.clone(), sent: Instant::now() });
        }
        drop(calls);

        let mut in_flight = InFlight { connection: self.clone(), handle: None };
        let answer = (&mut in_flight.handle.insert(handle).rx).await;
        // Progress that came just before the result is handed over by tasks of its own.
        tokio::task::yield_now().await;
        self.listener.calls.lock().await.remove(&token);
        in_flight.handle = None;

        let result = answer.unwrap_or(Err(ServiceError::TransportClosed))?;
        Ok(restore_result(result))
    }

    pub(super) async fn list_changed(&self) {
        self.listener.list_changed.notified().await;
    }

    /// Has the session renewed, or checked, if a failure gives cause to.
    pub(super) fn note_failure(&self, failure: &Failure) {
        if failure.remedy() == Some(Remedy::NewSession) {
            self.retire();
        } else if failure.casts_doubt() {
            self.request_check();
        }
    }

    fn request_check(&self) {
        self.checks.send_modify(|checks| checks.requested += 1);
    }

    /// Waits until the checks that have been requested are done, or the connection is retired.
    pub(super) async fn checked(&self) {
        let requested = self.checks.borrow().requested;
        let mut checks = self.checks.subscribe();
        self.retired.run_until_cancelled(checks.wait_for(|checks| checks.answered >= requested)).await;
    }

    pub(super) async fn check_requested(&self) {
        let _ = self.checks.subscribe().wait_for(|checks| checks.requested > checks.answered).await;
    }

    /// The latest request for a check, unless it has been answered.
    pub(super) fn pending_check(&self) -> Option<Check> {
        let checks = self.checks.borrow();
        (checks.requested > checks.answered).then_some(Check(checks.requested))
    }

    pub(super) fn answer_check(&self, Check(number): Check) {
        self.checks.send_modify(|checks| checks.answered = number);
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.retired.is_cancelled() && !self.peer.is_transport_closed()
    }

    /// Keeps new calls away. Those in flight go on.
    pub(super) fn retire(&self) {
        self.retired.cancel();
    }

    pub(super) async fn retired(&self) {
        self.retired.cancelled().await;
    }

    /// Ends the calls in flight too.
    pub(super) fn close(&self) {
        self.closing.cancel();
    }

    pub(super) async fn closed(&self) {
        self.closed.cancelled().await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

async fn keep_open(service: Service, closing: CancellationToken, closed: CancellationToken) {
    let _closed_on_return = closed.drop_guard();
    let peer = service.peer().clone();
    let listener = service.service().clone();
    let closer = service.cancellation_token();
    let subscription = async {
        subscribe(&listener, &peer).await;
        std::future::pending().await
    };
    let mut ended = pin!(service.waiting());
    tokio::select! {
        _ = &mut ended => return,
        () = closing.cancelled() => {}
        () = subscription => {}
    }
    closer.cancel();
    let _ = ended.await;
}

/// Tells the server when a request is given up.
struct InFlight {
    connection: Arc<Connection>,
    /// `None` once it has been answered.
    handle: Option<RequestHandle<RoleClient>>,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let Some(handle) = self.handle.take() else { return };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let connection = self.connection.clone();
        runtime.spawn(async move {
            connection.listener.calls.lock().await.remove(&handle.progress_token);
            let _ = tokio::time::timeout(CANCELLING_TIME, handle.cancel(None)).await;
        });
    }
}
