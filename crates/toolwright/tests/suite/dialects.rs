use proptest::prelude::*;
use toolwright::prelude::*;
use toolwright::provider::{Offer, Provider};

use crate::generate::seeded;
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

#[test]
fn a_unicode_property_reaches_openai_only_as_a_description_and_is_enforced() {
    let letters = json!({ "pattern": r"^\p{L}+$" });
    for (property, good, bad) in [
        (letters.clone(), json!("é"), json!("1")),
        (json!({ "propertyNames": letters }), json!({ "é": 1 }), json!({ "1": 1 })),
        (
            json!({ "patternProperties": { r"^\p{L}$": {} }, "additionalProperties": false }),
            json!({ "é": 1 }),
            json!({ "1": 1 }),
        ),
        (json!({ "not": letters }), json!("1"), json!("é")),
        (json!({ "if": letters, "then": { "maxLength": 1 } }), json!("12"), json!("éé")),
        (json!({ "additionalProperties": letters }), json!({ "a": "é" }), json!({ "a": "1" })),
        (json!({ "$ref": "#", "propertyNames": { "not": letters } }), json!({}), json!({ "x": {} })),
    ] {
        let registry = echo(object(json!({ "x": property })));
        let offer = Provider::openai_chat().offer(&registry).unwrap();
        let sent = &offer.definitions()[0]["function"]["parameters"];
        assert_acceptable(Provider::openai_chat(), &offer);
        assert!(sent.to_string().contains("p{L}") && !offer.losses().is_empty(), "{sent}");
        assert!(jsonschema::is_valid(sent, &json!({ "x": good })), "{sent}");
        assert!(verdict(&registry, &json!({ "x": bad }).to_string()).is_err(), "{property}");
    }
}

pub(crate) fn providers() -> [Provider; 6] {
    let (openai, anthropic) = (Provider::openai_chat(), Provider::anthropic());
    [openai, openai.with_strict(true), anthropic, anthropic.with_strict(true), Provider::gemini(), Provider::local()]
}

/// A schema and all its subschemas.
fn nodes(schema: &Value) -> Vec<&Value> {
    let mut found = vec![schema];
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let subschemas: Vec<&Value> = match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "dependentSchemas" | "$defs", Value::Object(named)) => {
                named.values().collect()
            }
            ("anyOf" | "prefixItems", Value::Array(listed)) => listed.iter().collect(),
            ("additionalProperties", Value::Bool(_)) => Vec::new(),
            ("items" | "additionalProperties" | "propertyNames" | "contains" | "not" | "if" | "then" | "else", _) => {
                vec![value]
            }
            _ => Vec::new(),
        };
        found.extend(subschemas.into_iter().flat_map(nodes));
    }
    found
}

