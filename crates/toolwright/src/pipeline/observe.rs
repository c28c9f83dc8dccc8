//! The observe step: one span for each call, however it ends.

use tracing::field::{Empty, display};
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, Level, Span};

use crate::context::ToolContext;
use crate::registry::ToolRegistry;
use crate::text::clip;
use crate::tool::{ErrorKind, ToolCall, ToolResult};

/// `None` if no subscriber could want the span.
#[inline]
pub(super) fn open_span<Ctx>(registry: &ToolRegistry<Ctx>, caller: &ToolContext<Ctx>, call: &ToolCall) -> Option<Span> {
    if LevelFilter::current() < Level::INFO {
        return None;
    }
    let arguments = registry.policy.settings.traces_arguments.then(|| call.arguments());
    Some(new_span(call, caller.principal(), arguments.as_deref()))
}

fn new_span(call: &ToolCall, principal: Option<&str>, arguments: Option<&str>) -> Span {
    tracing::info_span!(
        "tool_call",
        tool = &*clip(call.name(), 128),
        call_id = call.id(),
        principal,
        arguments,
        mended = Empty,
        outcome = Empty,
    )
}

/// Takes the other steps inside the span, and notes how they ended.
pub(super) async fn within(span: Span, steps: impl Future<Output = ToolResult>) -> ToolResult {
    let mut observation = Observation { span: &span, has_ended: false };
    let result = steps.instrument(span.clone()).await;
    observation.end(&result);
    result
}

struct Observation<'a> {
    span: &'a Span,
    has_ended: bool,
}

impl Observation<'_> {
    fn end(&mut self, result: &ToolResult) {
        self.has_ended = true;
        for mend in result.mends() {
            tracing::debug!(parent: self.span, path = mend.path(), kind = %mend.kind(), "mended");
        }
        self.span.record("mended", result.mends().len());
        match result.error_kind() {
            Some(kind) => self.span.record("outcome", display(kind)),
            None => self.span.record("outcome", "ok"),
        };
    }
}

impl Drop for Observation<'_> {
    fn drop(&mut self) {
        // Dropping a call's future cancels it.
        if !self.has_ended {
            self.span.record("outcome", display(ErrorKind::Cancelled));
        }
    }
}
