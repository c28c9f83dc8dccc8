//! Mending and refusing give the right answers at sizes where quadratic work would take minutes.

use toolwright::ToolError;
use toolwright::prelude::*;

use crate::support::*;

const MANY: usize = 20_000;

fn names(prefix: &str) -> impl Iterator<Item = String> {
    (0..MANY).map(move |n| format!("{prefix}{n:05}"))
}

/// An object with the same value under each of [`names`].
fn members(prefix: &str, value: Value) -> Value {
    names(prefix).map(|name| (name, value.clone())).collect()
}

fn check(registry: &ToolRegistry, arguments: Value) -> Result<Value, ToolError> {
    registry.check(ToolCall::from_value("echo", arguments)).map(|checked| checked.arguments().clone())
}

#[test]
fn a_long_enum_is_mended_and_named_in_short() {
    let cities: Vec<String> = names("city").collect();
    let registry = echo(object(json!({ "stops": { "type": "array", "items": { "enum": cities } } })));
    let shouted: Vec<String> = names("CITY").collect();
    assert_eq!(check(&registry, json!({ "stops": shouted })).unwrap(), json!({ "stops": cities }));

    let refusal = check(&registry, json!({ "stops": ["nowhere"] })).unwrap_err();
    let message = refusal.problems()[0].message();
    assert!(message.starts_with(r#"expected one of "city00000", "city00001""#), "{message}");
    assert!(message.ends_with(r#""city00076" and 19923 more, got the string "nowhere""#), "{message}");
}

#[test]
fn many_required_properties_are_mended_or_counted() {
    let mut schema = object(members("key", json!({ "type": "integer" })));
    schema["required"] = names("key").collect();
    let registry = echo(schema);
    assert_eq!(check(&registry, members("KEY_", json!("1"))).unwrap(), members("key", json!(1)));

    // Every listed key is missing, and every key that was sent is unknown.
    let refusal = check(&registry, members("other", json!(null))).unwrap_err();
    assert_eq!(refusal.problems()[0].path(), "/key00000");
    assert!(refusal.to_string().ends_with(&format!("and {} more", 2 * MANY - 20)));
}

#[test]
fn a_union_of_wide_variants_is_told_apart_by_its_keys() {
    let variant = |prefix: &str| {
        let mut variant = object(members(prefix, json!({ "type": "integer" })));
        variant["required"] = names(prefix).collect();
        variant
    };
    let registry = echo(json!({ "anyOf": [variant("left"), variant("right")] }));
    assert_eq!(check(&registry, members("RIGHT", json!(1))).unwrap(), members("right", json!(1)));
}

#[tokio::test]
async fn a_union_of_many_words_is_read_mended_and_refused() {
    let variants: Value = names("word").map(|word| json!({ "type": "string", "const": word })).collect();
    let registry = echo(object(json!({ "word": { "oneOf": variants } })));
    let call =
        async |word: &str| registry.call(&ctx(), ToolCall::new("echo", json!({ "word": word }).to_string())).await;
    assert_eq!(call("word12345").await.text(), r#"{"word":"word12345"}"#);
    assert_eq!(call("WORD12345").await.text(), r#"{"word":"word12345"}"#);
    assert!(call("other").await.text().contains("and 19923 more"));
}

#[test]
fn many_unknown_keys_are_held_against_the_tagged_variant_alone() {
    let variants: Value = names("kind").take(2_000).map(|kind| object(json!({ "kind": { "const": kind } }))).collect();
    let mut arguments = members("other", json!(1));
    arguments["kind"] = json!("kind01234");
    let refusal = check(&echo(json!({ "oneOf": variants })), arguments).unwrap_err();
    assert_eq!(refusal.problems()[0].message(), "unknown key; the keys are `kind`");
    assert!(refusal.to_string().ends_with(&format!("and {} more", MANY - 20)));
}
