//! One approval covers the calls of a plan, once each, and no others.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use proptest::prelude::*;
use toolwright::journal::{Journal, JournalErrorKind, State};
use toolwright::mcp::McpServer;
use toolwright::prelude::*;
use toolwright::python::{Access, Engine};

use crate::engines::on_both_engines;
use crate::generate::seeded;
use crate::journal::{desk, queue};
use crate::journal_scripts::{Setting, front, in_every_setting, script};
use crate::mcp::Wire;
use crate::python::{builder, on};
use crate::rehearsals::listed;
use crate::support::*;

in_every_setting!(
    thirty_payments_are_approved_once_and_six_resumes_race,
    approving_one_call_keeps_the_rest_of_the_plan,
    hooks_and_other_approvers_still_meet_every_call,
    the_first_call_that_differs_asks_again_with_a_new_plan,
    denying_the_first_call_withdraws_the_plan,
    a_log_of_times_and_results_does_not_void_a_plan,
    rehearsals_grow_rare_while_no_call_can_be_foreseen,
);

on_both_engines!(
    gathered_tasks_keep_the_order_of_their_plan,
    an_approver_is_asked_once_in_place,
    thirty_payments_ask_once_on_both_generations
);

const THIRTY: [&str; 2] = [
    "sum([1 for receipt in [pay(n) for n in range(30)]])",
    "import asyncio\nlen(await asyncio.gather(*[pay(n) for n in range(30)]))",
];

fn payments(numbers: impl IntoIterator<Item = u32>) -> Vec<String> {
    numbers.into_iter().map(|n| format!("pay:{n}")).collect()
}

/// Gathered calls may start in any order.
fn in_order(log: &Log) -> Vec<String> {
    let mut entries = log.take();
    entries.sort_by_key(|entry| (entry.len(), entry.clone()));
    entries
}

async fn plan_of(journal: &Journal, id: &str) -> Vec<String> {
    listed(journal.get(id).await.unwrap().unwrap().plan().unwrap())
}

async fn thirty_payments_are_approved_once_and_six_resumes_race(database: Setting) {
    for code in THIRTY {
        let (journal, log) = (database.open().await, Log::default());
        let first = front(database.builder(&desk(&journal, &log)));
        let id = queue(&first, script(code)).await;
        assert_eq!(plan_of(&journal, &id).await, payments(0..30));
        assert!(log.entries().is_empty());

        journal.approve_plan(&id, "supervisor").await.unwrap();
        let mut racers = vec![first];
        for _ in 0..5 {
            racers.push(front(database.builder(&desk(&database.open().await, &log))));
        }
        let ctx = ctx();
        for result in join_all(racers.iter().map(|racer| racer.resume(&ctx, &id))).await {
            assert_eq!(result.text(), "30");
        }
        assert_eq!(in_order(&log), payments(0..30));
        let done = journal.list(State::Done, None).await.unwrap();
        assert!(done.iter().filter(|record| record.tool() == "pay").all(|pay| pay.decided_by() == Some("supervisor")));
    }
}

async fn approving_one_call_keeps_the_rest_of_the_plan(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    // Each resume is in a new executor, so that no worker is kept.
    let gateway = || front(database.builder(&desk(&journal, &log)));
    let mut id = queue(&gateway(), script("for n in range(5):\n  pay(n)\nread(9)")).await;
    for next in 1..3 {
        journal.approve(&id, "me").await.unwrap();
        id = gateway().resume(&ctx(), &id).await.pending_id().unwrap().to_owned();
        assert_eq!(listed(journal.pending().await.unwrap()[0].plan().unwrap()), payments(next..5));
    }
    journal.approve(&id, "me").await.unwrap();
    journal.approve_plan(&id, "me").await.unwrap();
    assert_eq!(gateway().resume(&ctx(), &id).await.text(), "9");
    // The first read is the only rehearsal's.
    assert_eq!(log.entries().join(" "), "read:9 pay:0 pay:1 pay:2 pay:3 pay:4 read:9");
}

struct Refuses(u32);

