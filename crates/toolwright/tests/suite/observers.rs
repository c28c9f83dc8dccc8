//! One event for each call, and reports of progress that name theirs.

use std::time::Duration;

use toolwright::prelude::*;
use toolwright::{CallEvent, Progress};

use crate::support::*;

/// Logs each event as its tool, its outcome and its effect.
pub(crate) fn logging_to(log: &Log) -> impl Fn(&CallEvent<'_>) + Send + Sync + 'static {
    let log = log.clone();
    move |event| {
        let outcome = event.error_kind().map_or("ok".into(), |kind| kind.to_string());
        log.push(format!("{} {outcome} {:?}", event.tool(), event.effect()));
    }
}

#[tokio::test]
async fn every_call_of_a_batch_has_one_event_however_it_ends() {
    let events = Log::default();
    let registry = ToolRegistry::new().with_observer(logging_to(&events));
    Log::default().tool(&registry, "act", Tier::Act);
    Log::default().tool(&registry, "pay", Tier::Confirm);
    add(&registry, spec("panics"), |_, _| async { std::panic::resume_unwind(Box::new("boom")) });
    let calls =
        [numbered("act", 1), numbered("act", 1).with_truncated(true), call("panics"), numbered("pay", 1), call("act")];
    drop(registry.call_all(&ctx(), &calls).await);
    let expected = [
        "act ok Finished",
        "act truncated NotStarted",
        "panics panicked Unknown",
        "pay approval_required NotStarted",
        "act skipped NotStarted",
    ];
    assert_eq!(events.entries(), expected);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_is_reported_with_how_far_it_got() {
    let events = Log::default();
    let registry =
        ToolRegistry::new().with_observer(logging_to(&events)).with_approver(Answers(Approval::Granted, 100));
    add_hanging(&registry, &Log::default(), spec("").with_tier(Tier::Confirm));
    for millis in [50, 150] {
        assert!(
            tokio::time::timeout(Duration::from_millis(millis), registry.call(&ctx(), call("hang"))).await.is_err()
        );
    }
    assert_eq!(events.entries(), ["hang cancelled NotStarted", "hang cancelled Unknown"]);
}

#[tokio::test(start_paused = true)]
async fn an_event_has_the_caller_the_call_and_the_reviewed_result() {
    let events = Log::default();
    let log = events.clone();
    let registry = ToolRegistry::new().with_hook(ReplacesAll).with_observer(move |event| {
        let caller = (event.tenant(), event.principal(), event.parent_call_id());
        log.push(json!([
            event.call_id(),
            caller,
            event.arguments(),
            event.result().text(),
            event.duration().as_millis()
        ]));
    });
    Log::default().tool(&registry, "inner", Tier::Act);
    let nested = registry.clone();
    add(&registry, spec("outer"), move |ctx, _| {
        let nested = nested.clone();
        async move {
            sleep(30).await;
            Ok(nested.call(&ctx, ToolCall::from_value("inner", json!({ "n": "1" })).with_id("b")).await)
        }
    });
    drop(registry.call(&ctx().with_tenant("north").with_principal("me"), call("outer").with_id("a")).await);
    let expected = [
        json!(["b", ["north", "me", "a"], r#"{"n":"1"}"#, "hidden", 0]),
        json!(["a", ["north", "me", null], "{}", "hidden", 30]),
    ];
    assert_eq!(events.entries(), expected.map(|event| event.to_string()));
}

#[tokio::test]
async fn a_merged_tools_source_is_told_too_and_an_observers_panic_harms_nothing() {
    let events = Log::default();
    let inner = ToolRegistry::new()
        .with_observer(|_| std::panic::resume_unwind(Box::new("boom")))
        .with_observer(logging_to(&events));
    Log::default().tool(&inner, "act", Tier::Act);
    let outer = ToolRegistry::new();
    outer.merge("my_", &inner).unwrap();
    assert_eq!(outer.call(&ctx(), numbered("my_act", 1)).await.text(), "1");
    assert_eq!(events.take(), ["act ok Finished"]);
    drop(outer.with_observer(logging_to(&events)).call(&ctx(), call("my_act")).await);
    assert_eq!(events.take(), ["act invalid_arguments NotStarted", "my_act invalid_arguments NotStarted"]);
}

#[tokio::test]
async fn an_observer_that_two_layers_share_hears_of_a_call_once() {
    let events = Log::default();
    let registry = ToolRegistry::new().with_observer(logging_to(&events));
    Log::default().tool(&registry, "act", Tier::Act);
    registry.merge("my_", &registry.filtered(|_| true)).unwrap();
    drop(registry.call(&ctx(), numbered("my_act", 1)).await);
    assert_eq!(events.take(), ["my_act ok Finished"]);
}

#[tokio::test]
async fn progress_names_the_call_that_made_it() {
    let (registry, reports) =
        (ToolRegistry::new().with_middleware(toolwright::middleware::Retry::new()), Log::default());
    for name in ["one", "two"] {
        add(&registry, spec(name), |ctx, _| async move {
            ctx.report_progress(Progress::new(1.0));
            Ok(ToolResult::default())
        });
    }
    let log = reports.clone();
    let ctx = ctx().with_progress(move |progress| {
        log.push(json!([progress.tool(), progress.call_id(), progress == Progress::new(1.0)]))
    });
    drop(registry.call_all(&ctx, &[call("one").with_id("a"), call("two").with_id("b")]).await);
    assert_eq!(reports.entries(), [r#"["one","a",true]"#, r#"["two","b",true]"#]);
}
