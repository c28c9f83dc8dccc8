//! The queries, each written once for both databases.

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::driver::{CallRow, CheckedWrites, Driver, Statement};
use crate::approval::{JournalError, Record, Store, Tenancy};
use crate::stored::record::{Body, State};
use crate::stored::step::Step;

/// The most records that one listing gives.
pub(super) const PAGE: usize = 1_000;

/// A query for the records that meet a condition.
macro_rules! calls_where {
    ($condition:literal) => {
        Statement::new(concat!(
            "SELECT id, state, version, created_at, updated_at, due_at, open_key, script_id, body ",
            "FROM toolwright_calls WHERE ",
            $condition
        ))
    };
}

pub(super) struct Database {
    driver: Box<dyn Driver>,
}

impl Database {
    pub(super) fn new(driver: impl Driver + 'static) -> Self {
        Self { driver: Box::new(driver) }
    }

    pub(super) async fn list(
        &self,
        tenancy: &Tenancy,
        state: State,
        after: Option<&Record>,
    ) -> Result<Vec<Record>, JournalError> {
        let (time, id) = after.map_or((i64::MIN, ""), |record| (record.created_at, record.id()));
        let page = |query: Statement| query.text(state.to_string()).integer(time).text(id).integer(PAGE as i64);
        let query = match tenancy {
            Tenancy::Any => {
                page(calls_where!("state = $1 AND (created_at, id) > ($2, $3) ORDER BY created_at, id LIMIT $4"))
            }
            Tenancy::Only(tenant) => page(calls_where!(
                "tenant = $5 AND state = $1 AND (created_at, id) > ($2, $3) ORDER BY created_at, id LIMIT $4"
            ))
            .text(tenant),
            Tenancy::None => return Ok(Vec::new()),
        };
        self.records(query).await
    }

    /// A few of the ids that start so. The prefix must have no wildcard.
    pub(super) async fn ids_starting_with(&self, prefix: &str) -> Result<Vec<String>, JournalError> {
        let query = Statement::new("SELECT id FROM toolwright_calls WHERE id LIKE $1 ORDER BY id LIMIT 5");
        self.driver.texts(query.text(format!("{prefix}%"))).await
    }

    pub(super) async fn overdue(&self, now: i64) -> Result<Vec<Record>, JournalError> {
        self.records(calls_where!("due_at <= $1 ORDER BY due_at LIMIT $2").integer(now).integer(PAGE as i64)).await
    }

    /// Removes what was over by one time, and the paused scripts that nothing has touched since the other.
    /// A script's calls and steps go with it, and not before.
    pub(super) async fn prune(
        &self,
        tenancy: &Tenancy,
        over_before: i64,
        abandoned_before: i64,
    ) -> Result<u64, JournalError> {
        const BATCH: &str = "DELETE FROM toolwright_calls WHERE id IN (
            SELECT root.id FROM toolwright_calls AS root
            WHERE root.state IN ('done', 'denied', 'expired', 'paused') AND root.script_id IS NULL
            AND ($3 IS NULL OR root.tenant = $3)
            AND root.updated_at <= CASE root.state WHEN 'paused' THEN $2 ELSE $1 END
            AND NOT EXISTS (
                SELECT 1 FROM toolwright_calls AS child WHERE child.script_id = root.id AND (
                    child.updated_at > CASE root.state WHEN 'paused' THEN $2 ELSE $1 END
                    OR child.state NOT IN ('done', 'denied', 'expired')
                )
            ) LIMIT 5000)";
        let tenant = match tenancy {
            Tenancy::Any => None,
            Tenancy::Only(tenant) => Some(tenant),
            Tenancy::None => return Ok(0),
        };
        let mut removed = 0;
        loop {
            let batch =
                Statement::new(BATCH).integer(over_before).integer(abandoned_before).optional_text(tenant.cloned());
            match self.driver.execute(batch).await? {
                0 => return Ok(removed),
                more => removed += more,
            }
        }
    }

    async fn records(&self, query: Statement) -> Result<Vec<Record>, JournalError> {
        self.driver.calls(query).await?.into_iter().map(decode_record).collect()
    }

    /// Runs a statement that takes every column of a record, and says whether it changed a row.
    async fn write(&self, sql: &'static str, record: &Record) -> Result<bool, JournalError> {
        let statement = Statement::new(sql)
            .text(record.id())
            .text(record.state.to_string())
            .integer(record.version)
            .integer(record.created_at)
            .integer(record.updated_at)
            .integer(record.due_at)
            .optional_text(record.open_key.clone())
            .optional_text(record.script_id.clone())
            .text(encode(&record.body)?)
            .optional_text(record.body.tenant.clone())
            .optional_text(record.body.request_key.clone());
        Ok(self.driver.execute(statement).await? == 1)
    }
}

