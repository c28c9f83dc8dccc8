//! What middleware can and cannot do to a call, and the four that come ready-made.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use toolwright::Effect;
use toolwright::middleware::{Cache, CircuitBreaker, Middleware, Next, RateLimit, Retry};
use toolwright::prelude::*;

use crate::support::*;

pub(crate) const MINUTE: Duration = Duration::from_secs(60);

/// Middleware as users write it, well or badly.
#[derive(Clone, Debug)]
pub(crate) enum Custom {
    /// Runs the call twice, and gives the second result.
    Twice,
    /// Runs the call twice at once.
    Hedge,
    /// Runs the call twice, with contexts of its own making.
    ForeignContext,
    /// Gives the first try this many milliseconds by its context, and tries again.
    ShortFirstTry(u64),
    /// Drops the first try after this many milliseconds, and tries again.
    DropsFirstTry(u64),
    /// Puts a success in the place of every failure.
    Fallback,
    PanicsAfter,
}

#[async_trait]
impl Middleware for Custom {
    async fn around(&self, ctx: &ToolContext, _: &CheckedCall<'_>, next: Next<'_>) -> ToolResult {
        match *self {
            Self::Twice => drop(next.run(ctx).await),
            Self::Hedge => return tokio::join!(next.run(ctx), next.run(ctx)).0,
            Self::ForeignContext => {
                drop(next.run(&ToolContext::new(())).await);
                return next.run(&ToolContext::new(()).with_principal("service")).await;
            }
            Self::ShortFirstTry(millis) => {
                drop(next.run(&ctx.clone().with_timeout(Duration::from_millis(millis))).await)
            }
            Self::DropsFirstTry(millis) => drop(timeout(Duration::from_millis(millis), next.run(ctx)).await),
            Self::Fallback => {
                let result = next.run(ctx).await;
                return if result.is_error() { ToolResult::success("fallback") } else { result };
            }
            Self::PanicsAfter => {
                drop(next.run(ctx).await);
                std::panic::resume_unwind(Box::new("after"));
            }
        }
        next.run(ctx).await
    }
}

