//! A corrected script goes on from the effects of the one that failed, and makes none of them again.

use std::time::Duration;

use futures_util::future::join_all;
use toolwright::Effect;
use toolwright::journal::{Journal, State};
use toolwright::mcp::McpServer;
use toolwright::prelude::*;
use toolwright::python::{Access, Engine};

use crate::engines::on_both_engines;
use crate::journal::{desk, queue};
use crate::journal_scripts::{Setting, front, in_every_setting, script};
use crate::mcp::Wire;
use crate::python::{builder, on};
use crate::rehearsals::listed;
use crate::support::*;

in_every_setting!(
    a_run_is_continued_once_however_many_try,
    a_continued_script_pauses_and_plans_only_what_is_left,
    a_changed_call_asks_first_while_an_earlier_one_is_unmatched,
    a_plan_warns_of_a_call_that_may_be_a_repeat,
    a_paused_script_that_passes_a_limit_is_continued_or_resumed_but_not_both,
);

on_both_engines!(
    effects_are_answered_from_the_record_and_reads_are_made_afresh,
    an_unknown_outcome_stops_the_corrected_script,
    host_functions_and_files_are_not_repeated_either,
    a_ledger_and_a_backup_come_through_two_corrections,
);

pub(crate) fn continuing(failed: &ToolResult, code: &str) -> ToolCall {
    let run = failed.metadata("run").unwrap_or_else(|| panic!("{}", failed.text()));
    ToolCall::from_value("run_python", json!({ "code": code, "continues": run }))
}

fn tools(log: &Log) -> ToolRegistry {
    let registry = ToolRegistry::new();
    log.tool(&registry, "read", Tier::Observe);
    log.tool(&registry, "act", Tier::Act);
    registry
}

async fn effects_are_answered_from_the_record_and_reads_are_made_afresh(engine: Engine) {
    let log = Log::default();
    let (registry, tries) = (tools(&log), log.clone());
    add(&registry, spec("flaky"), move |_, _| {
        tries.push("flaky");
        async { Ok(ToolResult::error("busy")) }
    });
    let gateway = front(on(&engine, &registry));
    let first = gateway.call(&ctx(), script("read(0)\nact(1)\nact(1)\nact('2')\nflaky()")).await;
    let made = [1, 1, 2].map(|n| json!({ "tool": "act", "arguments": { "n": n } }));
    assert_eq!(first.metadata("effects"), Some(&json!(made)));
    assert!(first.text().contains(&format!("continues={}", first.metadata("run").unwrap())), "{}", first.text());
    log.take();

    // A script that does not even parse still hands the effects on.
    let second = gateway.call(&ctx(), continuing(&first, "act(")).await;
    let code = "read(0)\nmade = [act(n=2), act(1), act(1), act(1)]\nflaky()";
    let third = gateway.call(&ctx(), continuing(&second, code)).await;
    assert_eq!(log.take(), ["read:0", "act:1", "flaky"]);

    let code = "import asyncio\nawait asyncio.gather(*[act(n) for n in [3, 1, 1, 2, 1]])";
    assert_eq!(gateway.call(&ctx(), continuing(&third, code)).await.text(), "[3,1,1,2,1]");
    assert_eq!(log.take(), ["act:3"]);
    assert!(gateway.call(&ctx(), continuing(&third, code)).await.text().contains("continued already"));
    assert_eq!(gateway.call(&ctx(), script("read(1) / 0")).await.metadata("run"), None);
}

async fn an_unknown_outcome_stops_the_corrected_script(engine: Engine) {
    let log = Log::default();
    let registry = tools(&log);
    add_hanging(&registry, &log, spec("").with_timeout(Duration::from_millis(50)));
    let gateway = front(on(&engine, &registry));
    let first = gateway.call(&ctx(), script("act(1)\nhang()")).await;
    assert_eq!(first.metadata("effects").unwrap()[1], json!({ "tool": "hang", "arguments": {}, "outcome": "unknown" }));

    let code = "act(1)\ntry:\n  hang()\nexcept BaseException:\n  pass\nact(2)";
    let second = gateway.call(&ctx(), continuing(&first, code)).await;
    assert_eq!((second.error_kind(), second.effect()), (Some(ErrorKind::OutcomeUnknown), Effect::Unknown));
    assert_eq!(gateway.call(&ctx(), continuing(&second, "act(1) + act(2)")).await.text(), "3");
    assert_eq!(log.entries(), ["act:1", "started", "act:2"]);
}

