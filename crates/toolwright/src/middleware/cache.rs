//! Answers a read with the result of an equal one.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use tokio::sync::watch;
use tokio::time::Instant;

use super::traits::{Middleware, Next};
use crate::context::{Caller, Effect, ToolContext, Unattended};
use crate::sync::lock;
use crate::tool::{CheckedCall, ErrorKind, ToolResult};

const DEFAULT_MAX_BYTES: usize = 64 << 20;
/// About what an entry takes beside its key and its result.
const BYTES_PER_ENTRY: usize = 300;

/// Keeps the successful results of [`Observe`](crate::Tier::Observe) tools for a while. Other tools pass by it.
///
/// A result is reused only for the same tool, tenant, principal and arguments, bound ones included. The context's
/// state is not compared, so a tool whose result depends on who asks needs callers with principals. Equal calls in
/// flight share one run, and also its failure. Hooks see each call, and review a copy of the result anew.
///
/// A write does not clear the cache, so a read may be as old as the lifetime.
pub struct Cache {
    contents: Mutex<Contents>,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// Another tool may come to have the same name.
    registration: u64,
    caller: Caller,
    arguments: String,
}

impl Cache {
    /// Reuses each result for this long, and keeps at most 64 MiB.
    pub fn new(lifetime: Duration) -> Self {
        Self { contents: Mutex::new(Contents::new(lifetime, DEFAULT_MAX_BYTES)) }
    }

    /// Sets about how much memory it may take. The oldest results go first.
    #[must_use]
    pub fn with_max_bytes(self, bytes: usize) -> Self {
        self.contents().max_bytes = bytes;
        self
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        lock(&self.contents)
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Middleware<Ctx> for Cache {
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult {
        if call.spec().has_effects() || !next.has_work_to_do() {
            return next.run(ctx).await;
        }
        let key = Arc::new(Key::new(call, ctx.scope.caller()));
        loop {
            let lookup = self.contents().look_up(&key, Instant::now());
            match lookup {
                Lookup::Hit(result) => return ToolResult::clone(&result),
                Lookup::InFlight(mut run) => {
                    // If that run ends with nothing to share, this call or another that waits takes over.
                    if let Ok(shared) = run.wait_for(Option::is_some).await
                        && let Some(result) = shared.as_deref()
                    {
                        return result.clone();
                    }
                }
                Lookup::Miss(followers) => {
                    let mut run = Run { cache: self, key: &key, followers, result: None };
                    let result = next.run(ctx).await;
                    let went_unanswered = ctx.scope.inherited().is_some_and(Unattended::had_question);
                    run.result = (is_shareable(&result) && !went_unanswered).then(|| Arc::new(result.clone()));
                    return result;
                }
            }
        }
    }
}

/// A time-out and a cancellation are about the one call that had them.
fn is_shareable(result: &ToolResult) -> bool {
    !matches!(result.error_kind(), Some(ErrorKind::TimedOut | ErrorKind::Cancelled))
}

impl fmt::Debug for Cache {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cache").field("lifetime", &self.contents().lifetime).finish_non_exhaustive()
    }
}

impl Key {
    fn new(call: &CheckedCall<'_>, caller: Caller) -> Self {
        let mut arguments = call.arguments().to_value();
        arguments.sort_all_objects();
        Self { registration: call.spec().handler.registration, caller, arguments: arguments.to_string() }
    }

    fn size(&self) -> usize {
        let names = self.caller.tenant.iter().chain(&self.caller.principal);
        self.arguments.len() + names.map(String::len).sum::<usize>()
    }
}

/// The one run of a call that others may be waiting for. It tells them however it ends, also by being dropped.
struct Run<'a> {
    cache: &'a Cache,
    key: &'a Arc<Key>,
    followers: watch::Sender<Option<Arc<ToolResult>>>,
    result: Option<Arc<ToolResult>>,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let mut contents = self.cache.contents();
        contents.in_flight.remove(self.key);
        let Some(result) = self.result.take() else { return };
        if !result.is_error() && result.effect() == Effect::Finished {
            contents.keep(self.key.clone(), result.clone(), Instant::now());
        }
        self.followers.send_replace(Some(result));
    }
}

struct Contents {
    lifetime: Duration,
    max_bytes: usize,
    results: HashMap<Arc<Key>, Arc<ToolResult>>,
    /// One for each result, the oldest first.
    ages: VecDeque<Age>,
    bytes: usize,
    in_flight: HashMap<Arc<Key>, watch::Receiver<Option<Arc<ToolResult>>>>,
}

