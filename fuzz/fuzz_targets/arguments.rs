//! Any text as a call's arguments: the parser must agree with serde_json, and mending must settle at once.
#![no_main]

use std::sync::LazyLock;

use toolwright::prelude::*;

static REGISTRY: LazyLock<ToolRegistry> = LazyLock::new(|| {
    let typed = json!({ "type": "object", "properties": {
        "n": { "type": "integer" },
        "on": { "type": ["boolean", "null"] },
        "s": { "type": "string" },
        "e": { "enum": ["a", "B"] },
        "list": { "type": "array", "items": { "anyOf": [{ "type": "number" }, { "$ref": "#" }] } },
        "dryRun": { "$ref": "#" },
    } });
    let registry = ToolRegistry::new();
    for (name, schema) in [("any", json!({ "type": "object" })), ("typed", typed)] {
        registry.register_fn(name, ToolSpec::new(name, "", schema), Ok).unwrap();
    }
    registry
});

/// Whole floats past 2^53 are the one thing that we read more exactly than serde_json.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) if b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => a.len() == b.len() && a.iter().all(|(key, a)| same(a, &b[key])),
        _ => ours == theirs,
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let theirs = serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
    match (REGISTRY.clone().with_mending(false).check(ToolCall::new("any", text)), theirs) {
        (Ok(ours), theirs) => assert!(same(ours.arguments(), &theirs.unwrap())),
        (Err(error), Some(_)) => assert!(error.kind() == ErrorKind::TooLarge || error.to_string().contains("Fix ")),
        (Err(_), None) => {}
    }
    if let Ok(once) = REGISTRY.check(ToolCall::new("typed", text)) {
        let twice = REGISTRY.check(ToolCall::new("typed", once.arguments().to_string())).unwrap();
        assert_eq!((twice.arguments(), twice.mends()), (once.arguments(), &[][..]));
    }
});
