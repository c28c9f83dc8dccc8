//! Tools from structs, with a derive.

use serde::de::DeserializeOwned;

use super::result::ToolResult;
use crate::context::ToolContext;

/// The work of a tool that is a struct, for [`derive(TypedTool)`](macro@crate::TypedTool) and
/// [`derive(Tool)`](macro@crate::Tool). Use it when a tool has fields of its own.
///
/// ```
/// use toolwright::prelude::*;
///
/// #[derive(serde::Deserialize, Schema)]
/// struct Visitor {
///     name: String,
/// }
///
/// /// Greet a visitor.
/// #[derive(TypedTool)]
/// #[tool(tier = Observe)]
/// struct Greet {
///     greeting: &'static str,
/// }
///
/// impl ToolLogic for Greet {
///     type Input = Visitor;
///
///     async fn execute(&self, _ctx: &ToolContext, visitor: Visitor) -> anyhow::Result<ToolResult> {
///         Ok(ToolResult::success(format!("{}, {}", self.greeting, visitor.name)))
///     }
/// }
///
/// let registry = ToolRegistry::new();
/// registry.register(Greet { greeting: "Hello" })?;
/// assert_eq!(registry.blocking_execute("greet", json!({ "name": "world" }))?, "Hello, world");
/// # anyhow::Ok(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` derives a tool but does not say what it does",
    note = "write `impl ToolLogic<{Ctx}> for {Self}` with an `Input` and an `async fn execute`"
)]
pub trait ToolLogic<Ctx = ()>: Send + Sync + 'static {
    /// What the checked arguments are read into.
    type Input: DeserializeOwned + Send + 'static;

    /// Does the work. Write it as an `async fn`.
    fn execute(
        &self,
        ctx: &ToolContext<Ctx>,
        input: Self::Input,
    ) -> impl Future<Output = anyhow::Result<ToolResult>> + Send;
}
