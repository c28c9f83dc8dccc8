//! Turns calls away once a tool has had its share.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use tokio::time::Instant;

use super::traits::{Middleware, Next};
use super::unavailable::unavailable;
use crate::context::{Caller, ToolContext};
use crate::sync::lock;
use crate::tool::{CheckedCall, ToolResult};

/// How many recent calls are remembered in all, unless one tool's limit is higher still.
const MAX_REMEMBERED_CALLS: usize = 1_000_000;

/// Lets each tool be called at most so often in any stretch of time. Further calls fail at once with
/// [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable), and say when there will be room.
///
/// All callers share a tool's limit, unless it is [`per_tenant`](Self::per_tenant) or
/// [`per_principal`](Self::per_principal). The count is this process's own. It remembers up to a million recent calls
/// over all tools and callers, and turns calls away while it has that many.
pub struct RateLimit {
    sharing: Sharing,
    window: Mutex<Window>,
}

/// Whose calls count against one limit.
#[derive(Clone, Copy, Debug)]
enum Sharing {
    Everyone,
    Tenant,
    Principal,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    tool: String,
    caller: Caller,
}

impl RateLimit {
    /// At most `calls` calls of each tool within any `period`.
    pub fn new(calls: usize, period: Duration) -> Self {
        let window = Window::new(calls, period, MAX_REMEMBERED_CALLS.max(calls));
        Self { sharing: Sharing::Everyone, window: Mutex::new(window) }
    }

    /// Gives each tenant the whole limit. Callers without a tenant share one.
    #[must_use]
    pub fn per_tenant(self) -> Self {
        Self { sharing: Sharing::Tenant, ..self }
    }

    /// Gives each principal of each tenant the whole limit.
    #[must_use]
    pub fn per_principal(self) -> Self {
        Self { sharing: Sharing::Principal, ..self }
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Middleware<Ctx> for RateLimit {
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult {
        if !next.has_work_to_do() {
            return next.run(ctx).await;
        }
        let caller = match self.sharing {
            Sharing::Everyone => Caller::default(),
            Sharing::Tenant => Caller { principal: None, ..ctx.scope.caller() },
            Sharing::Principal => ctx.scope.caller(),
        };
        let key = Key { tool: call.name().to_owned(), caller };
        let admission = lock(&self.window).admit(key, Instant::now());
        match admission {
            Ok(()) => next.run(ctx).await,
            Err(wait) => unavailable(call.name(), "it has been called too often", wait),
        }
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RateLimit").field("sharing", &self.sharing).finish_non_exhaustive()
    }
}

/// The calls that were let through within the last period.
struct Window {
    limit: usize,
    period: Duration,
    capacity: usize,
    /// The times of each key's calls, the oldest first. No list is empty.
    times: HashMap<Arc<Key>, VecDeque<Instant>>,
    /// All the calls, the oldest first, so that forgetting them takes no search.
    order: VecDeque<(Instant, Arc<Key>)>,
}

impl Window {
    fn new(limit: usize, period: Duration, capacity: usize) -> Self {
        Self { limit, period, capacity, times: HashMap::default(), order: VecDeque::new() }
    }

    /// Counts a call, or says how long it is until there is room for one.
    fn admit(&mut self, key: Key, now: Instant) -> Result<(), Duration> {
        self.forget_old_calls(now);
        let time_left_of = |call: Instant| self.period.saturating_sub(now - call);
        if self.limit == 0 {
            return Err(self.period);
        }
        if let Some(recent_calls) = self.times.get(&key)
            && recent_calls.len() >= self.limit
        {
            return Err(time_left_of(recent_calls[0]));
        }
        if let Some((oldest, _)) = self.order.front()
            && self.order.len() >= self.capacity
        {
            return Err(time_left_of(*oldest));
        }

        // All of a key's calls share one copy of it.
        let key = self.times.get_key_value(&key).map_or_else(|| Arc::new(key), |(known, _)| known.clone());
        self.times.entry(key.clone()).or_default().push_back(now);
        self.order.push_back((now, key));
        Ok(())
    }

    fn forget_old_calls(&mut self, now: Instant) {
        while let Some((_, key)) = self.order.pop_front_if(|(time, _)| now - *time >= self.period) {
            if let Some(times) = self.times.get_mut(&key) {
                times.pop_front();
                if times.is_empty() {
                    self.times.remove(&key);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn key(tool: &str) -> Key {
        Key { tool: tool.into(), caller: Caller::default() }
    }

    #[test]
    fn no_stretch_of_the_period_has_more_calls_than_the_limit() {
        let (mut window, start) = (Window::new(2, 10 * SECOND, 100), Instant::now());
        let verdicts = [0, 9, 9, 10, 11, 19].map(|second| window.admit(key("a"), start + second * SECOND));
        assert_eq!(verdicts, [Ok(()), Ok(()), Err(SECOND), Ok(()), Err(8 * SECOND), Ok(())]);
    }

    #[test]
    fn a_full_window_turns_calls_away_until_it_can_forget_one() {
        let (mut window, start) = (Window::new(1, 10 * SECOND, 2), Instant::now());
        let verdicts = ["a", "b", "c"].map(|tool| window.admit(key(tool), start));
        assert_eq!(verdicts, [Ok(()), Ok(()), Err(10 * SECOND)]);

        assert_eq!(window.admit(key("c"), start + 10 * SECOND), Ok(()));
        assert_eq!((window.times.len(), window.order.len()), (1, 1));
    }

    #[test]
    fn a_limit_of_none_lets_nothing_through() {
        assert_eq!(Window::new(0, Duration::MAX, 9).admit(key("a"), Instant::now()), Err(Duration::MAX));
    }
}