/// Holds the first tool of an offer to what its provider is known to refuse.
pub(crate) fn assert_acceptable(provider: Provider, offer: &Offer) {
    let definition = &offer.definitions()[0];
    let tool = definition.get("function").or(definition.pointer("/functionDeclarations/0")).unwrap_or(definition);
    let keys = ["parameters", "parametersJsonSchema", "input_schema"];
    // Gemini is told of no parameters where there are none.
    let Some(schema) = keys.iter().find_map(|key| tool.get(key)) else { return };
    assert!(jsonschema::draft202012::new(schema).is_ok(), "{schema}");
    assert!(schema["type"] == "object" && schema["properties"].is_object(), "{schema}");
    assert!(
        ["anyOf", "oneOf", "allOf", "enum", "const", "not"].iter().all(|key| schema.get(key).is_none()),
        "{schema}"
    );

    let is_anthropic = provider.with_strict(false) == Provider::anthropic();
    let is_strict = tool["strict"] == true;
    let is_open_api = provider == Provider::gemini() && tool.get("parameters").is_some();
    for node in nodes(schema) {
        let check = |holds: bool, rule: &str| assert!(holds, "{provider:?}: {rule}: {node} in {schema}");
        let has = |keyword: &str| node.get(keyword).is_some();
        let is = |name: &str| node["type"].to_string().contains(name);
        check(node.is_object(), "a schema is an object");
        check(node["enum"] != json!([]), "an enum has choices");
        if !is_anthropic || is_strict {
            let patterns = node["patternProperties"].as_object().into_iter().flat_map(|named| named.keys());
            let mut patterns = patterns.map(String::as_str).chain(node["pattern"].as_str());
            check(!patterns.any(|pattern| pattern.contains(r"\p{") || pattern.contains("(?<n>")), "Python reads it");
            check(has("items") || !is("array"), "an array has items");
        }
        if is_strict || is_open_api {
            let mut required = node["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            check(required.all(|name| node["properties"].get(name).is_some()), "a required key is listed");
            check(has("type") || has("anyOf") || has("$ref"), "a value has a type");
            check(is("array") || !has("items"), "only an array has items");
            check(is("object") || !has("properties"), "only an object has properties");
        }
        if is_strict {
            check(!is("object") || node["additionalProperties"] == false, "an object is closed");
        }
        if is_open_api {
            check(!has("anyOf") || node.as_object().unwrap().len() == 1, "a union stands alone");
            check(!has("enum") || node["type"] == "string", "only a string has choices");
            check(!node["type"].is_array() && !has("additionalProperties"), "it is OpenAPI");
        }
        if is_open_api || (is_anthropic && is_strict) || provider == Provider::local() {
            check(!has("$ref") && !has("$defs"), "there are no references");
        }
    }
}

/// Schemas made of what providers trip over, in any combination.
fn awkward_schemas() -> impl Strategy<Value = Value> {
    let leaves = json!([
        true, false, {}, { "type": "string" }, { "type": "array" }, { "type": "null" }, { "type": ["array", "null"] },
        { "type": ["string", "integer", "null"], "description": "d", "default": 1 }, { "type": "integer", "format": "uint32" },
        { "type": "string", "pattern": "\\p{L}" }, { "type": "string", "pattern": "(?<n>a)" }, { "type": "string", "enum": [] },
        { "type": "integer", "enum": ["1"] }, { "enum": ["a", "", null] }, { "const": 1 }, { "required": ["absent"] },
        { "type": "string", "items": { "type": "array" } }, { "$ref": "#" }, { "$ref": "#", "pattern": "\\p{L}" },
    ]);
    let keywords = vec![
        "properties",
        "properties",
        "properties",
        "patternProperties",
        "dependentSchemas",
        "anyOf",
        "oneOf",
        "allOf",
        "prefixItems",
        "items",
        "additionalProperties",
        "propertyNames",
        "contains",
        "not",
        "if",
        "then",
    ];
    let types = vec![None, Some("object"), Some("object"), Some("array"), Some("string")];
    let inner = prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(3, 12, 2, move |inner| {
        let part = (prop::sample::select(keywords.clone()), inner.clone(), inner);
        (prop::sample::select(types.clone()), prop::collection::vec(part, 1..3)).prop_map(|(type_name, parts)| {
            let mut schema = type_name.map_or(json!({}), |name| json!({ "type": name }));
            for (keyword, first, second) in parts {
                schema[keyword] = match keyword {
                    "properties" | "dependentSchemas" => json!({ "a": first, "b c": second }),
                    "patternProperties" => json!({ r"^\p{L}": first }),
                    "anyOf" | "oneOf" | "allOf" | "prefixItems" => json!([first, second]),
                    _ => first,
                };
            }
            schema
        })
    });
    (inner, any::<bool>()).prop_map(|(mut schema, is_root)| {
        if is_root && schema.is_object() {
            schema["type"] = "object".into();
            schema
        } else {
            object(json!({ "x": schema }))
        }
    })
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn no_export_has_what_its_provider_refuses(schema in awkward_schemas()) {
        let registry = echo(schema);
        for provider in providers() {
            assert_acceptable(provider, &provider.offer(&registry).unwrap());
        }
    }
}
