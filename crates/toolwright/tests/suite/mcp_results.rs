//! Another server's definitions and results pass through whole, and hooks still have the last word.

use toolwright::Effect;
use toolwright::mcp::McpServer;
use toolwright::prelude::*;
use toolwright::python::CodeMode;

use crate::mcp::Wire;
use crate::mcp_mock::*;
use crate::python::builder;
use crate::support::*;

/// A result with every field that the protocol has, each of which holds `word`.
fn full_result(word: &str) -> Value {
    let meta = json!({ "example.com/note": word });
    let annotations = json!({ "audience": ["user"], "priority": 0.3, "lastModified": word });
    let link = json!({
        "type": "resource_link", "uri": "db://7", "mimeType": "text/csv", "name": word, "title": word,
        "description": word, "size": 912, "icons": [{ "src": word }], "annotations": annotations, "_meta": meta,
    });
    let embedded = json!({ "uri": "db://8", "mimeType": "text/plain", "text": word, "_meta": meta });
    json!({
        "content": [
            { "type": "text", "text": word, "annotations": annotations, "_meta": meta },
            { "type": "image", "mimeType": "image/png", "data": "cG5n", "annotations": annotations, "_meta": meta },
            { "type": "audio", "mimeType": "audio/wav", "data": "d2F2", "annotations": annotations },
            link,
            { "type": "resource", "resource": embedded, "_meta": meta },
            { "type": "resource", "resource": { "uri": "db://9", "blob": "cG5n" } },
        ],
        "structuredContent": { "note": word },
        "isError": false,
        "_meta": meta,
    })
}

fn full_failure(word: &str) -> Value {
    let mut failure = full_result(word);
    failure["content"].as_array_mut().unwrap().truncate(4);
    failure["content"][0] = json!({ "type": "text", "text": word });
    failure["isError"] = true.into();
    failure
}

/// What a client of the revision gets from the registry, without what the server says of itself.
async fn served(registry: &ToolRegistry, revision: &str, method: &str, mut params: Value) -> Value {
    let mut wire = Wire::to(McpServer::new(registry.clone()));
    if revision == HANDSHAKE {
        wire.shake_hands(json!({})).await;
    } else {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = revision.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    }
    let mut result = wire.request(method, params).await["result"].take();
    result.as_object_mut().unwrap().remove("resultType");
    if let Some(Value::Object(meta)) = result.get_mut("_meta") {
        meta.remove("io.modelcontextprotocol/serverInfo");
    }
    result
}

async fn passed_on(registry: &ToolRegistry, revision: &str, result: &Value) -> Value {
    served(registry, revision, "tools/call", json!({ "name": "s_read", "arguments": { "result": result } })).await
}

#[tokio::test]
async fn a_result_passes_whole_directly_and_through_call_tool() {
    for revision in [HANDSHAKE, STATELESS] {
        let (registry, _clients) = Mock::start(revision).await.connect().await;
        let front = CodeMode::new(builder(&registry).build_one_shot().unwrap()).into_registry().unwrap();
        for result in [full_result("plain"), full_failure("plain")] {
            assert_eq!(passed_on(&registry, revision, &result).await, result);
            let arguments = json!({ "name": "s_read", "arguments": { "result": result } });
            let params = json!({ "name": "call_tool", "arguments": arguments });
            assert_eq!(served(&front, revision, "tools/call", params).await, result);
        }
        assert_eq!(passed_on(&registry, revision, &full_failure(SECRET)).await, full_failure("[hidden]"));
    }
}

#[tokio::test]
async fn a_definition_passes_whole_also_through_a_merge() {
    let mut tool = json!({
        "name": "find",
        "title": "Look up",
        "description": "Finds.",
        "inputSchema": { "type": "object" },
        "annotations": { "readOnlyHint": true, "openWorldHint": false },
        "icons": [{ "src": "data:image/png;base64,cG5n", "sizes": ["any"], "theme": "dark" }],
        "_meta": { "example.com/cost": 2 },
    });
    let mock = Mock::start(HANDSHAKE).await;
    mock.settings().list = json!({ "tools": [tool] });
    let (registry, _clients) = mock.connect().await;
    let merged = ToolRegistry::new();
    merged.merge("far_", &registry).unwrap();

    tool["name"] = "far_s_find".into();
    for revision in [HANDSHAKE, STATELESS] {
        assert_eq!(served(&merged, revision, "tools/list", json!({})).await["tools"], json!([tool]));
    }
}

struct Redacts;

#[async_trait]
impl Hook for Redacts {
    async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, result: &mut ToolResult) {
        result.map_text(|text| text.replace("card-4242", "card"));
    }
}

#[tokio::test]
async fn nothing_gets_round_a_hook() {
    let (registry, _clients) = Mock::start(HANDSHAKE).await.connect().await;
    for result in [full_result, full_failure] {
        let redacted = passed_on(&registry.clone().with_hook(Redacts), HANDSHAKE, &result("card-4242")).await;
        assert_eq!(redacted, result("card"));
        let replaced = passed_on(&registry.clone().with_hook(ReplacesAll), HANDSHAKE, &result("card-4242")).await;
        assert_eq!(replaced, json!({ "content": text("hidden")["content"], "isError": false }));
    }
}

#[tokio::test]
async fn a_result_is_still_whole_after_it_was_stored() {
    let (registry, _clients) = Mock::start(HANDSHAKE).await.connect().await;
    for result in [full_result("plain"), full_failure("plain")] {
        let stored = json!(registry.call(&ctx(), ToolCall::from_value("s_read", json!({ "result": result }))).await);
        let later = ToolRegistry::new();
        add(&later, spec("s_read"), move |_, _| {
            std::future::ready(Ok(serde_json::from_value(stored.clone()).unwrap()))
        });
        assert_eq!(passed_on(&later, HANDSHAKE, &Value::Null).await, result);
    }
}

#[tokio::test]
async fn a_script_sees_what_a_link_leads_to() {
    let (registry, _clients) = Mock::start(HANDSHAKE).await.connect().await;
    let link = json!({ "type": "resource_link", "uri": "db://7", "name": "May.csv", "size": 912 });
    let code = format!("link = s_read(result={})\n[link['name'], link['size']]", json!({ "content": [link] }));
    let output = builder(&registry).build_one_shot().unwrap().run(&ctx(), &code).await.unwrap();
    assert_eq!(output.value(), &json!(["May.csv", 912]));
}

#[tokio::test]
async fn output_that_breaks_its_schema_comes_with_a_warning() {
    let mock = Mock::start(HANDSHAKE).await;
    mock.settings().list["tools"][1]["outputSchema"] = object(json!({ "count": { "type": "integer" } }));
    let (registry, _clients) = mock.connect().await;
    let counted = async |count: Value| {
        let result = json!({ "content": text("counted")["content"], "structuredContent": { "count": count } });
        registry.call(&ctx(), ToolCall::from_value("s_write", json!({ "result": result }))).await
    };
    assert_eq!(counted(json!(3)).await.text(), "counted");

    let broken = counted(json!("many")).await;
    assert!(broken.text().contains("output schema at /count") && !broken.text().contains("many"), "{}", broken.text());
    assert_eq!(broken.effect(), Effect::Finished);
    assert_eq!(broken.into_value().unwrap(), json!({ "count": "many" }));
}
