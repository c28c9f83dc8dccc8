//! Tenants, amended approvals and results from outside, on both kinds of database.

use std::time::Duration;

use futures_util::future::join_all;
use toolwright::journal::{Journal, JournalError, JournalErrorKind, Record, Settlement, State};
use toolwright::middleware::{Cache, RateLimit};
use toolwright::prelude::*;
use toolwright::{Effect, ExternalTool};

use crate::callers::order_schema;
use crate::journal::{Database, desk, on_both_databases, queue};
use crate::middleware::{Custom, MINUTE};
use crate::support::*;

on_both_databases!(
    a_tenants_handle_reaches_no_other_call,
    a_tenants_unknown_outcome_blocks_only_that_tenant,
    amended_arguments_take_the_whole_pipeline,
    an_amendment_that_would_not_run_is_an_error,
    an_amended_call_whose_outcome_is_unknown_blocks_both_its_forms,
    bound_arguments_are_part_of_what_is_approved,
    an_external_result_comes_once_and_is_reviewed,
    an_external_call_that_needs_approval_waits_for_that_first,
    an_approval_outlasts_a_rate_limit_and_is_used_once_under_any_middleware,
);

fn kind(outcome: Result<Record, JournalError>) -> JournalErrorKind {
    outcome.unwrap_err().kind()
}

async fn queue_as(registry: &ToolRegistry, ctx: &ToolContext, call: ToolCall) -> String {
    let result = registry.call(ctx, call).await;
    result.pending_id().unwrap_or_else(|| panic!("{}", result.text())).to_owned()
}

pub(crate) fn add_external(registry: &ToolRegistry, tier: Tier) {
    let spec = ToolSpec::new("ask", "Ask.", object(json!({ "n": { "type": "integer" } })));
    registry.register(ExternalTool::new(spec.with_tier(tier))).unwrap();
}

async fn a_tenants_handle_reaches_no_other_call(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    let callers = [ctx(), ctx().with_tenant(""), ctx().with_tenant("' OR '%"), ctx().with_tenant("north")];
    let ids = join_all(callers.iter().map(|caller| queue_as(&registry, caller, numbered("pay", 1)))).await;
    let north = journal.for_tenant("north");
    assert_eq!(journal.pending().await.unwrap().len(), 4);
    assert_eq!(north.pending().await.unwrap().iter().map(Record::tenant).collect::<Vec<_>>(), [Some("north")]);
    assert_eq!(journal.for_tenant("' OR '%").pending().await.unwrap().len(), 1);
    assert!(north.for_tenant("").pending().await.unwrap().is_empty());

    for (id, caller) in ids.iter().zip(&callers).take(3) {
        assert!(north.get(id).await.unwrap().is_none());
        let changes = [
            north.approve(id, "me").await,
            north.approve_with(id, "me", json!({ "n": 2 })).await,
            north.deny(id, "me", "no").await,
            north.complete(id, "me", ToolResult::default()).await,
            north.settle(id, "me", Settlement::RunAgain).await,
        ];
        assert_eq!(changes.map(kind), [JournalErrorKind::NotFound; 5]);
        assert!(desk(&north, &log).call(caller, numbered("pay", 2)).await.text().contains("limited to a tenant"));
        journal.deny(id, "me", "no").await.unwrap();
    }

    north.approve(&ids[3], "me").await.unwrap();
    for stranger in &callers[..3] {
        assert_eq!(registry.resume(stranger, &ids[3]).await.error_kind(), Some(ErrorKind::Denied));
    }
    assert_eq!(desk(&north, &log).resume(&callers[3], &ids[3]).await.text(), "1");
    assert_eq!((north.prune(Duration::ZERO).await.unwrap(), journal.prune(Duration::ZERO).await.unwrap()), (1, 3));
    assert_eq!(log.entries(), ["pay:1"]);
}

