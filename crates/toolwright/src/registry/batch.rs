//! All the calls of one reply.

use futures_util::{StreamExt, stream};

use super::ToolRegistry;
use crate::text::clip;
use crate::tool::{ErrorKind, Tier, ToolCall, ToolContext, ToolError, ToolResult};

impl<Ctx: Send + Sync + 'static> ToolRegistry<Ctx> {
    /// Makes each call, and gives the results in the same order.
    ///
    /// Adjacent calls of tier [`Tier::Observe`] overlap, and the rest run one by one. After a call that waits for
    /// approval, later calls with effects are [`ErrorKind::Skipped`].
    pub async fn call_all(&self, ctx: &ToolContext<Ctx>, calls: &[ToolCall]) -> Vec<ToolResult> {
        let mut results: Vec<ToolResult> = Vec::with_capacity(calls.len());
        let mut waiting = false;
        while let Some(call) = calls.get(results.len()) {
            let start = results.len();
            // An earlier call may have changed the tools.
            match calls[start..].iter().take_while(|call| !self.has_effects(call)).count() {
                0 if waiting => results.push(skipped(call)),
                0 => results.push(self.call(ctx, call).await),
                readers => results.extend(self.overlap(ctx, &calls[start..start + readers]).await),
            }
            waiting |= results[start..].iter().any(|result| result.error_kind() == Some(ErrorKind::ApprovalRequired));
        }
        results
    }

    fn has_effects(&self, call: &ToolCall) -> bool {
        let has_effects = || self.spec(call.name()).is_some_and(|spec| spec.tier() != Tier::Observe);
        // The filter is the user's code, and the call itself will report its panic.
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(has_effects)).unwrap_or(true)
    }

    async fn overlap(&self, ctx: &ToolContext<Ctx>, calls: &[ToolCall]) -> impl Iterator<Item = ToolResult> {
        let numbered = |index: usize| async move { (index, self.call(ctx, &calls[index]).await) };
        let running =
            stream::iter(0..calls.len()).map(numbered).buffer_unordered(self.policy.settings.max_parallel_calls);
        let mut results: Vec<(usize, ToolResult)> = running.collect().await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result)
    }
}

fn skipped(call: &ToolCall) -> ToolResult {
    let name = clip(call.name(), 128);
    let mut error =
        ToolError::new(ErrorKind::Skipped, format!("`{name}` did not run: an earlier call waits for approval."));
    error.conclude(false);
    error.into()
}
