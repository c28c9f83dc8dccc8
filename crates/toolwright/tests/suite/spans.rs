//! The spans of calls, as OpenTelemetry's own exporter gets them.

use std::collections::BTreeMap;
use std::time::Duration;

use opentelemetry::trace::{SpanKind, Status, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use toolwright::prelude::*;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::*;

/// The spans that `work` makes on this thread, in the order that they end.
async fn spans_of<T>(work: impl Future<Output = T>) -> Vec<SpanData> {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
    // While there is only one subscriber, tracing asks whichever thread comes first whether a span is ever wanted.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    work.await;
    exporter.get_finished_spans().unwrap()
}

fn attributes(span: &SpanData) -> Value {
    let pairs = span.attributes.iter().map(|pair| (pair.key.to_string(), pair.value.to_string()));
    json!(pairs.collect::<BTreeMap<_, _>>())
}

fn tools() -> ToolRegistry {
    let registry = echo(json!({ "type": "object" }));
    Log::default().tool(&registry, "act", Tier::Act);
    Log::default().tool(&registry, "pay", Tier::Confirm);
    add_hanging(&registry, &Log::default(), spec(""));
    registry
}

#[tokio::test]
async fn a_span_follows_the_convention_and_holds_no_arguments_or_result() {
    let (registry, ctx) = (tools(), ctx().with_tenant("north").with_principal("me"));
    let spans = spans_of(registry.call(&ctx, ToolCall::new("act", r#"{"n": "4242"}"#).with_id("c1"))).await;
    let [span] = &spans[..] else { panic!("{spans:?}") };
    assert_eq!((&*span.name, &span.span_kind, &span.status), ("execute_tool act", &SpanKind::Internal, &Status::Unset));
    let expected = json!({
        "tool": "act", "call_id": "c1", "principal": "me", "tenant": "north", "mended": "1", "outcome": "ok",
        "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "act", "gen_ai.tool.type": "function",
        "gen_ai.tool.description": "Logs.", "gen_ai.tool.call.id": "c1",
    });
    assert_eq!(attributes(span), expected);
    assert!(!format!("{:?}", span.events.iter().map(|event| &event.attributes).collect::<Vec<_>>()).contains("4242"));
}

#[tokio::test]
async fn arguments_and_the_reviewed_result_are_recorded_when_asked_for() {
    let registry = tools().with_hook(ReplacesAll).with_traced_arguments(true).with_traced_results(true);
    let recorded = attributes(&spans_of(registry.call(&ctx(), numbered("act", 1))).await[0]);
    assert_eq!([&recorded["arguments"], &recorded["gen_ai.tool.call.arguments"]], [r#"{"n":1}"#; 2]);
    assert_eq!(recorded["gen_ai.tool.call.result"], "hidden");
}

#[tokio::test]
async fn a_failure_is_an_error_and_a_wait_is_not() {
    let (registry, ctx) = (tools(), ctx());
    let spans = spans_of(async {
        drop(tokio::time::timeout(Duration::from_millis(1), registry.call(&ctx, call("hang"))).await);
        registry.call_all(&ctx, &[call("made_up"), numbered("pay", 1)]).await
    });
    let summary = |span: &SpanData| {
        let recorded = attributes(span);
        json!([span.name, recorded["outcome"], recorded["error.type"], matches!(span.status, Status::Error { .. })])
    };
    let expected = json!([
        ["execute_tool hang", "cancelled", "cancelled", true],
        ["execute_tool", "unknown_tool", "unknown_tool", true],
        ["execute_tool pay", "approval_required", null, false],
    ]);
    assert_eq!(spans.await.iter().map(summary).collect::<Value>(), expected);
}

#[cfg(all(feature = "python", feature = "sqlite"))]
mod scripts {
    use toolwright::journal::Journal;
    use toolwright::python::{CodeMode, Engine};

    use super::*;
    use crate::engines::on_both_engines;

    on_both_engines!(a_scripts_calls_are_its_children_before_and_after_a_pause);

    /// SQLite's thread holds the span of its latest query, and could not close that span's parent, since the subscriber
    /// is only this thread's. A query from outside any span makes it let go first.
    struct ReleasesSpans(Journal);

    #[async_trait]
    impl Hook for ReleasesSpans {
        async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, _: &mut ToolResult) {
            let journal = self.0.clone();
            tokio::spawn(async move { journal.pending().await.unwrap() }).await.unwrap();
        }
    }

    async fn a_scripts_calls_are_its_children_before_and_after_a_pause(engine: Engine) {
        let journal = Journal::open("sqlite::memory:").await.unwrap();
        let tools = tools().with_journal(journal.clone()).with_hook(ReleasesSpans(journal.clone()));
        let python = crate::python::on(&engine, &tools).build_one_shot().unwrap();
        let (front, ctx) =
            (CodeMode::new(python).into_registry().unwrap().with_hook(ReleasesSpans(journal.clone())), ctx());
        let code = "import asyncio\nawait asyncio.gather(act(1), echo())\nawait pay(2)\nawait act(3)";
        let assert_children = |spans: Vec<SpanData>, expected: &[&str]| {
            let script = spans.iter().find(|span| span.name == "execute_tool run_python").unwrap();
            let children = spans.iter().filter(|span| span.parent_span_id == script.span_context.span_id());
            let mut tools: Vec<_> = children.filter_map(|span| span.name.strip_prefix("execute_tool ")).collect();
            tools.sort_unstable();
            assert_eq!(tools, expected);
        };

        let first = spans_of(front.call(&ctx, ToolCall::from_value("run_python", json!({ "code": code })))).await;
        assert_children(first, &["act", "echo", "pay"]);
        let waiting = journal.pending().await.unwrap().remove(0);
        journal.approve(waiting.id(), "me").await.unwrap();
        assert_children(spans_of(front.resume(&ctx, waiting.id())).await, &["act", "pay"]);
    }
}
