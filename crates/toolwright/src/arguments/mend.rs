//! Walks the arguments beside their schema, once, and puts right what has exactly one reading.

use serde_json::{Number, Value};

use super::finding::MendKind;
use super::findings::{Findings, Path};
use super::keys::{self, Members};
use super::number::EXACT_FLOATS;
use super::raw::Respelling;
use super::readings::{Reader, is_null_word, is_placeholder};
use super::shape::{Shapes, Way};
use super::surroundings::read_arguments;
use crate::schema::Types;
use crate::text::join_within;

pub(super) struct Mender<'a> {
    shapes: &'a Shapes,
    findings: &'a mut Findings,
    respelling: Option<&'a Respelling>,
    max_depth: usize,
    changed: bool,
}

impl<'a> Mender<'a> {
    pub(super) fn new(
        shapes: &'a Shapes,
        findings: &'a mut Findings,
        respelling: Option<&'a Respelling>,
        max_depth: usize,
    ) -> Self {
        Self { shapes, findings, respelling, max_depth, changed: false }
    }

    /// Returns whether anything changed.
    pub(super) fn mend_arguments(mut self, value: &mut Value) -> bool {
        if self.findings.mending {
            self.find_object(value);
        }
        if let Value::Object(members) = value {
            self.mend_object(self.shapes.root(), members, &Path::ROOT);
        }
        self.changed
    }

    fn record(&mut self, kind: MendKind, path: &Path<'_>) {
        self.findings.mend(kind, path);
        self.changed = true;
    }

