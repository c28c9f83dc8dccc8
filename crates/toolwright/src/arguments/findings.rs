//! Collects what the steps of a check find: mends, problems, and facts about how the values were written.

use super::mend::{Mend, MendKind};
use super::number::WholeFloats;
use super::path::Path;
use super::problem::Problem;
use super::refusal::Refusal;
use super::reserved::is_reserved_key;
use crate::text::clip;

/// Further problems are only counted.
const MAX_LISTED: usize = 20;
/// Wording a problem can take a look at every key or choice. Repeats are never listed, so they need a limit too.
const MAX_WORDED: usize = 1_000;
const MAX_PATH_BYTES: usize = 1024;

/// All that one check has found so far.
#[derive(Default)]
pub(crate) struct Findings {
    mending: bool,
    mends: Vec<Mend>,
    listed: Vec<Problem>,
    /// How many problems there are, listed or not.
    problem_count: usize,
    worded_count: usize,
    /// How many of the listed problems, from the first, say all there is to say of their place.
    conclusive_count: usize,
    pub(super) whole_floats: WholeFloats,
    /// The text had `True`, `False` or `None`, so a boolean may not have been spelt as JSON spells it.
    pub(super) has_python_literals: bool,
}

impl Findings {
    pub(super) fn with_mending(mending: bool) -> Self {
        Self { mending, ..Self::default() }
    }

    /// Whether slips are mended, rather than refused.
    pub(super) fn is_mending(&self) -> bool {
        self.mending
    }

    pub(super) fn has_problems(&self) -> bool {
        self.problem_count > 0
    }

    pub(super) fn add_mend(&mut self, kind: MendKind, path: &Path<'_>) {
        if self.mending {
            self.mends.push(Mend { path: path.to_string(), kind });
        }
    }

    /// Adds a problem. Its message is only made if it may be listed.
    pub(super) fn add_problem(&mut self, path: &Path<'_>, message: impl FnOnce() -> String) {
        if self.listed.len() < MAX_LISTED && self.worded_count < MAX_WORDED {
            self.worded_count += 1;
            self.add_problem_at(&path.to_string(), message());
        } else {
            self.problem_count += 1;
        }
    }

    /// Adds a problem at a JSON pointer, unless it says nothing new.
    pub(super) fn add_problem_at(&mut self, pointer: &str, message: String) {
        let problem = Problem { path: clip(pointer, MAX_PATH_BYTES).into_owned(), message };
        let is_explained = self.listed[..self.conclusive_count].iter().any(|known| known.path == problem.path);
        if is_explained || self.listed.contains(&problem) {
            return;
        }
        self.problem_count += 1;
        if self.listed.len() < MAX_LISTED {
            self.listed.push(problem);
        }
    }

    pub(super) fn refuse_if_reserved(&mut self, key: &str, parent: &Path<'_>) {
        if is_reserved_key(key) {
            self.add_problem(&Path::Key(parent, key), || "this key is reserved; leave it out".into());
        }
    }

    /// Where reading or mending found a problem, the value is not what was sent, so the schema has nothing to add.
    pub(super) fn mark_problems_conclusive(&mut self) {
        self.conclusive_count = self.listed.len();
    }

    /// Takes over what was found in a string that was read as JSON without problems.
    pub(super) fn absorb(&mut self, inner: Self) {
        self.mends.extend(inner.mends);
        self.whole_floats.absorb(inner.whole_floats);
        self.has_python_literals |= inner.has_python_literals;
    }

    /// The mends, or the refusal of the call to `tool` if there is any problem.
    pub(super) fn into_mends(self, tool: &str) -> Result<Vec<Mend>, Refusal> {
        if self.has_problems() { Err(Refusal::listing(tool, self.listed, self.problem_count)) } else { Ok(self.mends) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_and_problems_at_a_concluded_place_are_left_out() {
        let mut findings = Findings::with_mending(true);
        findings.add_problem_at("/a", "given twice".into());
        findings.mark_problems_conclusive();
        findings.add_problem_at("/a", "too long".into());
        findings.add_problem(&Path::Key(&Path::Root, "b/c"), || "missing".into());
        findings.add_problem_at("/b~1c", "missing".into());
        assert_eq!(
            findings.into_mends("t").unwrap_err().message,
            "`t` did not run. Fix 2 problems in the arguments and call again:\n- /a: given twice\n- /b~1c: missing"
        );
    }

    #[test]
    fn only_so_many_messages_are_made() {
        let mut findings = Findings::with_mending(true);
        let mut made = 0;
        for _ in 0..2 * MAX_WORDED {
            findings.add_problem(&Path::Root, || {
                made += 1;
                "the same again".into()
            });
        }
        assert_eq!(made, MAX_WORDED);
    }
}
