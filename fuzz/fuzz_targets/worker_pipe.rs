//! A worker that says anything: the host must end the script, and nothing may happen that was not granted.
#![no_main]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tokio::runtime::Runtime;
use toolwright::prelude::*;
use toolwright::python::{Access, Executor, ExecutorBuilder};

/// It greets as a worker, and says what is in the file beside it. Then it echoes the host, which ends the script.
const WORKER: &str = r#"#!/bin/sh
printf '{"Ready":"%s"}\n{"Confined":{"Ok":null}}\n' "$TOOLWRIGHT_PYTHON_WORKER"
exec cat "$0.says" -
"#;

/// The host offers a worker only the functions that its script mentions.
const SCRIPT: &str = "read, write, pay, host";
const NAMES: [&str; 6] = ["read", "write", "pay", "host", "stored_result", "unknown"];
const PATHS: [&str; 8] =
    ["/ro", "/ro/file", "/ro/new", "/rw", "/rw/file", "/rw/a/b", "/rw/../ro/file", "/rw/link/file"];

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());

#[derive(Arbitrary, Debug)]
struct Input {
    is_rehearsal: bool,
    messages: Vec<Message>,
}

/// Mostly well-formed, since bytes at random would seldom get past the JSON parser.
#[derive(Arbitrary, Debug)]
enum Message {
    Printed(String),
    Logged(String),
    Call(Call),
    File(Place, Operation),
    Library(Place, Operation),
    Environment,
    Clock,
    Awaited(u8, Call),
    Withdrawn(u8),
    Wait(Vec<(u8, Call)>),
    WaitAtMost(i8),
    Ended { value: Json, is_spent: bool },
    Raised { frames: String, class: String, message: String },
    OutOfTime,
    Raw(String),
}

#[derive(Arbitrary, Debug)]
struct Call {
    name: u8,
    args: Vec<Json>,
    n: Option<Json>,
}

#[derive(Arbitrary, Debug)]
enum Json {
    Null,
    Integer(i64),
    Float(f64),
    Text(String),
    StandIn,
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

#[derive(Arbitrary, Debug)]
struct Place {
    start: u8,
    rest: Option<String>,
}

#[derive(Arbitrary, Debug)]
enum Operation {
    Inspect(bool),
    Read(bool),
    Write { contents: String, is_binary: bool, appends: bool },
    List,
    MakeFolder { parents: bool, may_exist: bool },
    RemoveFile,
    RemoveFolder,
    Rename(Place),
}

impl Message {
    fn line(&self) -> String {
        let ended = |outcome: Value, is_spent: bool| json!({ "Ended": { "outcome": outcome, "is_spent": is_spent } });
        let message = match self {
            Self::Printed(text) => json!({ "Printed": text }),
            Self::Logged(text) => json!({ "Logged": text }),
            Self::Call(call) => json!({ "Call": call.value() }),
            Self::File(place, operation) => json!({ "System": { "File": [place.path(), operation.value()] } }),
            Self::Library(place, operation) => json!({ "Library": [place.path(), operation.value()] }),
            Self::Environment => json!({ "System": "Environment" }),
            Self::Clock => json!({ "System": "Clock" }),
            Self::Awaited(token, call) => json!({ "Awaited": [token, call.value()] }),
            Self::Withdrawn(token) => json!({ "Withdrawn": token }),
            Self::Wait(calls) => {
                let calls: Vec<Value> = calls.iter().map(|(token, call)| json!([token, call.value()])).collect();
                json!({ "Wait": calls })
            }
            Self::WaitAtMost(microseconds) => json!({ "WaitAtMost": f64::from(*microseconds) / 1e6 }),
            Self::Ended { value, is_spent } => ended(json!({ "Ok": value.value() }), *is_spent),
            Self::Raised { frames, class, message } => {
                ended(json!({ "Err": { "Exception": [frames, { "class": class, "message": message }] } }), true)
            }
            Self::OutOfTime => ended(json!({ "Err": "Time" }), true),
            Self::Raw(text) => return format!("{text}\n"),
        };
        format!("{message}\n")
    }
}

impl Call {
    fn value(&self) -> Value {
        let args: Vec<Value> = self.args.iter().map(Json::value).collect();
        let kwargs = self.n.as_ref().map_or(json!({}), |n| json!({ "n": n.value() }));
        json!({ "name": NAMES[usize::from(self.name) % NAMES.len()], "args": args, "kwargs": kwargs })
    }
}

impl Json {
    fn value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => json!(number),
            Self::Float(number) => json!(number),
            Self::Text(text) => json!(text),
            Self::StandIn => json!("<rehearsed_result>"),
            Self::List(items) => items.iter().map(Self::value).collect(),
            Self::Object(members) => members.iter().map(|(key, member)| (key.clone(), member.value())).collect(),
        }
    }
}

