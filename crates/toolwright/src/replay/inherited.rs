//! The effects that a script has inherited from the failed run which it continues.
//!
//! A call is skipped if that run made an equal one. Changes to files need more care, since they build on one another: to
//! skip the emptying of a file and then add other contents would leave both in it. So a file is written anew, which does no
//! harm if its contents are the same, and whatever the failed run went on to do with it is then done again too.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde_json::json;

use super::appended::Appended;
use crate::stored::digest::digest;
use crate::stored::effects::{Callee, DescribedCall, FileChange, MadeCall, Operation};
use crate::tool::ToolResult;

#[derive(Clone, Default)]
pub(crate) struct Inherited {
    /// In the order that they were made. One that has been undone is gone.
    effects: Vec<Option<MadeCall>>,
    /// The positions of those that no call has matched yet, by the digest of the call. Appended text is in `files` instead.
    unmatched: HashMap<String, VecDeque<usize>>,
    /// How many of those each tool has.
    unmatched_of_tool: HashMap<String, usize>,
    files: BTreeMap<String, File>,
    /// The positions of the changes to files that the script has come to again.
    matched_changes: HashSet<usize>,
}

/// What the failed run did at one path.
#[derive(Clone, Default)]
struct File {
    changes: Vec<usize>,
    /// Those of them that are in `appended`.
    appends: Vec<usize>,
    appended: Appended,
    /// It was written from its start.
    is_written: bool,
    /// The position of the rename that took its folder away, or the file itself with what was appended. The changes before
    /// that rename cannot be made anew.
    moved_by: Option<usize>,
}

/// What the failed run did that a call would do again.
#[derive(Debug)]
pub(crate) enum Precedent {
    None,
    /// All of it, with this result.
    Made(ToolResult),
    /// It made the same call, and the outcome is unknown.
    Unknown,
    /// The call appends to a file, and only this text is new.
    AllBut(String),
    /// It changed this file in another way, and then moved it. Neither making nor skipping the call would be right.
    Conflict,
}

impl Inherited {
    pub(crate) fn new(effects: Vec<MadeCall>) -> Self {
        let mut inherited = Self::default();
        for made in effects {
            inherited.push(made);
        }
        inherited
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.effects.is_empty()
    }

    /// Each earlier call is given once.
    pub(crate) fn take_precedent(&mut self, call: &DescribedCall) -> Precedent {
        if let Some(change) = call.file_change() {
            return self.take_change(call, &change);
        }
        let Some(position) = self.take_equal(call) else { return Precedent::None };
        if call.callee == Callee::Tool
            && let Some(count) = self.unmatched_of_tool.get_mut(&call.tool)
        {
            *count -= 1;
        }
        self.precedent_at(position)
    }

    /// Whether the failed run made calls to this tool that the script has not come to.
    pub(crate) fn has_unmatched(&self, tool: &str) -> bool {
        self.unmatched_of_tool.get(tool).is_some_and(|count| *count > 0)
    }

    /// Those that still stand, whether or not a call has matched them.
    pub(crate) fn into_effects(self) -> impl Iterator<Item = MadeCall> {
        self.effects.into_iter().flatten()
    }

    fn push(&mut self, made: MadeCall) {
        let position = self.effects.len();
        if made.call.callee == Callee::Tool {
            *self.unmatched_of_tool.entry(made.call.tool.clone()).or_default() += 1;
        }
        let change = made.call.file_change();
        let appended = change.as_ref().and_then(FileChange::appended_text).filter(|_| made.result.is_some());
        if let Some(change) = &change {
            let has_undone_itself = match change.operation {
                Operation::RemoveFolder => self.forget_making_of(change.path),
                Operation::Remove => self.forget_appends_to(change.path),
                _ => false,
            };
            if has_undone_itself {
                return;
            }
            self.push_change(position, change, appended);
        }
        if appended.is_none() {
            self.unmatched.entry(key(&made.call)).or_default().push_back(position);
        }
        self.effects.push(Some(made));
    }

