//! Scripts that pause. Each resume uses a journal, registries and an executor that are new, as after a restart.

use toolwright::Effect;
use toolwright::journal::{Journal, Settlement, State};
use toolwright::prelude::*;
use toolwright::python::{Access, CodeMode, Engine, ExecutorBuilder};

use crate::journal::{Database, desk, queue};
use crate::python::on;
use crate::support::*;

/// A database, and the engine that new scripts get.
pub(crate) struct Setting {
    database: Database,
    engine: Engine,
}

impl Setting {
    pub(crate) async fn new(is_postgres: bool, engine: Engine) -> Self {
        Self { database: Database::new(is_postgres, "").await, engine }
    }

    #[cfg(feature = "postgres")]
    pub(crate) async fn pooled(pool: &str) -> Self {
        Self { database: Database::pooled(pool, "").await, engine: Engine::monty() }
    }

    pub(crate) fn builder(&self, registry: &ToolRegistry) -> ExecutorBuilder {
        on(&self.engine, registry)
    }
}

impl std::ops::Deref for Setting {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}

/// Runs each test on both engines, and on both databases.
macro_rules! in_every_setting {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use toolwright::python::Engine;

            use crate::journal_scripts::Setting;

            #[tokio::test]
            async fn monty() {
                super::$test(Setting::new(false, Engine::monty()).await).await;
            }

            #[tokio::test]
            #[ignore = "needs CPython"]
            async fn cpython() {
                super::$test(Setting::new(false, crate::engines::cpython()).await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
            async fn postgres() {
                super::$test(Setting::new(true, Engine::monty()).await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
            async fn pgbouncer() {
                super::$test(Setting::pooled("postgres").await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
            async fn pgbouncer_with_one_connection() {
                super::$test(Setting::pooled("single").await).await;
            }
        }
    )*};
}
pub(crate) use in_every_setting;

in_every_setting!(
    three_writes_happen_once_each,
    gathered_calls_are_replayed_in_their_order,
    a_write_gathered_after_a_waiting_call_waits_too,
    a_denial_is_an_exception_but_a_pause_is_not,
    a_script_that_cannot_follow_its_record_stays_paused,
    a_hook_on_the_front_meets_what_is_resumed,
    a_front_redacts_what_is_stored_of_a_passed_on_call,
    a_cancelled_resume_leaves_the_script_paused,
    prune_keeps_a_script_that_can_go_on,
    an_unknown_outcome_blocks_an_equal_call_in_and_out_of_scripts,
    a_blocked_script_goes_on_once_the_twin_is_settled,
    a_call_granted_before_the_first_pause_is_not_repeated,
    a_scripts_effect_covers_all_its_calls,
    a_write_stays_one_when_it_is_relabelled_before_its_resume,
    an_approved_read_is_not_cancelled_when_its_script_ends,
    an_approved_door_leads_on_to_the_call_that_waits_behind_it,
    a_kept_worker_is_used_only_for_the_very_next_step,
);

fn granted(database: &Setting, journal: &Journal, log: &Log) -> ExecutorBuilder {
    let seen = log.clone();
    let builder = database.builder(&desk(journal, log)).allow_path("/files", database.folder.path(), Access::ReadWrite);
    builder.system_clock().function_fn("nap", "", move |args, _| {
        let log = seen.clone();
        async move {
            sleep(args[0].as_u64().unwrap()).await;
            log.push("nap");
            Ok(json!(log.entries().len()))
        }
    })
}

pub(crate) fn front(builder: ExecutorBuilder) -> ToolRegistry {
    CodeMode::new(builder.build_one_shot().unwrap()).into_registry().unwrap()
}

pub(crate) fn script(code: &str) -> ToolCall {
    ToolCall::from_value("run_python", json!({ "code": code }))
}

/// Approves and resumes, twice at once, until the script ends. Also gives the number of pauses.
async fn see_through(database: &Setting, log: &Log, mut id: String) -> (ToolResult, usize) {
    for pauses in 1.. {
        let journal = database.open().await;
        assert_eq!(journal.pending().await.unwrap().len(), 1);
        journal.approve(&id, "me").await.unwrap();
        let (front, ctx) = (front(granted(database, &journal, log)), ctx());
        let (first, second) = tokio::join!(front.resume(&ctx, &id), front.resume(&ctx, &id));
        assert_eq!(first.pending_id(), second.pending_id());
        match first.pending_id() {
            Some(next) => id = next.to_owned(),
            None => return (second, pauses),
        }
    }
    unreachable!()
}

async fn three_writes_happen_once_each(database: Setting) {
    let code = "import datetime\nstart = datetime.datetime.now().microsecond\nprint(read(base))\nfor n in range(3):\n  open('/files/log', 'a').write(str(n))\n  pay(n)\n  act(start)\nnap(0)";
    let (journal, log) = (database.open().await, Log::default());
    let python = granted(&database, &journal, &log).build_one_shot().unwrap();
    let paused =
        python.run_with_inputs(&ctx(), code, serde_json::from_value(json!({ "base": 9 })).unwrap()).await.unwrap_err();
    assert_eq!((paused.kind(), paused.stdout()), (ErrorKind::ApprovalRequired, "9\n"));

    let (result, pauses) = see_through(&database, &log, paused.pending_id().unwrap().into()).await;
    let act = &log.entries()[2];
    assert_eq!(log.entries(), ["read:9", "pay:0", act, "pay:1", act, "pay:2", act, "nap"]);
    assert_eq!((&*result.text(), pauses), ("9\n8", 3));
    assert_eq!(std::fs::read_to_string(database.folder.path().join("log")).unwrap(), "012");
    assert_eq!(journal.prune(std::time::Duration::ZERO).await, Ok(1));
    assert!(journal.list(State::Done, None).await.unwrap().is_empty());
}

async fn gathered_calls_are_replayed_in_their_order(database: Setting) {
    let code = "import asyncio
async def task(wait, n):
    await nap(wait)
    return await act(n)
first = await asyncio.gather(task(200, 1), task(0, 2))
second = await asyncio.gather(nap(50), pay(3), pay(4), act(5))
try: await asyncio.gather(read('wrong'), pay(6))
except ToolError: pass
first + second[1:]";
    let log = Log::default();
    let registry = front(granted(&database, &database.open().await, &log));
    let (result, pauses) = see_through(&database, &log, queue(&registry, script(code)).await).await;
    assert_eq!((&*result.text(), pauses), ("[1,2,3,4,5]", 3));
    let mut effects = log.entries();
    effects.sort();
    assert_eq!(effects.join(" "), "act:1 act:2 act:5 nap nap nap pay:3 pay:4 pay:6");
}

async fn a_write_gathered_after_a_waiting_call_waits_too(database: Setting) {
    let log = Log::default();
    let registry = front(granted(&database, &database.open().await, &log));
    let id = queue(&registry, script("import asyncio\nawait asyncio.gather(pay(1), act(2))")).await;
    assert!(log.entries().is_empty());
    assert_eq!(see_through(&database, &log, id).await.0.text(), "[1,2]");
}

async fn a_denial_is_an_exception_but_a_pause_is_not(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let (registry, code) = (
        front(granted(&database, &journal, &log)),
        "try: pay(1)\nexcept BaseException as e: print(e)\nfinally: act(2)",
    );
    let id = queue(&registry, script(code)).await;
    assert_eq!((queue(&registry, script(code)).await, log.entries()), (id.clone(), vec![]));
    journal.deny(&id, "me", "too much").await.unwrap();
    assert!(registry.resume(&ctx(), &id).await.text().contains("too much"));
    assert_eq!(log.entries(), ["act:2"]);

    let in_repl = granted(&database, &journal, &log).build_repl().unwrap().run(&ctx(), "pay(1)").await.unwrap_err();
    assert!(in_repl.pending_id().is_none() && journal.pending().await.unwrap().is_empty());
}

async fn a_script_that_cannot_follow_its_record_stays_paused(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let with = |amount: &str| front(granted(&database, &journal, &log).environ_var("AMOUNT", amount));
    let id = queue(&with("1"), script("import os\npay(int(os.getenv('AMOUNT')))")).await;
    journal.approve(&id, "me").await.unwrap();
    assert!(with("1000").resume(&ctx(), &id).await.text().contains("another path"));
    assert!(
        front(granted(&database, &journal, &log))
            .resume(&ctx(), &id)
            .await
            .text()
            .contains("lacks what it had: the variable AMOUNT")
    );
    assert_eq!((&*with("1").resume(&ctx(), &id).await.text(), log.entries()), ("1", vec!["pay:1".into()]));
}

#[tokio::test]
async fn a_journal_in_format_1_opens_whole_and_resumes() {
    let (database, log) = (Setting::new(false, Engine::monty()).await, Log::default());
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/journal-format-1.db");
    std::fs::copy(fixture, database.folder.path().join("journal.db")).unwrap();
    let journal = database.open().await;
    let registry = front(granted(&database, &journal, &log));
    let mut outcomes = Vec::new();
    for state in [State::Pending, State::Denied, State::Expired, State::OutcomeUnknown, State::Done, State::Approved] {
        for record in journal.list(state, None).await.unwrap() {
            let result = registry.resume(&ctx(), record.id()).await;
            let outcome = result.error_kind().map_or(result.text().into_owned(), |kind| kind.to_string());
            outcomes.push(format!(
                "{} {} {outcome}",
                record.arguments()["n"],
                record.reason().or(record.decided_by()).unwrap_or("-")
            ));
        }
    }
    let expected = [
        "1 - approval_required",
        "3 too much denied",
        "5 - denied",
        "6 supervisor outcome_unknown",
        "4 supervisor 4",
        "2 supervisor 2",
        "9 supervisor [2026,[7,8],9]",
    ];
    assert_eq!(outcomes, expected);
    assert_eq!(log.entries(), ["pay:2", "pay:9"]);
    let waiting = journal.pending().await.unwrap();
    assert_eq!(queue(&desk(&journal, &log), numbered("pay", 1)).await, waiting[0].id());
}

fn passed_on(name: &str, n: u32) -> ToolCall {
    ToolCall::from_value("call_tool", json!({ "name": name, "arguments": { "n": n } }))
}

async fn a_hook_on_the_front_meets_what_is_resumed(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let open = front(granted(&database, &journal, &log));
    let closed = open.clone().with_hook(Says(Decision::deny("closed")));
    for call in [script("pay(1)"), passed_on("pay", 1)] {
        let id = queue(&open, call).await;
        journal.approve(&id, "me").await.unwrap();
        assert_eq!(closed.resume(&ctx(), &id).await.error_kind(), Some(ErrorKind::Denied));
        assert!(log.entries().is_empty());
        assert_eq!(open.resume(&ctx(), &id).await.text(), "1");
        assert_eq!(log.take(), ["pay:1"]);
    }
}

async fn a_front_redacts_what_is_stored_of_a_passed_on_call(database: Setting) {
    struct HidesCards;

    #[async_trait]
    impl Hook for HidesCards {
        async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, result: &mut ToolResult) {
            if !result.is_error() {
                result.map_text(|text| text.replace("4242", "****"));
            }
        }
    }
    let journal = database.open().await;
    let registry = front(granted(&database, &journal, &Log::default())).with_hook(HidesCards);
    let id = queue(&registry, passed_on("pay", 4242)).await;
    journal.approve(&id, "me").await.unwrap();
    assert_eq!(registry.resume(&ctx(), &id).await.text(), "****");
    assert_eq!(journal.get(&id).await.unwrap().unwrap().result().unwrap().text(), "****");
}

async fn a_cancelled_resume_leaves_the_script_paused(database: Setting) {
    let (journal, log, caller) = (database.open().await, Log::default(), ctx());
    let canceller = caller.clone();
    let registry = front(granted(&database, &journal, &log).function_fn("interrupt", "", move |_, _| {
        canceller.cancel();
        async { Ok(Value::Null) }
    }));
    let id = queue(&registry, script("pay(1)\ninterrupt()\nact(2)")).await;
    journal.approve(&id, "me").await.unwrap();

    assert_eq!(registry.resume(&caller, &id).await.error_kind(), Some(ErrorKind::Cancelled));
    while journal.list(State::Paused, None).await.unwrap().is_empty() {
        assert!(journal.list(State::Done, None).await.unwrap().iter().all(|record| record.tool() != "run_python"));
        sleep(10).await;
    }
    assert_eq!(log.entries(), ["pay:1"]);
    assert_eq!(registry.resume(&ctx(), &id).await.text(), "2");
    assert_eq!(log.entries(), ["pay:1", "act:2"]);
}

async fn prune_keeps_a_script_that_can_go_on(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = front(granted(&database, &journal, &log));
    let id = queue(&registry, script("try: pay(900)\nexcept ToolError: act(9)")).await;
    journal.deny(&id, "me", "too much").await.unwrap();
    assert_eq!(journal.prune(std::time::Duration::ZERO).await, Ok(0));
    assert!(!registry.resume(&ctx(), &id).await.is_error());
    assert_eq!(log.entries(), ["act:9"]);
    assert_eq!(journal.prune(std::time::Duration::ZERO).await, Ok(1));
}

/// Two processes take turns at one script, so each finds that the record has moved on without the worker that it kept.
async fn a_kept_worker_is_used_only_for_the_very_next_step(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let processes = [front(granted(&database, &journal, &log)), front(granted(&database, &journal, &log))];
    let mut result = processes[0].call(&ctx(), script("for n in range(6):\n  print(pay(n), act(n))")).await;
    for process in [0, 0, 1, 0, 1, 1] {
        let id = result.pending_id().unwrap().to_owned();
        journal.approve(&id, "me").await.unwrap();
        result = processes[process].resume(&ctx(), &id).await;
    }
    assert_eq!(result.text().trim_end(), "0 0\n1 1\n2 2\n3 3\n4 4\n5 5");
    assert_eq!(log.entries(), (0..6).flat_map(|n| [format!("pay:{n}"), format!("act:{n}")]).collect::<Vec<_>>());
}

async fn an_unknown_outcome_blocks_an_equal_call_in_and_out_of_scripts(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log);
    add_hanging(&tools, &log, hasty_payment());
    let merged = ToolRegistry::new();
    merged.merge("bank_", &tools).unwrap();

    let mut n = 0;
    for (tools, name) in [(&tools, "hang"), (&merged, "bank_hang")] {
        let registry = front(database.builder(tools)).with_journal(journal.clone());
        for starts_in_a_script in [true, false] {
            n += 1;
            let (in_script, outside) = (script(&format!("{name}(n={n})")), passed_on(name, n));
            let id = queue(&registry, if starts_in_a_script { in_script.clone() } else { outside.clone() }).await;
            journal.approve(&id, "me").await.unwrap();
            assert_eq!(registry.resume(&ctx(), &id).await.error_kind(), Some(ErrorKind::OutcomeUnknown));

            // An id is given only where resuming it gives the result of this very call.
            let shared_id = (!starts_in_a_script).then_some(&*id);
            for (again, pending_id) in [(in_script, None), (outside, shared_id)] {
                let refusal = registry.call(&ctx(), again).await;
                assert!(refusal.text().contains(&format!("settle {id}")), "{}", refusal.text());
                assert_eq!((refusal.effect(), refusal.pending_id()), (Effect::Unknown, pending_id));
            }
            assert!(journal.pending().await.unwrap().is_empty());
            assert_eq!(log.take(), ["started"]);
        }
    }
}

async fn a_blocked_script_goes_on_once_the_twin_is_settled(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log);
    add_hanging(&tools, &log, hasty_payment());
    let registry = front(database.builder(&tools));
    let twin = queue(&registry, passed_on("hang", 1)).await;
    let payment = queue(&registry, script("pay(1)\ntry: hang(n=1)\nexcept ToolError: act(2)")).await;
    for id in [&twin, &payment] {
        journal.approve(id, "me").await.unwrap();
        assert!(registry.resume(&ctx(), id).await.text().contains(&format!("settle {twin}")));
    }

    journal.settle(&twin, "me", Settlement::Finished(ToolResult::success("it went through"))).await.unwrap();
    assert_eq!(registry.resume(&ctx(), &payment).await.error_kind(), Some(ErrorKind::ApprovalRequired));
    assert_eq!(log.entries(), ["started", "pay:1"]);
}

