//! An offer in plain parts, and a limit for one tool's results.

use toolwright::prelude::*;
use toolwright::provider::{Provider, Reply};

use crate::support::*;

#[tokio::test]
async fn plain_parts_are_the_definitions_and_their_calls_are_respelt_back() {
    let registry = ToolRegistry::new();
    let schema = object(json!({ "page[size]": { "type": "integer" }, "note": { "type": "string" } }));
    add(&registry, ToolSpec::new("list.items", "List.", schema), |_, args| async move { Ok(ToolResult::json(&args)?) });

    let offer = Provider::anthropic().offer(&registry).unwrap();
    let (tool, definition) = (&offer.tools()[0], &offer.definitions()[0]);
    assert_eq!(definition, &json!({ "name": tool.name(), "description": "List.", "input_schema": tool.parameters() }));
    let key = tool.parameters()["properties"].as_object().unwrap().keys().find(|key| key.starts_with("page")).unwrap();
    assert_ne!(key, "page[size]");
    let call = offer.call(tool.name(), json!({ key: 5 }).to_string());
    assert_eq!(registry.call(&ctx(), call).await.text(), r#"{"page[size]":5}"#);

    let strict = Provider::openai_chat().with_strict(true).offer(&registry).unwrap();
    assert!(strict.tools()[0].is_strict() && !tool.is_strict());
    let call = strict.call(strict.tools()[0].name(), r#"{"page[size]": null, "note": "a"}"#);
    assert_eq!(registry.with_mending(false).call(&ctx(), call).await.text(), r#"{"note":"a"}"#);
}

#[tokio::test]
async fn a_results_text_is_marked_if_it_failed_and_is_never_empty() {
    let registry = ToolRegistry::new();
    let offer = Provider::local().offer(&registry).unwrap();
    let call = offer.call("made_up", "{}");
    assert!(offer.result_text(&call, &registry.call(&ctx(), &call).await).starts_with("Error: There is no tool"));
    assert_eq!(offer.result_text(&call, &ToolResult::success(" ")), "(no output)");
}

#[test]
fn a_tools_limit_replaces_the_registrys_even_in_a_reply_that_was_stored() {
    let tools = ToolRegistry::new();
    for spec in [spec("a.less").with_max_result_bytes(100), spec("b"), spec("c.more").with_max_result_bytes(9_000)] {
        add(&tools, spec, |_, _| async { unreachable!() });
    }
    let registry = ToolRegistry::new().with_max_result_bytes(1_000);
    registry.merge("my_", &tools).unwrap();
    let offer = Provider::openai_chat().offer(&registry).unwrap();
    let calls = offer
        .tools()
        .iter()
        .map(|tool| json!({ "id": tool.name(), "function": { "name": tool.name(), "arguments": "{}" } }));
    let body = json!({ "choices": [{ "message": { "tool_calls": calls.collect::<Value>() }, "finish_reason": "tool_calls" }] });
    let reply: Reply = serde_json::from_value(json!(offer.read_reply(body.to_string().as_bytes()).unwrap())).unwrap();

    let long = ToolResult::success("#".repeat(5_000));
    let answers = reply.answer(&[long.clone(), long.clone(), long.clone()]).unwrap();
    for ((answer, call), kept) in answers.iter().zip(reply.calls()).zip([100, 1_000, 5_000]) {
        let text = answer["content"].as_str().unwrap();
        assert_eq!((text.matches('#').count(), text), (kept, &*offer.result_text(call, &long)));
    }
}

#[tokio::test]
async fn a_small_limit_cuts_neither_a_refusal_nor_a_notice() {
    let registry = ToolRegistry::new();
    add(&registry, ToolSpec::new("log", "Log.", object(json!({}))).with_max_result_bytes(4), |_, _| async {
        unreachable!()
    });
    let (offer, call) = (Provider::local().offer(&registry).unwrap(), numbered("log", 1));
    let refusal = registry.call(&ctx(), &call).await;
    assert_eq!(offer.result_text(&call, &refusal), format!("Error: {}", refusal.text()));

    let amended = json!({ "parts": [{ "text": "a long log" }], "details": { "notice": "It was changed." } });
    let text = offer.result_text(&call, &serde_json::from_value(amended).unwrap());
    assert!(text.starts_with("a lo\n[cut") && text.ends_with("\nIt was changed."), "{text}");
}
