//! Several tools that share one value.

use std::sync::Arc;

use super::traits::Tool;

/// A value that gives several tools, for [`ToolRegistry::register_all`](crate::ToolRegistry::register_all).
/// [`#[toolset]`](macro@crate::toolset) implements it from a type's methods. Implement it by hand for tools that are
/// known only at run time.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a toolset for a registry whose state is `{Ctx}`",
    note = "put `#[toolset]` on the `impl` block whose methods have `#[tool]`; for a single tool, use `register`",
    note = "a toolset whose methods take a `ToolContext<S>` fits only a `ToolRegistry<S>`"
)]
pub trait Toolset<Ctx = ()>: Send + Sync + 'static {
    /// The tools, which share this value.
    fn tools(self: Arc<Self>) -> Vec<Box<dyn Tool<Ctx>>>;
}

/// Lets the host keep a handle on a toolset that it registers.
#[diagnostic::do_not_recommend]
impl<Ctx, T: Toolset<Ctx> + ?Sized> Toolset<Ctx> for Arc<T> {
    fn tools(self: Arc<Self>) -> Vec<Box<dyn Tool<Ctx>>> {
        T::tools(Arc::unwrap_or_clone(self))
    }
}
