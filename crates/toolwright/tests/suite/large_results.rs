//! What code mode keeps of results: a large one whole, behind a handle, and the shape of every one.

use toolwright::mcp::McpServer;
use toolwright::prelude::*;
use toolwright::provider::Provider;
use toolwright::python::Engine;
use toolwright::{Media, Part};

use crate::engines::on_both_engines;
use crate::journal_scripts::{front, script};
use crate::mcp::Wire;
use crate::python::{builder, on};
use crate::support::*;

on_both_engines!(a_large_result_is_previewed_and_a_script_reads_all_of_it, a_key_error_lists_the_keys_that_exist);

fn bank(log: &Log) -> ToolRegistry {
    let (registry, log) = (ToolRegistry::new(), log.clone());
    add(&registry, spec("statement").with_tier(Tier::Observe), move |_, args| {
        log.push("statement");
        let row = |n| json!({ "id": n, "payee": "card 4242", "shares": { "a@example.com": 1 } });
        let rows: Vec<Value> = (0..args["rows"].as_u64().unwrap()).map(row).collect();
        async move { Ok(ToolResult::json(&rows)?) }
    });
    registry
}

fn statement(rows: u32) -> Value {
    json!({ "name": "statement", "arguments": { "rows": rows } })
}

fn reading(preview: &str, code: &str) -> ToolCall {
    let call = &preview[preview.find("stored_result(").unwrap()..];
    script(&format!("kept = {}\n{code}", &call[..=call.find(')').unwrap()]))
}

async fn shown(gateway: &ToolRegistry, caller: ToolContext, name: &str, arguments: Value) -> Value {
    let mut wire = Wire::for_caller(McpServer::new(gateway.clone()), caller);
    wire.call(json!({ "name": name, "arguments": arguments })).await["result"].take()
}

fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

