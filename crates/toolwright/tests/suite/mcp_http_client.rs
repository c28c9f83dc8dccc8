//! The client of an HTTP server knows whether each call ran, and sends again only one that did not.

use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::task::JoinHandle;
use toolwright::Effect;
use toolwright::prelude::*;

use crate::mcp_mock::*;
use crate::support::*;

const EVENTS: &str = "text/event-stream";

type Reply = fn(&Request) -> Response;

fn without_id(code: i32) -> Value {
    json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": format!("no, {SECRET}") } })
}

fn redirect(status: u16, location: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("location", location)]).into_response()
}

fn cut_off(content_type: &'static str) -> Response {
    let cut = stream::once(async {
        tokio::task::yield_now().await;
        Err(std::io::Error::other("cut"))
    });
    ([("content-type", content_type)], Body::from_stream(stream::iter([Ok("{")]).chain(cut))).into_response()
}

/// The result of one write that is met with `reply`. It was sent once, and the next call works.
async fn write_met_with(revision: &'static str, reply: Reply) -> ToolResult {
    let mock = Mock::start(revision).await;
    let (registry, _clients) = mock.connect().await;
    mock.intercept(move |request| (request.message["params"]["name"] == "write").then(|| reply(request)));
    let result = registry.call(&ctx(), call("s_write")).await;
    assert_eq!(mock.count("tools/call"), 1, "{}", result.text());
    assert!(!result.text().contains(SECRET), "{}", result.text());
    assert_eq!(registry.call(&ctx(), call("s_read")).await.text(), "done");
    result
}

