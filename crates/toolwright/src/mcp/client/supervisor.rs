//! Keeps one server running, and its tools up to date.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::connection::{Check, Connection};
use super::failure::{Failure, Remedy};
use super::handshake::connect;
use super::listing::Listing;
use super::pacing::{Backoff, Freshness};
use super::process::Process;
use super::server::Server;

/// A server that has run this long is not in a crash loop.
const STABLE: Duration = Duration::from_secs(10);
/// A waiting call cuts the pause before a restart down to this.
const HURRIED_PAUSE: Duration = Duration::from_secs(1);
/// Changes and doubts come in bursts, and one list serves for all.
const GATHERING_TIME: Duration = Duration::from_millis(20);
/// What a child wrote last may still be in the pipe when it exits.
const DRAINING_TIME: Duration = Duration::from_millis(100);
const CLOSING_TIME: Duration = Duration::from_millis(500);
/// How often a server that is leaving is looked at, to see whether its calls have ended.
const IDLE_POLL: Duration = Duration::from_millis(50);

pub(super) struct Supervisor {
    server: Arc<Server>,
    catalog: Arc<Catalog>,
    freshness: Freshness,
    process: Option<Process>,
    /// Closes every connection, also those that only a call in flight still holds.
    shutdown: CancellationToken,
}

impl Supervisor {
    pub(super) fn new(server: Arc<Server>, catalog: Arc<Catalog>) -> Self {
        Self { catalog, server, freshness: Freshness::new(), process: None, shutdown: CancellationToken::new() }
    }

    /// After `leave`, the calls in flight may finish. `stop` ends them too, and implies `leave`.
    pub(super) async fn run(mut self, leave: CancellationToken, stop: CancellationToken) {
        leave.run_until_cancelled(self.keep_running()).await;

        let connection = self.server.disconnect();
        self.catalog.close();
        self.server.mark_stopped();
        if let Some(connection) = &connection {
            self.server.offers.announce_all(&connection.capabilities());
            stop.run_until_cancelled(calls_ended(connection)).await;
        }

        if let Some(process) = &mut self.process {
            process.note_descendants();
        }
        self.shutdown.cancel();
        if let Some(connection) = connection {
            let _ = timeout(CLOSING_TIME, connection.closed()).await;
        }
        if let Some(process) = self.process {
            process.stop().await;
        }
        if let Some(login) = &self.server.login {
            login.settle().await;
        }
    }

    async fn keep_running(&mut self) {
        let mut backoff = Backoff::for_restarts();
        loop {
            let reason = match self.start().await {
                Ok(connection) => {
                    let since = Instant::now();
                    let Err(reason) = self.attend(connection).await;
                    if since.elapsed() > STABLE {
                        backoff.reset();
                    }
                    reason
                }
                Err(reason) => reason,
            };
            self.mark_down(reason).await;

            let _ = timeout(backoff.next_pause(), cause_to_hurry(&self.server)).await;
        }
    }

    /// Opens a connection, and puts it in the place of any earlier one.
    async fn start(&mut self) -> Result<Arc<Connection>, String> {
        let starting = async {
            let service = connect(&self.server, &mut self.process).await?;
            let connection = Connection::new(service, &self.shutdown);
            match Listing::fetch(&connection).await {
                Ok(listing) => Ok((connection, listing)),
                Err(_) if !connection.offers_tools() => Ok((connection, Listing::default())),
                Err(failure) => Err(unlisted(&failure)),
            }
        };
        let patience = self.server.upstream.startup_timeout;
        let started = timeout(patience, starting).await;
        let (connection, listing) = started.map_err(|_| format!("it did not answer within {patience:?}"))??;
        self.adopt(listing);
        self.server.mark_up(connection.clone());
        Ok(connection)
    }

