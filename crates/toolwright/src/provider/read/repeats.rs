//! Finds the calls that a reply holds more than once, so that each runs once.
//!
//! An id alone does not tell: some servers give all calls the same id, and some give none. Where the stream has
//! plainly sent one call twice, the copy is dropped. Where the model may have meant two, one is withheld, so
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

/// What a later call is to an earlier one with its name and id, or with its index if neither has an id.
enum Relation {
    /// The earlier one was only its start.
    Completes,
    /// Only the head of the earlier one came again.
    Echoes,
    /// The earlier one is whole, but may be a snapshot on the way to this one.
    MayComplete,
    Unrelated,
}

/// Where a stream sent a call again with more of its arguments, lets only the fullest version run.
fn merge_versions(blocks: Vec<JudgedBlock>) -> Vec<JudgedBlock> {
    let mut kept: Vec<JudgedBlock> = Vec::new();
    // By all but the arguments, the position of the latest such call.
    let mut positions: HashMap<Label, usize> = HashMap::new();
    for block in blocks {
        if let Some(later) = block.call.as_ref().filter(|call| !call.id.is_empty() || !call.index.is_empty()) {
            let label = Label::of(later);
            if let Some(earlier) = positions.get(&label).and_then(|position| kept[*position].call.as_mut()) {
                match relation(later, earlier) {
                    Relation::Completes => {
                        earlier.clone_from(later);
                        continue;
                    }
                    Relation::Echoes => continue,
                    Relation::MayComplete => earlier.withheld = Some(Withheld::Superseded),
                    Relation::Unrelated => {}
                }
            }
            positions.insert(label, kept.len());
        }
        kept.push(block);
    }
    kept
}

fn relation(later: &JudgedCall, earlier: &JudgedCall) -> Relation {
    let has_id = !later.id.is_empty();
    if later.event == earlier.event {
        return Relation::Unrelated;
    }
    if !extends(&later.arguments, &earlier.arguments) {
        return if has_id && is_empty_object(&later.arguments) { Relation::Echoes } else { Relation::Unrelated };
    }
    let is_equal = normalised(&later.arguments) == normalised(&earlier.arguments);
    if earlier.withheld.is_some() || (has_id && !is_equal && is_empty_object(&earlier.arguments)) {
        return Relation::Completes;
    }
    // At another index, `{"path": "a"}` and `{"path": "a/b"}` are two calls of a server that repeats ids.
    if is_equal || later.index != earlier.index { Relation::Unrelated } else { Relation::MayComplete }
}

/// All that tells one call from another, apart from its arguments.
#[derive(PartialEq, Eq, Hash)]
struct Label {
    id: String,
    /// Counts only for a call without an id.
    index: String,
    name: String,
}

impl Label {
    fn of(call: &JudgedCall) -> Self {
        let index = if call.id.is_empty() { call.index.clone() } else { String::new() };
        Self { id: call.id.clone(), index, name: call.name.clone() }
    }
}

/// The arguments in one spelling, since a copy may be spaced differently, or have no text for no arguments.
fn normalised(arguments: &str) -> String {
    match serde_json::from_str::<Value>(arguments) {
        Ok(value) => value.to_string(),
        Err(_) if arguments.trim().is_empty() => "{}".to_owned(),
        Err(_) => arguments.to_owned(),
    }
}

fn settle_copies(mut blocks: Vec<JudgedBlock>) -> Vec<JudgedBlock> {
    // The calls that will run, with the event in which each began.
    let mut running: HashMap<(Label, String), usize> = HashMap::new();
    blocks.retain_mut(|block| {
        let Some(call) = &mut block.call else { return true };
        let first_event = match running.entry((Label::of(call), normalised(&call.arguments))) {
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
    fn a_whole_call_that_may_be_a_snapshot_of_the_next_is_withheld() {
        for (id, earlier, later) in [("c", SHORT, LONG), ("c", SHORT, r#"{"b": 1, "a": "x"}"#), ("", "{}", SHORT)] {
            assert_eq!(settled([call(1, "0", id, earlier), call(2, "0", id, later)]), [&format!("!{earlier}"), later]);
        }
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
