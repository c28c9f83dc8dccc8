//! The trait through which a script tells the decide step of the calls that it will make next.

use async_trait::async_trait;
use tokio::sync::MutexGuard;

use super::recorder::Candidate;
use crate::tool::Plan;

/// Knows where one call stands among those of its script.
#[async_trait]
pub(crate) trait Planner: Send + Sync {
    /// Why the call needs approval even if no hook or tier asks for it.
    fn ask_reason(&self) -> Option<&str>;

    /// Who has approved a plan in which this call is next, if anyone has.
    fn approved_by(&self, call: &Candidate<'_>) -> Option<String>;

    /// Waits until no other call of the script is being asked about, since that answer may cover this one.
    async fn wait_for_turn(&self) -> MutexGuard<'_, ()>;

    /// The plan that begins with this call. It may take a rehearsal, which a REPL cannot have.
    async fn plan(&self, call: &Candidate<'_>) -> Option<Plan>;

    /// Notes that an approver has granted that plan.
    fn grant_plan(&self);
}
