use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri};
use toolwright::agent::{Agent, AgentBuilder, AgentErrorKind, Event, Model, Run};
use toolwright::prelude::*;
use toolwright::provider::Provider;

use crate::replies::events;
use crate::support::*;

type Requests = Arc<Mutex<Vec<(String, HeaderMap, Value)>>>;

/// Gives the answers in turn, then hangs.
pub(crate) async fn scripted(answers: Vec<(u16, String)>) -> (String, Requests) {
    let (answers, requests) = (Arc::new(Mutex::new(VecDeque::from(answers))), Requests::default());
    let seen = requests.clone();
    let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
        seen.lock().unwrap().push((uri.to_string(), headers, serde_json::from_str(&body).unwrap()));
        let Some((status, body)) = answers.lock().unwrap().pop_front() else { return std::future::pending().await };
        (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(answer)).await });
    (url, requests)
}

pub(crate) fn chat(message: Value) -> (u16, String) {
    (200, json!({ "choices": [{ "message": message, "finish_reason": "stop" }], "usage": { "prompt_tokens": 10, "completion_tokens": 1 } }).to_string())
}

pub(crate) fn calling(names: &[&str]) -> (u16, String) {
    chat(
        json!({ "tool_calls": names.iter().map(|name| json!({ "id": name, "function": { "name": name, "arguments": r#"{"n": 7}"# } })).collect::<Value>() }),
    )
}

pub(crate) fn agent(model: Model, log: &Log) -> Agent {
    let registry = ToolRegistry::new();
    log.tool(&registry, "act", Tier::Act);
    AgentBuilder::new("test")
        .model(model)
        .system_prompt("Be brief.")
        .with_registry(registry)
        .max_turns(3)
        .build()
        .unwrap()
}

/// A provider's path, and a call and an answer, each whole and as a stream.
type Conversation = (Provider, &'static str, [Value; 2], [Vec<Value>; 2]);

fn conversations() -> [Conversation; 4] {
    let function = json!({ "name": "act", "arguments": r#"{"n": 7}"# });
    let chat =
        [json!({ "tool_calls": [{ "index": 0, "id": "c", "function": function }] }), json!({ "content": "Seven." })];
    let items = [
        json!({ "type": "function_call", "call_id": "c", "name": "act", "arguments": r#"{"n": 7}"# }),
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Seven." }] }),
    ];
    let blocks = [
        json!({ "type": "tool_use", "id": "c", "name": "act", "input": { "n": 7 } }),
        json!({ "type": "text", "text": "Seven." }),
    ];
    let gemini = [json!({ "functionCall": { "name": "act", "args": { "n": 7 } } }), json!({ "text": "Seven." })]
        .map(|part| json!({ "candidates": [{ "content": { "parts": [part] }, "finishReason": "STOP" }] }));
    let block_events = |block| {
        vec![
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
        ]
    };
    let item_events = |item| {
        vec![
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "output": [item] } }),
        ]
    };
    [
        (
            Provider::openai_chat(),
            "/v1/chat/completions",
            chat.clone().map(|message| json!({ "choices": [{ "message": message }] })),
            chat.map(|delta| {
                vec![json!({ "choices": [{ "delta": delta }] }), json!({ "choices": [{ "finish_reason": "stop" }] })]
            }),
        ),
        (
            Provider::openai_responses(),
            "/v1/responses",
            items.clone().map(|item| json!({ "output": [item] })),
            items.map(item_events),
        ),
        (
            Provider::anthropic(),
            "/v1/messages",
            blocks.clone().map(|block| json!({ "content": [block] })),
            blocks.map(block_events),
        ),
        (Provider::gemini(), "/v1/models/m:", gemini.clone(), gemini.map(|event| vec![event])),
    ]
}

#[tokio::test]
async fn two_steps_with_each_provider_streamed_and_not() {
    for (provider, path, whole, streamed) in conversations() {
        for (streams, bodies) in
            [(false, whole.map(|body| body.to_string())), (true, streamed.map(|body| events(&body)))]
        {
            let ((url, requests), log) = (scripted(bodies.map(|body| (200, body)).into()).await, Log::default());
            let heard = log.clone();
            let agent = agent(Model::new(provider, "m").with_base_url(url).with_streaming(streams), &log)
                .with_listener(move |event| match event {
                    Event::Text(text) => heard.push(text),
                    Event::Call(call) => heard.push(call.name()),
                    Event::Result(_, result) => heard.push(result.text()),
                    other => panic!("{other:?}"),
                });
            let run = tokio::spawn(async move { agent.run(&ctx(), "Go.").await }).await.unwrap().unwrap();
            assert_eq!((run.text(), run.turns(), run.history().len()), ("Seven.", 2, 4));
            assert_eq!(log.entries(), ["act", "act:7", "7", "Seven."]);

            let (uri, headers, body) = requests.lock().unwrap().remove(1);
            assert!(uri.starts_with(path) && (body["stream"] == true || uri.ends_with("alt=sse")) == streams, "{uri}");
            assert!(["Be brief.", "\"7\"", "Logs."].iter().all(|piece| body.to_string().contains(piece)), "{body}");
            assert!(!["authorization", "x-api-key", "x-goog-api-key"].iter().any(|name| headers.contains_key(*name)));
        }
    }
}

#[tokio::test]
async fn a_retry_never_runs_a_tool_again() {
    let cut = events(&[
        json!({ "choices": [{ "delta": { "tool_calls": [{ "function": { "name": "act", "arguments": r#"{"n": 1}"# } }] } }] }),
    ]);
    let answers = vec![
        (429, "slow down".into()),
        calling(&["act"]),
        (503, String::new()),
        (200, cut),
        chat(json!({ "content": "Done." })),
    ];
    let ((url, _), log) = (scripted(answers).await, Log::default());
    let run = agent(Model::new(Provider::local(), "m").with_base_url(url), &log).run(&ctx(), "Go.").await.unwrap();
    assert_eq!((run.text(), run.usage().input_tokens(), log.entries()), ("Done.", 20, vec!["act:7".into()]));
}

#[tokio::test]
async fn a_refusal_is_final_and_shows_no_key() {
    let (url, requests) =
        scripted(vec![(401, json!({ "error": { "message": "bad key sk-secret" } }).to_string())]).await;
    let agent =
        agent(Model::new(Provider::openai_chat(), "m").with_base_url(url).with_api_key("sk-secret"), &Log::default());
    let error = agent.run(&ctx(), "Go.").await.unwrap_err();
    assert!(error.to_string().contains("401") && !format!("{error:?} {agent:?}").contains("sk-secret"));
    assert_eq!(requests.lock().unwrap().pop().unwrap().1["authorization"], "Bearer sk-secret");
}

#[tokio::test]
async fn a_run_stops_at_its_last_turn_or_when_cancelled_and_can_go_on() {
    let ((url, requests), log) = (
        scripted([vec![calling(&["act"]); 3], vec![chat(json!({ "content": "Done." }))]].concat()).await,
        Log::default(),
    );
    let agent = agent(Model::new(Provider::local(), "m").with_base_url(url), &log);
    let error = agent.run(&ctx(), "Go.").await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::MaxTurns);
    let run = agent.resume(&ctx(), error.into_run()).await.unwrap();
    assert_eq!((run.text(), log.entries().len()), ("Done.", 3));

    let caller = ctx();
    let cancel = async {
        eventually(|| requests.lock().unwrap().len() == 5).await;
        caller.cancel();
    };
    let error = tokio::join!(agent.run_after(&caller, run.history().to_vec(), "More."), cancel).0.unwrap_err();
    assert_eq!((error.kind(), error.into_run().history().len()), (AgentErrorKind::Cancelled, 9));
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_pending_run_is_stored_and_goes_on_without_repeats() {
    let ((url, requests), log) = (
        scripted(vec![calling(&["before", "pay", "after"]), chat(json!({ "content": "Paid." }))]).await,
        Log::default(),
    );
    let journal = toolwright::journal::Journal::open("sqlite::memory:").await.unwrap();
    let registry = ToolRegistry::new().with_journal(journal.clone());
    [("before", Tier::Act), ("pay", Tier::Confirm), ("after", Tier::Act)]
        .into_iter()
        .for_each(|(name, tier)| log.tool(&registry, name, tier));
    let agent = AgentBuilder::new("test")
        .model(Model::new(Provider::local(), "m").with_base_url(url))
        .with_registry(registry)
        .build()
        .unwrap();

    let undecided = agent.resume(&ctx(), agent.run(&ctx(), "Go.").await.unwrap()).await.unwrap();
    assert_eq!((undecided.is_pending(), log.entries().len()), (true, 1));
    journal.approve(undecided.pending_ids()[0], "me").await.unwrap();
    let run = agent.resume(&ctx(), serde_json::from_str(&json!(undecided).to_string()).unwrap()).await.unwrap();
    assert_eq!((run.text(), log.entries().join(" ")), ("Paid.", "before:7 pay:7 after:7".into()));
    assert_eq!(
        requests.lock().unwrap()[1].2["messages"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|message| message["content"] == "7")
            .count(),
        3
    );
}

const RUN_WITHOUT_VERSION: &str = include_str!("../data/run-without-version.json");

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_pending_run_keeps_its_stored_form() {
    let call = |id: &str, name: &str| json!({ "id": id, "function": { "name": name, "arguments": r#"{"n": 7}"# } });
    let calls = json!([call("act", "act"), call("pay", "pay"), call("", "act")]);
    let (url, _) = scripted(vec![chat(json!({ "tool_calls": calls }))]).await;
    let journal = toolwright::journal::Journal::open("sqlite::memory:").await.unwrap();
    let model = Model::new(Provider::local(), "m").with_base_url(url);
    let registry = crate::journal::desk(&journal, &Log::default());
    let agent = AgentBuilder::new("test").model(model).with_registry(registry).build().unwrap();
    let run = agent.run(&ctx(), "Go.").await.unwrap();

    let stored = json!(run).to_string().replace(run.pending_ids()[0], "0123456789abcdef0123456789abcdef");
    let mut expected: Value = serde_json::from_str(RUN_WITHOUT_VERSION).unwrap();
    expected["version"] = json!(2);
    expected["finish_reason"] = json!("stop");
    expected["paused"][0]["finish_reason"] = json!("stop");
    assert_eq!(serde_json::from_str::<Value>(&stored).unwrap(), expected);
}

#[test]
fn a_run_without_a_version_is_read_and_a_later_one_is_refused() {
    let run: Run = serde_json::from_str(RUN_WITHOUT_VERSION).unwrap();
    assert_eq!(run.pending_ids(), ["0123456789abcdef0123456789abcdef"]);

    let mut stored: Value = serde_json::from_str(RUN_WITHOUT_VERSION).unwrap();
    stored["version"] = json!(2);
    assert_eq!(json!(run), stored);
    stored["version"] = json!(3);
    assert!(serde_json::from_value::<Run>(stored).unwrap_err().to_string().contains("version 3"));
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn a_run_keeps_its_pending_id_while_the_journal_is_away() {
    let (url, _) = scripted(vec![calling(&["pay", "act"]), chat(json!({ "content": "Paid." }))]).await;
    let (database, log) = (crate::journal::Database::new(false, "").await, Log::default());
    let journal = database.open().await;
    let model = Model::new(Provider::local(), "m").with_base_url(url);
    let registry = crate::journal::desk(&journal, &log).with_hook(ReplacesAll);
    let agent = AgentBuilder::new("test").model(model).with_registry(registry).build().unwrap();
    let run = agent.run(&ctx(), "Go.").await.unwrap();
    let id = run.pending_ids()[0].to_owned();
    journal.approve(&id, "me").await.unwrap();

    database.execute("ALTER TABLE toolwright_calls RENAME TO away").await;
    let run = agent.resume(&ctx(), run).await.unwrap();
    assert_eq!((run.pending_ids(), log.entries()), (vec![&*id], vec![]));

    database.execute("ALTER TABLE away RENAME TO toolwright_calls").await;

    // Now only the claim fails, so the hook sees the failure and replaces it.
    database
        .execute("CREATE TRIGGER full BEFORE UPDATE ON toolwright_calls BEGIN SELECT RAISE(FAIL, 'full'); END")
        .await;
    let run = agent.resume(&ctx(), run).await.unwrap();
    assert_eq!((run.pending_ids(), log.entries()), (vec![&*id], vec![]));

    database.execute("DROP TRIGGER full").await;
    assert_eq!(agent.resume(&ctx(), run).await.unwrap().text(), "Paid.");
    assert_eq!(log.entries(), ["pay:7", "act:7"]);
}
