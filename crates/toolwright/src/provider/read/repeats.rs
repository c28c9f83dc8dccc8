//! Finds the calls that a reply holds more than once, so that each runs once.
//!
//! An id alone does not tell: some servers give all calls the same id, and some give none. Where the stream has
//! plainly sent one call twice, the copy is dropped. Where the model may have meant two, the second is withheld, so
//! that the model hears of it and can ask again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde_json::Value;

use super::verdict::{JudgedBlock, JudgedCall};
use crate::provider::partial::{extends, is_empty_object};
use crate::tool::Withheld;

pub(super) fn settle_repeats(blocks: Vec<JudgedBlock>) -> Vec<JudgedBlock> {
    settle_copies(merge_versions(blocks))
}

/// Where a stream sent a call again with more of its arguments, keeps the fullest version in the place of the first.
fn merge_versions(blocks: Vec<JudgedBlock>) -> Vec<JudgedBlock> {
    let mut kept: Vec<JudgedBlock> = Vec::new();
    // By id and name, the position of the latest such call.
    let mut positions: HashMap<(String, String), usize> = HashMap::new();
    for block in blocks {
        if let Some(later) = block.call.as_ref().filter(|call| !call.id.is_empty()) {
            let key = (later.id.clone(), later.name.clone());
            let earlier = positions.get(&key).and_then(|position| kept[*position].call.as_mut());
            if let Some(earlier) = earlier.filter(|earlier| earlier.event != later.event) {
                if is_fuller_version(later, earlier) {
                    earlier.clone_from(later);
                    continue;
                }
                // Only its head came again.
                if is_empty_object(&later.arguments) {
                    continue;
                }
            }
            positions.insert(key, kept.len());
        }
        kept.push(block);
    }
    kept
}

fn is_fuller_version(later: &JudgedCall, earlier: &JudgedCall) -> bool {
    if later.arguments == earlier.arguments {
        return earlier.withheld.is_some();
    }
    // At another index, `{"path": "a"}` and `{"path": "a/b"}` are two calls of a server that repeats ids.
    let may_be_unfinished =
        later.index == earlier.index || earlier.withheld.is_some() || is_empty_object(&earlier.arguments);
    may_be_unfinished && extends(&later.arguments, &earlier.arguments)
}

/// All that tells one call from another.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    id: String,
    /// Counts only for a call without an id.
    index: String,
    name: String,
    arguments: String,
}

impl Identity {
    fn of(call: &JudgedCall) -> Self {
        // A copy may be spaced differently.
        let parsed = serde_json::from_str::<Value>(&call.arguments);
        Self {
            id: call.id.clone(),
            index: if call.id.is_empty() { call.index.clone() } else { String::new() },
            name: call.name.clone(),
            arguments: parsed.map_or_else(|_| call.arguments.clone(), |value| value.to_string()),
        }
    }
}

fn settle_copies(mut blocks: Vec<JudgedBlock>) -> Vec<JudgedBlock> {
    // The calls that will run, with the event in which each began.
    let mut running: HashMap<Identity, usize> = HashMap::new();
    blocks.retain_mut(|block| {
        let Some(call) = &mut block.call else { return true };
        let first_event = match running.entry(Identity::of(call)) {
            Entry::Occupied(first) => *first.get(),
            Entry::Vacant(unseen) => {
                if call.withheld.is_none() {
                    unseen.insert(call.event);
                }
                return true;
            }
        };
        let has_id = !call.id.is_empty();
        let came_again = call.event != first_event;
        if has_id && came_again {
            return false;
        }
        // Equal calls without ids, side by side in one event, are what the model wrote.
        if has_id || came_again {
            call.withheld = Some(Withheld::Repeated);
        }
        true
    });
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(event: usize, index: &str, id: &str, arguments: &str) -> JudgedCall {
        JudgedCall { event, index: index.into(), id: id.into(), arguments: arguments.into(), ..JudgedCall::default() }
    }

    /// The arguments of each call that is left, after `!` if it is withheld.
    fn settled(calls: [JudgedCall; 2]) -> Vec<String> {
        let blocks = calls.map(|call| JudgedBlock { fields: Default::default(), call: Some(call) });
        let calls = settle_repeats(blocks.into()).into_iter().filter_map(|block| block.call);
        calls.map(|call| format!("{}{}", if call.withheld.is_some() { "!" } else { "" }, call.arguments)).collect()
    }

    const SHORT: &str = r#"{"a":"x"}"#;
    const LONG: &str = r#"{"a":"xy"}"#;

    #[test]
    fn a_call_that_is_streamed_again_is_one_call() {
        assert_eq!(settled([call(1, "0", "c", SHORT), call(2, "1", "c", r#"{ "a": "x" }"#)]), [SHORT]);
        assert_eq!(settled([call(1, "0", "c", SHORT), call(2, "0", "c", LONG)]), [LONG]);
        assert_eq!(settled([call(1, "0", "c", "{}"), call(2, "1", "c", LONG)]), [LONG]);
        assert_eq!(settled([call(1, "0", "c", LONG), call(2, "1", "c", "")]), [LONG]);
    }

    #[test]
    fn a_second_call_that_may_be_a_copy_is_withheld() {
        let expected = [SHORT.to_owned(), format!("!{SHORT}")];
        assert_eq!(settled([call(1, "", "c", SHORT), call(1, "", "c", SHORT)]), expected);
        assert_eq!(settled([call(1, "", "", SHORT), call(2, "", "", SHORT)]), expected);
    }

    #[test]
    fn calls_that_anything_tells_apart_all_run() {
        assert_eq!(settled([call(1, "0", "c", SHORT), call(2, "0", "d", SHORT)]), [SHORT, SHORT]);
        assert_eq!(settled([call(1, "0", "", SHORT), call(2, "1", "", SHORT)]), [SHORT, SHORT]);
        assert_eq!(settled([call(1, "", "", SHORT), call(1, "", "", SHORT)]), [SHORT, SHORT]);
        assert_eq!(settled([call(1, "0", "c", SHORT), call(2, "1", "c", LONG)]), [SHORT, LONG]);
        assert_eq!(settled([call(1, "", "c", SHORT), call(1, "", "c", LONG)]), [SHORT, LONG]);
    }
}
