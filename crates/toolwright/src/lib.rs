//! The tool layer for LLM agents. A tool is written once; a model's function call, an MCP client and a model's
//! sandboxed Python script all reach it through one checked path.
//!
//! ```
//! use toolwright::prelude::*;
//!
//! /// Convert a temperature to Fahrenheit.
//! #[tool(tier = Observe)]
//! async fn fahrenheit(#[arg(range(min = -273.15))] celsius: f64) -> f64 {
//!     celsius * 1.8 + 32.0
//! }
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let registry = ToolRegistry::new();
//! registry.register(FahrenheitTool)?;
//! let call = ToolCall::new("fahrenheit", r#"{"celsius": 100}"#);
//! assert_eq!(registry.call(&ToolContext::new(()), call).await.text(), "212.0");
//! # Ok(()) }
//! ```
//!
//! | To | Start at | Feature |
//! | --- | --- | --- |
//! | write a tool | [`#[tool]`](macro@tool), [`typed_tool`], [`ClosureTool`], [`ToolLogic`], [`Tool`] | |
//! | make tools of a type's methods | [`#[toolset]`](macro@toolset) | |
//! | call tools, under hooks and approval | [`ToolRegistry`], [`Hook`], [`Approver`] | |
//! | retry, cache or limit calls | [`middleware`] | |
//! | keep an audit trail | [`ToolRegistry::with_observer`] | |
//! | talk to a model with your own HTTP client | [`provider`] | |
//! | find tools by a query | [`search`] | |
//! | run a whole agent | `agent` | `agent` |
//! | let a model script its tools | `python` | `python` |
//! | serve or import tools over MCP | `mcp` | `mcp` |
//! | keep approvals across restarts | `journal` | `sqlite`, `postgres` |

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]
// Much of the core's private surface serves the optional modules, so dead code is judged with all of them on.
#![cfg_attr(
    not(all(
        feature = "agent",
        feature = "embeddings",
        feature = "mcp",
        feature = "python",
        feature = "sqlite",
        feature = "postgres"
    )),
    allow(dead_code, unreachable_pub, unused_imports)
)]

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "python", feature = "mcp"))]
mod approval;
mod arguments;
#[cfg(all(feature = "mcp", feature = "python"))]
#[doc(hidden)]
pub mod cli_support;
mod context;
#[cfg(any(feature = "agent", feature = "mcp"))]
mod http_client;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub mod journal;
#[doc(hidden)]
pub mod macro_support;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod middleware;
mod pipeline;
#[cfg(any(feature = "mcp", feature = "embeddings"))]
mod private_file;
#[cfg(feature = "mcp")]
mod process_tree;
pub mod provider;
#[cfg(feature = "python")]
pub mod python;
mod registry;
#[cfg(feature = "python")]
mod replay;
mod schema;
pub mod search;
#[cfg(any(feature = "agent", feature = "mcp", feature = "sqlite", feature = "postgres"))]
mod secrets;
mod spelling;
mod stored;
mod sync;
mod text;
mod tool;

pub use async_trait::async_trait;
/// The trait that [`derive(Schema)`](macro@Schema) implements, for use in bounds.
pub use schemars::JsonSchema;
pub use toolwright_macros::{Schema, Tool, TypedTool, tool, toolset};

pub use self::arguments::{Mend, MendKind, Problem};
pub use self::context::{Effect, Progress, ToolContext};
pub use self::pipeline::{Checked, execute_native, execute_native_with};
pub use self::registry::{Approval, Approver, CallEvent, Decision, Hook, ToolRegistry, ToolRegistryExt};
pub use self::text::printable;
pub use self::tool::{
    Arguments, CheckedCall, ClosureTool, DefinitionError, ErrorKind, ExternalTool, Handler, Json, Media, NativeTool,
    Part, Plan, PlannedCall, Resource, Tier, Tool, ToolCall, ToolError, ToolLogic, ToolResult, ToolSpec, ToolValidator,
    Toolset, native_tool, typed_tool,
};

/// What nearly every program that writes or calls tools needs: `use toolwright::prelude::*`.
pub mod prelude {
    pub use serde_json::{Value, json};
    pub use toolwright_macros::tool;

    pub use crate::{
        Approval, Approver, Arguments, CheckedCall, ClosureTool, Decision, ErrorKind, Hook, Schema, Tier, Tool,
        ToolCall, ToolContext, ToolError, ToolLogic, ToolRegistry, ToolRegistryExt, ToolResult, ToolSpec,
        ToolValidator, TypedTool, async_trait, execute_native, execute_native_with, native_tool, typed_tool,
    };
}

/// Makes each recipe a doctest.
#[cfg(all(doctest, feature = "agent", feature = "sqlite"))]
#[doc = include_str!("../../../docs/recipes.md")]
struct Recipes;
