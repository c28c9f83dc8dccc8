//! Reads what a server sends, keeping what rmcp's types would lose of a reply that strays from the protocol.
//!
//! Such a piece is put under a key of our own, where rmcp passes it on unread, and is taken out again on arrival.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rmcp::model::{JsonRpcMessage, RequestId, ServerJsonRpcMessage, ServerResult, Tool};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::mcp::unreadable::without_lone_surrogates;

const VERBATIM: &str = "toolwright/verbatim";
/// A result with one of these is a call's.
const CALL_KEYS: [&str; 3] = ["content", "structuredContent", "isError"];
/// Any result may have these.
pub(super) const COMMON_KEYS: [&str; 2] = ["resultType", "_meta"];

/// Reads one message. A result is worth having even with a character spoilt.
pub(super) fn parse(bytes: &[u8]) -> serde_json::Result<ServerJsonRpcMessage> {
    serde_json::from_str(&prepare(&String::from_utf8_lossy(bytes)))
}

/// Reads the body of an HTTP response as the answer to the request that it came back for.
pub(super) fn answer_to(request: &RequestId, body: &[u8]) -> Option<ServerJsonRpcMessage> {
    let mut message = parse(body).ok()?;
    let is_ours = |id: &RequestId| id.to_string() == request.to_string();
    match &mut message {
        JsonRpcMessage::Response(response) if is_ours(&response.id) => response.id = request.clone(),
        JsonRpcMessage::Error(error) => match &error.id {
            Some(id @ RequestId::Number(_)) if !is_ours(id) => return None,
            // A server that has not read the request sends no id, or a word in its place.
            _ => error.id = Some(request.clone()),
        },
        _ => return None,
    }
    Some(message)
}

/// The text of a message, in a form that rmcp reads whole.
pub(super) fn prepare(text: &str) -> Cow<'_, str> {
    let mut text = without_lone_surrogates(text.trim_start_matches('\u{feff}'));
    if let Some(message) = without_unused_half(&text) {
        text = message.into();
    }
    match protect(&text) {
        Some(message) => message.to_string().into(),
        None => text,
    }
}

/// JSON-RPC 1.0 has both `result` and `error` in every reply, one of them null. `None` for any other message.
fn without_unused_half(text: &str) -> Option<String> {
    // Every message passes here, and most are spared the parsing.
    if !text.contains("error") {
        return None;
    }
    let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let unused = match (members.get("result")?.get(), members.get("error")?.get()) {
        (_, "null") => "error",
        ("null", _) => "result",
        _ => return None,
    };
    members.remove(unused);
    serde_json::to_string(&members).ok()
}

/// `None` if the message needs no change.
fn protect(text: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Outline {
        result: BTreeMap<String, IgnoredAny>,
    }

    let Outline { result } = serde_json::from_str(text).ok()?;
    let is_call = CALL_KEYS.iter().any(|key| result.contains_key(*key));
    if is_call && result.keys().any(|key| !is_protocol_key(key)) {
        let mut message: Value = serde_json::from_str(text).ok()?;
        message["result"] = json!({ VERBATIM: message["result"].take() });
        return Some(message);
    }
    if result.contains_key("tools") {
        let mut message: Value = serde_json::from_str(text).ok()?;
        for definition in message["result"]["tools"].as_array_mut()? {
            protect_definition(definition);
        }
        return Some(message);
    }
    None
}

/// rmcp learns from a list which arguments to repeat as headers, and learns nothing if one definition is malformed.
fn protect_definition(definition: &mut Value) {
    if Tool::deserialize(&*definition).is_ok() {
        return;
    }
    let name = definition["name"].as_str().unwrap_or_default();
    let schema = definition["inputSchema"].as_object().cloned().unwrap_or_default();
    *definition = json!({ "name": name, "inputSchema": schema, "_meta": { VERBATIM: definition } });
}

/// Whether a call's result may have this key.
pub(super) fn is_protocol_key(key: &str) -> bool {
    CALL_KEYS.contains(&key) || COMMON_KEYS.contains(&key)
}

/// A result as the server sent it.
pub(super) fn restore_result(result: ServerResult) -> Value {
    let mut result = match result {
        ServerResult::CustomResult(custom) => custom.0,
        typed => json!(typed),
    };
    match result.get_mut(VERBATIM) {
        Some(original) => original.take(),
        None => result,
    }
}

/// A definition as the server sent it.
pub(super) fn restore_definition(mut definition: Value) -> Value {
    match definition.get_mut("_meta").and_then(|meta| meta.get_mut(VERBATIM)) {
        Some(original) => original.take(),
        None => definition,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(result: &Value) -> ServerResult {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "result": result });
        let JsonRpcMessage::Response(response) = parse(message.to_string().as_bytes()).unwrap() else { panic!() };
        response.result
    }

    #[test]
    fn a_result_arrives_whole_whatever_its_shape() {
        for result in [
            json!({ "content": [], "balance": 731 }),
            json!({ "content": [{ "type": "text", "text": "two" }], "tools": [] }),
            json!({ "content": "plain" }),
            json!({ "toolResult": 7 }),
            json!("done"),
        ] {
            assert_eq!(restore_result(read(&result)), result);
        }
    }

    #[test]
    fn a_null_beside_the_result_or_the_error_is_passed_over() {
        let success = br#"{"jsonrpc": "2.0", "id": 1, "result": {"content": []}, "error": null}"#;
        let failure = br#"{"jsonrpc": "2.0", "id": 1, "result": null, "error": {"code": 1, "message": "no"}}"#;
        assert!(matches!(parse(success), Ok(JsonRpcMessage::Response(_))));
        assert!(matches!(parse(failure), Ok(JsonRpcMessage::Error(_))));
    }

    #[test]
    fn a_list_with_malformed_definitions_is_still_a_list() {
        let tools = json!([{ "name": "good", "inputSchema": {} }, { "name": "bare" }, { "title": 7 }, null]);
        let list = read(&json!({ "tools": tools }));
        assert!(matches!(list, ServerResult::ListToolsResult(_)));
        let arrived = restore_result(list)["tools"].as_array().unwrap().clone();
        assert_eq!(arrived.into_iter().map(restore_definition).collect::<Value>(), tools);
    }

    #[test]
    fn a_body_answers_its_own_request_and_no_other() {
        let answered_id = |id: Value, key: &str| {
            let body = json!({ "jsonrpc": "2.0", "id": id, key: { "code": -32000, "message": "no" } });
            answer_to(&RequestId::Number(4), body.to_string().as_bytes()).map(|answer| json!(answer)["id"].clone())
        };
        for id in [json!(4), json!(null), json!("server-error")] {
            assert_eq!(answered_id(id, "error"), Some(json!(4)));
        }
        assert_eq!(answered_id(json!("4"), "result"), Some(json!(4)));
        assert_eq!(answered_id(json!(5), "result"), None);
        assert_eq!(answered_id(json!(5), "error"), None);
    }
}
