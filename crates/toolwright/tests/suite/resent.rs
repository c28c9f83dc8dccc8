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
