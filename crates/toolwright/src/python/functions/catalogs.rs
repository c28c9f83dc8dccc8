//! The catalogs of one registry: one for each set of tools that its callers may see.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::catalog::Catalog;
use crate::context::ToolContext;
use crate::registry::{Registered, ToolRegistry};
use crate::sync::lock;

/// Callers with the same rights share a catalog, so this many serve a program with that many roles.
const MAX_CATALOGS: usize = 32;

pub(crate) struct Catalogs<Ctx>(Mutex<Option<Arc<Snapshot<Ctx>>>>);

/// What was made from one version of the registry.
struct Snapshot<Ctx> {
    version: u64,
    tools: Vec<Arc<Registered<Ctx>>>,
    /// The positions of those tools that not every caller may see.
    restricted: Vec<usize>,
    /// The one that was used last is first.
    catalogs: Mutex<VecDeque<CachedCatalog>>,
}

struct CachedCatalog {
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
        let snapshot = self.current_snapshot(registry);
        let is_hidden = |position: &usize| !registry.shows(&snapshot.tools[*position], caller);
        let hidden: Vec<usize> = snapshot.restricted.iter().copied().filter(is_hidden).collect();

        let mut catalogs = lock(&snapshot.catalogs);
        let position = catalogs.iter().position(|cached| cached.hidden == hidden);
        let cached = match position.and_then(|position| catalogs.remove(position)) {
            Some(cached) => cached,
            None => CachedCatalog { catalog: Arc::new(snapshot.catalog_without(&hidden, registry)), hidden },
        };
        let catalog = cached.catalog.clone();
        catalogs.push_front(cached);
        catalogs.truncate(MAX_CATALOGS);
        catalog
    }

    /// Whether callers may differ in what they see.
    pub(crate) fn depend_on_caller(&self, registry: &ToolRegistry<Ctx>) -> bool {
        !self.current_snapshot(registry).restricted.is_empty()
    }

    fn current_snapshot(&self, registry: &ToolRegistry<Ctx>) -> Arc<Snapshot<Ctx>> {
        let version = *registry.changes().borrow();
        let mut current = lock(&self.0);
        current.take_if(|snapshot| snapshot.version != version);
        let snapshot = current.get_or_insert_with(|| {
            let tools = registry.entries();
            let is_restricted = |position: &usize| registry.has_visibility_rules(&tools[*position].entry);
            let restricted = (0..tools.len()).filter(is_restricted).collect();
            Arc::new(Snapshot { version, tools, restricted, catalogs: Mutex::default() })
        });
        snapshot.clone()
    }
}

impl<Ctx: Send + Sync + 'static> Snapshot<Ctx> {
    fn catalog_without(&self, hidden: &[usize], registry: &ToolRegistry<Ctx>) -> Catalog {
        let shown = (0..self.tools.len()).filter(|position| hidden.binary_search(position).is_err());
        Catalog::new(shown.map(|position| registry.shown_spec(&self.tools[position].entry)).collect())
    }
}
