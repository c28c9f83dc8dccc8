//! Which calls of a reply may run, and which replies are no answer.

use toolwright::prelude::*;
use toolwright::provider::{Finish, Provider, Reply};

use crate::replies::{calls, events, finish, piece, read};
use crate::streams::{Meant, VENDORS, Vendor};
use crate::support::*;

const TEA: &str = r#"{"item":"tea"}"#;

fn read_whole(provider: Provider, body: Value) -> Reply {
    read(provider, &body.to_string()).unwrap()
}

fn read_events(provider: Provider, stream: &[Value]) -> Reply {
    read(provider, &events(stream)).unwrap()
}

fn two_calls(vendor: Vendor, reason: &str) -> Reply {
    let calls = [0, 1].map(|number| Meant { number, pieces: vec!["tea".into()] });
    read(vendor.provider(), &vendor.stream(&calls, reason)).unwrap()
}

fn function_item(id: &str, arguments: &str) -> Value {
    json!({ "type": "function_call", "call_id": id, "name": "echo", "arguments": arguments })
}

#[test]
fn the_ending_decides_which_calls_may_run() {
    for vendor in VENDORS {
        for (reason, finish, may_run) in [
            ("completed", Finish::Calls, [true, true]),
            ("max_tokens", Finish::Length, [true, false]),
            ("refusal", Finish::Refused, [false, false]),
            ("content_filter", Finish::Refused, [false, false]),
            ("SAFETY", Finish::Refused, [false, false]),
            ("server_timeout", Finish::Interrupted, [false, false]),
            ("pause_turn", Finish::Paused, [false, false]),
            ("MALFORMED_FUNCTION_CALL", Finish::CallAsText, [false, false]),
            ("stopped_by_operator", Finish::Unknown, [false, false]),
        ] {
            let reply = two_calls(vendor, reason);
            let verdicts: Vec<bool> = reply.calls().iter().map(|call| !call.is_truncated()).collect();
            assert_eq!((reply.finish(), reply.finish_reason()), (finish, Some(reason)), "{vendor:?}");
            assert_eq!(verdicts, may_run, "{vendor:?} {reason}");
        }
    }
}

#[tokio::test]
async fn a_held_call_stays_held_when_stored_and_its_result_says_why() {
    let reply: Reply = serde_json::from_value(json!(two_calls(Vendor::Anthropic, "refusal"))).unwrap();
    let results = echo(json!({ "type": "object" })).call_all(&ctx(), reply.calls()).await;
    assert!(results.iter().all(|result| result.is_error() && result.effect() == toolwright::Effect::NotStarted));
    assert_eq!(results[0].text(), "`echo` did not run: the reply that held the call did not end normally.");
    assert_eq!(reply.answer(&results).unwrap()[0]["content"].as_array().unwrap().len(), 2);
}

#[test]
fn a_block_that_is_marked_incomplete_does_not_run_and_its_successor_does() {
    let start = |id: &str| {
        let block = json!({ "type": "tool_use", "id": id, "name": "echo", "input": {} });
        json!({ "type": "content_block_start", "index": 0, "content_block": block })
    };
    let stream = [
        start("a"),
        json!({ "type": "content_block_stop", "index": 0, "incomplete": true }),
        start("b"),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "partial_json": TEA } }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
    ];
    assert_eq!(calls(&read_events(Provider::anthropic(), &stream)), ["!", TEA]);
}

#[test]
fn the_calls_of_a_model_that_a_fallback_replaced_are_void() {
    let call =
        |id: &str, item: &str| json!({ "type": "tool_use", "id": id, "name": "echo", "input": { "item": item } });
    let content = json!([call("a", "gin"), { "type": "fallback" }, call("b", "tea")]);
    let reply = read_whole(Provider::anthropic(), json!({ "content": content, "stop_reason": "tool_use" }));
    assert_eq!(calls(&reply), [TEA]);
    assert!(!reply.message().to_string().contains("gin"));
}

