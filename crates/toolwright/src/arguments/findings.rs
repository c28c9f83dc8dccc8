//! Collects mends and problems, and words the refusal.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};

use super::finding::{Mend, MendKind, Problem};
use super::refusal::{Refusal, RefusalKind};
use crate::text::{clip, count};

const MAX_PROBLEMS: usize = 20;
/// A path is repeated for each finding below it, so a huge key must not be.
const MAX_KEY_BYTES: usize = 128;

/// A place in the arguments. It lives on the stack and is written out only when something is found there.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Path<'_> {
    pub(super) const ROOT: Path<'static> = Path::Root;

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Root => 0,
            Self::Key(parent, _) | Self::Index(parent, _) => parent.depth() + 1,
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Index(parent, index) => write!(formatter, "{parent}/{index}"),
            Self::Key(parent, key) => {
                write!(formatter, "{parent}/{}", clip(key, MAX_KEY_BYTES).replace('~', "~0").replace('/', "~1"))
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub(super) mending: bool,
    pub(super) mends: Vec<Mend>,
    problems: Vec<Problem>,
    pub(super) problem_count: usize,
    /// How many of the problems say all there is to say of their place.
    conclusive: usize,
    pub(super) has_whole_floats: bool,
    pub(super) has_python_literals: bool,
    /// By their bits, the whole floats that may differ from their digits, with the integer that those stood for, if any.
    written: HashMap<u64, Option<i128>>,
    /// The bits of those that were written as integers, and rounded.
    pub(super) overflowed: HashSet<u64>,
}

impl Findings {
    pub(super) fn new(mending: bool) -> Self {
        Self { mending, ..Self::default() }
    }

    pub(super) fn mend(&mut self, kind: MendKind, path: &Path<'_>) {
        if self.mending {
            self.mends.push(Mend { path: path.to_string(), kind });
        }
    }

    pub(super) fn problem(&mut self, path: &Path<'_>, message: impl FnOnce() -> String) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problem_at(&path.to_string(), message());
        } else {
            self.problem_count += 1;
        }
    }

    pub(super) fn problem_at(&mut self, path: &str, message: String) {
        let problem = Problem { path: clip(path, 1024).into_owned(), message };
        let is_explained = self.problems[..self.conclusive].iter().any(|known| known.path == problem.path);
        if !is_explained && !self.problems.contains(&problem) {
            self.problem_count += 1;
            self.problems.extend((self.problems.len() < MAX_PROBLEMS).then_some(problem));
        }
    }

    /// If two different literals gave this float, neither can be told from the other.
    pub(super) fn note_written(&mut self, float: f64, exact: Option<i128>) {
        self.written.entry(float.to_bits()).or_insert(exact).take_if(|known| Some(*known) != exact);
    }

    /// The integer that a whole float was written as, if it was one.
    pub(super) fn exact_integer(&self, float: f64) -> Option<i128> {
        self.written.get(&float.to_bits()).copied().unwrap_or(Some(float as i128))
    }

    pub(super) fn vet_key(&mut self, key: &str, parent: &Path<'_>) {
        if super::one_pass::is_reserved_key(key) {
            self.problem(&Path::Key(parent, key), || "this key is reserved; leave it out".into());
        }
    }

    /// Where reading or mending found a problem, the value is not what was sent, so the schema has nothing to add.
    pub(super) fn conclude_reading(&mut self) {
        self.conclusive = self.problems.len();
    }

    /// Takes over what was found in a string that was read as JSON.
    pub(super) fn absorb(&mut self, inner: Self) {
        self.mends.extend(inner.mends);
        inner.written.into_iter().for_each(|(bits, exact)| self.note_written(f64::from_bits(bits), exact));
        self.overflowed.extend(inner.overflowed);
        self.has_python_literals |= inner.has_python_literals;
    }

    pub(super) fn into_mends(self, tool: &str) -> Result<Vec<Mend>, Refusal> {
        if self.problems.is_empty() {
            return Ok(self.mends);
        }
        let problems = count(self.problem_count, "problem");
        let mut message = format!("`{}` did not run. Fix {problems} in the arguments and call again:", clip(tool, 128));
        for problem in &self.problems {
            let place = if problem.path.is_empty() { "the arguments" } else { &problem.path };
            let _ = write!(message, "\n- {place}: {}", problem.message);
        }
        if self.problem_count > self.problems.len() {
            let _ = write!(message, "\n- and {} more", self.problem_count - self.problems.len());
        }
        Err(Refusal { kind: RefusalKind::Invalid, message, problems: self.problems })
    }
}
