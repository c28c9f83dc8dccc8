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
