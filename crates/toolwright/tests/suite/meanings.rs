//! The meanings that no later release may change.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolwright::Progress;
use toolwright::prelude::*;

use crate::support::*;

async fn kind(registry: &ToolRegistry, name: &str) -> Option<ErrorKind> {
    registry.call(&ctx(), numbered(name, 1)).await.error_kind()
}

#[tokio::test]
async fn clones_share_tools_but_not_rules() {
    let plain = ToolRegistry::new();
    let strict = plain.clone().with_hook(Says(Decision::deny("no")));
    let view = strict.filtered(|spec| spec.name() != "hidden");
    Log::default().tool(&plain, "act", Tier::Act);
    Log::default().tool(&plain, "hidden", Tier::Act);
    assert_eq!(kind(&plain, "act").await, None);
    assert_eq!(kind(&view, "act").await, Some(ErrorKind::Denied));
    assert!(!view.call(&ctx(), call("hiden")).await.text().contains("hidden"));
    assert!(view.register_fn("new", spec("new"), Ok).is_err() && view.unregister("act").is_err());
}

#[tokio::test]
async fn deny_beats_ask_and_ask_beats_allow() {
    let registry = ToolRegistry::new().with_hook(Says(Decision::ask("why"))).with_hook(Says(Decision::Continue));
    Log::default().tool(&registry, "read", Tier::Observe);
    assert_eq!(kind(&registry, "read").await, Some(ErrorKind::ApprovalRequired));
    let approved = registry.with_approver(Answers(Approval::Granted, 0));
    assert_eq!(kind(&approved, "read").await, None);
    assert_eq!(kind(&approved.with_hook(Says(Decision::deny("no"))), "read").await, Some(ErrorKind::Denied));
}