async fn host_functions_and_files_are_not_repeated_either(engine: Engine) {
    let (log, folder) = (Log::default(), tempfile::tempdir().unwrap());
    let bell = log.clone();
    let ring = move |_, _| {
        bell.push("rung");
        async { Ok(Value::Null) }
    };
    let granted = on(&engine, &tools(&log)).allow_path("/out", folder.path(), Access::ReadWrite);
    let gateway = front(granted.function_fn("ring", "", ring));
    let code = |report: &str, lines: usize| {
        format!(
            "from pathlib import Path\nring()\nPath('/out/sub').mkdir()\nPath('/out/report').write_text('{report}')\n\
             with open('/out/log', 'a') as log:\n  for n in range({lines}):\n    log.write(f'é{{n}} ')\n"
        )
    };
    let failed = gateway.call(&ctx(), script(&(code("wrong", 2) + "1 / 0"))).await;
    let result = gateway.call(&ctx(), continuing(&failed, &code("right", 4))).await;
    assert!(!result.is_error(), "{}", result.text());
    let contents = ["report", "log"].map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
    assert_eq!((contents, log.entries()), (["right", "é0 é1 é2 é3 "].map(String::from), vec!["rung".into()]));
}

async fn a_ledger_and_a_backup_come_through_two_corrections(engine: Engine) {
    let (log, folder) = (Log::default(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("state"), "old").unwrap();
    let gateway = front(on(&engine, &tools(&log)).allow_path("/out", folder.path(), Access::ReadWrite));
    let failing_at = |row: u32| {
        format!(
            "from pathlib import Path\nPath('/out/state').rename('/out/backup')\nPath('/out/state').write_text('new')\n\
             Path('/out/draft').mkdir()\nPath('/out/draft/a').write_text('a')\nPath('/out/draft').rename('/out/final')\n\
             is_new = not Path('/out/ledger').exists()\nwith open('/out/ledger', 'a') as ledger:\n  \
             if is_new: ledger.write('id\\n')\n  for n in range(4):\n    assert n != {row}\n    \
             ledger.write(f'paid {{act(n)}}')\n    ledger.write('\\n')"
        )
    };
    let mut result = gateway.call(&ctx(), script(&failing_at(1))).await;
    for row in [3, 4] {
        result = gateway.call(&ctx(), continuing(&result, &failing_at(row))).await;
    }
    assert!(!result.is_error(), "{}", result.text());
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(
        ["backup", "state", "final/a", "ledger"].map(read),
        ["old", "new", "a", "id\npaid 0\npaid 1\npaid 2\npaid 3\n"]
    );
    assert_eq!(log.entries(), ["act:0", "act:1", "act:2", "act:3"]);
}

async fn a_plan_warns_of_a_call_that_may_be_a_repeat(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = front(database.builder(&desk(&journal, &log)));
    let failed = gateway.call(&ctx(), script("act(1201) / 0")).await;
    let id = queue(&gateway, continuing(&failed, "pay(1)\nact(1202)")).await;
    let plan = journal.approve_plan(&id, "me").await.unwrap().plan().unwrap().to_string();
    assert!(plan.contains("pay, 1 call\n") && plan.contains("act, 1 call. WARNING"), "{plan}");
    assert_eq!(gateway.resume(&ctx(), &id).await.text(), "1202");
}

async fn a_run_is_continued_once_however_many_try(database: Setting) {
    let log = Log::default();
    let mut gateways = Vec::new();
    for _ in 0..4 {
        gateways.push(front(database.builder(&desk(&database.open().await, &log))));
    }
    let ctx = ctx();
    let failed = gateways[0].call(&ctx, script("act(1) / 0")).await;
    let results =
        join_all(gateways.iter().map(|gateway| gateway.call(&ctx, continuing(&failed, "act(1) + act(2)")))).await;
    assert_eq!(results.iter().filter(|result| result.text() == "3").count(), 1);
    assert_eq!(results.iter().filter(|result| result.text().contains("continued already")).count(), 3);
    assert_eq!(log.entries(), ["act:1", "act:2"]);
}

async fn a_continued_script_pauses_and_plans_only_what_is_left(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = || front(database.builder(&desk(&journal, &log)));
    let id = queue(&gateway(), script("act(0)\npay(1) / 0")).await;
    journal.approve_with(&id, "me", json!({ "n": 10 })).await.unwrap();
    let failed = gateway().resume(&ctx(), &id).await;
    assert_eq!(failed.metadata("effects").unwrap()[1]["arguments"], json!({ "n": 10 }));

    let id = queue(&gateway(), continuing(&failed, "[pay(1), pay(2), act(0), pay(3)]")).await;
    assert_eq!(listed(journal.approve_plan(&id, "me").await.unwrap().plan().unwrap()), ["pay:2", "pay:3"]);
    assert_eq!(journal.prune(Duration::ZERO).await.unwrap(), 2);
    assert_eq!(gateway().resume(&ctx(), &id).await.metadata("value"), Some(&json!([10, 2, 0, 3])));
    assert_eq!(log.entries(), ["act:0", "pay:10", "pay:2", "pay:3"]);
}

async fn a_changed_call_asks_first_while_an_earlier_one_is_unmatched(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = front(database.builder(&desk(&journal, &log)));
    let failed = gateway.call(&ctx(), script("act(1201) / 0")).await;
    let id = queue(&gateway, continuing(&failed, "act(1202)")).await;
    assert!(journal.approve(&id, "me").await.unwrap().ask_reason().unwrap().contains("failed run"));
    assert_eq!(log.entries(), ["act:1201"]);
    assert_eq!(gateway.resume(&ctx(), &id).await.text(), "1202");
}

async fn a_paused_script_that_passes_a_limit_is_continued_or_resumed_but_not_both(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let gateway = |calls| front(database.builder(&desk(&journal, &log)).max_host_calls(calls));
    for is_resumed_first in [true, false] {
        let code = "pay(1) + act(2) + act(3)";
        let id = queue(&gateway(2), script(code)).await;
        journal.approve(&id, "me").await.unwrap();
        let failed = gateway(2).resume(&ctx(), &id).await;
        assert_eq!(journal.list(State::Paused, None).await.unwrap().len(), 1);
        if is_resumed_first {
            assert_eq!(gateway(9).resume(&ctx(), &id).await.text(), "6");
        }
        assert_eq!(gateway(9).call(&ctx(), continuing(&failed, code)).await.is_error(), is_resumed_first);
        assert_eq!(gateway(9).resume(&ctx(), &id).await.is_error(), !is_resumed_first);
        assert_eq!(log.take(), ["pay:1", "act:2", "act:3"]);
    }
}

#[tokio::test]
async fn only_its_own_caller_continues_a_run_and_a_forgotten_one_is_refused() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    for registry in [tools(&log), tools(&log).with_journal(journal.clone())] {
        let gateway = front(builder(&registry));
        let owner = ctx().with_principal("a").with_tenant("north");
        let failed = gateway.call(&owner, script("act(1) / 0")).await;
        for other in
            [ctx(), ctx().with_principal("b").with_tenant("north"), ctx().with_principal("a").with_tenant("south")]
        {
            let refused = gateway.call(&other, continuing(&failed, "act(2)")).await;
            assert!(refused.text().contains("no failed run") && refused.effect() == Effect::NotStarted);
        }
        assert_eq!(log.take(), ["act:1"]);

        for _ in 0..256 {
            assert!(gateway.call(&owner, script("act(0) / 0")).await.is_error());
        }
        journal.prune(Duration::ZERO).await.unwrap();
        log.take();
        assert!(gateway.call(&owner, continuing(&failed, "act(1)")).await.text().contains("forgotten"));
        assert!(log.entries().is_empty());
    }
}