#[async_trait]
impl Hook for Refuses {
    async fn before(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Decision {
        if call.arguments().to_value()["n"] == self.0 { Decision::deny("no") } else { Decision::Continue }
    }
}

#[async_trait]
impl Approver for Refuses {
    async fn approve(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Approval {
        if call.arguments().to_value()["n"] == self.0 { Approval::refused("no") } else { Approval::Deferred }
    }
}

async fn hooks_and_other_approvers_still_meet_every_call(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = front(database.builder(&desk(&journal, &log).with_hook(Refuses(1)).with_approver(Refuses(3))));
    let code = "for n in [0, 1, 'bad', 2, 3, 4]:\n  try:\n    pay(n)\n  except ToolError:\n    pass";
    let id = queue(&gateway, script(code)).await;
    journal.approve_plan(&id, "me").await.unwrap();
    assert!(!gateway.resume(&ctx(), &id).await.is_error());
    assert_eq!(log.entries(), payments([0, 2, 4]));
}

/// Adds `due`, a read that gives the item of a list which the test can change.
fn add_amounts(registry: &ToolRegistry, amounts: &[u32]) -> Arc<Mutex<Vec<u32>>> {
    let shared = Arc::new(Mutex::new(amounts.to_vec()));
    let amounts = shared.clone();
    add(registry, spec("due").with_tier(Tier::Observe), move |_, args| {
        let amount = amounts.lock().unwrap().get(args["at"].as_u64().unwrap() as usize).copied();
        async move { Ok(ToolResult::json(&amount)?) }
    });
    shared
}

const PAY_WHAT_IS_DUE: &str = "at = 0\nwhile (amount := due(at=at)) is not None:\n  if amount: pay(amount)\n  at += 1";

async fn the_first_call_that_differs_asks_again_with_a_new_plan(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log);
    let amounts = add_amounts(&tools, &[1, 2, 3, 4]);
    let gateway = front(database.builder(&tools));
    let id = queue(&gateway, script(PAY_WHAT_IS_DUE)).await;
    journal.approve_plan(&id, "me").await.unwrap();

    *amounts.lock().unwrap() = vec![1, 2, 30, 4, 5];
    let next = gateway.resume(&ctx(), &id).await.pending_id().unwrap().to_owned();
    assert_eq!((log.take(), plan_of(&journal, &next).await), (payments([1, 2]), payments([30, 4, 5])));

