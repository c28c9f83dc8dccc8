//! Gets a script ready to run: its engine, its record, its job and its worker.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::driver::{Opening, Run, WorkerState};
use super::engines::{Flavour, ReadyEngine};
use super::failure::over_limit;
use super::outcome::Trace;
use super::paused::PausedScript;
use super::pool::Place;
use super::sandbox::{Sandbox, run_python_spec};
use super::steps::Steps;
use crate::approval::{Continuation, JournalError, Queue};
use crate::context::{Effect, Stop, ToolContext};
use crate::pipeline::{Entrance, choose_queue};
use crate::python::functions::catalog::{Catalog, is_identifier};
use crate::python::protocol::{Job, Surroundings};
use crate::python::worker::Worker;
use crate::replay::Replay;
use crate::stored::digest::bindings_hash;
use crate::stored::record::ScriptEngine;
use crate::stored::step::{Need, Start};
use crate::tool::{ErrorKind, ToolError};

pub(super) struct Script<'a> {
    pub(super) code: &'a str,
    pub(super) inputs: Map<String, Value>,
    pub(super) keeps_state: bool,
    /// Present if the script is a call of `run_python`, whose context it then has.
    pub(super) tool_arguments: Option<&'a Value>,
}

/// A script that is ready for its worker's first message.
struct Prepared<'a, Ctx> {
    steps: Steps<'a, Ctx>,
    worker: Worker,
    opening: Opening,
}

pub(super) fn no_worker(error: impl Display) -> ToolError {
    ToolError::failed(format!("No Python worker could be had: {error}")).with_effect(Effect::NotStarted)
}

/// Runs `work` so that cancelling the context, its deadline, or dropping the future stops the script and its calls.
pub(super) async fn supervised<Ctx>(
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

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// `slot` may hold a worker to use, and afterwards holds one that is fit to be used again.
    pub(super) async fn run(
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
        trace.engine = Some(steps.flavour.name());
        let (outcome, state) = Run::new(&steps, &mut worker, place, trace).drive(opening).await;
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
        let catalog = self.catalog(ctx);
        let continuation = script.tool_arguments.and(ctx.scope.own::<Arc<Continuation>>());
        if let Some(continuation) = continuation {
            self.refuse_other_bindings(ctx, continuation, &catalog)?;
        }
        if let Some(continuation) = continuation
            && let Some(paused) = self.paused.take(continuation, &catalog)
        {
            *trace = paused.trace;
            let flavour = Flavour::of(continuation.record.body.engine.as_ref());
            let replay = Replay::from_bookmark(continuation, paused.bookmark);
            let steps = Steps::new(self, ctx, catalog, flavour, Some(replay));
            return Ok(Prepared { steps, worker: paused.worker, opening: Opening::GoOn(paused.conversation) });
        }

        let (ready, engine) = self.engine_for(continuation).await?;
        let replay = match continuation {
            Some(continuation) => {
                refuse_relabelled_writes(continuation, &catalog)?;
                Replay::load(continuation).await.map(Some)
            }
            None => self.new_replay(ctx, &script, &catalog, engine.as_ref()),
        };
        let flavour = Flavour::of(engine.as_ref());
        let steps = Steps::new(self, ctx, catalog, flavour, replay.map_err(JournalError::for_model)?);
        let job = job(&steps, script, engine)?;
        let worker = match slot.take() {
            Some(worker) => worker,
            None => ready.worker().await.map_err(no_worker)?,
        };
        Ok(Prepared { steps, worker, opening: Opening::Start(job) })
    }

    /// The engine that a paused script began on or that a new one gets, and what is stored of it.
    async fn engine_for(
        &self,
        continuation: Option<&Arc<Continuation>>,
    ) -> Result<(ReadyEngine<'_>, Option<ScriptEngine>), ToolError> {
        if let Some(continuation) = continuation {
            let stored = continuation.record.body.engine.clone();
            return match self.engines.for_paused(stored.as_ref()).await {
                Ok(ready) => Ok((ready, stored)),
                Err(cause) => Err(ToolError::failed(format!("The script stays paused, because {cause}."))),
            };
        }
        let ready = self.engines.current().await.map_err(no_worker)?;
        let stored = ready.for_new_script(|| self.grants.utc_offset()).map_err(no_worker)?;
        Ok((ready, Some(stored)))
    }

    /// The record to keep of a script that is starting, if it could pause.
    fn new_replay(
        &self,
        ctx: &ToolContext<Ctx>,
        script: &Script<'_>,
        catalog: &Catalog,
        engine: Option<&ScriptEngine>,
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
        let is_write = |name: &&str| catalog.functions.get(*name).is_some_and(|tool| tool.spec.has_effects());
        let writes: BTreeSet<&str> = words(script.code).filter(is_write).collect();
        let replay = replay.with_writes(writes.into_iter().map(String::from).collect());
        Ok(Some(replay.with_engine(engine.cloned()).with_bindings(self.bindings_of(ctx, script.code, catalog))))
    }

    /// The digest of what the host binds for this caller, for each tool that the code mentions.
    fn bindings_of(&self, ctx: &ToolContext<Ctx>, code: &str, catalog: &Catalog) -> BTreeMap<String, String> {
        let mentioned = words(code).filter_map(|word| catalog.functions.get(word));
        let tools: BTreeSet<&str> = mentioned.map(|function| function.spec.name()).collect();
        let with_hash = |tool: &str| Some((tool.to_owned(), bindings_hash(self.registry.bound_values(tool, ctx))?));
        tools.into_iter().filter_map(with_hash).collect()
    }

    /// What a paused script has read so far was for the values that it began with. A tool that is gone is noticed later.
    fn refuse_other_bindings(
        &self,
        ctx: &ToolContext<Ctx>,
        continuation: &Continuation,
        catalog: &Catalog,
    ) -> Result<(), ToolError> {
        for (tool, hash) in &continuation.record.body.bindings {
            if catalog.find(tool).is_some()
                && bindings_hash(self.registry.bound_values(tool, ctx)).as_ref() != Some(hash)
            {
                let cause = format!("the bound arguments of {tool} are not those that it began with");
                return Err(ToolError::failed(format!("The script stays paused, because {cause}.")));
            }
        }
        Ok(())
    }
}

