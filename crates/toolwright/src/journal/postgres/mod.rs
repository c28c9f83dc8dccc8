//! The journal in PostgreSQL, reached directly or through a pooler.
//!
//! A pooler in transaction mode gives each transaction whichever server connection is free. So nothing here outlasts a
//! transaction: no setting, no lock and no prepared statement.
//!
//! | File | Job |
//! | --- | --- |
//! | `settings` | what the URL and the environment say, under libpq's names |
//! | `passfile` | a password from `~/.pgpass` |
//! | `certificate`, `verifier`, `tls` | whether the server's certificate is trusted; when to encrypt, and with which files |
//! | `connection`, `server`, `pool` | running a statement; logging in; sharing a few connections |
//! | `migrate` | finding, creating and upgrading the tables |
//!
//! The client is tokio-postgres rather than sqlx, which serves SQLite. sqlx parses a statement in one exchange and runs
//! it in another, between which a pooler may change servers, and it trusts the public authorities beside `sslrootcert`.

mod certificate;
mod connection;
mod error;
mod migrate;
mod passfile;
mod pool;
mod server;
mod settings;
mod tls;
mod verifier;

use async_trait::async_trait;
use tokio_postgres::Row;

use self::connection::Connection;
use self::error::Error;
use self::pool::Pool;
use self::server::Server;
use self::settings::Settings;
use super::driver::{CallRow, CheckedWrites, Driver, Statement};
use crate::approval::JournalError;

pub(super) struct Postgres {
    pool: Pool,
}

impl Postgres {
    pub(super) async fn open(url: &str) -> Result<Self, JournalError> {
        let settings = Settings::read(url, |name| std::env::var(name).ok())?;
        let pool = Pool::new(Server::new(&settings)?);
        pool.run(|connection| Box::pin(migrate::migrate(connection))).await?;
        Ok(Self { pool })
    }

    async fn rows(&self, query: Statement) -> Result<Vec<Row>, Error> {
        self.pool
            .run(|connection| Box::pin(async move { connection.transaction_of(connection.query(&query)).await }))
            .await
    }
}

#[async_trait]
impl Driver for Postgres {
    async fn execute(&self, statement: Statement) -> Result<u64, JournalError> {
        let changed = self
            .pool
            .run(|connection| Box::pin(async move { connection.transaction_of(connection.execute(&statement)).await }));
        Ok(changed.await?)
    }

    async fn calls(&self, query: Statement) -> Result<Vec<CallRow>, JournalError> {
        self.rows(query).await?.iter().map(|row| Ok(call_row(row)?)).collect()
    }

    async fn texts(&self, query: Statement) -> Result<Vec<String>, JournalError> {
        self.rows(query).await?.iter().map(|row| Ok(row.try_get(0).map_err(Error::from)?)).collect()
    }

    async fn write_if(&self, transaction: CheckedWrites) -> Result<bool, JournalError> {
        Ok(self.pool.run(|connection| Box::pin(write_if(connection, transaction))).await?)
    }
}

async fn write_if(connection: &Connection, transaction: CheckedWrites) -> Result<bool, Error> {
    connection.begin().await?;
    let locked: String = connection.query_one(&transaction.lock).await?.try_get(0)?;
    let has_passed = (transaction.check)(&locked);
    if has_passed {
        connection.execute_all(&transaction.writes).await?;
    }
    connection.commit().await?;
    Ok(has_passed)
}

fn call_row(row: &Row) -> Result<CallRow, Error> {
    Ok(CallRow {
        id: row.try_get("id")?,
        state: row.try_get("state")?,
        version: row.try_get("version")?,
        created_at: row.try_get("created_at")?,
        updated_at: row.try_get("updated_at")?,
        due_at: row.try_get("due_at")?,
        open_key: row.try_get("open_key")?,
        script_id: row.try_get("script_id")?,
        body: row.try_get("body")?,
    })
}
