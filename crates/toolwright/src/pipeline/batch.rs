//! The entry point for all the calls of one reply.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use futures_util::{StreamExt, stream};

use super::observe::Observation;
use crate::context::{Effect, ToolContext};
use crate::registry::ToolRegistry;
use crate::text::clip_name;
use crate::tool::{ErrorKind, ToolCall, ToolError, ToolResult};

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Makes each call, and gives the results in the same order.
    ///
    /// Adjacent calls of tier [`Observe`](crate::Tier::Observe) overlap, and the rest run one by one. After a call
    /// that waits for approval, later calls with effects are [`ErrorKind::Skipped`].
    pub async fn call_all(&self, ctx: &ToolContext<Ctx>, calls: &[ToolCall]) -> Vec<ToolResult> {
        let mut results: Vec<ToolResult> = Vec::with_capacity(calls.len());
        let mut is_waiting = false;
        while let Some(next) = calls.get(results.len()) {
            let start = results.len();
            // This is looked up anew each time, because an earlier call may have changed the tools.
            let readers = calls[start..].iter().take_while(|call| !self.has_effects(ctx, call)).count();
            if readers > 0 {
                results.extend(self.overlap(ctx, &calls[start..start + readers]).await);
            } else if is_waiting {
                results.push(self.skip(ctx, next));
            } else {
                results.push(self.call(ctx, next).await);
            }
            is_waiting |= results[start..].iter().any(ToolResult::awaits_approval);
        }
        results
    }

    fn has_effects(&self, ctx: &ToolContext<Ctx>, call: &ToolCall) -> bool {
        let tools = self.snapshot();
        let Some(named) = tools.get(call.name()) else { return false };
        let has_effects = || self.shows(named, Some(ctx)) && named.spec().has_effects();
        // A filter is the user's code, and the call itself will report its panic.
        catch_unwind(AssertUnwindSafe(has_effects)).unwrap_or(true)
    }

    /// A skipped call takes only the last step.
    fn skip(&self, ctx: &ToolContext<Ctx>, call: &ToolCall) -> ToolResult {
        let result = skipped(call);
        let tools = self.snapshot();
        let entry = tools.get(call.name()).map(|registered| &registered.entry);
        Observation::begin(&self.policy, entry, ctx, call, &OnceLock::new()).end(&result);
        result
    }

    async fn overlap(&self, ctx: &ToolContext<Ctx>, calls: &[ToolCall]) -> impl Iterator<Item = ToolResult> {
        // Results are taken as they come, so that a slow call does not hold back the start of later ones.
        let numbered = |index: usize| async move { (index, self.call(ctx, &calls[index]).await) };
        let at_once = self.policy.settings.max_parallel_calls;
        let running = stream::iter(0..calls.len()).map(numbered).buffer_unordered(at_once);
        let mut results: Vec<(usize, ToolResult)> = running.collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result)
    }
}

fn skipped(call: &ToolCall) -> ToolResult {
    let message = format!("`{}` did not run: an earlier call waits for approval.", clip_name(call.name()));
    let mut error = ToolError::new(ErrorKind::Skipped, message).with_effect(Effect::NotStarted);
    error.conclude();
    error.into()
}
