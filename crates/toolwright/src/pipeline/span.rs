//! A call's `tracing` span, with the fields of OpenTelemetry's convention for `execute_tool` beside its own.

use tracing::field::{Empty, display};
use tracing::level_filters::LevelFilter;
use tracing::{Level, Span};

use crate::context::Scope;
use crate::registry::Settings;
use crate::text::{clip, clip_name, cut_for_model};
use crate::tool::{ErrorKind, ToolCall, ToolResult, ToolSpec};

/// A log line repeats the fields of its span, and some descriptions run to pages.
const MAX_DESCRIPTION_BYTES: usize = 256;

/// Whether any subscriber could want the span.
#[inline]
pub(super) fn is_wanted() -> bool {
    LevelFilter::current() >= Level::INFO
}

pub(super) fn open(call: &ToolCall, spec: Option<&ToolSpec>, caller: &Scope, settings: &Settings) -> Span {
    let tool = &*clip_name(call.name());
    let arguments = (settings.traces_arguments && is_wanted()).then(|| call.arguments());
    tracing::info_span!(
        "tool_call",
        tool,
        call_id = call.id(),
        principal = caller.principal(),
        tenant = caller.tenant(),
        arguments = arguments.as_deref(),
        mended = Empty,
        outcome = Empty,
        // A name that a model made up must not become the name of a span, of which a backend expects few.
        "otel.name" = spec.map_or_else(|| "execute_tool".to_owned(), |_| ["execute_tool ", tool].concat()),
        "otel.status_code" = Empty,
        "error.type" = Empty,
        "gen_ai.operation.name" = "execute_tool",
        "gen_ai.tool.name" = tool,
        "gen_ai.tool.type" = "function",
        "gen_ai.tool.description" = spec.map(|spec| clip(spec.description(), MAX_DESCRIPTION_BYTES)).as_deref(),
        "gen_ai.tool.call.id" = call.id(),
        "gen_ai.tool.call.arguments" = arguments.as_deref(),
        "gen_ai.tool.call.result" = Empty,
    )
}

/// Notes how the call ended.
pub(super) fn close(span: &Span, result: &ToolResult, settings: &Settings) {
    if span.is_disabled() {
        return;
    }
    for mend in result.mends() {
        tracing::debug!(parent: span, path = mend.path(), kind = %mend.kind(), "mended");
    }
    span.record("mended", result.mends().len());
    let Some(kind) = result.error_kind() else {
        span.record("outcome", "ok");
        if settings.traces_results {
            span.record("gen_ai.tool.call.result", &*cut_for_model(&result.text(), settings.max_result_bytes));
        }
        return;
    };
    span.record("outcome", display(kind));
    // A call that waits has not failed.
    if kind != ErrorKind::ApprovalRequired {
        span.record("error.type", display(kind));
        span.record("otel.status_code", "error");
    }
}
