//! Where a script stands in its latest plan, and so which of its calls are approved.
//!
//! The script's calls with effects are paired with the plan's calls, in order, until one differs. That follows from the
//! transcript alone, so every replay pairs them alike and nothing has to be stored as the plan is used up.

use std::collections::HashMap;

use super::transcript::Transcript;
use crate::approval::Record;
use crate::stored::plan::RestOfPlan;
use crate::tool::{Plan, PlannedCall};

/// After this many plans in a row that foresaw nothing, rehearsals become ever rarer.
const PATIENCE: u64 = 8;

#[derive(Default)]
pub(super) struct Plans {
    latest: Option<PlanInUse>,
    /// How many plans have been made since one last foresaw a call.
    pub(super) fruitless: u64,
}

struct PlanInUse {
    plan: Plan,
    /// Where the plan is stored, if it is.
    stored: Option<RestOfPlan>,
    approval: Option<PlanApproval>,
    /// The place in the plan of each step that has been paired.
    places: HashMap<usize, usize>,
    /// The first step that has not been looked at, and the first place that has not been paired.
    next_step: usize,
    next_place: usize,
    /// A step has differed, so no later one is paired.
    is_void: bool,
}

struct PlanApproval {
    by: String,
    /// The place of the first call that was shown.
    from: usize,
}

/// A step of the script, and the call that it has come to in the pipeline.
pub(super) struct CallAtStep<'a> {
    pub(super) transcript: &'a Transcript,
    pub(super) number: usize,
    pub(super) call: &'a PlannedCall,
}

impl Plans {
    /// Follows a new plan, whose first call is this step.
    pub(super) fn begin(&mut self, number: usize, plan: Plan) {
        self.latest = Some(PlanInUse::new(number, plan));
    }

    /// Follows the plan in the record of the step at which the script last paused with one.
    pub(super) fn resume(&mut self, number: usize, record: Option<&Record>) {
        self.fruitless = record.map_or(0, |record| record.body.fruitless_plans);
        self.latest = record.and_then(|record| {
            let own = || RestOfPlan { of: record.id.clone(), after: 0 };
            Some(PlanInUse {
                stored: Some(record.body.rest_of_plan.clone().unwrap_or_else(own)),
                approval: record.plan_approved_by().map(|by| PlanApproval { by: by.to_owned(), from: 0 }),
                ..PlanInUse::new(number, record.stored_plan()?.clone())
            })
        });
    }

    pub(super) fn has_any(&self) -> bool {
        self.latest.is_some()
    }

    /// Counts a call that no plan has foreseen, and says whether a rehearsal is worth its cost. One for each call would
    /// take quadratic time in a script whose calls cannot be foreseen, as when each has a timestamp.
    pub(super) fn take_rehearsal(&mut self) -> bool {
        self.fruitless += 1;
        self.fruitless < PATIENCE || self.fruitless.is_power_of_two()
    }

    /// The rest of the plan, if it has foreseen this step, and where that is stored.
    pub(super) fn rest_from(&mut self, step: &CallAtStep<'_>) -> Option<(Plan, Option<RestOfPlan>)> {
        let (latest, place) = self.find(step)?;
        let stored = latest.stored.clone().map(|rest| RestOfPlan { after: rest.after + place, ..rest });
        Some((latest.plan.after(place), stored))
    }

    pub(super) fn approved_by(&mut self, step: &CallAtStep<'_>) -> Option<String> {
        let (latest, place) = self.find(step)?;
        latest.approval.as_ref().filter(|approval| place >= approval.from).map(|approval| approval.by.clone())
    }

    /// Approves the plan from this step on.
    pub(super) fn approve_from(&mut self, number: usize, by: &str) {
        if let Some(latest) = &mut self.latest
            && let Some(&from) = latest.places.get(&number)
        {
            latest.approval = Some(PlanApproval { by: by.to_owned(), from });
        }
    }

    fn find(&mut self, step: &CallAtStep<'_>) -> Option<(&PlanInUse, usize)> {
        let latest = self.latest.as_mut()?;
        let place = latest.place_of(step)?;
        if place > 0 {
            self.fruitless = 0;
        }
        Some((latest, place))
    }
}