    fn reader(&mut self) -> Reader<'_> {
        Reader { shapes: self.shapes, findings: self.findings, max_depth: self.max_depth }
    }

    fn find_object(&mut self, value: &mut Value) {
        // Each round leaves a shorter string, or none.
        while let Some(Ok(decoded)) = value.as_str().map(|text| read_arguments(text, self.max_depth, self.findings)) {
            *value = decoded;
            self.record(MendKind::DoubleEncoded, &Path::ROOT);
        }
        if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
            *value = Members::new().into();
            self.record(MendKind::NoArguments, &Path::ROOT);
        }
    }

    fn mend(&mut self, ways: &[Way], value: &mut Value, path: &Path<'_>, may_wrap: bool) {
        let shapes = self.shapes;
        // A decoded object may still need an array around it, hence two rounds.
        for _ in 0..2 {
            if self.findings.mending
                && !ways.iter().any(|way| shapes.takes(way, value))
                && let Some((kind, reading)) = self.reader().reading(ways, value, path)
                && (may_wrap || kind != MendKind::ScalarForArray)
            {
                *value = reading;
                self.record(kind, path);
            }
        }
        match value {
            Value::Number(number) => self.keep_exact(ways, number, path),
            Value::Object(members) => self.mend_object(ways, members, path),
            Value::Array(items) => {
                let ways = shapes.admitting(ways, Types::ARRAY);
                // For a table, `[1, 2]` may be one row or two.
                let may_wrap = items.len() < 2 || items.iter().any(Value::is_array);
                for (index, item) in items.iter_mut().enumerate() {
                    self.mend(
                        &shapes.across(&ways, |way| shapes.item(way, index)),
                        item,
                        &Path::Index(path, index),
                        may_wrap,
                    );
                }
            }
            _ => {}
        }
    }

    /// Writes a whole float as an integer where one is wanted, and refuses one that is not what was sent.
    fn keep_exact(&mut self, ways: &[Way], number: &mut Number, path: &Path<'_>) {
        let Some(float) = number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0) else { return };
        let wanted = self.shapes.any_types(ways) & Types::NUMBER;
        let bits = float.to_bits();
        match self.findings.exact_integer(float).and_then(Number::from_i128) {
            Some(integer) if wanted == Types::INTEGER => {
                *number = integer;
                self.record(MendKind::WholeFloat, path);
            }
            None if wanted == Types::INTEGER && float.abs() < EXACT_FLOATS => {
                self.findings.problem(path, || "expected an integer, got a number with a fraction".into());
            }
            None if wanted == Types::NUMBER && self.findings.overflowed.contains(&bits) => {
                self.findings
                    .problem(path, || format!("this integer would be rounded; if that is fine, write {float:e}"));
            }
            None if wanted == Types::INTEGER => {
                let range = format_args!("{} to {}", i64::MIN, u64::MAX);
                self.findings.problem(path, || format!("expected an integer from {range}, got about {float:e}"));
            }
            _ => {}
        }
    }

    fn mend_object(&mut self, ways: &[Way], members: &mut Members, path: &Path<'_>) {
        let shapes = self.shapes;
        let objects = shapes.admitting(ways, Types::OBJECT);
        if objects.is_empty() {
            return;
        }
        // Leaving a key out can show another to be its twin, or a lone wrapper.
        let ways = loop {
            while self.findings.mending && self.unwrap(&objects, members, path) {}
            self.restore_keys(&objects, members);
            let ways = keys::likeliest(shapes, &objects, members);
            if self.findings.mending {
                self.rename_twins(&ways, members, path);
            }
            let count = members.len();
            members.retain(|key, value| !self.leave_out(&ways, key, value, path));
            if members.len() == count {
                break ways;
            }
        };
        for (key, value) in members {
            self.mend(&shapes.across(&ways, |way| shapes.member(way, key)), value, &Path::Key(path, key), true);
        }
    }

    /// Whether a member only says that an optional value is absent. If so, that is recorded.
    fn leave_out(&mut self, ways: &[Way], key: &str, value: &Value, parent: &Path<'_>) -> bool {
        let shapes = self.shapes;
        let allows = |kind| shapes.any_types(&shapes.across(ways, |way| shapes.member(way, key))).allows(kind);
        let stands_for_absence = match value {
            Value::Null => (self.findings.mending || self.nulls_are_forced()) && !allows(Types::NULL),
            Value::String(text) if self.findings.mending && is_placeholder(text) => {
                !(allows(Types::STRING) || (allows(Types::NULL) && is_null_word(text)))
            }
            _ => false,
        };
        let is_optional = |way: &Way| shapes.lists(way, key) && !shapes.required(way).any(|name| name == key);
        if !stands_for_absence || !ways.iter().any(is_optional) {
            return false;
        }
        match value {
            Value::Null if self.nulls_are_forced() => self.changed = true,
            Value::Null => self.record(MendKind::NullForOptional, &Path::Key(parent, key)),
            _ => self.record(MendKind::PlaceholderForOptional, &Path::Key(parent, key)),
        }
        true
    }

    fn nulls_are_forced(&self) -> bool {
        self.respelling.is_some_and(|respelling| respelling.forced_nulls)
    }

    fn unwrap(&mut self, ways: &[Way], members: &mut Members, path: &Path<'_>) -> bool {
        let Some(key) = keys::wrapper(self.shapes, ways, members).map(String::from) else { return false };
        let inner = match members.get_mut(&key) {
            Some(Value::String(text)) => self.reader().decoded(ways, text, path).map(|(_, decoded)| decoded),
            Some(object @ Value::Object(_)) => Some(object.take()),
            _ => None,
        };
        let Some(Value::Object(inner)) = inner else {
            if members[&key].as_str().is_some_and(|text| text.trim_start().starts_with('{')) {
                self.findings.problem(&Path::Key(path, &key), || {
                    "unknown key, holding broken JSON; give the arguments directly".into()
                });
            }
            return false;
        };
        *members = inner;
        self.record(MendKind::WrapperKey, &Path::Key(path, &key));
        true
    }

    /// Undoes a provider's spelling of keys. It is no slip of the model's, so it is not recorded.
    fn restore_keys(&mut self, ways: &[Way], members: &mut Members) {
        for (spelling, key) in self.respelling.into_iter().flat_map(|respelling| &respelling.keys) {
            if !members.contains_key(key)
                && ways.iter().any(|way| self.shapes.lists(way, key))
                && let Some(value) = members.remove(spelling)
            {
                members.insert(key.clone(), value);
                self.changed = true;
            }
        }
    }

    fn rename_twins(&mut self, ways: &[Way], members: &mut Members, path: &Path<'_>) {
        let twins_of = |key: &String| keys::absent_twins(self.shapes, ways, members, key);
        let misspelt: Vec<(String, Vec<&str>)> = (members.keys().map(|key| (key, twins_of(key))))
            .filter_map(|(key, twins)| (!twins.is_empty()).then(|| (key.clone(), twins)))
            .collect();
        for (key, twins) in &misspelt {
            let is_contested = misspelt.iter().any(|(other, its_twins)| other != key && its_twins == twins);
            if let ([twin], false) = (&twins[..], is_contested) {
                let value = members.remove(key).unwrap_or_default();
                members.insert((*twin).to_owned(), value);
                self.record(MendKind::KeyCase, &Path::Key(path, twin));
            } else if ways.iter().any(|way| !self.shapes.member(way, key).is_empty()) {
                // The schema would let it through, and the tool would run without it.
                self.findings.problem(&Path::Key(path, key), || {
                    let spellings = join_within(twins.iter().map(|twin| format!("`{twin}`")), 200);
                    format!("unknown key; give it once, spelt exactly as one of: {spellings}")
                });
            }
        }
    }
}