struct Logs(&'static str, Log);

#[async_trait]
impl Middleware for Logs {
    async fn around(&self, ctx: &ToolContext, call: &CheckedCall<'_>, next: Next<'_>) -> ToolResult {
        self.1.push(format!("{} {} {}", self.0, call.name(), call.arguments().to_value()));
        next.run(ctx).await
    }
}

/// A registry whose tool `t` takes `millis` to give what `outcome` makes of the number of its run, from 1.
fn counting(spec: ToolSpec, millis: u64, outcome: fn(usize) -> Result<usize, ToolError>) -> (ToolRegistry, Log) {
    let (registry, runs) = (ToolRegistry::new(), Log::default());
    let log = runs.clone();
    add(&registry, spec, move |_, _| {
        log.push("run");
        let outcome = outcome(log.entries().len());
        async move {
            sleep(millis).await;
            Ok(ToolResult::json(&outcome?)?)
        }
    });
    (registry, runs)
}

fn read() -> ToolSpec {
    spec("t").with_tier(Tier::Observe)
}

fn busy(_: usize) -> Result<usize, ToolError> {
    Err(ToolError::transient("busy"))
}

#[tokio::test]
async fn middleware_runs_from_the_outside_in_and_only_around_calls_that_may_run() {
    let log = Log::default();
    let inner = ToolRegistry::new().with_middleware(Logs("c", log.clone()));
    log.tool(&inner, "act", Tier::Act);
    log.tool(&inner, "pay", Tier::Confirm);
    let outer = ToolRegistry::new().with_middleware(Logs("a", log.clone())).with_middleware(Logs("b", log.clone()));
    outer.merge("my_", &inner).unwrap();

    assert_eq!(outer.call(&ctx(), ToolCall::new("my_act", r#"{"n": "1"}"#)).await.text(), "1");
    assert_eq!(log.take(), [r#"a my_act {"n":1}"#, r#"b my_act {"n":1}"#, r#"c act {"n":1}"#, "act:1"]);
    for refused in [call("my_act"), numbered("my_pay", 1)] {
        assert!(outer.call(&ctx(), refused).await.is_error());
    }
    assert_eq!(log.take(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_first_result_of_a_write_stands_in_for_a_second_run() {
    for custom in [Custom::Twice, Custom::Hedge, Custom::ForeignContext] {
        let (registry, runs) = counting(spec("t"), 5, Ok);
        let result = registry.with_middleware(custom).call(&ctx(), call("t")).await;
        assert_eq!((&*result.text(), result.effect(), runs.entries().len()), ("1", Effect::Finished, 1));
    }
    let (registry, _) = counting(spec("t").with_idempotent(true), 5, Ok);
    assert_eq!(registry.with_middleware(Custom::Twice).call(&ctx(), call("t")).await.text(), "2");
}

#[tokio::test(start_paused = true)]
async fn a_try_that_is_cut_short_is_repeated_only_for_a_read() {
    for custom in [Custom::ShortFirstTry(10), Custom::DropsFirstTry(10)] {
        let (reads, _) = counting(read(), 50, Ok);
        let result = reads.with_middleware(custom.clone()).call(&ctx(), call("t")).await;
        assert_eq!((&*result.text(), result.effect()), ("2", Effect::Finished));

        let (writes, runs) = counting(spec("t"), 50, Ok);
        let result = writes.with_middleware(custom).call(&ctx(), call("t")).await;
        assert_eq!((result.is_error(), result.effect(), runs.entries().len()), (true, Effect::Unknown, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn middleware_cannot_change_how_far_a_handler_got() {
    let (registry, _) = counting(spec("t"), 50, Ok);
    let hidden = registry.clone().with_middleware(Custom::Fallback).with_middleware(Custom::ShortFirstTry(10));
    let result = hidden.call(&ctx(), call("t")).await;
    assert_eq!((&*result.text(), result.effect()), ("fallback", Effect::Unknown));

    let result = registry.with_middleware(Custom::PanicsAfter).call(&ctx(), call("t")).await;
    assert_eq!((&*result.text(), result.effect()), ("A middleware panicked: after", Effect::Finished));
}

#[tokio::test]
async fn a_foreign_context_lends_its_caller_and_the_handler_keeps_its_call() {
    let registry = ToolRegistry::new().with_middleware(Custom::ForeignContext);
    add(&registry, read(), |ctx, _| async move { Ok(ToolResult::json(&(ctx.principal(), ctx.call_id()))?) });
    assert_eq!(registry.call(&ctx(), call("t").with_id("c1")).await.text(), r#"["service","c1"]"#);
}

#[tokio::test]
async fn each_try_gets_the_arguments_and_errors_stay_hidden_from_middleware() {
    /// Double it.
    #[tool(tier = Observe)]
    async fn double(n: u8) -> anyhow::Result<u8> {
        n.checked_mul(2).ok_or_else(|| anyhow::anyhow!("the password is sesame"))
    }
    let registry = ToolRegistry::new().with_hidden_errors(true).with_middleware(Custom::Twice);
    registry.register(DoubleTool).unwrap();
    for text in [r#"{"n":4}"#, r#"{"n":"4"}"#] {
        assert_eq!(registry.call(&ctx(), ToolCall::new("double", text)).await.text(), "8");
    }
    assert_eq!(registry.call(&ctx(), numbered("double", 200)).await.text(), "The tool failed with an internal error.");
}

#[tokio::test(start_paused = true)]
async fn retry_takes_only_transient_failures_and_keeps_to_the_deadline() {
    let attempts = async |spec, outcome| {
        let (registry, runs) = counting(spec, 0, outcome);
        let start = Instant::now();
        let result = registry.with_middleware(Retry::new().with_max_attempts(9)).call(&ctx(), call("t")).await;
        assert_eq!(result.error_kind(), Some(ErrorKind::Failed));
        (runs.entries().len(), start.elapsed())
    };
    assert_eq!(attempts(read(), busy).await.0, 9);
    assert_eq!(attempts(read(), |_| Err(ToolError::failed("gone"))).await, (1, Duration::ZERO));
    assert_eq!(attempts(spec("t"), busy).await, (1, Duration::ZERO));

    let second = Duration::from_secs(1);
    let (runs, time) = attempts(read().with_timeout(second), busy).await;
    assert!((3..=4).contains(&runs) && time < second, "{runs} in {time:?}");

    let told_to_wait = |_| Err(ToolError::transient("busy").with_retry_after(Duration::from_secs(25)));
    assert_eq!(attempts(read(), told_to_wait).await, (3, 50 * second));
}

#[tokio::test(start_paused = true)]
async fn a_cached_result_is_one_callers_for_one_tool_and_for_a_while() {
    let (registry, _) = counting(read(), 0, Ok);
    let registry = registry.with_middleware(Cache::new(MINUTE));
    let run = async |ctx, text: &str| registry.call(&ctx, ToolCall::new("t", text)).await.text().into_owned();

    assert_eq!([run(ctx(), r#"{"a":1,"b":2}"#).await, run(ctx(), r#"{ "b": 2, "a": 1 }"#).await], ["1", "1"]);
    let callers =
        || [ctx(), ctx().with_principal("x"), ctx().with_tenant("x"), ctx().with_tenant("x").with_principal("x")];
    for _ in 0..2 {
        for (caller, expected) in callers().into_iter().zip(["2", "3", "4", "5"]) {
            assert_eq!(run(caller, "{}").await, expected);
        }
    }
    tokio::time::advance(MINUTE).await;
    assert_eq!(run(ctx(), "{}").await, "6");
    registry.replace(ClosureTool::new("t", read(), |_| Ok(json!("new")))).unwrap();
    assert_eq!(run(ctx(), "{}").await, "new");
}

#[tokio::test(start_paused = true)]
async fn neither_writes_nor_failures_are_cached_and_hooks_review_each_hit_anew() {
    for (spec, outcome) in [(spec("t").with_idempotent(true), Ok as fn(_) -> _), (read(), busy)] {
        let (registry, runs) = counting(spec, 0, outcome);
        let registry = registry.with_middleware(Cache::new(MINUTE));
        drop([registry.call(&ctx(), call("t")).await, registry.call(&ctx(), call("t")).await]);
        assert_eq!(runs.entries().len(), 2);
    }
    let cached = counting(read(), 0, Ok).0.with_middleware(Cache::new(MINUTE));
    assert_eq!(cached.clone().with_hook(ReplacesAll).call(&ctx(), call("t")).await.text(), "hidden");
    let hit = cached.call(&ctx(), call("t")).await;
    assert_eq!((&*hit.text(), hit.effect()), ("1", Effect::Finished));
    let denied = cached.with_hook(Says(Decision::deny("no"))).call(&ctx(), call("t")).await;
    assert_eq!(denied.error_kind(), Some(ErrorKind::Denied));
}

#[tokio::test(start_paused = true)]
async fn equal_reads_in_flight_share_a_run_and_outlive_the_caller_who_began_it() {
    let (registry, runs) = counting(read(), 100, Ok);
    let (registry, ctx) = (registry.with_middleware(Cache::new(Duration::ZERO)), ctx());
    let all = join_all((0..20).map(|_| registry.call(&ctx, call("t")))).await;
    assert!(all.iter().all(|result| result.text() == "1"));

    let hasty = ctx.clone().with_timeout(Duration::from_millis(10));
    let (first, dropped, patient) = tokio::join!(
        registry.call(&hasty, call("t")),
        timeout(Duration::from_millis(20), registry.call(&ctx, call("t"))),
        registry.call(&ctx, call("t")),
    );
    assert_eq!((first.error_kind(), dropped.is_err()), (Some(ErrorKind::TimedOut), true));
    assert_eq!(patient.text(), runs.entries().len().to_string());
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_says_when_there_is_room_and_can_be_each_callers_own() {
    let limited = |limit| counting(spec("t"), 0, Ok).0.with_middleware(limit);
    let registry = limited(RateLimit::new(1, MINUTE));
    assert!(!registry.call(&ctx(), call("t")).await.is_error());
    tokio::time::advance(Duration::from_secs(20)).await;
    let refused = registry.call(&ctx(), call("t")).await;
    assert_eq!(refused.text(), "`t` did not run, because it has been called too often. Try again in 40 seconds.");
    assert_eq!((refused.error_kind(), refused.effect()), (Some(ErrorKind::Unavailable), Effect::NotStarted));
    tokio::time::advance(refused.as_error().unwrap().retry_after().unwrap()).await;
    assert!(!registry.call(&ctx(), call("t")).await.is_error());

    let one = || RateLimit::new(1, MINUTE);
    for (limit, admitted) in [(one(), 1), (one().per_tenant(), 2), (one().per_principal(), 3)] {
        let (registry, mut count) = (limited(limit), 0);
        for (tenant, principal) in [("north", "a"), ("north", "b"), ("south", "a"), ("south", "a")] {
            let caller = ctx().with_tenant(tenant).with_principal(principal);
            count += usize::from(!registry.call(&caller, call("t")).await.is_error());
        }
        assert_eq!(count, admitted);
    }
}

#[tokio::test(start_paused = true)]
async fn a_breaker_counts_time_outs_but_not_a_callers_mistakes_or_departures() {
    let kinds = async |registry: ToolRegistry| {
        let registry = registry.with_middleware(CircuitBreaker::new(2, MINUTE));
        let mut kinds = Vec::new();
        for _ in 0..3 {
            let result = timeout(Duration::from_secs(2), registry.call(&ctx(), call("t"))).await;
            kinds.push(result.ok().and_then(|result| result.error_kind()));
        }
        kinds
    };
    let slow = counting(read().with_timeout(Duration::from_secs(1)), 5_000, Ok).0;
    assert_eq!(kinds(slow).await, [ErrorKind::TimedOut, ErrorKind::TimedOut, ErrorKind::Unavailable].map(Some));
    let particular = counting(read(), 0, |_| Err(ToolError::invalid("no such order"))).0;
    assert_eq!(kinds(particular).await, [Some(ErrorKind::InvalidArguments); 3]);
    assert_eq!(kinds(counting(read(), 5_000, Ok).0).await, [None; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_breaker_lets_one_trial_through_and_then_closes() {
    let (registry, runs) = counting(read(), 10, |run| if run == 1 { busy(run) } else { Ok(run) });
    let (registry, ctx) = (registry.with_middleware(CircuitBreaker::new(1, MINUTE)), ctx());
    drop(registry.call(&ctx, call("t")).await);
    assert!(registry.call(&ctx, call("t")).await.text().ends_with("has been failing. Try again in 60 seconds."));

    tokio::time::advance(MINUTE).await;
    for expected_runs in [2, 5] {
        drop(join_all((0..3).map(|_| registry.call(&ctx, call("t")))).await);
        assert_eq!(runs.entries().len(), expected_runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_foreign_context_further_out_mixes_no_tenants_in_the_cache() {
    let (registry, _) = counting(read(), 0, Ok);
    let registry = registry.with_middleware(Custom::ForeignContext).with_middleware(Cache::new(MINUTE));
    for (tenant, run) in [("north", "2"), ("south", "4"), ("north", "2")] {
        assert_eq!(registry.call(&ctx().with_tenant(tenant), call("t")).await.text(), run);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cache_keeps_to_its_size() {
    let (registry, runs) = counting(read(), 0, Ok);
    let registry = registry.with_middleware(Cache::new(MINUTE).with_max_bytes(1_000));
    for n in [1, 1, 2, 3, 4, 5, 5, 1] {
        drop(registry.call(&ctx(), numbered("t", n)).await);
    }
    assert_eq!(runs.entries().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn middleware_that_two_layers_share_meets_a_call_once() {
    let (registry, _) = counting(read(), 0, Ok);
    let registry = registry.with_middleware(Cache::new(MINUTE)).with_middleware(RateLimit::new(1, MINUTE));
    registry.merge("also_", &registry).unwrap();
    assert_eq!(registry.call(&ctx(), call("also_t")).await.text(), "1");
    assert_eq!(registry.call(&ctx(), numbered("t", 1)).await.error_kind(), Some(ErrorKind::Unavailable));
}

#[tokio::test(start_paused = true)]
async fn a_model_is_never_told_that_a_tool_did_not_run_when_it_did() {
    let told = async |registry: ToolRegistry| {
        let result = registry.with_middleware(RateLimit::new(1, MINUTE)).call(&ctx(), call("t")).await;
        assert_eq!((result.error_kind(), result.effect()), (Some(ErrorKind::Failed), Effect::Finished));
        result.text().into_owned()
    };
    let failing = |spec| counting(spec, 0, busy).0;
    let keyed = || spec("t").with_idempotent(true);
    assert_eq!(told(failing(spec("t")).with_middleware(Custom::Twice)).await, "busy");
    assert_eq!(told(failing(keyed()).with_middleware(Retry::new())).await, "busy");
    assert!(told(failing(keyed()).with_middleware(Custom::Twice)).await.ends_with("check before calling it again."));

    // A write that has begun passes up the refusal of a call of its own.
    let (outer, inner) = (ToolRegistry::new(), failing(read()).with_middleware(RateLimit::new(0, MINUTE)));
    add(&outer, spec("t"), move |ctx, _| {
        let inner = inner.clone();
        async move { Ok(inner.call(&ctx, call("t")).await) }
    });
    told(outer).await;
}

#[tokio::test]
async fn a_loop_around_a_write_ends_at_the_deadline() {
    struct Forever;

    #[async_trait]
    impl Middleware for Forever {
        async fn around(&self, ctx: &ToolContext, _: &CheckedCall<'_>, next: Next<'_>) -> ToolResult {
            loop {
                drop(next.run(ctx).await);
            }
        }
    }
    for limit in [0, 9] {
        let (registry, runs) = counting(spec("t").with_timeout(Duration::from_millis(200)), 0, busy);
        let registry = registry.with_middleware(Forever).with_middleware(RateLimit::new(limit, MINUTE));
        let result = registry.call(&ctx(), call("t")).await;
        assert_eq!((result.error_kind(), runs.entries().len()), (Some(ErrorKind::TimedOut), limit.min(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_turn_comes_too_late_does_not_start_or_count_against_its_tool() {
    let (registry, runs) =
        counting(spec("t").with_max_concurrency(1).with_timeout(Duration::from_millis(150)), 100, Ok);
    let (registry, ctx) = (registry.with_middleware(CircuitBreaker::new(2, MINUTE)), ctx());
    let results = join_all((0..8).map(|_| registry.call(&ctx, call("t")))).await;
    assert_eq!(results.iter().filter(|result| result.effect() == Effect::NotStarted).count(), 6);
    assert_eq!(runs.entries().len(), 2);
    assert!(!registry.call(&ctx, call("t")).await.is_error());
}
