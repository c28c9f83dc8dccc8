//! The Python value, or the exception, that a script gets for a result. It is the same on every engine.

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::engines::Flavour;
use crate::python::protocol::{Raise, Reply};
use crate::tool::{Part, ToolResult};

/// The metadata key for the class of exception, where it is not `ToolError`.
const CLASS: &str = "exception";

/// The result that is recorded for an exception, and that [`to_reply`] turns back into it.
pub(super) fn raised(raise: Raise) -> ToolResult {
    ToolResult::error(raise.message).with_metadata(CLASS, raise.class)
}

/// The value that a new script would get for a result, unless that is a failure.
pub(crate) fn script_value(result: &ToolResult) -> Option<Box<RawValue>> {
    if result.is_error() { None } else { to_reply(result.clone(), Flavour::Monty).ok() }
}

pub(super) fn to_reply(result: ToolResult, flavour: Flavour) -> Reply {
    if result.is_error() {
        return Err(Raise::new(result.metadata(CLASS).and_then(Value::as_str).unwrap_or("ToolError"), result.text()));
    }
    let is_all_text = result.parts().iter().all(|part| matches!(part, Part::Text(_)));
    let direct = match (result.structured(), result.parts()) {
        (Some(json), _) | (None, [Part::Json(json)]) => on_one_line(json.as_str()),
        (None, _) if result.text_may_be_json() && is_all_text => from_text(&result, flavour),
        _ => None,
    };
    let whole = || to_raw_value(&result.into_value()?).map_err(anyhow::Error::from);
    direct.map_or_else(whole, Ok).map_err(|error| Raise::new("ToolError", error.to_string()))
}

/// A server's text is parsed if it is a JSON object or array, and is a list if each of its blocks is one.
fn from_text(result: &ToolResult, flavour: Flavour) -> Option<Box<RawValue>> {
    let text = result.text();
    if is_object_or_array(&text) {
        return on_one_line(&text);
    }
    let as_row = |part: &'_ Part| match part {
        Part::Text(block) if is_object_or_array(block) => on_one_line(block),
        _ => None,
    };
    if result.parts().len() > 1
        && flavour != Flavour::MontyOfFormat1
        && let Some(rows) = result.parts().iter().map(as_row).collect::<Option<Vec<_>>>()
    {
        return to_raw_value(&rows).ok();
    }
    to_raw_value(&text).ok()
}

fn is_object_or_array(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(text).is_ok()
}

/// The protocol is one message a line, and JSON has line breaks only between its tokens.
fn on_one_line(json: &str) -> Option<Box<RawValue>> {
    RawValue::from_string(json.replace(['\n', '\r'], " ")).ok()
}