impl PlanInUse {
    fn new(first_step: usize, plan: Plan) -> Self {
        let places = HashMap::from([(first_step, 0)]);
        Self { plan, stored: None, approval: None, places, next_step: first_step + 1, next_place: 1, is_void: false }
    }

    fn place_of(&mut self, step: &CallAtStep<'_>) -> Option<usize> {
        self.pair_up_to(step.transcript, step.number);
        let place = *self.places.get(&step.number)?;
        let (planned, call) = (self.plan.calls().get(place)?, step.call);
        // An equal request can still make another call, as when a bound argument or the schema has changed.
        let is_same =
            planned.tool == call.tool && planned.schema_hash == call.schema_hash && planned.arguments == call.arguments;
        // Whoever approved the plan must have been warned. Its first call was shown with its own reasons.
        let lacks_warning = place > 0 && call.may_be_a_repeat && !planned.may_be_a_repeat;
        if !is_same || lacks_warning {
            self.places.retain(|_, other| *other < place);
            self.is_void = true;
            return None;
        }
        Some(place)
    }

    fn pair_up_to(&mut self, transcript: &Transcript, last_step: usize) {
        while !self.is_void && self.next_step <= last_step {
            if let Some(request) = transcript.effect_at(self.next_step) {
                let calls = self.plan.calls();
                while calls.get(self.next_place).is_some_and(|planned| planned.request.is_empty()) {
                    self.next_place += 1;
                }
                if calls.get(self.next_place).is_some_and(|planned| planned.request == request) {
                    self.places.insert(self.next_step, self.next_place);
                    self.next_place += 1;
                } else if !self.plan.prediction.unlisted.contains(request) {
                    self.is_void = true;
                }
            }
            self.next_step += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};

    use super::*;
    use crate::stored::digest::request_hash;
    use crate::stored::step::Request;
    use crate::tool::Prediction;

    fn with_request<T>(name: &str, read: impl FnOnce(&Request<'_>) -> T) -> T {
        read(&Request::Call { name, args: &[], kwargs: &Map::new() })
    }

    fn call(name: &str) -> PlannedCall {
        let (arguments, request) = (json!({}), with_request(name, request_hash));
        PlannedCall {
            tool: name.into(),
            arguments,
            bound: Vec::new(),
            schema_hash: String::new(),
            request,
            may_be_a_repeat: false,
        }
    }

    /// The calls of a run that an approval of the plan covers. `read` has no effects, and `refused` is unlisted.
    fn covered(planned: &str, run: &str) -> String {
        let prediction = Prediction {
            calls: planned.split(' ').map(call).collect(),
            unlisted: [call("refused").request].into(),
            early_end: None,
        };
        let (mut plans, mut transcript, mut covered) = (Plans::default(), Transcript::default(), Vec::new());
        plans.begin(0, Plan::new(prediction));
        plans.approve_from(0, "me");
        for (number, name) in run.split(' ').enumerate() {
            with_request(name, |request| transcript.begin(request)).unwrap();
            if name != "read" {
                transcript.mark_effect(number);
            }
            let is_covered =
                plans.approved_by(&CallAtStep { transcript: &transcript, number, call: &call(name) }).is_some();
            covered.extend(is_covered.then_some(name));
        }
        covered.join(" ")
    }

    #[test]
    fn reads_and_refusals_may_come_between_the_planned_calls() {
        assert_eq!(covered("a b c", "a read refused b read read c"), "a b c");
    }

    #[test]
    fn each_call_is_granted_once_and_in_its_order() {
        assert_eq!(covered("a b b", "a b b b"), "a b b");
        assert_eq!(covered("a b c", "a c b"), "a");
        assert_eq!(covered("a b c", "a other b c"), "a");
    }

    #[test]
    fn rehearsals_grow_rare_while_they_foresee_nothing() {
        let mut plans = Plans::default();
        assert_eq!((0..1_000).filter(|_| plans.take_rehearsal()).count(), 14);
    }
}