    // The old plan had the 4, but it is void.
    journal.approve(&next, "me").await.unwrap();
    assert!(gateway.resume(&ctx(), &next).await.pending_id().is_some());
    assert_eq!(log.entries(), payments([30]));
    assert_eq!(journal.approve_plan(&next, "me").await.unwrap_err().kind(), JournalErrorKind::WrongState);
}

async fn denying_the_first_call_withdraws_the_plan(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = front(database.builder(&desk(&journal, &log)));
    let id = queue(&gateway, script("for n in range(3):\n  try:\n    pay(n)\n  except ToolError:\n    pass")).await;
    journal.approve_plan(&id, "me").await.unwrap();
    journal.deny(&id, "me", "on second thoughts").await.unwrap();
    let next = gateway.resume(&ctx(), &id).await.pending_id().unwrap().to_owned();
    assert_eq!((log.entries(), plan_of(&journal, &next).await), (vec![], payments([1, 2])));
}

async fn a_log_of_times_and_results_does_not_void_a_plan(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let granted = database.builder(&desk(&journal, &log)).allow_path("/out", database.folder.path(), Access::ReadWrite);
    let gateway = front(granted.system_clock());
    let code = "import datetime\nfor n in range(3):\n  paid = pay(n)\n  with open('/out/log', 'a') as log:\n    \
                log.write(f'{datetime.datetime.now()} {paid}\\n')";
    let id = queue(&gateway, script(code)).await;
    assert!(journal.approve_plan(&id, "me").await.unwrap().plan().unwrap().is_complete());
    assert!(!gateway.resume(&ctx(), &id).await.is_error());
    assert_eq!(log.entries(), payments(0..3));
}

async fn rehearsals_grow_rare_while_no_call_can_be_foreseen(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = || front(database.builder(&desk(&journal, &log)).system_clock());
    let code = "import datetime\nfor n in range(11):\n  pay(n, at=datetime.datetime.now())\nread(0)";
    let mut result = gateway().call(&ctx(), script(code)).await;
    while let Some(id) = result.pending_id() {
        journal.approve_plan(id, "me").await.unwrap();
        result = gateway().resume(&ctx(), id).await;
    }
    // Eight rehearsals, and the real run.
    assert_eq!(log.entries().iter().filter(|entry| *entry == "read:0").count(), 9);
}

async fn gathered_tasks_keep_the_order_of_their_plan(engine: Engine) {
    let (tools, log, asked) = (ToolRegistry::new(), Log::default(), Log::default());
    log.tool(&tools, "pay", Tier::Confirm);
    let python =
        on(&engine, &tools.with_approver(Planned(Approval::PlanGranted, asked.clone()))).build_one_shot().unwrap();
    let code = "import asyncio\nasync def both(n):\n  await pay(n)\n  await pay(n + 30)\n\
                await asyncio.gather(*[both(n) for n in range(30)])";
    python.run(&ctx(), code).await.unwrap();
    assert_eq!((in_order(&log), asked.entries()), (payments(0..60), vec!["60".into()]));
}

#[tokio::test]
async fn a_plan_is_for_its_own_script_and_its_own_bound_arguments() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let account = Arc::new(Mutex::new(7));
    let bound = account.clone();
    let tools = desk(&journal, &log).with_bound_argument("account", move |_| json!(*bound.lock().unwrap()));
    let schema = object(json!({ "n": { "type": "integer" }, "account": { "type": "integer" } }));
    add(&tools, ToolSpec::new("switch", "", schema).with_tier(Tier::Confirm), move |_, _| {
        *account.lock().unwrap() += 1;
        async { Ok(ToolResult::success("switched")) }
    });
    let gateway = front(builder(&tools));
    let id = queue(&gateway, script("switch(n=1)\nswitch(n=2)\npay(3)")).await;
    let record = journal.approve_plan(&id, "me").await.unwrap();
    assert_eq!(record.plan().unwrap().calls()[1].arguments(), &json!({ "n": 2, "account": 7 }));

    assert!(tools.call(&ctx(), numbered("pay", 3)).await.pending_id().is_some());
    assert!(gateway.call(&ctx(), script("pay(3)")).await.pending_id().is_some());
    let next = gateway.resume(&ctx(), &id).await.pending_id().unwrap().to_owned();
    assert_eq!(journal.get(&next).await.unwrap().unwrap().arguments(), &json!({ "n": 2, "account": 8 }));
    assert!(log.entries().is_empty());
}

/// Takes plans, and logs those that it is shown.
struct Planned(Approval, Log);