#[test]
fn a_vertex_call_that_is_never_closed_does_not_run() {
    let parts = json!([
        { "functionCall": { "name": "echo", "willContinue": true }, "thoughtSignature": "c2ln" },
        { "functionCall": { "partialArgs": [{ "jsonPath": "$.item", "stringValue": "tea" }], "willContinue": true } },
        { "functionCall": {} },
        { "functionCall": { "name": "echo", "willContinue": true } },
    ]);
    let body = json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] });
    let reply = read_whole(Provider::gemini(), body);
    assert_eq!(calls(&reply), [TEA, "!"]);
    assert_eq!(
        reply.message()["parts"][0],
        json!({ "functionCall": { "name": "echo", "args": { "item": "tea" } }, "thoughtSignature": "c2ln" })
    );
}

#[test]
fn cumulative_arguments_and_a_call_that_is_streamed_twice_give_one_call() {
    let head = |index: u8, arguments: &str| piece(Some(index), Some("x"), Some("echo"), arguments);
    let more = |arguments: &str| piece(Some(0), None, None, arguments);
    let without_id = |index: u8, arguments: &str| piece(Some(index), None, Some("echo"), arguments);
    let beside_empty_delta = json!({ "choices": [{ "delta": {}, "message": head(0, TEA)["choices"][0]["delta"] }] });
    for stream in [
        [head(0, r#"{"item""#), more(r#"{"item":"t"#), more(TEA), finish("tool_calls")],
        [head(0, r#"{"item""#), head(0, r#"{"item":"t"#), head(0, TEA), finish("tool_calls")],
        [head(0, r#"{"item":"#), more(r#""tea"}"#), head(1, TEA), finish("tool_calls")],
        [head(0, ""), more(TEA), without_id(0, TEA), finish("tool_calls")],
        [head(0, "{}"), without_id(0, TEA), without_id(0, TEA), finish("tool_calls")],
        [head(0, ""), without_id(1, r#"{"item":"#), without_id(2, r#""tea"}"#), finish("tool_calls")],
        [head(0, ""), piece(Some(1), Some("y"), None, TEA), more(""), finish("tool_calls")],
        [head(0, ""), more(""), beside_empty_delta, finish("tool_calls")],
    ] {
        assert_eq!(calls(&read_events(Provider::openai_chat(), &stream)), [TEA], "{stream:?}");
    }
}

#[test]
fn a_second_choice_is_the_rest_of_the_turn_only_if_the_first_announces_calls() {
    let with_first_ending = |reason: &str| {
        let call = json!({ "id": "x", "function": { "name": "echo", "arguments": TEA } });
        let choices = json!([
            { "index": 0, "message": { "content": "One moment." }, "finish_reason": reason },
            { "index": 1, "message": { "tool_calls": [call] }, "finish_reason": "tool_calls" },
        ]);
        read_whole(Provider::openai_chat(), json!({ "choices": choices }))
    };
    assert_eq!(calls(&with_first_ending("tool_calls")), [TEA]);
    assert_eq!((with_first_ending("stop").finish(), with_first_ending("stop").calls().len()), (Finish::CallAsText, 0));
}

#[test]
fn a_call_without_arguments_does_not_run_if_arguments_went_astray() {
    let block = json!({ "type": "tool_use", "id": "a", "name": "echo", "input": {} });
    let anthropic = [
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 1, "delta": { "partial_json": TEA } }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
    ];
    assert_eq!(calls(&read_events(Provider::anthropic(), &anthropic)), ["!{}"]);

    let responses = [
        json!({ "type": "response.function_call_arguments.delta", "output_index": 5, "delta": TEA }),
        json!({ "type": "response.completed", "response": { "output": [function_item("a", "")] } }),
    ];
    assert_eq!(calls(&read_events(Provider::openai_responses(), &responses)), ["!"]);

    let parts = json!([{ "functionCall": { "name": "echo" } }, { "functionCall": { "args": { "item": "tea" } } }]);
    let gemini = json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] });
    assert_eq!(calls(&read_whole(Provider::gemini(), gemini)), ["!{}"]);
}

#[test]
fn a_signature_after_a_call_does_not_show_that_the_token_limit_spared_it() {
    let parts = json!([{ "functionCall": { "name": "echo" } }, { "text": "", "thoughtSignature": "c2ln" }]);
    let body = json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "MAX_TOKENS" }] });
    assert_eq!(calls(&read_whole(Provider::gemini(), body)), ["!{}"]);
}

