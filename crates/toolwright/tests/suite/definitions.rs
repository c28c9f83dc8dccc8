use toolwright::prelude::*;
use toolwright::search::ToolIndex;

use crate::support::*;

#[test]
fn every_vendors_shape_gives_the_same_spec() {
    let schema =
        json!({ "type": "object", "properties": { "type": { "type": "number" }, "any": {} }, "required": ["type"] });
    let python = json!({ "type": "dict", "properties": { "type": { "type": "float" }, "any": { "type": "any" } }, "required": ["type"] });
    let gemini =
        json!({ "type": "OBJECT", "properties": { "type": { "type": "NUMBER" }, "any": {} }, "required": ["type"] });
    for definition in [
        json!({ "type": "function", "name": "t", "description": "d", "parameters": schema }),
        json!({ "type": "function", "function": { "name": "t", "description": "d", "parameters": schema } }),
        json!({ "name": "t", "description": "d", "input_schema": schema }),
        json!({ "name": "t", "description": "d", "inputSchema": schema }),
        json!({ "name": "t", "description": "d", "parametersJsonSchema": schema }),
        json!({ "name": "t", "description": "d", "parameters": python }),
        json!({ "name": "t", "description": "d", "parameters": gemini }),
    ] {
        let spec: ToolSpec = serde_json::from_value(definition).unwrap();
        assert_eq!((spec.name(), spec.description(), spec.input_schema(), spec.tier()), ("t", "d", &schema, Tier::Act));
    }
}

#[test]
fn an_mcp_definition_survives_a_round_trip() {
    let definition = json!({
        "name": "t", "description": "d", "inputSchema": { "type": "object" }, "outputSchema": { "type": "array" },
        "annotations": { "readOnlyHint": true, "openWorldHint": false },
    });
    let spec: ToolSpec = serde_json::from_value(definition.clone()).unwrap();
    assert_eq!((spec.tier(), json!(spec)), (Tier::Observe, definition));
}

#[test]
fn mistakes_in_a_definition_fail_at_registration() {
    let registry = ToolRegistry::<()>::new();
    registry.register_fn("météo du jour", spec("météo du jour"), Ok).unwrap();
    for (spec, cause) in [
        (spec("météo du jour"), "taken"),
        (spec(""), "empty"),
        (spec("a\nb"), "control"),
        (spec("t").with_max_concurrency(0), "concurrency"),
        (spec("t").with_input_schema(json!({ "type": "strnig" })), "input schema"),
        (spec("t").with_input_schema(json!({ "type": "string" })), "object"),
        (spec("t").with_input_schema(object(json!({ "a": { "pattern": "(" } }))), "input schema"),
        (spec("t").with_input_schema(object(json!({ "a": { "$ref": "#/$defs/lost" } }))), "input schema"),
        (spec("t").with_output_schema(json!({ "minimum": "one" })), "output schema"),
    ] {
        let error = registry.register_fn(spec.name().to_owned(), spec, Ok).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(registry.specs().len(), 1);
}

#[tokio::test]
async fn tools_are_replaced_removed_and_listed_by_name() {
    let registry = ToolRegistry::new();
    for name in ["b", "c", "a"] {
        registry.register_fn(name, spec(name), |_| Ok(json!("old"))).unwrap();
    }
    assert_eq!(registry.blocking_execute("a", json!({})).unwrap(), "old");
    registry.replace(ClosureTool::new("a", spec("a"), |_| Ok(json!("new")))).unwrap();
    assert_eq!(registry.execute("a", json!({})).await.unwrap(), "new");
    assert_eq!((registry.unregister("b"), registry.unregister("b")), (Ok(true), Ok(false)));
    assert_eq!(registry.specs().iter().map(ToolSpec::name).collect::<Vec<_>>(), ["a", "c"]);
}

#[test]
fn search_reads_names_descriptions_and_parameters() {
    let index = ToolIndex::new(vec![
        ToolSpec::new("createPullRequest", "Propose changes", json!({})),
        ToolSpec::new("list", "List pull requests, list issues, list lists", json!({})),
        ToolSpec::new("the", "Book a table", object(json!({ "cuisine": { "enum": ["thai", "greek"] } }))),
    ]);
    let best = |query| index.search(query, 1).first().map(|spec| spec.name());
    assert_eq!(best("creating pull requests"), Some("createPullRequest"));
    assert_eq!(best("greek"), Some("the"));
    assert_eq!(best("the"), Some("the"));
    assert_eq!(best("propse chnages"), Some("createPullRequest"));
    assert_eq!((best("zzz"), best("")), (None, None));
    assert!(index.search("list", 0).is_empty());
}

#[test]
fn public_types_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<ToolRegistry<std::rc::Rc<()>>>();
    macro_rules! all { ($($name:ty),*) => { $(shared::<$name>();)* } }
    use toolwright::provider::*;
    all!(
        ToolRegistry,
        ToolContext,
        ToolSpec,
        ToolCall,
        ToolResult,
        ToolError,
        Arguments<'_>,
        CheckedCall<'_>,
        ClosureTool
    );
    all!(toolwright::DefinitionError, Provider, Offer, Reply, ReplyStream, ProviderError, ToolIndex);
    #[cfg(feature = "agent")]
    all!(
        toolwright::agent::Agent,
        toolwright::agent::AgentBuilder,
        toolwright::agent::Run,
        toolwright::agent::AgentError
    );
    #[cfg(feature = "python")]
    all!(
        toolwright::python::Engine,
        toolwright::python::MontyExecutor,
        toolwright::python::MontyRepl,
        toolwright::python::ScriptError,
        toolwright::python::CodeMode
    );
    #[cfg(feature = "mcp")]
    all!(
        toolwright::mcp::McpServer,
        toolwright::mcp::McpService,
        toolwright::mcp::McpClients,
        toolwright::mcp::McpConfig
    );
    #[cfg(feature = "sqlite")]
    all!(toolwright::journal::Journal, toolwright::journal::Record, toolwright::journal::JournalError);
}

