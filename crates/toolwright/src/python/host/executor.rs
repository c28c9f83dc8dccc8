use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::builder::Settings;
use super::grants::Grants;
use super::launch::{Script, no_worker};
use super::outcome::{Trace, to_result};
use super::paused::PausedScripts;
use super::pool::{Launch, Pool, Worker};
use super::{HostFunction, ScriptError, ScriptOutput};
use crate::ToolRegistry;
use crate::approval::{Door, with_door};
use crate::context::{Effect, Stop, ToolContext};
use crate::python::functions::catalog::Catalog;
use crate::tool::{Arguments, ErrorKind, Tool, ToolError, ToolResult, ToolSpec};

/// How many calls, one after another, may each use all of their time before `run_python` has used its own.
const SLOW_CALLS: u32 = 10;

/// All that a builder decided.
pub(crate) struct Sandbox<Ctx> {
    pub(crate) registry: ToolRegistry<Ctx>,
    pub(crate) functions: BTreeMap<String, Arc<dyn HostFunction>>,
    pub(crate) grants: Arc<Grants>,
    pub(crate) launch: Launch,
    pub(crate) pool: Pool,
    pub(crate) paused: PausedScripts,
    pub(crate) settings: Settings,
    /// With the version of the registry that it was made from.
    pub(crate) catalog: Mutex<Option<(u64, Arc<Catalog>)>>,
}

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        let version = *self.registry.changes().borrow();
        let mut cached = self.catalog.lock().unwrap_or_else(PoisonError::into_inner);
        cached.take_if(|(made_from, _)| *made_from != version);
        cached.get_or_insert_with(|| (version, Arc::new(Catalog::new(self.registry.specs())))).1.clone()
    }
}

/// Runs `work` so that cancelling the context, its deadline, or dropping the future stops the script and its calls.
async fn supervised<Ctx>(
    ctx: &ToolContext<Ctx>,
    work: impl Future<Output = Result<Value, ToolError>>,
) -> Result<Value, ToolError> {
    let effect = if ctx.is_cancelled() { Effect::NotStarted } else { Effect::Unknown };
    let error = match ctx.scope.run(work).await {
        Ok(outcome) => return outcome,
        Err(Stop::Panicked(message)) => ToolError::panicked("The script's host", &message),
        Err(Stop::TimedOut) => ToolError::new(ErrorKind::TimedOut, "The script was stopped at its caller's deadline."),
        Err(Stop::Cancelled) => ToolError::new(ErrorKind::Cancelled, "The script was cancelled."),
    };
    Err(error.with_effect(effect))
}

fn conclude(outcome: Result<Value, ToolError>, trace: Trace) -> Result<ScriptOutput, ScriptError> {
    match outcome {
        Ok(value) => Ok(ScriptOutput { value, trace }),
        Err(error) => Err(ScriptError { error, trace }),
    }
}

/// Runs scripts that share no state, on a pool of warm workers. Cheap to clone.
pub struct MontyExecutor<Ctx = ()> {
    pub(crate) sandbox: Arc<Sandbox<Ctx>>,
}

