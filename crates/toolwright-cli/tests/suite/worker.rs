//! What only a worker process can contain.

use std::time::Duration;

use toolwright::prelude::*;
use toolwright::python::{Engine, ExecutorBuilder};

use crate::support::*;

on_both_engines!(
    runaway_scripts_are_stopped_and_the_next_one_runs,
    two_hundred_scripts_at_once_get_their_own_answers_from_few_workers,
    a_hundred_thousand_rows_fit_in_the_default_memory,
    a_large_result_arrives_as_a_small_one_does,
    a_repl_keeps_its_variables_past_a_limit,
);

fn builder(engine: &str) -> ExecutorBuilder {
    let engine = if engine == "monty" { Engine::monty() } else { Engine::cpython_at(python_program()) };
    ExecutorBuilder::new()
        .engine(engine)
        .worker_path(BINARY)
        .function_fn("same", "", |mut args, _| async move { Ok(args.remove(0)) })
}

/// Monty's worker is under its system-call filter here, which must not blind its memory watchdog.
async fn runaway_scripts_are_stopped_and_the_next_one_runs(engine: &str) {
    let (ctx, memory) = (ToolContext::new(()), builder(engine).max_memory_bytes(64 << 20).build_one_shot().unwrap());
    let time = builder(engine).timeout(Duration::from_millis(500)).build_one_shot().unwrap();
    for (python, code, cause) in [
        (&memory, "x = []\nwhile True: x.append(str(len(x)) * 1000000)", "memory limit of 64 MiB"),
        (&memory, "[[0]*20000]*20000", "memory limit"),
        (&memory, "same(['x'*1000000]*10000)", "memory limit"),
        (&memory, &("1+".repeat(60_000) + "1"), if engine == "monty" { "too deeply nested" } else { "RecursionError" }),
        (&memory, "def f(): f()\nf()", "RecursionError"),
        (&memory, "while True: print('x' * 100)", "output limit"),
        (&time, "x = 3\nwhile True: x *= x", "time limit"),
        (&time, "sum(range(10**12))", "time limit"),
        (&time, "while True: pass", "time limit"),
    ] {
        let error = python.run(&ctx, &format!("print('before')\n{code}")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(error.stdout().starts_with("before\n") || code.starts_with("1+"), "{code}");
        assert_eq!(python.run(&ctx, "same(1) + 1").await.unwrap().value(), 2);
    }
}

async fn two_hundred_scripts_at_once_get_their_own_answers_from_few_workers(engine: &str) {
    let places = std::sync::Arc::new(tokio::sync::Semaphore::new(4));
    let hold = move |_, _| {
        let place = places.clone().try_acquire_owned();
        async move {
            tokio::time::sleep(Duration::from_millis(2)).await;
            Ok(json!(place.is_ok()))
        }
    };
    let python = builder(engine).max_workers(4).function_fn("has_room", "", hold).build_one_shot().unwrap();
    let start = |n: u32| {
        let python = python.clone();
        tokio::spawn(async move { python.run(&ToolContext::new(()), &format!("[same({n}) * 2, has_room()]")).await })
    };
    for (n, script) in (0..).zip((0..200).map(start).collect::<Vec<_>>()) {
        assert_eq!(script.await.unwrap().unwrap().value(), &json!([n * 2, true]));
    }
}

async fn a_hundred_thousand_rows_fit_in_the_default_memory(engine: &str) {
    let row = |id: u32| json!({ "id": id, "name": format!("row {id}"), "day": "2020-01-31", "unit": "EUR", "state": "booked", "open": false, "tags": ["a", "b"] });
    let rows: Value = (0..100_000).map(row).collect();
    let inputs = serde_json::Map::from_iter([("given".to_owned(), rows.clone())]);
    let python = builder(engine).function_fn("rows", "", move |_, _| std::future::ready(Ok(rows.clone())));
    let (python, ctx) = (python.build_one_shot().unwrap(), ToolContext::new(()));

    let last = "[len(table), table[-1]]";
    let expected = json!([100_000, row(99_999)]);
    for start in ["table = rows()", "table = await rows()"] {
        assert_eq!(python.run(&ctx, &format!("{start}\n{last}")).await.unwrap().value(), &expected, "{start}");
    }
    let output = python.run_with_inputs(&ctx, &format!("table = given\n{last}"), inputs).await.unwrap();
    assert_eq!(output.value(), &expected);
}

async fn a_large_result_arrives_as_a_small_one_does(engine: &str) {
    let code = "bytes = isinstance = json = None
item = {'text': 'é😀\\n', 'whole': 2.0, 'big': 2**63, 'none': None, 'nested': [[], {}, True]}
repr(same([item] * 5000)[-1]) == repr(same(item))";
    let mut repl = builder(engine).build_repl().unwrap();
    assert_eq!(repl.run(&ToolContext::new(()), code).await.unwrap().value(), true);
}

async fn a_repl_keeps_its_variables_past_a_limit(engine: &str) {
    let limited = builder(engine).timeout(Duration::from_millis(200)).max_host_calls(3).max_output_bytes(10);
    let (mut repl, ctx) = (limited.build_repl().unwrap(), ToolContext::new(()));
    repl.run(&ctx, "kept = 42").await.unwrap();
    for (statement, limit) in [("pass", "time limit"), ("same(1)", "3 host calls"), ("print(1)", "output limit")] {
        let error = repl.run(&ctx, &format!("while True: {statement}")).await.unwrap_err();
        assert!(error.to_string().contains(limit), "{error}");
        assert_eq!(repl.run(&ctx, "same(kept)").await.unwrap().value(), 42);
    }
}

#[tokio::test]
async fn an_error_does_not_name_the_workers_own_functions() {
    let python = builder("monty").build_one_shot().unwrap();
    let error = python.run(&ToolContext::new(()), "sorted([1, 2], key=same)").await.unwrap_err().to_string();
    assert!(error.contains("key argument: a function of the host's is not yet supported"), "{error}");
}

#[cfg(target_os = "linux")]
mod killed {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Child, ChildStdout, Command, Stdio};

    use super::*;

    on_both_engines!(
        a_worker_killed_from_outside_gives_an_error_and_the_next_script_runs,
        a_busy_worker_dies_with_its_parent
    );

    fn eventually<T>(found: impl Fn() -> Option<T>) -> T {
        (0..3_000)
            .find_map(|_| found().or_else(|| (std::thread::sleep(Duration::from_millis(10)), None).1))
            .expect("it never happened")
    }

    fn status(id: &str) -> Option<Vec<String>> {
        Some(
            std::fs::read_to_string(format!("/proc/{id}/stat"))
                .ok()?
                .rsplit_once(") ")?
                .1
                .split(' ')
                .map(String::from)
                .collect(),
        )
    }

    fn processor_ticks(id: &str) -> u32 {
        status(id).map_or(0, |status| status[11].parse().unwrap())
    }

    /// Whether each of its threads has a system-call filter that this test does not.
    fn is_filtered(id: &str) -> bool {
        let filters = |task: std::path::PathBuf| {
            let status = std::fs::read_to_string(task.join("status")).unwrap_or_default();
            status.lines().find_map(|line| line.strip_prefix("Seccomp_filters:")?.trim().parse::<u32>().ok())
        };
        let mut tasks = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten();
        tasks.all(|task| filters(task.unwrap().path()) > filters("/proc/self".into()))
    }

    /// A REPL whose worker is in an endless loop, and that worker's id.
    fn spinning(place: &Place, engine: &str) -> (Child, BufReader<ChildStdout>, String) {
        let mut command = Command::new(BINARY);
        command
            .current_dir(place.0.path())
            .args(["repl", "--mount", "/=.:rw"])
            .args(engine_flags(engine))
            .env("SECRET", "1");
        let mut repl = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        writeln!(repl.stdin.take().unwrap(), "while open('/started', 'w'):\n  while True: pass\n40 + 2").unwrap();
        eventually(|| place.0.path().join("started").exists().then_some(()));
        // CPython's worker is one level further down, beside spare ones that are asleep.
        let is_below = |id: &String| {
            let ancestors = std::iter::successors(status(id), |below| status(&below[1]));
            ancestors.take(2).any(|status| status[1] == repl.id().to_string())
        };
        let worker = eventually(|| {
            let ids =
                std::fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
            ids.filter(is_below).find(|id| processor_ticks(id) > 5 && is_filtered(id))
        });
        let output = BufReader::new(repl.stdout.take().unwrap());
        (repl, output, worker)
    }

    async fn a_worker_killed_from_outside_gives_an_error_and_the_next_script_runs(engine: &str) {
        let place = Place::with(&[]);
        let (repl, output, worker) = spinning(&place, engine);
        assert!(!std::fs::read_to_string(format!("/proc/{worker}/environ")).unwrap().contains("SECRET"));
        assert!(Command::new("sh").args(["-c", "kill -9 $0", &worker]).status().unwrap().success());
        assert_eq!(output.lines().next().unwrap().unwrap(), "42");
        assert!(String::from_utf8(repl.wait_with_output().unwrap().stderr).unwrap().contains("worker ended"));
    }

    async fn a_busy_worker_dies_with_its_parent(engine: &str) {
        let place = Place::with(&[]);
        let (mut repl, _, worker) = spinning(&place, engine);
        repl.kill().unwrap();
        repl.wait().unwrap();
        eventually(|| status(&worker).is_none_or(|status| status[0] == "Z").then_some(()));
    }
}
