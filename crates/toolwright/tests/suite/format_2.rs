//! A journal that an earlier build wrote in format 2 must open whole, and all that waits in it must go on.

use toolwright::journal::{Journal, Record, State};
use toolwright::prelude::*;
use toolwright::python::Engine;

use crate::engines::cpython;
use crate::journal::{Database, desk};
use crate::journal_scripts::front;
use crate::python::on;
use crate::support::*;

async fn open_fixture() -> (Database, Journal) {
    let database = Database::new(false, "").await;
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/journal-format-2.db");
    std::fs::copy(fixture, database.folder.path().join("journal.db")).unwrap();
    let journal = database.open().await;
    (database, journal)
}

/// Each case in the fixture has a tenant of its own.
async fn record_of(journal: &Journal, tenant: &str, state: State) -> Record {
    journal.for_tenant(tenant).list(state, None).await.unwrap().remove(0)
}

fn front_on(engine: Engine, journal: &Journal, log: &Log) -> ToolRegistry {
    front(on(&engine, &desk(journal, log)).system_clock())
}

fn planned_numbers(record: &Record) -> Vec<Value> {
    record.plan().unwrap().calls().iter().map(|call| call.arguments()["n"].clone()).collect()
}

#[tokio::test]
async fn an_amended_call_runs_as_it_was_approved() {
    let ((_database, journal), log) = (open_fixture().await, Log::default());
    let record = record_of(&journal, "amended", State::Approved).await;
    assert_eq!((record.arguments(), record.amended()), (&json!({ "n": 100 }), Some(&json!({ "n": 10 }))));
    drop(desk(&journal, &log).resume(&ctx().with_tenant("amended"), record.id()).await);
    assert_eq!(log.entries(), ["pay:10"]);
}

#[tokio::test]
async fn an_approved_plan_runs_to_its_end_on_monty() {
    let ((_database, journal), log) = (open_fixture().await, Log::default());
    let record = record_of(&journal, "monty", State::Approved).await;
    assert_eq!(planned_numbers(&record), [3, 4, 5]);
    let result = front_on(Engine::monty(), &journal, &log).resume(&ctx().with_tenant("monty"), record.id()).await;
    assert_eq!(result.text(), "[3,4,5]");
    assert_eq!(log.entries(), ["pay:3", "pay:4", "pay:5"]);
}

#[tokio::test]
async fn a_failed_run_is_continued_without_its_effect() {
    let ((_database, journal), log) = (open_fixture().await, Log::default());
    let run = record_of(&journal, "failed", State::Done).await;
    let corrected = ToolCall::from_value("run_python", json!({ "code": "act(1) + act(2)", "continues": run.id() }));
    let result = front_on(Engine::monty(), &journal, &log).call(&ctx().with_tenant("failed"), corrected).await;
    assert_eq!((&*result.text(), log.entries()), ("3", vec!["act:2".into()]));
}

/// The script was paused once on each version. Its payments follow from its seed, its clock, a timer and the order of a set.
#[tokio::test]
#[ignore = "needs CPython"]
async fn an_approved_plan_runs_to_its_end_on_its_own_cpython() {
    let ((_database, journal), log) = (open_fixture().await, Log::default());
    let front = front_on(cpython(), &journal, &log);
    let mut resumed = 0;
    for version in ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"] {
        let record = record_of(&journal, version, State::Approved).await;
        let result = front.resume(&ctx().with_tenant(version), record.id()).await;
        if result.text().contains(&format!("resume it with Python {version}")) {
            continue;
        }
        let payments: Vec<String> = planned_numbers(&record).iter().map(|n| format!("pay:{n}")).collect();
        assert_eq!((result.is_error(), payments.len()), (false, 4), "{}", result.text());
        assert_eq!(log.take(), payments);
        resumed += 1;
    }
    assert_eq!((resumed, log.entries()), (1, vec![]));
}
