//! One connection, on which a statement takes one round trip and a bounded time.

use std::time::Duration;

use futures_util::future::{try_join_all, try_join3};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, Socket};

use super::error::Error;
use crate::journal::driver::{Parameter, Statement};

/// The level is named because a compare-and-swap must see what the winner of a race wrote, whatever the default is.
///
/// A server that waits for a lock does not notice that its client has given up, so such a wait gets a limit, for this
/// transaction alone and unless the operator has set one. `statement_timeout` is left to the operator.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('lock_timeout', '30s', true) WHERE current_setting('lock_timeout') = '0'";

/// How long to wait for the answer to a statement.
const ANSWER_PATIENCE: Duration = Duration::from_secs(60);
/// How long to spend on a ping, or on saying goodbye.
const SIGNAL_PATIENCE: Duration = Duration::from_secs(5);
/// How many statements are sent before their answers are awaited.
const PIPELINE_DEPTH: usize = 32;

/// Dropping it closes the socket, and so rolls back a transaction that is open.
pub(super) struct Connection {
    client: Client,
    socket_task: AbortHandle,
}

impl Connection {
    pub(super) fn new<T: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        client: Client,
        socket: tokio_postgres::Connection<Socket, T>,
    ) -> Self {
        let socket_task = tokio::spawn(async {
            if let Err(error) = socket.await {
                tracing::info!(error = %Error::from(error), "a connection to the journal has ended");
            }
        });
        Self { client, socket_task: socket_task.abort_handle() }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub(super) async fn answers_a_ping(&self) -> bool {
        matches!(timeout(SIGNAL_PATIENCE, self.client.check_connection()).await, Ok(Ok(())))
    }

    /// The `typed` methods send a statement and its values together, and prepare nothing that lasts.
    pub(super) async fn query(&self, query: &Statement) -> Result<Vec<Row>, Error> {
        in_time(self.client.query_typed(query.sql, &typed_values(query))).await
    }

    pub(super) async fn query_one(&self, query: &Statement) -> Result<Row, Error> {
        in_time(self.client.query_typed_one(query.sql, &typed_values(query))).await
    }

    pub(super) async fn execute(&self, statement: &Statement) -> Result<u64, Error> {
        in_time(self.client.execute_typed(statement.sql, &typed_values(statement))).await
    }

    /// Only for use inside a transaction, which keeps a pooler on one server until every answer has come.
    pub(super) async fn execute_all(&self, statements: &[Statement]) -> Result<(), Error> {
        for batch in statements.chunks(PIPELINE_DEPTH) {
            try_join_all(batch.iter().map(|statement| self.execute(statement))).await?;
        }
        Ok(())
    }

    /// Runs any number of statements that have no parameters.
    pub(super) async fn execute_script(&self, sql: &'static str) -> Result<(), Error> {
        in_time(self.client.batch_execute(sql)).await
    }

    pub(super) async fn begin(&self) -> Result<(), Error> {
        self.execute_script(BEGIN).await
    }

    pub(super) async fn commit(&self) -> Result<(), Error> {
        self.execute_script("COMMIT").await
    }

    /// Makes one statement a transaction, in one round trip. `request` must send it when it is first polled.
    pub(super) async fn transaction_of<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        // The client sends requests in the order of their first polls. After a failure, COMMIT rolls back.
        let ((), answer, ()) = try_join3(self.begin(), request, self.commit()).await?;
        Ok(answer)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // The task says goodbye to the server by itself, unless it waits for an answer that never comes.
        let socket_task = self.socket_task.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                tokio::time::sleep(SIGNAL_PATIENCE).await;
                socket_task.abort();
            });
        }
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, Error> {
    match timeout(ANSWER_PATIENCE, request).await {
        Ok(outcome) => Ok(outcome?),
        Err(_) => Err(Error::new("the database did not answer")),
    }
}

fn typed_values(statement: &Statement) -> Vec<(&(dyn ToSql + Sync), Type)> {
    let mut values: Vec<(&(dyn ToSql + Sync), Type)> = Vec::new();
    for parameter in &statement.parameters {
        match parameter {
            Parameter::Integer(value) => values.push((value, Type::INT8)),
            Parameter::Text(value) => values.push((value, Type::TEXT)),
        }
    }
    values
}
