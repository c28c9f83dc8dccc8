//! Gets a script ready to run: its engine, its record and its worker.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use serde_json::{Value, json};

use super::driver::{Opening, Run, WorkerState};
use super::engines::{Flavour, ReadyEngine};
use super::failure::over_limit;
use super::job::{Script, job, words};
use super::outcome::Trace;
use super::paused::PausedScript;
use super::pool::Place;
use super::sandbox::{Sandbox, run_python_spec};
use super::steps::Steps;
use crate::approval::{Continuation, JournalError, Queue, Record};
use crate::context::{Effect, Stop, ToolContext};
use crate::pipeline::{Entrance, choose_queue};
use crate::python::functions::catalog::Catalog;
use crate::python::worker::Worker;
use crate::registry::Requester;
use crate::replay::{Replay, script_record};
use crate::stored::digest::bindings_hash;
use crate::stored::record::ScriptEngine;
use crate::tool::{ErrorKind, ToolError};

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
                // A caller is not told the effects of a script that waits, so those need no copy.
                let effects = std::mem::take(&mut trace.effects);
                let (trace, catalog) = (Trace { effects, ..trace.clone() }, steps.catalog.clone());
                self.paused.keep(PausedScript { worker, bookmark: *bookmark, conversation, trace, catalog });
            }
        }
        self.shapes.learn(&ctx.scope, &trace.shapes);
        outcome
    }

    async fn prepare(
        &self,
        ctx: &ToolContext<Ctx>,
        mut script: Script<'_>,
        slot: &mut Option<Worker>,
        trace: &mut Trace,
    ) -> Result<Prepared<'_, Ctx>, ToolError> {
        let catalog = self.catalog(ctx);
        let continuation = script.tool_arguments.and(ctx.scope.own::<Arc<Continuation>>());
        trace.effects.catalog = script.tool_arguments.map(|_| catalog.clone());
        trace.effects.stored = continuation.cloned();
        self.check_source(script.code)?;
        if let Some(continuation) = continuation {
            self.refuse_other_bindings(ctx, continuation, &catalog)?;
            if let Some(paused) = self.paused.take(continuation, &catalog) {
                return self.wake(ctx, continuation, paused, trace).await;
            }
            refuse_relabelled_writes(continuation, &catalog)?;
        }

        let (ready, engine) = self.engine_for(continuation).await?;
        let mut spare_worker = None;
        let replay = match (continuation, script.continues()) {
            (Some(continuation), _) => Some(self.load_replay(ctx, continuation, &mut script).await?),
            (None, Some(id)) => {
                // A run is continued only once, so nothing that may fail is left until after its claim.
                spare_worker = Some(ready.worker().await.map_err(no_worker)?);
                self.continue_run(ctx, id, &mut script, &catalog, engine.as_ref()).await?
            }
            (None, None) => {
                self.new_replay(ctx, &script, &catalog, engine.as_ref()).map_err(JournalError::for_model)?
            }
        };
        trace.effects.stored = replay.as_ref().and_then(|replay| replay.continuation.clone());
        let steps = Steps::new(self, ctx, catalog, Flavour::of(engine.as_ref()), replay);
        let job = job(&steps, script, engine, trace)?;
        if let Some(replay) = steps.replay.as_ref().filter(|replay| replay.continuation.is_some()) {
            // The first step holds what the script has inherited, which must outlast the failed run's record.
            replay.save().await?;
        }
        let worker = match spare_worker.or_else(|| slot.take()) {
            Some(worker) => worker,
            None => ready.worker().await.map_err(no_worker)?,
        };
        Ok(Prepared { steps, worker, opening: Opening::Start(job) })
    }

    pub(super) fn check_source(&self, code: &str) -> Result<(), ToolError> {
        let max_source_bytes = self.settings.max_source_bytes;
        if code.len() > max_source_bytes {
            return Err(over_limit(format!("its source is over the limit of {max_source_bytes} bytes")));
        }
        Ok(())
    }

    /// Lets a script go on in the worker that still holds it.
    async fn wake(
        &self,
        ctx: &ToolContext<Ctx>,
        continuation: &Arc<Continuation>,
        paused: PausedScript,
        trace: &mut Trace,
    ) -> Result<Prepared<'_, Ctx>, ToolError> {
        let replay = Replay::from_bookmark(continuation, paused.bookmark);
        replay.load_plan().await.map_err(JournalError::for_model)?;
        *trace = paused.trace;
        trace.effects.stored = Some(continuation.clone());
        let flavour = Flavour::of(continuation.record.body.engine.as_ref());
        let steps = Steps::new(self, ctx, paused.catalog, flavour, Some(replay));
        Ok(Prepared { steps, worker: paused.worker, opening: Opening::GoOn(paused.conversation) })
    }

    /// The record of a stored script that is run again from its start.
    async fn load_replay(
        &self,
        ctx: &ToolContext<Ctx>,
        continuation: &Arc<Continuation>,
        script: &mut Script<'_>,
    ) -> Result<Replay, ToolError> {
        let replay = Replay::load(continuation).await.map_err(JournalError::for_model)?;
        replay.load_plan().await.map_err(JournalError::for_model)?;
        // Its process died between claiming a failed run and storing the first step.
        if let Some(id) = script.continues().filter(|_| !replay.has_started()) {
            script.inherited = self.earlier_run(ctx, id).await?.into_effects();
        }
        Ok(replay)
    }

    /// Claims a failed run for a script that is starting, and gives the record to keep of that script.
    async fn continue_run(
        &self,
        ctx: &ToolContext<Ctx>,
        id: &str,
        script: &mut Script<'_>,
        catalog: &Catalog,
        engine: Option<&ScriptEngine>,
    ) -> Result<Option<Replay>, ToolError> {
        let earlier = self.earlier_run(ctx, id).await?;
        let record = self.new_record(ctx, script, catalog, engine).map_err(JournalError::for_model)?;
        let mut replay = self.new_replay(ctx, script, catalog, engine).map_err(JournalError::for_model)?;
        if let (Some(claim), Some(entrance)) = (earlier.claim(record, &ctx.scope).await?, Entrance::of(ctx)) {
            replay = Some(Replay::stored(&claim.continuation));
            entrance.add_claim(Box::new(claim));
        }
        script.inherited = earlier.into_effects();
        Ok(replay)
    }

    /// The engine that a paused script began on or that a new one gets, and what is stored of it.
    pub(super) async fn engine_for(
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

    /// The record to keep of a script that is starting, if it could pause or be asked for its plan.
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
        let begin = |queue| Ok(Replay::new(queue, &ctx.scope, self.new_record(ctx, script, catalog, engine)?));
        let entrance = script.tool_arguments.and(Entrance::of(ctx));
        match choose_queue(&self.registry, None, entrance, ctx).and_then(Queue::of) {
            Some(queue) => begin(queue).map(Some),
            None if self.has_approver_of_plans(ctx) && !writes_in(script.code, catalog).is_empty() => {
                Ok(Some(begin(&self.memory)?.without_pauses()))
            }
            None => Ok(None),
        }
    }

    fn has_approver_of_plans(&self, ctx: &ToolContext<Ctx>) -> bool {
        let requesters = ctx.scope.inherited::<Requester<Ctx>>().and_then(|requester| requester.approver.as_ref());
        self.registry.policy.approver.iter().chain(requesters).any(|approver| approver.takes_plans())
    }

    fn new_record(
        &self,
        ctx: &ToolContext<Ctx>,
        script: &Script<'_>,
        catalog: &Catalog,
        engine: Option<&ScriptEngine>,
    ) -> Result<Record, JournalError> {
        let mut record = match (Entrance::of(ctx), script.tool_arguments) {
            (Some(entrance), Some(arguments)) => {
                let mut record = script_record(&ctx.scope, &entrance.spec, arguments.clone())?;
                record.set_route(&entrance.route.names);
                record
            }
            _ => script_record(&ctx.scope, &run_python_spec(String::new()), json!({ "code": script.code }))?,
        };
        record.body.writes = writes_in(script.code, catalog).into_iter().map(String::from).collect();
        record.body.bindings = self.bindings_of(ctx, script.code, catalog);
        record.body.engine = engine.cloned();
        Ok(record)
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

/// The Python names of the tools with effects that the code mentions.
fn writes_in<'a>(code: &'a str, catalog: &Catalog) -> BTreeSet<&'a str> {
    words(code).filter(|name| catalog.functions.get(*name).is_some_and(|tool| tool.spec.has_effects())).collect()
}
