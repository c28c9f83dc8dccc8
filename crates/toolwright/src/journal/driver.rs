//! What the journal asks of a kind of database.

use async_trait::async_trait;

use crate::approval::JournalError;

/// Runs statements. Each method gives up on a database that stays silent, and none repeats what may have taken effect.
#[async_trait]
pub(super) trait Driver: Send + Sync {
    /// How many rows the statement changed.
    async fn execute(&self, statement: Statement) -> Result<u64, JournalError>;

    /// The rows of a query for all the columns of `toolwright_calls`.
    async fn calls(&self, query: Statement) -> Result<Vec<CallRow>, JournalError>;

    /// The rows of a query for one column of text.
    async fn texts(&self, query: Statement) -> Result<Vec<String>, JournalError>;

    /// Says whether the check passed, and so whether anything was written.
    async fn write_if(&self, transaction: CheckedWrites) -> Result<bool, JournalError>;
}

/// SQL that is valid in both databases, and the values of its parameters. No value ever becomes part of the SQL.
pub(super) struct Statement {
    pub(super) sql: &'static str,
    pub(super) parameters: Vec<Parameter>,
}

pub(super) enum Parameter {
    Integer(Option<i64>),
    Text(Option<String>),
}

impl Statement {
    pub(super) fn new(sql: &'static str) -> Self {
        Self { sql, parameters: Vec::new() }
    }

    pub(super) fn integer(mut self, value: impl Into<Option<i64>>) -> Self {
        self.parameters.push(Parameter::Integer(value.into()));
        self
    }

    pub(super) fn text(self, value: impl Into<String>) -> Self {
        self.optional_text(Some(value.into()))
    }

    pub(super) fn optional_text(mut self, value: Option<String>) -> Self {
        self.parameters.push(Parameter::Text(value));
        self
    }
}

/// One transaction, which locks a row, and writes only if that row is as expected.
pub(super) struct CheckedWrites {
    /// Gives one row, with one column of text.
    pub(super) lock: Statement,
    pub(super) check: Box<dyn FnOnce(&str) -> bool + Send>,
    pub(super) writes: Vec<Statement>,
}

/// A row of `toolwright_calls`.
pub(super) struct CallRow {
    pub(super) id: String,
    pub(super) state: String,
    pub(super) version: i64,
    pub(super) created_at: i64,
    pub(super) updated_at: i64,
    pub(super) due_at: Option<i64>,
    pub(super) open_key: Option<String>,
    pub(super) script_id: Option<String>,
    pub(super) body: String,
}
