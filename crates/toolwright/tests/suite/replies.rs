use std::path::Path;

use toolwright::prelude::*;
use toolwright::provider::{Finish, Provider, ProviderError, Reply};
use toolwright::{Media, Part};

use crate::support::*;

pub(crate) fn events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {}\r\n\r\n", event.as_str().map_or(event.to_string(), String::from)))
        .collect()
}

/// Reads a body whole and a byte at a time, which must give the same.
pub(crate) fn read(provider: Provider, body: &str) -> Result<Reply, ProviderError> {
    let offer = provider.offer(&echo(json!({ "type": "object" }))).unwrap();
    let (whole, mut stream) = (offer.read_reply(body.as_bytes()), offer.read_stream());
    let fed = body.bytes().try_for_each(|byte| stream.feed(&[byte]).map(drop));
    assert_eq!(fed.and_then(|()| stream.finish()).map(|reply| json!(reply)), whole.clone().map(|reply| json!(reply)));
    whole
}

/// Each call as its arguments, after `!` if it is truncated.
pub(crate) fn calls(reply: &Reply) -> Vec<String> {
    reply
        .calls()
        .iter()
        .map(|call| format!("{}{}", if call.is_truncated() { "!" } else { "" }, call.arguments()))
        .collect()
}

#[test]
fn a_real_servers_replies_are_read_rightly() {
    let (paris, compact, answer) = (r#"{"city": "Paris"}"#, r#"{"city":"Paris"}"#, "The weather in Paris is");
    let captures: [(&str, &[&str], &str, u64); 13] = [
        ("chat.json", &[paris], "", 295),
        ("chat-required.json", &[paris], "", 295),
        ("chat-parallel.json", &[paris, r#"{"city": "Tokyo"}"#], "", 298),
        ("chat-stream.sse", &[paris], "", 295),
        ("chat-cut.json", &[r#"!{"city":"#], "", 295),
        ("chat-notool.json", &[], "The query cannot", 291),
        ("chat-turn2.json", &[], answer, 371),
        ("messages.json", &[compact], "", 295),
        ("messages-stream.sse", &[paris], "", 295),
        ("messages-turn2.json", &[], answer, 371),
        ("responses.json", &[paris], "", 295),
        ("responses-stream.sse", &[paris], "", 295),
        ("responses-turn2.json", &[], answer, 371),
    ];
    for (file, expected, text, input_tokens) in captures {
        let provider = match &file[..1] {
            "c" => Provider::openai_chat(),
            "m" => Provider::anthropic(),
            _ => Provider::openai_responses(),
        };
        let body =
            std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/wire").join(file)).unwrap();
        let reply = read(provider, &body).unwrap();
        assert_eq!(
            (calls(&reply), reply.usage().input_tokens()),
            (expected.iter().map(|call| call.to_string()).collect(), input_tokens),
            "{file}"
        );
        assert!(
            reply.text().starts_with(text) && reply.calls().iter().all(|call| call.name() == "get_weather"),
            "{file}"
        );
        if file.ends_with(".sse") {
            let ending = ["\"finish_reason\":\"tool_calls\"", "message_delta", "response.completed"]
                .iter()
                .find_map(|ending| body.find(ending));
            for early in (0..ending.unwrap()).step_by(61).filter_map(|end| read(provider, &body[..end]).ok()) {
                assert!(
                    early.finish() == Finish::Interrupted && early.calls().iter().all(ToolCall::is_truncated),
                    "{file}"
                );
            }
        }
    }
}

pub(crate) fn piece(index: Option<u8>, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] } }] })
}

pub(crate) fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