impl<Ctx: Send + Sync + 'static> MontyExecutor<Ctx> {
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
        self.run_script(ctx, Script { code, inputs, keeps_state: false, tool_arguments: None }).await
    }

    async fn run_script(&self, ctx: &ToolContext<Ctx>, script: Script<'_>) -> Result<ScriptOutput, ScriptError> {
        let (sandbox, ctx, mut trace) = (&*self.sandbox, ctx.child(), Trace::default());
        let work = async {
            let place = sandbox.pool.wait_for_place().await.map_err(no_worker)?;
            let mut worker = None;
            let outcome = sandbox.run(&ctx, script, Some(place), &mut worker, &mut trace).await;
            if let Some(worker) = worker {
                sandbox.pool.put_back(worker);
            }
            outcome
        };
        conclude(supervised(&ctx, work).await, trace)
    }

    /// Tells a model what it can call, what it was granted and what this Python lacks.
    pub fn prompt_snippet(&self) -> String {
        self.sandbox.prompt(false)
    }

    /// A tool named `run_python`, described by the [`prompt_snippet`](Self::prompt_snippet). Register it in another
    /// registry than the one that its scripts call.
    ///
    /// Its result is what the script printed and its value, as text; `value` or `error`, `stdout` and `calls` are
    /// also in the metadata. Its time-out is the script's, plus ten times that of its slowest tool.
    pub fn as_tool(&self) -> impl Tool<Ctx> + use<Ctx> {
        self.tool_described_as(self.prompt_snippet())
    }

    pub(crate) fn tool_described_as(&self, description: String) -> RunPython<Ctx> {
        let sandbox = &self.sandbox;
        let timeout = sandbox.settings.limits.time.saturating_add(self.slowest_call().saturating_mul(SLOW_CALLS));
        let spec = run_python_spec(description).with_timeout(timeout);
        RunPython { spec: with_door(spec, ScriptDoor(sandbox.registry.clone())), executor: self.clone() }
    }

    pub(crate) fn slowest_call(&self) -> Duration {
        let Sandbox { registry, settings, .. } = &*self.sandbox;
        let unlisted = registry.policy.timeout_of(&run_python_spec(String::new())).max(settings.function_timeout);
        registry.specs().iter().map(|spec| registry.policy.timeout_of(spec)).fold(unlisted, Duration::max)
    }
}

pub(crate) fn run_python_spec(description: String) -> ToolSpec {
    let schema = json!({
        "type": "object",
        "properties": { "code": { "type": "string" } },
        "required": ["code"],
        "additionalProperties": false,
    });
    ToolSpec::new("run_python", description, schema)
}

struct ScriptDoor<Ctx>(ToolRegistry<Ctx>);

impl<Ctx: Send + Sync + 'static> Door<Ctx> for ScriptDoor<Ctx> {
    fn behind(&self) -> &ToolRegistry<Ctx> {
        &self.0
    }
}

pub(crate) struct RunPython<Ctx> {
    spec: ToolSpec,
    executor: MontyExecutor<Ctx>,
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Tool<Ctx> for RunPython<Ctx> {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn execute(&self, ctx: &ToolContext<Ctx>, args: Arguments<'_>) -> anyhow::Result<ToolResult> {
        let args = args.to_value();
        let script = Script {
            code: args["code"].as_str().unwrap_or_default(),
            inputs: Map::new(),
            keeps_state: false,
            tool_arguments: Some(&args),
        };
        let result = to_result(self.executor.run_script(ctx, script).await);
        // A script that pauses before its first effect has done nothing yet.
        ctx.scope.effect().report(result.effect());
        Ok(result)
    }
}

/// Runs snippets that share their variables, in a worker of its own.
///
/// It cannot pause: a call that needs approval asks the approver in place, and is never queued. If its worker has to
/// be ended, as after a cancellation or the memory limit, the variables are lost and the next run starts afresh.
pub struct MontyRepl<Ctx = ()> {
    pub(crate) sandbox: Sandbox<Ctx>,
    pub(crate) worker: Option<Worker>,
}

impl<Ctx: Send + Sync + 'static> MontyRepl<Ctx> {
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
        let script = Script { code, inputs, keeps_state: true, tool_arguments: None };
        let mut outcome = supervised(&ctx, self.sandbox.run(&ctx, script, None, &mut self.worker, &mut trace)).await;
        if had_state && self.worker.is_none() {
            outcome =
                outcome.map_err(|error| error.reworded(format!("{error}\nThe variables of earlier runs are lost.")));
        }
        conclude(outcome, trace)
    }

    /// Tells a model what it can call, what it was granted and what this Python lacks.
    pub fn prompt_snippet(&self) -> String {
        self.sandbox.prompt(true)
    }
}

impl<Ctx> Clone for MontyExecutor<Ctx> {
    fn clone(&self) -> Self {
        Self { sandbox: self.sandbox.clone() }
    }
}

impl<Ctx> fmt::Debug for MontyExecutor<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MontyExecutor").field("settings", &self.sandbox.settings).finish_non_exhaustive()
    }
}

impl<Ctx> fmt::Debug for MontyRepl<Ctx> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("MontyRepl").field("settings", &self.sandbox.settings).finish_non_exhaustive()
    }
}