    /// Follows a live server's changes and renews its session, until it goes. The error says why it went.
    async fn attend(&mut self, mut connection: Arc<Connection>) -> Result<Infallible, String> {
        loop {
            let relisting =
                relist_when_due(&connection, self.freshness.next_wait(), self.server.upstream.startup_timeout);
            let relisted = tokio::select! {
                () = connection.closed() => return Err("it closed the connection".into()),
                () = exit_of(&mut self.process) => return Err("it exited".into()),
                () = connection.retired() => None,
                relisted = relisting => Some(relisted),
            };
            let Some(Relisted { outcome, check }) = relisted else {
                connection = self.start().await?;
                continue;
            };

            let checked = connection.clone();
            match outcome {
                Ok(listing) => self.adopt(listing),
                Err(failure) if is_about_the_session(&failure) => connection.retire(),
                Err(failure) if check.is_none() || failure.status() == Some(StatusCode::TOO_MANY_REQUESTS) => {
                    let reason = self.server.secrets.hide(&failure.to_string());
                    tracing::warn!(server = self.server.upstream.name(), reason, "a list of tools is stale");
                }
                // Some servers say this of a session that they do not know. If a new one is refused too, the old
                // connection stays, so that each call is told the reason at once.
                Err(failure) if matches!(failure.status(), Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
                    connection = self.start().await.unwrap_or(connection);
                }
                Err(failure) => return Err(unlisted(&failure)),
            }
            if let Some(check) = check {
                checked.answer_check(check);
            }
        }
    }

    fn adopt(&mut self, listing: Listing) {
        self.freshness.set_ttl(listing.ttl);
        if self.catalog.synchronise(listing.definitions) {
            self.freshness.note_change();
        }
    }

    async fn mark_down(&mut self, mut reason: String) {
        let connection = self.server.disconnect();
        // Over HTTP each call has an exchange of its own, and may yet be answered. A child's calls end with it.
        if let Some(mut process) = self.process.take() {
            if let Some(connection) = connection {
                connection.close();
            }
            reason += &process.last_words(&self.server.secrets).await;
        }
        self.server.mark_down(&reason);
        let status = self.server.status();
        tracing::warn!(server = status.name(), reason = ?status.error(), "an MCP server is down");
    }
}

/// Waits until a call wants the server, or the user has logged in to it.
async fn cause_to_hurry(server: &Server) {
    let wanted = async {
        sleep(HURRIED_PAUSE).await;
        server.wanted().await;
    };
    let Some(login) = &server.login else { return wanted.await };
    tokio::select! {
        () = wanted => {}
        () = login.changed() => {}
    }
}

/// Each call holds its connection, and has a deadline.
async fn calls_ended(connection: &Arc<Connection>) {
    while Arc::strong_count(connection) > 1 {
        sleep(IDLE_POLL).await;
    }
}

struct Relisted {
    outcome: Result<Listing, Failure>,
    /// The request for a check that this answers. Without one, the server's calls may all be doing well.
    check: Option<Check>,
}

async fn relist_when_due(connection: &Arc<Connection>, fresh_for: Duration, patience: Duration) -> Relisted {
    tokio::select! {
        () = connection.list_changed() => {}
        () = connection.check_requested() => {}
        () = sleep(fresh_for) => {}
    }
    sleep(GATHERING_TIME).await;
    let check = connection.pending_check();
    let outcome = timeout(patience, Listing::fetch(connection)).await;
    Relisted { outcome: outcome.unwrap_or_else(|_| Err(Failure::Lost("it stopped answering".into()))), check }
}

async fn exit_of(process: &mut Option<Process>) {
    match process {
        Some(process) => process.exited().await,
        None => std::future::pending().await,
    }
    sleep(DRAINING_TIME).await;
}

/// A request for the list cannot be wrong in itself, so a 400 too is about the session.
fn is_about_the_session(failure: &Failure) -> bool {
    matches!(failure.remedy(), Some(Remedy::NewSession | Remedy::NewSessionIfAllIsRefused))
}

fn unlisted(failure: &Failure) -> String {
    format!("it did not list its tools: {failure}")
}