async fn a_large_result_is_previewed_and_a_script_reads_all_of_it(engine: Engine) {
    let log = Log::default();
    let gateway = front(on(&engine, &bank(&log)));
    let owner = || ctx().with_principal("a");
    for (name, arguments) in
        [("call_tool", statement(5_000)), ("run_python", json!({ "code": "statement(rows=5000)" }))]
    {
        let result = shown(&gateway, owner(), name, arguments).await;
        let preview = text_of(&result);
        assert!(result.to_string().len() < 8_000, "{result}");
        assert!(preview.contains(r#"list[{"id": int, "payee": str, "shares": dict[str, int]}]"#), "{preview}");
        assert_eq!(gateway.call(&owner(), reading(preview, "[len(kept), kept[-1]['id']]")).await.text(), "[5000,4999]");
        for other in [ctx(), ctx().with_principal("b"), owner().with_tenant("north")] {
            assert!(gateway.call(&other, reading(preview, "")).await.text().contains("no stored result"));
        }
        assert_eq!(log.take(), ["statement"]);
    }

    let printed = shown(&gateway, ctx(), "run_python", json!({ "code": "print('é' * 60_000)\n7" })).await;
    assert_eq!(
        gateway.call(&ctx(), reading(text_of(&printed), "[len(kept), kept[-1]]")).await.text(),
        r#"[60002,"7"]"#
    );
}

#[tokio::test]
async fn whichever_is_large_of_a_servers_text_and_its_structured_content_is_kept() {
    let long = "x".repeat(200_000);
    for (text, structured, kept) in [(&*long, json!({ "n": 1 }), "200000"), ("one row", json!({ "row": long }), "1")] {
        let details =
            json!({ "structured": structured.to_string(), "imported": true, "meta": json!({ "a": long }).to_string() });
        let result: ToolResult =
            serde_json::from_value(json!({ "parts": [{ "text": text }], "details": details })).unwrap();
        let registry = ToolRegistry::new();
        add(&registry, spec("export"), move |_, _| std::future::ready(Ok(result.clone())));
        let gateway = front(builder(&registry));
        let result = shown(&gateway, ctx(), "call_tool", json!({ "name": "export" })).await;
        assert!(result.to_string().len() < 8_000);
        assert_eq!(gateway.call(&ctx(), reading(text_of(&result), "len(kept)")).await.text(), kept);
    }
}

struct Redacts;

#[async_trait]
impl Hook for Redacts {
    async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, result: &mut ToolResult) {
        result.map_text(|text| text.replace("4242", "****").replace("payee", "hidden"));
    }
}

#[tokio::test]
async fn what_is_kept_has_been_reviewed_by_the_hooks_of_the_front() {
    let plain = front(builder(&bank(&Log::default())));
    let result = shown(&plain.clone().with_hook(Redacts), ctx(), "call_tool", statement(5_000)).await;
    assert!(!text_of(&result).contains("card 4242"));
    assert_eq!(plain.call(&ctx(), reading(text_of(&result), "kept[0]['hidden']")).await.text(), "card ****");
}

#[tokio::test]
async fn the_host_gets_the_whole_result_and_a_model_the_preview_with_its_images() {
    let registry = ToolRegistry::new();
    add(&registry, spec("scan").with_max_result_bytes(100), |_, _| async {
        Ok(ToolResult::success("x".repeat(500)).with_part(Part::Image(Media::new("image/png", b"png"))))
    });
    let gateway = front(builder(&registry));
    let result = shown(&gateway, ctx(), "call_tool", json!({ "name": "scan" })).await;
    assert!(text_of(&result).contains("stored_result(") && text_of(&result).len() < 500, "{result}");
    assert_eq!(result["content"][1]["type"], "image");

    let offer = Provider::openai_chat().offer(&gateway).unwrap();
    let call = json!({ "id": "1", "type": "function", "function": { "name": "call_tool", "arguments": r#"{"name":"scan"}"# } });
    let choice = json!({ "finish_reason": "tool_calls", "message": { "role": "assistant", "tool_calls": [call] } });
    let reply = offer.read_reply(json!({ "choices": [choice] }).to_string().as_bytes()).unwrap();
    let results = gateway.call_all(&ctx(), reply.calls()).await;
    assert!(results[0].text().starts_with(&"x".repeat(500)));
    assert!(json!(reply.answer(&results).unwrap()).to_string().contains("stored_result("));
}

#[tokio::test]
async fn a_shape_is_shown_only_in_searches_and_only_to_the_caller_who_saw_it() {
    let owner = || ctx().with_principal("a").with_tenant("north");
    for call in [ToolCall::from_value("call_tool", statement(2)), script("len(statement(rows=2))")] {
        let gateway = front(builder(&bank(&Log::default()).with_hook(Redacts)));
        let search =
            async |caller| gateway.call(&caller, ToolCall::new("search_tools", r#"{"query": "statement"}"#)).await;
        let (before, listed) = (search(owner()).await.text().into_owned(), json!(gateway.view(&owner()).specs()));
        assert!(!gateway.call(&owner(), call).await.is_error());

        let learned = r#"# statement has returned: list[{"hidden": str, "id": int, "shares": dict[str, int]}]"#;
        assert_eq!(search(owner()).await.text(), format!("{before}\n{learned}"));
        assert_eq!(search(ctx().with_principal("b").with_tenant("north")).await.text(), before);
        assert_eq!(search(ctx().with_principal("a").with_tenant("south")).await.text(), before);
        assert_eq!(json!(gateway.view(&owner()).specs()), listed);
    }
}

async fn a_key_error_lists_the_keys_that_exist(engine: Engine) {
    let python = on(&engine, &bank(&Log::default())).build_one_shot().unwrap();
    let error = python.run(&ctx(), "statement(rows=3)[0]['amount']").await.unwrap_err().to_string();
    assert!(error.ends_with(r#"statement: list[{"id": int, "payee": str, "shares": dict[str, int]}]"#), "{error}");
    assert!(!python.run(&ctx(), "{}['amount']").await.unwrap_err().to_string().contains("keys"));
}