async fn a_tenants_unknown_outcome_blocks_only_that_tenant(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log).with_approver(Answers(Approval::Granted, 0));
    add_hanging(&registry, &log, hasty_payment());
    for (tenant, starts) in [("north", 1), ("north", 1), ("south", 2)] {
        let result = registry.call(&ctx().with_tenant(tenant), call("hang")).await;
        assert_eq!((result.error_kind(), log.entries().len()), (Some(ErrorKind::OutcomeUnknown), starts));
    }
}

struct AtMost(u64);

#[async_trait]
impl Hook for AtMost {
    async fn before(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Decision {
        if call.arguments().to_value()["n"].as_u64() > Some(self.0) {
            Decision::deny("too much")
        } else {
            Decision::Continue
        }
    }
}

async fn amended_arguments_take_the_whole_pipeline(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log).with_hook(AtMost(100));
    let amended = async |n, arguments| {
        let id = queue(&registry, numbered("pay", n)).await;
        journal.approve_with(&id, "boss", arguments).await.unwrap();
        (registry.resume(&ctx(), &id).await, journal.get(&id).await.unwrap().unwrap())
    };
    for (n, arguments, refusal) in
        [(1, json!({ "n": "many" }), ErrorKind::InvalidArguments), (2, json!({ "n": 101 }), ErrorKind::Denied)]
    {
        let (result, record) = amended(n, arguments).await;
        assert_eq!((result.error_kind(), record.state()), (Some(refusal), State::Approved));
        assert!(result.text().contains("changed its arguments"), "{}", result.text());
    }

    let (result, record) = amended(90, json!({ "n": "30" })).await;
    let told = "30\nWhoever approved this call to `pay` changed its arguments to {\"n\":\"30\"}";
    assert_eq!([result.text(), registry.resume(&ctx(), record.id()).await.text()], [told; 2]);
    assert_eq!((result.into_value().unwrap(), record.arguments()), (json!(30), &json!({ "n": 90 })));
    assert_eq!(amended(7, json!({ "n": 7 })).await.0.text(), "7");
    assert_eq!(log.entries(), ["pay:30", "pay:7"]);

    let id = queue(&registry, numbered("pay", 8)).await;
    journal.approve_with(&id, "boss", json!({ "n": 42 })).await.unwrap();
    let redacted = registry.with_hook(ReplacesAll).resume(&ctx(), &id).await;
    assert_eq!(redacted.text(), "hidden\nAn approval changed the arguments of a call here.");
}

async fn an_amendment_that_would_not_run_is_an_error(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    let id = queue(&registry, numbered("pay", 9)).await;
    let too_deep = (0..120).fold(json!(1), |inner, _| json!({ "n": inner }));
    for unfit in [json!("{}"), json!(null), too_deep] {
        assert_eq!(kind(journal.approve_with(&id, "boss", unfit).await), JournalErrorKind::InvalidAmendment);
    }

    let race = join_all((1..=6).map(|n| journal.approve_with(&id, "boss", json!({ "n": n })))).await;
    let winners: Vec<Record> = race.into_iter().flatten().collect();
    let [winner] = &winners[..] else { panic!("{winners:?}") };
    let arguments = winner.amended().unwrap();
    assert_eq!(journal.approve_with(&id, "again", arguments.clone()).await.unwrap().decided_by(), Some("boss"));
    assert_eq!(registry.resume(&ctx(), &id).await.into_value().unwrap(), arguments["n"]);
}

async fn an_amended_call_whose_outcome_is_unknown_blocks_both_its_forms(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    add_hanging(&registry, &log, hasty_payment().with_input_schema(object(json!({ "n": { "type": "integer" } }))));
    let id = queue(&registry, numbered("hang", 9)).await;
    journal.approve_with(&id, "boss", json!({ "n": "3" })).await.unwrap();
    assert_eq!(registry.resume(&ctx(), &id).await.error_kind(), Some(ErrorKind::OutcomeUnknown));
    for (n, expected) in
        [(9, ErrorKind::OutcomeUnknown), (3, ErrorKind::OutcomeUnknown), (4, ErrorKind::ApprovalRequired)]
    {
        assert_eq!(registry.call(&ctx(), numbered("hang", n)).await.error_kind(), Some(expected));
    }
}

