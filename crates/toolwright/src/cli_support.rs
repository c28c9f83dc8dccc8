//! What the `toolwright` command shares with the library. It is not part of the API and may change in any release,
//! so the command depends on exactly its own release.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

use crate::context::ToolContext;
pub use crate::mcp::client::{PendingLogin, ServerReport, ServerSet, Source, log_out};
pub use crate::mcp::config::setup::{Launch, SetupPlan};
pub use crate::mcp::config::{Condition, Fit, OwnRule, Then};
pub use crate::mcp::gateway::{Always, Change, Consent, Gateway, Host};
pub use crate::mcp::masking::Masking;
use crate::mcp::{McpConfig, McpError, McpServer, Upstream};
pub use crate::private_file::{create_folder, open_to_append, write as write_private};
pub use crate::process_tree::parent_of;
pub use crate::python::functions::names::FunctionNames;
pub use crate::python::host::engines::{EngineReport, Engines, started_in_background};
pub use crate::python::monty::syntax::needs_more_lines;
use crate::python::{Executor, Repl};
use crate::registry::ToolRegistry;
#[cfg(feature = "embeddings")]
pub use crate::search::semantic::{Embedder, SemanticRanker};
pub use crate::spelling::underscored;
pub use crate::sync::lock;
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

/// Makes a server pass on all that these servers offer, and resume a waiting request that is sent again.
pub fn as_gateway<Ctx>(mut server: McpServer<Ctx>, gateway: Gateway) -> McpServer<Ctx> {
    server.gateway = Some(Arc::new(gateway));
    resuming_resent_requests(server)
}

/// Up to five ids of a journal's records that start so.
///
/// # Errors
///
/// If the database fails.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub async fn ids_starting_with(
    journal: &crate::journal::Journal,
    prefix: &str,
) -> Result<Vec<String>, crate::journal::JournalError> {
    journal.ids_starting_with(prefix).await
}

/// The name that a record's caller used, which may be `call_tool`.
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub fn called_as(record: &crate::journal::Record) -> &str {
    record.called_as()
}

/// Signals each change to a registry's tools.
pub fn changes_of<Ctx: Send + Sync + 'static>(registry: &ToolRegistry<Ctx>) -> watch::Receiver<u64> {
    registry.changes()
}

/// A short, stable name for a text, such as a file can have.
pub fn digest_of(text: &str) -> String {
    crate::stored::digest::digest(text.into())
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
    &config.barred
}

/// The rules under the key `toolwright`.
pub fn own_rules(config: &McpConfig) -> &[OwnRule] {
    &config.rules
}

/// The skipped servers whose fault is not in a restriction.
pub fn mistaken_servers(config: &McpConfig) -> &[String] {
    &config.mistaken
}

/// The files with nothing in them.
pub fn empty_files(config: &McpConfig) -> &[PathBuf] {
    &config.empty_files
}

/// The tools that a server's entry says need no question, by their names at the server.
pub fn approved_tools(upstream: &Upstream) -> &[String] {
    &upstream.approved
}

/// The keys of the configuration that bar a server's tools, or ask about them.
pub fn restricting_keys(upstream: &Upstream) -> Vec<&str> {
    upstream.restricting_keys()
}

/// A warning for each name in a server's configuration that matches no tool. Ask once a clone of it has started.
pub fn unmatched_rules(upstream: &Upstream) -> Vec<String> {
    upstream.unmatched_rules()
}

/// What the command does with a server's entry, beyond the API.
pub trait UpstreamExt: Sized {
    /// In place of its entry's time-out for calls.
    #[must_use]
    fn with_call_timeout(self, timeout: Duration) -> Self;

    /// Uses the logins in this folder. `command` is what the user must run for one.
    #[must_use]
    fn with_logins(self, folder: Option<PathBuf>, command: String) -> Self;

    /// Tells the server that it may ask the user, and listens for changes to its resources and prompts.
    #[must_use]
    fn behind_gateway(self) -> Self;

    /// Withholds each tool whose definition is not among these, by its name at the server.
    #[must_use]
    fn trusting_only(self, definitions: BTreeMap<String, Value>) -> Self;

    /// A digest of its command or address.
    fn identity(&self) -> String;

    /// Whether a running server can stand for both.
    fn is_reached_like(&self, other: &Self) -> bool;

    /// Whether its entry surely allows nothing that the other's does not.
    fn is_as_strict_as(&self, other: &Self) -> bool;

    /// This server, under the restrictions of both entries.
    #[must_use]
    fn restricted_by(&self, other: &Self) -> Self;

    /// How it is reached, for a user who is asked about it. The secrets of the `running` entry are hidden.
    fn describe_launch(&self, running: Option<&Self>) -> Value;

    /// What its entry bars, asks about and allows, for the same user.
    fn describe_rules(&self) -> Value;
}

impl UpstreamExt for Upstream {
    fn with_call_timeout(self, timeout: Duration) -> Self {
        Self::with_call_timeout(self, timeout)
    }

    fn with_logins(self, folder: Option<PathBuf>, command: String) -> Self {
        Self::with_logins(self, folder, command)
    }

    fn behind_gateway(mut self) -> Self {
        self.is_behind_gateway = true;
        self
    }

    fn trusting_only(mut self, definitions: BTreeMap<String, Value>) -> Self {
        self.trusted = Some(Arc::new(definitions));
        self
    }

    fn identity(&self) -> String {
        Self::identity(self)
    }

    fn is_reached_like(&self, other: &Self) -> bool {
        Self::is_reached_like(self, other)
    }

    fn is_as_strict_as(&self, other: &Self) -> bool {
        Self::is_as_strict_as(self, other)
    }

    fn restricted_by(&self, other: &Self) -> Self {
        Self::restricted_by(self, other)
    }

    fn describe_launch(&self, running: Option<&Self>) -> Value {
        Self::describe_launch(self, running)
    }

    fn describe_rules(&self) -> Value {
        Self::describe_rules(self)
    }
}
