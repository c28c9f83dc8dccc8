//! Says what is wrong with invalid arguments, in words that a small model can act on.

use std::collections::{BTreeSet, HashMap};

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use super::findings::{Findings, Path};
use super::keys::{self, Members};
use super::shape::{Shapes, Way};
use crate::schema::{INTEGER_FORMATS, Types};
use crate::text::{clip, count, describe, did_you_mean, join_within, quote};

/// Adds every problem of `value` to `findings`, and returns how many there were.
pub(super) fn explain(shapes: &Shapes, value: &Value, findings: &mut Findings) -> usize {
    Explainer { shapes, findings, silent: false, counted: HashMap::new() }.explain(shapes.root(), value, &Path::ROOT)
}

struct Explainer<'a> {
    shapes: &'a Shapes,
    findings: &'a mut Findings,
    /// Problems are only counted while the variants of a union are compared.
    silent: bool,
    /// Those counts, without which nested unions would take exponential time.
    counted: HashMap<(Way, *const Value), usize>,
}

impl Explainer<'_> {
    fn report(&mut self, path: &Path<'_>, message: impl FnOnce() -> String) -> usize {
        if !self.silent {
            self.findings.problem(path, message);
        }
        1
    }

    fn explain(&mut self, ways: &[Way], value: &Value, path: &Path<'_>) -> usize {
        let shapes = self.shapes;
        let mut taking: Vec<Way> = ways.iter().filter(|way| shapes.takes(way, value)).cloned().collect();
        if let Value::Object(members) = value {
            if let Some(count) = self.explain_tag(&taking, members, path) {
                return count;
            }
            taking = keys::likeliest(shapes, &taking, members).into_owned();
        }
        let way = match &taking[..] {
            [] => {
                return self
                    .report(path, || format!("expected {}, got {}", expectation(shapes, ways), describe(value)));
            }
            [way] => way,
            [first, ..] => taking.iter().min_by_key(|way| self.count(way, value, path)).unwrap_or(first),
        };
        if self.silent && taking.len() > 1 { self.count(way, value, path) } else { self.explain_way(way, value, path) }
    }

    fn count(&mut self, way: &Way, value: &Value, path: &Path<'_>) -> usize {
        let key = (way.clone(), std::ptr::from_ref(value));
        if let Some(&count) = self.counted.get(&key) {
            return count;
        }
        let was_silent = std::mem::replace(&mut self.silent, true);
        let count = self.explain_way(way, value, path);
        self.silent = was_silent;
        self.counted.insert(key, count);
        count
    }

    /// Reports a union's tag if it names no variant, or is missing where the other keys point to none.
    fn explain_tag(&mut self, ways: &[Way], members: &Members, path: &Path<'_>) -> Option<usize> {
        let shapes = self.shapes;
        let [first, _, ..] = ways else { return None };
        let tags_under = |key| ways.iter().map(|way| keys::tag(shapes, way, key)).collect::<Option<Vec<Value>>>();
        let (key, tags) = (shapes.listed(first).filter_map(|key| Some((key, tags_under(key)?))))
            .find(|(_, tags)| tags.iter().any(|tag| Some(tag) != tags.first()))?;
        let allowed = || one_of(tags.iter());
        let path = Path::Key(path, key);
        match members.get(key) {
            Some(sent) if tags.iter().any(|tag| jsonschema::json::cmp::equal(tag, sent)) => None,
            Some(sent) => Some(self.report(&path, || format!("expected {}, got {}", allowed(), describe(sent)))),
            None if keys::likeliest(shapes, ways, members).len() == 1 => None,
            None if ways.iter().all(|way| shapes.required(way).any(|name| name == key)) => {
                Some(self.report(&path, || format!("missing; expected {}", allowed())))
            }
            None => None,
        }
    }

    fn explain_way(&mut self, way: &Way, value: &Value, path: &Path<'_>) -> usize {
        let shapes = self.shapes;
        let mut count = 0;
        for error in shapes.constraint_validators(way).flat_map(|validator| validator.iter_errors(value)) {
            count += 1;
            if !self.silent {
                self.findings.problem_at(&format!("{path}{}", error_path(&error)), phrase(&error));
            }
        }
        match value {
            Value::Object(members) => count += self.explain_members(way, members, path),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    count += self.explain(&shapes.item(way, index), item, &Path::Index(path, index));
                }
            }
            _ => {}
        }
        count
    }

    fn explain_members(&mut self, way: &Way, members: &Members, path: &Path<'_>) -> usize {
        let shapes = self.shapes;
        let mut count = 0;
        for name in shapes.required(way).filter(|name| !members.contains_key(*name)) {
            let expected = || format!("missing; expected {}", expectation(shapes, &shapes.member(way, name)));
            count += self.report(&Path::Key(path, name), expected);
        }
        for (key, member) in members {
            let path = Path::Key(path, key);
            count += match &shapes.member(way, key)[..] {
                [] => self.report(&path, || unknown_key(shapes, way, members, key)),
                allowed => self.explain(allowed, member, &path),
            };
        }
        count
    }
}