async fn a_call_granted_before_the_first_pause_is_not_repeated(database: Setting) {
    struct GrantsOnlyHang;

    #[async_trait]
    impl Approver for GrantsOnlyHang {
        async fn approve(&self, _: &ToolContext, call: &CheckedCall<'_>) -> Approval {
            if call.name() == "hang" { Approval::Granted } else { Approval::Deferred }
        }
    }
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log).with_approver(GrantsOnlyHang);
    add_hanging(&tools, &log, hasty_payment());
    let id = queue(&front(database.builder(&tools)), script("try: hang()\nexcept ToolError: pay(1)\n'finished'")).await;

    let unknown = journal.list(State::OutcomeUnknown, None).await.unwrap();
    journal.settle(unknown[0].id(), "me", Settlement::Finished(ToolResult::success("it went through"))).await.unwrap();
    journal.approve(&id, "me").await.unwrap();
    assert_eq!(front(database.builder(&tools)).resume(&ctx(), &id).await.text(), "finished");
    assert_eq!(log.entries(), ["started", "pay:1"]);
}

async fn a_scripts_effect_covers_all_its_calls(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log);
    add_hanging(&tools, &log, hasty_payment().with_tier(Tier::Act));
    let registry = front(database.builder(&tools));
    for (code, effect) in
        [("read(1)\npay(1)", Effect::NotStarted), ("act(1)\npay(2)", Effect::Finished), ("hang()", Effect::Unknown)]
    {
        let result = registry.call(&ctx(), script(code)).await;
        assert_eq!(result.effect(), effect, "{code}");
        if let Some(id) = result.pending_id() {
            assert_eq!(registry.resume(&ctx(), id).await.effect(), Effect::Finished, "{code}");
        }
    }

    let hidden_by_a_sibling = script("import asyncio\nawait asyncio.gather(hang(), read('wrong'))");
    let told = registry.call(&ctx(), hidden_by_a_sibling).await.text().into_owned();
    assert!(told.contains("may have taken effect, so check before making them again: hang"), "{told}");
}

