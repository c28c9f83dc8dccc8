//! Where a tool's results go when they are too large to show to a model.

use super::result::ToolResult;
use super::spec::ToolSpec;
use crate::context::Scope;

pub(crate) trait Keeper: Send + Sync {
    /// Keeps a result for the caller that `scope` names, and gives the preview to show in its place. `max_bytes` is the
    /// limit that the result is over. `None` means that it cannot be kept.
    fn keep(&self, scope: &Scope, result: &ToolResult, max_bytes: usize) -> Option<String>;
}

/// Gives a result a preview if its tool has a keeper and some of it would be cut or left out. The result itself stays whole.
pub(crate) fn keep_if_large(spec: &ToolSpec, scope: &Scope, registry_limit: usize, result: &mut ToolResult) {
    let Some(keeper) = &spec.handler.keeper else { return };
    let max_bytes = result.max_bytes(spec.max_result_bytes, registry_limit);
    let structured_bytes = result.structured().map_or(0, |json| json.as_str().len());
    if result.is_error()
        || result.preview().is_some()
        || structured_bytes.max(result.text_without_notice().len()) <= max_bytes
    {
        return;
    }
    let preview = keeper.keep(scope, result, max_bytes);
    result.details_mut().preview = preview;
}
