//! Gets a script ready to run: its record, its job and its worker.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::catalog::is_identifier;
use super::driver::{Run, over_limit};
use super::executor::{Sandbox, run_python_spec};
use super::outcome::Trace;
use super::pool::Worker;
use super::protocol::Job;
use super::steps::Steps;
use crate::ledger::{Ledger, Replay, Start};
use crate::registry::{Ambient, ScriptCall};
use crate::tool::{ToolContext, ToolError};

pub(super) struct Script<'a> {
    pub(super) code: &'a str,
    pub(super) inputs: Map<String, Value>,
    pub(super) keeps_state: bool,
    /// The context is that of the `run_python` call that this script is.
    pub(super) is_own_call: bool,
}

pub(super) fn no_worker(error: std::io::Error) -> ToolError {
    ToolError::failed(format!("No Python worker could be had: {error}"))
}

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// `slot` holds a worker to use, and afterwards one that is fit to be used again.
    pub(super) async fn run(
        &self,
        ctx: &ToolContext<Ctx>,
        script: Script<'_>,
        slot: &mut Option<Worker>,
        trace: &mut Trace,
    ) -> Result<Value, ToolError> {
        if script.code.len() > self.settings.max_source_bytes {
            return Err(over_limit(format!(
                "its source is over the limit of {} bytes",
                self.settings.max_source_bytes
            )));
        }
        let replay = self.replay(ctx, &script)?;
        let ctx = ctx.child();
        let steps = Steps { sandbox: self, catalog: self.catalog(), replay, readers: ctx.child(), ctx };
        let job = job(&steps, script)?;
        let mut worker = match slot.take() {
            Some(worker) => worker,
            None => Worker::start(&self.launch).await.map_err(no_worker)?,
        };
        let (outcome, is_reusable) = Run::new(&steps, trace).drive(&mut worker, job).await;
        *slot = is_reusable.then_some(worker);
        outcome
    }

    /// The record to follow or to keep, if the script could pause.
    fn replay(&self, ctx: &ToolContext<Ctx>, script: &Script<'_>) -> Result<Option<Arc<Replay>>, ToolError> {
        let own_call = ctx.scope.own::<ScriptCall>().filter(|_| script.is_own_call);
        if let Some(resumed) = Replay::resumed(ctx).filter(|_| script.is_own_call) {
            return Ok(Some(resumed));
        }
        let queue = (self.registry.policy.queue.as_ref())
            .or_else(|| own_call?.queue.as_ref())
            .or_else(|| ctx.scope.inherited::<Ambient<Ctx>>()?.queue.as_ref());
        let Some(ledger) = queue.and_then(Ledger::behind).filter(|_| !script.keeps_state) else { return Ok(None) };
        let (spec, arguments) = match own_call {
            Some(call) => (call.spec.clone(), call.arguments.clone()),
            None => (run_python_spec(String::new()), json!({ "code": script.code })),
        };
        Ok(Some(Arc::new(Replay::new(ledger, &spec, arguments, ctx.principal())?)))
    }
}

fn job<Ctx>(steps: &Steps<'_, Ctx>, mut script: Script<'_>) -> Result<Job, ToolError> {
    let words = script.code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mentioned =
        words.filter(|word| steps.sandbox.functions.contains_key(*word) || steps.catalog.0.contains_key(*word));
    let functions: Vec<String> = mentioned.collect::<BTreeSet<_>>().into_iter().map(String::from).collect();
    if let Some(replay) = &steps.replay {
        let needs =
            functions.iter().map(|name| format!("the function {name}")).chain(steps.sandbox.grants.names()).collect();
        script.inputs = replay.start(Start { inputs: script.inputs, needs })?;
    }
    let input = |(name, value): (String, Value)| match to_raw_value(&value) {
        Ok(json) if is_identifier(&name) => Ok((name, json)),
        _ => Err(ToolError::failed(format!("The input {} is no Python identifier.", crate::text::quote(&name)))),
    };
    Ok(Job {
        functions,
        source: script.code.strip_prefix('\u{feff}').unwrap_or(script.code).to_owned(),
        inputs: script.inputs.into_iter().map(input).collect::<Result<_, _>>()?,
        limits: steps.sandbox.settings.limits,
        keeps_state: script.keeps_state,
    })
}