/// The schema with this address under `$schema`, if there is one.
fn declaring(address: Option<&str>, mut schema: Value) -> Value {
    if let Some(address) = address {
        schema["$schema"] = address.into();
    }
    schema
}

/// Holds a schema to its verdicts as it is loaded, and again as it comes back from an export to MCP.
fn assert_means(schema: Value, good: Value, bad: &[Value]) {
    let exported = json!(ToolSpec::new("echo", "", schema.clone()))["inputSchema"].take();
    assert!(jsonschema::draft202012::meta::is_valid(&exported), "{schema} went out as {exported}");
    for schema in [schema, exported] {
        let registry = echo(schema.clone()).with_mending(false);
        assert_eq!(verdict(&registry, &good.to_string()), Ok(good.clone()), "{schema}");
        for bad in bad {
            assert!(verdict(&registry, &bad.to_string()).is_err(), "{schema} takes {bad}");
        }
    }
}

#[test]
fn older_keywords_keep_their_meaning_whichever_draft_is_declared() {
    let addresses = [
        None,
        Some("http://json-schema.org/draft-03/schema#"),
        Some("http://json-schema.org/draft-04/schema#"),
        Some("http://json-schema.org/draft-06/schema#"),
        Some("https://json-schema.org/draft-07/schema"),
        Some("https://json-schema.org/draft/2019-09/schema"),
        Some("https://json-schema.org/draft/2020-12/schema"),
        Some("http://json-schema.org/schema#"),
        Some("https://example.com/our-own-dialect"),
    ];
    let cases = [
        (json!({ "maximum": 5, "exclusiveMaximum": true }), json!(4), json!(5)),
        (json!({ "exclusiveMaximum": 5 }), json!(4), json!(5)),
        (json!({ "items": [{ "type": "string" }], "additionalItems": false }), json!(["a"]), json!(["a", "b"])),
        (json!({ "prefixItems": [{ "type": "string" }] }), json!(["a", 1]), json!([1])),
        (json!({ "dependencies": { "a": ["b"] } }), json!({ "a": 1, "b": 1 }), json!({ "a": 1 })),
        (json!({ "dependentRequired": { "a": ["b"] } }), json!({ "b": 1 }), json!({ "a": 1 })),
        (json!({ "properties": { "a": { "required": true } } }), json!({ "a": 1 }), json!({})),
        (json!({ "const": 1 }), json!(1), json!(2)),
        (json!({ "divisibleBy": 2 }), json!(4), json!(3)),
        (json!({ "disallow": ["string", "null"] }), json!(4), json!("a")),
        (json!({ "extends": { "minimum": 3 } }), json!(4), json!(2)),
        (json!({ "$recursiveRef": "#" }), json!({ "x": {} }), json!({ "x": 1 })),
        (json!({ "id": "#x", "type": "int", "nullable": true }), json!(null), json!("a")),
    ];
    for address in addresses {
        for (property, good, bad) in &cases {
            let schema = declaring(address, object(json!({ "x": property })));
            assert_means(schema, json!({ "x": good }), &[json!({ "x": bad })]);
        }
    }
}

