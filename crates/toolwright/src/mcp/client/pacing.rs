//! How long the client waits before it does something again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Pauses that double up to a limit, and never run out.
pub(super) struct Backoff {
    builder: ExponentialBuilder,
    pauses: ExponentialBackoff,
}

impl Backoff {
    fn between(shortest: Duration, longest: Duration) -> Self {
        let builder = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest).without_max_times();
        Self { builder, pauses: builder.build() }
    }

    pub(super) fn for_restarts() -> Self {
        Self::between(Duration::from_millis(200), Duration::from_secs(60))
    }

    pub(super) fn for_subscriptions() -> Self {
        Self::between(Duration::from_secs(5), Duration::from_secs(300))
    }

    /// Between the rounds of a call that the server has put off.
    pub(super) fn for_rounds() -> Self {
        Self::between(Duration::from_millis(20), Duration::from_millis(400))
    }

    pub(super) fn next_pause(&mut self) -> Duration {
        self.pauses.next().unwrap_or(Duration::MAX)
    }

    pub(super) fn reset(&mut self) {
        self.pauses = self.builder.build();
    }
}

/// When a list of tools is fetched again, if its server says how long it stays fresh.
///
/// Many servers say 0 without meaning to. So there is a shortest wait, which grows while the list stays the same.
pub(super) struct Freshness {
    ttl: Option<Duration>,
    shortest_wait: Backoff,
}

impl Freshness {
    pub(super) fn new() -> Self {
        Self { ttl: None, shortest_wait: Backoff::between(Duration::from_secs(1), Duration::from_secs(60)) }
    }

    pub(super) fn set_ttl(&mut self, ttl: Option<Duration>) {
        self.ttl = ttl;
    }

    pub(super) fn note_change(&mut self) {
        self.shortest_wait.reset();
    }

    pub(super) fn next_wait(&mut self) -> Duration {
        match self.ttl {
            Some(ttl) => ttl.max(self.shortest_wait.next_pause()),
            None => Duration::MAX,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_never_fresh_is_fetched_ever_less_often() {
        let mut freshness = Freshness::new();
        freshness.set_ttl(Some(Duration::ZERO));
        let waits: Vec<u64> = (0..8).map(|_| freshness.next_wait().as_secs()).collect();
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 60, 60]);
        freshness.note_change();
        assert_eq!(freshness.next_wait().as_secs(), 1);
    }

    #[test]
    fn a_list_is_kept_for_as_long_as_its_server_says() {
        let mut freshness = Freshness::new();
        assert_eq!(freshness.next_wait(), Duration::MAX);
        freshness.set_ttl(Some(Duration::from_secs(3_600)));
        assert_eq!(freshness.next_wait().as_secs(), 3_600);
    }
}
