//! Tools from synchronous closures.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::checked::Arguments;
use super::result::ToolResult;
use super::spec::ToolSpec;
use super::traits::Tool;
use crate::context::ToolContext;

/// A tool made of a spec and a synchronous closure, which runs on the blocking pool.
///
/// ```
/// use toolwright::prelude::*;
///
/// let spec = ToolSpec::new("keys", "Count the arguments", json!({ "type": "object" }));
/// let tool = ClosureTool::new("keys", spec, |args| Ok(json!(args.as_object().map(|keys| keys.len()))));
/// assert_eq!(tool.name(), "keys");
/// ```
#[derive(Clone)]
pub struct ClosureTool {
    name: String,
    spec: ToolSpec,
    closure: Arc<dyn Fn(Value) -> anyhow::Result<Value> + Send + Sync>,
}

impl ClosureTool {
    /// Makes the tool. If `name` is not the spec's name, registering it fails.
    pub fn new(
        name: impl Into<String>,
        mut spec: ToolSpec,
        closure: impl Fn(Value) -> anyhow::Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let name = name.into();
        if name != spec.name() {
            spec.defect = Some(format!("it was given the name {name:?}, which is not its spec's"));
        }
        // The spec may be another tool's, and the closure takes any JSON.
        spec.handler = Default::default();
        Self { name, spec, closure: Arc::new(closure) }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool's spec.
    pub fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for ClosureTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        let closure = self.closure.clone();
        let args = args.parse()?;
        run_blocking(ctx, move || Ok(ToolResult::json(&closure(args)?)?)).await
    }
}

impl fmt::Debug for ClosureTool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ClosureTool").field("spec", &self.spec).finish_non_exhaustive()
    }
}

/// Runs a synchronous handler on the blocking pool. Its panic is raised again in the caller.
pub(crate) async fn run_blocking<Ctx>(
    ctx: &ToolContext<Ctx>,
    handler: impl FnOnce() -> anyhow::Result<ToolResult> + Send + 'static,
) -> anyhow::Result<ToolResult> {
    // The handler outlives a time-out, and must count against the concurrency limit for as long.
    let slot = ctx.scope.slot();
    let scope = ctx.scope.clone();
    let span = tracing::Span::current();
    let task = tokio::task::spawn_blocking(move || {
        let _slot = slot;
        anyhow::ensure!(!scope.is_cancelled(), "the call ended before a thread was free for it");
        span.in_scope(handler)
    });
    match task.await {
        Ok(outcome) => outcome,
        Err(error) => std::panic::resume_unwind(error.try_into_panic()?),
    }
}
