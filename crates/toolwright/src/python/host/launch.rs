//! Gets a script ready to run: its engine, its record and its worker.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::driver::{Opening, Run, WorkerState};
use super::engines::{Flavour, ReadyEngine};
use super::failure::over_limit;
use super::job::{Script, job};
use super::outcome::Trace;
use super::paused::PausedScript;
use super::performer::Performer;
use super::pool::Place;
use super::recording::refuse_relabelled_writes;
use super::sandbox::Sandbox;
use crate::approval::{JournalError, StoredScript};
use crate::context::{Effect, Stop, ToolContext};
use crate::python::worker::Worker;
use crate::replay::Replay;
use crate::stored::record::ScriptEngine;
use crate::tool::{ErrorKind, ToolError};

/// A script that is ready for its worker's first message.
struct Prepared<'a, Ctx> {
    performer: Performer<'a, Ctx>,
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
        let Prepared { performer, mut worker, opening } =
            prepared.map_err(|error| error.with_effect(Effect::NotStarted))?;
        trace.engine = Some(performer.flavour.name());
        let (outcome, state) = Run::new(&performer, &mut worker, place, trace).drive(opening).await;
        match state {
            WorkerState::Idle => *slot = Some(worker),
            WorkerState::Spent => {}
            WorkerState::Paused(bookmark, conversation) => {
                // A caller is not told the effects of a script that waits, so those need no copy.
                let effects = std::mem::take(&mut trace.effects);
                let (trace, catalog) = (Trace { effects, ..trace.clone() }, performer.catalog.clone());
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
        let stored_script = script.tool_arguments.and(ctx.scope.own::<Arc<StoredScript>>());
        trace.effects.catalog = script.tool_arguments.map(|_| catalog.clone());
        trace.effects.stored = stored_script.cloned();
        self.check_source(script.code)?;
        if let Some(stored_script) = stored_script {
            self.refuse_other_bindings(ctx, stored_script, &catalog)?;
            if let Some(paused) = self.paused.take(stored_script, &catalog) {
                return self.wake(ctx, stored_script, paused, trace).await;
            }
            refuse_relabelled_writes(stored_script, &catalog)?;
        }

        let (ready, engine) = self.engine_for(stored_script).await?;
        let mut spare_worker = None;
        let replay = match (stored_script, script.continues()) {
            (Some(stored_script), _) => Some(self.load_replay(ctx, stored_script, &mut script).await?),
            (None, Some(id)) => {
                // A run is continued only once, so nothing that may fail is left until after its claim.
                spare_worker = Some(ready.worker().await.map_err(no_worker)?);
                self.continue_run(ctx, id, &mut script, &catalog, engine.as_ref()).await?
            }
            (None, None) => {
                self.new_replay(ctx, &script, &catalog, engine.as_ref()).map_err(JournalError::for_model)?
            }
        };
        trace.effects.stored = replay.as_ref().and_then(|replay| replay.stored_script.clone());
        let performer = Performer::new(self, ctx, catalog, Flavour::of(engine.as_ref()), replay);
        let job = job(&performer, script, engine, trace)?;
        if let Some(replay) = performer.replay.as_ref().filter(|replay| replay.stored_script.is_some()) {
            // The first step holds what the script has inherited, which must outlast the failed run's record.
            replay.save().await?;
        }
        let worker = match spare_worker.or_else(|| slot.take()) {
            Some(worker) => worker,
            None => ready.worker().await.map_err(no_worker)?,
        };
        Ok(Prepared { performer, worker, opening: Opening::Start(job) })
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
        stored_script: &Arc<StoredScript>,
        paused: PausedScript,
        trace: &mut Trace,
    ) -> Result<Prepared<'_, Ctx>, ToolError> {
        let replay = Replay::from_bookmark(stored_script, paused.bookmark);
        replay.load_plan().await.map_err(JournalError::for_model)?;
        *trace = paused.trace;
        trace.effects.stored = Some(stored_script.clone());
        let flavour = Flavour::of(stored_script.record.body.engine.as_ref());
        let performer = Performer::new(self, ctx, paused.catalog, flavour, Some(replay));
        Ok(Prepared { performer, worker: paused.worker, opening: Opening::GoOn(paused.conversation) })
    }

    /// The engine that a paused script began on or that a new one gets, and what is stored of it.
    pub(super) async fn engine_for(
        &self,
        stored_script: Option<&Arc<StoredScript>>,
    ) -> Result<(ReadyEngine<'_>, Option<ScriptEngine>), ToolError> {
        if let Some(stored_script) = stored_script {
            let stored = stored_script.record.body.engine.clone();
            return match self.engines.for_paused(stored.as_ref()).await {
                Ok(ready) => Ok((ready, stored)),
                Err(cause) => Err(ToolError::failed(format!("The script stays paused, because {cause}."))),
            };
        }
        let ready = self.engines.current().await.map_err(no_worker)?;
        let stored = ready.for_new_script(|| self.grants.utc_offset()).map_err(no_worker)?;
        Ok((ready, Some(stored)))
    }
}
