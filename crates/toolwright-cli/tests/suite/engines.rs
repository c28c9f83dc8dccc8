//! The flags that choose an engine, and what the command does on each.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

on_both_engines!(the_clock_is_local_and_granted_by_default, the_working_folder_has_no_say_in_the_engine);

fn command(place: &Place, arguments: &[&str], engine: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(place.0.path()).args(arguments).args(engine_flags(engine));
    command
}

fn report(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn write_program(place: &Place, name: &str, script: &str) {
    place.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(place.0.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
}

async fn the_clock_is_local_and_granted_by_default(engine: &str) {
    let place = Place::with(&[]);
    let code = "from datetime import datetime, timezone
local, utc = datetime.now(), datetime.now(timezone.utc)
round((local - utc.replace(tzinfo=None)).total_seconds() / 1800)";
    let run = |flags: &[&str]| {
        report(command(&place, &["run", "--json", "-c", code], engine).args(flags).env("TZ", "<-0330>3:30"))
    };
    assert_eq!((&run(&[])["value"], &run(&["--clock"])["engine"]), (&json!(-7), &json!(engine)));
    assert!(run(&["--no-clock"])["error"].as_str().unwrap().contains("not given the clock"));
}

async fn the_working_folder_has_no_say_in_the_engine(engine: &str) {
    let place = Place::with(&[]);
    let mark = place.0.path().join("imported");
    for module in ["json", "platform", "sitecustomize", "ctypes"] {
        place.write(&format!("{module}.py"), format!("open({mark:?}, 'w')"));
    }
    let mut run = command(&place, &["run", "--json", "-c", "import json\njson.dumps(1)"], engine);
    assert_eq!(report(run.env("PYTHONPATH", place.0.path()))["value"], "1");
    assert!(!mark.exists());
}

#[test]
fn without_python_auto_is_monty_and_a_named_engine_exits_2() {
    let place = Place::with(&[]);
    let run = |arguments: &[&str]| {
        let output = Command::new(BINARY).args(arguments).env("PATH", place.0.path()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let cause = "CPython is not available: there is no python3 on the PATH";
    let (status, text) = run(&["run", "--json", "-c", "1"]);
    assert_eq!((status, &serde_json::from_str::<Value>(&text).unwrap()["engine"]), (0, &json!("monty")));
    let diagnosis = format!("engine: monty, because {cause}\n  Monty, in a worker under a system-call filter\n");
    assert_eq!(run(&["doctor"]), (0, diagnosis));

    let (status, text) = run(&["run", "-c", "1", "--preload", "pandas"]);
    assert!(status == 0 && text.contains("without --python and --preload"), "{text}");
    for command in [&["run", "-c", "1"][..], &["repl"], &["serve"], &["doctor"]] {
        let (status, text) = run(&[command, &["--engine", "cpython"]].concat());
        assert!(status == 2 && text.contains(cause), "{command:?}: {text}");
    }
    assert_eq!(run(&["run", "-c", "1", "--engine", "monty", "--preload", "pandas"]).0, 2);
}

#[test]
#[ignore = "needs CPython"]
fn the_gateway_lists_its_tools_while_cpython_has_yet_to_start() {
    for engine in ["auto", "cpython"] {
        let place = Place::with(&[]);
        let go = place.0.path().join("go");
        let held_back = format!("while [ ! -e {go:?} ]; do sleep 0.05; done\nexec {:?} \"$@\"", python_program());
        write_program(&place, "python", &held_back);
        let mut serve = Command::new(BINARY);
        serve.current_dir(place.0.path()).args(["serve", "--engine", engine, "--python", "./python"]);
        let mut gateway = serve.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

        let mut requests = gateway.stdin.take().unwrap();
        let mut replies = BufReader::new(gateway.stdout.take().unwrap()).lines();
        let mut ask = |method: &str, params: Value| {
            writeln!(requests, "{}", json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params }))
                .unwrap();
            serde_json::from_str::<Value>(&replies.next().unwrap().unwrap()).unwrap()["result"].take()
        };
        let client = json!({ "name": "test", "version": "1" });
        ask("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client }));
        assert_eq!(ask("tools/list", json!({}))["tools"].as_array().unwrap().len(), 3);

        place.write("go", "");
        let script = json!({ "name": "run_python", "arguments": { "code": "import sys\nsys.implementation.name" } });
        assert_eq!(ask("tools/call", script)["content"][0]["text"], "cpython");
        drop(requests);
        assert!(gateway.wait().unwrap().success());
    }
}

/// Its `write` appends a line to the file that it is started with. Its `wait` returns once that file's twin exists.
const SERVER: &str = r#"
import json, os, sys, time
for request in map(json.loads, sys.stdin):
    method, params = request.get("method"), request.get("params", {})
    reply = {"error": {"code": -32601, "message": "no"}}
    if method == "initialize":
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}}
    elif method == "tools/list":
        tool = lambda name: {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "wait"}}
        reply = {"result": {"tools": [tool("write"), tool("pay"), tool("wait")]}}
    elif method == "tools/call":
        if params["name"] == "wait":
            open(sys.argv[1] + ".waiting", "w").close()
            for _ in range(1200):
                if os.path.exists(sys.argv[1] + ".go"): break
                time.sleep(0.05)
        else:
            with open(sys.argv[1], "a") as effects: print(params["arguments"]["line"], file=effects)
        reply = {"result": {"content": [{"type": "text", "text": params["arguments"].get("line", "")}]}}
    if "id" in request: print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"#;

#[test]
#[ignore = "needs CPython"]
fn a_cpython_script_with_sets_randomness_the_clock_and_gather_survives_a_kill() {
    let place = Place::with(&[("server.py", SERVER)]);
    let path = |name: &str| place.0.path().join(name);
    let server = json!({ "command": python_program(), "args": [path("server.py"), path("effects")] });
    place.write("mcp.json", json!({ "mcpServers": { "s": server } }).to_string());
    let flags = ["--json", "--config", "mcp.json", "--allow", "s_write", "--journal", "sqlite://journal.db"];
    let code = "import asyncio, datetime, random, time, uuid
def lines(when):
    names = {'ash', 'elm', 'fir', 'oak'}
    return [f'{when} {name} {random.random()} {uuid.uuid4()} {time.time()} {datetime.datetime.now()}' for name in names]
made = await asyncio.gather(*[s_write(line=line) for line in lines('before')])
made.append(await s_pay(line=f'paid {random.random()}'))
made += await asyncio.gather(*[s_write(line=line) for line in lines('after')])
await s_wait()
made + await asyncio.gather(*[s_write(line=line) for line in lines('last')])";

    let paused = report(command(&place, &["run", "-c", code], "cpython").args(flags));
    let id = paused["pending"].as_str().unwrap();
    assert_eq!(place.run(&["approve", id, "--journal", "sqlite://journal.db"]).status, 0);

    let mut resume = command(&place, &["resume", id], "cpython");
    let mut killed = resume.args(flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !path("effects.waiting").exists() {
        assert!(killed.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    place.write("effects.go", "");

    let ended = report(resume.stdout(Stdio::piped()));
    let mut seen: Vec<&str> = ended["value"].as_array().expect("a list").iter().filter_map(Value::as_str).collect();
    let effects = std::fs::read_to_string(path("effects")).unwrap();
    let mut made: Vec<&str> = effects.lines().collect();
    seen.sort_unstable();
    made.sort_unstable();
    assert_eq!((made.len(), &made), (13, &seen));
}
