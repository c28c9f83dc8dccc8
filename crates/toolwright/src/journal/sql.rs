//! The queries, each written once for both databases.

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use crate::approval::{JournalError, Record, Store};
use crate::stored::record::{Body, State};
use crate::stored::step::Step;

/// The most records that one listing gives.
pub(super) const PAGE: usize = 1_000;

pub(super) enum Database {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
}

/// Compiles a block, which may use `?` on sqlx's errors, for each kind of pool. It gives up on a silent server.
macro_rules! on_pool {
    ($database:expr, |$pool:ident| $body:expr) => {{
        let work = async {
            Ok::<_, sqlx::Error>(match $database {
                #[cfg(feature = "sqlite")]
                Database::Sqlite($pool) => $body,
                #[cfg(feature = "postgres")]
                Database::Postgres($pool) => $body,
            })
        };
        match tokio::time::timeout(std::time::Duration::from_secs(120), work).await {
            Ok(outcome) => outcome.map_err(JournalError::storage),
            Err(_) => Err(JournalError::storage("the database did not answer")),
        }
    }};
}
pub(super) use on_pool;

/// The records that meet a condition.
macro_rules! select {
    ($database:expr, $condition:literal $(, $parameter:expr)*) => {{
        const QUERY: &str = concat!(
            "SELECT id, state, version, created_at, updated_at, due_at, open_key, script_id, body ",
            "FROM toolwright_calls WHERE ",
            $condition
        );
        let rows: Vec<Row> = on_pool!($database, |pool| sqlx::query_as(QUERY)$(.bind($parameter))*.fetch_all(pool).await?)?;
        rows.into_iter().map(record).collect::<Result<Vec<Record>, JournalError>>()
    }};
}

/// How many rows a statement changed.
macro_rules! execute {
    ($database:expr, $query:expr $(, $parameter:expr)*) => {
        on_pool!($database, |pool| sqlx::query($query)$(.bind($parameter))*.execute(pool).await?.rows_affected())
    };
}

type Row = (String, String, i64, i64, i64, Option<i64>, Option<String>, Option<String>, String);

fn record(
    (id, state, version, created_at, updated_at, due_at, open_key, script_id, body): Row,
) -> Result<Record, JournalError> {
    let state = decode(&id, &format!("\"{state}\""))?;
    let body = decode(&id, &body)?;
    Ok(Record { id, state, version, created_at, updated_at, due_at, open_key, script_id, body })
}

fn decode<T: DeserializeOwned>(id: &str, text: &str) -> Result<T, JournalError> {
    serde_json::from_str(text).map_err(|error| JournalError::storage(format!("the record {id} is damaged: {error}")))
}

fn encode(value: &impl serde::Serialize) -> Result<String, JournalError> {
    serde_json::to_string(value).map_err(JournalError::storage)
}

impl Database {
    pub(super) async fn list(&self, state: State, after: Option<&Record>) -> Result<Vec<Record>, JournalError> {
        let (time, id) = after.map_or((i64::MIN, ""), |record| (record.created_at, record.id()));
        let (state, limit) = (state.to_string(), PAGE as i64);
        select!(
            self,
            "state = $1 AND (created_at, id) > ($2, $3) ORDER BY created_at, id LIMIT $4",
            &state,
            time,
            id,
            limit
        )
    }

    pub(super) async fn overdue(&self, now: i64) -> Result<Vec<Record>, JournalError> {
        select!(self, "due_at <= $1 ORDER BY due_at LIMIT $2", now, PAGE as i64)
    }

