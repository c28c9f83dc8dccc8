//! What scripts can do on every engine. Monty runs in process, so the limits that need its worker are
//! tested with the `toolwright` binary.

use std::time::Duration;

use toolwright::prelude::*;
use toolwright::python::{Access, CodeMode, Engine, Executor, ExecutorBuilder, HostFunctionError, stubs};
use toolwright::{Media, Part};

use crate::engines::on_both_engines;
use crate::support::*;

on_both_engines!(
    a_host_functions_failure_can_be_caught,
    tools_take_the_whole_path_and_failed_scripts_tell_what_they_did,
    names_get_python_spellings_and_bind_in_the_order_of_required,
    values_convert_exactly_or_raise,
    gather_overlaps_up_to_its_bound,
    a_forgotten_await_is_named_and_runs_nothing,
    nothing_is_granted_by_default_and_grants_have_no_way_out,
    limits_cannot_be_caught,
    binary_data_within_the_limit_on_values_can_be_written,
    waiting_for_an_approver_is_not_the_scripts_time,
    cancelling_stops_the_script_and_its_calls,
    a_repl_keeps_state_across_styles_and_errors_and_one_shots_keep_none,
    code_mode_finds_calls_and_scripts_tools_that_come_later,
    a_generator_makes_only_the_calls_that_are_needed,
    a_script_may_return_and_its_traceback_has_only_its_own_frames,
    a_servers_text_is_parsed_and_its_blocks_of_json_are_a_list,
    media_that_a_script_returns_comes_out_as_media,
    the_folders_above_a_mount_hold_only_the_way_to_it,
);

pub(crate) fn builder(registry: &ToolRegistry) -> ExecutorBuilder {
    ExecutorBuilder::new().tools(registry.clone()).in_process()
}

pub(crate) fn on(engine: &Engine, registry: &ToolRegistry) -> ExecutorBuilder {
    builder(registry).engine(engine.clone())
}

pub(crate) fn logging(engine: &Engine, log: &Log) -> Executor {
    let registry = echo(json!({ "type": "object" }));
    log.tool(&registry, "act", Tier::Act);
    log.tool(&registry, "pay", Tier::Confirm);
    on(engine, &registry).build_one_shot().unwrap()
}

pub(crate) async fn value(python: &Executor, code: &str) -> Value {
    python.run(&ctx(), code).await.unwrap_or_else(|error| panic!("{code}\n{error}")).value().clone()
}

pub(crate) async fn error(python: &Executor, code: &str) -> String {
    python.run(&ctx(), code).await.expect_err(code).to_string()
}

#[test]
fn building_fails_without_a_worker_or_with_an_unfit_name() {
    let message = ExecutorBuilder::new().build_one_shot().unwrap_err().to_string();
    assert!(["worker_entry", "worker_path", "in_process"].iter().all(|remedy| message.contains(remedy)));
    for name in ["get-item", "class", "", "echo", "ToolError", "twice"] {
        let nothing = |_, _| async { Ok(Value::Null) };
        assert!(
            builder(&echo(json!({})))
                .function_fn("twice", "", nothing)
                .function_fn(name, "", nothing)
                .build_repl()
                .is_err(),
            "{name}"
        );
    }
}

async fn a_host_functions_failure_can_be_caught(engine: Engine) {
    let python = (on(&engine, &ToolRegistry::new()).function_timeout(Duration::from_millis(50)))
        .function_fn("errs", "", |_, _| async { Err(HostFunctionError::new("no")) })
        .function_fn("panics", "", |_, _| async { panic!("boom") })
        .function_fn("hangs", "", |_, _| std::future::pending());
    let code =
        "seen = []\nfor f in [errs, panics, hangs]:\n  try: f()\n  except Exception as e: seen.append(str(e))\nseen";
    assert_eq!(
        value(&python.build_one_shot().unwrap(), code).await,
        json!(["no", "panics panicked: boom", "hangs timed out after 50ms"])
    );
}

async fn tools_take_the_whole_path_and_failed_scripts_tell_what_they_did(engine: Engine) {
    let log = Log::default();
    let python = logging(&engine, &log);
    let failed = python.run(&ctx(), "print('so far')\nact('1')\npay(2)").await.unwrap_err();
    assert!(
        failed.to_string().contains("line 3") && failed.to_string().contains("ToolError: `pay` needs approval"),
        "{failed}"
    );
    let calls: Vec<_> = failed.calls().iter().map(|call| (call.name(), call.error_kind())).collect();
    assert_eq!((failed.stdout(), calls), ("so far\n", vec![("act", None), ("pay", Some(ErrorKind::ApprovalRequired))]));
    assert_eq!(log.entries(), ["act:1"]);
    assert!(error(&python, "atc(1)").await.contains("Did you mean `act`?"));
}

