//! The trait that every tool implements, however it was written.

use std::sync::Arc;

use async_trait::async_trait;

use super::checked::Arguments;
use super::result::ToolResult;
use super::spec::ToolSpec;
use crate::context::ToolContext;

/// Something that a model can call.
///
/// Most tools never implement this by hand: [`#[tool]`](macro@crate::tool), [`ClosureTool`](crate::ClosureTool),
/// [`typed_tool`](crate::typed_tool) and the derives on a [`ToolLogic`](crate::ToolLogic) all yield it.
/// `Ctx` is the application's state; a tool that needs none
/// implements the trait for every `Ctx`.
///
/// Only a [`ToolRegistry`](crate::ToolRegistry) can make [`Arguments`], so `execute` never sees unchecked input.
///
/// ```
/// use toolwright::prelude::*;
///
/// struct Ping;
///
/// #[async_trait]
/// impl Tool for Ping {
///     fn spec(&self) -> ToolSpec {
///         ToolSpec::new("ping", "See whether the service is up", json!({ "type": "object" }))
///     }
///
///     async fn execute(&self, _ctx: &ToolContext, _args: Arguments<'_>) -> anyhow::Result<ToolResult> {
///         Ok(ToolResult::success("pong"))
///     }
/// }
///
/// let registry = ToolRegistry::new();
/// registry.register(Ping)?;
/// assert_eq!(registry.blocking_execute("ping", json!({}))?, "pong");
/// # anyhow::Ok(())
/// ```
#[async_trait]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool for a registry whose state is `{Ctx}`",
    note = "for `#[tool] fn find_items`, register `FindItemsTool` rather than the function",
    note = "a tool that takes a `ToolContext<S>` fits only a `ToolRegistry<S>`"
)]
pub trait Tool<Ctx = ()>: Send + Sync + 'static {
    /// Describes the tool. It is asked once, at registration.
    fn spec(&self) -> ToolSpec;

    /// Does the work. An `Err` reaches the model as a result of kind [`ErrorKind::Failed`](crate::ErrorKind::Failed).
    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult>;
}

macro_rules! forward_tool {
    ($pointer:ident) => {
        #[async_trait]
        impl<Ctx: Send + Sync + 'static, T: Tool<Ctx> + ?Sized> Tool<Ctx> for $pointer<T> {
            fn spec(&self) -> ToolSpec {
                T::spec(self)
            }

            async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
                T::execute(self, ctx, args).await
            }
        }
    };
}

forward_tool!(Arc);
forward_tool!(Box);