#[async_trait]
impl Approver for Planned {
    async fn approve(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Approval {
        self.1.push(call.plan().map_or(0, |plan| plan.calls().len()));
        sleep(2).await;
        self.0.clone()
    }

    fn takes_plans(&self) -> bool {
        true
    }
}

async fn an_approver_is_asked_once_in_place(engine: Engine) {
    let journal = Journal::open("sqlite::memory:").await.unwrap();
    let (log, asked) = (Log::default(), Log::default());
    for tools in [ToolRegistry::new(), ToolRegistry::new().with_journal(journal)] {
        log.tool(&tools, "pay", Tier::Confirm);
        let run = async |registry: ToolRegistry, code| {
            on(&engine, &registry).build_one_shot().unwrap().run(&ctx(), code).await.unwrap();
            assert_eq!(in_order(&log), payments(0..30));
            asked.take()
        };
        for code in THIRTY {
            assert_eq!(
                run(tools.clone().with_approver(Planned(Approval::PlanGranted, asked.clone())), code).await,
                ["30"]
            );
            assert_eq!(
                run(tools.clone().with_approver(Planned(Approval::Granted, asked.clone())), code).await.len(),
                30
            );

            // The approver of a merged registry could otherwise grant calls to tools that are not its own.
            let merged = ToolRegistry::new();
            merged.merge("", &tools.clone().with_approver(Planned(Approval::PlanGranted, asked.clone()))).unwrap();
            assert_eq!(run(merged, code).await, ["0"; 30]);
        }
    }
}

async fn thirty_payments_ask_once_on_both_generations(engine: Engine) {
    let journal = Journal::open("sqlite::memory:").await.unwrap();
    let acceptance = json!({ "action": "accept", "content": { "choice": "plan" } });
    let assert_shows_the_plan = |form: &Value| {
        assert_eq!(form["requestedSchema"]["properties"]["choice"]["enum"], json!(["once", "plan"]));
        let message = form["message"].as_str().unwrap();
        assert!(message.contains("pay, 30 calls") && message.ends_with(r#"30. {"n":29}"#), "{message}");
    };
    for tools in [ToolRegistry::new(), ToolRegistry::new().with_journal(journal)] {
        let log = Log::default();
        log.tool(&tools, "pay", Tier::Confirm);
        let connect = || Wire::to(McpServer::new(front(on(&engine, &tools))).with_elicitation(true));
        for code in THIRTY {
            let mut request = json!({ "name": "run_python", "arguments": { "code": code } });

            let mut wire = connect();
            wire.shake_hands(json!({ "elicitation": {} })).await;
            let question = wire.request("tools/call", request.clone()).await;
            assert_shows_the_plan(&question["params"]);
            let answer = json!({ "jsonrpc": "2.0", "id": question["id"], "result": acceptance });
            assert_eq!(wire.exchange(&answer.to_string()).await["result"]["content"][0]["text"], "30");
            assert_eq!(in_order(&log), payments(0..30));

            let mut wire = connect();
            let question = &wire.call(request.clone()).await["result"];
            assert_shows_the_plan(&question["inputRequests"]["approval"]["params"]);
            request["requestState"] = question["requestState"].clone();
            request["inputResponses"] = json!({ "approval": acceptance });
            for _ in 0..2 {
                assert_eq!(wire.call(request.clone()).await["result"]["content"][0]["text"], "30");
            }
            assert_eq!(in_order(&log), payments(0..30));
        }
    }
}

#[tokio::test]
async fn a_plan_that_was_not_offered_is_a_refusal() {
    let (tools, log) = (ToolRegistry::new(), Log::default());
    log.tool(&tools, "pay", Tier::Confirm);
    let mut wire = Wire::to(McpServer::new(front(builder(&tools))).with_elicitation(true));
    let mut request = json!({ "name": "run_python", "arguments": { "code": "if pay(1): pay(2)" } });
    request["requestState"] = wire.call(request.clone()).await["result"]["requestState"].clone();
    request["inputResponses"] = json!({ "approval": { "action": "accept", "content": { "choice": "plan" } } });
    assert_eq!(wire.call(request).await["result"]["isError"], true);
    assert!(log.entries().is_empty());
}

/// At each pause the user approves the plan or the call, and then the amounts change. Few amounts make for plans that are
/// nearly right, with equal calls in them.
async fn pay_while_amounts_change(first: Vec<u32>, answers: Vec<(bool, Vec<u32>)>) {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let tools = desk(&journal, &log);
    let amounts = add_amounts(&tools, &first);
    let gateway = front(builder(&tools));
    let mut result = gateway.call(&ctx(), script(PAY_WHAT_IS_DUE)).await;
    assert!(log.entries().is_empty());
    for (takes_plan, changed) in answers {
        let Some(id) = result.pending_id().map(String::from) else { break };
        let mut approved = plan_of(&journal, &id).await;
        if takes_plan {
            journal.approve_plan(&id, "me").await.unwrap();
        } else {
            approved.truncate(1);
            journal.approve(&id, "me").await.unwrap();
        }
        *amounts.lock().unwrap() = changed;
        result = gateway.resume(&ctx(), &id).await;
        let made = log.take();
        assert!(!made.is_empty() && approved.starts_with(&made), "{made:?} were made, and {approved:?} approved");
    }
    assert!(!result.is_error() || result.pending_id().is_some(), "{}", result.text());
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_call_is_made_that_was_not_approved(
        first in prop::collection::vec(0..3_u32, 0..8),
        answers in prop::collection::vec((prop::bool::weighted(0.8), prop::collection::vec(0..3_u32, 0..8)), 8),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(pay_while_amounts_change(first, answers));
    }
}
