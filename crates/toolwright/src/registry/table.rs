//! The tools that a registry's handles share. Calls read it without a lock.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arc_swap::{ArcSwap, Guard};
use foldhash::HashMap;
use tokio::sync::{Semaphore, watch};

use super::Policy;
use crate::arguments::Checker;
use crate::tool::{DefinitionError, Tool, ToolSpec};

/// All that the path needs of a tool, but its handler.
pub(super) struct Entry<Ctx> {
    pub(super) spec: ToolSpec,
    pub(super) checker: Arc<Checker>,
    pub(super) slots: Option<Arc<Semaphore>>,
    /// The registries that the tool was merged from, the first first, and its spec in each.
    pub(super) sources: Vec<(Arc<Policy<Ctx>>, ToolSpec)>,
}

impl<Ctx> Entry<Ctx> {
    pub(super) fn new(spec: ToolSpec) -> Result<Self, DefinitionError> {
        vet(&spec)?;
        let refuse = |cause| DefinitionError::new(spec.name(), cause);
        // Validators need a `Value`, which is what reading in one pass saves.
        let reads_in_one_pass = spec.input_type.is_some() && spec.validators.is_empty();
        let derive = spec.input_type.and_then(|input_type| input_type.derive_schema);
        let enforced = crate::schema::enforced_schema(spec.name(), spec.input_schema(), derive);
        let checker = Checker::new(&enforced, reads_in_one_pass).map_err(refuse)?.into();
        if let Some(output) = spec.output_schema() {
            crate::schema::compile(output).map_err(|cause| refuse(format!("its output schema is broken: {cause}")))?;
        }
        let slots = spec.max_concurrency.map(|calls| Semaphore::new(calls.min(Semaphore::MAX_PERMITS)).into());
        Ok(Self { spec, checker, slots, sources: Vec::new() })
    }

    pub(super) fn merged(&self, prefix: &str, source: &Arc<Policy<Ctx>>) -> Result<Self, DefinitionError> {
        let mut spec = self.spec.clone().with_name(format!("{prefix}{}", self.spec.name()));
        if let Some(timeout) = spec.timeout().or(source.default_timeout) {
            spec = spec.with_timeout(timeout);
        }
        vet(&spec)?;
        let sources = self.sources.iter().cloned().chain([(source.clone(), self.spec.clone())]).collect();
        Ok(Self { spec, checker: self.checker.clone(), slots: self.slots.clone(), sources })
    }
}

fn vet(spec: &ToolSpec) -> Result<(), DefinitionError> {
    let cause = match &spec.defect {
        Some(defect) => defect.as_str(),
        None if spec.name().is_empty() => "its name is empty",
        None if spec.name().contains(char::is_control) => "its name has a control character",
        None if spec.max_concurrency == Some(0) => "its concurrency limit is 0, so it could never run",
        None => return Ok(()),
    };
    Err(DefinitionError::new(spec.name(), cause))
}

pub(super) struct Registered<Ctx> {
    pub(super) entry: Entry<Ctx>,
    pub(super) tool: Arc<dyn Tool<Ctx>>,
}

impl<Ctx> Registered<Ctx> {
    #[inline]
    pub(super) fn spec(&self) -> &ToolSpec {
        &self.entry.spec
    }
}

type Entries<Ctx> = BTreeMap<String, Arc<Registered<Ctx>>>;
type Lookup<Ctx> = Option<HashMap<String, Arc<Registered<Ctx>>>>;

pub(super) struct Table<Ctx> {
    entries: Mutex<Entries<Ctx>>,
    /// A copy for calls. A change only discards it, so that registering many tools takes linear time.
    lookup: ArcSwap<Lookup<Ctx>>,
    version: watch::Sender<u64>,
}

pub(super) struct Snapshot<Ctx>(Guard<Arc<Lookup<Ctx>>>);

impl<Ctx> Snapshot<Ctx> {
    #[inline]
    pub(super) fn get(&self, name: &str) -> Option<&Registered<Ctx>> {
        self.0.as_ref().as_ref()?.get(name).map(Arc::as_ref)
    }
}

impl<Ctx> Table<Ctx> {
    pub(super) fn holding(tools: Vec<Arc<Registered<Ctx>>>) -> Self {
        let entries = Mutex::new(tools.into_iter().map(|tool| (tool.spec().name().to_owned(), tool)).collect());
        Self { entries, lookup: ArcSwap::default(), version: watch::Sender::new(0) }
    }

    fn lock(&self) -> MutexGuard<'_, Entries<Ctx>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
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
        if let Some(entry) = new.iter().find(|entry| entries.contains_key(entry.spec().name())) {
            return Err(DefinitionError::new(entry.spec().name(), "its name is taken"));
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
