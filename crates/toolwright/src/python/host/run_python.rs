//! An executor as a tool.

use async_trait::async_trait;
use serde_json::Value;

use super::executor::Executor;
use super::job::Script;
use super::outcome::to_result;
use super::recording::writes_in;
use super::sandbox::run_python_spec;
use crate::ToolRegistry;
use crate::approval::{Door, with_door};
use crate::context::ToolContext;
use crate::registry::{Describe, with_description_by_caller};
use crate::tool::{Arguments, Tool, ToolResult, ToolSpec};

/// How many calls, one after another, may each use all of their time before `run_python` has used its own.
const SLOW_CALLS: u32 = 10;

impl<Ctx: Send + Sync + 'static> Executor<Ctx> {
    /// A tool named `run_python`, described by the [`prompt_snippet`](Self::prompt_snippet). Register it in another
    /// registry than the one that its scripts call. In a [`view`](ToolRegistry::view) of that registry, the description
    /// has only the tools that the viewer may see.
    ///
    /// Its result is what the script printed and its value, as text, and then the images and audio in that value.
    /// `value` or `error`, `stdout`, `calls`, `engine` and any `stderr` are also in the metadata. Its time-out is the
    /// script's, plus ten times that of its slowest tool.
    ///
    /// A script that fails lists the calls with effects that it made, which are `effects` in the metadata. If there are
    /// any, `run` is an id. Given as the argument `continues`, it keeps a corrected script from making them again.
    pub fn as_tool(&self) -> impl Tool<Ctx> + use<Ctx> {
        let mut tool = self.tool_described_as(self.prompt_snippet());
        tool.spec = with_description_by_caller(tool.spec, self.clone());
        tool
    }

    pub(crate) fn tool_described_as(&self, description: String) -> RunPython<Ctx> {
        let sandbox = &self.sandbox;
        let timeout = sandbox.settings.limits.time.saturating_add(sandbox.slowest_call().saturating_mul(SLOW_CALLS));
        let spec = run_python_spec(description).with_timeout(timeout);
        RunPython { spec: with_door(spec, ScriptDoor(self.clone())), executor: self.clone() }
    }
}

impl<Ctx: Send + Sync + 'static> Describe<Ctx> for Executor<Ctx> {
    fn varies(&self) -> bool {
        self.sandbox.catalogs.depend_on_caller(&self.sandbox.registry)
    }

    fn describe_for(&self, caller: &ToolContext<Ctx>) -> String {
        self.prompt_snippet_for(caller)
    }
}

struct ScriptDoor<Ctx>(Executor<Ctx>);

impl<Ctx: Send + Sync + 'static> Door<Ctx> for ScriptDoor<Ctx> {
    fn registry(&self) -> &ToolRegistry<Ctx> {
        &self.0.sandbox.registry
    }

    fn script_may_write(&self, ctx: &ToolContext<Ctx>, arguments: &Value) -> Option<bool> {
        let catalog = self.0.sandbox.catalog(ctx);
        // A gateway's servers may still be starting.
        Some(
            catalog.functions.is_empty()
                || !writes_in(arguments["code"].as_str().unwrap_or_default(), &catalog).is_empty(),
        )
    }
}

pub(crate) struct RunPython<Ctx> {
    pub(crate) spec: ToolSpec,
    executor: Executor<Ctx>,
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for RunPython<Ctx> {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        let args = args.to_value();
        let script = Script { tool_arguments: Some(&args), ..Script::new(args["code"].as_str().unwrap_or_default()) };
        let mut outcome = self.executor.run_script(ctx, script).await;
        let report = match &mut outcome {
            Ok(_) => None,
            Err(failure) => self.executor.sandbox.report_failure(ctx, &args, failure).await,
        };
        let result = to_result(outcome, report);
        // A script that pauses before its first effect has done nothing yet.
        ctx.scope.effect().report(result.effect());
        Ok(result)
    }
}
