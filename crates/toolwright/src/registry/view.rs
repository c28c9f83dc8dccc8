//! Which tools a handle shows, and in what form.

use std::sync::Arc;

use super::entry::Entry;
use super::handle::ToolRegistry;
use super::table::Registered;
use crate::context::ToolContext;
use crate::tool::ToolSpec;

/// Gives a tool's description for one caller, if that is not its usual one.
type Describe<Ctx> = Box<dyn Fn(&ToolContext<Ctx>) -> Option<String> + Send + Sync>;

/// For a tool whose description lists other tools, which not every caller may see.
pub(crate) fn with_description_by_caller<Ctx: 'static>(mut spec: ToolSpec, describe: Describe<Ctx>) -> ToolSpec {
    spec.describe = Some(Arc::new(describe));
    spec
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
        view.viewers.push(ctx.clone());
        view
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
        !self.is_visible_to_some_only(entry) || self.viewers.iter().chain(caller).all(|ctx| self.is_visible(entry, ctx))
    }

    /// Whether any rule of visibility binds the tool.
    #[inline]
    pub(crate) fn is_visible_to_some_only(&self, entry: &Entry<Ctx>) -> bool {
        entry.any_layer(&self.policy, |policy| !policy.visibility.is_empty())
    }

    /// The names of the tools that this handle lists without having asked a rule of visibility that binds them.
    pub(crate) fn listed_unasked(&self) -> Vec<String> {
        let mut entries = if self.viewers.is_empty() { self.entries() } else { Vec::new() };
        entries.retain(|registered| self.is_visible_to_some_only(&registered.entry));
        entries.iter().map(|registered| registered.spec().name().to_owned()).collect()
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
        if let Some(schema) = entry.split(&self.policy).and_then(|split| split.shown_schema.clone()) {
            spec = spec.with_shown_schema(schema);
        }
        let describe = entry.spec.describe.as_deref().and_then(|describe| describe.downcast_ref::<Describe<Ctx>>());
        if let (Some(describe), Some(viewer)) = (describe, self.viewers.last())
            && let Some(description) = describe(viewer)
        {
            spec = spec.with_description(description);
        }
        spec
    }
}