async fn bound_arguments_are_part_of_what_is_approved(database: Database) {
    let journal = database.open().await;
    let registry =
        ToolRegistry::<&str>::new().with_journal(journal.clone()).with_bound_argument("shop", |ctx| json!(ctx.state()));
    let pay = native_tool("pay", "Pay.", order_schema(), |args: Value| async { Ok(args) });
    registry.register_with(pay, |spec| spec.with_tier(Tier::Confirm)).unwrap();
    let (north, south) = (ToolContext::new("north"), ToolContext::new("south"));

    for amended in [None, Some(json!({ "n": 1 })), Some(json!({ "n": 1, "shop": "north" }))] {
        let waiting = registry.call(&north, numbered("pay", if amended.is_some() { 2 } else { 1 })).await;
        let id = waiting.pending_id().unwrap();
        let elsewhere = journal.approve_with(id, "boss", json!({ "n": 1, "shop": "south" })).await;
        assert_eq!(kind(elsewhere), JournalErrorKind::InvalidAmendment);
        let record = match amended {
            Some(arguments) => journal.approve_with(id, "boss", arguments).await,
            None => journal.approve(id, "boss").await,
        };
        assert_eq!(record.unwrap().arguments()["shop"], "north");

        assert!(registry.resume(&south, id).await.text().contains("bound arguments are not those"));
        let result = registry.resume(&north, id).await;
        assert_eq!(result.text().matches("north").count(), 1, "{}", result.text());
        assert_eq!(result.into_value().unwrap(), json!({ "shop": "north", "n": 1 }));
    }
}

