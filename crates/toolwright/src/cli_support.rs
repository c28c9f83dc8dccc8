//! What the `toolwright` command shares with the library. It is not part of the API and may change in any release,
//! so the command depends on exactly its own release.

use std::path::PathBuf;
use std::sync::Arc;

use crate::context::ToolContext;
use crate::mcp::{McpConfig, McpError, McpServer, Upstream};
pub use crate::process_tree::parent_of;
pub use crate::python::functions::names::FunctionNames;
pub use crate::python::host::engines::{EngineReport, Engines, started_in_background};
pub use crate::python::monty::syntax::needs_more_lines;
use crate::python::{Executor, Repl};
pub use crate::spelling::underscored;
use crate::tool::{Plan, ToolResult, ToolSpec};

/// The engines behind an executor.
pub fn engines_of<Ctx>(executor: &Executor<Ctx>) -> Arc<Engines> {
    executor.sandbox.engines.clone()
}

/// The engines behind a REPL.
pub fn engines_of_repl<Ctx>(repl: &Repl<Ctx>) -> Arc<Engines> {
    repl.sandbox.engines.clone()
}

/// Rehearses a script, perhaps as the correction of a failed run. Gives its plan unless it failed before it had one, and
/// its outcome as `run_python` would.
pub async fn dry_run<Ctx: Send + Sync + 'static>(
    executor: &Executor<Ctx>,
    ctx: &ToolContext<Ctx>,
    code: &str,
    continues: Option<&str>,
) -> (Option<Plan>, ToolResult) {
    executor.sandbox.dry_run(ctx, code, continues).await
}

/// A plan as text of about `max_bytes`. If that is not all of it, the text ends with `where_to_read`.
pub fn plan_within(plan: &Plan, max_bytes: usize, where_to_read: &str) -> String {
    plan.text_within(max_bytes, where_to_read)
}

/// Why a plan is incomplete.
pub fn early_end(plan: &Plan) -> Option<&str> {
    plan.prediction.early_end.as_deref()
}

/// Makes a server resume a request that waits in its journal when the same one is sent again.
pub fn resuming_resent_requests<Ctx>(mut server: McpServer<Ctx>) -> McpServer<Ctx> {
    server.resumes_resent = true;
    server
}

/// Takes away an output schema that cannot be compiled, since the tool works without it, and says what was wrong.
pub fn take_broken_output_schema(spec: &mut ToolSpec) -> Option<String> {
    let cause = crate::schema::compile(spec.output_schema()?).err()?;
    *spec = spec.clone().without_output_schema();
    Some(cause)
}

/// Reads several configuration files as one, and logs nothing.
///
/// # Errors
///
/// As [`McpConfig::read`], except that only one of the files needs a section of servers.
pub fn read_configs(paths: &[PathBuf]) -> Result<McpConfig, McpError> {
    McpConfig::read_together(paths)
}

/// The servers that a setting outside their entries bars, each as its name and that setting's key.
pub fn barred_servers(config: &McpConfig) -> &[(String, String)] {
    config.barred()
}

/// The tools that a server's entry says need no question, by their names at the server.
pub fn approved_tools(upstream: &Upstream) -> &[String] {
    upstream.approved_tools()
}

/// The keys of the configuration that bar a server's tools, or ask about them.
pub fn restricting_keys(upstream: &Upstream) -> Vec<&str> {
    upstream.restricting_keys()
}

/// A warning for each name in a server's configuration that matches no tool. Ask once a clone of it has started.
pub fn unmatched_rules(upstream: &Upstream) -> Vec<String> {
    upstream.unmatched_rules()
}

/// The server without its entry's time-out for calls, so that the registry's default holds.
pub fn without_call_timeout(upstream: Upstream) -> Upstream {
    upstream.without_call_timeout()
}