struct Age {
    key: Arc<Key>,
    kept_at: Instant,
    bytes: usize,
}

enum Lookup {
    Hit(Arc<ToolResult>),
    InFlight(watch::Receiver<Option<Arc<ToolResult>>>),
    /// The call is now in flight, and whoever looked it up must run it.
    Miss(watch::Sender<Option<Arc<ToolResult>>>),
}

impl Contents {
    fn new(lifetime: Duration, max_bytes: usize) -> Self {
        let (results, in_flight) = (HashMap::default(), HashMap::default());
        Self { lifetime, max_bytes, results, ages: VecDeque::new(), bytes: 0, in_flight }
    }

    fn look_up(&mut self, key: &Arc<Key>, now: Instant) -> Lookup {
        self.evict(now);
        if let Some(result) = self.results.get(key) {
            return Lookup::Hit(result.clone());
        }
        if let Some(run) = self.in_flight.get(key) {
            return Lookup::InFlight(run.clone());
        }
        let (sender, receiver) = watch::channel(None);
        self.in_flight.insert(key.clone(), receiver);
        Lookup::Miss(sender)
    }

    fn keep(&mut self, key: Arc<Key>, result: Arc<ToolResult>, now: Instant) {
        let bytes = BYTES_PER_ENTRY + key.size() + result.size();
        // It would push out everything else, and then itself.
        if bytes > self.max_bytes {
            return;
        }
        self.results.insert(key.clone(), result);
        self.ages.push_back(Age { key, kept_at: now, bytes });
        self.bytes += bytes;
        self.evict(now);
    }

    fn evict(&mut self, now: Instant) {
        while let Some(oldest) =
            self.ages.pop_front_if(|oldest| self.bytes > self.max_bytes || now - oldest.kept_at >= self.lifetime)
        {
            self.results.remove(&oldest.key);
            self.bytes -= oldest.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn key(registration: u64) -> Arc<Key> {
        Arc::new(Key { registration, caller: Caller::default(), arguments: String::new() })
    }

    fn result(bytes: usize) -> Arc<ToolResult> {
        Arc::new(ToolResult::success("x".repeat(bytes)))
    }

    #[test]
    fn a_result_lasts_for_the_lifetime_and_then_takes_no_room() {
        let (mut contents, start) = (Contents::new(MINUTE, 1_000), Instant::now());
        contents.keep(key(1), result(1), start);
        assert!(matches!(contents.look_up(&key(1), start + MINUTE / 2), Lookup::Hit(_)));
        assert!(matches!(contents.look_up(&key(1), start + MINUTE), Lookup::Miss(_)));
        assert!(matches!(contents.look_up(&key(1), start + MINUTE), Lookup::InFlight(_)));
        assert_eq!((contents.bytes, contents.results.len()), (0, 0));
    }

    #[test]
    fn the_oldest_results_make_room_and_one_that_is_too_large_is_not_kept() {
        let (mut contents, now) = (Contents::new(MINUTE, 2 * (BYTES_PER_ENTRY + 100)), Instant::now());
        for (registration, bytes) in [(1, 100), (2, 100), (3, 100), (4, 10_000)] {
            contents.keep(key(registration), result(bytes), now);
        }
        let is_kept = [1, 2, 3, 4].map(|registration| contents.results.contains_key(&key(registration)));
        assert_eq!(is_kept, [false, true, true, false]);
    }

    #[tokio::test]
    async fn a_result_whose_question_went_unanswered_is_not_kept() {
        let registry = crate::ToolRegistry::new().with_middleware(Cache::new(MINUTE));
        let read = |ctx: ToolContext, _: serde_json::Value| async move {
            let unattended = ctx.scope.inherited::<Unattended>().inspect(|unattended| unattended.note_question());
            Ok(if unattended.is_some() { "a fallback" } else { "the answer" })
        };
        let tool = crate::native_tool("read", "", serde_json::json!({}), read);
        registry.register_with(tool, |spec| spec.with_tier(crate::Tier::Observe)).unwrap();

        let (ctx, call) = (ToolContext::new(()), crate::ToolCall::new("read", "{}"));
        assert_eq!(registry.call(&ctx.attach(Unattended::default()), &call).await.text(), "a fallback");
        assert_eq!(registry.call(&ctx, &call).await.text(), "the answer");
    }
}
