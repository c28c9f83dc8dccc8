//! Where records are kept.

use async_trait::async_trait;

use super::error::JournalError;
use super::record::Record;
use crate::stored::step::Step;

#[async_trait]
pub(crate) trait Store: Send + Sync + 'static {
    /// Whether its records outlast the process, so that a person can list, approve and settle them.
    fn is_durable(&self) -> bool;

    /// Adds a record, unless one has its id or its open key. Says whether it did.
    async fn insert(&self, record: &Record) -> Result<bool, JournalError>;

    async fn get(&self, id: &str) -> Result<Option<Record>, JournalError>;

    async fn get_open(&self, open_key: &str) -> Result<Option<Record>, JournalError>;

    /// The records that are running or whose outcome is unknown, and that have `call_key` at the start of their open key
    /// or anywhere in their body.
    async fn get_started(&self, call_key: &str) -> Result<Vec<Record>, JournalError>;

    /// The newest record whose body has this `request_key`.
    async fn get_requested(&self, request_key: &str) -> Result<Option<Record>, JournalError>;

    /// Replaces the record whose version is one before this one's. Says whether there was one.
    async fn swap(&self, record: &Record) -> Result<bool, JournalError>;

    /// Removes a record, unless it has changed since it was read. A script's steps and calls go with it.
    async fn remove(&self, record: &Record) -> Result<bool, JournalError>;

    /// Adds or replaces steps by their number, unless the script has been claimed anew since it was read.
    async fn put_steps(&self, script: &Record, steps: &[(usize, Step)]) -> Result<(), JournalError>;

    async fn steps(&self, script_id: &str) -> Result<Vec<Step>, JournalError>;
}
