//! A declared constraint is enforced whatever the type, or else there is a warning that it cannot be.

use serde::{Deserialize, Serialize};
use toolwright::JsonSchema;
use toolwright::prelude::*;

use crate::support::*;

/// Its schema is an `anyOf`, on which schemars writes no range.
#[derive(Deserialize, Serialize, Schema)]
#[serde(untagged)]
enum Untagged {
    Number(f64),
    Text(String),
}

/// Its schema lists two types, so schemars writes a range, which JSON Schema applies to numbers alone.
#[derive(Deserialize, Serialize, Schema)]
#[schemars(extend("type" = ["number", "string"]))]
struct TwoTypes(Value);

const WITHIN: [&str; 6] = ["7", r#""7""#, r#""30""#, r#""1.0""#, r#""all""#, r#""95 days""#];
const OUTSIDE: [&str; 12] = [
    "95",
    "0",
    r#""95""#,
    r#""0""#,
    r#""9.5e1""#,
    r#"" 95""#,
    r#""+95""#,
    r#""0x5f""#,
    r#""30.00000000000000000001""#,
    r#""inf""#,
    r#""-Infinity""#,
    r#""NaN""#,
];

/// Puts values in place of `@`, and sends each call as text, which may be read in one pass, and as a value.
async fn assert_takes_1_to_30(registry: &ToolRegistry, template: &str, path: &str) {
    for value in WITHIN.iter().chain(&OUTSIDE) {
        let text = template.replace('@', value);
        let parsed: Value = serde_json::from_str(&text).unwrap();
        for call in [ToolCall::new("echo", &text), ToolCall::from_value("echo", parsed)] {
            let result = registry.call(&ctx(), call).await;
            let refused_at = result.as_error().map(|error| error.problems()[0].path());
            assert_eq!(refused_at, OUTSIDE.contains(value).then_some(path), "{text}");
        }
    }
}

fn registry_of(tool: impl Tool) -> ToolRegistry {
    let registry = ToolRegistry::new();
    registry.register(tool).unwrap();
    registry
}

fn typed<T: serde::de::DeserializeOwned + JsonSchema + Send + 'static>() -> ToolRegistry {
    registry_of(typed_tool("echo", "", |_: T| async { Ok(()) }))
}

/// Takes ranges on types that also take strings.
#[tool(name = "echo")]
async fn ranges(
    #[arg(range(min = 1, max = 30))] untagged: Option<Untagged>,
    #[arg(range(min = 1, max = 30))] two_types: Option<TwoTypes>,
    #[arg(default, range(min = 1, max = 30))] any: Value,
) -> Value {
    json!([untagged, two_types, any])
}