/// The rest of the script would call such a tool unasked and unrecorded, and a later replay would call it again.
fn refuse_relabelled_writes(continuation: &Continuation, catalog: &Catalog) -> Result<(), ToolError> {
    let is_read_now = |name: &&String| catalog.functions.get(*name).is_some_and(|tool| !tool.spec.has_effects());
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

fn job<Ctx>(steps: &Steps<'_, Ctx>, mut script: Script<'_>, engine: Option<ScriptEngine>) -> Result<Job, ToolError> {
    let sandbox = steps.sandbox;
    let is_function =
        |word: &&str| sandbox.functions.contains_key(*word) || steps.catalog.functions.contains_key(*word);
    let functions: BTreeSet<&str> = words(script.code).filter(is_function).collect();
    let surroundings = match engine {
        Some(ScriptEngine::CPython { seed, utc_offset, .. }) => {
            Some(Surroundings { environment: sandbox.grants.environment.clone(), seed, utc_offset })
        }
        _ => None,
    };
    if let Some(replay) = &steps.replay {
        let mut needs = sandbox.grants.needs();
        needs.extend(functions.iter().map(|name| Need::Function(name)));
        if steps.flavour == Flavour::CPython {
            let packages = sandbox.engines.engine.preload.iter().filter_map(|module| module.split('.').next());
            needs.extend(packages.filter(|package| words(script.code).any(|word| word == *package)).map(Need::Module));
        }
        let needs = needs.iter().map(Need::key).collect();
        script.inputs = replay.start(Start { inputs: script.inputs, needs })?;
    }
    let input = |(name, value): (String, Value)| match to_raw_value(&value) {
        Ok(json) if is_identifier(&name) => Ok((name, json)),
        _ => Err(ToolError::failed(format!("The input {} is no Python identifier.", crate::text::quote(&name)))),
    };
    Ok(Job {
        functions: functions.into_iter().map(String::from).collect(),
        source: script.code.strip_prefix('\u{feff}').unwrap_or(script.code).to_owned(),
        inputs: script.inputs.into_iter().map(input).collect::<Result<_, _>>()?,
        limits: sandbox.settings.limits,
        keeps_state: script.keeps_state,
        is_format_1: steps.flavour == Flavour::MontyOfFormat1,
        surroundings,
    })
}
