//! The executor whose variables last.

use std::fmt;

use serde_json::{Map, Value};

use super::job::Script;
use super::launch::supervised;
use super::outcome::{ScriptError, ScriptOutput, Trace, with_trace};
use super::sandbox::Sandbox;
use crate::context::ToolContext;
use crate::python::worker::Worker;

/// Runs snippets that share their variables, in a worker of its own.
///
/// It cannot pause: a call that needs approval asks the approver in place, and is never queued. If its worker has to
/// be ended, as after a cancellation or the memory limit, the variables are lost and the next run starts afresh.
pub struct Repl<Ctx = ()> {
    pub(crate) sandbox: Sandbox<Ctx>,
    pub(super) worker: Option<Worker>,
}

impl<Ctx: Send + Sync + 'static> Repl<Ctx> {
    /// Runs a snippet. The time limit and the count of calls start anew for each.
    ///
    /// # Errors
    ///
    /// If the snippet raises, passes a limit or is cancelled.
    pub async fn run(&mut self, ctx: &ToolContext<Ctx>, code: &str) -> Result<ScriptOutput, ScriptError> {
        self.run_with_inputs(ctx, code, Map::new()).await
    }

    /// The same as [`run`](Self::run), with variables set first.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if a name is no Python identifier.
    pub async fn run_with_inputs(
        &mut self,
        ctx: &ToolContext<Ctx>,
        code: &str,
        inputs: Map<String, Value>,
    ) -> Result<ScriptOutput, ScriptError> {
        let (ctx, mut trace, had_state) = (ctx.child(), Trace::default(), self.worker.is_some());
        let script = Script { inputs, keeps_state: true, ..Script::new(code) };
        let mut outcome = supervised(&ctx, self.sandbox.run(&ctx, script, None, &mut self.worker, &mut trace)).await;
        if had_state && self.worker.is_none() {
            outcome =
                outcome.map_err(|error| error.reworded(format!("{error}\nThe variables of earlier runs are lost.")));
        }
        with_trace(outcome, trace)
    }

    /// Tells a model what it can call, what it was granted and what this Python lacks.
    pub fn prompt_snippet(&self) -> String {
        self.sandbox.prompt(true, None)
    }

    /// The same as [`prompt_snippet`](Self::prompt_snippet), with only the tools that are
    /// [visible](crate::ToolRegistry::with_visibility) to this caller.
    pub fn prompt_snippet_for(&self, ctx: &ToolContext<Ctx>) -> String {
        self.sandbox.prompt(true, Some(ctx))
    }
}

impl<Ctx> fmt::Debug for Repl<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Repl").field("settings", &self.sandbox.settings).finish_non_exhaustive()
    }
}
