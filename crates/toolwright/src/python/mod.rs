//! Sandboxed Python that can call a registry's tools. Feature `python`.
//!
//! A model that writes one script instead of twenty calls saves round trips, and keeps bulky results out of its
//! context. The script runs in a worker process, and can reach nothing but what the builder grants. Its [`Engine`] is
//! Monty, which is built in and runs a subset of Python, or a real CPython that the kernel confines.
//!
//! ```standalone_crate
//! use toolwright::prelude::*;
//! use toolwright::python::ExecutorBuilder;
//!
//! /// Price of an item, in cents.
//! #[tool(tier = Observe)]
//! async fn price(item: String) -> usize {
//!     item.len() * 100
//! }
//!
//! fn main() -> anyhow::Result<()> {
//!     // Monty's workers are this program, started again.
//!     toolwright::python::worker_entry();
//!
//!     let registry = ToolRegistry::new();
//!     registry.register(PriceTool)?;
//!     let python = ExecutorBuilder::new().tools(registry).build_one_shot()?;
//!     let ctx = ToolContext::new(());
//!     let script = python.run(&ctx, "sum(price(item) for item in ['rope', 'oar'])");
//!     assert_eq!(tokio::runtime::Runtime::new()?.block_on(script)?.value(), 700);
//!     Ok(())
//! }
//! ```

mod code_mode;
mod cpython;
mod files;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod filter;
pub(crate) mod functions;
mod hints;
pub(crate) mod host;
pub(crate) mod monty;
mod protocol;
mod shapes;
mod worker;

pub use self::code_mode::CodeMode;
pub use self::files::Access;
pub use self::functions::stubs::stubs;
pub use self::host::{
    BuildError, Engine, Executor, ExecutorBuilder, HostCall, HostFunction, HostFunctionError, Repl, ScriptError,
    ScriptOutput,
};
// The names from when Monty was the only engine.
pub use self::host::{Executor as MontyExecutor, ExecutorBuilder as MontyExecutorBuilder, Repl as MontyRepl};
pub use self::monty::worker_entry;
