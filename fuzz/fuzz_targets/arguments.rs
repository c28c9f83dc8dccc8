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

libfuzzer_sys::fuzz_target!(|text: &str| {
    let theirs = serde_json::from_str::<Value>(text).ok().filter(Value::is_object);
    match (REGISTRY.clone().with_mending(false).check(ToolCall::new("any", text)), theirs) {
        (Ok(ours), theirs) => assert_eq!(Some(ours.arguments()), theirs.as_ref()),
        (Err(error), Some(_)) => assert!(error.kind() == ErrorKind::TooLarge || error.to_string().contains("Fix ")),
        (Err(_), None) => {}
    }
    if let Ok(once) = REGISTRY.check(ToolCall::new("typed", text)) {
        let twice = REGISTRY.check(ToolCall::new("typed", once.arguments().to_string())).unwrap();
        assert_eq!((twice.arguments(), twice.mends()), (once.arguments(), &[][..]));
    }
});