/// Starts a write that stays in flight until the mock releases it.
async fn held_write(mock: &Mock, registry: &ToolRegistry) -> JoinHandle<ToolResult> {
    let registry = registry.clone();
    let write = tokio::spawn(async move { registry.call(&ctx(), ToolCall::new("s_write", r#"{"held":true}"#)).await });
    eventually(|| mock.ran.entries() == ["write"]).await;
    write
}

#[tokio::test]
async fn a_refused_write_did_not_run_and_says_why() {
    let refusals: [(Reply, &str); 9] = [
        (|_| respond_json(400, without_id(-32000)), "HTTP 400 Bad Request: no, [hidden] (error -32000)"),
        (|request| respond_json(400, request.error(-32602)), "error -32602"),
        (|_| respond(401, "text/plain", SECRET), "authorization"),
        (|_| ([("www-authenticate", "Bearer scope=pay")], respond(403, "text/plain", "")).into_response(), "scope=pay"),
        (|_| respond(413, "text/html", "<h1>Too large</h1>"), "HTTP 413"),
        (|_| ([("retry-after", "30")], respond(429, "text/plain", "")).into_response(), "try again after 30 s"),
        (|_| redirect(301, "/elsewhere"), "only 307 and 308"),
        (|request| respond_json(200, request.error(-32601)), "error -32601"),
        (|_| respond_json(200, without_id(-32700)), "error -32700"),
    ];
    for revision in [HANDSHAKE, STATELESS] {
        for (reply, reason) in refusals {
            let result = write_met_with(revision, reply).await;
            assert_eq!(
                (result.error_kind(), result.effect()),
                (Some(ErrorKind::Failed), Effect::NotStarted),
                "{reason}"
            );
            assert!(result.text().contains("did not run") && result.text().contains(reason), "{}", result.text());
        }
    }
    assert_eq!(write_met_with(STATELESS, |_| respond(404, "text/plain", "")).await.effect(), Effect::NotStarted);
}

#[tokio::test]
async fn a_write_without_an_answer_may_have_run() {
    let replies: [Reply; 11] = [
        |_| respond(502, "text/html", SECRET),
        |request| respond_json(500, request.error(-32603)),
        |_| respond(408, "text/plain", ""),
        |_| respond(200, "text/html", format!("<title>Log in, {SECRET}</title>")),
        |_| respond(200, "application/json", ""),
        |_| respond_json(200, json!({ "jsonrpc": "2.0", "id": 9_999, "result": text("another call's") })),
        |_| respond(200, EVENTS, ": working\n\n"),
        // The stream can be resumed in name only.
        |_| respond(200, EVENTS, "id: 1\nretry: 1\ndata:\n\n"),
        |_| respond(202, "text/plain", ""),
        |_| cut_off("application/json"),
        |_| cut_off(EVENTS),
    ];
    for revision in [HANDSHAKE, STATELESS] {
        for reply in replies {
            let result = write_met_with(revision, reply).await;
            let expected = (Some(ErrorKind::OutcomeUnknown), Effect::Unknown);
            assert_eq!((result.error_kind(), result.effect()), expected, "{}", result.text());
        }
    }
}

#[tokio::test]
async fn an_answer_counts_however_it_is_wrapped() {
    let replies: [Reply; 4] = [
        |request| {
            respond(200, "Text/Event-Stream; charset=utf-8", format!("data: {}\r\n\r\n", request.answer(text("ok"))))
        },
        |request| respond(200, "text/plain", format!("\u{feff}{}", request.answer(text("ok")))),
        |request| respond_json(422, request.answer(text("ok"))),
        |request| respond(200, EVENTS, format!("data: {}\n\n", request.answer(text("ok?"))).replace('?', r"\ud83d")),
    ];
    for reply in replies {
        let result = write_met_with(HANDSHAKE, reply).await;
        assert!(result.text().starts_with("ok") && result.effect() == Effect::Finished, "{}", result.text());
    }
}

#[tokio::test]
async fn an_accepted_call_may_be_answered_on_the_sessions_stream() {
    let mock = Mock::start(HANDSHAKE).await;
    let (answers, mut events) = tokio::sync::mpsc::unbounded_channel::<std::io::Result<String>>();
    mock.settings().stream = Some(Body::from_stream(stream::poll_fn(move |cx| events.poll_recv(cx))));
    let (registry, _clients) = mock.connect().await;
    let asked = Log::default();
    let answer_later = asked.clone();
    mock.intercept(move |request| {
        answer_later.push(request.answer(text("later")));
        Some(StatusCode::ACCEPTED.into_response())
    });
    let write = tokio::spawn(async move { registry.call(&ctx(), call("s_write")).await });
    eventually(|| !asked.entries().is_empty()).await;
    answers.send(Ok(format!("data: {}\n\n", asked.entries()[0]))).unwrap();
    assert_eq!(write.await.unwrap().text(), "later");
}

#[tokio::test]
async fn a_write_whose_connection_is_refused_did_not_run() {
    // The server has a runtime of its own, so that its open connections end with it.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let mock = runtime.spawn(Mock::start(STATELESS)).await.unwrap();
    let list = mock.settings().list.clone();
    mock.intercept(move |request| {
        let is_list = request.message["method"] == "tools/list";
        is_list.then(|| ([("connection", "close")], respond_json(200, request.answer(list.clone()))).into_response())
    });
    let (registry, _clients) = mock.connect().await;
    tokio::task::spawn_blocking(move || drop(runtime)).await.unwrap();

    let result = registry.call(&ctx(), call("s_write")).await;
    assert_eq!((result.error_kind(), result.effect()), (Some(ErrorKind::Failed), Effect::NotStarted), "{result:?}");
}

#[tokio::test]
async fn one_new_session_serves_all_calls_and_ends_none() {
    for status in [StatusCode::NOT_FOUND, StatusCode::BAD_REQUEST] {
        let mock = Mock::start(HANDSHAKE).await;
        let (registry, clients) = mock.connect().await;
        let write = held_write(&mock, &registry).await;
        mock.settings().unknown_session = status;
        mock.settings().sessions.clear();

        let ctx = ctx();
        for result in join_all((0..8).map(|_| registry.call(&ctx, call("s_write")))).await {
            assert_eq!(result.text(), "done");
        }
        mock.release();
        assert_eq!(write.await.unwrap().text(), "done");
        assert_eq!((mock.count("initialize"), mock.ran.entries().len()), (2, 9));
        assert_eq!(clients.statuses()[0].error(), None);
    }
}

#[tokio::test]
async fn a_call_is_sent_again_only_once() {
    let mock = Mock::start(HANDSHAKE).await;
    let (registry, _clients) = mock.connect().await;
    mock.intercept(|request| request.is_call().then(|| respond(404, "text/plain", "")));
    assert_eq!(registry.call(&ctx(), call("s_write")).await.effect(), Effect::NotStarted);
    assert_eq!(mock.count("tools/call"), 2);
}

#[tokio::test]
async fn a_read_that_the_new_session_lists_as_a_write_is_not_sent_again() {
    let mock = Mock::start(HANDSHAKE).await;
    let (registry, _clients) = mock.connect().await;
    mock.settings().list = json!({ "tools": [definition("read", Tier::Act)] });
    mock.settings().sessions.clear();
    assert_eq!(registry.call(&ctx(), call("s_read")).await.effect(), Effect::NotStarted);
    assert!(mock.ran.entries().is_empty());
}

#[tokio::test]
async fn a_server_that_refuses_all_else_may_still_finish_a_write() {
    for status in [400, 401, 403, 429, 503] {
        let mock = Mock::start(HANDSHAKE).await;
        let (registry, _clients) = mock.connect().await;
        let write = held_write(&mock, &registry).await;
        mock.intercept(move |_| Some(respond_json(status, without_id(-32000))));
        let reader = registry.clone();
        let read = tokio::spawn(async move { reader.call(&ctx(), call("s_read")).await });
        // All but a rate limit make the client try a new session, which is refused too.
        eventually(|| mock.count("initialize") > 1 || (status == 429 && read.is_finished())).await;
        mock.release();
        assert_eq!(write.await.unwrap().text(), "done", "{status}");

        mock.intercept(|_| None);
        assert_eq!(registry.call(&ctx(), call("s_read")).await.text(), "done", "{status}");
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_within_the_origin_and_not_for_ever() {
    let (mock, other) = (Mock::start(HANDSHAKE).await, Mock::start(HANDSHAKE).await);
    mock.intercept(|request| match request.path.as_str() {
        "/mcp" => Some(redirect(307, "/mcp/")),
        "/mcp/" => Some(redirect(308, "/v2")),
        _ => (request.headers["x-key"] != SECRET).then(|| respond(403, "text/plain", "")),
    });
    let (registry, _clients) = mock.connect().await;
    assert_eq!(registry.call(&ctx(), call("s_write")).await.text(), "done");

    for (location, reason) in [(other.url.clone(), "another origin"), (mock.url.clone(), "more than 5 times")] {
        mock.intercept(move |request| request.is_call().then(|| redirect(307, &location)));
        let result = registry.call(&ctx(), call("s_write")).await;
        assert!(result.effect() == Effect::NotStarted && result.text().contains(reason), "{}", result.text());
    }
    assert_eq!(mock.ran.entries(), ["write"]);
    assert!(other.methods.entries().is_empty());
}

#[tokio::test]
async fn headers_follow_a_changed_definition_beside_a_broken_one() {
    let mock = Mock::start(STATELESS).await;
    let (registry, clients) = mock.connect().await;
    let mut write = definition("write", Tier::Act);
    write["inputSchema"]["properties"] = json!({ "region": { "type": "string", "x-mcp-header": "Region" } });
    mock.settings().list = json!({ "tools": [{ "description": "It has no name." }, write] });
    mock.intercept(|request| {
        let lacks_header = request.is_call() && !request.headers.contains_key("mcp-param-region");
        lacks_header.then(|| respond_json(400, request.error(-32020)))
    });
    assert_eq!(registry.call(&ctx(), ToolCall::new("s_write", r#"{"region":"north"}"#)).await.text(), "done");
    assert_eq!((mock.count("tools/call"), clients.statuses()[0].refused().len()), (2, 1));
}

/// A server that hands back a state until the call has come `rounds` times, and then gives `ending`.
async fn putting_off(rounds: usize, ending: Reply) -> (ToolResult, Arc<Mock>) {
    let mock = Mock::start(STATELESS).await;
    let (registry, _clients) = mock.connect().await;
    mock.intercept(move |request| {
        let state = request.message["params"]["requestState"].as_str().unwrap_or_default();
        let later = json!({ "resultType": "input_required", "requestState": format!("{state}.") });
        let respond = || if state.len() == rounds { ending(request) } else { respond_json(200, request.answer(later)) };
        request.is_call().then(respond)
    });
    (registry.call(&ctx(), call("s_write")).await, mock)
}

#[tokio::test]
async fn a_state_is_sent_back_for_a_bounded_number_of_rounds() {
    let finish: Reply = |request| respond_json(200, request.answer(text("finished")));
    assert_eq!(putting_off(3, finish).await.0.text(), "finished");

    let (refused_midway, _) = putting_off(1, |_| respond(429, "text/plain", "")).await;
    assert_eq!(refused_midway.effect(), Effect::Unknown);

    let (endless, mock) = putting_off(usize::MAX, finish).await;
    assert_eq!((endless.effect(), mock.count("tools/call")), (Effect::Unknown, 17));
}

#[tokio::test]
async fn a_list_that_has_gone_stale_is_fetched_again() {
    let mock = Mock::start(STATELESS).await;
    mock.settings().list["ttlMs"] = 0.into();
    let (registry, _clients) = mock.connect().await;
    mock.settings().list = json!({ "tools": [definition("new", Tier::Act)] });
    eventually(|| registry.spec("s_new").is_some() && registry.spec("s_read").is_none()).await;
}
