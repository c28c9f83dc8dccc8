//! Turns raw arguments into a value, within the limits of size and depth.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::findings::Findings;
use super::number::as_whole_float;
use super::path::Path;
use super::raw::RawArguments;
use super::rules::Rules;
use super::syntax::{Unreadable, parse_arguments};
use crate::schema::deeper_than;

pub(super) fn read(raw: Cow<'_, RawArguments>, rules: Rules, findings: &mut Findings) -> Result<Value, Unreadable> {
    match raw {
        Cow::Borrowed(RawArguments::Text(text)) => read_text(text, rules, findings),
        Cow::Owned(RawArguments::Text(text)) => read_text(&text, rules, findings),
        Cow::Borrowed(RawArguments::Value(value)) => {
            // Cloning recurses, so the depth is checked first.
            inspect_value(value, rules, findings)?;
            Ok(value.clone())
        }
        Cow::Owned(RawArguments::Value(value)) => {
            inspect_value(&value, rules, findings)?;
            Ok(value)
        }
    }
}

/// The object that a call's text holds once its syntax is mended, whatever its schema.
pub(crate) fn read_object(text: &str) -> Option<Map<String, Value>> {
    let mut findings = Findings::with_mending(true);
    match parse_arguments(text, Rules::DEFAULT.max_depth, &mut findings).ok()? {
        Value::Object(members) => Some(members),
        Value::String(encoded) => read_object(&encoded),
        _ => None,
    }
}

fn read_text(text: &str, rules: Rules, findings: &mut Findings) -> Result<Value, Unreadable> {
    if text.len() > rules.max_bytes {
        return Err(Unreadable::TooLong(rules.max_bytes));
    }
    parse_arguments(text, rules.max_depth, findings)
}

/// Holds a parsed value to the limits, and notes what the parser would have noted in its text.
fn inspect_value(value: &Value, rules: Rules, findings: &mut Findings) -> Result<(), Unreadable> {
    if deeper_than(value, rules.max_depth) {
        return Err(Unreadable::TooDeep(rules.max_depth));
    }
    if measure(value, &Path::Root, findings) > rules.max_bytes {
        return Err(Unreadable::TooLong(rules.max_bytes));
    }
    Ok(())
}

/// The least length that the value's text could have. On the way it notes reserved keys and whole floats.
fn measure(value: &Value, path: &Path<'_>, findings: &mut Findings) -> usize {
    match value {
        Value::String(text) => text.len() + r#""""#.len(),
        Value::Array(items) => {
            let mut length = 0;
            for (index, item) in items.iter().enumerate() {
                length += measure(item, &Path::Index(path, index), findings) + ",".len();
            }
            length
        }
        Value::Object(members) => {
            for key in members.keys() {
                findings.refuse_if_reserved(key, path);
            }
            let mut length = 0;
            for (key, member) in members {
                length += key.len() + r#""":,"#.len() + measure(member, &Path::Key(path, key), findings);
            }
            length
        }
        Value::Number(number) => {
            if let Some(float) = as_whole_float(number) {
                findings.whole_floats.note_parsed(float);
            }
            1
        }
        Value::Null | Value::Bool(_) => 1,
    }
}
