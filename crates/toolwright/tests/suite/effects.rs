//! What is said of a call's outcome is true, and an approval covers one effect.

use std::time::Duration;

use toolwright::Effect;
use toolwright::journal::{Settlement, State};
use toolwright::prelude::*;

use crate::journal::{Database, desk, on_both_databases, queue};
use crate::support::*;

on_both_databases!(
    a_hook_cannot_finish_an_unknown_outcome,
    a_hook_that_panics_over_a_waiting_call_is_hidden_and_keeps_its_id,
    a_call_approved_in_place_is_recorded_and_blocked_while_unknown,
    a_claimed_call_that_never_started_stays_approved,
    the_reason_for_asking_reaches_the_record,
    a_call_that_its_type_refuses_is_never_queued,
    tools_merged_under_two_prefixes_do_not_share_an_approval,
);

#[tokio::test(start_paused = true)]
async fn each_way_of_ending_has_its_effect() {
    let registry = ToolRegistry::new();
    Log::default().tool(&registry, "act", Tier::Act);
    Log::default().tool(&registry, "pay", Tier::Confirm);
    add_hanging(&registry, &Log::default(), spec(""));
    add(&registry, spec("refuses"), |_, _| async { Err(ToolError::invalid("not today").into()) });
    add(&registry, spec("panics"), |_, _| async { panic!("boom") });
    for (inner_call, name) in [(call("act"), "passes_up_a_refusal"), (call("hang"), "passes_up_a_time_out")] {
        let inner = registry.clone();
        add(&registry, spec(name).with_timeout(Duration::from_secs(600)), move |ctx, _| {
            let (inner, inner_call) = (inner.clone(), inner_call.clone());
            async move { Ok(inner.call(&ctx, inner_call).await) }
        });
    }
    let cases = [
        (numbered("act", 1), Effect::Finished),
        (call("refuses"), Effect::Finished),
        (call("passes_up_a_refusal"), Effect::Finished),
        (call("nothing"), Effect::NotStarted),
        (call("act"), Effect::NotStarted),
        (numbered("act", 1).with_truncated(true), Effect::NotStarted),
        (numbered("pay", 1), Effect::NotStarted),
        (call("hang"), Effect::Unknown),
        (call("panics"), Effect::Unknown),
        (call("passes_up_a_time_out"), Effect::Unknown),
    ];
    for registry in [registry.clone(), registry.clone().with_hook(ReplacesAll)] {
        for (call, effect) in &cases {
            assert_eq!(registry.call(&ctx(), call).await.effect(), *effect, "{}", call.name());
        }
        let cancelled = ctx();
        cancelled.cancel();
        assert_eq!(registry.call(&cancelled, numbered("act", 1)).await.effect(), Effect::NotStarted);
    }
}

async fn a_hook_cannot_finish_an_unknown_outcome(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = ToolRegistry::new().with_journal(journal.clone()).with_hook(ReplacesAll);
    add_hanging(&registry, &log, hasty_payment());
    let id = queue(&registry, call("hang")).await;
    journal.approve(&id, "me").await.unwrap();

    for _ in 0..2 {
        let result = registry.resume(&ctx(), &id).await;
        assert_eq!((result.error_kind(), result.effect()), (Some(ErrorKind::OutcomeUnknown), Effect::Unknown));
    }
    assert_eq!(journal.get(&id).await.unwrap().unwrap().state(), State::OutcomeUnknown);
    assert_eq!(log.entries(), ["started"]);
}

async fn a_hook_that_panics_over_a_waiting_call_is_hidden_and_keeps_its_id(database: Database) {
    struct Panics;

    #[async_trait]
    impl Hook for Panics {
        async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, _: &mut ToolResult) {
            panic!("the password is sesame")
        }
    }
    let journal = database.open().await;
    let registry = desk(&journal, &Log::default()).with_hook(Panics).with_hidden_errors(true);
    let result = registry.call(&ctx(), numbered("pay", 1)).await;
    assert!(!result.text().contains("sesame"), "{}", result.text());
    assert_eq!(result.pending_id(), Some(journal.pending().await.unwrap()[0].id()));
}

