//! Tries a call again after a failure that may pass.

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::Instant;

use super::traits::{Middleware, Next};
use crate::context::ToolContext;
use crate::tool::{CheckedCall, ErrorKind, ToolResult};

/// The back-off stays below this, so that doubling it cannot overflow.
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 3600);

/// Tries a call again after a [transient](crate::ToolError::transient) failure, if that cannot repeat an effect.
///
/// So it retries reads, [idempotent](crate::ToolSpec::with_idempotent) tools, and calls that never reached their MCP
/// server. The pause doubles each time, and a random part of up to the same length is added. It is never shorter than
/// the error's [`retry_after`](crate::ToolError::retry_after). If the pause would outlast the call's deadline, the
/// failure is returned at once.
#[derive(Clone, Debug)]
pub struct Retry {
    max_attempts: usize,
    first_pause: Duration,
    max_pause: Duration,
}

impl Retry {
    /// Three attempts in all, with a back-off that starts at 100 ms and grows to at most 5 s.
    pub fn new() -> Self {
        Self { max_attempts: 3, first_pause: Duration::from_millis(100), max_pause: Duration::from_secs(5) }
    }

    /// Sets how often the handler may be started, the first time included. It is at least 1.
    #[must_use]
    pub fn with_max_attempts(mut self, attempts: usize) -> Self {
        self.max_attempts = attempts.max(1);
        self
    }

    /// Sets the first pause and the longest one, both before the random part is added.
    #[must_use]
    pub fn with_backoff(mut self, first: Duration, max: Duration) -> Self {
        self.max_pause = max.min(LONGEST_PAUSE);
        self.first_pause = first.min(self.max_pause);
        self
    }

    fn pauses(&self) -> impl Iterator<Item = Duration> + use<> {
        let backoff = ExponentialBuilder::new().with_min_delay(self.first_pause).with_max_delay(self.max_pause);
        backoff.with_jitter().with_max_times(self.max_attempts - 1).build()
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Middleware<Ctx> for Retry {
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult {
        let mut result = next.run(ctx).await;
        if !result.is_error() {
            return result;
        }
        for backoff in self.pauses() {
            let Some(error) = result.as_error().filter(|error| error.is_transient()) else { break };
            let pause = backoff.max(error.retry_after().unwrap_or_default());
            if !next.has_work_to_do() || !has_time_for(ctx, pause) {
                break;
            }
            tracing::debug!(tool = call.name(), ?pause, "a call will be tried again");
            tokio::time::sleep(pause).await;
            let retried = next.run(ctx).await;
            // A limit further in has turned this attempt away, and the tool's own failure says more.
            if retried.error_kind() == Some(ErrorKind::Unavailable) {
                break;
            }
            result = retried;
        }
        result
    }
}

fn has_time_for<Ctx>(ctx: &ToolContext<Ctx>, pause: Duration) -> bool {
    let Some(end_of_pause) = Instant::now().checked_add(pause) else { return false };
    ctx.scope.deadline().is_none_or(|deadline| end_of_pause < deadline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_and_are_at_most_doubled_by_chance() {
        let retry = Retry::new().with_max_attempts(5).with_backoff(Duration::from_secs(1), Duration::from_secs(4));
        let pauses: Vec<Duration> = retry.pauses().collect();
        assert_eq!(pauses.len(), 4);
        for (pause, seconds) in pauses.into_iter().zip([1, 2, 4, 4]) {
            assert!((Duration::from_secs(seconds)..=Duration::from_secs(2 * seconds)).contains(&pause), "{pause:?}");
        }
    }

    #[test]
    fn extreme_settings_do_not_overflow() {
        assert_eq!(Retry::new().with_max_attempts(0).pauses().count(), 0);
        assert_eq!(Retry::new().with_max_attempts(99).with_backoff(Duration::MAX, Duration::MAX).pauses().count(), 98);
    }
}
