//! The one path that every call takes, from whichever entry point.
//!
//! ```text
//! find → check → decide → claim → run → review → record → observe
//! ```
//!
//! [`take_steps`] is the only copy of that order, and each step has a file of its name. To add a step, write its file,
//! put what it must pass to later steps in [`CallInFlight`], and call it from there. The observe step goes around
//! all the others, so it stands just above, in `call_from`.
//!
//! Two steps have a second file: `bind` is part of check, and `span` is part of observe. `inspect` takes the first steps
//! alone, for a rehearsal.
//!
//! A call through `call_tool` takes the steps twice: as the call of that tool, and inside it as the call of the tool
//! that it names. Only its record is written once, by the outer call, when the hooks of both have reviewed the result.

mod batch;
mod bind;
mod check;
mod claim;
mod decide;
mod entrance;
mod facts;
mod find;
mod host;
mod in_flight;
mod inspect;
mod observe;
mod record;
mod review;
mod run;
mod span;

use std::borrow::Cow;
use std::sync::OnceLock;

pub use self::check::Checked;
pub(crate) use self::entrance::{Entrance, choose_queue};
pub use self::host::{execute_native, execute_native_with};
use self::in_flight::CallInFlight;
pub(crate) use self::in_flight::Origin;
pub(crate) use self::inspect::Inspected;
use self::observe::Observation;
use crate::context::ToolContext;
use crate::registry::{Registered, ToolRegistry};
use crate::tool::{ToolCall, ToolResult};

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Checks a call and, if it passes and is allowed, runs it. A failure is a result too, for the model to act on.
    ///
    /// It takes a [`ToolCall`] or a reference to one. Dropping the future cancels the context that the tool was given.
    ///
    /// # Panics
    ///
    /// If a handler waits and this is not polled on a Tokio runtime with its timer enabled.
    #[inline]
    pub fn call<'a>(
        &'a self,
        ctx: &'a ToolContext<Ctx>,
        call: impl Into<Cow<'a, ToolCall>>,
    ) -> impl Future<Output = ToolResult> + Send {
        self.call_from(Origin::default(), ctx, call.into())
    }

    /// Every entry point ends here. One that is not a plain call says so in `origin`.
    #[inline]
    pub(crate) async fn call_from(
        &self,
        origin: Origin<'_, Ctx>,
        caller: &ToolContext<Ctx>,
        mut call: Cow<'_, ToolCall>,
    ) -> ToolResult {
        let tools = self.snapshot();
        let named = tools.get(call.name());
        let entry = origin.unregistered.map(|found| found.entry).or(named.map(|registered| &registered.entry));
        if !observe::is_wanted(&self.policy, entry) {
            return take_steps(self, named, &origin, caller, &mut call).await;
        }
        Box::pin(async {
            let scope = OnceLock::new();
            let observation = Observation::begin(&self.policy, entry, caller, &call, &scope);
            let origin = Origin { observed_scope: Some(&scope), ..origin };
            observation.around(take_steps(self, named, &origin, caller, &mut Cow::Borrowed(&call))).await
        })
        .await
    }
}

/// The order of the steps. A step with nothing to do costs a branch.
#[inline]
async fn take_steps<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    named: Option<&Registered<Ctx>>,
    origin: &Origin<'_, Ctx>,
    caller: &ToolContext<Ctx>,
    request: &mut Cow<'_, ToolCall>,
) -> ToolResult {
    // A call that fails these two steps is not a call to any tool yet, so no hook sees it.
    let mut call = match find::find(registry, named, origin, Some(caller), request) {
        Ok(found) => CallInFlight::new(registry, found, origin, caller, request),
        Err(refusal) => return find::not_found(registry, refusal),
    };
    let (mut arguments, mends) = match check::check(&call, request) {
        Ok(checked) => checked,
        Err(refusal) => return call.failed_check(refusal),
    };

    // A step that may refuse the call goes in here. Its refusal is reviewed and recorded like any result.
    let admission = async {
        decide::decide(&mut call, &arguments).await?;
        claim::claim(&mut call, &arguments).await
    };
    let mut result = ToolResult::default();
    match admission.await {
        Ok(()) => run::run(&call, &mut arguments, &mut result).await,
        Err(refusal) => result = call.refused(refusal),
    }

    call.add_notice(&mut result);

    // Review comes first, so that what a hook redacts is never stored.
    review::review(&call, &arguments, &mut result).await;
    call.add_result_limit(&mut result);
    record::record(&mut call, &mut result).await;
    result.add_mends(mends);
    result
}
