use toolwright::prelude::*;
use toolwright::provider::{Offer, Provider};

use crate::support::*;

fn offer(provider: Provider, schema: Value) -> Offer {
    provider.offer(&echo(schema)).unwrap()
}

#[test]
fn openai_strict_requires_everything_and_keeps_odd_names() {
    let mut schema = object(json!({
        "title": { "$ref": "#/$defs/title" },
        "default": { "type": "integer", "format": "uint32", "default": 3 },
        "unit": { "oneOf": [{ "const": "m" }, { "const": "ft" }] },
    }));
    (schema["$defs"], schema["required"]) =
        (json!({ "title": { "type": "string", "maxLength": 9 } }), json!(["title"]));
    let offer = offer(Provider::openai_chat().with_strict(true), schema);
    let function = &offer.definitions()[0]["function"];
    assert_eq!(function["strict"], true);
    assert_eq!(function["parameters"]["required"].as_array().unwrap().len(), 3);
    assert_eq!(
        function["parameters"]["properties"],
        json!({
            "title": { "type": "string", "description": "(maxLength: 9)" },
            "default": { "type": ["integer", "null"], "description": "(default: 3)" },
            "unit": { "anyOf": [{ "type": "string", "enum": ["m"] }, { "type": "string", "enum": ["ft"] }, { "type": "null" }] },
        })
    );
    assert_eq!(offer.losses()[0].detail(), "/title: maxLength moved into the description");
}

#[test]
fn what_cannot_be_strict_is_sent_whole() {
    for property in [
        json!({ "type": "object", "additionalProperties": { "type": "string" } }),
        json!({}),
        json!({ "type": ["string", "null"], "description": "Pass null to clear it" }),
        json!({ "type": ["string", "null"], "default": "a" }),
    ] {
        let offer = offer(Provider::openai_responses().with_strict(true), object(json!({ "x": property })));
        assert_eq!(
            (&offer.definitions()[0]["strict"], &offer.definitions()[0]["parameters"]["properties"]["x"]),
            (&json!(false), &property)
        );
        assert!(offer.losses()[0].detail().starts_with("not strict"));
    }
}

#[test]
fn anthropics_budget_is_for_the_whole_request() {
    let registry = ToolRegistry::<()>::new();
    for name in (0..15).map(|number| format!("t{number:02}")) {
        let schema = object(json!({ "a": { "type": "string" }, "b": { "type": "string" } }));
        registry.register_fn(&name, ToolSpec::new(&name, "", schema), Ok).unwrap();
    }
    let offer = Provider::anthropic().with_strict(true).offer(&registry).unwrap();
    assert_eq!(offer.definitions().iter().filter(|tool| tool["strict"] == true).count(), 12);
}

#[test]
fn a_root_union_becomes_one_object_and_arrays_get_items() {
    let variant = |tag: &str, key: &str| json!({ "properties": { "kind": { "const": tag }, key: { "type": "array" } }, "required": ["kind", key] });
    let offer = offer(Provider::anthropic(), json!({ "oneOf": [variant("a", "x"), variant("b", "y")] }));
    let schema = &offer.definitions()[0]["input_schema"];
    assert_eq!((&schema["type"], &schema["required"], schema.get("anyOf")), (&json!("object"), &json!(["kind"]), None));
    assert_eq!(
        (&schema["properties"]["kind"]["enum"], &schema["properties"]["y"]["items"]),
        (&json!(["a", "b"]), &json!({}))
    );
}

#[test]
fn recursion_is_kept_where_it_can_be() {
    let schema = object(json!({ "children": { "type": "array", "items": { "$ref": "#" } } }));
    let gemini = offer(Provider::gemini(), schema.clone());
    assert_eq!(
        gemini.definitions()[0]["functionDeclarations"][0]["parametersJsonSchema"]["properties"]["children"]["items"]["$ref"],
        "#/$defs/Root"
    );
    assert!(!offer(Provider::local(), schema).definitions()[0].to_string().contains("$ref"));
}

#[test]
fn references_that_double_at_each_level_do_not_blow_up() {
    let level = |n: usize| {
        (
            format!("d{n}"),
            object(
                json!({ "l": { "$ref": format!("#/$defs/d{}", n + 1) }, "r": { "$ref": format!("#/$defs/d{}", n + 1) } }),
            ),
        )
    };
    let definitions: Value = (0..40).map(level).chain([("d40".into(), json!({ "type": "string" }))]).collect();
    assert!(
        offer(Provider::openai_chat(), json!({ "$ref": "#/$defs/d0", "$defs": definitions })).definitions()[0]
            .to_string()
            .len()
            < 500_000
    );
}

#[tokio::test]
async fn refused_names_and_keys_map_back() {
    let registry = ToolRegistry::new().with_mending(false);
    let schema = object(
        json!({ "a b": { "type": "array", "items": object(json!({ "$top": { "type": "integer" } })) }, "a_b": { "type": "integer" } }),
    );
    for name in ["math.hypot", "math_hypot", &"x".repeat(70)] {
        registry.register_fn(name, ToolSpec::new(name, "", schema.clone()), Ok).unwrap();
    }
    let offer = Provider::anthropic().offer(&registry).unwrap();
    let [renamed, kept, long] = offer.definitions() else { panic!() };
    assert_eq!((kept["name"].as_str(), long["name"].as_str().unwrap().len()), (Some("math_hypot"), 64));
    let key = renamed["input_schema"]["properties"].as_object().unwrap().keys().find(|key| *key != "a_b").unwrap();
    let body = json!({ "content": [{ "type": "tool_use", "id": "1", "name": renamed["name"], "input": { key: [{ "_top": 1 }], "a_b": 2 } }] });
    let reply = offer.read_reply(body.to_string().as_bytes()).unwrap();
    assert_eq!(reply.calls()[0].name(), "math.hypot");
    assert_eq!(
        registry.call(&ctx(), &reply.calls()[0]).await.into_value().unwrap(),
        json!({ "a b": [{ "$top": 1 }], "a_b": 2 })
    );
}

#[tokio::test]
async fn forced_nulls_are_undone_even_with_mending_off() {
    let registry =
        echo(object(json!({ "a": { "type": "integer" }, "b": object(json!({ "c": { "type": "string" } })) })))
            .with_mending(false);
    let function = json!({ "name": "echo", "arguments": r#"{"a": null, "b": {"c": null}}"# });
    let body =
        json!({ "choices": [{ "message": { "tool_calls": [{ "id": "1", "function": function }] } }] }).to_string();
    for (strict, expected) in [(true, Some(json!({ "b": {} }))), (false, None)] {
        let reply =
            Provider::openai_chat().with_strict(strict).offer(&registry).unwrap().read_reply(body.as_bytes()).unwrap();
        assert_eq!(registry.call(&ctx(), &reply.calls()[0]).await.into_value().ok(), expected);
    }
}
