//! A paused script goes on with the engine that it began on, and takes the same path there.

use toolwright::journal::{Journal, State};
use toolwright::prelude::*;
use toolwright::python::Engine;

use crate::engines::cpython;
use crate::journal::{Database, desk, queue};
use crate::journal_scripts::{front, script};
use crate::python::{on, text_blocks};
use crate::support::*;

async fn approved(journal: &Journal, registry: &ToolRegistry, code: &str) -> String {
    let id = queue(registry, script(code)).await;
    journal.approve(&id, "me").await.unwrap();
    id
}

async fn scripts_of_format_1_keep_their_python(engine: Engine) {
    let (database, log) = (Database::new(false, "").await, Log::default());
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/scripts-format-1.db");
    std::fs::copy(fixture, database.folder.path().join("journal.db")).unwrap();
    let journal = database.open().await;
    let tools = desk(&journal, &log);
    add(&tools, spec("rows"), |_, _| async { Ok(text_blocks(&json!([r#"{"n":1}"#, r#"{"n":2}"#]))) });

    let mut values = Vec::new();
    for record in journal.list(State::Approved, None).await.unwrap() {
        let result = front(on(&engine, &tools)).resume(&ctx(), record.id()).await;
        assert_eq!(result.metadata("engine"), Some(&json!("monty")), "{}", result.text());
        values.push(result.metadata("value").unwrap().clone());
    }
    // `any` made every call then, and the blocks were one text. Both hold after the pause too.
    let text = "{\"n\":1}\n{\"n\":2}";
    assert_eq!(values, [json!([true, 4, true]), json!([15, text, text])]);
    assert_eq!(log.entries(), ["pay:4", "act:5", "act:6", "pay:15"]);
}

crate::engines::on_both_engines!(scripts_of_format_1_keep_their_python);

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_script_goes_on_with_its_own_engine_and_with_cpython_only_in_its_own_version() {
    let (database, log) = (Database::new(false, "").await, Log::default());
    let journal = database.open().await;
    let tools = desk(&journal, &log);
    let resume = async |engine: Engine, id: &str| front(on(&engine, &tools)).resume(&ctx(), id).await;

    let id = approved(&journal, &front(on(&Engine::monty(), &tools)), "pay(1)").await;
    assert_eq!(resume(cpython(), &id).await.metadata("engine"), Some(&json!("monty")));

    let id = approved(&journal, &front(on(&cpython(), &tools)), "pay(2)").await;
    let without_cpython = resume(Engine::cpython_at("no-such-python").or_monty(), &id).await;
    assert!(without_cpython.text().contains("stays paused, because it began on CPython 3."), "{without_cpython:?}");

    let relabel = |from, to| {
        format!(r#"UPDATE toolwright_calls SET body = replace(body, '"version":"{from}.', '"version":"{to}.')"#)
    };
    database.execute(&relabel(3, 4)).await;
    assert!(resume(cpython(), &id).await.text().contains("resume it with Python 4."));
    database.execute(&relabel(4, 3)).await;

    assert_eq!(log.entries(), ["pay:1"]);
    assert_eq!(resume(cpython(), &id).await.metadata("engine"), Some(&json!("cpython")));
    assert_eq!(log.entries(), ["pay:1", "pay:2"]);
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn cpython_replays_its_timers_against_its_calls() {
    let (database, log) = (Database::new(false, "").await, Log::default());
    let journal = database.open().await;
    let tools = desk(&journal, &log);
    // Slow only the first time, so a replay that ran its timers afresh would see no time-out.
    let is_first = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    add(&tools, spec("slow").with_tier(Tier::Observe), move |_, _| {
        let millis = if is_first.swap(false, std::sync::atomic::Ordering::Relaxed) { 1_000 } else { 0 };
        async move {
            sleep(millis).await;
            Ok(ToolResult::success("done"))
        }
    });
    let code = "import asyncio
try: first = await asyncio.wait_for(slow(), 0.05)
except asyncio.TimeoutError: first = 'late'
await asyncio.sleep(0.01)
micros = round(asyncio.get_running_loop().time() * 1e6)
[first, await pay(micros) == micros]";
    let id = approved(&journal, &front(on(&cpython(), &tools)), code).await;
    assert_eq!(front(on(&cpython(), &tools)).resume(&ctx(), &id).await.text(), r#"["late",true]"#);
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn cpython_replays_sets_of_tasks_and_futures_in_their_order() {
    let start = "import asyncio, concurrent.futures as futures\nasync def work(n): return await act(n)\n";
    for collect in [
        "[await each for each in asyncio.as_completed([work(n) for n in range(20)])]",
        "[await each for each in asyncio.as_completed(map(act, range(20)))]",
        "[task.result() for task in (await asyncio.wait([asyncio.create_task(act(n)) for n in range(20)]))[0]]",
        "[each.result() for each in futures.as_completed(futures.ThreadPoolExecutor().submit(act, n) for n in range(20))]",
    ] {
        let (database, log) = (Database::new(false, "").await, Log::default());
        let journal = database.open().await;
        let tools = desk(&journal, &log);
        let code = format!("{start}for n in {collect}: await act(100 + n)\nawait pay(1)");
        let id = approved(&journal, &front(on(&cpython(), &tools)), &code).await;
        // A new executor has a new parent, and so other addresses.
        assert_eq!(front(on(&cpython(), &tools)).resume(&ctx(), &id).await.text(), "1", "{collect}");
        assert_eq!(log.entries().len(), 41, "{collect}");
    }
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_replay_on_cpython_that_differs_stops_before_any_effect() {
    let (database, log) = (Database::new(false, "").await, Log::default());
    let journal = database.open().await;
    let tools = desk(&journal, &log);
    // No filter hides this clock, and nothing records it.
    let code = "import time\nact(time.clock_gettime_ns(time.CLOCK_MONOTONIC))\npay(1)\nact(2)";
    let id = approved(&journal, &front(on(&cpython(), &tools)), code).await;
    let result = front(on(&cpython(), &tools)).resume(&ctx(), &id).await;
    assert!(result.text().contains("took another path"), "{}", result.text());
    assert_eq!(log.entries().len(), 1);
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_call_that_cpython_cancelled_in_time_is_not_made_by_its_replay() {
    let (database, log) = (Database::new(false, "").await, Log::default());
    let journal = database.open().await;
    let tools = desk(&journal, &log);
    add(&tools, spec("slow"), |_, _| async {
        sleep(2_000).await;
        Ok(ToolResult::success("done"))
    });
    let code = "import asyncio
try: await asyncio.wait_for(asyncio.gather(slow(), act(1)), 0.01)
except asyncio.TimeoutError: pass
await pay(2)";
    let new_front = || front(on(&cpython(), &tools).max_parallel_calls(1));
    let id = approved(&journal, &new_front(), code).await;
    assert_eq!(new_front().resume(&ctx(), &id).await.text(), "2");
    assert_eq!(log.entries(), ["pay:2"]);
}
