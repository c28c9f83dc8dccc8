//! Runs one script in Monty.
//!
//! Monty gives other answers than CPython in places. So [`rewrite`] changes the script to call helpers there, and
//! [`library`] supplies the ones that it calls. `docs/monty.md` lists what is made right and what remains.

mod convert;
mod format_1;
mod library;
mod prelude;
mod rewrite;
mod session;
mod set_order;
mod style;
mod system;
mod traceback;

pub(super) use self::session::Session;
