//! Walks invalid arguments beside their schema, and finds every problem in the variant that was meant.

use std::collections::HashMap;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use jsonschema::json::cmp::equal;
use serde_json::Value;

use super::findings::Findings;
use super::graph::{Branch, SchemaGraph};
use super::keys::Members;
use super::path::Path;
use super::unions::{nearest_branches, tag};
use super::wording::{describe_allowed, describe_error, describe_unknown_key, one_of};
use crate::text::describe;

/// Adds every problem of `value` to `findings`, and returns how many there were.
pub(super) fn explain(graph: &SchemaGraph, value: &Value, findings: &mut Findings) -> usize {
    let mut explainer = Explainer { graph, findings, mode: Mode::Report, counts: HashMap::new() };
    explainer.explain_value(graph.root(), value, &Path::Root)
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Report,
    /// Problems are only counted, to compare the variants of a union.
    Count,
}

/// Each of its methods returns the number of problems that it found.
struct Explainer<'a> {
    graph: &'a SchemaGraph,
    findings: &'a mut Findings,
    mode: Mode,
    /// The counts so far, by branch and value. Without them, nested unions would take exponential time.
    counts: HashMap<(Branch, *const Value), usize>,
}

impl Explainer<'_> {
    fn report(&mut self, path: &Path<'_>, message: impl FnOnce() -> String) -> usize {
        if self.mode == Mode::Report {
            self.findings.add_problem(path, message);
        }
        1
    }

    /// Explains a value by the branch with which it has the fewest problems.
    fn explain_value(&mut self, branches: &[Branch], value: &Value, path: &Path<'_>) -> usize {
        let graph = self.graph;
        let mut candidates: Vec<Branch> =
            branches.iter().filter(|branch| graph.takes(branch, value)).cloned().collect();
        if let Value::Object(members) = value {
            let tag_problems = self.explain_tag(&candidates, members, path);
            if tag_problems > 0 {
                // Without a variant, nothing can be said of the other members.
                return tag_problems;
            }
            candidates = nearest_branches(graph, &candidates, members).into_owned();
        }

        if let [only] = &candidates[..] {
            return self.explain_branch(only, value, path);
        }
        let Some(best) = candidates.iter().min_by_key(|branch| self.count(branch, value, path)) else {
            let message = || format!("expected {}, got {}", describe_allowed(graph, branches), describe(value));
            return self.report(path, message);
        };
        match self.mode {
            Mode::Report => self.explain_branch(best, value, path),
            Mode::Count => self.count(best, value, path),
        }
    }

    /// Counts a value's problems with one branch, and reports none of them.
    fn count(&mut self, branch: &Branch, value: &Value, path: &Path<'_>) -> usize {
        let key = (branch.clone(), std::ptr::from_ref(value));
        if let Some(&count) = self.counts.get(&key) {
            return count;
        }
        let outer_mode = std::mem::replace(&mut self.mode, Mode::Count);
        let count = self.explain_branch(branch, value, path);
        self.mode = outer_mode;
        self.counts.insert(key, count);
        count
    }

    /// Reports a union's tag if it names no variant, or is missing where the other keys point to none.
    fn explain_tag(&mut self, variants: &[Branch], members: &Members, path: &Path<'_>) -> usize {
        let graph = self.graph;
        let Some(Discriminator { key, tags }) = Discriminator::of(graph, variants) else { return 0 };
        let allowed = || one_of(tags.iter().copied());
        let path = Path::Key(path, key);

        if let Some(sent) = members.get(key) {
            if tags.iter().any(|tag| equal(tag, sent)) {
                return 0;
            }
            return self.report(&path, || format!("expected {}, got {}", allowed(), describe(sent)));
        }
        let keys_point_to_one = nearest_branches(graph, variants, members).len() == 1;
        let is_required = variants.iter().all(|variant| graph.requires(variant, key));
        if keys_point_to_one || !is_required {
            return 0;
        }
        self.report(&path, || format!("missing; expected {}", allowed()))
    }

    fn explain_branch(&mut self, branch: &Branch, value: &Value, path: &Path<'_>) -> usize {
        let graph = self.graph;
        let mut count = 0;
        for error in graph.constraint_validators(branch).flat_map(|validator| validator.iter_errors(value)) {
            count += 1;
            if self.mode == Mode::Report {
                self.findings.add_problem_at(&pointer_to(&error, path), describe_error(&error));
            }
        }
        match value {
            Value::Object(members) => count += self.explain_members(branch, members, path),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    count += self.explain_value(&graph.item(branch, index), item, &Path::Index(path, index));
                }
            }
            _ => {}
        }
        count
    }

    fn explain_members(&mut self, branch: &Branch, members: &Members, path: &Path<'_>) -> usize {
        let graph = self.graph;
        let mut count = 0;
        for key in graph.required_keys(branch).filter(|key| !members.contains_key(*key)) {
            let message = || format!("missing; expected {}", describe_allowed(graph, &graph.member(branch, key)));
            count += self.report(&Path::Key(path, key), message);
        }
        for (key, value) in members {
            let path = Path::Key(path, key);
            let allowed = graph.member(branch, key);
            if allowed.is_empty() {
                count += self.report(&path, || describe_unknown_key(graph, branch, members, key));
            } else {
                count += self.explain_value(&allowed, value, &path);
            }
        }
        count
    }
}

/// The key whose value tells the variants of a union apart.
struct Discriminator<'a> {
    key: &'a str,
    /// Each variant's value under that key.
    tags: Vec<&'a Value>,
}

impl<'a> Discriminator<'a> {
    /// The first key under which every variant has a tag, and not all the same one.
    fn of(graph: &'a SchemaGraph, variants: &[Branch]) -> Option<Self> {
        let [first, _, ..] = variants else { return None };
        for key in graph.listed_keys(first) {
            let tags: Option<Vec<&Value>> = variants.iter().map(|variant| tag(graph, variant, key)).collect();
            if let Some(tags) = tags
                && tags.windows(2).any(|pair| pair[0] != pair[1])
            {
                return Some(Self { key, tags });
            }
        }
        None
    }
}

/// Where an error in the value at `path` is, or for a missing key where it should be.
fn pointer_to(error: &ValidationError<'_>, path: &Path<'_>) -> String {
    let pointer = format!("{path}{}", error.instance_path());
    match error.kind() {
        ValidationErrorKind::Required { property: Value::String(key) } => {
            format!("{pointer}{}", Path::Key(&Path::Root, key))
        }
        _ => pointer,
    }
}