fn unknown_key(shapes: &Shapes, way: &Way, members: &Members, key: &str) -> String {
    let listed: BTreeSet<&str> = shapes.listed(way).filter(|name| !shapes.member(way, name).is_empty()).collect();
    if let Some(twin) = listed.iter().find(|name| keys::are_twins(name, key) && members.contains_key(**name)) {
        return format!("unknown key; `{twin}` is given already, so leave this one out");
    }
    match did_you_mean(key, listed.iter().copied().filter(|name| !members.contains_key(*name))) {
        _ if listed.is_empty() => "unknown key; leave it out".into(),
        hint if hint.is_empty() => {
            format!("unknown key; the keys are {}", join_within(listed.iter().map(|name| format!("`{name}`")), 400))
        }
        hint => format!("unknown key.{hint}"),
    }
}

/// Such as `one of "a", "b" or an integer`.
fn expectation(shapes: &Shapes, ways: &[Way]) -> String {
    let (closed, open): (Vec<Way>, Vec<Way>) = ways.iter().cloned().partition(|way| shapes.choices(way).is_some());
    let mut phrases: Vec<String> = shapes.any_types(&open).phrases().map(String::from).collect();
    if !closed.is_empty() {
        phrases.insert(0, one_of(closed.iter().filter_map(|way| shapes.choices(way)).flatten()));
    }
    match shapes.any_types(&open) {
        Types::ANY => "a value".into(),
        _ if phrases.is_empty() => "nothing here".into(),
        _ => phrases.join(" or "),
    }
}

fn one_of<'a>(choices: impl Iterator<Item = &'a Value>) -> String {
    let mut literals: Vec<String> = choices.map(|choice| clip(&choice.to_string(), 100).into_owned()).collect();
    literals.dedup();
    let prefix = if literals.len() == 1 { "" } else { "one of " };
    format!("{prefix}{}", join_within(literals, 1000))
}

/// Where an error is, or for a missing key where it should be.
fn error_path(error: &ValidationError<'_>) -> String {
    match error.kind() {
        Kind::Required { property: Value::String(name) } => {
            format!("{}{}", error.instance_path(), Path::Key(&Path::ROOT, name))
        }
        _ => error.instance_path().to_string(),
    }
}

pub(super) fn phrase(error: &ValidationError<'_>) -> String {
    let value = error.instance();
    let expected = match error.kind() {
        Kind::Minimum { limit } => format!("at least {limit}"),
        Kind::Maximum { limit } => format!("at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("more than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("less than {limit}"),
        Kind::MultipleOf { multiple_of } => format!("a multiple of {multiple_of}"),
        Kind::MinLength { limit } => format!("at least {}", count(*limit as usize, "character")),
        Kind::MaxLength { limit } => format!("at most {}", count(*limit as usize, "character")),
        Kind::MinItems { limit } => format!("at least {}", count(*limit as usize, "item")),
        Kind::MaxItems { limit } => format!("at most {}", count(*limit as usize, "item")),
        Kind::UniqueItems => "no item twice".into(),
        Kind::Pattern { pattern } => format!("a string that matches {}", clip(pattern, 300)),
        Kind::Format { format } => expected_format(format),
        Kind::Required { property } => return format!("{} is missing", clip(&property.to_string(), 128)),
        Kind::OneOfMultipleValid { .. } => "a value that fits exactly one alternative, not several".into(),
        _ => return clip(&error.masked_with(describe(value)).to_string(), 400).into_owned(),
    };
    format!("expected {expected}, got {}", describe(value))
}

fn expected_format(format: &str) -> String {
    if let Some((_, low, high)) = INTEGER_FORMATS.iter().find(|known| known.0 == format) {
        return format!("an integer from {low} to {high}");
    }
    let example = match format {
        "date-time" => " such as 2030-01-31T09:30:00Z",
        "date" => " such as 2030-01-31",
        "time" => " such as 09:30:00Z",
        "duration" => " such as PT1H30M",
        "uri" => " such as https://example.com/page",
        _ => "",
    };
    format!("a string in the format {}{example}", quote(format))
}
