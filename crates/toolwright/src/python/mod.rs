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

mod builder;
mod catalog;
mod code_mode;
mod driver;
mod executor;
mod failure;
mod function;
mod grants;
mod hints;
mod launch;
pub(crate) mod names;
mod outcome;
mod paused;
mod pool;
mod prompt;
mod protocol;
mod steps;
mod stubs;
mod worker;

pub use self::builder::{BuildError, MontyExecutorBuilder};
pub use self::code_mode::CodeMode;
pub use self::executor::{MontyExecutor, MontyRepl};
pub use self::function::{HostFunction, HostFunctionError};
pub use self::grants::Access;
pub use self::outcome::{HostCall, ScriptError, ScriptOutput};
pub use self::stubs::stubs;
pub use self::worker::worker_entry;