#[test]
fn careless_chat_streams_give_the_calls_that_were_meant() {
    let (echo, one, two) = (Some("echo"), r#"{"a":1}"#, r#"{"a":2}"#);
    for (pieces, expected) in [
        (vec![piece(None, None, echo, one), piece(None, None, echo, two), finish("stop")], vec![one, two]),
        (
            vec![
                piece(Some(0), Some("x"), echo, one),
                piece(Some(0), Some("x"), echo, ""),
                piece(Some(0), None, None, two),
                finish("stop"),
            ],
            vec![one, two],
        ),
        (
            vec![
                piece(Some(0), Some(""), echo, "{\"a\""),
                piece(Some(1), Some(""), echo, two),
                piece(Some(0), None, echo, ":1}"),
                finish("stop"),
            ],
            vec![one, two],
        ),
        (
            vec![piece(Some(0), Some("x"), echo, one), piece(Some(0), Some("x"), echo, one), finish("tool_calls")],
            vec![one],
        ),
        (
            vec![
                piece(Some(0), Some("x"), echo, one),
                piece(Some(1), Some("y"), echo, two),
                finish("length"),
                finish("stop"),
            ],
            vec![one, r#"!{"a":2}"#],
        ),
        (vec![piece(Some(0), Some("x"), echo, ""), json!("[DONE]")], vec!["!"]),
    ] {
        let reply = read(Provider::local(), &events(&pieces)).unwrap();
        assert_eq!(calls(&reply), expected, "{pieces:?}");
        let ids: std::collections::BTreeSet<_> =
            reply.calls().iter().filter_map(ToolCall::id).filter(|id| !id.is_empty()).collect();
        assert_eq!(ids.len(), expected.len());
    }
}

#[test]
fn an_error_in_mid_stream_or_another_providers_reply_is_an_error() {
    let start = events(&[piece(Some(0), Some("x"), Some("echo"), "{}")]);
    for error in [
        r#"data: {"error": {"type": "overloaded_error", "message": "busy"}}"#,
        "event: error\ndata: {\"message\": \"busy\"}",
        r#"data: {"object": "error", "message": "busy"}"#,
    ] {
        assert!(
            read(Provider::openai_chat(), &format!("{start}{error}\n\ndata: [DONE]\n\n"))
                .unwrap_err()
                .to_string()
                .contains("busy")
        );
    }
    assert!(
        read(Provider::gemini(), &start).is_err()
            && read(Provider::anthropic(), "<html>").is_err()
            && read(Provider::openai_chat(), "").is_err()
    );
}

#[test]
fn a_call_written_as_text_is_neither_run_nor_an_answer() {
    let finish = |text: &str| {
        read(Provider::local(), &json!({ "choices": [{ "message": { "content": text } }] }).to_string()).unwrap()
    };
    for text in [r#"<tool_call>{"name": "echo"}</tool_call>"#, r#"{"name": "echo", "arguments": {}}"#] {
        assert_eq!(
            (finish(text).finish(), finish(text).answer(&[]).unwrap()[0]["role"].as_str()),
            (Finish::CallAsText, Some("user"))
        );
    }
    assert_eq!(finish("Some models write a <tool_call> tag.").finish(), Finish::Stop);
}

#[test]
fn the_message_keeps_signatures_and_loses_broken_arguments() {
    let delta = |index: u8, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let anthropic = read(
        Provider::anthropic(),
        &events(&[
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "thinking", "thinking": "" } }),
            delta(0, json!({ "type": "thinking_delta", "thinking": "hmm é" })),
            delta(0, json!({ "type": "signature_delta", "signature": "c2ln" })),
            json!({ "type": "content_block_start", "index": 1, "content_block": { "type": "tool_use", "id": "t", "name": "echo", "input": {} } }),
            delta(1, json!({ "type": "input_json_delta", "partial_json": "{\"a\": 12" })),
            json!({ "type": "content_block_stop", "index": 1 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "max_tokens" } }),
        ]),
    );
    assert_eq!(
        anthropic.unwrap().message()["content"],
        json!([
            { "type": "thinking", "thinking": "hmm é", "signature": "c2ln" },
            { "type": "tool_use", "id": "t", "name": "echo", "input": {} },
        ])
    );

    let parts = json!([{ "text": "so", "thought": true }, { "functionCall": { "name": "echo", "args": {} }, "thoughtSignature": "c2ln" }]);
    let gemini = read(
        Provider::gemini(),
        &json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] }).to_string(),
    )
    .unwrap();
    assert_eq!((&gemini.message()["parts"], gemini.text(), gemini.finish()), (&parts, "", Finish::Calls));

    let chat = read(Provider::openai_chat(), &events(&[piece(None, None, Some("echo"), "{'a': 1,}"), finish("stop")]))
        .unwrap();
    assert_eq!(chat.message()["tool_calls"][0]["function"]["arguments"], r#"{"a":1}"#);
}

/// The start of a PNG file of one pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB";

#[test]
fn an_image_goes_under_its_true_type_or_is_left_out_with_the_reason() {
    let body = json!({ "content": [{ "type": "tool_use", "id": "a", "name": "echo" }] });
    let reply = read(Provider::anthropic(), &body.to_string()).unwrap();
    let sent = |media: Media| reply.answer(&[Part::Image(media).into()]).unwrap()[0]["content"][0]["content"].clone();

    assert_eq!(sent(Media::from_base64("image/jpeg", PNG))[1]["source"]["media_type"], "image/png");
    assert!(sent(Media::new("image/svg+xml", "<svg/>")).as_str().unwrap().contains("An image was left out"));
    assert!(sent(Media::new("image/png", vec![0; 4 << 20])).as_str().unwrap().contains("5 MB"));
}

#[test]
fn results_go_back_in_each_providers_shape() {
    let results =
        [ToolResult::success(""), ToolResult::error("no"), Part::Image(Media::from_base64("image/png", PNG)).into()];
    let three = |item: fn(&str) -> Value| json!([item("a"), item("b"), item("c")]);
    let answer = |provider, body: Value| {
        let reply = read(provider, &body.to_string()).unwrap();
        assert!(reply.answer(&results[..2]).is_err());
        json!(reply.answer(&results).unwrap())
    };
    let chat = answer(
        Provider::openai_chat(),
        json!({ "choices": [{ "message": { "tool_calls": three(|id| json!({ "id": id, "function": { "name": "echo" } })) } }] }),
    );
    assert_eq!(
        [0, 1, 2].map(|index| chat[index]["content"].as_str().unwrap()),
        ["(no output)", "Error: no", "[image: image/png]"]
    );

    let responses = answer(
        Provider::openai_responses(),
        json!({ "output": three(|id| json!({ "type": "function_call", "call_id": id, "name": "echo" })) }),
    );
    assert_eq!(
        (&responses[1]["call_id"], &responses[2]["output"][1]["image_url"]),
        (&json!("b"), &json!(format!("data:image/png;base64,{PNG}")))
    );

    let anthropic = &answer(
        Provider::anthropic(),
        json!({ "content": three(|id| json!({ "type": "tool_use", "id": id, "name": "echo" })) }),
    )[0]["content"];
    assert_eq!((&anthropic[1]["is_error"], &anthropic[2]["content"][1]["source"]["data"]), (&json!(true), &json!(PNG)));

    let gemini = &answer(
        Provider::gemini(),
        json!({ "candidates": [{ "content": { "parts": three(|_| json!({ "functionCall": { "name": "echo" } })) } }] }),
    )[0]["parts"];
    assert_eq!(
        (&gemini[1], &gemini[3]["inlineData"]["data"]),
        (&json!({ "functionResponse": { "name": "echo", "response": { "error": "no" } } }), &json!(PNG))
    );
}
