//! Runs a rehearsal: of a whole script, or of the rest of one that waits for approval.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::driver::{Opening, Run, WorkerState};
use super::engines::{Flavour, ReadyEngine};
use super::job::{Script, job};
use super::launch::{no_worker, supervised};
use super::outcome::{ScriptError, ScriptOutput, Trace, to_result};
use super::performer::Performer;
use super::pool::Place;
use super::rehearsal::Rehearsal;
use super::sandbox::Sandbox;
use crate::context::ToolContext;
use crate::python::protocol::Job;
use crate::tool::{ErrorKind, Plan, Prediction, ToolError, ToolResult};

/// How long a question may be held up for the sake of its plan. What has been found by then is the plan.
const MAX_DELAY: Duration = Duration::from_secs(10);

impl<Ctx: Send + Sync + 'static> Sandbox<Ctx> {
    /// Rehearses a whole script. If it `continues` a failed run, that run is read and not claimed.
    pub(super) async fn rehearse(
        &self,
        ctx: &ToolContext<Ctx>,
        code: &str,
        continues: Option<&str>,
    ) -> Result<(Plan, ScriptOutput), ScriptError> {
        let (ctx, mut trace) = (ctx.child(), Trace::default());
        let mut performer = Performer::new(self, &ctx, self.catalog(&ctx), Flavour::Monty, None);
        performer.rehearsal = Some(Rehearsal::new(None));
        let work = async {
            self.check_source(code)?;
            let mut script = Script::new(code);
            if let Some(id) = continues {
                let earlier = self.earlier_run(&ctx, id).await?;
                earlier.refuse_if_continued()?;
                script.inherited = earlier.into_effects();
            }
            let place = self.pool.wait_for_place().await.map_err(no_worker)?;
            let (ready, engine) = self.engine_for(None).await?;
            performer.flavour = Flavour::of(engine.as_ref());
            let job = job(&performer, script, engine, &mut trace)?;
            performer.drive_rehearsal(&ready, job, Some(place), &mut trace).await
        };
        let outcome = supervised(&ctx, work).await;

        let is_cancelled = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Cancelled);
        let prediction = performer.rehearsal.and_then(|rehearsal| rehearsal.conclude(outcome.as_ref().err()));
        match (prediction.filter(|_| !is_cancelled), outcome) {
            (None, Err(error)) => Err(ScriptError { error, trace: Box::new(trace) }),
            (prediction, outcome) => {
                let output = ScriptOutput { value: outcome.unwrap_or_default(), trace };
                Ok((Plan::new(prediction.unwrap_or_default()), output))
            }
        }
    }

    /// The same, with the outcome in the form that `run_python` gives it.
    pub(crate) async fn dry_run(
        &self,
        ctx: &ToolContext<Ctx>,
        code: &str,
        continues: Option<&str>,
    ) -> (Option<Plan>, ToolResult) {
        match self.rehearse(ctx, code, continues).await {
            Ok((plan, output)) => (Some(plan), to_result(Ok(output), None)),
            Err(error) => (None, to_result(Err(error), None)),
        }
    }
}

impl<Ctx: Send + Sync + 'static> Performer<'_, Ctx> {
    /// What the script will do after the step with this number. A second worker replays the record up to that step and
    /// rehearses from there, in the turn that the script already has.
    pub(super) fn rehearse_after(&self, number: usize) -> BoxFuture<'_, Option<Prediction>> {
        Box::pin(async move {
            // Stand-ins need the rewriting that a script from format 1 must not meet.
            let replay = self.replay.as_ref().filter(|_| self.flavour != Flavour::MontyOfFormat1)?;
            let (script, ctx) = (&replay.script.body, self.ctx.clone().with_timeout(self.time_to_rehearse()));
            let mut performer =
                Performer::new(self.sandbox, &ctx, self.catalog.clone(), self.flavour, Some(replay.for_rehearsal()?));
            performer.rehearsal = Some(Rehearsal::new(Some(number)));

            let mut trace = Trace::default();
            let work = async {
                let ready = self.sandbox.engines.for_paused(script.engine.as_ref()).await.map_err(no_worker)?;
                let code = script.arguments["code"].as_str().unwrap_or_default();
                let job = job(&performer, Script::new(code), script.engine.clone(), &mut trace)?;
                performer.drive_rehearsal(&ready, job, None, &mut trace).await
            };
            let failure = match ctx.scope.run(work).await {
                Ok(outcome) => outcome.err(),
                Err(_) => Some(ToolError::failed("its time was up")),
            };
            performer.rehearsal?.conclude(failure.as_ref())
        })
    }

    /// The caller's deadline must leave time to queue the call with its plan.
    fn time_to_rehearse(&self) -> Duration {
        let left = self.ctx.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        left.map_or(MAX_DELAY, |left| MAX_DELAY.min(left / 2))
    }

    async fn drive_rehearsal(
        &self,
        ready: &ReadyEngine<'_>,
        job: Job,
        place: Option<Place<'_>>,
        trace: &mut Trace,
    ) -> Result<Value, ToolError> {
        trace.engine = Some(self.flavour.name());
        let mut worker = ready.worker().await.map_err(no_worker)?;
        let (outcome, state) = Run::new(self, &mut worker, place, trace).drive(Opening::Start(job)).await;
        if matches!(state, WorkerState::Idle) {
            self.sandbox.engines.put_back(worker);
        }
        outcome
    }
}