async fn names_get_python_spellings_and_bind_in_the_order_of_required(engine: Engine) {
    let registry = ToolRegistry::new();
    let schema = json!({ "type": "object", "properties": { "to": {}, "from": {}, "page-size": {} }, "required": ["to", "from"] });
    for name in ["get-item", "get_item", "sum"] {
        registry
            .register_fn(name, ToolSpec::new(name, "Ends in \"\"\" and \\", schema.clone()), move |args| {
                Ok(json!([name, args]))
            })
            .unwrap();
    }
    let (python, stubs) = (on(&engine, &registry).build_one_shot().unwrap(), stubs(&registry));
    assert!(
        stubs.contains("def sum_(to: Any, from_: Any, *, page_size: Any = ...) -> Any:")
            && stubs.contains(r#"Ends in \"\"\" and \\"#),
        "{stubs}"
    );
    let suffixed = &stubs[stubs.find("get_item_").unwrap()..][..15];
    let results = value(&python, &format!("[get_item(1, 2)[0], {suffixed}(1, from_=2, page_size=sum([1, 2]))]")).await;
    assert_eq!(results, json!(["get_item", ["get-item", { "to": 1, "from": 2, "page-size": 3 }]]));
    assert!(
        error(&python, "get_item(1, 2, 3)").await.contains("by keyword")
            && error(&python, "get_item(1, 2, to=3)").await.contains("multiple")
    );
}

async fn values_convert_exactly_or_raise(engine: Engine) {
    let python = logging(&engine, &Log::default());
    let code = "import datetime, dataclasses\n@dataclasses.dataclass\nclass P:\n  x: int\necho(v=[2**64 - 1, (1, 2), {3}, datetime.date(2030, 1, 31), P(1), {1: 0.1, None: 0}])['v']";
    assert_eq!(
        value(&python, code).await,
        json!([u64::MAX, [1, 2], [3], "2030-01-31", { "x": 1 }, { "1": 0.1, "null": 0 }])
    );
    for unfit in ["2**64", "float('nan')", "b'x'", "{1: 1, '1': 2}", "{(1, 2): 3}", "range(3)", "len"] {
        assert!(error(&python, &format!("echo(v={unfit})")).await.contains("cannot leave the script"), "{unfit}");
    }
    assert!(error(&python, "x = []\nx.append(x)\nx").await.contains("contains itself"));
    assert!(error(&python, "x = []\nfor _ in range(2000): x = [x]\nx").await.contains("depth limit"));
    let inputs = serde_json::from_value(json!({ "big": u64::MAX })).unwrap();
    assert_eq!(python.run_with_inputs(&ctx(), "big - 1", inputs).await.unwrap().value(), u64::MAX - 1);
}

async fn gather_overlaps_up_to_its_bound(engine: Engine) {
    let (barrier, log) = (std::sync::Arc::new(tokio::sync::Barrier::new(3)), Log::default());
    let seen = log.clone();
    let python = on(&engine, &ToolRegistry::new()).max_parallel_calls(3).function_fn("meet", "", move |mut args, _| {
        let (barrier, log) = (barrier.clone(), seen.clone());
        async move {
            log.push("+");
            barrier.wait().await;
            log.push("-");
            Ok(args.remove(0))
        }
    });
    assert_eq!(
        value(&python.build_one_shot().unwrap(), "import asyncio\nawait asyncio.gather(*[meet(n) for n in range(6)])")
            .await,
        json!([0, 1, 2, 3, 4, 5])
    );
    assert!(!log.entries().concat().starts_with("++++"));
}

async fn a_forgotten_await_is_named_and_runs_nothing(engine: Engine) {
    let log = Log::default();
    let python = logging(&engine, &log);
    for code in [
        "act(1)\nawait echo()",
        "await echo()\nact(1) + 1",
        "await echo(v=act(1))",
        "async def main():\n  await act(1)\nmain()\n1",
    ] {
        assert!(error(&python, code).await.contains("await"), "{code}");
    }
    assert!(log.entries().is_empty());
    assert_eq!(value(&python, "act(len('await'))  # await").await, 5);
}

async fn nothing_is_granted_by_default_and_grants_have_no_way_out(engine: Engine) {
    let bare = logging(&engine, &Log::default());
    assert!(
        error(&bare, "open('/in/a')").await.contains("PermissionError")
            && error(&bare, "import datetime\ndatetime.date.today()").await.contains("clock")
    );
    assert_eq!(value(&bare, "import os\n[os.getenv('PATH'), len(os.environ)]").await, json!([null, 0]));

    let root = tempfile::tempdir().unwrap();
    let (input, output) = (root.path().join("in"), root.path().join("out"));
    [&input, &output].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    [root.path().join("secret"), input.join("a")].into_iter().for_each(|file| std::fs::write(file, "text").unwrap());
    #[cfg(unix)]
    std::os::unix::fs::symlink("../secret", output.join("link")).unwrap();
    let granted = on(&engine, &ToolRegistry::new()).allow_path("/in", input, Access::ReadOnly).allow_path(
        "/out",
        &output,
        Access::ReadWrite,
    );
    let python = granted.environ_var("TOKEN", "hunter2").system_clock().build_one_shot().unwrap();
    let code = "import os, datetime\nwith open('/out/b', 'w') as f:\n  f.write(open('/in/a').read())\n  f.write(os.environ['TOKEN'])\n[os.listdir('/out'), datetime.date.today().year > 2000]";
    assert_eq!(value(&python, code).await, json!([["b", "link"], true]));
    assert_eq!(std::fs::read_to_string(output.join("b")).unwrap(), "texthunter2");
    #[cfg(unix)]
    for code in [
        "open('/in/a', 'w')",
        "open('/in/../secret')",
        "open('/out/link').read()",
        "open('/out/link', 'w')",
        "open('/input/a')",
        "import os\nos.rename('/in/a', '/out/a')",
    ] {
        assert!(error(&python, code).await.contains("PermissionError"), "{code}");
    }
    let prompt = python.prompt_snippet();
    assert!(prompt.contains("/in (read-only)") && prompt.contains("TOKEN") && !prompt.contains("hunter2"));
}

async fn limits_cannot_be_caught(engine: Engine) {
    let limited =
        on(&engine, &echo(json!({}))).max_host_calls(3).max_output_bytes(10).max_source_bytes(100).max_value_bytes(50);
    let python = limited.timeout(Duration::from_millis(200)).build_one_shot().unwrap();
    for (statement, limit) in [
        ("echo()", "3 host calls"),
        ("print('again')", "10 printed bytes"),
        ("pass", "time limit"),
        (&"x".repeat(100), "100 bytes"),
    ] {
        assert!(
            error(&python, &format!("while True:\n  try: {statement}\n  except BaseException: pass"))
                .await
                .contains(limit),
            "{limit}"
        );
    }
    assert!(error(&python, "'x' * 60").await.contains("50 bytes"));
}

async fn binary_data_within_the_limit_on_values_can_be_written(engine: Engine) {
    let folder = tempfile::tempdir().unwrap();
    let builder = on(&engine, &ToolRegistry::new()).allow_path("/out", folder.path(), Access::ReadWrite);
    let python = builder.max_value_bytes(1_000).build_one_shot().unwrap();
    python.run(&ctx(), "from pathlib import Path\nPath('/out/a').write_bytes(b'x' * 900)").await.unwrap();
    assert_eq!(std::fs::read(folder.path().join("a")).unwrap().len(), 900);
}

async fn waiting_for_an_approver_is_not_the_scripts_time(engine: Engine) {
    let registry = ToolRegistry::new().with_approver(Answers(Approval::Granted, 1_500));
    Log::default().tool(&registry, "pay", Tier::Confirm);
    assert_eq!(
        value(&on(&engine, &registry).timeout(Duration::from_millis(500)).build_one_shot().unwrap(), "pay(4)").await,
        4
    );
}

async fn cancelling_stops_the_script_and_its_calls(engine: Engine) {
    let (registry, seen) = (ToolRegistry::new(), std::sync::Arc::new(std::sync::OnceLock::new()));
    let started = seen.clone();
    add(&registry, spec("hang"), move |ctx, _| {
        started.get_or_init(|| ctx);
        std::future::pending()
    });
    let (python, caller) = (on(&engine, &registry).build_one_shot().unwrap(), ctx());
    let cancel = async {
        eventually(|| seen.get().is_some()).await;
        caller.cancel();
    };
    let error = tokio::join!(python.run(&caller, "hang()"), cancel).0.unwrap_err();
    assert_eq!((error.kind(), error.calls()[0].error_kind()), (ErrorKind::Cancelled, Some(ErrorKind::Cancelled)));
    assert!(seen.get().unwrap().is_cancelled());
}

async fn a_repl_keeps_state_across_styles_and_errors_and_one_shots_keep_none(engine: Engine) {
    let mut repl = on(&engine, &echo(json!({}))).build_repl().unwrap();
    repl.run(&ctx(), "def twice(n): return echo(n=n)['n'] * 2\nx = twice(1)").await.unwrap();
    repl.run(&ctx(), "x += (await echo(n=3))['n']\n1 / 0").await.unwrap_err();
    assert_eq!(repl.run(&ctx(), "twice(x)").await.unwrap().value(), 10);

    let python = logging(&engine, &Log::default());
    value(&python, "x = 1").await;
    assert!(error(&python, "x").await.contains("NameError"));
}

async fn code_mode_finds_calls_and_scripts_tools_that_come_later(engine: Engine) {
    let behind = ToolRegistry::new();
    let front =
        CodeMode::new(on(&engine, &behind).build_one_shot().unwrap()).with_sources(["shop"]).into_registry().unwrap();
    behind
        .register_fn("shop.price", ToolSpec::new("shop.price", "What it costs", object(json!({ "in": {} }))), |_| {
            Ok(json!("[1]"))
        })
        .unwrap();
    assert!(front.specs().iter().all(|spec| spec.description().contains("shop")));
    assert!(
        front
            .execute("search_tools", json!({ "query": "cost" }))
            .await
            .unwrap()
            .as_str()
            .unwrap()
            .starts_with("def shop_price(*, in_")
    );
    assert_eq!(
        front.execute("call_tool", json!({ "name": "shop_price", "arguments": { "in_": 1 } })).await.unwrap(),
        "[1]"
    );
    assert_eq!(front.execute("run_python", json!({ "code": "print('a')\nlen(shop_price())" })).await.unwrap(), "a\n3");
}

async fn a_generator_makes_only_the_calls_that_are_needed(engine: Engine) {
    let log = Log::default();
    let code = "[any(act(n) for n in [0, 1, 2]), all(act(n) for n in [3, 0, 4]), next(act(n) for n in [5, 6])]";
    assert_eq!(value(&logging(&engine, &log), code).await, json!([true, false, 5]));
    assert_eq!(log.entries(), ["act:0", "act:1", "act:3", "act:0", "act:5"]);
}

async fn a_script_may_return_and_its_traceback_has_only_its_own_frames(engine: Engine) {
    let python = logging(&engine, &Log::default());
    assert_eq!(value(&python, "for n in range(9):\n  try:\n    if n == 2: return n\n  except: pass\n7").await, 2);
    let traceback = error(&python, "def settle():\n    pay(1)\n\nsettle()").await;
    let frames = "Traceback (most recent call last):
  File \"<script>\", line 4, in <module>
    settle()
  File \"<script>\", line 2, in settle
    pay(1)
ToolError: ";
    assert!(traceback.starts_with(frames), "{traceback}");
}

async fn a_servers_text_is_parsed_and_its_blocks_of_json_are_a_list(engine: Engine) {
    let registry = ToolRegistry::new();
    add(&registry, spec("blocks"), |_, args| async move { Ok(text_blocks(&args["texts"])) });
    let python = on(&engine, &registry).build_one_shot().unwrap();
    for (texts, expected) in [
        (json!(["{\"n\": 1}"]), json!({ "n": 1 })),
        (json!(["{\n\"n\": 1}", "[2]"]), json!([{ "n": 1 }, [2]])),
        (json!(["{\"n\": 1}", "and so on"]), json!("{\"n\": 1}\nand so on")),
        (json!(["1", "2"]), json!("1\n2")),
    ] {
        assert_eq!(value(&python, &format!("blocks(texts={texts})")).await, expected);
    }
}

async fn media_that_a_script_returns_comes_out_as_media(engine: Engine) {
    let media = [Part::Image(Media::new("image/png", vec![7; 3 << 20])), Part::Audio(Media::new("audio/wav", "wav"))];
    let registry = ToolRegistry::new();
    let recording = ToolResult::from(media[0].clone()).with_part(media[1].clone());
    add(&registry, spec("record"), move |_, _| std::future::ready(Ok(recording.clone())));
    let front = CodeMode::new(on(&engine, &registry).build_one_shot().unwrap()).into_registry().unwrap();

    let code = "print('taken')\n{'page': 3, 'media': record()}";
    let result = front.call(&ctx(), ToolCall::from_value("run_python", json!({ "code": code }))).await;
    let text = result.text();
    assert!(text.len() < 500 && text.starts_with("taken") && text.contains(r#""page":3"#), "{text:.500}");
    assert!(result.parts()[1..] == media);
}

async fn the_folders_above_a_mount_hold_only_the_way_to_it(engine: Engine) {
    let folder = tempfile::tempdir().unwrap();
    let python = on(&engine, &ToolRegistry::new()).allow_path("/mnt/data", folder.path(), Access::ReadWrite);
    let python = python.build_one_shot().unwrap();
    let code = "import os, pathlib\n[os.listdir('/'), os.listdir('/mnt'), pathlib.Path('/mnt').is_dir()]";
    assert_eq!(value(&python, code).await, json!([["mnt"], ["data"], true]));
    assert!(error(&python, "open('/mnt/beside', 'w')").await.contains("given only /mnt/data"));
}

/// A result as it comes from an MCP server, with a block for each text.
pub(crate) fn text_blocks(texts: &Value) -> ToolResult {
    let parts: Vec<Value> = texts.as_array().unwrap().iter().map(|text| json!({ "text": text })).collect();
    serde_json::from_value(json!({ "parts": parts, "details": { "imported": true } })).unwrap()
}
