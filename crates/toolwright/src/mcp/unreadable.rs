//! What is done about a message that cannot be read, so that nobody is left waiting on it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The `data` of the error that is put in the place of a reply.
const UNREADABLE_REPLY: &str = "toolwright/unreadable-reply";

/// What an unreadable line seems to be, with the error message that answers it or stands for it.
#[derive(Debug, PartialEq)]
pub(super) enum Unreadable {
    /// Its sender waits for this refusal.
    Request(Value),
    /// One of our requests waits for it, and gets this error.
    Reply(Value),
    /// It is no message at all. A server refuses it, and a client passes over it.
    Noise(Value),
    /// A notification, or an error without an id. Neither is ever answered.
    Unanswerable,
}

impl Unreadable {
    pub(super) fn too_long(start: &[u8], max_bytes: usize) -> Self {
        Self::new(start, ErrorCode::INVALID_REQUEST, &format!("it is over {max_bytes} bytes"))
    }

    pub(super) fn malformed(line: &[u8], error: &serde_json::Error) -> Self {
        match serde_json::from_slice::<Value>(line) {
            Ok(_) => Self::new(line, ErrorCode::INVALID_REQUEST, "it is not JSON-RPC"),
            Err(_) => Self::new(line, ErrorCode::PARSE_ERROR, &error.to_string()),
        }
    }

    fn new(line: &[u8], code: ErrorCode, cause: &str) -> Self {
        let fields = envelope(&String::from_utf8_lossy(line));
        let has = |key| fields.contains_key(key);
        let error = json!({ "code": code, "message": format!("a message cannot be read: {cause}") });
        let mut failure = json!({ "jsonrpc": "2.0", "id": fields.get("id"), "error": error });
        if has("method") {
            return if has("id") { Self::Request(failure) } else { Self::Unanswerable };
        }
        if has("id") && (has("result") || has("error")) {
            failure["error"]["data"] = UNREADABLE_REPLY.into();
            return Self::Reply(failure);
        }
        if has("error") { Self::Unanswerable } else { Self::Noise(failure) }
    }
}

/// Whether the error stands for a reply that could not be read, and so says nothing of how the request went.
pub(super) fn is_unreadable_reply(error: &ErrorData) -> bool {
    error.data.as_ref().is_some_and(|data| data == UNREADABLE_REPLY)
}

/// A message's top-level keys and its id, as far as they can be read. Every other value is null.
fn envelope(line: &str) -> HashMap<String, Value> {
    if let Some(fields) = top_level(line) {
        return fields;
    }
    // The damage is most likely in the payload, so the message is closed where that starts.
    for payload in ["\"params\"", "\"result\""] {
        if let Some((start, _)) = line.split_once(payload)
            && let Some(fields) = top_level(&format!("{start}{payload}:0}}"))
        {
            return fields;
        }
    }
    HashMap::new()
}

fn top_level(text: &str) -> Option<HashMap<String, Value>> {
    let mut fields = HashMap::new();
    for (key, raw) in serde_json::from_str::<HashMap<String, &RawValue>>(text).ok()? {
        let value = if key == "id" { serde_json::from_str(raw.get()).unwrap_or_default() } else { Value::Null };
        fields.insert(key, value);
    }
    Some(fields)
}

/// Replaces the escape of half a character, which JavaScript writes when it cuts a string inside an emoji.
pub(super) fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    // An escaped backslash and a whole pair are matched too, so that neither is taken for a lone half.
    static ESCAPES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(?<lone>\\ud[89a-f]..)").ok());
    let Some(escapes) = ESCAPES.as_ref() else { return json.into() };
    escapes.replace_all(json, |found: &Captures<'_>| match found.name("lone") {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => found[0].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(line: &str) -> Unreadable {
        Unreadable::new(line.as_bytes(), ErrorCode::PARSE_ERROR, "cut")
    }

    #[test]
    fn a_damaged_message_keeps_its_id() {
        let Unreadable::Request(refusal) = judge(r#"{"id":7,"method":"ping","params":{"a"#) else { panic!() };
        assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!(7), &json!(-32700)));

        let Unreadable::Reply(failure) = judge(r#"{"id":"a","result":{"content":["#) else { panic!() };
        assert_eq!(failure["id"], "a");
        assert!(is_unreadable_reply(&serde_json::from_value(failure["error"].clone()).unwrap()));
    }

    #[test]
    fn what_nobody_waits_on_is_not_answered() {
        assert_eq!(judge(r#"{"method":"notifications/progress","params":{"#), Unreadable::Unanswerable);
        assert_eq!(judge(r#"{"error":7}"#), Unreadable::Unanswerable);
        assert!(matches!(judge("listening on port 80"), Unreadable::Noise(_)));
    }

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        assert_eq!(without_lone_surrogates(r"a\ud83d b\uDE00"), "a\u{fffd} b\u{fffd}");
        assert_eq!(without_lone_surrogates(r"\ud83d\ude00 \\ud83d"), r"\ud83d\ude00 \\ud83d");
    }
}
