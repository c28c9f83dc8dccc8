//! The host's side of a script, which is the same for every engine. It trusts nothing that a worker says.
//!
//! A run goes down this list, and each file imports only from those below it:
//!
//! | File | Job |
//! | --- | --- |
//! | `builder`, `executor`, `repl`, `run_python` | the public doors |
//! | `launch` | chooses the engine, and gets the record, the job and the worker ready |
//! | `driver` | talks to the worker, and holds it to its limits |
//! | `scheduler` | numbers the script's requests, overlaps them, and ends its waits |
//! | `steps` | carries out one request |
//! | `sandbox` | what the builder decided, and what runs share |

mod bounds;
mod builder;
mod conversation;
mod driver;
mod engine;
pub(crate) mod engines;
mod executor;
mod failure;
mod function;
mod grants;
mod launch;
mod outcome;
mod paused;
mod pool;
mod prompt;
mod repl;
mod reply;
mod request;
mod run_python;
mod sandbox;
mod scheduler;
mod steps;

pub use self::builder::{BuildError, ExecutorBuilder};
pub use self::engine::Engine;
pub use self::executor::Executor;
pub use self::function::{HostFunction, HostFunctionError};
pub use self::outcome::{HostCall, ScriptError, ScriptOutput};
pub use self::repl::Repl;
