//! What the `toolwright` command shares with the library. It is not part of the API and may change in any release,
//! so the command depends on exactly its own release.

use std::sync::Arc;

pub use crate::process_tree::parent_of;
pub use crate::python::functions::names::FunctionNames;
pub use crate::python::host::engines::{EngineReport, Engines, started_in_background};
pub use crate::python::monty::syntax::needs_more_lines;
use crate::python::{Executor, Repl};
pub use crate::spelling::underscored;
use crate::tool::ToolSpec;

/// The engines behind an executor.
pub fn engines_of<Ctx>(executor: &Executor<Ctx>) -> Arc<Engines> {
    executor.sandbox.engines.clone()
}

/// The engines behind a REPL.
pub fn engines_of_repl<Ctx>(repl: &Repl<Ctx>) -> Arc<Engines> {
    repl.sandbox.engines.clone()
}

/// Takes away an output schema that cannot be compiled, since the tool works without it, and says what was wrong.
pub fn take_broken_output_schema(spec: &mut ToolSpec) -> Option<String> {
    let cause = crate::schema::compile(spec.output_schema()?).err()?;
    *spec = spec.clone().without_output_schema();
    Some(cause)
}