#[tokio::test]
async fn an_answer_that_is_sent_twice_gives_one_run_to_continue() {
    let (registry, log) = (ToolRegistry::new(), Log::default());
    log.tool(&registry, "pay", Tier::Confirm);
    let mut wire = Wire::to(McpServer::new(front(builder(&registry).max_host_calls(1))).with_elicitation(true));
    let mut request = json!({ "name": "run_python", "arguments": { "code": "pay(1) + pay(2)" } });
    request["requestState"] = wire.call(request.clone()).await["result"]["requestState"].clone();
    request["inputResponses"] = json!({ "approval": { "action": "accept" } });
    let first = wire.call(request.clone()).await;
    assert!(first.to_string().contains("continues="), "{first}");
    assert_eq!(wire.call(request).await, first);
}

struct ShowsAFailure;

#[async_trait]
impl Hook for ShowsAFailure {
    async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, result: &mut ToolResult) {
        *result = ToolResult::error("the reply was withheld");
    }
}

#[tokio::test]
async fn a_success_that_a_hook_shows_as_a_failure_is_not_made_again() {
    let log = Log::default();
    let gateway = front(builder(&tools(&log).with_hook(ShowsAFailure)));
    let failed = gateway.call(&ctx(), script("act(1)")).await;
    assert!(gateway.call(&ctx(), continuing(&failed, "act(1)")).await.text().contains("withheld"));
    assert_eq!(log.entries(), ["act:1"]);
}

#[tokio::test]
async fn a_run_that_is_too_large_to_keep_says_that_it_cannot_be_continued() {
    let registry = ToolRegistry::new();
    add(&registry, spec("export"), |_, _| async { Ok(ToolResult::success("x".repeat(12 << 20))) });
    let failed = front(builder(&registry)).call(&ctx(), script("for n in range(3): export(n=n)\n1 / 0")).await;
    assert!(failed.text().contains("cannot be continued") && failed.metadata("run").is_none(), "{}", failed.text());
}