    fn push_change(&mut self, position: usize, change: &FileChange<'_>, appended: Option<&str>) {
        let file = self.files.entry(change.path.to_owned()).or_default();
        file.changes.push(position);
        if let Some(text) = appended {
            file.appends.push(position);
            file.appended.push(text);
        }
        file.is_written |= change.operation == Operation::Write;
        if change.operation == Operation::Rename {
            if !file.appends.is_empty() && !file.is_written {
                file.moved_by.get_or_insert(position);
            }
            let folder = format!("{}/", change.path);
            let below = self.files.range_mut(folder.clone()..).take_while(|(path, _)| path.starts_with(&folder));
            for (_, file) in below {
                file.moved_by.get_or_insert(position);
            }
        }
    }

    /// A folder that was made and then removed has left no effect, and the script needs it again. Says whether it was.
    fn forget_making_of(&mut self, folder: &str) -> bool {
        let Some(&last) = self.files.get(folder).and_then(|file| file.changes.last()) else { return false };
        let makes_it = |made: &mut MadeCall| {
            made.call.file_change().is_some_and(|change| change.operation == Operation::MakeFolder)
        };
        self.effects[last].take_if(makes_it).is_some()
    }

    /// The same for a file that was added to and then removed.
    fn forget_appends_to(&mut self, path: &str) -> bool {
        let Some(file) = self.files.get_mut(path).filter(|file| !file.appends.is_empty() && file.moved_by.is_none())
        else {
            return false;
        };
        file.appended = Appended::default();
        for position in std::mem::take(&mut file.appends) {
            self.effects[position] = None;
        }
        true
    }

    /// Whether the script has yet to come to a rename that has taken this file away.
    fn is_moved_away(&self, path: &str) -> bool {
        let rename = self.files.get(path).and_then(|file| file.moved_by);
        rename.is_some_and(|rename| self.effects[rename].is_some() && !self.matched_changes.contains(&rename))
    }

    fn take_change(&mut self, call: &DescribedCall, change: &FileChange<'_>) -> Precedent {
        let is_moved_away = self.is_moved_away(change.path);
        let is_written_anew = change.operation == Operation::Write && !is_moved_away;
        if !is_written_anew && let Some(position) = self.take_equal(call) {
            self.matched_changes.insert(position);
            return self.precedent_at(position);
        }
        let precedent = change.appended_text().map_or(Precedent::None, |text| self.take_append(change.path, text));
        if is_moved_away && !matches!(precedent, Precedent::Made(_)) {
            return Precedent::Conflict;
        }
        if !matches!(change.operation, Operation::Append | Operation::MakeFolder) {
            change.to.into_iter().chain([change.path]).for_each(|path| self.forget_unmatched_changes(path));
        }
        precedent
    }

    fn take_append(&mut self, path: &str, text: &str) -> Precedent {
        let Some(file) = self.files.get_mut(path).filter(|file| !file.appends.is_empty()) else {
            return Precedent::None;
        };
        let new = file.appended.without_repeats(text);
        if new != text && file.appends.first().is_some_and(|first| !self.matched_changes.contains(first)) {
            self.matched_changes.extend(&file.appends);
        }
        if new.is_empty() { Precedent::Made(ToolResult::default()) } else { Precedent::AllBut(new) }
    }

    /// Once a file has been replaced, moved or removed, the rest of what the failed run did to it must be done again.
    fn forget_unmatched_changes(&mut self, path: &str) {
        let changes = self.files.remove(path).map(|file| file.changes).unwrap_or_default();
        for position in changes.into_iter().filter(|position| !self.matched_changes.contains(position)) {
            self.effects[position] = None;
        }
    }

    fn take_equal(&mut self, call: &DescribedCall) -> Option<usize> {
        let positions = self.unmatched.get_mut(&key(call))?;
        std::iter::from_fn(|| positions.pop_front()).find(|position| self.effects[*position].is_some())
    }

