//! Runs one script in Monty.

mod convert;
mod prelude;
mod session;
mod style;
mod system;

pub(super) use self::session::Session;
