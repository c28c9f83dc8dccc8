//! The host's side of a script, which is the same for every engine. It trusts nothing that a worker says.
//!
//! A run goes down this list, and each file imports only from those below it:
//!
//! | File | Job |
//! | --- | --- |
//! | `builder`, `executor`, `repl`, `run_python` | the public types |
//! | `run_rehearsal` | runs a rehearsal: of a whole script, or of the rest of one that waits |
//! | `launch`, `recording`, `job` | get the engine, the record, the job and the worker ready |
//! | `continuing` | reports a failed run, and finds it again for its correction |
//! | `driver`, `bounds` | talk to the worker, and hold it to its limits |
//! | `scheduler`, `conversation` | number the script's requests, overlap them, and end its waits |
//! | `effects` | lists what a script has done, in case it fails |
//! | `performer`, `planner`, `describe`, `request`, `reply` | carry out one request |
//! | `rehearsal`, `changed_paths` | note one instead |
//! | `sandbox` | holds what runs share: `engines`, `grants`, the `pool` of turns, `paused` workers and `large_results` |
//!
//! There is one way back up: a call that needs approval has `run_rehearsal` rehearse the rest of its script. And `performer`
//! and the files beside it use one another.
//!
//! `choice` and `function` are public types that the builder takes.
//! `prompt`, `failure` and `outcome` have the words that a model reads, and `media` takes its images out of them.
//!
//! A script makes **requests**: calls, file operations and readings of the clock. Each gets a number, under which a
//! replay finds it as a **step** of the record. The script blocks on a plain request. An awaited call has a **token**
//! instead, which the worker chose, and the script goes on until all its tasks are blocked. That **wait** is ended by
//! whichever calls have finished, or by a timer. The record keeps how each wait ended, as a **round**.

mod bounds;
mod builder;
mod changed_paths;
mod choice;
mod continuing;
mod conversation;
mod describe;
mod driver;
mod effects;
pub(crate) mod engines;
mod executor;
mod failure;
mod function;
mod grants;
mod job;
pub(crate) mod large_results;
mod launch;
mod media;
mod outcome;
mod paused;
mod performer;
mod planner;
mod pool;
mod prompt;
mod recording;
mod rehearsal;
mod repl;
pub(crate) mod reply;
mod request;
mod run_python;
mod run_rehearsal;
mod sandbox;
mod scheduler;

pub use self::builder::{BuildError, ExecutorBuilder};
pub use self::choice::Engine;
pub use self::executor::Executor;
pub use self::function::{HostFunction, HostFunctionError};
pub use self::outcome::{HostCall, ScriptError, ScriptOutput};
pub use self::repl::Repl;
