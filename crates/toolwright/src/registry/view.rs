//! Which tools a handle shows, and in what form.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::entry::Entry;
use super::handle::ToolRegistry;
use super::table::Registered;
use crate::context::ToolContext;
use crate::tool::ToolSpec;

/// The description of a tool that lists other tools, which not every caller may see.
pub(crate) trait Describe<Ctx>: Send + Sync + 'static {
    /// Whether callers would be told different things now.
    fn varies(&self) -> bool;

    fn describe_for(&self, caller: &ToolContext<Ctx>) -> String;
}

/// A spec is not generic, so it holds this as `Any`. Its tool can be registered only where the state is `Ctx`.
pub(crate) fn with_description_by_caller<Ctx: 'static>(mut spec: ToolSpec, describe: impl Describe<Ctx>) -> ToolSpec {
    let describe: Box<dyn Describe<Ctx>> = Box::new(describe);
    spec.describe = Some(Arc::new(describe));
    spec
}

fn varying_description<Ctx: 'static>(spec: &ToolSpec) -> Option<&dyn Describe<Ctx>> {
    let describe = spec.describe.as_ref()?.downcast_ref::<Box<dyn Describe<Ctx>>>()?;
    describe.varies().then_some(&**describe)
}

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// A view that neither lists nor runs the tools that `keep` refuses. It follows later changes to the tools,
    /// and nothing can be registered through it.
    #[must_use]
    pub fn filtered(&self, keep: impl Fn(&ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        let mut view = self.clone();
        let earlier = view.filter.take();
        let both = move |spec: &ToolSpec| earlier.as_ref().is_none_or(|earlier| earlier(spec)) && keep(spec);
        view.filter = Some(Arc::new(both));
        view
    }

    /// A view of the tools that are [visible](Self::with_visibility) to this caller. Make a model's definitions or a
    /// search index from it. Like any view, it follows later changes, and nothing can be registered through it.
    #[must_use]
    pub fn view(&self, ctx: &ToolContext<Ctx>) -> Self {
        let mut view = self.clone();
        view.viewers.push(Arc::new(ctx.clone()));
        view
    }

    pub(crate) fn viewers(&self) -> impl DoubleEndedIterator<Item = &ToolContext<Ctx>> {
        self.viewers.iter().map(|viewer| (**viewer).borrow())
    }

    /// The spec of one tool, as in [`specs`](Self::specs).
    pub fn spec(&self, name: &str) -> Option<ToolSpec> {
        let tools = self.snapshot();
        let registered = tools.get(name).filter(|registered| self.shows(registered, None))?;
        Some(self.shown_spec(&registered.entry))
    }

    /// The specs of all tools, in the order of their names, and without their bound arguments.
    ///
    /// Only a [`view`](Self::view) knows who is asking, so any other handle also lists what some callers cannot see.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.entries().iter().map(|registered| self.shown_spec(&registered.entry)).collect()
    }

    /// Whether this handle shows the tool, and `caller` may see it.
    #[inline]
    pub(crate) fn shows(&self, registered: &Registered<Ctx>, caller: Option<&ToolContext<Ctx>>) -> bool {
        let entry = &registered.entry;
        if self.filter.as_ref().is_some_and(|keep| !keep(&entry.spec)) {
            return false;
        }
        !self.has_visibility_rules(entry) || self.viewers().chain(caller).all(|ctx| self.is_visible(entry, ctx))
    }

    /// Whether any rule of visibility binds the tool.
    #[inline]
    pub(crate) fn has_visibility_rules(&self, entry: &Entry<Ctx>) -> bool {
        entry.any_layer(&self.policy, |policy| !policy.visibility.is_empty())
    }

    /// The names of the tools that this handle would list otherwise, or not at all, if it knew who was asking.
    pub(crate) fn listed_without_viewer(&self) -> Vec<String> {
        let mut entries = if self.viewers.is_empty() { self.entries() } else { Vec::new() };
        entries.retain(|registered| {
            self.has_visibility_rules(&registered.entry) || varying_description::<Ctx>(registered.spec()).is_some()
        });
        entries.iter().map(|registered| registered.spec().name().to_owned()).collect()
    }

    /// The arguments that the host would add to this caller's call of a tool.
    pub(crate) fn bound_values(&self, tool: &str, ctx: &ToolContext<Ctx>) -> Map<String, Value> {
        let tools = self.snapshot();
        let Some(Registered { entry, .. }) = tools.get(tool) else { return Map::new() };
        entry
            .bound_parameters(&self.policy)
            .map(|parameters| entry.bound_values(&self.policy, &parameters.bound, ctx))
            .unwrap_or_default()
    }

    /// The tools that this handle shows, in the order of their names.
    pub(crate) fn entries(&self) -> Vec<Arc<Registered<Ctx>>> {
        let mut entries = self.unfiltered_entries();
        entries.retain(|registered| self.shows(registered, None));
        entries
    }

    fn is_visible(&self, entry: &Entry<Ctx>, ctx: &ToolContext<Ctx>) -> bool {
        entry.layers(&self.policy).all(|layer| layer.policy.visibility.iter().all(|rule| rule(ctx, layer.spec)))
    }

    pub(crate) fn shown_spec(&self, entry: &Entry<Ctx>) -> ToolSpec {
        let mut spec = entry.spec.clone();
        if let Some(schema) =
            entry.bound_parameters(&self.policy).and_then(|parameters| parameters.shown_schema.clone())
        {
            spec = spec.with_shown_schema(schema);
        }
        if let Some(viewer) = self.viewers().next_back()
            && let Some(description) = varying_description(&entry.spec)
        {
            spec = spec.with_description(description.describe_for(viewer));
        }
        spec
    }
}
