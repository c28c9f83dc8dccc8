//! The gateway resumes a request that waits in its journal when the model sends it again.

use toolwright::cli_support::resuming_resent_requests;
use toolwright::journal::{Journal, State};
use toolwright::mcp::{HttpOptions, McpServer};
use toolwright::prelude::*;

use crate::journal::desk;
use crate::journal_scripts::{Setting, front, in_every_setting};
use crate::mcp::Wire;
use crate::python::builder;
use crate::support::*;

in_every_setting!(
    the_same_request_waits_then_runs_once_and_is_then_new,
    the_same_request_collects_what_someone_else_has_resumed,
    an_hour_after_its_approval_the_same_request_is_new,
    a_script_that_is_cancelled_on_its_way_to_a_pause_or_as_a_correction_goes_on,
);

fn script(code: &str) -> Value {
    json!({ "name": "run_python", "arguments": { "code": code } })
}

fn payment() -> Value {
    json!({ "name": "call_tool", "arguments": { "name": "pay", "arguments": { "n": 2 } } })
}

fn server(gateway: ToolRegistry) -> McpServer {
    resuming_resent_requests(McpServer::new(gateway).with_elicitation(true))
}

/// Sends a request to a gateway that has just started, from a client that cannot ask its user.
async fn send(database: &Setting, log: &Log, caller: ToolContext, request: &Value) -> String {
    let mut wire = Wire::for_caller(server(front(database.builder(&desk(&database.open().await, log)))), caller);
    wire.shake_hands(json!({})).await;
    let reply = wire.request("tools/call", request.clone()).await;
    reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
}

async fn only_pending(journal: &Journal) -> String {
    let [record] = &journal.pending().await.unwrap()[..] else { panic!("not one call is pending") };
    record.id().to_owned()
}

async fn the_same_request_waits_then_runs_once_and_is_then_new(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let request = script("act(1) + pay(2) + pay(3)");
    for _ in 0..2 {
        let first = send(&database, &log, ctx(), &request).await;
        let id = only_pending(&journal).await;
        assert!(first.contains(&id) && first.contains("send this same request again"), "{first}");
        assert!(send(&database, &log, ctx(), &request).await.contains(&id));
        journal.approve(&id, "me").await.unwrap();
    }
    assert_eq!(send(&database, &log, ctx(), &request).await, "6");
    assert_eq!(log.take(), ["act:1", "pay:2", "pay:3"]);

    assert!(send(&database, &log, ctx(), &request).await.contains("needs approval"));
    journal.approve_plan(&only_pending(&journal).await, "me").await.unwrap();
    assert!(send(&database, &log, ctx().with_principal("other"), &request).await.contains("needs approval"));
    assert_eq!(log.take(), ["act:1", "act:1"]);
}

async fn the_same_request_collects_what_someone_else_has_resumed(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    for request in [script("pay(2)"), payment()] {
        send(&database, &log, ctx(), &request).await;
        let id = only_pending(&journal).await;
        journal.approve(&id, "me").await.unwrap();
        assert_eq!(front(database.builder(&desk(&journal, &log))).resume(&ctx(), &id).await.text(), "2");
        assert_eq!(send(&database, &log, ctx(), &request).await, "2");

        assert!(send(&database, &log, ctx(), &request).await.contains("needs approval"));
        journal.deny(&only_pending(&journal).await, "me", "once is enough").await.unwrap();
        assert!(send(&database, &log, ctx(), &request).await.contains("once is enough"));
        assert_eq!(log.take(), ["pay:2"]);
    }
}