#[tokio::test]
async fn merged_tools_keep_their_sources_rules_and_gain_the_new_ones() {
    struct NoDelete;
    #[async_trait]
    impl Hook for NoDelete {
        async fn before(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Decision {
            if call.name() == "delete" { Decision::deny("no") } else { Decision::Continue }
        }
    }
    let source = ToolRegistry::new().with_hook(NoDelete).with_approver(Answers(Approval::Granted, 0));
    Log::default().tool(&source, "delete", Tier::Act);
    Log::default().tool(&source, "pay", Tier::Confirm);
    let merged = ToolRegistry::new();
    merged.merge("shop_", &source).unwrap();
    assert!(merged.merge("shop_", &source).is_err());
    assert_eq!(kind(&merged, "shop_delete").await, Some(ErrorKind::Denied));
    assert_eq!(kind(&merged, "shop_pay").await, None);
    assert_eq!(kind(&merged.with_hook(Says(Decision::ask(""))), "shop_pay").await, Some(ErrorKind::ApprovalRequired));
}

#[test]
fn text_is_not_json() {
    assert_eq!(ToolResult::success("12").into_value().unwrap(), json!("12"));
    assert_eq!(ToolResult::json("a \"b\"").unwrap().text(), "a \"b\"");
}

#[tokio::test]
async fn everyone_sees_the_mended_arguments() {
    struct Watch(Log);
    #[async_trait]
    impl Hook for Watch {
        async fn before(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Decision {
            self.0.push(call.arguments().to_value());
            Decision::ask("")
        }
        async fn after(&self, _: &ToolContext, call: &CheckedCall<'_>, result: &mut ToolResult) {
            self.0.push(call.arguments().to_value());
            *result = ToolResult::success(format!("after {}", result.text()));
        }
    }
    #[async_trait]
    impl Approver for Watch {
        async fn approve(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Approval {
            self.0.push(call.arguments().to_value());
            Approval::Granted
        }
    }
    for (text, mends) in [("{n: '5'}", 3), (r#"{"n":5}"#, 0)] {
        let log = Log::default();
        let registry = echo(object(json!({ "n": { "type": "integer" } })))
            .with_hook(Watch(log.clone()))
            .with_approver(Watch(log.clone()));
        let result = registry.call(&ctx(), ToolCall::new("echo", text)).await;
        assert_eq!((&*result.text(), result.mends().len()), (r#"after {"n":5}"#, mends));
        assert_eq!(log.entries(), [r#"{"n":5}"#; 3]);
    }
}

#[tokio::test]
async fn only_a_pause_and_the_handlers_own_refusal_keep_their_kind() {
    let (inner, outer) = (ToolRegistry::new(), ToolRegistry::new());
    Log::default().tool(&inner, "pay", Tier::Confirm);
    add(&outer, spec("forward"), move |ctx, args| {
        let inner = inner.clone();
        async move {
            Ok(ToolResult::json(
                &inner
                    .call(&ctx, ToolCall::from_value(args["to"].as_str().unwrap(), args["with"].clone()))
                    .await
                    .into_value()?,
            )?)
        }
    });
    add(&outer, spec("refuse"), |_, _| async { Err(ToolError::invalid("not so").into()) });
    let forward =
        async |to, with| outer.execute("forward", json!({ "to": to, "with": with })).await.unwrap_err().kind();
    assert_eq!(forward("nothing", json!({})).await, ErrorKind::Failed);
    assert_eq!(forward("pay", json!({})).await, ErrorKind::Failed);
    assert_eq!(forward("pay", json!({ "n": 1 })).await, ErrorKind::ApprovalRequired);
    assert_eq!(kind(&outer, "refuse").await, Some(ErrorKind::InvalidArguments));
}

#[tokio::test]
async fn hidden_errors_reach_the_host_but_not_the_model() {
    use anyhow::Context;
    let registry = ToolRegistry::new();
    add(&registry, spec("internal"), |_, _| async { Err(std::io::Error::other("secret")).context("querying") });
    add(&registry, spec("panics"), |_, _| async { panic!("secret") });
    add(&registry, spec("on_purpose"), |_, _| async { Err(ToolError::failed("sold out")).context("secret") });
    assert_eq!(registry.call(&ctx(), call("internal")).await.text(), "querying: secret");

    let hidden = registry.with_hidden_errors(true);
    let error = hidden.execute("internal", json!({})).await.unwrap_err();
    assert!(!error.to_string().contains("secret"));
    assert!(error.source().unwrap().source().unwrap().is::<std::io::Error>());
    assert!(!hidden.call(&ctx(), call("panics")).await.text().contains("secret"));
    assert_eq!(hidden.call(&ctx(), call("on_purpose")).await.text(), "sold out");
}

#[tokio::test]
async fn a_panic_in_a_validator_or_a_hook_stops_the_call() {
    struct Panics;
    #[async_trait]
    impl Hook for Panics {
        async fn before(&self, _: &ToolContext, _: &CheckedCall<'_>) -> Decision {
            panic!("in a hook")
        }
    }
    let (registry, log) = (ToolRegistry::new(), Log::default());
    log.tool(&registry, "act", Tier::Act);
    registry
        .register_fn(
            "checked",
            spec("checked").with_validators(vec![Box::new(|_: &Value| panic!("in a validator"))]),
            Ok,
        )
        .unwrap();
    assert_eq!(kind(&registry, "checked").await, Some(ErrorKind::Panicked));
    assert_eq!(kind(&registry.with_hook(Panics), "act").await, Some(ErrorKind::Panicked));
    assert!(log.entries().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_call_is_cancelled_and_warns_of_its_effect() {
    let (registry, seen) = (ToolRegistry::new(), Arc::new(Mutex::new(Vec::<ToolContext>::new())));
    for (name, tier) in [("write", Tier::Act), ("read", Tier::Observe)] {
        let seen = seen.clone();
        add(&registry, spec(name).with_tier(tier), move |ctx, _| {
            seen.lock().unwrap().push(ctx);
            std::future::pending()
        });
    }
    let caller = ctx();
    assert!(registry.call(&caller, call("write")).await.text().contains("may still happen"));
    assert!(!registry.call(&caller, call("read")).await.text().contains("may still happen"));
    assert!(tokio::time::timeout(Duration::from_secs(1), registry.call(&caller, call("read"))).await.is_err());
    assert!(seen.lock().unwrap().iter().all(ToolContext::is_cancelled) && !caller.is_cancelled());

    let (cancelled, ()) = tokio::join!(registry.call(&caller, call("write")), async { caller.cancel() });
    assert!(cancelled.error_kind() == Some(ErrorKind::Cancelled) && cancelled.text().contains("may still happen"));
    assert!(registry.call(&caller, call("write")).await.text().contains("did not run"));
    assert_eq!(seen.lock().unwrap().len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_context_reports_its_own_time_out() {
    let ctx = ctx().with_timeout(Duration::from_secs(1));
    assert!(!ctx.is_cancelled());
    ctx.cancelled().await;
    assert!(ctx.is_cancelled());
}

#[tokio::test(start_paused = true)]
async fn no_deadline_counts_the_wait_for_an_approver() {
    let (inner, outer) = (ToolRegistry::new().with_approver(Answers(Approval::Granted, 600_000)), ToolRegistry::new());
    add(&inner, spec("pay").with_tier(Tier::Confirm), |ctx, _| async move {
        sleep(1_000).await;
        Ok(ToolResult::success(ctx.parent_call_id().unwrap()))
    });
    add(&outer, spec("wrap"), move |ctx, _| {
        let inner = inner.clone();
        async move { Ok(inner.call(&ctx, call("pay")).await) }
    });
    assert_eq!(
        outer.call(&ctx().with_timeout(Duration::from_secs(2)), call("wrap").with_id("root")).await.text(),
        "root"
    );
    assert!(outer.call(&ctx().with_timeout(Duration::from_millis(500)), call("wrap")).await.is_error());
}

#[tokio::test(start_paused = true)]
async fn readers_overlap_and_writers_wait_their_turn() {
    let (registry, log) = (ToolRegistry::new().with_max_parallel_calls(2), Log::default());
    for (name, tier) in [("r", Tier::Observe), ("w", Tier::Act), ("c", Tier::Confirm)] {
        let log = log.clone();
        add(&registry, spec(name).with_tier(tier), move |_, args| {
            let log = log.clone();
            async move {
                log.push(format!("+{}", args["n"]));
                sleep(args["n"].as_u64().unwrap()).await;
                log.push(format!("-{}", args["n"]));
                Ok(ToolResult::json(&args["n"])?)
            }
        });
    }
    let calls = [("r", 90), ("r", 10), ("r", 20), ("w", 4), ("w", 5), ("c", 6), ("w", 7), ("r", 8)]
        .map(|(name, n)| numbered(name, n));
    let results = registry.call_all(&ctx(), &calls).await;
    assert_eq!(log.entries().join(" "), "+90 +10 -10 +20 -20 -90 +4 -4 +5 -5 +8 -8");
    let outcomes: Vec<String> = results
        .iter()
        .map(|result| result.error_kind().map_or(result.text().into(), |kind| kind.to_string()))
        .collect();
    assert_eq!(outcomes.join(" "), "90 10 20 4 5 approval_required skipped 8");
}

#[tokio::test]
async fn a_sync_handler_keeps_its_slot_after_a_time_out() {
    let ((release, released), registry) = (std::sync::mpsc::channel::<Value>(), ToolRegistry::new());
    let (released, log) = (Mutex::new(released), Log::default());
    let entered = log.clone();
    let handler = move |_| {
        entered.push("in");
        Ok(released.lock().unwrap().recv_timeout(Duration::from_secs(30))?)
    };
    registry.register_fn("one", spec("one").with_max_concurrency(1), handler).unwrap();
    let first = ctx();
    let cancel = async {
        eventually(|| !log.entries().is_empty()).await;
        first.cancel();
    };
    assert!(tokio::join!(registry.call(&first, call("one")), cancel).0.is_error());
    assert!(
        registry.call(&ctx().with_timeout(Duration::from_millis(50)), call("one")).await.text().contains("did not run")
    );
    release.send(json!(1)).unwrap();
    release.send(json!(2)).unwrap();
    assert_eq!(registry.execute("one", json!({})).await.unwrap(), 2);
}

#[tokio::test]
async fn progress_reaches_the_caller_and_a_cycle_of_calls_ends() {
    let (registry, log) = (ToolRegistry::new(), Log::default());
    let itself = registry.clone();
    add(&registry, spec("again"), move |ctx, _| {
        let itself = itself.clone();
        ctx.report_progress(Progress::new(1.0).with_total(2.0));
        async move { Ok(itself.call(&ctx, call("again")).await) }
    });
    let heard = log.clone();
    let ctx = ctx().with_progress(move |progress| heard.push(progress.done() / progress.total().unwrap()));
    assert!(registry.call(&ctx, call("again")).await.text().contains("nested"));
    assert_eq!(log.entries(), ["0.5"; 16]);
}

#[tokio::test]
async fn a_call_has_one_span_without_its_arguments_unless_asked() {
    // A subscriber changes how every call in its process goes, so this test gets a process of its own.
    if std::env::var_os("TOOLWRIGHT_TEST_ALONE").is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone.arg("a_call_has_one_span").env("TOOLWRIGHT_TEST_ALONE", "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let log = Log::default();
    let (writer, spans) = (log.clone(), tracing_subscriber::fmt::format::FmtSpan::CLOSE);
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_span_events(spans)
        .with_writer(move || writer.clone())
        .init();

    let registry = echo(object(json!({ "pin": { "type": "integer" } })));
    for (registry, shows) in [(registry.clone(), false), (registry.with_traced_arguments(true), true)] {
        let before = log.entries().len();
        assert!(!registry.call(&ctx(), ToolCall::new("echo", r#"{"pin": "987654321"}"#)).await.is_error());
        let lines = log.entries()[before..].concat();
        assert!(lines.contains("stringified-number") && lines.contains(r#"outcome="ok""#), "{lines}");
        assert_eq!((lines.matches("close").count(), lines.contains("987654321")), (1, shows));
    }
}

#[tokio::test(start_paused = true)]
async fn an_approver_that_takes_too_long_has_not_approved() {
    for (patience, kind) in [(2, Some(ErrorKind::ApprovalRequired)), (4, None)] {
        let (registry, log) = (ToolRegistry::new().with_approver(Answers(Approval::Granted, 3_000)), Log::default());
        log.tool(&registry, "pay", Tier::Confirm);
        let registry = registry.with_approval_timeout(std::time::Duration::from_secs(patience));
        let result = registry.call(&ctx(), numbered("pay", 1)).await;
        assert_eq!((result.as_error().map(ToolError::kind), log.entries().is_empty()), (kind, kind.is_some()));
    }
}
