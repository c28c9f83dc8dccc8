//! A run's side of its plans: what is asked of them for one call, and what a pause stores of them.

use std::sync::{MutexGuard, PoisonError};

use super::plans::{Plans, Step};
use super::script::Replay;
use crate::approval::{JournalError, Record};
use crate::registry::{AN_APPROVER, Candidate};
use crate::stored::digest::schema_hash;
use crate::tool::{Plan, PlannedCall, Prediction};

const NOT_REHEARSED: &str = "the rest of the script could not be rehearsed";

/// A call that has been through the check step, as a plan has it.
pub(crate) fn planned(call: &Candidate<'_>) -> PlannedCall {
    PlannedCall {
        tool: call.spec.name().to_owned(),
        arguments: call.arguments.to_value(),
        bound: call.bound.clone(),
        schema_hash: schema_hash(call.spec.input_schema()),
        request: String::new(),
    }
}

impl Replay {
    fn plans(&self) -> MutexGuard<'_, Plans> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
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

    /// Who has approved a plan in which the step with this number is this call.
    pub(crate) fn plan_approved_by(&self, number: usize, call: &PlannedCall) -> Option<String> {
        self.plans().approved_by(&Step { transcript: &self.transcript(), number, call })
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
        let rest = self.plans().rest_from(&Step { transcript: &self.transcript(), number, call: &call });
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

    /// Gives its plan to the record of the step at which the script is about to pause.
    pub(crate) async fn add_plan(
        &self,
        number: usize,
        record: &mut Record,
        rehearsal: impl Future<Output = Option<Prediction>>,
    ) {
        let call = PlannedCall {
            tool: record.tool().to_owned(),
            arguments: record.arguments().clone(),
            bound: record.body.bound.clone(),
            schema_hash: record.body.schema_hash.clone(),
            request: String::new(),
        };
        let plan = self.plan_from(number, call.clone(), rehearsal).await;
        let rest = self.plans().rest_from(&Step { transcript: &self.transcript(), number, call: &call });
        if rest.is_some() {
            self.transcript().mark_plan(number);
        }
        // To copy the rest of a long plan into each of its calls' records would take quadratic room.
        match rest.and_then(|(_, stored)| stored) {
            Some(stored) => record.body.rest_of_plan = Some(stored),
            None => record.body.plan = Some(plan),
        }
    }
}
