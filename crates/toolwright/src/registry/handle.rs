//! A handle on a table of tools: registering and merging.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::entry::Entry;
use super::policy::Policy;
use super::table::{Registered, Snapshot, Table};
use crate::context::ToolContext;
use crate::tool::{ClosureTool, DefinitionError, Tool, ToolSpec, Toolset};

type Filter = Arc<dyn Fn(&ToolSpec) -> bool + Send + Sync>;

/// A set of tools, and the rules under which they are called. `Ctx` is the application's state.
///
/// It is a handle: clones share their tools. Hooks, middleware, limits and all other rules belong to one handle, so a
/// `with_*` method leaves earlier clones as they were.
///
/// ```
/// use toolwright::prelude::*;
///
/// /// Add two numbers.
/// #[tool(tier = Observe)]
/// async fn add(a: i32, b: i32) -> i64 {
///     i64::from(a) + i64::from(b)
/// }
///
/// # #[tokio::main] async fn main() -> anyhow::Result<()> {
/// let registry = ToolRegistry::new();
/// registry.register(AddTool)?;
/// let result = registry.call(&ToolContext::new(()), ToolCall::new("add", r#"{"a": 2, "b": "3"}"#)).await;
/// assert_eq!(result.text(), "5");
/// # Ok(()) }
/// ```
pub struct ToolRegistry<Ctx = ()> {
    table: Arc<Table<Ctx>>,
    pub(crate) policy: Arc<Policy<Ctx>>,
    pub(super) filter: Option<Filter>,
    /// The callers whose view this is, the latest last. It shows only what all of them may see.
    pub(super) viewers: Vec<Viewer<Ctx>>,
}