async fn an_hour_after_its_approval_the_same_request_is_new(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    for request in [script("pay(2)"), payment()] {
        send(&database, &log, ctx(), &request).await;
        let old = only_pending(&journal).await;
        let decided_at = journal.approve(&old, "me").await.unwrap().decided_at().unwrap();
        let millis = decided_at.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis();
        let earlier = millis - 3_601_000;
        database.execute(&format!("UPDATE toolwright_calls SET body = replace(body, '{millis}', '{earlier}')")).await;

        assert!(send(&database, &log, ctx(), &request).await.contains("needs approval"));
        let new = journal.approve(&only_pending(&journal).await, "me").await.unwrap();
        assert_ne!(new.id(), old);
        assert_eq!(send(&database, &log, ctx(), &request).await, "2");
        assert_eq!(journal.get(&old).await.unwrap().unwrap().state(), State::Approved);
        assert_eq!(log.take(), ["pay:2"]);
    }
}

/// Adds `gate`, a read that logs itself and never ends the first time.
fn add_gate(registry: &ToolRegistry, log: &Log) {
    let log = log.clone();
    add(registry, spec("gate").with_tier(Tier::Observe), move |_, _| {
        let is_first = !log.entries().contains(&"gate".to_owned());
        log.push("gate");
        async move { if is_first { std::future::pending().await } else { Ok(ToolResult::success("open")) } }
    });
}

fn message(id: u32, request: &Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": request }).to_string()
}

async fn cancel_at_the_gate(wire: &mut Wire, log: &Log) {
    eventually(|| log.entries().contains(&"gate".to_owned())).await;
    wire.send(
        &json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 7 } }).to_string(),
    )
    .await;
}

async fn a_script_that_is_cancelled_on_its_way_to_a_pause_or_as_a_correction_goes_on(database: Setting) {
    let (journal, log) = (database.open().await, Log::default());
    let tools = desk(&journal, &log);
    add_gate(&tools, &log);
    let mut wire = Wire::to(server(front(database.builder(&tools))));
    wire.shake_hands(json!({})).await;

    // It is the rehearsal that comes to the gate.
    let request = script("act(1)\npay(2)\ngate()");
    wire.send(&message(7, &request)).await;
    cancel_at_the_gate(&mut wire, &log).await;
    assert!(wire.request("tools/call", request).await.to_string().contains("needs approval"));
    assert_eq!(log.take(), ["act:1", "gate", "gate"]);

    let failed = front(database.builder(&tools)).call(&ctx(), crate::journal_scripts::script("act(1) / 0")).await;
    let mut corrected = script("act(1)\nact(2)\ngate()\nact(3)");
    corrected["arguments"]["continues"] = failed.metadata("run").unwrap().clone();
    wire.send(&message(7, &corrected)).await;
    cancel_at_the_gate(&mut wire, &log).await;
    assert_eq!(wire.request("tools/call", corrected.clone()).await["result"]["content"][0]["text"], "3");
    assert!(wire.request("tools/call", corrected).await.to_string().contains("continued already"));
    assert_eq!(log.entries(), ["act:1", "act:2", "gate", "gate", "act:3"]);
}

#[tokio::test]
async fn equal_scripts_that_come_together_start_once() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let mut wire = Wire::to(server(front(builder(&desk(&journal, &log)))));
    wire.shake_hands(json!({})).await;
    let mut requests = ["act(1) + pay(2)", "act(1) + pay(2)\n", "act(1) + pay(2)"].map(script);
    requests[2]["arguments"]["continues"] = Value::Null;
    for (id, request) in (1..).zip(&requests) {
        wire.send(&message(id, request)).await;
    }
    for _ in requests {
        assert!(wire.receive().await.to_string().contains(&only_pending(&journal).await));
    }
    assert_eq!(log.entries(), ["act:1"]);
}