    fn precedent_at(&self, position: usize) -> Precedent {
        let result = self.effects[position].as_ref().and_then(|made| made.result.clone());
        result.map_or(Precedent::Unknown, Precedent::Made)
    }
}

fn key(call: &DescribedCall) -> String {
    digest(json!([call.callee, call.tool, call.arguments]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::step::FileOperation;

    fn pay(cents: u32) -> DescribedCall {
        DescribedCall { callee: Callee::Tool, tool: "pay".into(), arguments: json!({ "cents": cents }), bound: vec![] }
    }

    fn made(call: DescribedCall) -> MadeCall {
        MadeCall { call, amended: None, result: Some(ToolResult::success("done")) }
    }

    fn was_made(inherited: &mut Inherited, call: &DescribedCall) -> bool {
        matches!(inherited.take_precedent(call), Precedent::Made(_))
    }

    #[test]
    fn a_call_is_answered_once_for_each_time_that_it_was_made() {
        let mut inherited = Inherited::new([1, 2, 1].map(pay).map(made).into());
        assert_eq!([1, 1, 1, 3].map(|cents| was_made(&mut inherited, &pay(cents))), [true, true, false, false]);
        assert!(inherited.has_unmatched("pay") && !inherited.has_unmatched("mail"));
        assert!(was_made(&mut inherited, &pay(2)) && !inherited.has_unmatched("pay"));
        assert_eq!(inherited.into_effects().count(), 3);
    }

    fn change(words: &str) -> DescribedCall {
        let words: Vec<&str> = words.split(' ').collect();
        let operation = match words[0] {
            name @ ("write" | "append") => {
                FileOperation::Write { contents: "x\n", is_binary: false, appends: name == "append" }
            }
            "mkdir" => FileOperation::MakeFolder { parents: false, may_exist: false },
            "rm" => FileOperation::RemoveFile,
            "rmdir" => FileOperation::RemoveFolder,
            _ => FileOperation::Rename(words[2]),
        };
        DescribedCall::of_file(words[1], &operation)
    }

    #[test]
    fn another_change_to_a_file_that_was_then_moved_is_a_conflict() {
        let other_text = |path, appends| {
            DescribedCall::of_file(path, &FileOperation::Write { contents: "y", is_binary: false, appends })
        };
        for (script, path, appends) in [("append a, mv a b", "a", true), ("mkdir d, write d/a, mv d e", "d/a", false)] {
            let mut inherited = Inherited::new(script.split(", ").map(change).map(made).collect());
            assert!(matches!(inherited.take_precedent(&other_text(path, appends)), Precedent::Conflict), "{script}");
        }
    }

    #[test]
    fn the_same_changes_are_made_again_only_where_that_does_no_harm() {
        for (script, expected) in [
            ("append a, mkdir d", ""),
            ("write a, append a", "write a, append a"),
            ("write a, mv a b, append b", "write a, mv a b, append b"),
            ("mv a b, write a", "write a"),
            ("append a, rm a", "append a, rm a"),
            ("append a, mv a b, append a", ""),
            ("mkdir d, write d/a, append d/a, mv d e", ""),
            ("mkdir d, write d/a, rm d/a, rmdir d", "mkdir d, write d/a, rm d/a, rmdir d"),
        ] {
            let mut effects: Vec<MadeCall> = script.split(", ").map(change).map(made).collect();
            // Each run inherits from the one before it.
            for _ in 0..3 {
                let mut inherited = Inherited::new(effects);
                let again: Vec<&str> =
                    script.split(", ").filter(|words| !was_made(&mut inherited, &change(words))).collect();
                assert_eq!(again.join(", "), expected, "{script}");
                effects = inherited.into_effects().chain(again.into_iter().map(change).map(made)).collect();
            }
        }
    }
}
