//! The limits on what a worker sends. A worker keeps to them itself, with a helpful exception, unless it is hostile.

use serde_json::Value;

use super::engines::Flavour;
use crate::python::protocol::{Call, Failure, FileOperation, FromWorker, Limits, SystemCall};
use crate::python::worker::Room;

/// For a message's envelope, a piece of printed text, or a traceback.
const SPARE_BYTES: usize = 1 << 20;
/// The most that JSON's escapes can multiply a text by.
const ESCAPING: usize = 6;
const MAX_NAME_BYTES: usize = 1_000;
const MAX_TRACEBACK_BYTES: usize = 1 << 16;

pub(super) fn room(limits: Limits, flavour: Flavour) -> Room {
    let line_bytes = match flavour {
        // It measures a value as JSON, and sends each call by itself. A file's contents grow by a third in base64.
        Flavour::CPython => limits.value_bytes.saturating_add(limits.value_bytes / 3),
        // It measures a value before escaping it, and sends all the calls of a wait at once.
        Flavour::Monty | Flavour::MontyOfFormat1 => {
            limits.memory_bytes.max(limits.value_bytes.saturating_mul(ESCAPING))
        }
    };
    // A value takes more memory here than in a script, where equal parts are shared.
    let parsed_bytes = limits.memory_bytes.max(limits.value_bytes).saturating_mul(4);
    Room { line_bytes: line_bytes.saturating_add(SPARE_BYTES), parsed_bytes: parsed_bytes.saturating_add(SPARE_BYTES) }
}

pub(super) fn is_within(message: &FromWorker, limits: Limits) -> bool {
    match message {
        FromWorker::Call(call) | FromWorker::Awaited(_, call) => is_call_within(call, limits),
        FromWorker::Wait(calls) => calls.iter().all(|(_, call)| is_call_within(call, limits)),
        FromWorker::Ended { outcome: Ok(value), .. } => are_values_within([value], limits),
        FromWorker::Ended { outcome: Err(Failure::Exception(frames, raise)), .. } => {
            frames.len() + raise.class.len() + raise.message.len() <= MAX_TRACEBACK_BYTES
        }
        FromWorker::System(SystemCall::File(_, FileOperation::Write { contents, is_binary, .. })) => {
            let padding = 2;
            let bytes = if *is_binary { (contents.len() / 4 * 3).saturating_sub(padding) } else { contents.len() };
            bytes <= limits.value_bytes
        }
        _ => true,
    }
}

fn is_call_within(call: &Call, limits: Limits) -> bool {
    call.name.len() <= MAX_NAME_BYTES && are_values_within(call.args.iter().chain(call.kwargs.values()), limits)
}

fn are_values_within<'a>(values: impl IntoIterator<Item = &'a Value>, limits: Limits) -> bool {
    let sizes = values.into_iter().map(|value| least_size(value, limits.value_depth));
    sizes.sum::<Option<usize>>().is_some_and(|size| size <= limits.value_bytes)
}

/// No more than any engine counts for the value. `None` if it has members more than `levels` deep.
fn least_size(value: &Value, levels: usize) -> Option<usize> {
    let size_of_member = |member| least_size(member, levels.checked_sub(1)?);
    let contents: usize = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of_member).sum::<Option<_>>()?,
        Value::Object(members) => {
            members.iter().map(|(key, member)| Some(key.len() + size_of_member(member)?)).sum::<Option<_>>()?
        }
        _ => 0,
    };
    Some(contents + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_measured_by_its_text_and_its_members() {
        let value = json!({ "key": ["four", 12345, []] });
        assert_eq!(least_size(&value, 2), Some(12));
        assert_eq!(least_size(&value, 1), None);
        assert_eq!(least_size(&json!([]), 0), Some(1));
    }
}
