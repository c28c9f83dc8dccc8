//! The tools that a registry's handles share. Calls read it without a lock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use arc_swap::{ArcSwap, Guard};
use foldhash::HashMap;
use tokio::sync::watch;

use super::entry::Entry;
use crate::sync::lock;
use crate::tool::{DefinitionError, Tool, ToolSpec};

pub(crate) struct Registered<Ctx> {
    pub(crate) entry: Entry<Ctx>,
    pub(crate) tool: Arc<dyn Tool<Ctx>>,
}

impl<Ctx> Registered<Ctx> {
    #[inline]
    pub(crate) fn spec(&self) -> &ToolSpec {
        &self.entry.spec
    }
}

type Entries<Ctx> = BTreeMap<String, Arc<Registered<Ctx>>>;
/// `None` after a change, until the next call rebuilds it.
type Lookup<Ctx> = Option<HashMap<String, Arc<Registered<Ctx>>>>;

pub(super) struct Table<Ctx> {
    entries: Mutex<Entries<Ctx>>,
    /// A copy for calls. A change only discards it, so that registering many tools takes linear time.
    lookup: ArcSwap<Lookup<Ctx>>,
    version: watch::Sender<u64>,
}

/// The tools at one moment. A call in flight keeps its tool, whatever becomes of the table.
pub(crate) struct Snapshot<Ctx>(Guard<Arc<Lookup<Ctx>>>);

impl<Ctx> Snapshot<Ctx> {
    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&Registered<Ctx>> {
        let Some(tools) = &**self.0 else { return None };
        tools.get(name).map(Arc::as_ref)
    }
}

impl<Ctx> Table<Ctx> {
    pub(super) fn holding(tools: Vec<Arc<Registered<Ctx>>>) -> Self {
        let entries = tools.into_iter().map(|tool| (tool.spec().name().to_owned(), tool)).collect();
        Self { entries: Mutex::new(entries), lookup: ArcSwap::default(), version: watch::Sender::new(0) }
    }

    fn lock(&self) -> MutexGuard<'_, Entries<Ctx>> {
        lock(&self.entries)
    }

    #[inline]
    pub(super) fn snapshot(&self) -> Snapshot<Ctx> {
        let lookup = self.lookup.load();
        if lookup.is_some() { Snapshot(lookup) } else { self.rebuild() }
    }

    #[cold]
    fn rebuild(&self) -> Snapshot<Ctx> {
        let entries = self.lock();
        if self.lookup.load().is_none() {
            self.lookup.store(Arc::new(Some(entries.clone().into_iter().collect())));
        }
        Snapshot(self.lookup.load())
    }

    pub(super) fn sorted(&self) -> Vec<Arc<Registered<Ctx>>> {
        self.lock().values().cloned().collect()
    }

    pub(super) fn changes(&self) -> watch::Receiver<u64> {
        self.version.subscribe()
    }

    pub(super) fn add(&self, new: Vec<Registered<Ctx>>) -> Result<(), DefinitionError> {
        let mut entries = self.lock();
        let mut new_names = BTreeSet::new();
        for name in new.iter().map(|entry| entry.spec().name()) {
            if entries.contains_key(name) || !new_names.insert(name) {
                return Err(DefinitionError::new(name, "its name is taken"));
            }
        }
        entries.extend(new.into_iter().map(|entry| (entry.spec().name().to_owned(), Arc::new(entry))));
        self.changed(entries);
        Ok(())
    }

    pub(super) fn put(&self, entry: Registered<Ctx>) {
        let mut entries = self.lock();
        let _replaced = entries.insert(entry.spec().name().to_owned(), Arc::new(entry));
        self.changed(entries);
    }

    pub(super) fn remove(&self, name: &str) -> bool {
        let mut entries = self.lock();
        let removed = entries.remove(name);
        if removed.is_some() {
            self.changed(entries);
        }
        removed.is_some()
    }

    /// Takes the lock so as to release it before any tool is dropped, since a tool's `Drop` may use the registry.
    fn changed(&self, entries: MutexGuard<'_, Entries<Ctx>>) {
        let _stale = self.lookup.load().is_some().then(|| self.lookup.swap(Arc::new(None)));
        self.version.send_modify(|version| *version += 1);
        drop(entries);
    }
}
