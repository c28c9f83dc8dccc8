//! Keeps a result that is too large to show, and gives the model its shape, its start and a handle.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::context::Scope;
use crate::python::host::large_results::{LargeResults, STORED_RESULT};
use crate::python::shapes::{Caution, Shape};
use crate::text::clip;
use crate::tool::{Keeper, ToolResult};

/// With the longest shape, this leaves a preview under 8 KB even if every byte of it has to be escaped once.
const START_BYTES: usize = 1_500;

pub(super) struct Previews {
    pub(super) results: Arc<LargeResults>,
    /// Gives what a script will get of a result.
    pub(super) value_of: fn(&ToolResult) -> Option<Box<RawValue>>,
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
        let value = (self.value_of)(result)?;
        let shape = Shape::of(&value).text(Caution::ShowKeys);
        let handle = self.results.keep(scope, value)?;
        let text = result.text_without_notice();
        Some(format!(
            "The result has {} bytes, which is too much to show. Do not ask for it again: in run_python, \
             {STORED_RESULT}(\"{handle}\") gives all of it.\nIts shape: {shape}\nIts start:\n{}",
            text.len(),
            clip(&text, START_BYTES.min(max_bytes)),
        ))
    }
}
