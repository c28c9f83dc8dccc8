//! The library's types, with the command's state.

use toolwright::{ToolContext, ToolRegistry};

pub(crate) use super::files::State;

pub(crate) type Registry = ToolRegistry<State>;
pub(crate) type Context = ToolContext<State>;