#[tokio::test]
async fn a_cancelled_plan_finishes_its_call_makes_no_other_and_goes_on_when_it_is_sent_again() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let (tools, opening) = (desk(&journal, &log), log.clone());
    add(&tools, spec("gate").with_tier(Tier::Confirm), move |_, _| {
        let log = opening.clone();
        log.push("gate");
        async move {
            eventually(|| log.entries().contains(&"open".to_owned())).await;
            Ok(ToolResult::success("passed"))
        }
    });
    let mut wire = Wire::to(server(front(builder(&tools))));
    wire.shake_hands(json!({ "elicitation": {} })).await;
    let request = script("act(1)\npay(2)\ngate()\npay(3)");

    // The client gives up on the first question, and asks again.
    assert_eq!(wire.exchange(&message(6, &request)).await["method"], "elicitation/create");
    let question = wire.exchange(&message(7, &request)).await;
    let answer = json!({ "action": "accept", "content": { "choice": "plan" } });
    wire.send(&json!({ "jsonrpc": "2.0", "id": question["id"], "result": answer }).to_string()).await;
    cancel_at_the_gate(&mut wire, &log).await;
    wire.request("ping", json!({})).await;
    log.push("open");
    while journal.list(State::Paused, None).await.unwrap().is_empty() {
        assert!(!log.entries().contains(&"pay:3".to_owned()));
        sleep(5).await;
    }
    assert_eq!(wire.exchange(&message(8, &request)).await["result"]["content"][0]["text"], "3");
    assert_eq!(log.entries(), ["act:1", "pay:2", "gate", "open", "pay:3"]);
}

#[tokio::test]
async fn equal_scripts_that_only_read_overlap() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let tools = desk(&journal, &log);
    add_gate(&tools, &log);
    let mut wire = Wire::to(server(front(builder(&tools))));
    wire.shake_hands(json!({})).await;
    wire.send(&message(7, &script("gate()"))).await;
    assert_eq!(wire.exchange(&message(8, &script("gate()"))).await["result"]["content"][0]["text"], "open");
}

#[tokio::test]
async fn a_request_whose_question_was_answered_is_over() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let mut wire = Wire::to(server(front(builder(&desk(&journal, &log)))));
    for _ in 0..2 {
        let mut request = script("act(1) + pay(2)");
        wire.call(request.clone()).await;
        request["requestState"] = wire.call(request.clone()).await["result"]["requestState"].clone();
        request["inputResponses"] = json!({ "approval": { "action": "accept" } });
        assert_eq!(wire.call(request).await["result"]["content"][0]["text"], "3");
        assert_eq!(log.take(), ["act:1", "pay:2"]);
    }
}

#[tokio::test]
async fn over_http_requests_runs_and_handles_belong_to_one_client() {
    let (journal, log) = (Journal::open("sqlite::memory:").await.unwrap(), Log::default());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(server(front(builder(&desk(&journal, &log)))).serve_http(listener, HttpOptions::new(), |_| Ok(ctx())));
    let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let send = async |client: &str, mut request: Value| {
        request["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": client, "version": "1" },
        });
        let mut post = http.post(&url).header("accept", "application/json, text/event-stream");
        for (name, value) in
            [("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", "run_python")]
        {
            post = post.header(name, value);
        }
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": request });
        post.header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let quoted_after =
        |reply: &str, words: &str| reply.split_once(words).unwrap().1.split("\\\"").nth(1).unwrap().to_owned();

    // The host resumes the script, and its failure is still that client's.
    let failing = script("pay(1) / 0");
    send("one", failing.clone()).await;
    let id = only_pending(&journal).await;
    journal.approve(&id, "me").await.unwrap();
    assert!(send("two", failing.clone()).await.contains("needs approval"));
    assert!(front(builder(&desk(&journal, &log))).resume(&ctx(), &id).await.is_error());
    let mut corrected = script("pay(1) + 41");
    corrected["arguments"]["continues"] = quoted_after(&send("one", failing).await, "continues=").into();
    assert!(send("two", corrected.clone()).await.contains("no failed run"));
    assert!(send("one", corrected).await.contains(r#""text":"42""#));
    assert_eq!(log.entries(), ["pay:1"]);

    let handle = quoted_after(&send("one", script("'x' * 200_000")).await, "stored_result(");
    let reading = script(&format!("len(stored_result('{handle}'))"));
    assert!(send("two", reading.clone()).await.contains("no stored result"));
    assert!(send("one", reading).await.contains(r#""text":"200000""#));
}