async fn a_write_stays_one_when_it_is_relabelled_before_its_resume(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let labelled = |tier| {
        let tools = ToolRegistry::new().with_journal(journal.clone());
        add_hanging(&tools, &log, hasty_payment().with_tier(tier));
        front(database.builder(&tools))
    };
    let call = queue(&labelled(Tier::Confirm), passed_on("hang", 1)).await;
    let in_script = queue(&labelled(Tier::Confirm), script("hang()")).await;
    for id in [&call, &in_script] {
        journal.approve(id, "me").await.unwrap();
    }

    let relabelled = labelled(Tier::Observe);
    for _ in 0..2 {
        assert_eq!(relabelled.resume(&ctx(), &call).await.error_kind(), Some(ErrorKind::OutcomeUnknown));
        assert!(relabelled.resume(&ctx(), &in_script).await.text().contains("is now marked read-only"));
    }
    assert_eq!(log.entries(), ["started"]);
}

async fn an_approved_read_is_not_cancelled_when_its_script_ends(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log).with_hook(Says(Decision::ask("")));
    add(&tools, spec("slow").with_tier(Tier::Observe), |_, _| async {
        sleep(100).await;
        Ok(ToolResult::default())
    });
    let code = "import asyncio\ntry: await asyncio.gather(read('wrong'), slow())\nexcept ToolError: pass\n'finished'";
    let id = queue(&front(database.builder(&tools)), script(code)).await;
    journal.approve(&id, "me").await.unwrap();
    assert_eq!(front(database.builder(&tools)).resume(&ctx(), &id).await.text(), "finished");
}

async fn an_approved_door_leads_on_to_the_call_that_waits_behind_it(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = front(database.builder(&desk(&journal, &log))).with_hook(Says(Decision::ask("")));
    for call in [script("pay(1)"), passed_on("pay", 1)] {
        let door = queue(&registry, call).await;
        journal.approve(&door, "me").await.unwrap();
        let payment = registry.resume(&ctx(), &door).await.pending_id().unwrap().to_owned();
        assert_eq!(registry.resume(&ctx(), &door).await.pending_id(), Some(&*payment));
        assert!(log.entries().is_empty(), "the door's approval is not the payment's");

        journal.approve(&payment, "me").await.unwrap();
        for id in [&payment, &door] {
            assert_eq!(registry.resume(&ctx(), id).await.text(), "1");
        }
        assert_eq!(log.take(), ["pay:1"]);
    }
}
