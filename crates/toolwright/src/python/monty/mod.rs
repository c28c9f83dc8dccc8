//! The Monty engine. `workers` is the host's side, and the rest runs in a worker. Monty's types stay inside this module.

mod entry;
pub(super) mod hints;
mod interpreter;
mod link;
mod memory;
pub(crate) mod syntax;
mod watchdog;
mod workers;

pub use self::entry::worker_entry;
pub(super) use self::workers::{Launch, Monty};
