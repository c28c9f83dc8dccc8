//! When the agent goes on, and what it then sends.

use toolwright::agent::{AgentError, AgentErrorKind, Model, Run};
use toolwright::prelude::*;
use toolwright::provider::{Finish, Provider};

use crate::agent::{agent, chat, scripted};
use crate::replies::events;
use crate::support::*;

struct Conversation {
    outcome: Result<Run, AgentError>,
    requests: Vec<Value>,
    ran: Vec<String>,
}

async fn converse(provider: Provider, answers: Vec<(u16, String)>) -> Conversation {
    let (url, requests) = scripted(answers).await;
    let log = Log::default();
    let outcome = agent(Model::new(provider, "m").with_base_url(url), &log).run(&ctx(), "Go.").await;
    let requests = requests.lock().unwrap().iter().map(|(_, _, body)| body.clone()).collect();
    Conversation { outcome, requests, ran: log.entries() }
}

fn anthropic(content: Value, reason: &str) -> (u16, String) {
    (200, json!({ "content": content, "stop_reason": reason }).to_string())
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn act() -> Value {
    json!({ "index": 0, "id": "c", "function": { "name": "act", "arguments": r#"{"n": 7}"# } })
}

#[tokio::test]
async fn a_paused_turn_goes_back_unchanged_and_its_text_is_part_of_the_answer() {
    let search = json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": { "query": "tea" } });
    let paused = json!([text_block("Looking. "), search]);
    let answers = vec![anthropic(paused.clone(), "pause_turn"), anthropic(json!([text_block("Found.")]), "end_turn")];
    let conversation = converse(Provider::anthropic(), answers).await;
    assert_eq!(
        conversation.requests[1]["messages"],
        json!([{ "role": "user", "content": "Go." }, { "role": "assistant", "content": paused }])
    );
    assert_eq!(conversation.outcome.unwrap().text(), "Looking. Found.");
}

#[tokio::test]
async fn a_compacted_turn_goes_on_with_its_summary() {
    let delta = json!({ "type": "compaction_delta", "content": "So far.", "encrypted_content": "ZQ==" });
    let compacted = events(&[
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "compaction", "content": null } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "compaction" } }),
    ]);
    let answers = vec![(200, compacted), anthropic(json!([text_block("Done.")]), "end_turn")];
    assert_eq!(
        converse(Provider::anthropic(), answers).await.requests[1]["messages"][1]["content"],
        json!([{ "type": "compaction", "content": "So far.", "encrypted_content": "ZQ==" }])
    );
}

#[tokio::test]
async fn a_continued_reply_is_one_turn_and_one_that_never_ends_is_cut() {
    let gemini = |text: &str, reason: &str| {
        let content = json!({ "parts": [{ "text": text }] });
        let candidate = json!({ "content": content, "finishReason": reason, "continuationToken": "bmV4dA==" });
        (200, json!({ "candidates": [candidate], "usageMetadata": { "promptTokenCount": 10 } }).to_string())
    };
    let conversation =
        converse(Provider::gemini(), vec![gemini("Tea is", "CONTINUATION"), gemini(" in.", "STOP")]).await;
    let [first, second] = &conversation.requests[..] else { panic!("{:?}", conversation.requests) };
    assert_eq!((&second["contents"], &second["continuationToken"]), (&first["contents"], &json!("bmV4dA==")));
    let run = conversation.outcome.unwrap();
    assert_eq!((run.text(), run.turns(), run.usage().input_tokens()), ("Tea is in.", 1, 20));

    let endless = converse(Provider::gemini(), vec![gemini("a", "CONTINUATION"); 20]).await;
    assert_eq!((endless.requests.len(), endless.outcome.unwrap().finish()), (9, Some(Finish::Length)));
}

#[tokio::test]
async fn a_refused_or_unknown_ending_stops_the_run_and_leaves_a_history_that_can_go_on() {
    for (reason, finish) in [("content_filter", Finish::Refused), ("stopped_by_operator", Finish::Unknown)] {
        let body = json!({ "choices": [{ "message": { "tool_calls": [act()] }, "finish_reason": reason }] });
        let conversation = converse(Provider::openai_chat(), vec![(200, body.to_string())]).await;
        let run = conversation.outcome.unwrap();
        assert_eq!((run.finish(), run.finish_reason(), conversation.ran.len()), (Some(finish), Some(reason), 0));
        assert_eq!(run.history()[2]["tool_call_id"], "c");
    }
}

#[tokio::test]
async fn a_reply_that_ends_on_a_network_error_is_asked_for_again() {
    let delta = json!({ "content": "Half", "tool_calls": [act()] });
    let broken = events(&[json!({ "choices": [{ "delta": delta, "finish_reason": "network_error" }] })]);
    let conversation =
        converse(Provider::openai_chat(), vec![(200, broken), chat(json!({ "content": "Done." }))]).await;
    assert_eq!((&conversation.requests[0], conversation.ran.len()), (&conversation.requests[1], 0));
    assert_eq!(conversation.outcome.unwrap().text(), "Done.");
}

#[tokio::test]
async fn the_model_hears_of_a_call_that_the_server_could_not_read_until_the_turns_run_out() {
    let unreadable = (400, json!({ "error": { "code": "tool_use_failed", "message": "Failed." } }).to_string());
    let conversation = converse(Provider::openai_chat(), vec![unreadable; 5]).await;
    let messages = conversation.requests[1]["messages"].as_array().unwrap();
    assert!(messages.last().unwrap()["content"].as_str().unwrap().contains("did not run"));
    assert_eq!((conversation.requests.len(), conversation.outcome.unwrap_err().kind()), (3, AgentErrorKind::MaxTurns));
}
