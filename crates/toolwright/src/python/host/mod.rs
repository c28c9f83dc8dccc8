//! The host's side of a script, which is the same for every engine.

mod builder;
mod driver;
mod executor;
mod failure;
mod function;
mod grants;
mod launch;
mod outcome;
mod paused;
mod pool;
mod prompt;
mod steps;

pub use self::builder::{BuildError, MontyExecutorBuilder};
pub use self::executor::{MontyExecutor, MontyRepl};
pub use self::function::{HostFunction, HostFunctionError};
pub use self::grants::Access;
pub use self::outcome::{HostCall, ScriptError, ScriptOutput};
