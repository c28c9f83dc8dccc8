//! A scripted model, and a model's own headers.

use toolwright::agent::{AgentBuilder, AgentErrorKind, Event, Model, ScriptedReply};
use toolwright::prelude::*;
use toolwright::provider::Provider;

use crate::agent::{agent, scripted};
use crate::support::*;

#[tokio::test]
async fn a_scripted_models_calls_are_checked_as_a_real_ones_are() {
    let (log, said) = (Log::default(), Log::default());
    let calls = [
        numbered("act", 1).with_id("mine"),
        numbered("act", 1),
        ToolCall::new("act", "{'n': '2',}"),
        numbered("act", 3).with_truncated(true),
        call("made_up"),
    ];
    let model =
        Model::scripted([ScriptedReply::calls(calls), ScriptedReply::text("Done."), ScriptedReply::text("Again.")]);
    let listener = said.clone();
    let agent = agent(model, &log).with_listener(move |event| {
        if let Event::Text(text) = event {
            listener.push(text)
        }
    });

    let run = agent.run(&ctx(), "Act.").await.unwrap();
    assert_eq!(log.entries(), ["act:1", "act:1", "act:2"]);
    assert_eq!(run.history()[2], json!({ "role": "tool", "tool_call_id": "mine", "content": "1" }));
    assert!(run.history()[5]["content"].as_str().unwrap().contains("cut off"));

    assert_eq!(agent.run(&ctx(), "More.").await.unwrap().text(), "Again.");
    let error = agent.run(&ctx(), "More.").await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Model);
    assert!(error.to_string().contains("script has run out after 3 turns"), "{error}");
    assert_eq!(said.entries(), ["Done.", "Again."]);
}

#[tokio::test]
async fn custom_headers_are_sent_and_kept_out_of_messages() {
    let (url, requests) = scripted(vec![(400, "no account has the token opensesame-4242".into())]).await;
    let model = Model::new(Provider::anthropic(), "m")
        .with_base_url(url)
        .with_header("X-Gateway", "Bearer opensesame-4242\n")
        .with_header("Anthropic-Version", "2030-01-01");
    assert!(!format!("{model:?}").contains("4242"));
    let error = agent(model, &Log::default()).run(&ctx(), "Hello.").await.unwrap_err().to_string();
    assert!(error.contains("no account") && !error.contains("4242"), "{error}");
    let headers = requests.lock().unwrap()[0].1.clone();
    assert_eq!(headers["x-gateway"], "Bearer opensesame-4242");
    assert_eq!(headers.get_all("anthropic-version").iter().collect::<Vec<_>>(), ["2030-01-01"]);
}

#[test]
fn a_header_that_http_does_not_allow_fails_the_build_unquoted() {
    for (name, value) in [("x-key: 4242", ""), ("x-key", "4242\r\nhost: elsewhere")] {
        let model = Model::new(Provider::local(), "m").with_header(name, value);
        let error = AgentBuilder::<()>::new("test").model(model).build().unwrap_err();
        assert_eq!(error.kind(), AgentErrorKind::Configuration);
        assert!(error.to_string().contains("header") && !error.to_string().contains("4242"), "{error}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (elsewhere, requests) = scripted(vec![crate::agent::chat(json!({ "content": "Done." }))]).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let model = Model::new(Provider::local(), "m").with_base_url(format!("http://{}", listener.local_addr().unwrap()));
    let redirect = async move || axum::response::Redirect::temporary(&elsewhere);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(redirect)).into_future());

    let error = agent(model, &Log::default()).run(&ctx(), "Hello.").await.unwrap_err();
    assert!(error.to_string().contains("307"), "{error}");
    assert!(requests.lock().unwrap().is_empty());
}