async fn a_call_approved_in_place_is_recorded_and_blocked_while_unknown(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log).with_approver(Answers(Approval::Granted, 0));
    add_hanging(&registry, &log, hasty_payment());

    // Each approval covers its own payment, however alike they are.
    let (ctx, payment) = (ctx(), numbered("pay", 1));
    let _ = tokio::join!(registry.call(&ctx, &payment), registry.call(&ctx, &payment));
    let done = journal.list(State::Done, None).await.unwrap();
    assert_eq!((done.len(), done[0].decided_by()), (2, Some("the approver")));
    assert_eq!(log.take(), ["pay:1", "pay:1"]);

    let id = queue(&registry, call("hang")).await;
    let again = registry.call(&ctx, call("hang")).await;
    assert_eq!((again.error_kind(), again.pending_id()), (Some(ErrorKind::OutcomeUnknown), Some(&*id)));
    assert_eq!(log.take(), ["started"]);

    journal.settle(&id, "me", Settlement::Finished(ToolResult::success("it went through"))).await.unwrap();
    assert_ne!(queue(&registry, call("hang")).await, id);
    assert_eq!(log.take(), ["started"]);
}

async fn a_claimed_call_that_never_started_stays_approved(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = ToolRegistry::new().with_journal(journal.clone());
    add_hanging(&registry, &log, spec("").with_tier(Tier::Confirm).with_max_concurrency(1));
    let (first, second) = (queue(&registry, numbered("hang", 1)).await, queue(&registry, numbered("hang", 2)).await);
    for id in [&first, &second] {
        journal.approve(id, "me").await.unwrap();
    }
    let holder = registry.clone();
    tokio::spawn(async move { holder.resume(&ctx(), &first).await });
    eventually(|| !log.entries().is_empty()).await;

    // Its time runs out while the first call holds the tool's only place.
    let result = registry.with_default_timeout(Duration::from_millis(300)).resume(&ctx(), &second).await;
    assert_eq!((result.error_kind(), result.effect()), (Some(ErrorKind::TimedOut), Effect::NotStarted));
    assert_eq!(journal.get(&second).await.unwrap().unwrap().state(), State::Approved);
    assert_eq!(log.entries(), ["started"]);
}

struct NotesReason(Log);

#[async_trait]
impl Approver for NotesReason {
    async fn approve(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Approval {
        self.0.push(call.ask_reason().unwrap_or("no reason"));
        Approval::Deferred
    }
}

async fn the_reason_for_asking_reaches_the_record(database: Database) {
    let (journal, reasons) = (database.open().await, Log::default());
    let by_tier = desk(&journal, &Log::default()).with_approver(NotesReason(reasons.clone()));
    let by_hooks =
        by_tier.clone().with_hook(Says(Decision::ask("over 100"))).with_hook(Says(Decision::ask("new payee")));

    let id = queue(&by_tier, numbered("pay", 1)).await;
    assert_eq!(journal.get(&id).await.unwrap().unwrap().ask_reason(), None);
    let id = queue(&by_hooks, numbered("act", 1)).await;
    assert_eq!(journal.get(&id).await.unwrap().unwrap().ask_reason(), Some("over 100\nnew payee"));
    assert_eq!(reasons.entries(), ["no reason", "over 100\nnew payee"]);
}

async fn a_call_that_its_type_refuses_is_never_queued(database: Database) {
    #[derive(serde::Deserialize)]
    struct Block {
        address: std::net::Ipv4Addr,
    }
    let (journal, asked) = (database.open().await, Log::default());
    let registry = ToolRegistry::new().with_journal(journal.clone()).with_approver(NotesReason(asked.clone()));
    let schema = object(json!({ "address": { "type": "string" } }));
    let tool = native_tool("block", "Block.", schema, |input: Block| async move { Ok(input.address.to_string()) });
    registry.register_with(tool, |spec| spec.with_tier(Tier::Confirm)).unwrap();

    let arguments = json!({ "address": "the neighbour" });
    for call in [ToolCall::new("block", arguments.to_string()), ToolCall::from_value("block", arguments)] {
        assert_eq!(registry.check(&call).unwrap_err().kind(), ErrorKind::InvalidArguments);
        let result = registry.call(&ctx(), call).await;
        assert_eq!((result.error_kind(), result.effect()), (Some(ErrorKind::InvalidArguments), Effect::NotStarted));
    }
    assert!(journal.pending().await.unwrap().is_empty() && asked.entries().is_empty());
}

async fn tools_merged_under_two_prefixes_do_not_share_an_approval(database: Database) {
    let (journal, east, west) = (database.open().await, Log::default(), Log::default());
    let registry = ToolRegistry::new();
    registry.merge("east_", &desk(&journal, &east)).unwrap();
    registry.merge("west_", &desk(&journal, &west)).unwrap();
    let (east_id, west_id) =
        (queue(&registry, numbered("east_pay", 1)).await, queue(&registry, numbered("west_pay", 1)).await);
    assert_ne!(east_id, west_id);

    journal.approve(&west_id, "me").await.unwrap();
    assert_eq!(registry.resume(&ctx(), &west_id).await.text(), "1");
    assert_eq!((east.entries(), west.entries()), (vec![], vec!["pay:1".into()]));
}
