//! A bounded store for approvals that need only outlast one exchange with a client.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;

use super::error::JournalError;
use super::record::Record;
use super::store::Store;
use crate::stored::effects::FailedRun;
use crate::stored::record::State;
use crate::stored::step::Step;
use crate::sync::lock;
use crate::tool::{Plan, PlannedCall};

const MAX_GROUPS: usize = 256;
/// Above what one script may keep, so that a script is never forgotten for its own size alone.
const MAX_BYTES: usize = 320 << 20;

/// The oldest groups are forgotten first, finished ones before those that wait.
#[derive(Default)]
pub(crate) struct MemoryStore(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    records: HashMap<String, Record>,
    /// The oldest first.
    groups: VecDeque<Group>,
}

/// A call, or a script with its calls and steps. It is kept or forgotten as a whole.
struct Group {
    root_id: String,
    call_ids: Vec<String>,
    steps: BTreeMap<usize, Step>,
    bytes: usize,
}

impl MemoryStore {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        lock(&self.0)
    }
}

impl Contents {
    fn group(&mut self, root_id: &str) -> Result<&mut Group, JournalError> {
        self.groups.iter_mut().find(|group| group.root_id == root_id).ok_or_else(|| JournalError::not_found(root_id))
    }

    fn has_version(&self, id: &str, version: i64) -> bool {
        self.records.get(id).is_some_and(|stored| stored.version == version)
    }

    fn oldest_group_in(&self, states: &[State]) -> Option<usize> {
        let state_of = |group: &Group| self.records.get(&group.root_id).map(Record::state);
        self.groups.iter().position(|group| state_of(group).is_some_and(|state| states.contains(&state)))
    }

    fn forget(&mut self, position: usize) {
        let Some(group) = self.groups.remove(position) else { return };
        self.records.remove(&group.root_id);
        for id in &group.call_ids {
            self.records.remove(id);
        }
    }

    fn make_room(&mut self) {
        while self.groups.len() > MAX_GROUPS || self.groups.iter().map(|group| group.bytes).sum::<usize>() > MAX_BYTES {
            let finished = self.oldest_group_in(&[State::Done, State::Denied, State::Expired, State::OutcomeUnknown]);
            let victim = finished.or_else(|| self.oldest_group_in(&[State::Pending, State::Paused, State::Approved]));
            self.forget(victim.unwrap_or(0));
        }
    }
}

/// About how many bytes a record takes before it has a result.
fn size_when_new(record: &Record) -> usize {
    let planned = record.body.plan.iter().flat_map(Plan::calls).map(PlannedCall::arguments);
    let arguments: usize = planned.chain([record.arguments()]).map(|arguments| arguments.to_string().len()).sum();
    arguments + record.body.failed_run.as_ref().map_or(0, FailedRun::size)
}

#[async_trait]
impl Store for MemoryStore {
    fn is_durable(&self) -> bool {
        false
    }

    async fn insert(&self, record: &Record) -> Result<bool, JournalError> {
        let mut contents = self.contents();
        if contents.records.contains_key(record.id()) {
            return Ok(false);
        }
        let bytes = size_when_new(record);
        if let Some(script_id) = record.script_id() {
            let group = contents.group(script_id)?;
            group.call_ids.push(record.id.clone());
            group.bytes += bytes;
        } else {
            let group = Group { root_id: record.id.clone(), call_ids: Vec::new(), steps: BTreeMap::new(), bytes };
            contents.groups.push_back(group);
        }
        contents.records.insert(record.id.clone(), record.clone());
        contents.make_room();
        Ok(true)
    }

    async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        Ok(self.contents().records.get(id).cloned())
    }

    /// Records in a store that is not durable have no open keys.
    async fn get_open(&self, _open_key: &str) -> Result<Option<Record>, JournalError> {
        Ok(None)
    }

    async fn get_started(&self, _call_key: &str) -> Result<Vec<Record>, JournalError> {
        Ok(Vec::new())
    }

    /// Nobody could approve a record in memory between two requests, so none has a request key.
    async fn get_requested(&self, _request_key: &str) -> Result<Option<Record>, JournalError> {
        Ok(None)
    }

    async fn swap(&self, record: &Record) -> Result<bool, JournalError> {
        let mut contents = self.contents();
        if !contents.has_version(record.id(), record.version - 1) {
            return Ok(false);
        }
        contents.group(record.root_id())?.bytes += record.result().map_or(0, |result| result.size());
        contents.records.insert(record.id.clone(), record.clone());
        contents.make_room();
        Ok(true)
    }

    async fn remove(&self, record: &Record) -> Result<bool, JournalError> {
        let mut contents = self.contents();
        if !contents.has_version(record.id(), record.version) {
            return Ok(false);
        }
        contents.records.remove(record.id());
        if let Some(position) = contents.groups.iter().position(|group| group.root_id == record.id) {
            contents.forget(position);
        }
        Ok(true)
    }

    async fn put_steps(&self, script: &Record, steps: &[(usize, Step)]) -> Result<(), JournalError> {
        let mut contents = self.contents();
        let stored = contents.records.get(script.id()).ok_or_else(|| JournalError::not_found(script.id()))?;
        if stored.body.claim != script.body.claim {
            return Err(JournalError::taken_over());
        }
        let group = contents.group(script.id())?;
        for (number, step) in steps {
            group.bytes += step.size();
            if let Some(replaced) = group.steps.insert(*number, step.clone()) {
                group.bytes -= replaced.size();
            }
        }
        contents.make_room();
        Ok(())
    }

    async fn steps(&self, script_id: &str) -> Result<Vec<Step>, JournalError> {
        Ok(self.contents().group(script_id)?.steps.values().cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tool::ToolSpec;

    fn record(id: usize, state: State) -> Record {
        let mut record =
            Record::new(id.to_string(), &ToolSpec::new("pay", "", json!({})), json!({}), Default::default());
        record.state = state;
        record
    }

    #[tokio::test]
    async fn a_finished_call_is_forgotten_before_an_older_one_that_waits() {
        let store = MemoryStore::default();
        for id in 0..=MAX_GROUPS {
            let state = if id == 5 { State::Done } else { State::Pending };
            assert!(store.insert(&record(id, state)).await.unwrap());
        }
        assert!(store.get("0").await.unwrap().is_some());
        assert!(store.get("5").await.unwrap().is_none());

        store.insert(&record(MAX_GROUPS + 1, State::Pending)).await.unwrap();
        assert!(store.get("0").await.unwrap().is_none());
        assert_eq!(store.contents().records.len(), MAX_GROUPS);
    }
}
