//! Coerces a value of the wrong type into the wanted one, when it can mean only one thing.

use serde_json::Value;

use super::findings::Findings;
use super::graph::{Branch, SchemaGraph};
use super::mend::MendKind;
use super::number;
use super::path::Path;
use super::syntax::parse_embedded;
use crate::schema::{Types, deeper_than};

/// Each layer of encoding doubles the backslashes, so real calls have few.
const MAX_ENCODINGS: usize = 4;

/// What a value was meant to be, and the slip that hid it.
pub(super) struct Coercion {
    pub(super) kind: MendKind,
    pub(super) value: Value,
}

impl Coercion {
    fn new(kind: MendKind, value: impl Into<Value>) -> Self {
        Self { kind, value: value.into() }
    }
}

pub(super) struct Coercer<'a> {
    pub(super) graph: &'a SchemaGraph,
    pub(super) findings: &'a mut Findings,
    pub(super) max_depth: usize,
}

impl Coercer<'_> {
    /// The one reading of a value that none of `branches` takes.
    pub(super) fn coerce(&mut self, branches: &[Branch], value: &Value, path: &Path<'_>) -> Option<Coercion> {
        if let Value::String(text) = value
            && looks_like_json(text)
            && !self.graph.types_of_any(branches).allows(Types::STRING)
        {
            return self.decode(branches, text, path);
        }
        let item_branches = self.branches_as_lone_item(branches, value, path);
        let fits_as_item = self.graph.any_takes(&item_branches, value);
        if let Some(scalar) = self.coerce_scalar(branches, value) {
            // Where a string or an array of integers is wanted, `5` may be `"5"` or `[5]`.
            return if fits_as_item { None } else { Some(scalar) };
        }
        // The item itself is coerced later, when the mender walks into the new array.
        if fits_as_item || self.coerce_scalar(&item_branches, value).is_some() {
            return Some(Coercion::new(MendKind::ScalarForArray, vec![value.clone()]));
        }
        None
    }

    /// The array or object that a string holds.
    pub(super) fn decode(&mut self, branches: &[Branch], text: &str, path: &Path<'_>) -> Option<Coercion> {
        // What parsing finds is kept apart until it is known that the string will be replaced.
        let mut inner = Findings::with_mending(true);
        let mut value = parse_embedded(text, path, self.max_depth, &mut inner)?;
        for _ in 1..MAX_ENCODINGS {
            let Value::String(text) = &value else { break };
            value = parse_embedded(text, path, self.max_depth, &mut inner)?;
        }
        if inner.has_problems() {
            return None;
        }

        let wanted = self.graph.types_of_any(branches);
        let may_be_an_item = || !self.branches_as_lone_item(branches, &value, path).is_empty();
        let kind = match value {
            Value::Array(_) if wanted.allows(Types::ARRAY) => MendKind::StringifiedArray,
            Value::Object(_) if wanted.allows(Types::OBJECT) || may_be_an_item() => MendKind::StringifiedObject,
            _ => return None,
        };
        self.findings.absorb(inner);
        Some(Coercion { kind, value })
    }

    /// The branches of an array's first item, if `value` could stand for an array of just itself. Otherwise none.
    fn branches_as_lone_item(&self, branches: &[Branch], value: &Value, path: &Path<'_>) -> Vec<Branch> {
        let graph = self.graph;
        if graph.types_of_any(branches).allows(Types::of(value)) {
            return Vec::new();
        }
        let items = graph.item_of_any(&graph.allowing(branches, Types::ARRAY), 0);
        let levels_left = self.max_depth.checked_sub(path.depth() + 1);
        if self.is_one_item(value, &items) && levels_left.is_some_and(|levels| !deeper_than(value, levels)) {
            items.into_owned()
        } else {
            Vec::new()
        }
    }

    /// Whether a value can only be a single item, and not several or none.
    fn is_one_item(&self, value: &Value, items: &[Branch]) -> bool {
        let graph = self.graph;
        match value {
            Value::String(text) => {
                // With a separator it may be several items, and only the model knows.
                let has_separator = text.contains(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|'));
                let is_plain_word = !has_separator && !is_placeholder(text) && !looks_like_json(text);
                is_plain_word || items.iter().any(|item| graph.has_choices(item) && graph.takes(item, value))
            }
            // Unless the items are described, an object may as well be the collection itself.
            Value::Object(members) => !members.is_empty() && items.iter().all(|item| graph.types(item) != Types::ANY),
            Value::Null | Value::Array(_) => false,
            Value::Bool(_) | Value::Number(_) => true,
        }
    }

    /// A scalar as another scalar that one of `branches` takes.
    fn coerce_scalar(&mut self, branches: &[Branch], value: &Value) -> Option<Coercion> {
        let wanted = self.graph.types_of_any(branches);
        let coercion = match value {
            Value::String(text) => self.coerce_string(branches, text)?,
            // `2.10` and `True` would come out spelt another way.
            Value::Number(number) if number.is_f64() => return None,
            Value::Bool(_) if self.findings.has_python_literals => return None,
            Value::Number(_) | Value::Bool(_) if !wanted.allows(Types::of(value)) => {
                Coercion::new(MendKind::NonStringForString, value.to_string())
            }
            _ => return None,
        };
        self.graph.any_takes(branches, &coercion.value).then_some(coercion)
    }

    fn coerce_string(&mut self, branches: &[Branch], text: &str) -> Option<Coercion> {
        let choices = self.graph.choices_ignoring_case(branches, text);
        if let Some(&first) = choices.first() {
            let is_the_only_one = choices.iter().all(|&choice| choice == first);
            return is_the_only_one.then(|| Coercion::new(MendKind::EnumCase, first.clone()));
        }
        if is_placeholder(text) && !self.graph.types_of_any(branches).allows(Types::STRING) {
            return Some(Coercion::new(MendKind::PlaceholderForOptional, Value::Null));
        }

        let text = text.trim();
        if number::literal_length(text.as_bytes()) == Some(text.len()) {
            let number = number::read(text, &mut self.findings.whole_floats)?;
            Some(Coercion::new(MendKind::StringifiedNumber, number))
        } else if text.eq_ignore_ascii_case("true") {
            Some(Coercion::new(MendKind::StringifiedBoolean, true))
        } else if text.eq_ignore_ascii_case("false") {
            Some(Coercion::new(MendKind::StringifiedBoolean, false))
        } else {
            None
        }
    }
}

