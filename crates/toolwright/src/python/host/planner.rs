//! What the decide step is told of the script that makes a call.

use async_trait::async_trait;
use tokio::sync::MutexGuard;

use super::performer::Performer;
use crate::registry::{Candidate, Planner};
use crate::replay::planned;
use crate::tool::Plan;

const MAY_BE_A_REPEAT: &str = "The failed run that this script continues made other calls to this tool, which this script \
    has not made. This may be one of those again, with changed arguments.";

pub(super) struct StepPlanner<'s, 'a, Ctx> {
    pub(super) performer: &'s Performer<'a, Ctx>,
    pub(super) number: usize,
    pub(super) may_be_a_repeat: bool,
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Planner for StepPlanner<'_, '_, Ctx> {
    fn ask_reason(&self) -> Option<&str> {
        self.may_be_a_repeat.then_some(MAY_BE_A_REPEAT)
    }

    fn approved_by(&self, call: &Candidate<'_>) -> Option<String> {
        self.performer.replay.as_ref()?.plan_approved_by(self.number, &planned(call, self.may_be_a_repeat))
    }

    async fn wait_for_turn(&self) -> MutexGuard<'_, ()> {
        self.performer.asking.lock().await
    }

    async fn plan(&self, call: &Candidate<'_>) -> Option<Plan> {
        let replay = self.performer.replay.as_ref()?;
        Some(
            replay
                .plan_from(self.number, planned(call, self.may_be_a_repeat), self.performer.rehearse_after(self.number))
                .await,
        )
    }

    fn grant_plan(&self) {
        if let Some(replay) = &self.performer.replay {
            replay.grant_plan(self.number);
        }
    }
}
