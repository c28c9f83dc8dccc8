//! Keeps a result that is too large to show, and gives the model its shape, its start and a handle.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::context::Scope;
use crate::python::host::large_results::{LargeResults, STORED_RESULT};
use crate::python::host::reply::script_value;
use crate::python::shapes::{Caution, Shape};
use crate::text::clip;
use crate::tool::{Keeper, ToolResult};

/// This leaves a preview under 8 KB on the wire, even if each of these bytes is escaped as six.
const START_BYTES: usize = 1_200;

pub(super) struct Previews {
    pub(super) results: Arc<LargeResults>,
    /// Gives what a script will get of a result.
    pub(super) value_of: fn(&ToolResult) -> Option<Box<RawValue>>,
}

/// What a script gets when it calls the tool itself, unless that is structured content which only sums up a longer text.
pub(super) fn value_of_call(result: &ToolResult) -> Option<Box<RawValue>> {
    let is_a_summary =
        result.structured().is_some_and(|json| json.as_str().len() * 2 < result.text_without_notice().len());
    if !is_a_summary {
        return script_value(result);
    }
    let mut text_alone = result.clone();
    text_alone.details_mut().structured = None;
    script_value(&text_alone)
}

/// The script's value if the preview shows all that it printed, and otherwise the text of both.
pub(super) fn value_of_script(result: &ToolResult) -> Option<Box<RawValue>> {
    let printed = |stream| result.metadata(stream).and_then(Value::as_str).map_or(0, str::len);
    match result.metadata("value") {
        Some(value) if !value.is_null() && printed("stdout") <= START_BYTES && printed("stderr") == 0 => {
            to_raw_value(value).ok()
        }
        _ => to_raw_value(&result.text_without_notice()).ok(),
    }
}

impl Keeper for Previews {
    fn keep(&self, scope: &Scope, result: &ToolResult, max_bytes: usize) -> Option<String> {
        let text = result.text_without_notice();
        // Only the structured content is too large, and a preview would hide text that the model can be shown.
        if (START_BYTES..=max_bytes).contains(&text.len()) {
            return None;
        }
        let value = (self.value_of)(result)?;
        let shape = Shape::of(&value).text(Caution::ShowKeys);
        let bytes = text.len().max(result.structured().map_or(0, |json| json.as_str().len()));
        let handle = self.results.keep(scope, value)?;
        Some(format!(
            "The result has {bytes} bytes, which is too much to show. Do not ask for it again: in run_python, \
             {STORED_RESULT}(\"{handle}\") gives all of it.\nIts shape: {shape}\nIts start:\n{}",
            clip(&text, START_BYTES.min(max_bytes)),
        ))
    }
}