/// A context behind a trait object, so that a registry is `Send` and `Sync` whatever `Ctx` is.
type Viewer<Ctx> = Arc<dyn Borrow<ToolContext<Ctx>> + Send + Sync>;

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// An empty registry.
    pub fn new() -> Self {
        Self {
            table: Arc::new(Table::holding(Vec::new())),
            policy: Arc::new(Policy::new()),
            filter: None,
            viewers: Vec::new(),
        }
    }

    /// Adds a tool and compiles its schema.
    ///
    /// # Errors
    ///
    /// If the name is taken or unfit, a schema is broken or refers to another document, or this is a filtered view.
    pub fn register(&self, tool: impl Tool<Ctx>) -> Result<(), DefinitionError> {
        self.register_with(tool, |spec| spec)
    }

    /// Adds a tool under a changed spec: another name, tier or time-out, more validators.
    ///
    /// # Errors
    ///
    /// As for [`register`](Self::register).
    pub fn register_with(
        &self,
        tool: impl Tool<Ctx>,
        change: impl FnOnce(ToolSpec) -> ToolSpec,
    ) -> Result<(), DefinitionError> {
        let own_spec = tool.spec();
        let handler = own_spec.handler.clone();
        let mut spec = change(own_spec);
        spec.handler = handler;
        self.writable(spec.name())?.add(vec![Registered { entry: Entry::new(spec)?, tool: Arc::new(tool) }])
    }

    /// Adds the tools of a [`#[toolset]`](macro@crate::toolset): all of them, or none. To keep a handle on the
    /// toolset, pass it in an `Arc`.
    ///
    /// # Errors
    ///
    /// As for [`register`](Self::register).
    pub fn register_all(&self, toolset: impl Toolset<Ctx>) -> Result<(), DefinitionError> {
        let mut new = Vec::new();
        for tool in Toolset::tools(Arc::new(toolset)) {
            let spec = tool.spec();
            self.writable(spec.name())?;
            new.push(Registered { entry: Entry::new(spec)?, tool: Arc::from(tool) });
        }
        self.table.add(new)
    }

    /// Adds a tool, in place of any with its name. Calls in flight finish with the old one.
    ///
    /// # Errors
    ///
    /// As for [`register`](Self::register), in which case the old tool stays.
    pub fn replace(&self, tool: impl Tool<Ctx>) -> Result<(), DefinitionError> {
        let spec = tool.spec();
        self.writable(spec.name())?.put(Registered { entry: Entry::new(spec)?, tool: Arc::new(tool) });
        Ok(())
    }

    /// Removes a tool, and says whether there was one.
    ///
    /// # Errors
    ///
    /// If this is a filtered view.
    pub fn unregister(&self, name: &str) -> Result<bool, DefinitionError> {
        Ok(self.writable(name)?.remove(name))
    }

    /// Adds the tools that `source` has now, each with `prefix` before its name: all of them, or none.
    ///
    /// They keep all their source's rules but its limit on results, and those rules see the names that they had
    /// there. This registry's apply as well, and if it has a journal, their calls wait in that one.
    ///
    /// # Errors
    ///
    /// If a name is taken or unfit, or this is a filtered view.
    pub fn merge(&self, prefix: &str, source: &Self) -> Result<(), DefinitionError> {
        let table = self.writable(prefix)?;
        let mut merged = Vec::new();
        for registered in source.entries() {
            let entry = registered.entry.merged(prefix, &source.policy)?;
            merged.push(Registered { entry, tool: registered.tool.clone() });
        }
        table.add(merged)
    }

    /// A registry with the same rules and, for now, the same tools, whose changes are its own.
    pub(crate) fn forked(&self) -> Self {
        Self { table: Arc::new(Table::holding(self.entries())), filter: None, viewers: Vec::new(), ..self.clone() }
    }

    /// Signals each change to the set of tools, with a number that only grows.
    pub(crate) fn changes(&self) -> tokio::sync::watch::Receiver<u64> {
        self.table.changes()
    }

    /// All the tools, also those that this view hides.
    #[inline]
    pub(crate) fn snapshot(&self) -> Snapshot<Ctx> {
        self.table.snapshot()
    }

    /// The same, in the order of their names.
    pub(crate) fn unfiltered_entries(&self) -> Vec<Arc<Registered<Ctx>>> {
        self.table.sorted()
    }

    fn writable(&self, name: &str) -> Result<&Table<Ctx>, DefinitionError> {
        if self.filter.is_some() || !self.viewers.is_empty() {
            return Err(DefinitionError::new(name, "a filtered view cannot change the tools; use its registry"));
        }
        Ok(&self.table)
    }
}

impl<Ctx: Send + Sync + 'static> Default for ToolRegistry<Ctx> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Ctx> Clone for ToolRegistry<Ctx> {
    fn clone(&self) -> Self {
        Self {
            table: self.table.clone(),
            policy: self.policy.clone(),
            filter: self.filter.clone(),
            viewers: self.viewers.clone(),
        }
    }
}

impl<Ctx: Send + Sync + 'static> fmt::Debug for ToolRegistry<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.entries().iter().map(|registered| registered.spec().name())).finish()
    }
}

/// Registers a closure in one step. This trait is sealed.
pub trait ToolRegistryExt: sealed::Sealed {
    /// Registers a [`ClosureTool`].
    ///
    /// # Errors
    ///
    /// If `name` is not the spec's, and as for [`ToolRegistry::register`].
    fn register_fn(
        &self,
        name: impl Into<String>,
        spec: ToolSpec,
        closure: impl Fn(Value) -> anyhow::Result<Value> + Send + Sync + 'static,
    ) -> Result<(), DefinitionError>;
}

impl<Ctx: Send + Sync + 'static> ToolRegistryExt for ToolRegistry<Ctx> {
    fn register_fn(
        &self,
        name: impl Into<String>,
        spec: ToolSpec,
        closure: impl Fn(Value) -> anyhow::Result<Value> + Send + Sync + 'static,
    ) -> Result<(), DefinitionError> {
        self.register(ClosureTool::new(name, spec, closure))
    }
}

mod sealed {
    pub trait Sealed {}

    impl<Ctx> Sealed for super::ToolRegistry<Ctx> {}
}
