//! Gets a script ready to run: its record, its job and its worker.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::driver::{Opening, Run, WorkerState};
use super::executor::{Sandbox, run_python_spec};
use super::failure::over_limit;
use super::outcome::Trace;
use super::paused::PausedScript;
use super::pool::{Place, Worker};
use super::steps::Steps;
use crate::approval::{Continuation, JournalError, Queue};
use crate::context::{Effect, ToolContext};
use crate::pipeline::{Entrance, choose_queue};
use crate::python::functions::catalog::{Catalog, is_identifier};
use crate::python::protocol::Job;
use crate::replay::Replay;
use crate::stored::step::{Need, Start};
use crate::tool::ToolError;

pub(crate) struct Script<'a> {
    pub(crate) code: &'a str,
    pub(crate) inputs: Map<String, Value>,
    pub(crate) keeps_state: bool,
    /// Present if the script is a call of `run_python`, whose context it then has.
    pub(crate) tool_arguments: Option<&'a Value>,
}

/// A script that is ready for its worker's first message.
struct Prepared<'a, Ctx> {
    steps: Steps<'a, Ctx>,
    worker: Worker,
    opening: Opening,
}

pub(crate) fn no_worker(error: std::io::Error) -> ToolError {
    ToolError::failed(format!("No Python worker could be had: {error}")).with_effect(Effect::NotStarted)
}

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// `slot` may hold a worker to use, and afterwards holds one that is fit to be used again.
    pub(crate) async fn run(
        &self,
        ctx: &ToolContext<Ctx>,
        script: Script<'_>,
        place: Option<Place<'_>>,
        slot: &mut Option<Worker>,
        trace: &mut Trace,
    ) -> Result<Value, ToolError> {
        let prepared = self.prepare(ctx, script, slot, trace).await;
        let Prepared { steps, mut worker, opening } =
            prepared.map_err(|error| error.with_effect(Effect::NotStarted))?;
        let (outcome, state) = Run::new(&steps, place, trace).drive(&mut worker, opening).await;
        match state {
            WorkerState::Idle => *slot = Some(worker),
            WorkerState::Spent => {}
            WorkerState::Paused(bookmark, conversation) => {
                let catalog = steps.catalog.clone();
                self.paused.keep(PausedScript { worker, bookmark, conversation, trace: trace.clone(), catalog });
            }
        }
        outcome
    }

    async fn prepare(
        &self,
        ctx: &ToolContext<Ctx>,
        script: Script<'_>,
        slot: &mut Option<Worker>,
        trace: &mut Trace,
    ) -> Result<Prepared<'_, Ctx>, ToolError> {
        let max_source_bytes = self.settings.max_source_bytes;
        if script.code.len() > max_source_bytes {
            return Err(over_limit(format!("its source is over the limit of {max_source_bytes} bytes")));
        }
        let catalog = self.catalog();
        let continuation = script.tool_arguments.and(ctx.scope.own::<Arc<Continuation>>());
        if let Some(continuation) = continuation
            && let Some(paused) = self.paused.take(continuation, &catalog)
        {
            *trace = paused.trace;
            let steps = Steps::new(self, ctx, catalog, Some(Replay::from_bookmark(continuation, paused.bookmark)));
            return Ok(Prepared { steps, worker: paused.worker, opening: Opening::GoOn(paused.conversation) });
        }

        let replay = match continuation {
            Some(continuation) => {
                refuse_relabelled_writes(continuation, &catalog)?;
                Replay::load(continuation).await.map(Some)
            }
            None => self.new_replay(ctx, &script, &catalog),
        };
        let steps = Steps::new(self, ctx, catalog, replay.map_err(JournalError::for_model)?);
        let job = job(&steps, script)?;
        let worker = match slot.take().or_else(|| self.pool.take_warm()) {
            Some(worker) => worker,
            None => Worker::start(&self.launch).await.map_err(no_worker)?,
        };
        Ok(Prepared { steps, worker, opening: Opening::Start(job) })
    }

    /// The record to keep of a script that is starting, if it could pause.
    fn new_replay(
        &self,
        ctx: &ToolContext<Ctx>,
        script: &Script<'_>,
        catalog: &Catalog,
    ) -> Result<Option<Replay>, JournalError> {
        if script.keeps_state {
            return Ok(None);
        }
        let entrance = script.tool_arguments.and(Entrance::of(ctx));
        let Some(queue) = choose_queue(&self.registry, None, entrance, ctx).and_then(Queue::of) else {
            return Ok(None);
        };
        let replay = match (entrance, script.tool_arguments) {
            (Some(entrance), Some(arguments)) => {
                Replay::new(queue, ctx, &entrance.spec, arguments.clone(), &entrance.route.names)?
            }
            _ => Replay::new(queue, ctx, &run_python_spec(String::new()), json!({ "code": script.code }), &[])?,
        };
        let is_write = |name: &&str| catalog.0.get(*name).is_some_and(|tool| tool.spec.has_effects());
        let writes: BTreeSet<&str> = words(script.code).filter(is_write).collect();
        Ok(Some(replay.with_writes(writes.into_iter().map(String::from).collect())))
    }
}

/// The rest of the script would call such a tool unasked and unrecorded, and a later replay would call it again.
fn refuse_relabelled_writes(continuation: &Continuation, catalog: &Catalog) -> Result<(), ToolError> {
    let is_read_now = |name: &&String| catalog.0.get(*name).is_some_and(|tool| !tool.spec.has_effects());
    match continuation.record.body.writes.iter().find(is_read_now) {
        Some(name) => Err(ToolError::failed(format!(
            "The script stays paused, because {name} had effects when it began, and is now marked read-only."
        ))),
        None => Ok(()),
    }
}

/// Every word that could be the name of a function.
fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

fn job<Ctx>(steps: &Steps<'_, Ctx>, mut script: Script<'_>) -> Result<Job, ToolError> {
    let mentioned = words(script.code)
        .filter(|word| steps.sandbox.functions.contains_key(*word) || steps.catalog.0.contains_key(*word));
    let functions: Vec<String> = mentioned.collect::<BTreeSet<_>>().into_iter().map(String::from).collect();
    if let Some(replay) = &steps.replay {
        let needs = functions.iter().map(|name| Need::Function(name)).chain(steps.sandbox.grants.needs());
        let needs = needs.map(|need| need.key()).collect();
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
        is_format_1: false,
    })
}