#[test]
fn a_second_response_in_one_stream_replaces_the_first_and_its_text_goes_back() {
    let created = |id: &str| json!({ "type": "response.created", "response": { "id": id } });
    let done = |id: &str| json!({ "type": "response.output_item.done", "item": function_item(id, TEA) });
    let text = json!({ "type": "response.output_text.delta", "delta": "Ordering." });
    let completed = json!({ "type": "response.completed", "response": {} });
    let stream = [created("r1"), done("a"), created("r2"), text, done("b"), completed];
    let reply = read_events(Provider::openai_responses(), &stream);
    assert_eq!((calls(&reply), &reply.message()[0]["content"]), (vec![TEA.to_owned()], &json!("Ordering.")));
}

#[test]
fn a_streamed_call_that_the_final_response_omits_is_kept() {
    let stream = [
        json!({ "type": "response.output_item.done", "output_index": 0, "item": function_item("a", TEA) }),
        json!({ "type": "response.completed", "response": { "status": "completed", "output": [] } }),
    ];
    let reply = read_events(Provider::openai_responses(), &stream);
    assert_eq!((calls(&reply), &reply.message()[0]["call_id"]), (vec![TEA.to_owned()], &json!("a")));
}

#[test]
fn only_the_last_start_of_a_call_that_starts_over_may_run() {
    let item = |kind: &str, arguments: &str| json!({ "type": format!("response.output_item.{kind}"), "output_index": 0, "item": function_item("a", arguments) });
    let garbled = r#"{"item":"tetea"}"#;
    let completed = json!({ "type": "response.completed", "response": {} });
    let stream = [item("added", garbled), item("added", ""), item("done", TEA), completed];
    assert_eq!(calls(&read_events(Provider::openai_responses(), &stream)), [&format!("!{garbled}"), TEA]);
}

#[tokio::test]
async fn a_custom_call_is_refused_in_its_own_shape() {
    let custom = json!({ "type": "custom_tool_call", "call_id": "a", "name": "echo", "input": "{}" });
    let reply = read_whole(Provider::openai_responses(), json!({ "output": [custom] }));
    let results = echo(json!({ "type": "object" })).call_all(&ctx(), reply.calls()).await;
    let answer = &reply.answer(&results).unwrap()[0];
    assert_eq!((&answer["type"], &answer["call_id"]), (&json!("custom_tool_call_output"), &json!("a")));
    assert!(answer["output"].as_str().unwrap().contains("did not run"));
}

#[test]
fn a_lost_call_is_no_answer() {
    let chat = |message: Value, reason: &str| {
        (Provider::openai_chat(), json!({ "choices": [{ "message": message, "finish_reason": reason }] }))
    };
    let invoke = r#"<invoke name="echo"><parameter name="item">tea</parameter></invoke>"#;
    for (provider, body) in [
        chat(json!({ "content": "Ordering." }), "tool_calls"),
        chat(json!({ "content": "", "reasoning_content": format!("<tool_call>{TEA}</tool_call>") }), "stop"),
        chat(json!({ "function_call": { "name": "echo", "arguments": TEA } }), "stop"),
        chat(json!({ "tool_calls": "echo" }), "stop"),
        (Provider::openai_chat(), json!({ "error": { "code": "tool_use_failed", "message": "Failed." } })),
        (Provider::anthropic(), json!({ "content": [{ "type": "text", "text": invoke }], "stop_reason": "end_turn" })),
        (Provider::gemini(), json!({ "candidates": [{ "finishReason": "MALFORMED_FUNCTION_CALL" }] })),
        (Provider::openai_responses(), json!({ "output": [{ "type": "local_shell_call", "call_id": "a" }] })),
    ] {
        let reply = read_whole(provider, body.clone());
        assert_eq!((reply.finish(), reply.calls().len()), (Finish::CallAsText, 0), "{body}");
        assert!(reply.answer(&[]).unwrap()[0].to_string().contains("did not run"), "{body}");
    }
}
