//! Results that were too large to show to a model, kept for its scripts to read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use serde_json::value::RawValue;

use super::reply::raised;
use crate::approval::{Sender, random_id};
use crate::context::Scope;
use crate::python::protocol::{Call, Raise};
use crate::sync::lock;
use crate::text::quote;
use crate::tool::ToolResult;

/// The function that reads one. A tool or a host function of this name comes first.
pub(crate) const STORED_RESULT: &str = "stored_result";

const MAX_RESULTS: usize = 256;
const MAX_BYTES: usize = 64 << 20;
/// A script could hardly hold a larger one, and it would drive out all the others.
const MAX_RESULT_BYTES: usize = 32 << 20;
/// A model must copy a handle, so it is short. It opens only for its own sender.
const HANDLE_CHARS: usize = 16;

/// The one that was used last is last.
#[derive(Default)]
pub(crate) struct LargeResults(Mutex<VecDeque<Kept>>);

struct Kept {
    handle: String,
    sender: Sender,
    value: Arc<RawValue>,
}

impl LargeResults {
    fn kept(&self) -> MutexGuard<'_, VecDeque<Kept>> {
        lock(&self.0)
    }

    /// Gives the value's handle, unless it is too large to keep.
    pub(crate) fn keep(&self, scope: &Scope, value: Box<RawValue>) -> Option<String> {
        if value.get().len() > MAX_RESULT_BYTES {
            return None;
        }
        let mut handle = random_id().ok()?;
        handle.truncate(HANDLE_CHARS);
        let mut kept = self.kept();
        kept.push_back(Kept { handle: handle.clone(), sender: Sender::of(scope), value: value.into() });
        while kept.len() > MAX_RESULTS || kept.iter().map(|each| each.value.get().len()).sum::<usize>() > MAX_BYTES {
            kept.pop_front();
        }
        Some(handle)
    }

    /// Answers a script's call of [`STORED_RESULT`].
    pub(super) fn read(&self, scope: &Scope, call: &Call) -> ToolResult {
        let given: Vec<&Value> = call.args.iter().chain(call.kwargs.values()).collect();
        let [Value::String(handle)] = given[..] else {
            return raised(Raise::new("TypeError", format!("{STORED_RESULT}() takes one argument, a handle as a str")));
        };
        match self.find(&Sender::of(scope), handle) {
            Some(value) => ToolResult::json(&*value).unwrap_or_else(|error| ToolResult::error(error.to_string())),
            None => ToolResult::error(format!(
                "There is no stored result {}. Only the latest are kept, and none outlasts a restart.",
                quote(handle)
            )),
        }
    }

    fn find(&self, sender: &Sender, handle: &str) -> Option<Arc<RawValue>> {
        let mut kept = self.kept();
        let position = kept.iter().position(|each| each.handle == handle && each.sender == *sender)?;
        let found = kept.remove(position)?;
        let value = found.value.clone();
        kept.push_back(found);
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::to_raw_value;

    use super::*;

    #[test]
    fn the_result_that_was_used_longest_ago_is_forgotten_first() {
        let (results, scope) = (LargeResults::default(), Scope::default());
        let keep = |bytes: usize| results.keep(&scope, to_raw_value(&"x".repeat(bytes)).unwrap());
        let has = |handle: &str| results.find(&Sender::of(&scope), handle).is_some();
        let [first, second] = [keep(1).unwrap(), keep(1).unwrap()];
        assert!(has(&first));
        for _ in 1..MAX_RESULTS {
            keep(1).unwrap();
        }
        assert!(has(&first) && !has(&second));

        assert_eq!(keep(MAX_RESULT_BYTES), None);
        let large = [(); 3].map(|()| keep(MAX_BYTES / 3).unwrap());
        assert_eq!(large.map(|handle| has(&handle)), [false, true, true]);
    }
}