#[async_trait]
impl Store for Database {
    fn is_durable(&self) -> bool {
        true
    }

    async fn insert(&self, record: &Record) -> Result<bool, JournalError> {
        let sql = "INSERT INTO toolwright_calls
            (id, state, version, created_at, updated_at, due_at, open_key, script_id, body, tenant, request_key)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING";
        self.write(sql, record).await
    }

    async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        Ok(self.records(calls_where!("id = $1").text(id)).await?.pop())
    }

    async fn get_open(&self, open_key: &str) -> Result<Option<Record>, JournalError> {
        Ok(self.records(calls_where!("open_key = $1").text(open_key)).await?.pop())
    }

    async fn get_started(&self, call_key: &str) -> Result<Vec<Record>, JournalError> {
        // Few records are in these states, so the index on the state serves. A key is hexadecimal, and has no wildcard.
        let query = calls_where!("state IN ('running', 'outcome_unknown') AND (open_key LIKE $1 OR body LIKE $2)");
        self.records(query.text(format!("{call_key}%")).text(format!("%{call_key}%"))).await
    }

    async fn get_requested(&self, request_key: &str) -> Result<Option<Record>, JournalError> {
        let query = calls_where!("request_key = $1 ORDER BY created_at DESC LIMIT 1");
        Ok(self.records(query.text(request_key)).await?.pop())
    }

    async fn swap(&self, record: &Record) -> Result<bool, JournalError> {
        let sql = "UPDATE toolwright_calls SET state = $2, version = $3, created_at = $4, updated_at = $5, due_at = $6,
            open_key = $7, script_id = $8, body = $9, tenant = $10, request_key = $11
            WHERE id = $1 AND version = $3 - 1";
        self.write(sql, record).await
    }

    async fn remove(&self, record: &Record) -> Result<bool, JournalError> {
        let statement = Statement::new("DELETE FROM toolwright_calls WHERE id = $1 AND version = $2");
        Ok(self.driver.execute(statement.text(record.id()).integer(record.version)).await? == 1)
    }

    async fn put_steps(&self, script: &Record, steps: &[(usize, Step)]) -> Result<(), JournalError> {
        // The update changes nothing. It locks the script's row, so that nobody claims it while the steps are written.
        const LOCK: &str = "UPDATE toolwright_calls SET version = version WHERE id = $1 RETURNING body";
        const PUT: &str = "INSERT INTO toolwright_steps (script_id, number, body) VALUES ($1, $2, $3)
            ON CONFLICT (script_id, number) DO UPDATE SET body = excluded.body";
        let mut writes = Vec::with_capacity(steps.len());
        for (number, step) in steps {
            writes.push(Statement::new(PUT).text(script.id()).integer(*number as i64).text(encode(step)?));
        }
        let our_claim = script.body.claim.clone();
        let is_ours = move |body: &str| serde_json::from_str::<Body>(body).is_ok_and(|body| body.claim == our_claim);
        let lock = Statement::new(LOCK).text(script.id());
        if !self.driver.write_if(CheckedWrites { lock, check: Box::new(is_ours), writes }).await? {
            return Err(JournalError::taken_over());
        }
        Ok(())
    }

    async fn steps(&self, script_id: &str) -> Result<Vec<Step>, JournalError> {
        let query = Statement::new("SELECT body FROM toolwright_steps WHERE script_id = $1 ORDER BY number");
        let bodies = self.driver.texts(query.text(script_id)).await?;
        bodies.iter().map(|body| decode(script_id, body)).collect()
    }
}

fn decode_record(row: CallRow) -> Result<Record, JournalError> {
    let CallRow { id, state, version, created_at, updated_at, due_at, open_key, script_id, body } = row;
    let state = decode(&id, &format!("\"{state}\""))?;
    let body = decode(&id, &body)?;
    Ok(Record { id, state, version, created_at, updated_at, due_at, open_key, script_id, body, rest_of_plan: None })
}

fn decode<T: DeserializeOwned>(id: &str, text: &str) -> Result<T, JournalError> {
    serde_json::from_str(text).map_err(|error| JournalError::storage(format!("the record {id} is damaged: {error}")))
}

fn encode(value: &impl serde::Serialize) -> Result<String, JournalError> {
    serde_json::to_string(value).map_err(JournalError::storage)
}
