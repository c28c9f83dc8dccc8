use proptest::prelude::*;
use toolwright::MendKind;
use toolwright::prelude::*;

use crate::generate::{cases, seeded};
use crate::support::*;

fn samples() -> Vec<Value> {
    include_str!("../data/arguments.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn expected(sample: &Value, prefix: &str) -> Result<Value, Vec<String>> {
    sample.get("accept").cloned().ok_or_else(|| {
        let mut paths: Vec<String> = serde_json::from_value(sample["reject"].clone()).unwrap();
        paths.iter_mut().filter(|path| !path.is_empty()).for_each(|path| path.insert_str(0, prefix));
        paths.sort();
        paths
    })
}

#[tokio::test]
async fn every_sample_reaches_the_handler_as_labelled() {
    for sample in samples() {
        let (registry, text) = (echo(sample["schema"].clone()), sample["arguments"].as_str().unwrap());
        assert_eq!(verdict(&registry, text), expected(&sample, ""), "{}", sample["id"]);
        let result = registry.call(&ctx(), ToolCall::new("echo", text)).await;
        let is_changed = sample
            .get("accept")
            .is_some_and(|accepted| serde_json::from_str::<Value>(text).ok().as_ref() != Some(accepted));
        assert!(!is_changed || !result.mends().is_empty(), "{} is not recorded", sample["id"]);
        assert_eq!(result.into_value().ok().as_ref(), sample.get("accept"), "{}", sample["id"]);
    }
}

#[test]
fn every_sample_holds_deep_inside_references_arrays_and_unions() {
    let of_whole_texts = ["no-arguments", "double-encoded", "code-fence", "concatenated", "stray-text"];
    let variant = |tag: &str, body: Value| json!({ "type": "object", "properties": { "kind": { "const": tag }, "body": body }, "required": ["kind", "body"] });
    for sample in samples().into_iter().filter(|sample| !of_whole_texts.contains(&sample["kind"].as_str().unwrap())) {
        let nullable = json!({ "anyOf": [{ "$ref": "#/$defs/sample" }, { "type": "null" }] });
        let mut schema = object(
            json!({ "list": { "type": "array", "items": { "oneOf": [variant("other", json!({})), variant("meant", nullable)] } } }),
        );
        schema["$defs"] = json!({ "sample": sample["schema"] });
        let text = format!(r#"{{"list": [{{"kind": "MEANT", "body": {}}}]}}"#, sample["arguments"].as_str().unwrap());
        let wrapped =
            expected(&sample, "/list/0/body").map(|body| json!({ "list": [{ "kind": "meant", "body": body }] }));
        assert_eq!(verdict(&echo(schema), &text), wrapped, "{}", sample["id"]);
    }
}

#[test]
fn several_slips_are_mended_at_once_and_each_is_recorded() {
    let registry = echo(object(
        json!({ "dryRun": { "type": "boolean" }, "ids": { "type": "array", "items": { "type": "integer" } } }),
    ));
    let checked =
        registry.check(ToolCall::new("echo", "```\n{input: {'dry_run': \"False\", \"ids\": \"7\",}}\n```")).unwrap();
    assert_eq!(checked.arguments(), &json!({ "dryRun": false, "ids": [7] }));
    let mends: Vec<_> = checked.mends().iter().map(|mend| (mend.kind(), mend.path())).collect();
    assert_eq!(mends.len(), 9);
    assert!(
        mends.contains(&(MendKind::KeyCase, "/dryRun")) && mends.contains(&(MendKind::StringifiedNumber, "/ids/0"))
    );
}

#[test]
fn a_null_that_is_left_out_hides_no_twin_and_no_wrapper() {
    let registry = echo(json!({ "properties": { "dryRun": { "type": "boolean" } } }));
    for text in [r#"{"dryRun": null, "dry_run": true}"#, r#"{"dryRun": null, "input": {"dryRun": true}}"#] {
        assert_eq!(verdict(&registry, text).unwrap(), json!({ "dryRun": true }));
    }
}

#[test]
fn what_has_two_readings_is_refused() {
    let list = |items: Value| json!({ "type": "array", "items": items });
    let string = json!({ "type": "string" });
    for (schema, value, path) in [
        (json!({ "anyOf": [string, list(json!({ "type": "integer" }))] }), "5", "/x"),
        (list(string.clone()), r#""git status""#, "/x"),
        (list(list(string.clone())), r#"["name", 7]"#, "/x/0"),
        (json!({ "type": "boolean" }), "1", "/x"),
        (string.clone(), "True", "/x"),
        (string.clone(), r#""it\'s""#, ""),
        (list(string.clone()), r#"["C:\docs", "C:\temp\new"]"#, ""),
        (json!({ "properties": { "dryRun": {} } }), r#"{"dry_run": true, "dry-run": false}"#, "/x/dry-run"),
        (json!({ "properties": { "dryRun": {} } }), r#"{"arguments": "{\"dryRun\": tr"}"#, "/x/arguments"),
    ] {
        assert_eq!(
            verdict(&echo(object(json!({ "x": schema }))), &format!(r#"{{"x": {value}}}"#)).unwrap_err()[0],
            path,
            "{value}"
        );
    }
}

#[test]
fn a_union_is_explained_by_the_variant_that_was_meant() {
    let variant = |tag: &str, key: &str| json!({ "properties": { "kind": { "const": tag }, key: { "type": "number" } }, "required": ["kind", key] });
    let registry = echo(json!({ "oneOf": [variant("circle", "radius"), variant("square", "side")] }));
    let message = |text| registry.check(ToolCall::new("echo", text)).unwrap_err().to_string();
    assert!(
        message(r#"{"kind": "square", "side": "big"}"#).ends_with(r#"/side: expected a number, got the string "big""#)
    );
    assert!(message(r#"{"kind": "oval"}"#).contains(r#"/kind: expected one of "circle", "square""#));
    assert!(message(r#"{"side": 1}"#).contains(r#"/kind: missing; expected "square""#));
}

#[test]
fn unions_thirty_deep_are_mended_and_explained() {
    let node = |key: &str| json!({ "type": "object", "properties": { "x": { "$ref": "#/$defs/node" }, key: { "type": "integer" } } });
    let registry = echo(
        json!({ "$ref": "#/$defs/node", "$defs": { "node": { "anyOf": [node("a"), node("b"), { "type": "integer" }] } } }),
    );
    let nested = |leaf: &str| format!("{}{leaf}{}", r#"{"x":"#.repeat(30), "}".repeat(30));
    assert_eq!(verdict(&registry, &nested("\"7\"")).unwrap().to_string(), nested("7"));
    assert_eq!(verdict(&registry, &nested("\"seven\"")).unwrap_err(), ["/x".repeat(30)]);
}

#[test]
fn mending_can_be_turned_off_for_a_registry_or_a_tool() {
    let schema = object(json!({ "n": { "type": "integer" } }));
    let one_tool = ToolRegistry::new();
    one_tool.register_fn("echo", ToolSpec::new("echo", "", schema.clone()).with_mending(false), Ok).unwrap();
    for registry in [echo(schema).with_mending(false), one_tool] {
        assert!(
            [r#"{"n": "1"}"#, r#"{"n": 1,}"#, r#"{"n": null}"#, ""]
                .iter()
                .all(|text| verdict(&registry, text).is_err())
        );
        assert_eq!(verdict(&registry, r#"{"n": 1.0}"#).unwrap().to_string(), r#"{"n":1}"#);
    }
}

/// Equal, but for whole floats written as integers. Those keep the digits that were sent, which serde_json rounds.
fn is_as_sent(ours: &Value, sent: &Value) -> bool {
    match (ours, sent) {
        (Value::Number(ours), Value::Number(sent)) if sent.is_f64() => ours.as_f64() == sent.as_f64(),
        (Value::Array(ours), Value::Array(sent)) => {
            ours.len() == sent.len() && ours.iter().zip(sent).all(|(a, b)| is_as_sent(a, b))
        }
        (Value::Object(ours), Value::Object(sent)) => {
            ours.keys().eq(sent.keys()) && ours.values().zip(sent.values()).all(|(a, b)| is_as_sent(a, b))
        }
        _ => ours == sent,
    }
}

proptest! {
    #![proptest_config(seeded(1_500))]

    #[test]
    fn mending_keeps_its_rules((schema, text) in cases()) {
        let registry = echo(schema.clone());
        let unmended = verdict(&registry.clone().with_mending(false), &text);
        if let Ok(checked) = registry.check(ToolCall::new("echo", &text)) {
            let value = checked.arguments();
            prop_assert!(jsonschema::is_valid(&schema, value), "what is accepted validates");
            let again = registry.check(ToolCall::new("echo", value.to_string())).unwrap();
            prop_assert_eq!((again.arguments(), again.mends()), (value, &[][..]), "mending twice equals mending once");
        }
        // Keys in capitals are the one exception, on open objects.
        if let Some(valid) = unmended.ok().filter(|_| !["\"A\":", "\"B\":", "DRYRUN", "INPUT"].iter().any(|key| text.contains(key))) {
            prop_assert!(is_as_sent(&valid, &serde_json::from_str(&text).unwrap()));
            prop_assert_eq!(verdict(&registry, &text), Ok(valid), "a valid value comes out identical");
        }
    }

    #[test]
    fn no_prefix_of_a_call_is_accepted((_, text) in cases()) {
        let registry = echo(json!({ "type": "object" }));
        for (end, _) in text.char_indices().skip(1) {
            prop_assert_eq!(registry.check(ToolCall::new("echo", &text[..end])).unwrap_err().kind(), ErrorKind::Truncated, "{}", &text[..end]);
        }
    }

    #[test]
    fn any_damage_gets_a_verdict((schema, mut text) in cases(), damage in prop::collection::vec((any::<prop::sample::Index>(), r#"[\\"'{}\[\],:u`é\n-]|\\ud83d|True|<\|x\|>"#), 1..4)) {
        for (place, piece) in damage {
            text.insert_str(text.floor_char_boundary(place.index(text.len())), &piece);
        }
        if let Err(error) = echo(schema).check(ToolCall::new("echo", text)) {
            prop_assert!(error.kind() != ErrorKind::Panicked && !error.problems().is_empty(), "{}", error);
        }
    }
}
