//! Tools whose results come from outside the program.

use async_trait::async_trait;

use super::checked::Arguments;
use super::result::ToolResult;
use super::spec::ToolSpec;
use super::traits::Tool;
use crate::context::ToolContext;

/// A tool whose result comes from outside: a browser, a person or a long job. It needs a registry with a journal.
///
/// A call is checked and shown to the hooks, and then waits in the journal under its
/// [`pending_id`](ToolResult::pending_id). `Journal::complete` supplies the result, and `resume` delivers it through the
/// hooks. A call that needs approval waits for that first.
///
/// ```
/// use toolwright::ExternalTool;
/// use toolwright::prelude::*;
///
/// let schema = json!({ "type": "object", "properties": { "question": { "type": "string" } } });
/// let registry = ToolRegistry::<()>::new();
/// registry.register(ExternalTool::new(ToolSpec::new("ask_user", "Ask the user a question", schema)))?;
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug)]
pub struct ExternalTool {
    spec: ToolSpec,
}

/// Attached to the context of a call whose result has come.
pub(crate) struct ExternalResult(pub(crate) ToolResult);

impl ExternalTool {
    /// Makes the tool. Its time-out does not count the wait for a result, which ends with the journal's expiry.
    pub fn new(mut spec: ToolSpec) -> Self {
        // The spec may be another tool's.
        spec.handler = Default::default();
        spec.handler.is_external = true;
        Self { spec }
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for ExternalTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, _args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        match ctx.scope.own() {
            Some(ExternalResult(result)) => Ok(result.clone()),
            None => anyhow::bail!("an external tool must be registered itself, and not be called by another tool"),
        }
    }
}
