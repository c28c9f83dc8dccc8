//! A time-out that can be suspended, as it is while a person is asked for approval.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Clock {
    /// Set on first use, so that a call that never waits never reads the time. Each suspension moves it on.
    started: Option<Instant>,
    suspensions: u32,
    suspended_at: Option<Instant>,
}

impl Clock {
    pub(super) fn starting_now() -> Self {
        Self { started: Some(Instant::now()), ..Self::default() }
    }

    pub(super) fn is_suspended(&self) -> bool {
        self.suspensions > 0
    }

    /// When `timeout` runs out, unless that is too far off to tell. This starts the clock.
    pub(super) fn deadline(&mut self, timeout: Duration) -> Option<Instant> {
        let started = *self.started.get_or_insert_with(Instant::now);
        let suspended_for = self.suspended_at.map_or(Duration::ZERO, |since| since.elapsed());
        started.checked_add(timeout.saturating_add(suspended_for))
    }

    pub(super) fn suspend(&mut self) {
        let now = Instant::now();
        self.started.get_or_insert(now);
        self.suspended_at.get_or_insert(now);
        self.suspensions += 1;
    }

    /// Ends one suspension. The clock goes on once all have ended.
    pub(super) fn resume(&mut self) {
        self.suspensions -= 1;
        if self.suspensions > 0 {
            return;
        }
        if let Some(started) = &mut self.started
            && let Some(since) = self.suspended_at.take()
        {
            *started += since.elapsed();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn overlapping_suspensions_are_counted_once() {
        let start = Instant::now();
        let mut clock = Clock::starting_now();
        clock.suspend();
        tokio::time::advance(SECOND).await;
        clock.suspend();
        clock.resume();
        tokio::time::advance(SECOND).await;
        clock.resume();
        tokio::time::advance(SECOND).await;
        assert_eq!(clock.deadline(10 * SECOND), Some(start + 12 * SECOND));
    }
}
