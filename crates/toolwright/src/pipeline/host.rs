//! Short ways into the pipeline, for host code.

use std::sync::LazyLock;

use serde_json::Value;
use tokio::runtime::{Builder, Handle, Runtime};

use super::in_flight::{Found, Origin};
use crate::context::{Effect, ToolContext};
use crate::registry::{Entry, ToolRegistry};
use crate::text::panic_message;
use crate::tool::{Tool, ToolCall, ToolError, ToolResult};

/// Shared, so that what a tool spawns, such as a connection pool, lives from one call to the next.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("toolwright").enable_all().build());

impl ToolRegistry<()> {
    /// Calls a tool with no principal, and gives its result as JSON. Inside a tool, use [`call`](Self::call) with
    /// that tool's context instead, so that its principal, deadline and limit on nesting carry over.
    ///
    /// # Errors
    ///
    /// If the call fails at any step.
    pub async fn execute(&self, name: &str, arguments: Value) -> Result<Value, ToolError> {
        self.call(&ToolContext::new(()), ToolCall::from_value(name, arguments)).await.into_value()
    }

    /// The same as [`execute`](Self::execute), from synchronous code. Inside a runtime it blocks the calling thread,
    /// but does not panic.
    ///
    /// # Errors
    ///
    /// If the call fails at any step, or no thread can be started for it.
    pub fn blocking_execute(&self, name: &str, arguments: Value) -> Result<Value, ToolError> {
        let runtime = RUNTIME.as_ref().map_err(no_thread)?;
        let run = || runtime.block_on(self.execute(name, arguments));
        if Handle::try_current().is_err() {
            return run();
        }
        // Tokio refuses to block on one runtime from a thread of another.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, run).map_err(|error| no_thread(&error))?;
            match thread.join() {
                Ok(outcome) => outcome,
                Err(panic) => Err(ToolError::panicked("The call", panic_message(&*panic)).with_effect(Effect::Unknown)),
            }
        })
    }
}

fn no_thread(error: &std::io::Error) -> ToolError {
    ToolError::failed(format!("No thread could run the call: {error}")).with_effect(Effect::NotStarted)
}

/// Runs one tool that needs no state, as a registry of just that tool would.
///
/// It compiles the schema each time, so it suits tests and single calls. See [`native_tool`](crate::native_tool)
/// for an example.
pub async fn execute_native(tool: &impl Tool, arguments: Value) -> ToolResult {
    execute_native_with(tool, &ToolContext::new(()), arguments).await
}

/// The same as [`execute_native`], with a context.
pub async fn execute_native_with<Ctx: Send + Sync + 'static>(
    tool: &impl Tool<Ctx>,
    ctx: &ToolContext<Ctx>,
    arguments: Value,
) -> ToolResult {
    let entry = match Entry::new(tool.spec()) {
        Ok(entry) => entry,
        Err(error) => return ToolError::failed(error.to_string()).with_effect(Effect::NotStarted).into(),
    };
    let call = ToolCall::from_value(entry.spec.name(), arguments);
    let origin = Origin { unregistered: Some(&Found { entry: &entry, tool }), ..Origin::default() };
    ToolRegistry::new().call_from(origin, ctx, call.into()).await
}