#[tokio::test]
async fn a_range_on_a_parameter_holds_for_numeric_strings() {
    for mending in [true, false] {
        let registry = registry_of(RangesTool).with_mending(mending);
        for key in ["untagged", "two_types", "any"] {
            assert_takes_1_to_30(&registry, &format!(r#"{{"{key}": @}}"#), &format!("/{key}")).await;
        }
    }
}

#[tokio::test]
async fn the_model_is_told_the_limit_and_a_valid_string_stays_a_string() {
    let registry = registry_of(RangesTool);
    let refusal = registry.execute("echo", json!({ "untagged": "95" })).await.unwrap_err();
    assert_eq!(refusal.problems()[0].message(), r#"expected at most 30, got the string "95""#);
    let arguments = json!({ "untagged": "7", "two_types": null, "any": " 7" });
    assert_eq!(registry.execute("echo", arguments).await.unwrap(), json!(["7", null, " 7"]));
}

const LONGEST: u8 = 30;

#[derive(Deserialize, Serialize, Schema)]
struct Loan {
    #[serde(rename = "for")]
    #[schemars(description = "Days.", range(min = 1, max = "LONGEST"))]
    days: Option<Untagged>,
    #[serde(default)]
    #[schemars(inner(range(min = 1, max = LONGEST)))]
    extensions: Vec<Untagged>,
    next: Option<Box<Loan>>,
    action: Option<Action>,
}

#[derive(Deserialize, Serialize, Schema)]
enum Action {
    Renew(#[schemars(range(min = 1, max = 30))] Untagged),
    Return,
}

#[tokio::test]
async fn a_range_on_a_field_holds_at_any_depth() {
    /// Lend.
    #[derive(TypedTool)]
    struct Echo;

    impl ToolLogic for Echo {
        type Input = Loan;

        async fn execute(&self, _: &ToolContext, loan: Loan) -> anyhow::Result<ToolResult> {
            Ok(ToolResult::json(&loan)?)
        }
    }
    for registry in [typed::<Loan>(), registry_of(Echo)] {
        assert_takes_1_to_30(&registry, r#"{"for": @}"#, "/for").await;
        assert_takes_1_to_30(&registry, r#"{"extensions": [1, @]}"#, "/extensions/1").await;
        assert_takes_1_to_30(&registry, r#"{"next": {"next": {"for": @}}}"#, "/next/next/for").await;
        assert_takes_1_to_30(&registry, r#"{"action": {"Renew": @}}"#, "/action/Renew").await;
    }
}

#[tokio::test]
async fn a_range_may_come_through_a_macro() {
    macro_rules! input {
        ($name:ident, $min:literal, $max:expr) => {
            #[derive(Deserialize, Serialize, Schema)]
            struct $name<T> {
                #[schemars(range(min = $min, max = $max))]
                days: T,
            }
        };
    }
    input!(Input, 1, 2 * 15);
    assert_takes_1_to_30(&typed::<Input<Untagged>>(), r#"{"days": @}"#, "/days").await;
}

#[test]
fn lengths_and_patterns_hold_on_an_untagged_enum() {
    #[derive(Deserialize, Serialize, Schema)]
    #[serde(untagged)]
    enum OneOrMany {
        One(String),
        Many(Vec<String>),
    }
    #[derive(Deserialize, Serialize, Schema)]
    struct Input {
        #[schemars(length(max = 2), regex(pattern = "^a"))]
        tags: OneOrMany,
        #[schemars(contains(pattern = "."))]
        file: Option<OneOrMany>,
    }
    let registry = typed::<Input>();
    for text in [r#"{"tags": "ab", "file": "a.txt"}"#, r#"{"tags": ["x", "y"]}"#] {
        assert!(verdict(&registry, text).is_ok(), "{text}");
    }
    for text in [r#"{"tags": "abc"}"#, r#"{"tags": "b"}"#, r#"{"tags": ["a", "a", "a"]}"#] {
        assert_eq!(verdict(&registry, text).unwrap_err(), ["/tags"], "{text}");
    }
    assert_eq!(verdict(&registry, r#"{"tags": "a", "file": "a"}"#).unwrap_err(), ["/file"]);
}

#[test]
fn the_exported_schema_is_what_schemars_alone_derives() {
    #[derive(Deserialize, Serialize, schemars::JsonSchema)]
    struct Plain {
        #[schemars(range(min = 1, max = 30))]
        untagged: Option<Untagged>,
        #[schemars(range(min = 1, max = 30))]
        two_types: Option<TwoTypes>,
        #[serde(default)]
        #[schemars(range(min = 1, max = 30))]
        any: Value,
    }
    let plain = typed_tool("echo", "", |_: Plain| async { Ok(()) }).spec();
    assert_eq!(registry_of(RangesTool).specs()[0].input_schema(), plain.input_schema());
    assert_eq!(RangesTool.spec().input_schema(), plain.input_schema());
}

#[test]
fn a_range_outlives_edits_to_the_schema_unless_its_field_is_rewritten() {
    let mut schema = RangesTool.spec().input_schema().clone();
    schema["properties"]["untagged"]["description"] = json!("At most 30.");
    schema["properties"]["any"] = json!({ "type": "number" });
    let registry = ToolRegistry::new();
    registry.register_with(RangesTool, |spec| spec.with_input_schema(schema).with_required_fields(["any"])).unwrap();
    assert_eq!(verdict(&registry, r#"{"untagged": 95, "any": 95}"#).unwrap_err(), ["/untagged"]);
    assert_eq!(verdict(&registry, "{}").unwrap_err(), ["/any"]);
}

#[tokio::test]
async fn a_written_range_holds_wherever_both_types_are_allowed() {
    let either = json!({ "type": ["integer", "string"] });
    for days in [
        json!({ "type": ["number", "string"], "minimum": 1, "maximum": 30 }),
        json!({ "minimum": 1, "maximum": 30 }),
        json!({ "$ref": "#/$defs/either", "minimum": 1, "maximum": 30 }),
        json!({ "allOf": [either, { "exclusiveMinimum": 0 }, { "maximum": 30 }] }),
    ] {
        let mut schema = object(json!({ "days": days }));
        schema["$defs"] = json!({ "either": either });
        assert_takes_1_to_30(&echo(schema), r#"{"days": @}"#, "/days").await;
    }
}

#[test]
fn an_exclusive_limit_refuses_what_would_round_to_it() {
    let modern = object(json!({ "rate": { "exclusiveMinimum": 0 } }));
    let mut draft_4 = object(json!({ "rate": { "minimum": 0, "exclusiveMinimum": true } }));
    draft_4["$schema"] = json!("http://json-schema.org/draft-04/schema#");
    for registry in [echo(modern), echo(draft_4)] {
        assert!(verdict(&registry, r#"{"rate": "1e-9"}"#).is_ok());
        assert_eq!(verdict(&registry, r#"{"rate": "0"}"#).unwrap_err(), ["/rate"]);
        assert_eq!(verdict(&registry, r#"{"rate": "1e-999"}"#).unwrap_err(), ["/rate"]);
    }
}

#[test]
fn elsewhere_a_written_schema_keeps_its_standard_meaning() {
    for (days, takes_95) in [
        (json!({ "type": "string", "maximum": 30 }), true),
        (json!({ "anyOf": [{ "type": "number", "maximum": 30 }, { "type": "string" }] }), true),
        (json!({ "not": { "maximum": 30 } }), false),
        (json!({ "oneOf": [{ "maximum": 30 }, { "minimum": 31 }] }), false),
    ] {
        let registry = echo(object(json!({ "days": days })));
        assert_eq!(verdict(&registry, r#"{"days": "95"}"#).is_ok(), takes_95, "{days}");
    }
}

/// The fields of each warning that is logged while the tool is registered.
fn warnings(tool: impl Tool) -> Vec<String> {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(move || writer.clone());
    // While there is only one subscriber, tracing lets a thread without it switch an event off for all threads.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    tracing::subscriber::with_default(subscriber.finish(), || registry_of(tool));
    log.entries().iter().map(|line| line[line.find("tool=").unwrap()..].trim_end().to_owned()).collect()
}

#[test]
fn a_constraint_that_can_never_apply_is_logged() {
    /// Has each constraint on the wrong type.
    #[tool]
    fn misplaced(
        #[arg(length(min = 1))] count: u32,
        #[arg(regex(pattern = "^t"))] flag: bool,
        #[arg(range(max = 30))] list: Vec<u8>,
        #[arg(range(max = 30))] name: Option<String>,
    ) -> Value {
        json!([count, flag, list, name])
    }
    assert_eq!(
        warnings(MisplacedTool),
        [
            r#"tool="misplaced" place="/properties/count" keyword="minLength""#,
            r#"tool="misplaced" place="/properties/flag" keyword="pattern""#,
            r#"tool="misplaced" place="/properties/list" keyword="maximum""#,
            r#"tool="misplaced" place="/properties/name" keyword="maximum""#,
        ]
    );

    let schema =
        object(json!({ "tags": { "type": "array", "maxLength": 3, "items": { "enum": ["a"], "minimum": 1 } } }));
    assert_eq!(
        warnings(native_tool("written", "", schema, |_: Value| async { Ok(()) })),
        [
            r#"tool="written" place="/properties/tags" keyword="maxLength""#,
            r#"tool="written" place="/properties/tags/items" keyword="minimum""#,
        ]
    );
}

#[test]
fn a_constraint_that_applies_is_not_logged() {
    /// Has a length on a type that is a string but never an array.
    #[tool]
    fn short(#[arg(length(max = 3))] id: Untagged) -> Untagged {
        id
    }
    assert_eq!(warnings(ShortTool), [""; 0]);
    assert_eq!(warnings(RangesTool), [""; 0]);
    assert_eq!(warnings(typed_tool("loan", "", |_: Loan| async { Ok(()) })), [""; 0]);
}