    /// Removes what was over by one time, and the paused scripts that nothing has touched since the other.
    /// A script's calls and steps go with it, and not before.
    pub(super) async fn prune(&self, over_before: i64, abandoned_before: i64) -> Result<u64, JournalError> {
        const BATCH: &str = "DELETE FROM toolwright_calls WHERE id IN (
            SELECT root.id FROM toolwright_calls AS root
            WHERE root.state IN ('done', 'denied', 'expired', 'paused') AND root.script_id IS NULL
            AND root.updated_at <= CASE root.state WHEN 'paused' THEN $2 ELSE $1 END
            AND NOT EXISTS (
                SELECT 1 FROM toolwright_calls AS child WHERE child.script_id = root.id AND (
                    child.updated_at > CASE root.state WHEN 'paused' THEN $2 ELSE $1 END
                    OR child.state NOT IN ('done', 'denied', 'expired')
                )
            ) LIMIT 5000)";
        let mut removed = 0;
        loop {
            match execute!(self, BATCH, over_before, abandoned_before)? {
                0 => return Ok(removed),
                more => removed += more,
            }
        }
    }

    async fn write(&self, query: &'static str, record: &Record) -> Result<bool, JournalError> {
        let Record { id, state, version, created_at, updated_at, due_at, open_key, script_id, body } = record;
        let (state, body) = (state.to_string(), encode(body)?);
        Ok(execute!(self, query, id, &state, version, created_at, updated_at, due_at, open_key, script_id, &body)? == 1)
    }
}

#[async_trait]
impl Store for Database {
    fn is_durable(&self) -> bool {
        true
    }

    async fn insert(&self, record: &Record) -> Result<bool, JournalError> {
        let query = "INSERT INTO toolwright_calls (id, state, version, created_at, updated_at, due_at, open_key, script_id, body)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        self.write(query, record).await
    }

    async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        Ok(select!(self, "id = $1", id)?.pop())
    }

    async fn get_open(&self, open_key: &str) -> Result<Option<Record>, JournalError> {
        Ok(select!(self, "open_key = $1", open_key)?.pop())
    }

    async fn get_started(&self, call_key: &str) -> Result<Vec<Record>, JournalError> {
        // Few records are in these states, so the index on the state serves. A key is hexadecimal, and has no wildcard.
        let pattern = format!("{call_key}%");
        select!(self, "state IN ('running', 'outcome_unknown') AND open_key LIKE $1", &pattern)
    }

    async fn swap(&self, record: &Record) -> Result<bool, JournalError> {
        let query =
            "UPDATE toolwright_calls SET state = $2, version = $3, created_at = $4, updated_at = $5, due_at = $6,
            open_key = $7, script_id = $8, body = $9 WHERE id = $1 AND version = $3 - 1";
        self.write(query, record).await
    }

    async fn remove(&self, record: &Record) -> Result<bool, JournalError> {
        let query = "DELETE FROM toolwright_calls WHERE id = $1 AND version = $2";
        Ok(execute!(self, query, record.id(), record.version)? == 1)
    }

    async fn put_steps(&self, script: &Record, steps: &[(usize, Step)]) -> Result<(), JournalError> {
        // The update changes nothing. It locks the script's row, so that nobody claims it while the steps are written.
        const LOCK: &str = "UPDATE toolwright_calls SET version = version WHERE id = $1 RETURNING body";
        const PUT: &str = "INSERT INTO toolwright_steps (script_id, number, body) VALUES ($1, $2, $3)
            ON CONFLICT (script_id, number) DO UPDATE SET body = excluded.body";
        let rows = steps.iter().map(|(number, step)| Ok((*number as i64, encode(step)?)));
        let rows = rows.collect::<Result<Vec<_>, JournalError>>()?;
        on_pool!(self, |pool| {
            let mut transaction = pool.begin().await?;
            let stored: String = sqlx::query_scalar(LOCK).bind(script.id()).fetch_one(&mut *transaction).await?;
            let is_ours = decode::<Body>(script.id(), &stored).is_ok_and(|stored| stored.claim == script.body.claim);
            for (number, body) in rows.iter().filter(|_| is_ours) {
                sqlx::query(PUT).bind(script.id()).bind(number).bind(body).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
            is_ours.then_some(()).ok_or_else(JournalError::taken_over)
        })?
    }

    async fn steps(&self, script_id: &str) -> Result<Vec<Step>, JournalError> {
        const STEPS: &str = "SELECT body FROM toolwright_steps WHERE script_id = $1 ORDER BY number";
        let bodies: Vec<String> =
            on_pool!(self, |pool| sqlx::query_scalar(STEPS).bind(script_id).fetch_all(pool).await?)?;
        bodies.iter().map(|body| decode(script_id, body)).collect()
    }
}