async fn an_external_result_comes_once_and_is_reviewed(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log).with_middleware(Cache::new(MINUTE));
    add_external(&registry, Tier::Observe);
    assert_eq!(registry.call(&ctx(), ToolCall::new("ask", r#"{"n": []}"#)).await.pending_id(), None);
    let payment = queue(&registry, numbered("pay", 1)).await;
    assert_eq!(kind(journal.complete(&payment, "me", ToolResult::default()).await), JournalErrorKind::WrongState);

    let id = queue(&registry, numbered("ask", 1)).await;
    assert!(journal.get(&id).await.unwrap().unwrap().awaits_result());
    assert!(journal.approve(&id, "me").await.unwrap_err().to_string().contains("takes a result"));
    let race = join_all((0..6).map(|_| journal.complete(&id, "me", ToolResult::success("card 4242")))).await;
    assert_eq!(race.iter().flatten().map(Record::settled_by).collect::<Vec<_>>(), [Some("me")]);
    assert_eq!(kind(journal.deny(&id, "me", "too late").await), JournalErrorKind::WrongState);

    let result = registry.clone().with_hook(ReplacesAll).resume(&ctx(), &id).await;
    assert_eq!((&*result.text(), result.effect()), ("hidden", Effect::Finished));
    assert!(!format!("{:?}", journal.get(&id).await).contains("card 4242"));

    // An equal call is a new question, which the cache must not answer.
    let again = queue(&registry, numbered("ask", 1)).await;
    journal.complete(&again, "me", ToolResult::error("the tab was closed")).await.unwrap();
    let result = registry.resume(&ctx(), &again).await;
    assert_eq!((&*result.text(), result.error_kind()), ("the tab was closed", Some(ErrorKind::Failed)));
}

async fn an_external_call_that_needs_approval_waits_for_that_first(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    add_external(&registry, Tier::Confirm);
    let id = queue(&registry, numbered("ask", 1)).await;
    let complete = async |id| journal.complete(id, "worker", ToolResult::success("done")).await;
    assert!(complete(&id).await.unwrap_err().to_string().contains("waits for approval"));
    assert!(!journal.approve_with(&id, "boss", json!({ "n": "2" })).await.unwrap().awaits_result());
    assert_eq!(registry.resume(&ctx(), &id).await.pending_id(), Some(&*id));
    let record = complete(&id).await.unwrap();
    assert_eq!((record.decided_by(), record.settled_by()), (Some("boss"), Some("worker")));
    assert_eq!(record.checked_arguments(), &json!({ "n": 2 }));
    assert_eq!(registry.resume(&ctx(), &id).await.into_value().unwrap(), "done");

    // An approver in place spares the first wait. A result is then no approval of a handler that has taken the name.
    let granted = queue(&registry.clone().with_approver(Answers(Approval::Granted, 0)), numbered("ask", 1)).await;
    complete(&granted).await.unwrap();
    assert_ne!(queue(&registry, numbered("ask", 1)).await, granted);
    let spec = registry.spec("ask").unwrap();
    registry.replace(ClosureTool::new("ask", spec, |_| Ok(json!("it ran")))).unwrap();
    assert_eq!(registry.resume(&ctx(), &granted).await.error_kind(), Some(ErrorKind::Denied));
    assert_eq!(kind(journal.settle(&granted, "me", Settlement::RunAgain).await), JournalErrorKind::WrongState);
    journal.settle(&granted, "me", Settlement::Finished(ToolResult::error("dropped"))).await.unwrap();
    assert_eq!(registry.resume(&ctx(), &granted).await.text(), "dropped");
}

async fn an_approval_outlasts_a_rate_limit_and_is_used_once_under_any_middleware(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log).with_middleware(Custom::Twice);
    let id = queue(&registry, numbered("pay", 1)).await;
    journal.approve(&id, "me").await.unwrap();
    let refused =
        registry.clone().with_middleware(RateLimit::new(0, MINUTE)).with_hook(ReplacesAll).resume(&ctx(), &id).await;
    assert_eq!((refused.error_kind(), refused.pending_id()), (Some(ErrorKind::Unavailable), Some(&*id)));
    assert_eq!(journal.get(&id).await.unwrap().unwrap().state(), State::Approved);
    let ctx = ctx();
    assert!(join_all((0..4).map(|_| registry.resume(&ctx, &id))).await.iter().all(|result| result.text() == "1"));
    assert_eq!(log.take(), ["pay:1"]);

    add_hanging(&registry, &log, hasty_payment());
    let id = queue(&registry, call("hang")).await;
    journal.approve(&id, "me").await.unwrap();
    let hiding = registry.with_middleware(Custom::Fallback).with_middleware(Custom::DropsFirstTry(10));
    assert_eq!(hiding.resume(&ctx, &id).await.error_kind(), Some(ErrorKind::OutcomeUnknown));
    assert_eq!(log.take(), ["started"]);
}

#[tokio::test]
async fn an_external_call_fails_without_a_journal_and_can_be_denied_or_expire() {
    let registry = ToolRegistry::new();
    add_external(&registry, Tier::Act);
    let result = registry.call(&ctx(), call("ask")).await;
    assert!(result.text().contains("no journal") && result.effect() == Effect::NotStarted, "{}", result.text());

    let journal = Journal::open("sqlite::memory:").await.unwrap();
    let registry = registry.with_journal(journal.clone());
    let id = queue(&registry, call("ask")).await;
    journal.deny(&id, "me", "I will not say").await.unwrap();
    assert!(registry.resume(&ctx(), &id).await.text().ends_with("I will not say"));

    let id = queue(&registry.clone().with_journal(journal.clone().with_expiry(Duration::ZERO)), call("ask")).await;
    assert_eq!(kind(journal.complete(&id, "me", ToolResult::default()).await), JournalErrorKind::WrongState);
    assert!(registry.resume(&ctx(), &id).await.text().ends_with("no result came in time"));
}
