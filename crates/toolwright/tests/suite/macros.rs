use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolwright::prelude::*;

use crate::support::*;

#[tokio::test]
async fn every_kind_of_return_type_converts() {
    /// Fails with text.
    #[tool]
    fn text_error() -> Result<u8, &'static str> {
        Err("no")
    }
    /// Fails with an error type.
    #[tool]
    async fn typed_error() -> std::io::Result<Vec<u8>> {
        Err(std::io::Error::other("gone"))
    }
    /// Refuses.
    #[tool]
    async fn refusal() -> Result<ToolResult, ToolError> {
        Err(ToolError::invalid("not so"))
    }
    /// Borrows from the context.
    #[tool]
    async fn borrowed(ctx: &ToolContext) -> Option<&str> {
        ctx.principal()
    }
    /// Has no schema.
    #[tool]
    fn opaque(_ctx: ToolContext) -> impl Serialize {
        [1]
    }
    assert_eq!(execute_native(&TextErrorTool, json!({})).await.as_error().unwrap().to_string(), "no");
    assert_eq!(execute_native(&TypedErrorTool, json!({})).await.error_kind(), Some(ErrorKind::Failed));
    assert_eq!(execute_native(&RefusalTool, json!({})).await.error_kind(), Some(ErrorKind::InvalidArguments));
    assert_eq!(execute_native_with(&BorrowedTool, &ctx().with_principal("me"), json!({})).await.text(), "me");
    assert_eq!(execute_native(&OpaqueTool, json!({})).await.text(), "[1]");
    assert_eq!(TypedErrorTool.spec().output_schema().unwrap()["type"], "array");
    assert!(RefusalTool.spec().output_schema().is_none() && OpaqueTool.spec().output_schema().is_none());
}

#[tokio::test]
async fn parameters_and_options_shape_the_spec() {
    /// First line.
    ///
    /// Second paragraph.
    #[tool(name = "find.it", tier = Observe, timeout = "250ms")]
    fn find(
        r#type: &str,
        ids: &[u8],
        #[arg(rename = "in", default = "all")] scope: String,
        #[arg(default = 3, range(max = 5))] mut limit: Option<u8>,
        #[arg(regex(pattern = "^a"), length(max = 3))] prefix: Option<&str>,
    ) -> String {
        format!("{type} {ids:?} {scope} {:?} {prefix:?}", limit.take())
    }
    let spec = FindTool.spec();
    assert_eq!((spec.name(), spec.description()), ("find.it", "First line.\n\nSecond paragraph."));
    assert_eq!((spec.timeout(), spec.required_fields()), (Some(Duration::from_millis(250)), vec!["type", "ids"]));
    assert_eq!(execute_native(&FindTool, json!({ "type": "t", "ids": [1] })).await.text(), "t [1] all Some(3) None");
    let wrong =
        execute_native(&FindTool, json!({ "type": "t", "ids": [256], "limit": 6, "prefix": "b", "scope": "x" })).await;
    assert_eq!(wrong.as_error().unwrap().problems().len(), 4);
}

#[derive(Debug, Deserialize, Serialize, Schema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Action {
    Move { to: Point },
    Paint(Point),
    Stop,
}

#[derive(Debug, Deserialize, Serialize, Schema)]
struct Point {
    x: i32,
}

#[derive(Debug, Deserialize, Serialize, Schema)]
struct Step<T> {
    label: T,
    #[serde(flatten)]
    action: Action,
    next: Option<Box<Step<T>>>,
}

#[derive(Deserialize, Serialize, Schema)]
struct Labels {
    name: String,
    #[serde(flatten)]
    rest: BTreeMap<String, u8>,
}

#[test]
fn derived_objects_refuse_unknown_keys_unless_they_flatten_a_map() {
    let (steps, labels) = (ToolRegistry::new(), ToolRegistry::new());
    steps.register(typed_tool("echo", "", |step: Step<String>| async { Ok(step) })).unwrap();
    labels.register(typed_tool("echo", "", |labels: Labels| async { Ok(labels) })).unwrap();
    let valid = json!({ "label": "a", "kind": "paint", "x": 1, "next": { "label": "b", "kind": "move", "to": { "x": 2 }, "next": null } });
    assert_eq!(steps.blocking_execute("echo", valid.clone()).unwrap(), valid);
    let unknown =
        r#"{"label": "a", "kind": "stop", "x": 1, "next": {"label": "b", "kind": "move", "to": {"x": 2, "y": 3}}}"#;
    assert_eq!(verdict(&steps, unknown).unwrap_err(), ["/next/to/y", "/x"]);
    assert_eq!(verdict(&labels, r#"{"name": "a", "other": "7"}"#).unwrap(), json!({ "name": "a", "other": 7 }));
}

#[test]
fn a_derive_names_the_tool_after_its_type() {
    /// Fetch a page.
    #[derive(TypedTool)]
    #[tool(timeout = Duration::from_secs(3))]
    struct HTTPFetchTool<T: Send + Sync + 'static>(T);

    impl<T: Send + Sync + 'static> ToolLogic for HTTPFetchTool<T> {
        type Input = Point;

        async fn execute(&self, _: &ToolContext, point: Point) -> anyhow::Result<ToolResult> {
            Ok(ToolResult::json(&point)?)
        }
    }
    let spec = Tool::<()>::spec(&HTTPFetchTool(()));
    assert_eq!(
        (spec.name(), spec.description(), spec.timeout()),
        ("http_fetch", "Fetch a page.", Some(Duration::from_secs(3)))
    );
}