/// Whether a string is a model's way to write that there is no value.
pub(super) fn is_placeholder(text: &str) -> bool {
    text.trim().is_empty() || is_null_word(text)
}

pub(super) fn is_null_word(text: &str) -> bool {
    ["null", "none", "undefined"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['[', '{', '"'])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerce(schema: &Value, value: &Value) -> Option<(MendKind, Value)> {
        let graph = SchemaGraph::new(schema);
        let mut coercer = Coercer { graph: &graph, findings: &mut Findings::with_mending(true), max_depth: 8 };
        coercer.coerce(graph.root(), value, &Path::Root).map(|coercion| (coercion.kind, coercion.value))
    }

    #[test]
    fn a_value_with_one_reading_is_coerced() {
        for (schema, sent, kind, meant) in [
            (json!({ "type": "integer" }), json!(" 15 "), MendKind::StringifiedNumber, json!(15)),
            (json!({ "type": "boolean" }), json!("False"), MendKind::StringifiedBoolean, json!(false)),
            (json!({ "type": "array" }), json!(r#""[1]""#), MendKind::StringifiedArray, json!([1])),
            (json!({ "type": "object" }), json!("{}"), MendKind::StringifiedObject, json!({})),
            (json!({ "type": "null" }), json!("None"), MendKind::PlaceholderForOptional, json!(null)),
            (json!({ "type": "string" }), json!(73), MendKind::NonStringForString, json!("73")),
            (json!({ "type": "array" }), json!("a.txt"), MendKind::ScalarForArray, json!(["a.txt"])),
            (json!({ "enum": ["metric"] }), json!("METRIC"), MendKind::EnumCase, json!("metric")),
        ] {
            assert_eq!(coerce(&schema, &sent), Some((kind, meant)), "{schema} {sent}");
        }
    }

    #[test]
    fn a_value_with_two_readings_or_a_loss_is_not() {
        for (schema, sent) in [
            (json!({ "type": "integer" }), json!("0640")),
            (json!({ "type": "integer" }), json!("2.5")),
            (json!({ "type": "string" }), json!(2.5)),
            (json!({ "type": "array" }), json!("a,b")),
            (json!({ "type": "object" }), json!(r#"{"a": 1, "a": 2}"#)),
            (json!({ "type": ["string", "array"] }), json!(5)),
            (json!({ "enum": ["mW", "MW"] }), json!("mw")),
        ] {
            assert_eq!(coerce(&schema, &sent), None, "{schema} {sent}");
        }
    }
}
