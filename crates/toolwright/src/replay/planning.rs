//! A run's side of its plans: what is asked of them for one call, and what a pause stores of them.

use std::sync::MutexGuard;

use super::plans::{CallAtStep, Plans};
use super::script::Replay;
use crate::approval::{JournalError, Record};
use crate::registry::{AN_APPROVER, Candidate};
use crate::stored::digest::schema_hash;
use crate::sync::lock;
use crate::tool::{Plan, PlannedCall, Prediction, ToolError};

const NOT_REHEARSED: &str = "the rest of the script could not be rehearsed";

/// A call that has been through the check step, as a plan has it.
pub(crate) fn planned(call: &Candidate<'_>, may_be_a_repeat: bool) -> PlannedCall {
    PlannedCall {
        tool: call.spec.name().to_owned(),
        arguments: call.arguments.to_value(),
        bound: call.bound.clone(),
        schema_hash: schema_hash(call.spec.input_schema()),
        request: String::new(),
        may_be_a_repeat,
    }
}

impl Replay {
    fn plans(&self) -> MutexGuard<'_, Plans> {
        lock(&self.plans)
    }

    /// Takes up the plan with which the script last paused, and its approval if it has one.
    pub(crate) async fn load_plan(&self) -> Result<(), JournalError> {
        let Some(number) = self.transcript().last_step_with_plan() else { return Ok(()) };
        let record = match self.queue.get(&self.call_id(number)).await? {
            Some(record) => Some(self.queue.with_plan(record).await?),
            None => None,
        };
        self.plans().resume(number, record.as_ref());
        Ok(())
    }

    pub(crate) fn has_a_plan(&self) -> bool {
        self.plans().has_any()
    }

    /// Who has approved a plan in which the step with this number is this call.
    pub(crate) fn plan_approved_by(&self, number: usize, call: &PlannedCall) -> Option<String> {
        self.plans().approved_by(&CallAtStep { transcript: &self.transcript(), number, call })
    }

    /// Notes that an approver has granted the plan from this step on.
    pub(crate) fn grant_plan(&self, number: usize) {
        self.plans().approve_from(number, AN_APPROVER);
    }

    /// The plan that begins with this step: the rest of the latest if that has foreseen it, or else a new one.
    /// `rehearsal` gives what follows the step, and is awaited only for a new one.
    pub(crate) async fn plan_from(
        &self,
        number: usize,
        call: PlannedCall,
        rehearsal: impl Future<Output = Option<Prediction>>,
    ) -> Plan {
        let rest = self.plans().rest_from(&CallAtStep { transcript: &self.transcript(), number, call: &call });
        if let Some((plan, _)) = rest {
            return plan;
        }
        // A rehearsal ends at a read that needs approval, so one that began there would find nothing.
        let has_effects = self.transcript().effect_at(number).is_some();
        let is_rehearsed = has_effects && self.plans().take_rehearsal();
        let rehearsed = if is_rehearsed { rehearsal.await } else { None };
        let unknown = || Prediction { early_end: Some(NOT_REHEARSED.into()), ..Prediction::default() };
        let mut prediction = rehearsed.unwrap_or_else(unknown);
        prediction.calls.insert(0, call);
        prediction.unlisted.extend(self.transcript().finished_effects_after(number));

        let plan = Plan::new(prediction);
        if has_effects {
            self.plans().begin(number, plan.clone());
        }
        plan
    }

    /// Stores the script and queues the call of this step, with its plan. Gives what the script's caller is to be told.
    pub(crate) async fn pause(
        &self,
        number: usize,
        mut call: Record,
        rehearsal: impl Future<Output = Option<Prediction>>,
    ) -> ToolError {
        let needs_approval = !call.body.takes_result;
        if needs_approval {
            self.transcript().mark_plan(number);
        }
        // A rehearsal takes time. If the caller leaves or the process dies meanwhile, the script can still be resumed.
        let new_script = match self.store_before(&call).await {
            Ok(new_script) => new_script,
            Err(failure) => return failure,
        };
        if needs_approval {
            self.add_plan(number, &mut call, rehearsal).await;
        }
        self.hold(call, new_script).await.unwrap_or_else(JournalError::for_model)
    }

    /// Gives its plan to the record of the step at which the script is about to pause.
    async fn add_plan(&self, number: usize, record: &mut Record, rehearsal: impl Future<Output = Option<Prediction>>) {
        let call = PlannedCall {
            tool: record.tool().to_owned(),
            arguments: record.arguments().clone(),
            bound: record.body.bound.clone(),
            schema_hash: record.body.schema_hash.clone(),
            request: String::new(),
            may_be_a_repeat: false,
        };
        let plan = self.plan_from(number, call.clone(), rehearsal).await;
        let rest = self.plans().rest_from(&CallAtStep { transcript: &self.transcript(), number, call: &call });
        record.body.fruitless_plans = self.plans().fruitless;
        // To copy the rest of a long plan into each of its calls' records would take quadratic room.
        match rest.and_then(|(_, stored)| stored) {
            Some(stored) => record.body.rest_of_plan = Some(stored),
            None => record.body.plan = Some(plan),
        }
    }
}
