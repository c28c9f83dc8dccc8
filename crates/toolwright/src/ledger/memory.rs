//! A bounded store for approvals that need only outlast one exchange with a client.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use super::{JournalError, Record, State, Step, Store};

const MAX_ROOTS: usize = 256;
const MAX_BYTES: usize = 256 << 20;

/// The oldest entries are forgotten first, finished ones before those that wait.
#[derive(Default)]
pub(crate) struct MemoryStore(Mutex<VecDeque<Entry>>);

/// A call, or a script followed by its calls.
struct Entry {
    records: Vec<Record>,
    steps: BTreeMap<usize, Step>,
    bytes: usize,
}

impl MemoryStore {
    fn entries(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, is_wanted: impl Fn(&Record) -> bool) -> Option<Record> {
        self.entries().iter().flat_map(|entry| &entry.records).find(|record| is_wanted(record)).cloned()
    }
}

fn size(value: &impl serde::Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |text| text.len())
}

fn script<'a>(entries: &'a mut VecDeque<Entry>, id: &str) -> Result<&'a mut Entry, JournalError> {
    entries.iter_mut().find(|entry| entry.records[0].id == id).ok_or_else(|| JournalError::not_found(id))
}

fn make_room(entries: &mut VecDeque<Entry>) {
    while entries.len() > MAX_ROOTS || entries.iter().map(|entry| entry.bytes).sum::<usize>() > MAX_BYTES {
        let oldest = |states: &[State]| entries.iter().position(|entry| states.contains(&entry.records[0].state));
        let victim =
            oldest(&[State::Done, State::Denied, State::Expired]).or_else(|| oldest(&[State::Pending, State::Paused]));
        entries.remove(victim.unwrap_or(0));
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn insert(&self, record: &Record) -> Result<bool, JournalError> {
        let mut entries = self.entries();
        let clashes =
            |other: &Record| other.id == record.id || (other.open_key.is_some() && other.open_key == record.open_key);
        if entries.iter().flat_map(|entry| &entry.records).any(clashes) {
            return Ok(false);
        }
        let bytes = size(&record.body);
        if let Some(id) = record.script_id() {
            let entry = script(&mut entries, id)?;
            entry.records.push(record.clone());
            entry.bytes += bytes;
        } else {
            entries.push_back(Entry { records: vec![record.clone()], steps: BTreeMap::new(), bytes });
        }
        make_room(&mut entries);
        Ok(true)
    }

    async fn get(&self, id: &str) -> Result<Option<Record>, JournalError> {
        Ok(self.find(|record| record.id == id))
    }

    async fn get_open(&self, open_key: &str) -> Result<Option<Record>, JournalError> {
        Ok(self.find(|record| record.open_key.as_deref() == Some(open_key)))
    }

    async fn swap(&self, record: &Record) -> Result<bool, JournalError> {
        let mut entries = self.entries();
        let Ok(entry) = script(&mut entries, record.script_id().unwrap_or(record.id())) else { return Ok(false) };
        let is_predecessor = |stored: &&mut Record| stored.id == record.id && stored.version + 1 == record.version;
        let Some(stored) = entry.records.iter_mut().find(is_predecessor) else { return Ok(false) };
        *stored = record.clone();
        entry.bytes += record.result().map_or(0, size);
        make_room(&mut entries);
        Ok(true)
    }

    async fn remove(&self, id: &str) -> Result<(), JournalError> {
        self.entries().retain(|entry| entry.records[0].id != id);
        Ok(())
    }

    async fn put_steps(&self, claimed: &Record, steps: &[(usize, Step)]) -> Result<(), JournalError> {
        let mut entries = self.entries();
        let entry = script(&mut entries, claimed.id())?;
        if entry.records[0].body.claim != claimed.body.claim {
            return Err(JournalError::taken_over());
        }
        entry.bytes += size(&steps);
        entry.steps.extend(steps.iter().cloned());
        make_room(&mut entries);
        Ok(())
    }

    async fn steps(&self, script_id: &str) -> Result<Vec<Step>, JournalError> {
        Ok(script(&mut self.entries(), script_id)?.steps.values().cloned().collect())
    }
}
