//! A store, and the rules by which its records change state.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::error::JournalError;
use super::id::is_id;
use super::record::{Record, Timing};
use super::store::Store;
use super::tenancy::Tenancy;
use crate::registry::Recorder;
use crate::stored::digest;
use crate::stored::record::State;
use crate::tool::ToolSpec;

/// serde_json reads 128 levels, and a record puts some of its own around the arguments.
const MAX_ARGUMENT_DEPTH: usize = 100;
/// How often to try again when a twin is decided between the two looks that find it.
const HOLD_ATTEMPTS: usize = 8;

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) timing: Timing,
    pub(crate) tenancy: Tenancy,
}

/// Who shares a waiting call's record: an equal call with an equal owner gets the same id.
#[derive(Default)]
pub(crate) struct Owner<'a> {
    /// Tells one script's call from another's. It is empty outside a script.
    pub(crate) within: &'a str,
    pub(crate) client: Option<&'a str>,
    /// What merges put before the tool's name.
    pub(crate) prefix: &'a str,
}

impl Queue {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let timing = Timing { expiry: Duration::from_secs(7 * 24 * 3600), lease: Duration::from_secs(10) };
        Self { store, timing, tenancy: Tenancy::Any }
    }

    /// The queue that a registry knows only as a recorder.
    pub(crate) fn of(recorder: &Arc<dyn Recorder>) -> Option<&Self> {
        (&**recorder as &dyn Any).downcast_ref()
    }

    /// Nobody could bring a result to a call that waits in memory.
    pub(crate) fn can_hold(&self, spec: &ToolSpec) -> bool {
        !spec.handler.is_external || self.store.is_durable()
    }

    /// The record as of now: an overdue one is moved on first.
    pub(crate) async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        if !is_id(id) {
            return Ok(None);
        }
        loop {
            let stored = self.store.get(id).await?;
            let Some(mut record) = stored.filter(|record| self.tenancy.includes(record.tenant())) else {
                return Ok(None);
            };
            let Some(state) = record.state_when_overdue() else { return Ok(Some(record)) };
            if self.advance(&mut record, state).await? {
                return Ok(Some(record));
            }
        }
    }

    /// Reads the plan of a call that has only the rest of another's.
    pub(crate) async fn with_plan(&self, mut record: Record) -> Result<Record, JournalError> {
        if let Some(rest) = &record.body.rest_of_plan {
            let whole = self.store.get(&rest.of).await?.and_then(|first| first.body.plan);
            record.rest_of_plan = whole.map(|plan| plan.after(rest.after));
        }
        Ok(record)
    }

    /// Stores a new record in a state. Says whether it did: another may have its id or its open key.
    pub(crate) async fn insert(&self, record: &mut Record, state: State) -> Result<bool, JournalError> {
        check_depth(record.arguments()).map_err(JournalError::storage)?;
        if !self.tenancy.includes(record.tenant()) {
            return Err(JournalError::storage("it is limited to a tenant that is not this caller's"));
        }
        record.enter(state, self.timing);
        self.store.insert(record).await
    }

    /// Stores a record in a new state, unless someone else has changed it since it was read.
    pub(crate) async fn advance(&self, record: &mut Record, state: State) -> Result<bool, JournalError> {
        let mut next = record.clone();
        next.enter(state, self.timing);
        let is_stored = self.store.swap(&next).await?;
        if is_stored {
            *record = next;
        }
        Ok(is_stored)
    }

    /// Applies a change, which gives the next state or declines, until it sticks. Returns the record either way.
    pub(crate) async fn update(
        &self,
        id: &str,
        change: impl Fn(&mut Record) -> Option<State> + Send,
    ) -> Result<Record, JournalError> {
        loop {
            let mut record = self.get(id).await?.ok_or_else(|| JournalError::not_found(id))?;
            let Some(state) = change(&mut record) else { return Ok(record) };
            if self.advance(&mut record, state).await? {
                return Ok(record);
            }
        }
    }

    /// Gives a record its open key. Nobody can settle a record in memory, so there it would block the call for ever.
    pub(super) fn set_open_key(&self, record: &mut Record, owner: &Owner<'_>) {
        if self.store.is_durable() {
            let owner_key = digest::owner_key(owner.within, owner.client, owner.prefix);
            record.open_key = Some(digest::call_key(&record.body) + &owner_key);
        }
    }

    /// A record of an equal call whose outcome is unknown, whichever client or script made it.
    pub(super) async fn unknown_twin(&self, call: &Record) -> Result<Option<Record>, JournalError> {
        let call_key = digest::call_key(&call.body);
        for started in self.store.get_started(&call_key).await? {
            // One that is stored as running may have lost its process.
            if started.has_call_key(&call_key)
                && let Some(twin) = self.get(started.id()).await?
                && twin.state == State::OutcomeUnknown
            {
                return Ok(Some(twin));
            }
        }
        Ok(None)
    }

    /// Queues a call, or finds the same call unfinished already. Gives the record that its caller must wait for.
    pub(crate) async fn hold(&self, mut call: Record, owner: &Owner<'_>) -> Result<Record, JournalError> {
        // A call that has waited since format 1 has that format's key, so no insert would clash with it.
        if call.tenant().is_none()
            && let Some(queued) = self.store.get_open(&digest::format_1_open_key(&call.body, owner.within)).await?
            && let Some(held) = self.get(queued.id()).await?
            && held.open_key.is_some()
        {
            return Ok(held);
        }
        self.set_open_key(&mut call, owner);
        for _ in 0..HOLD_ATTEMPTS {
            if self.insert(&mut call, State::Pending).await? {
                return Ok(call);
            }
            let twin = self.store.get_open(call.open_key.as_deref().unwrap_or_default()).await?;
            let clashing_id = twin.as_ref().map_or(call.id(), Record::id);
            if let Some(held) = self.get(clashing_id).await?
                && (held.open_key.is_some() || held.id == call.id)
            {
                return Ok(held);
            }
        }
        Err(JournalError::storage("the same call keeps being queued and decided"))
    }
}

pub(super) fn check_depth(arguments: &Value) -> Result<(), String> {
    if crate::schema::deeper_than(arguments, MAX_ARGUMENT_DEPTH) {
        return Err(format!("the arguments are nested more than {MAX_ARGUMENT_DEPTH} levels deep"));
    }
    Ok(())
}
