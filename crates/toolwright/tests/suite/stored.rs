//! Stored bytes are a format. These tests pin each stored type and the input of each digest.
//!
//! If one fails, a journal or a run that an earlier release wrote may no longer resume. Add a format; do not edit
//! the expected value.

use sha2::{Digest, Sha256};
use sqlx::Connection;
use toolwright::journal::State;
use toolwright::prelude::*;
use toolwright::python::{Access, CodeMode};
use toolwright::{Effect, Media, Part, Resource};

use crate::engines::cpython;
use crate::journal::{Database, desk, queue};
use crate::journal_scripts::{front, script};
use crate::python::builder;
use crate::support::*;

const PAY_SCHEMA: &str = r#"{"properties":{"n":{"type":"integer"}},"required":["n"],"type":"object"}"#;
const SCRIPT_SCHEMA: &str =
    r#"{"additionalProperties":false,"properties":{"code":{"type":"string"}},"required":["code"],"type":"object"}"#;

/// The first 128 bits of the SHA-256 of the text, in hexadecimal.
fn digest(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

struct Row {
    state: String,
    open_key: Option<String>,
    script_id: Option<String>,
    body: Value,
}

async fn row(database: &Database, id: &str) -> Row {
    let mut connection = sqlx::SqliteConnection::connect(&database.url).await.unwrap();
    let query = sqlx::query_as("SELECT state, open_key, script_id, body FROM toolwright_calls WHERE id = $1");
    let (state, open_key, script_id, body): (_, _, _, String) =
        query.bind(id).fetch_one(&mut connection).await.unwrap();
    Row { state, open_key, script_id, body: serde_json::from_str(&body).unwrap() }
}

async fn steps(database: &Database) -> Vec<Value> {
    let mut connection = sqlx::SqliteConnection::connect(&database.url).await.unwrap();
    let query = sqlx::query_scalar("SELECT body FROM toolwright_steps ORDER BY number");
    let bodies: Vec<String> = query.fetch_all(&mut connection).await.unwrap();
    bodies.iter().map(|body| serde_json::from_str(body).unwrap()).collect()
}

#[test]
fn results_keep_their_stored_form() {
    let media = Media::new("image/png", b"png");
    let resource = Resource::new("file:///a").with_mime_type("text/plain").with_text("a");
    let many_parts = ToolResult::default()
        .with_part(Part::Image(media.clone()))
        .with_part(Part::Audio(media))
        .with_part(Part::Resource(resource));
    let stored_media = json!({ "mime_type": "image/png", "base64": "cG5n" });
    let stored_resource = json!({ "uri": "file:///a", "mime_type": "text/plain", "text": "a", "base64": null });
    let cases = [
        (ToolResult::success("done"), json!({ "parts": [{ "text": "done" }] })),
        (ToolResult::json(&[1]).unwrap(), json!({ "parts": [{ "json": "[1]" }] })),
        (
            many_parts,
            json!({ "parts": [{ "image": stored_media }, { "audio": stored_media }, { "resource": stored_resource }] }),
        ),
        (
            ToolResult::error("no").with_metadata("key", 1),
            json!({ "parts": [], "details": { "error": { "kind": "failed", "message": "no" }, "metadata": { "key": 1 } } }),
        ),
    ];
    for (result, stored) in cases {
        assert_eq!(json!(result), stored);
        assert_eq!(serde_json::from_value::<ToolResult>(stored).unwrap().text(), result.text());
    }
}

#[test]
fn every_detail_of_a_stored_result_is_read_and_written_back() {
    let error = json!({
        "kind": "approval_required",
        "message": "wait",
        "problems": [{ "path": "/n", "message": "too big" }],
        "pending_id": "abc",
    });
    let failure = json!({ "parts": [], "details": { "error": error, "mends": [{ "path": "/n", "kind": "stringified-number" }] } });
    let result: ToolResult = serde_json::from_value(failure.clone()).unwrap();
    assert_eq!((result.pending_id(), result.mends()[0].path()), (Some("abc"), "/n"));
    assert_eq!(json!(result), failure);

    let imported = json!({ "parts": [{ "text": "one" }], "details": { "structured": "{\"n\":1}", "imported": true } });
    let result: ToolResult = serde_json::from_value(imported.clone()).unwrap();
    assert_eq!(json!(result), imported);
    assert_eq!(result.into_value().unwrap(), json!({ "n": 1 }));
}

#[test]
fn a_link_has_a_name_only_if_it_was_stored_with_one() {
    let link = json!({ "uri": "db://7", "mime_type": null, "text": null, "base64": null });
    let mut stored = json!({ "parts": [{ "text": "see" }, { "resource": link }], "details": { "imported": true } });
    let read = |stored: &Value| serde_json::from_value::<ToolResult>(stored.clone()).unwrap();
    let mut value = json!({ "type": "resource", "uri": "db://7", "mime_type": null, "text": null, "base64": null });
    assert_eq!(read(&stored).into_value().unwrap(), json!(["see", value]));

    stored["details"]["meta"] = r#"{"trace":7}"#.into();
    stored["details"]["part_extras"] = json!([null, r#"{"name":"May.csv"}"#]);
    assert_eq!(json!(read(&stored)), stored);
    value["name"] = "May.csv".into();
    assert_eq!(read(&stored).into_value().unwrap(), json!(["see", value]));
}

#[test]
fn kinds_and_states_keep_their_stored_names() {
    let kinds = [
        (ErrorKind::UnknownTool, "unknown_tool"),
        (ErrorKind::InvalidArguments, "invalid_arguments"),
        (ErrorKind::Truncated, "truncated"),
        (ErrorKind::TooLarge, "too_large"),
        (ErrorKind::Denied, "denied"),
        (ErrorKind::ApprovalRequired, "approval_required"),
        (ErrorKind::Skipped, "skipped"),
        (ErrorKind::Failed, "failed"),
        (ErrorKind::Panicked, "panicked"),
        (ErrorKind::TimedOut, "timed_out"),
        (ErrorKind::Cancelled, "cancelled"),
        (ErrorKind::OutcomeUnknown, "outcome_unknown"),
        (ErrorKind::Unavailable, "unavailable"),
    ];
    for (kind, name) in kinds {
        assert_eq!(json!(kind), name);
    }
    let states = [
        (State::Pending, "pending"),
        (State::Approved, "approved"),
        (State::Denied, "denied"),
        (State::Expired, "expired"),
        (State::Running, "running"),
        (State::Done, "done"),
        (State::OutcomeUnknown, "outcome_unknown"),
        (State::Paused, "paused"),
    ];
    for (state, name) in states {
        assert_eq!(json!(state), name);
    }
}

#[test]
fn a_call_keeps_its_stored_form() {
    let text =
        json!({ "id": "c", "name": "pay", "arguments": { "text": "{}" }, "truncated": true, "respelling": null });
    assert_eq!(json!(ToolCall::new("pay", "{}").with_id("c").with_truncated(true)), text);

    let respelling = json!({ "keys": { "a_b": "a.b" }, "forced_nulls": true });
    let value = json!({ "id": null, "name": "pay", "arguments": { "value": {} }, "truncated": false, "respelling": respelling });
    assert_eq!(json!(serde_json::from_value::<ToolCall>(value.clone()).unwrap()), value);
}

#[tokio::test]
async fn a_queued_call_keeps_its_row() {
    let database = Database::new(false, "").await;
    let journal = database.open().await;
    let registry = desk(&journal, &Log::default());
    let ctx = ctx().with_principal("customer");
    let id = registry.call(&ctx, numbered("pay", 7)).await.pending_id().unwrap().to_owned();

    let schema_hash = digest(PAY_SCHEMA);
    let mut body = json!({
        "tool": "pay",
        "schema_hash": schema_hash,
        "arguments": { "n": 7 },
        "principal": "customer",
        "is_script": false,
        "decided_by": null,
        "decided_at": null,
        "reason": null,
        "settled_by": null,
        "claim": null,
        "waiting_on": null,
        "result": null,
    });
    let pending = row(&database, &id).await;
    assert_eq!((&*pending.state, &pending.body, pending.script_id), ("pending", &body, None));
    let call_key = digest(&format!(r#"["customer","pay","{schema_hash}",{{"n":7}},""]"#));
    assert_eq!(pending.open_key, Some(call_key.clone() + &digest(r#"["",null,""]"#)));

    // Format 1 had only the first half, and an equal call still finds such a record.
    database.execute(&format!("UPDATE toolwright_calls SET open_key = '{call_key}'")).await;
    let merger = ToolRegistry::new();
    merger.merge("shop_", &registry).unwrap();
    assert_eq!(merger.call(&ctx, numbered("shop_pay", 7)).await.pending_id(), Some(&*id));

    journal.approve(&id, "supervisor").await.unwrap();
    assert_eq!(registry.resume(&ctx, &id).await.text(), "7");
    let done = row(&database, &id).await;
    body["decided_by"] = json!("supervisor");
    body["decided_at"] = json!(done.body["decided_at"].as_i64().unwrap());
    body["result"] = json!({ "parts": [{ "json": "7" }] });
    assert_eq!((&*done.state, done.body, done.open_key), ("done", body, None));
}

const EVERY_REQUEST: &str = "import datetime, os
from pathlib import Path
await read(n=1)
os.getenv('TEAM')
datetime.datetime.now()
folder = Path('/out/new')
folder.mkdir()
(folder / 'a').write_text('text')
(folder / 'a').read_bytes()
(folder / 'a').rename(folder / 'b')
list(folder.iterdir())
(folder / 'b').unlink()
folder.rmdir()
folder.exists()
await pay(2)
await pay(3)";

#[tokio::test]
async fn a_paused_script_keeps_its_rows_and_steps() {
    let database = Database::new(false, "").await;
    let journal = database.open().await;
    let python = builder(&desk(&journal, &Log::default()))
        .allow_path("/out", database.folder.path(), Access::ReadWrite)
        .environ_var("TEAM", "blue")
        .system_clock();
    let front = ToolRegistry::new().with_journal(journal.clone());
    front.register(python.build_one_shot().unwrap().as_tool()).unwrap();
    let first_id = queue(&front, ToolCall::from_value("run_python", json!({ "code": EVERY_REQUEST }))).await;

    let requests = [
        r#""start""#,
        r#"{"args":[],"kwargs":{"n":1},"name":"read"}"#,
        r#""Environment""#,
        r#""Clock""#,
        r#"{"File":["/out/new",{"MakeFolder":{"may_exist":false,"parents":false}}]}"#,
        r#"{"File":["/out/new/a",{"Write":{"appends":false,"contents":"text","is_binary":false}}]}"#,
        r#"{"File":["/out/new/a",{"Read":{"is_binary":true}}]}"#,
        r#"{"File":["/out/new/a",{"Rename":"/out/new/b"}]}"#,
        r#"{"File":["/out/new","List"]}"#,
        r#"{"File":["/out/new/b","RemoveFile"]}"#,
        r#"{"File":["/out/new","RemoveFolder"]}"#,
        r#"{"File":["/out/new",{"Inspect":{"follows_links":true}}]}"#,
        r#"{"args":[2],"kwargs":{},"name":"pay"}"#,
    ];
    let steps = steps(&database).await;
    assert_eq!(steps.len(), requests.len());
    for (step, request) in steps.iter().zip(requests) {
        assert_eq!(step["request"], digest(request), "{request}");
    }
    let needs = r#"["leave to write in /out","the clock","the folder /out","the function pay","the function read","the variable TEAM"]"#;
    let start = json!({ "parts": [{ "json": format!(r#"{{"inputs":{{}},"needs":{needs}}}"#) }] });
    assert_eq!(steps[0], json!({ "request": digest(requests[0]), "result": start, "round": null }));
    assert_eq!((&steps[1]["result"], &steps[1]["round"]), (&json!({ "parts": [{ "json": "1" }] }), &json!(1)));
    assert!(steps[1]["waited"].is_u64());
    assert_eq!(steps[2]["result"], Value::Null, "the environment may hold secrets");

    let first = row(&database, &first_id).await;
    let script_id = first.script_id.unwrap();
    let script = row(&database, &script_id).await;
    assert_eq!((&*script.state, &script.body["is_script"]), ("paused", &json!(true)));
    assert_eq!(script.body["schema_hash"], digest(SCRIPT_SCHEMA));
    assert_eq!(script.body["waiting_on"], first_id);
    assert_eq!(first_id, digest(&format!(r#"["{script_id}",12]"#)));

    let format_1_key =
        |n, within: &str| digest(&format!(r#"[null,"pay","{}",{{"n":{n}}},"{within}"]"#, digest(PAY_SCHEMA)));
    let open_key = |n, within: &str| format_1_key(n, "") + &digest(&format!(r#"["{within}",null,""]"#));
    let same_script = digest(&json!(["run_python", { "code": EVERY_REQUEST }, steps[0]]).to_string());
    assert_eq!(first.open_key, Some(open_key(2, &same_script)));

    let old_key = format_1_key(2, &same_script);
    database.execute(&format!("UPDATE toolwright_calls SET open_key = '{old_key}' WHERE id = '{first_id}'")).await;
    assert_eq!(queue(&front, ToolCall::from_value("run_python", json!({ "code": EVERY_REQUEST }))).await, first_id);

    journal.approve(&first_id, "supervisor").await.unwrap();
    let second_id = front.resume(&ctx(), &first_id).await.pending_id().unwrap().to_owned();
    assert_eq!(row(&database, &second_id).await.open_key, Some(open_key(3, &second_id)));
}

#[test]
fn an_effect_is_stored_where_the_kind_does_not_imply_it() {
    let never_started = json!({ "kind": "timed_out", "message": "late", "effect": "not_started" });
    let finished = json!({ "kind": "timed_out", "message": "late", "effect": "finished" });
    for (details, effect) in [
        (json!({ "error": never_started }), Effect::NotStarted),
        (json!({ "error": finished }), Effect::Finished),
        (json!({ "effect": "unknown" }), Effect::Unknown),
    ] {
        let stored = json!({ "parts": [], "details": details });
        let result: ToolResult = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!((result.effect(), json!(result)), (effect, stored));
    }
}

#[tokio::test]
async fn the_fields_of_format_2_keep_their_stored_form() {
    let database = Database::new(false, "").await;
    let journal = database.open().await;
    let tools = desk(&journal, &Log::default()).with_hook(Says(Decision::ask("why")));
    let front = CodeMode::new(builder(&tools).build_one_shot().unwrap()).into_registry().unwrap();
    let registry = ToolRegistry::new();
    registry.merge("shop_", &front).unwrap();

    let arguments = json!({ "name": "pay", "arguments": { "n": 7 } });
    let call = row(&database, &queue(&registry, ToolCall::from_value("shop_call_tool", arguments)).await).await;
    assert_eq!((&call.body["route"], &call.body["ask_reason"]), (&json!(["shop_call_tool", "pay"]), &json!("why")));
    let call_key = digest(&format!(r#"[null,"pay","{}",{{"n":7}},""]"#, digest(PAY_SCHEMA)));
    assert_eq!(call.open_key, Some(call_key + &digest(r#"["",null,"shop_"]"#)));

    let id = queue(&registry, ToolCall::from_value("shop_run_python", json!({ "code": "pay(1)" }))).await;
    journal.approve(&id, "supervisor").await.unwrap();
    assert_eq!(registry.resume(&ctx(), &id).await.text(), "1");
    let script = row(&database, &row(&database, &id).await.script_id.unwrap()).await;
    assert_eq!((&script.body["resumes"], &script.body["writes"]), (&json!(1), &json!(["pay"])));
    assert_eq!(script.body["engine"], json!({ "name": "monty" }));

    assert_eq!(row(&database, &queue(&tools, numbered("read", 1)).await).await.body["is_read"], true);
}

#[tokio::test]
async fn tenants_amendments_and_external_results_keep_their_stored_form() {
    let database = Database::new(false, "").await;
    let journal = database.open().await;
    let registry = desk(&journal, &Log::default());
    let north = ctx().with_tenant("north");

    let bound = registry.clone().with_bound_argument("n", |_| json!(7)).call(&north, call("pay")).await;
    journal.approve_with(bound.pending_id().unwrap(), "me", json!({ "note": "a" })).await.unwrap();
    let payment = row(&database, bound.pending_id().unwrap()).await;
    let fields = ["tenant", "bound", "amended"].map(|field| &payment.body[field]);
    assert_eq!(json!(fields), json!(["north", ["n"], { "note": "a" }]));
    let without_tenant = digest(&format!(r#"[null,"pay","{}",{{"n":7}},""]"#, digest(PAY_SCHEMA)));
    assert_eq!(
        payment.open_key,
        Some(digest(&format!(r#"["{without_tenant}","north"]"#)) + &digest(r#"["",null,""]"#))
    );

    let binding = registry.clone().with_bound_argument("n", |_| json!(7));
    assert!(!binding.resume(&north, bound.pending_id().unwrap()).await.is_error());
    let as_amended = digest(&format!(r#"[null,"pay","{}",{{"n":7,"note":"a"}},""]"#, digest(PAY_SCHEMA)));
    let checked =
        json!({ "arguments": { "n": 7, "note": "a" }, "call_key": digest(&format!(r#"["{as_amended}","north"]"#)) });
    assert_eq!(row(&database, bound.pending_id().unwrap()).await.body["checked"], checked);

    let paused = builder(&binding).build_one_shot().unwrap().run(&ctx(), "pay()").await.unwrap_err();
    let script = row(&database, &row(&database, paused.pending_id().unwrap()).await.script_id.unwrap()).await;
    assert_eq!(script.body["bindings"], json!({ "pay": digest(r#"{"n":7}"#) }));

    crate::review::add_external(&registry, Tier::Act);
    let id = queue(&registry, call("ask")).await;
    let busy = ToolError::transient("busy").with_retry_after(std::time::Duration::from_secs(2));
    journal.complete(&id, "me", busy.into()).await.unwrap();
    let question = row(&database, &id).await;
    let error = json!({ "kind": "failed", "message": "busy", "transient": true, "retry_after_ms": 2000 });
    assert_eq!(question.body["takes_result"], true);
    assert_eq!(question.body["external_result"], json!({ "parts": [], "details": { "error": error } }));

    let noted = json!({ "parts": [{ "text": "paid" }], "details": { "notice": "changed", "max_bytes": 100 } });
    let result: ToolResult = serde_json::from_value(noted.clone()).unwrap();
    assert_eq!((&*result.text(), json!(result)), ("paid\nchanged", noted));
}

#[tokio::test]
#[ignore = "needs CPython"]
async fn a_script_on_cpython_keeps_its_engine_and_its_timers() {
    let database = Database::new(false, "").await;
    let tools = desk(&database.open().await, &Log::default());
    let python = builder(&tools).engine(cpython().with_preload("json")).build_one_shot().unwrap();
    let paused = python.run(&ctx(), "import json, time\ntime.sleep(0.002)\npay(1)").await.unwrap_err();

    let script = row(&database, &row(&database, paused.pending_id().unwrap()).await.script_id.unwrap()).await;
    let (version, seed) = (script.body["engine"]["version"].as_str().unwrap(), &script.body["engine"]["seed"]);
    assert_eq!(script.body["engine"], json!({ "name": "cpython", "version": version, "seed": seed, "utc_offset": 0 }));
    assert!(version.starts_with("3.") && seed.as_str().unwrap().len() == 64);

    let steps = steps(&database).await;
    assert_eq!(
        steps[0]["result"]["parts"][0]["json"],
        r#"{"inputs":{},"needs":["the function pay","the module json"]}"#
    );
    assert_eq!(steps[1], json!({ "request": digest(r#""Timer""#), "result": null, "round": 1, "waited": 2_000 }));
}

#[tokio::test]
async fn a_plan_is_stored_once() {
    let database = Database::new(false, "").await;
    let journal = database.open().await;
    let front = front(builder(&desk(&journal, &Log::default())));
    let code = "pay(1)\ntry:\n  pay('x')\nexcept ToolError:\n  pay(2) or pay(3)";
    let first_id = queue(&front, script(code)).await;
    let request = |argument| digest(&format!(r#"{{"args":[{argument}],"kwargs":{{}},"name":"pay"}}"#));
    let call = |n, request| json!({ "tool": "pay", "arguments": { "n": n }, "schema_hash": digest(PAY_SCHEMA), "request": request });
    let plan = json!({
        "calls": [call(1, String::new()), call(2, request("2"))],
        "unlisted": [request(r#""x""#)],
        "early_end": "the script needs the result of a call that was not made",
    });
    assert_eq!(row(&database, &first_id).await.body["plan"], plan);
    assert_eq!(steps(&database).await[1]["has_plan"], true);

    journal.approve(&first_id, "supervisor").await.unwrap();
    let second_id = front.resume(&ctx(), &first_id).await.pending_id().unwrap().to_owned();
    journal.approve_plan(&second_id, "supervisor").await.unwrap();
    let second = row(&database, &second_id).await.body;
    assert_eq!((&second["rest_of_plan"], second.get("plan")), (&json!({ "of": first_id, "after": 1 }), None));
    assert_eq!(second["plan_approved_by"], "supervisor");
}

#[tokio::test]
async fn a_failed_run_and_its_continuation_keep_their_rows() {
    let database = Database::new(false, "").await;
    let python = builder(&desk(&database.open().await, &Log::default()));
    let front = front(python.allow_path("/out", database.folder.path(), Access::ReadWrite));
    let code = "from pathlib import Path\nPath('/out/a').write_text('text')\nact(1) / 0";
    let failed = front.call(&ctx(), script(code)).await;
    let run = failed.metadata("run").unwrap().as_str().unwrap();
    let write = json!({ "operation": "write", "path": "/out/a", "text": "text" });
    let effects = json!([
        { "call": { "callee": "file", "tool": "file", "arguments": write }, "result": { "parts": [{ "json": "null" }] } },
        { "call": { "callee": "tool", "tool": "act", "arguments": { "n": 1 } }, "result": { "parts": [{ "json": "1" }] } },
    ]);
    assert_eq!(row(&database, run).await.body["failed_run"], json!({ "effects": effects }));

    let corrected = ToolCall::from_value("run_python", json!({ "code": "act(1)", "continues": run }));
    assert_eq!(front.call(&ctx(), corrected).await.text(), "1");
    assert_eq!(row(&database, run).await.body["failed_run"]["is_continued"], true);
    assert_eq!(row(&database, &digest(&format!(r#"["{run}","continued"]"#))).await.state, "done");
    let start: Value =
        serde_json::from_str(steps(&database).await[0]["result"]["parts"][0]["json"].as_str().unwrap()).unwrap();
    assert_eq!(start["inherited"], effects);
}
