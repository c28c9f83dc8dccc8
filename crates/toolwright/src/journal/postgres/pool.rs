//! A few connections, each lent to one piece of work at a time.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::error::Error;
use super::server::Server;
use crate::sync::lock;

const MAX_CONNECTIONS: usize = 4;
/// How long to wait while all the connections are in use.
const TURN_PATIENCE: Duration = Duration::from_secs(20);
/// A connection that has rested for this long is pinged before use, since a failed write cannot be sent again.
const PING_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    server: Server,
    turns: Arc<Semaphore>,
    idle: Arc<Mutex<Vec<Idle>>>,
}

struct Idle {
    connection: Connection,
    since: Instant,
}

impl Pool {
    pub(super) fn new(server: Server) -> Self {
        Self { server, turns: Arc::new(Semaphore::new(MAX_CONNECTIONS)), idle: Arc::default() }
    }

    /// Work that has begun runs to its end even if the caller leaves, so that no connection is left in mid-transaction.
    pub(super) async fn run<T, Work>(&self, work: Work) -> Result<T, Error>
    where
        T: Send + 'static,
        Work: for<'c> FnOnce(&'c Connection) -> BoxFuture<'c, Result<T, Error>> + Send + 'static,
    {
        let Ok(Ok(turn)) = timeout(TURN_PATIENCE, self.turns.clone().acquire_owned()).await else {
            return Err(Error::new("all the connections to the database stayed busy"));
        };
        let connection = self.take_connection().await?;
        let idle = self.idle.clone();
        let task = tokio::spawn(async move {
            // After a failure the connection is closed: it may be in a transaction, or on a server that was demoted.
            let outcome = work(&connection).await?;
            lock(&idle).push(Idle { connection, since: Instant::now() });
            // Naming the turn here moves it into the task, so that it lasts as long as the work.
            drop(turn);
            Ok(outcome)
        });
        task.await.map_err(Error::new)?
    }

    async fn take_connection(&self) -> Result<Connection, Error> {
        let latest = lock(&self.idle).pop();
        if let Some(Idle { connection, since }) = latest
            && !connection.is_closed()
            && (since.elapsed() < PING_AFTER || connection.answers_a_ping().await)
        {
            return Ok(connection);
        }
        self.server.connect().await
    }
}
