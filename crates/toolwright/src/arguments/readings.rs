//! What a value of the wrong type can be taken to mean, when it can mean only one thing.

use serde_json::Value;

use super::finding::MendKind;
use super::findings::{Findings, Path};
use super::number;
use super::parse::Parser;
use super::shape::{Shapes, Way};
use crate::schema::Types;

/// Each layer of encoding doubles the backslashes, so real calls have few.
const MAX_ENCODINGS: usize = 4;

pub(super) struct Reader<'a> {
    pub(super) shapes: &'a Shapes,
    pub(super) findings: &'a mut Findings,
    pub(super) max_depth: usize,
}

/// Whether a string is a model's way to write that there is no value.
pub(super) fn is_placeholder(text: &str) -> bool {
    text.trim().is_empty() || is_null_word(text)
}

pub(super) fn is_null_word(text: &str) -> bool {
    ["null", "none", "undefined"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

impl Reader<'_> {
    /// The one reading of a value that none of `ways` takes.
    pub(super) fn reading(&mut self, ways: &[Way], value: &Value, path: &Path<'_>) -> Option<(MendKind, Value)> {
        if let Some(text) = value.as_str().filter(|text| looks_encoded(text))
            && !self.shapes.any_types(ways).allows(Types::STRING)
        {
            return self.decoded(ways, text, path);
        }
        let items = self.first_items(ways, value, path);
        let fits_as_item = items.iter().any(|way| self.shapes.takes(way, value));
        match self.scalar_reading(ways, value) {
            Some(_) if fits_as_item => None,
            None if fits_as_item || self.scalar_reading(&items, value).is_some() => {
                Some((MendKind::ScalarForArray, Value::Array(vec![value.clone()])))
            }
            reading => reading,
        }
    }

    /// The array or object that a string holds.
    pub(super) fn decoded(&mut self, ways: &[Way], text: &str, path: &Path<'_>) -> Option<(MendKind, Value)> {
        let mut inner = Findings::new(true);
        let mut value = parse_whole(text, path, self.max_depth, &mut inner)?;
        for _ in 1..MAX_ENCODINGS {
            if let Value::String(text) = &value {
                value = parse_whole(text, path, self.max_depth, &mut inner)?;
            }
        }
        let wanted = self.shapes.any_types(ways);
        let kind = match value {
            Value::Array(_) if wanted.allows(Types::ARRAY) => MendKind::StringifiedArray,
            Value::Object(_) if wanted.allows(Types::OBJECT) || !self.first_items(ways, &value, path).is_empty() => {
                MendKind::StringifiedObject
            }
            _ => return None,
        };
        (inner.problem_count == 0).then(|| {
            self.findings.absorb(inner);
            (kind, value)
        })
    }

    /// What the first item may be, if `value` could stand for an array of just itself.
    fn first_items(&self, ways: &[Way], value: &Value, path: &Path<'_>) -> Vec<Way> {
        let shapes = self.shapes;
        let arrays = shapes.admitting(ways, Types::ARRAY);
        let items = shapes.across(&arrays, |way| shapes.item(way, 0));
        let is_choice = |way: &Way| shapes.choices(way).is_some() && shapes.takes(way, value);
        let stands_alone = match value {
            // With a separator it may be several items, and only the model knows.
            Value::String(text) => {
                let is_one_word = !text.contains(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|'));
                (is_one_word && !is_placeholder(text) && !looks_encoded(text)) || items.iter().any(is_choice)
            }
            Value::Object(members) => !members.is_empty() && !items.iter().any(|way| shapes.types(way) == Types::ANY),
            Value::Null | Value::Array(_) => false,
            Value::Bool(_) | Value::Number(_) => true,
        };
        let room = self.max_depth.checked_sub(path.depth() + 1);
        let wraps = stands_alone
            && !shapes.any_types(ways).allows(Types::of(value))
            && room.is_some_and(|levels| !crate::schema::deeper_than(value, levels));
        if wraps { items.into_owned() } else { Vec::new() }
    }

    fn scalar_reading(&mut self, ways: &[Way], value: &Value) -> Option<(MendKind, Value)> {
        let shapes = self.shapes;
        let wanted = shapes.any_types(ways);
        let (kind, reading) = match value {
            Value::String(text) => match &self.same_but_for_case(ways, text)[..] {
                [choice] => (MendKind::EnumCase, choice.clone()),
                [] if is_placeholder(text) && !wanted.allows(Types::STRING) => {
                    (MendKind::PlaceholderForOptional, Value::Null)
                }
                [] => self.unquoted(text.trim())?,
                _ => return None,
            },
            // `2.10` and `True` would come out spelt another way.
            Value::Number(number) if number.is_f64() => return None,
            Value::Bool(_) if self.findings.has_python_literals => return None,
            Value::Number(_) | Value::Bool(_) if !wanted.allows(Types::of(value)) => {
                (MendKind::NonStringForString, value.to_string().into())
            }
            _ => return None,
        };
        ways.iter().any(|way| shapes.takes(way, &reading)).then_some((kind, reading))
    }

    fn same_but_for_case(&self, ways: &[Way], text: &str) -> Vec<Value> {
        let lower = |text| str::chars(text).flat_map(char::to_lowercase);
        let mut matches: Vec<Value> = Vec::new();
        for choice in ways.iter().filter_map(|way| self.shapes.choices(way)).flatten() {
            if choice.as_str().is_some_and(|word| lower(word).eq(lower(text))) && !matches.contains(choice) {
                matches.push(choice.clone());
            }
        }
        matches
    }

    fn unquoted(&mut self, text: &str) -> Option<(MendKind, Value)> {
        if number::literal_length(text.as_bytes()) == Some(text.len()) {
            return Some((MendKind::StringifiedNumber, number::read(text, self.findings)?.into()));
        }
        let truth = [true, false].into_iter().find(|truth| text.eq_ignore_ascii_case(&truth.to_string()))?;
        Some((MendKind::StringifiedBoolean, truth.into()))
    }
}

fn looks_encoded(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{', '"'])
}

fn parse_whole(text: &str, path: &Path<'_>, max_depth: usize, findings: &mut Findings) -> Option<Value> {
    let mut parser = Parser::new(text, path.depth(), max_depth, findings);
    let value = parser.value(path).ok()?;
    parser.rest().is_empty().then_some(value)
}
