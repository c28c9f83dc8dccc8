//! What scripts call a registry's tools.

use std::collections::HashMap;
use std::sync::Mutex;

use super::catalog::Catalog;
use crate::ToolRegistry;
use crate::sync::lock;

/// The name of each tool's function. It follows the registry, since a new tool can change another's name.
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct FunctionNames<Ctx> {
    registry: ToolRegistry<Ctx>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    registry_version: Option<u64>,
    by_tool: HashMap<String, String>,
}

impl<Ctx: Send + Sync + 'static> FunctionNames<Ctx> {
    /// The names of this registry's tools.
    pub fn new(registry: ToolRegistry<Ctx>) -> Self {
        Self { registry, cache: Mutex::default() }
    }

    /// `None` if the registry has no such tool.
    pub fn of(&self, tool: &str) -> Option<String> {
        let version = Some(*self.registry.changes().borrow());
        let mut cache = lock(&self.cache);
        if cache.registry_version != version {
            let functions = Catalog::new(self.registry.specs()).functions.into_iter();
            cache.by_tool = functions.map(|(name, function)| (function.spec.name().to_owned(), name)).collect();
            cache.registry_version = version;
        }
        cache.by_tool.get(tool).cloned()
    }
}
