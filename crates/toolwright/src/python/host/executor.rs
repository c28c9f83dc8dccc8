//! The executor whose every run starts afresh.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::job::Script;
use super::launch::{no_worker, supervised};
use super::outcome::{ScriptError, ScriptOutput, Trace, with_trace};
use super::sandbox::Sandbox;
use crate::context::ToolContext;
use crate::tool::Plan;

/// Runs scripts that share no state, on warm workers. Cheap to clone.
pub struct Executor<Ctx = ()> {
    pub(crate) sandbox: Arc<Sandbox<Ctx>>,
}

impl<Ctx: Send + Sync + 'static> Executor<Ctx> {
    /// Runs a script. Dropping the future or cancelling the context stops it and its calls.
    ///
    /// If its registry has a journal and a call needs approval, the script pauses. To go on, resume the pending id
    /// on a registry that holds [`as_tool`](Self::as_tool).
    ///
    /// # Errors
    ///
    /// If the script raises, passes a limit, is cancelled or pauses.
    pub async fn run(&self, ctx: &ToolContext<Ctx>, code: &str) -> Result<ScriptOutput, ScriptError> {
        self.run_with_inputs(ctx, code, Map::new()).await
    }

    /// The same as [`run`](Self::run), with variables set first.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if a name is no Python identifier.
    pub async fn run_with_inputs(
        &self,
        ctx: &ToolContext<Ctx>,
        code: &str,
        inputs: Map<String, Value>,
    ) -> Result<ScriptOutput, ScriptError> {
        self.run_script(ctx, Script { inputs, ..Script::new(code) }).await
    }

    /// Runs a script with its reads, and gives the calls with effects that it would make. None of those is made, whatever
    /// the policy allows: not to a tool, to a host function or in a mounted folder.
    ///
    /// Each is checked and noted, and gives a stand-in that the script can store, index and print. The plan is
    /// [incomplete](Plan::is_complete) if the script needs more of one than that, passes one on, fails after such a
    /// call, or comes to a read that needs approval.
    ///
    /// # Errors
    ///
    /// If the script raises or passes a limit before its first call with effects, or is cancelled.
    pub async fn rehearse(&self, ctx: &ToolContext<Ctx>, code: &str) -> Result<Plan, ScriptError> {
        self.sandbox.rehearse(ctx, code, None).await.map(|(plan, _output)| plan)
    }

    pub(super) async fn run_script(
        &self,
        ctx: &ToolContext<Ctx>,
        script: Script<'_>,
    ) -> Result<ScriptOutput, ScriptError> {
        let (sandbox, ctx, mut trace) = (&*self.sandbox, ctx.child(), Trace::default());
        let work = async {
            let place = sandbox.pool.wait_for_place().await.map_err(no_worker)?;
            let mut worker = None;
            let outcome = sandbox.run(&ctx, script, Some(place), &mut worker, &mut trace).await;
            if let Some(worker) = worker {
                sandbox.engines.put_back(worker);
            }
            outcome
        };
        with_trace(supervised(&ctx, work).await, trace)
    }

    /// Tells a model what it can call, what it was granted and what this Python lacks.
    pub fn prompt_snippet(&self) -> String {
        self.sandbox.prompt(false, None)
    }

    /// The same as [`prompt_snippet`](Self::prompt_snippet), with only the tools that are
    /// [visible](crate::ToolRegistry::with_visibility) to this caller.
    pub fn prompt_snippet_for(&self, ctx: &ToolContext<Ctx>) -> String {
        self.sandbox.prompt(false, Some(ctx))
    }
}

impl<Ctx> Clone for Executor<Ctx> {
    fn clone(&self) -> Self {
        Self { sandbox: self.sandbox.clone() }
    }
}

impl<Ctx> fmt::Debug for Executor<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Executor").field("settings", &self.sandbox.settings).finish_non_exhaustive()
    }
}