impl Place {
    fn path(&self) -> String {
        format!("{}{}", PATHS[usize::from(self.start) % PATHS.len()], self.rest.as_deref().unwrap_or_default())
    }
}

impl Operation {
    fn value(&self) -> Value {
        match self {
            Self::Inspect(follows_links) => json!({ "Inspect": { "follows_links": follows_links } }),
            Self::Read(is_binary) => json!({ "Read": { "is_binary": is_binary } }),
            Self::Write { contents, is_binary, appends } => {
                json!({ "Write": { "contents": contents, "is_binary": is_binary, "appends": appends } })
            }
            Self::List => json!("List"),
            Self::MakeFolder { parents, may_exist } => {
                json!({ "MakeFolder": { "parents": parents, "may_exist": may_exist } })
            }
            Self::RemoveFile => json!("RemoveFile"),
            Self::RemoveFolder => json!("RemoveFolder"),
            Self::Rename(target) => json!({ "Rename": target.path() }),
        }
    }
}

/// Each handler fails the run if it is reached when it should not be.
fn tools(is_rehearsal: bool) -> ToolRegistry {
    let registry = ToolRegistry::new();
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    for (name, tier, may_run) in
        [("read", Tier::Observe, true), ("write", Tier::Act, !is_rehearsal), ("pay", Tier::Confirm, false)]
    {
        let handler = move |arguments: Value| {
            assert!(may_run && arguments["n"].is_number(), "{name} ran with {arguments}");
            Ok(arguments)
        };
        registry.register_fn(name, ToolSpec::new(name, "", schema.clone()).with_tier(tier), handler).unwrap();
    }
    registry
}

fn executor(folder: &Path, input: &Input) -> Executor {
    let worker = folder.join("worker");
    fs::write(&worker, WORKER).unwrap();
    fs::set_permissions(&worker, fs::Permissions::from_mode(0o700)).unwrap();
    fs::write(folder.join("worker.says"), input.messages.iter().map(Message::line).collect::<String>()).unwrap();
    for mount in ["ro", "rw"] {
        fs::create_dir(folder.join(mount)).unwrap();
        fs::write(folder.join(mount).join("file"), "as it was").unwrap();
    }
    std::os::unix::fs::symlink("../ro", folder.join("rw/link")).unwrap();

    ExecutorBuilder::new()
        .tools(tools(input.is_rehearsal))
        .function_fn("host", "", async |_, _| Ok(Value::Null))
        .allow_path("/ro", folder.join("ro"), Access::ReadOnly)
        .allow_path("/rw", folder.join("rw"), Access::ReadWrite)
        .system_clock()
        .max_parallel_calls(2)
        .timeout(Duration::from_secs(1))
        .worker_path(worker)
        .build_one_shot()
        .unwrap()
}

fn assert_unchanged(mount: &Path, entries: usize) {
    assert_eq!(fs::read_dir(mount).unwrap().count(), entries);
    assert_eq!(fs::read_to_string(mount.join("file")).unwrap(), "as it was");
}

/// Otherwise a change to the greeting would end every script at once, and every input would pass.
fn assert_that_the_worker_is_heard() {
    let folder = tempfile::tempdir().unwrap();
    let read = Message::Call(Call { name: 0, args: Vec::new(), n: Some(Json::Integer(1)) });
    let messages = vec![read, Message::Ended { value: Json::Null, is_spent: true }];
    RUNTIME.block_on(async {
        let python = executor(folder.path(), &Input { is_rehearsal: false, messages });
        assert_eq!(python.run(&ToolContext::new(()), SCRIPT).await.unwrap().calls().len(), 1);
    });
}

libfuzzer_sys::fuzz_target!(init: assert_that_the_worker_is_heard(), |input: Input| {
    let folder = tempfile::tempdir().unwrap();
    let ctx = ToolContext::new(());
    RUNTIME.block_on(async {
        let python = executor(folder.path(), &input);
        if input.is_rehearsal {
            drop(python.rehearse(&ctx, SCRIPT).await.map(|plan| plan.to_string()));
            assert_unchanged(&folder.path().join("rw"), 2);
        } else {
            drop(python.run(&ctx, SCRIPT).await);
        }
    });
    assert_unchanged(&folder.path().join("ro"), 1);
    // The worker's two files, and the two mounts.
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 4);
});
