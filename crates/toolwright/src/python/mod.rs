//! Sandboxed Python that can call a registry's tools. Feature `python`.
//!
//! A model that writes one script instead of twenty calls saves round trips, and keeps bulky results out of its
//! context. The script runs in [Monty](https://github.com/pydantic/monty), in a worker process, and can reach
//! nothing but what the builder grants.
//!
//! ```standalone_crate
//! use toolwright::prelude::*;
//! use toolwright::python::MontyExecutorBuilder;
//!
//! /// Price of an item, in cents.
//! #[tool(tier = Observe)]
//! async fn price(item: String) -> usize {
//!     item.len() * 100
//! }
//!
//! fn main() -> anyhow::Result<()> {
//!     // Workers are this program, started again.
//!     toolwright::python::worker_entry();
//!
//!     let registry = ToolRegistry::new();
//!     registry.register(PriceTool)?;
//!     let python = MontyExecutorBuilder::new().tools(registry).build_one_shot()?;
//!     let ctx = ToolContext::new(());
//!     let script = python.run(&ctx, "sum(price(item) for item in ['rope', 'oar'])");
//!     assert_eq!(tokio::runtime::Runtime::new()?.block_on(script)?.value(), 700);
//!     Ok(())
//! }
//! ```

mod code_mode;
pub(crate) mod functions;
mod host;
mod monty;
mod protocol;

pub use self::code_mode::CodeMode;
pub use self::functions::stubs::stubs;
pub use self::host::{
    Access, BuildError, HostCall, HostFunction, HostFunctionError, MontyExecutor, MontyExecutorBuilder, MontyRepl,
    ScriptError, ScriptOutput,
};
pub use self::monty::worker_entry;