#[test]
fn slips_load_with_their_restrictions() {
    for (property, good, bad) in [
        (json!("int"), json!(1), json!(1.5)),
        (json!({ "type": "List[str]", "maxItems": "1" }), json!(["a"]), json!([1])),
        (json!({ "type": ["Bool", null] }), json!(null), json!(1)),
        (json!({ "anyOf": [{ "type": "str" }, { "type": null }] }), json!(null), json!(1)),
        (json!({ "type": "float", "maximum": "2.5", "minimum": null, "enum": null }), json!(2.5), json!(2.6)),
        (json!({ "const": null, "description": null }), json!(null), json!(1)),
        (json!({ "type": "dict", "properties": [], "additionalProperties": "false" }), json!({}), json!({ "a": 1 })),
        (json!({ "additionalProperties": "string" }), json!({ "a": "b" }), json!({ "a": 1 })),
        (json!({ "properties": { "a": [], "required": ["a"] } }), json!({ "a": 1 }), json!({})),
        (
            json!({ "properties": { "required": "bool" }, "required": ["required", "required"] }),
            json!({ "required": true }),
            json!({}),
        ),
        (json!({ "pattern": r"(?#twice)\A(?P<n>\d)-(?P=n)\Z" }), json!("1-1"), json!("1-2")),
        (json!({ "pattern": "(?i)^[a-c]x$" }), json!("BX"), json!("DX")),
        (json!({ "pattern": "(?s)^a.b$" }), json!("a\nb"), json!("ab")),
        (json!({ "pattern": "^a{,2}$" }), json!("aa"), json!("aaa")),
        (json!({ "patternProperties": { r"^a\Z": "int" } }), json!({ "ab": "c" }), json!({ "a": "c" })),
        (json!({ "$defs": { "Id": { "type": "integer" } }, "$ref": "#/$defs/Id" }), json!(1), json!("a")),
    ] {
        assert_means(object(json!({ "x": property })), json!({ "x": good }), &[json!({ "x": bad })]);
    }
}

