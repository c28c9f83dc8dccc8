//! The journal in a SQLite file.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions, SqliteRow, SqliteSynchronous};
use sqlx::{Executor, Row, SqlitePool};

use super::driver::{CallRow, CheckedWrites, Driver, Parameter, Statement};
use super::format;
use crate::approval::JournalError;

/// How long to wait for another process's lock.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
/// How long to wait for this process's one connection.
const CONNECTION_PATIENCE: Duration = Duration::from_secs(60);
/// How long any one piece of work may take, its waits included.
const WORK_PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Sqlite {
    pool: SqlitePool,
}

impl Sqlite {
    pub(super) async fn open(url: &str) -> Result<Self, JournalError> {
        let options = url.parse::<SqliteConnectOptions>().map_err(JournalError::storage)?;
        let options = options.busy_timeout(LOCK_PATIENCE).synchronous(SqliteSynchronous::Full).foreign_keys(true);
        let path = options.get_filename().to_owned();
        if !url.contains(":memory:") && !url.contains("mode=memory") {
            create_private(&path)?;
        }
        let name_the_file =
            |error: JournalError| JournalError::new(error.kind(), format!("{error} (the file is {})", path.display()));
        Self::connect(options).await.map_err(name_the_file)
    }

    async fn connect(options: SqliteConnectOptions) -> Result<Self, JournalError> {
        // One connection: SQLite has one writer anyway, and a database in memory lasts as long as its connection.
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false)
            .acquire_timeout(CONNECTION_PATIENCE);
        let sqlite = Self { pool: pool.connect_with(options).await.map_err(JournalError::storage)? };
        sqlite.migrate().await?;
        // This comes last so as to leave a newer database untouched.
        sqlite.use_write_ahead_log().await?;
        Ok(sqlite)
    }

    async fn migrate(&self) -> Result<(), JournalError> {
        let mut transaction = in_time(self.pool.begin_with("BEGIN IMMEDIATE")).await?;
        in_time(transaction.execute(format::CREATE_TABLE)).await?;
        let found = in_time(sqlx::query_scalar(format::READ_VERSION).fetch_one(&mut *transaction)).await?;
        let migrations = match format::migrations_after(found) {
            Ok(migrations) => migrations,
            Err(newer_format) => {
                // A transaction that is merely dropped keeps its lock for a moment longer.
                in_time(transaction.rollback()).await?;
                return Err(newer_format);
            }
        };
        for migration in migrations {
            in_time(transaction.execute(migration.sql)).await?;
            in_time(transaction.execute(sqlx::query(format::ADD_VERSION).bind(migration.version))).await?;
        }
        in_time(transaction.commit()).await
    }

    /// SQLite does not wait for the lock that this takes, so it is tried until the lock is free.
    async fn use_write_ahead_log(&self) -> Result<(), JournalError> {
        let deadline = tokio::time::Instant::now() + LOCK_PATIENCE;
        while let Err(error) = sqlx::query("PRAGMA journal_mode = WAL").execute(&self.pool).await {
            if tokio::time::Instant::now() > deadline || !error.to_string().contains("locked") {
                return Err(JournalError::storage(error));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

#[async_trait]
impl Driver for Sqlite {
    async fn execute(&self, statement: Statement) -> Result<u64, JournalError> {
        Ok(in_time(bind(statement).execute(&self.pool)).await?.rows_affected())
    }

    async fn calls(&self, query: Statement) -> Result<Vec<CallRow>, JournalError> {
        in_time(bind(query).try_map(call_row).fetch_all(&self.pool)).await
    }

    async fn texts(&self, query: Statement) -> Result<Vec<String>, JournalError> {
        in_time(bind(query).try_map(|row: SqliteRow| row.try_get(0)).fetch_all(&self.pool)).await
    }

    async fn write_if(&self, CheckedWrites { lock, check, writes }: CheckedWrites) -> Result<bool, JournalError> {
        in_time(async {
            let mut transaction = self.pool.begin().await?;
            let locked: String = bind(lock).fetch_one(&mut *transaction).await?.try_get(0)?;
            let has_passed = check(&locked);
            if has_passed {
                for write in writes {
                    bind(write).execute(&mut *transaction).await?;
                }
            }
            transaction.commit().await?;
            Ok(has_passed)
        })
        .await
    }
}

async fn in_time<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T, JournalError> {
    match tokio::time::timeout(WORK_PATIENCE, work).await {
        Ok(outcome) => outcome.map_err(JournalError::storage),
        Err(_) => Err(JournalError::storage("the database did not answer")),
    }
}

fn bind(statement: Statement) -> Query<'static, sqlx::Sqlite, SqliteArguments> {
    let mut query = sqlx::query(statement.sql);
    for parameter in statement.parameters {
        query = match parameter {
            Parameter::Integer(value) => query.bind(value),
            Parameter::Text(value) => query.bind(value),
        };
    }
    query
}

fn call_row(row: SqliteRow) -> sqlx::Result<CallRow> {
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

fn create_private(path: &Path) -> Result<(), JournalError> {
    // Closing any handle on a file drops this process's locks on it, so no connection may open it meanwhile.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _creating = CREATING.lock();
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            Err(JournalError::storage(format!("{} cannot be created: {error}", path.display())))
        }
        _ => Ok(()),
    }
}
