//! The effects that a script has inherited from the failed run which it continues.

use std::collections::{HashMap, VecDeque};

use serde_json::json;

use crate::stored::digest::digest;
use crate::stored::effects::{Callee, DescribedCall, MadeCall};
use crate::tool::ToolResult;

#[derive(Clone, Default)]
pub(crate) struct Inherited {
    /// In the order that they were made. One that has been undone is gone.
    effects: Vec<Option<MadeCall>>,
    /// The positions of those that no call has matched yet, by the digest of the call.
    unmatched: HashMap<String, VecDeque<usize>>,
    /// How many of those each tool has.
    unmatched_of_tool: HashMap<String, usize>,
    /// The positions of the changes to each file.
    of_path: HashMap<String, Vec<usize>>,
    appended: HashMap<String, Appended>,
}

/// The text that was added to one file. It is matched as a whole, since where its pieces end is a matter of buffering.
#[derive(Clone, Default)]
struct Appended {
    text: String,
    matched_bytes: usize,
}

/// What the failed run did that a call would do again.
#[derive(Debug)]
pub(crate) enum Precedent {
    None,
    /// All of it, with this result.
    Made(ToolResult),
    /// It made the same call, and the outcome is unknown.
    Unknown,
    /// The call adds text to a file, and only this end of that text is new.
    AllBut(String),
}

impl Inherited {
    pub(crate) fn new(effects: Vec<MadeCall>) -> Self {
        let mut inherited = Self::default();
        for (position, MadeCall { call, result, .. }) in effects.iter().enumerate() {
            match appended_text(call).filter(|_| result.is_some()) {
                Some(added) => inherited.appended.entry(text(call, "path").into()).or_default().text.push_str(added),
                None => inherited.unmatched.entry(key(call)).or_default().push_back(position),
            }
            match call.callee {
                Callee::Tool => *inherited.unmatched_of_tool.entry(call.tool.clone()).or_default() += 1,
                Callee::File => inherited.of_path.entry(text(call, "path").into()).or_default().push(position),
                Callee::HostFunction => {}
            }
        }
        Self { effects: effects.into_iter().map(Some).collect(), ..inherited }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.effects.is_empty()
    }

    /// Each earlier call is given once.
    pub(crate) fn take_precedent(&mut self, call: &DescribedCall) -> Precedent {
        if let Some(added) = appended_text(call)
            && let Some(precedent) = self.appended.get_mut(text(call, "path")).and_then(|earlier| earlier.take(added))
        {
            return precedent;
        }
        // To skip the emptying of a file, and then add other contents to it, would leave both in it. So a file is written
        // anew, which does no harm if the contents are the same.
        let is_written_anew = call.callee == Callee::File && text(call, "operation") == "write";
        let position = if is_written_anew { None } else { self.take_position(call) };
        let Some(made) = position.and_then(|position| self.effects[position].as_ref()) else {
            self.forget_what_is_undone_by(call);
            return Precedent::None;
        };
        if call.callee == Callee::Tool
            && let Some(count) = self.unmatched_of_tool.get_mut(&call.tool)
        {
            *count -= 1;
        }
        made.result.clone().map_or(Precedent::Unknown, Precedent::Made)
    }

    /// Whether the failed run made calls to this tool that the script has not come to.
    pub(crate) fn has_unmatched(&self, tool: &str) -> bool {
        self.unmatched_of_tool.get(tool).is_some_and(|count| *count > 0)
    }

    /// Those that still stand, whether or not a call has matched them.
    pub(crate) fn into_effects(self) -> impl Iterator<Item = MadeCall> {
        self.effects.into_iter().flatten()
    }

    fn take_position(&mut self, call: &DescribedCall) -> Option<usize> {
        let positions = self.unmatched.get_mut(&key(call))?;
        std::iter::from_fn(|| positions.pop_front()).find(|position| self.effects[*position].is_some())
    }

    /// Once a file has been replaced, moved or removed, what the failed run did to it must be done again.
    fn forget_what_is_undone_by(&mut self, call: &DescribedCall) {
        if call.callee != Callee::File || matches!(text(call, "operation"), "append" | "make_folder") {
            return;
        }
        for path in [text(call, "path"), text(call, "to")] {
            self.appended.remove(path);
            for position in self.of_path.remove(path).unwrap_or_default() {
                self.effects[position] = None;
            }
        }
    }
}

impl Appended {
    fn take(&mut self, added: &str) -> Option<Precedent> {
        let unmatched = self.text.get(self.matched_bytes..)?;
        if unmatched.starts_with(added) {
            self.matched_bytes += added.len();
            return Some(Precedent::Made(ToolResult::default()));
        }
        let rest = added.strip_prefix(unmatched).filter(|_| !unmatched.is_empty())?;
        self.matched_bytes = self.text.len();
        Some(Precedent::AllBut(rest.to_owned()))
    }
}

fn appended_text(call: &DescribedCall) -> Option<&str> {
    call.arguments["text"].as_str().filter(|_| call.callee == Callee::File && text(call, "operation") == "append")
}

fn key(call: &DescribedCall) -> String {
    digest(json!([call.callee, call.tool, call.arguments]))
}

fn text<'a>(call: &'a DescribedCall, argument: &str) -> &'a str {
    call.arguments[argument].as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::step::FileOperation;

    fn pay(cents: u32) -> DescribedCall {
        DescribedCall { callee: Callee::Tool, tool: "pay".into(), arguments: json!({ "cents": cents }), bound: vec![] }
    }

    fn write(contents: &str, appends: bool) -> DescribedCall {
        DescribedCall::of_file("/out/a", &FileOperation::Write { contents, is_binary: false, appends })
    }

    fn after(calls: impl IntoIterator<Item = DescribedCall>) -> Inherited {
        let made = |call| MadeCall { call, amended: None, result: Some(ToolResult::success("done")) };
        Inherited::new(calls.into_iter().map(made).collect())
    }

    fn was_made(inherited: &mut Inherited, call: &DescribedCall) -> bool {
        matches!(inherited.take_precedent(call), Precedent::Made(_))
    }

    #[test]
    fn a_call_is_answered_once_for_each_time_that_it_was_made() {
        let mut inherited = after([pay(1), pay(2), pay(1)]);
        assert_eq!([1, 1, 1, 3].map(|cents| was_made(&mut inherited, &pay(cents))), [true, true, false, false]);
        assert!(inherited.has_unmatched("pay") && !inherited.has_unmatched("mail"));
        assert!(was_made(&mut inherited, &pay(2)) && !inherited.has_unmatched("pay"));
        assert_eq!(inherited.into_effects().count(), 3);
    }

    #[test]
    fn added_text_is_matched_however_it_was_buffered() {
        let mut inherited = after([write("one two ", true), write("three ", true)]);
        assert!(was_made(&mut inherited, &write("one ", true)) && !was_made(&mut inherited, &write("other", true)));
        let precedent = inherited.take_precedent(&write("two three four", true));
        assert!(matches!(precedent, Precedent::AllBut(rest) if rest == "four"));
        assert!(matches!(inherited.take_precedent(&write("one ", true)), Precedent::None));
    }

    #[test]
    fn what_was_added_to_a_file_is_added_again_if_the_file_is_written_anew() {
        let mut inherited = after([write("", false), write("line", true)]);
        assert!(!was_made(&mut inherited, &write("", false)) && !was_made(&mut inherited, &write("line", true)));
        assert_eq!(inherited.into_effects().count(), 0);
    }
}