#[test]
fn parameters_load_without_the_object_around_them() {
    for schema in [
        json!({ "properties": { "city": "str" }, "required": "city" }),
        json!({ "city": { "type": "string", "required": true } }),
        json!([{ "name": "city", "required": true, "schema": { "type": "string" } }]),
        json!(r#"{"type": "object", "properties": {"city": {"type": "STRING"}}, "required": ["city"]}"#),
    ] {
        assert_means(schema, json!({ "city": "Oslo" }), &[json!({}), json!({ "city": 1 })]);
    }
}

#[test]
fn references_follow_what_is_moved() {
    let mut schema = object(json!({
        "pair": { "$ref": "#/definitions/pair" },
        "first": { "$ref": "#/definitions/pair/items/0" },
    }));
    schema["definitions"] = json!({ "pair": { "items": [{ "type": "string" }, { "type": "integer" }] } });
    for address in [None, Some("http://json-schema.org/draft-07/schema#")] {
        let bad = [json!({ "pair": ["a", "b"] }), json!({ "first": 1 })];
        assert_means(declaring(address, schema.clone()), json!({ "pair": ["a", 1], "first": "a" }), &bad);
    }
}

#[test]
fn what_has_no_plain_meaning_is_refused_by_its_place() {
    for property in [
        json!("The city to look up"),
        json!({ "type": "Order" }),
        json!({ "maximum": "ten" }),
        json!({ "maxLength": -1 }),
        json!({ "exclusiveMinimum": true }),
        json!({ "enum": "a, b" }),
        json!({ "required": "yes" }),
        json!({ "anyOf": [{ "type": "string", "required": true }] }),
        json!({ "disallow": "Order" }),
        json!({ "pattern": "(?P<open" }),
    ] {
        // The slip beside it is not what the message is about.
        let spec = ToolSpec::new("t", "", object(json!({ "a": { "type": "int" }, "city": property })));
        let error = ToolRegistry::<()>::new().register_fn("t", spec, Ok).unwrap_err().to_string();
        assert!(error.contains("at /properties/city"), "{error}");
    }
}

#[test]
fn a_schema_that_always_loaded_is_held_unchanged_for_its_digest() {
    let mut schema = object(json!({
        "pair": { "items": [{ "$ref": "#/definitions/n" }], "additionalItems": false, "nullable": false },
        "word": { "pattern": "(?i)a", "enum": ["a", "a"], "id": "word", "divisibleBy": 2 },
    }));
    schema["definitions"] = json!({ "n": { "type": "integer", "format": "uint32" } });
    schema["dependencies"] = json!({ "pair": ["word"] });
    let schema = declaring(Some("https://json-schema.org/draft/2019-09/schema"), schema);
    assert_eq!(echo(schema.clone()).specs()[0].input_schema(), &schema);
}

#[test]
fn an_output_schema_is_corrected_too() {
    let output = object(json!({ "code": { "type": "str", "pattern": r"\A(?P<till>\d+)\-\Z" } }));
    let sent = object(json!({ "code": { "type": "string", "pattern": r"^(\d+)-$" } }));
    assert_eq!(json!(spec("t").with_output_schema(output))["outputSchema"], sent);
}

#[test]
fn mcp_clients_get_ranges_for_rusts_number_formats() {
    /// Resize.
    #[tool]
    fn resize(width: u32, offset: i64, scale: f64) -> usize {
        (f64::from(width) * scale) as usize + offset as usize
    }
    let registry = ToolRegistry::<()>::new();
    registry.register(ResizeTool).unwrap();
    let definition = json!(registry.specs()[0]);
    assert!(!definition.to_string().contains("format"), "{definition}");
    let width = json!({ "type": "integer", "minimum": 0, "maximum": u32::MAX });
    assert_eq!(definition["inputSchema"]["properties"]["width"], width);
    assert_eq!(registry.specs()[0].input_schema()["properties"]["width"]["format"], "uint32");
}

#[test]
fn a_restriction_that_a_validator_would_pass_over_is_enforced_and_exported() {
    let small = json!({ "type": "array", "maxItems": 1 });
    for schema in [
        json!({ "a": small, "b": { "enum": [1] }, "_id": "str", "required": ["a"] }),
        json!({ "type": "object", "a": small, "items": { "type": ["string", "null"] } }),
        json!({ "properties": { "a": { "any_of": [{ "type": "ARRAY", "max_items": "1", "min_items": null }] } } }),
    ] {
        let registry = echo(schema.clone());
        assert!(verdict(&registry, r#"{"a": [1]}"#).is_ok(), "{schema}");
        assert_eq!(verdict(&registry, r#"{"a": [1, 2]}"#), Err(vec!["/a".into()]), "{schema}");
        assert!(json!(registry.spec("echo"))["inputSchema"]["properties"]["a"].to_string().contains("maxItems"));
    }
    let closed = echo(json!({ "properties": { "a": {}, "additionalProperties": false } }));
    assert!(verdict(&closed, r#"{"other": 1}"#).is_err());
}

#[test]
fn the_newer_keywords_hold_in_snake_case_too() {
    let of_a = |schema: Value| json!({ "properties": { "a": schema } });
    let with_a = |value: Value| json!({ "a": value });
    for (schema, good, bad) in [
        (json!({ "prefix_items": [{ "type": "string" }] }), json!(["x"]), json!([1])),
        (json!({ "contains": {}, "min_contains": 2, "max_contains": 2 }), json!([1, 2]), json!([1])),
        (json!({ "dependent_required": { "card": ["pin"] } }), json!({ "pin": 1 }), json!({ "card": 1 })),
        (json!({ "properties": { "b": {} }, "unevaluated_properties": false }), json!({ "b": 1 }), json!({ "c": 1 })),
    ] {
        assert_means(of_a(schema), with_a(good), &[with_a(bad)]);
    }
}

#[test]
fn a_spec_that_could_never_be_registered_still_serialises() {
    let too_deep = (0..300).fold(json!([]), |inner, _| json!([inner]));
    assert_eq!(json!(ToolSpec::new("deep", "", too_deep))["name"], "deep");
}
