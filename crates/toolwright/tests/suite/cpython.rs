//! Ordinary Python works in the confined CPython, and what cannot work says what to do instead.

use std::time::Duration;

use toolwright::prelude::*;
use toolwright::python::{Access, CodeMode, Engine, Executor};

use crate::engines::cpython;
use crate::python::{error, logging, on, value};
use crate::support::*;

fn plain() -> Executor {
    logging(&cpython(), &Log::default())
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn the_language_and_its_library_are_there() {
    let python = plain();
    for (code, expected) in [
        ("def f():\n  yield from 'ab'\nmatch list(f()):\n  case [a, *_]: x = a\nx", json!("a")),
        // Source through the host, compiled modules, codecs and data files, none of them imported by the parent.
        ("import difflib\ndifflib.get_close_matches('aple', ['apple', 'pear'])", json!(["apple"])),
        ("import sqlite3\nsqlite3.connect(':memory:').execute('select 6 * 7').fetchone()", json!([42])),
        ("import xml.etree.ElementTree as tree\ntree.fromstring('<a>b</a>').text", json!("b")),
        ("['é'.encode('cp1252').hex(), '\\N{BULLET}']", json!(["e9", "•"])),
        (
            "import datetime, zoneinfo\ndatetime.datetime(2030, 7, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Berlin'))",
            json!("2030-07-01T00:00:00+02:00"),
        ),
        (
            "import dataclasses, pickle\n@dataclasses.dataclass\nclass P: x: int\npickle.loads(pickle.dumps(P(1)))",
            json!({ "x": 1 }),
        ),
        ("import decimal, enum\n[decimal.Decimal('1.10'), enum.Enum('E', {'a': 'first'}).a]", json!(["1.10", "first"])),
        ("import math\ntry: math.missing\nexcept AttributeError: x = 'caught'\nx", json!("caught")),
        ("import asyncio\nasyncio.get_event_loop().run_until_complete(asyncio.gather(act(1)))", json!([1])),
        ("[map(abs, [-1]), (n for n in [2]), {'a': 3}.values()]", json!([[1], [2], [3]])),
        ("import asyncio\nasyncio.run(act(1))", json!(1)),
        ("import atexit\nran = []\natexit.register(ran.append, 1)\nran", json!([1])),
        ("if __name__ == '__main__': exit()\n1", Value::Null),
    ] {
        assert_eq!(value(&python, code).await, expected, "{code}");
    }
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_tool_error_is_its_own_class_and_a_runtime_error() {
    let code = "import traceback
caught = []
for fail in [lambda: pay(1), lambda: exec('raise RuntimeError')]:
    try: fail()
    except RuntimeError as error: caught.append([isinstance(error, ToolError), traceback.format_exc().count('File')])
caught";
    assert_eq!(value(&plain(), code).await, json!([[true, 2], [false, 3]]));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn asyncio_and_thread_pools_work_without_threads() {
    let log = Log::default();
    let python = logging(&cpython(), &log);
    let code = "import asyncio
async def after(seconds, n):
    await asyncio.sleep(seconds)
    return await act(n)
async def main():
    polled = asyncio.create_task(act(1))
    while not polled.done(): await asyncio.sleep(0)
    in_order = await asyncio.gather(after(0.2, 3), after(0, 2), pay(0), return_exceptions=True)
    print(in_order[:2], type(in_order[2]).__name__, await asyncio.to_thread(act, 4), await asyncio.wait_for(act(5), 60))
    asyncio.create_task(act(6)).cancel()
asyncio.run(main())";
    assert_eq!(python.run(&ctx(), code).await.unwrap().stdout(), "[3, 2] ToolError 4 5\n");
    assert_eq!(log.entries(), ["act:1", "act:2", "act:3", "act:4", "act:5"]);

    let pooled = "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor() as pool:\n  r = list(pool.map(act, [7, 8]))\nr";
    assert_eq!(value(&python, pooled).await, json!([7, 8]));
    let left_behind = "import asyncio\nasync def main(): asyncio.create_task(act(9))\nasyncio.run(main())";
    assert!(error(&python, left_behind).await.contains("never run: act()"));
    assert!(error(&python, "import asyncio\nawait asyncio.Event().wait()").await.contains("will never finish"));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn sleeping_is_the_scripts_time_and_its_timers_wait_for_an_approver() {
    let registry = ToolRegistry::new().with_approver(Answers(Approval::Granted, 2_500));
    Log::default().tool(&registry, "pay", Tier::Confirm);
    let python = on(&cpython(), &registry).timeout(Duration::from_secs(5)).system_clock().build_one_shot().unwrap();
    assert_eq!(
        value(&python, "import time\nstart = time.time()\ntime.sleep(0.1)\ntime.time() - start >= 0.1").await,
        true
    );
    assert!(error(&python, "import time\ntime.sleep(6)").await.contains("time limit"));
    assert_eq!(value(&python, "import asyncio\nawait asyncio.wait_for(pay(1), 2)").await, 1);
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn no_two_scripts_share_their_randomness_and_no_clock_is_read_unasked() {
    let python = plain();
    let code =
        "import os, random, uuid\n[random.random(), random.Random().random(), os.urandom(8).hex(), uuid.uuid4()]";
    let (first, second) = (value(&python, code).await, value(&python, code).await);
    assert!((0..4).all(|index| first[index] != second[index]), "{first} {second}");
    assert_eq!(value(&python, "import random\nrandom.seed(1)\nrandom.random()").await, 0.13436424411240122);
    for reading in ["time.time()", "time.perf_counter()", "time.strftime('%Y')", "datetime.datetime.utcnow()"] {
        assert!(error(&python, &format!("import datetime, time\n{reading}")).await.contains("not given the clock"));
    }
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn the_usual_ways_with_files_work_in_a_mount() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.csv"), "\u{feff}a,b\r\n1,\"x\r\ny\"\r\n").unwrap();
    std::fs::write(folder.path().join("helper.py"), "ANSWER = 42").unwrap();
    let python = on(&cpython(), &ToolRegistry::new()).allow_path("/mnt/data", folder.path(), Access::ReadWrite);
    let code = "import csv, glob, json, os, pathlib, shutil, sys, zipfile
os.makedirs('/mnt/data/a/b', exist_ok=True)
os.chdir('/mnt/data')
shutil.copy('in.csv', 'a/b/copy.csv')
with zipfile.ZipFile('a/z.zip', 'w') as archive: archive.writestr('k', 'zipped')
with open('notes', 'w+') as notes:
    notes.write('one two'); notes.seek(0); notes.write('ONE'); notes.seek(0); rewritten = notes.read()
with open('draft', 'w') as draft:
    draft.write('a'); os.rename('draft', 'moved'); draft.write('b')
left_open = open('left.json', 'w')
json.dump([1], left_open)
sys.path.append('/mnt/data')
import helper
found = [
    list(csv.DictReader(open('a/b/copy.csv', newline='', encoding='utf-8-sig'))),
    zipfile.ZipFile('a/z.zip').read('k').decode(), rewritten, helper.ANSWER,
    sorted(glob.glob('/mnt/**/*.csv', recursive=True)), [path.name for path in pathlib.Path('a').rglob('*.zip')],
    pathlib.Path('missing').exists() or os.path.exists(''), open('moved').read(),
]
shutil.rmtree('a')
left_open.write('\\n')
found";
    let expected = json!([
        [{ "a": "1", "b": "x\r\ny" }], "zipped", "ONE two", 42,
        ["/mnt/data/a/b/copy.csv", "/mnt/data/in.csv"], ["z.zip"], false, "ab",
    ]);
    assert_eq!(value(&python.system_clock().build_one_shot().unwrap(), code).await, expected);
    assert_eq!(std::fs::read_to_string(folder.path().join("left.json")).unwrap(), "[1]\n");
    assert!(!folder.path().join("a").exists());
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_refusal_says_what_to_do_instead() {
    let (python, listener) = (plain(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let fetch = format!("import urllib.request\nurllib.request.urlopen('http://{}')", listener.local_addr().unwrap());
    for (code, advice) in [
        (&*fetch, "use the functions that were given"),
        ("import subprocess\nsubprocess.run(['true'])", "do the work in Python"),
        ("import os\nos.system('true')", "do the work in Python"),
        ("import threading\nthreading.Thread(target=print).start()", "asyncio.gather"),
        ("import tempfile\ntempfile.mkstemp()", "io.StringIO"),
        ("import sqlite3\nsqlite3.connect('shop.db')", ":memory:"),
        ("import posix\nposix.listdir('/')", "through open() and pathlib"),
        ("input()", "ask the user"),
        ("import signal\nsignal.alarm(1)", "asyncio.wait_for"),
        ("import time\ntime.tzset()", "zoneinfo"),
        ("import os, sys\nos.fsync(sys.stdout.fileno())", "Leave out `os.fsync`"),
        ("import no_such_package", "use the standard library"),
    ] {
        let message = error(&python, code).await;
        assert!(message.contains(advice) && !message.contains(".py"), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn standard_error_is_kept_apart_and_shown_to_the_model() {
    let front = CodeMode::new(plain()).into_registry().unwrap();
    let code = "import sys\nprint('out')\nprint('careful', file=sys.stderr)\n1";
    let result = front.call(&ctx(), ToolCall::from_value("run_python", json!({ "code": code }))).await;
    assert_eq!(result.text(), "out\n1\nOn stderr:\ncareful\n");
    assert_eq!(
        (result.metadata("stdout"), result.metadata("stderr")),
        (Some(&json!("out\n")), Some(&json!("careful\n")))
    );
}

#[tokio::test]
#[ignore = "needs CPython, with pandas"]
async fn a_preloaded_package_works_and_one_that_is_not_says_so() {
    assert!(error(&plain(), "import numpy").await.contains("only if the host preloads it"));

    let python = on(&cpython().with_preload("pandas"), &echo(json!({}))).system_clock().build_one_shot().unwrap();
    let code = "import io, numpy, pandas
table = pandas.read_csv(io.StringIO('day,n\\n2030-01-01,1\\n2030-01-01,2'), parse_dates=['day'])
totals = table.groupby('day', as_index=False).sum()
[echo(n=totals.n[0])['n'], totals.to_dict('records'), numpy.fft.fft([1, 1]).real, numpy.random.rand()]";
    let (first, second) = (value(&python, code).await, value(&python, code).await);
    assert_eq!(first, json!([3, [{ "day": "2030-01-01T00:00:00", "n": 3 }], [2.0, 0.0], first[3]]));
    assert_ne!(first[3], second[3]);
    assert!(error(&python, "import pandas\npandas.DataFrame()").await.contains("to_dict('records')"));

    let misspelt = on(&cpython().with_preload("pandsa"), &ToolRegistry::new()).build_one_shot().unwrap_err();
    assert!(misspelt.to_string().contains("pandsa cannot be imported"), "{misspelt}");
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn under_auto_the_tools_never_vary_and_a_search_names_the_engine_even_if_it_is_not_cpython() {
    let (mut listings, tools) = (Vec::new(), echo(json!({})));
    for (engine, details) in
        [(cpython(), "run on CPython 3."), (Engine::cpython_at("no-such-python"), "a subset of Python")]
    {
        let front = CodeMode::new(on(&engine.or_monty(), &tools).build_one_shot().unwrap()).into_registry().unwrap();
        listings.push(json!(front.specs()));
        let found = front.execute("search_tools", json!({ "query": "echo" })).await.unwrap();
        assert!(found.as_str().unwrap().contains(details), "{found}");
        assert_eq!(front.execute("run_python", json!({ "code": "echo(n=1)['n']" })).await.unwrap(), "1");
    }
    assert_eq!(listings[0], listings[1]);
}

#[test]
fn a_named_engine_never_falls_back() {
    for (engine, cause) in [
        (Engine::cpython_at("no-such-python"), "there is no no-such-python on the PATH"),
        (Engine::cpython_at("/bin/true"), "did not answer as Python does"),
        (Engine::monty().with_preload("pandas"), "Monty cannot preload"),
    ] {
        let message = on(&engine, &ToolRegistry::new()).build_repl().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_return_leaves_a_with_block_as_it_would_in_a_function() {
    let log = Log::default();
    let code = "from __future__ import annotations
import contextlib, dataclasses
total: int = 0
@dataclasses.dataclass
class Paid: n: int
@contextlib.asynccontextmanager
async def batch():
    global total
    total += 1
    yield
    await act(2)
async with batch():
    return Paid(await act(total))";
    assert_eq!(value(&logging(&cpython(), &log), code).await, json!({ "n": 1 }));
    assert_eq!(log.entries(), ["act:1", "act:2"]);
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_coroutine_that_never_runs_fails_the_script_and_an_unseen_failure_is_reported() {
    let (registry, log) = (ToolRegistry::new(), Log::default());
    log.tool(&registry, "act", Tier::Act);
    let python = on(&cpython(), &registry).build_one_shot().unwrap();
    let start = "import asyncio, warnings\nasync def work(n): await act(n)\n";
    for forgetful in ["asyncio.gather(work(1))", "kept = [work(2)]", "warnings.simplefilter('ignore'); work(3)"] {
        assert!(
            error(&python, &format!("{start}{forgetful}\n0")).await.contains("work() is never awaited"),
            "{forgetful}"
        );
    }
    let mut repl = on(&cpython(), &registry).build_repl().unwrap();
    repl.run(&ctx(), &format!("{start}forgotten = asyncio.gather(work(4), act(5))")).await.unwrap_err();
    repl.run(&ctx(), "await asyncio.sleep(0.01)").await.unwrap();
    assert!(log.entries().is_empty());

    let unseen = format!("{start}task = asyncio.create_task(work('wrong'))\nawait asyncio.wait([task])\n0");
    assert!(python.run(&ctx(), &unseen).await.unwrap().stderr().contains("never retrieved: ToolError"));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn calls_can_be_gathered_beside_tasks_and_kept_beside_none() {
    let python = logging(&cpython(), &Log::default());
    for (code, expected) in [
        ("await gather(gather(act(1), act(2)), gather(act(3), act(4)), act(5))", json!([[1, 2], [3, 4], 5])),
        ("async def work(): return await act(1)\nawait gather(create_task(work()), act(2))", json!([1, 2])),
        ("[await job for job in [None, act(1)] if job != None]", json!([1])),
    ] {
        assert_eq!(value(&python, &format!("from asyncio import create_task, gather\n{code}")).await, expected);
    }
    assert!(error(&python, "job = act(1)\nif job: await job").await.contains("`is not None`"));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_forgotten_await_stops_the_script_before_it_acts_on_the_call() {
    let log = Log::default();
    let python = logging(&cpython(), &log);
    for code in [
        "allowed = act(0)\nif allowed: await act(1)",
        "state = act(0)\nif state != 'blocked': await act(1)",
        "name = act(0)\nawait act(len(f'Dear {name}'))",
        "act(0)\nawait act(1)",
        "async def prepare(): await act(0)\nprepare()\nawait act(1)",
    ] {
        assert!(error(&python, code).await.contains("write `await"), "{code}");
    }
    assert!(log.entries().is_empty());
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn queued_calls_are_made_when_a_script_ends_but_not_once_it_has_cancelled_them() {
    for (ending, expected) in [("pass", json!([0, 1, 2, 3])), ("calls.cancel()\nawait asyncio.sleep(0)", json!([0]))] {
        let log = Log::default();
        let (seen, release) = (log.clone(), std::sync::Arc::new(tokio::sync::Semaphore::new(0)));
        let released = release.clone();
        let python =
            on(&cpython(), &ToolRegistry::new()).max_parallel_calls(1).function_fn("send", "", move |args, _| {
                seen.push(&args[0]);
                let released = released.clone();
                async move { Ok(released.acquire().await.is_ok().into()) }
            });
        let python = python.function_fn("release", "", move |_, _| {
            release.add_permits(1);
            async { Ok(Value::Null) }
        });
        // `to_thread` makes a plain call, which does not wait its turn.
        let code = format!(
            "import asyncio\ncalls = asyncio.gather(*map(send, range(4)))\nawait asyncio.sleep(0.01)\n{ending}\n\
             await asyncio.to_thread(release)"
        );
        value(&python.build_one_shot().unwrap(), &code).await;
        assert_eq!(format!("[{}]", log.entries().join(",")), expected.to_string());
    }
}
