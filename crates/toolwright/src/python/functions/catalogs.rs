//! The catalogs of one registry: one for each set of tools that its callers may see.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::catalog::Catalog;
use crate::context::ToolContext;
use crate::registry::{Registered, ToolRegistry};

/// Callers with the same rights share a catalog, so this many serve a program with that many roles.
const MAX_CATALOGS: usize = 32;

pub(crate) struct Catalogs<Ctx>(Mutex<Option<Arc<Edition<Ctx>>>>);

/// What was made from one version of the registry.
struct Edition<Ctx> {
    version: u64,
    tools: Vec<Arc<Registered<Ctx>>>,
    /// The positions of those tools that not every caller may see.
    restricted: Vec<usize>,
    /// The one that was used last is first.
    catalogs: Mutex<VecDeque<Known>>,
}

struct Known {
    /// The positions of the tools that it leaves out, in order.
    hidden: Vec<usize>,
    catalog: Arc<Catalog>,
}

impl<Ctx: Send + Sync + 'static> Catalogs<Ctx> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The tools that `caller` may see, or without one all of them. Equal sets of tools give the same `Arc`.
    pub(crate) fn get(&self, registry: &ToolRegistry<Ctx>, caller: Option<&ToolContext<Ctx>>) -> Arc<Catalog> {
        let edition = self.current_edition(registry);
        let is_hidden = |position: &usize| !registry.shows(&edition.tools[*position], caller);
        let hidden: Vec<usize> = edition.restricted.iter().copied().filter(is_hidden).collect();

        let mut catalogs = lock(&edition.catalogs);
        let position = catalogs.iter().position(|known| known.hidden == hidden);
        let known = position.and_then(|position| catalogs.remove(position)).unwrap_or_else(|| {
            let shown =
                edition.tools.iter().enumerate().filter(|(position, _)| hidden.binary_search(position).is_err());
            let specs = shown.map(|(_, registered)| registry.shown_spec(&registered.entry)).collect();
            Known { catalog: Arc::new(Catalog::new(specs)), hidden }
        });
        let catalog = known.catalog.clone();
        catalogs.push_front(known);
        catalogs.truncate(MAX_CATALOGS);
        catalog
    }

    /// Whether callers may differ in what they see.
    pub(crate) fn depend_on_caller(&self, registry: &ToolRegistry<Ctx>) -> bool {
        !self.current_edition(registry).restricted.is_empty()
    }

    fn current_edition(&self, registry: &ToolRegistry<Ctx>) -> Arc<Edition<Ctx>> {
        let version = *registry.changes().borrow();
        let mut current = lock(&self.0);
        current.take_if(|edition| edition.version != version);
        let edition = current.get_or_insert_with(|| {
            let tools = registry.entries();
            let is_restricted = |position: &usize| registry.is_visible_to_some_only(&tools[*position].entry);
            let restricted = (0..tools.len()).filter(is_restricted).collect();
            Arc::new(Edition { version, tools, restricted, catalogs: Mutex::default() })
        });
        edition.clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
