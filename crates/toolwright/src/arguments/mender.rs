//! Walks the arguments beside their schema, once, and puts right what has exactly one reading.

use std::collections::HashMap;

use serde_json::{Number, Value};

use super::aliases;
use super::coerce::{Coercer, is_null_word, is_placeholder};
use super::findings::Findings;
use super::graph::{Branch, Branches, SchemaGraph};
use super::keys::{self, Members};
use super::mend::MendKind;
use super::number::{EXACT_FLOATS, as_whole_float};
use super::path::Path;
use super::raw::Respelling;
use super::syntax::parse_arguments;
use super::unions::nearest_branches;
use crate::schema::Types;
use crate::text::join_within;

/// With mending off it still writes whole floats as integers, resolves aliases and undoes a provider's respelling.
pub(super) struct Mender<'a> {
    graph: &'a SchemaGraph,
    findings: &'a mut Findings,
    respelling: Option<&'a Respelling>,
    max_depth: usize,
    has_changed: bool,
}

/// Whether a value may be put into an array of its own.
#[derive(Clone, Copy, PartialEq)]
enum Wrapping {
    Allowed,
    /// Where a table is wanted, `[1, 2]` may be one row or two.
    Ambiguous,
}

/// A key that is not listed, and the listed keys that it may stand for.
struct MisspeltKey<'a> {
    key: String,
    twins: Vec<&'a str>,
}

impl<'a> Mender<'a> {
    pub(super) fn new(
        graph: &'a SchemaGraph,
        findings: &'a mut Findings,
        respelling: Option<&'a Respelling>,
        max_depth: usize,
    ) -> Self {
        Self { graph, findings, respelling, max_depth, has_changed: false }
    }

    /// Returns whether anything changed.
    pub(super) fn mend_arguments(mut self, arguments: &mut Value) -> bool {
        if self.findings.is_mending() {
            self.make_object(arguments);
        }
        if let Value::Object(members) = arguments {
            self.mend_object(self.graph.root(), members, &Path::Root);
        }
        self.has_changed
    }

    fn record(&mut self, kind: MendKind, path: &Path<'_>) {
        self.findings.add_mend(kind, path);
        self.has_changed = true;
    }

    fn coercer(&mut self) -> Coercer<'_> {
        Coercer { graph: self.graph, findings: self.findings, max_depth: self.max_depth }
    }

    /// Mends arguments that came as a string of JSON, as `null` or as `[]`.
    fn make_object(&mut self, arguments: &mut Value) {
        // Each round leaves a shorter string, or none.
        while let Value::String(text) = arguments
            && let Ok(decoded) = parse_arguments(text, self.max_depth, self.findings)
        {
            *arguments = decoded;
            self.record(MendKind::DoubleEncoded, &Path::Root);
        }
        if arguments.is_null() || arguments.as_array().is_some_and(Vec::is_empty) {
            *arguments = Members::new().into();
            self.record(MendKind::NoArguments, &Path::Root);
        }
    }

    fn mend_value(&mut self, branches: &[Branch], value: &mut Value, path: &Path<'_>, wrapping: Wrapping) {
        self.has_changed |= self.graph.has_aliases() && aliases::resolve_value(self.graph, branches, value);
        if self.findings.is_mending() {
            self.coerce(branches, value, path, wrapping);
        }
        match value {
            Value::Number(number) => self.mend_whole_float(branches, number, path),
            Value::Array(items) => self.mend_array(branches, items, path),
            Value::Object(members) => self.mend_object(branches, members, path),
            _ => {}
        }
    }

    fn coerce(&mut self, branches: &[Branch], value: &mut Value, path: &Path<'_>, wrapping: Wrapping) {
        // A decoded object may still need an array around it, hence two rounds.
        for _ in 0..2 {
            if self.graph.any_takes(branches, value) {
                return;
            }
            let Some(coercion) = self.coercer().coerce(branches, value, path) else { return };
            if coercion.kind == MendKind::ScalarForArray && wrapping == Wrapping::Ambiguous {
                return;
            }
            *value = coercion.value;
            self.record(coercion.kind, path);
        }
    }

    /// Writes a whole float as an integer where one is wanted, and refuses one that is not what was sent.
    fn mend_whole_float(&mut self, branches: &[Branch], number: &mut Number, path: &Path<'_>) {
        let Some(float) = as_whole_float(number) else { return };
        let wanted = self.graph.types_of_any(branches) & Types::NUMBER;
        let written = self.findings.whole_floats.exact_integer(float).and_then(Number::from_i128);
        match (wanted, written) {
            (Types::INTEGER, Some(integer)) => {
                *number = integer;
                self.record(MendKind::WholeFloat, path);
            }
            (Types::INTEGER, None) if float.abs() < EXACT_FLOATS => {
                self.findings.add_problem(path, || "expected an integer, got a number with a fraction".into());
            }
            (Types::INTEGER, None) => {
                let message = || format!("expected an integer from {} to {}, got about {float:e}", i64::MIN, u64::MAX);
                self.findings.add_problem(path, message);
            }
            (Types::NUMBER, None) if self.findings.whole_floats.is_rounded_integer(float) => {
                let message = || format!("this integer would be rounded; if that is fine, write {float:e}");
                self.findings.add_problem(path, message);
            }
            _ => {}
        }
    }

    fn mend_array(&mut self, branches: &[Branch], items: &mut [Value], path: &Path<'_>) {
        let graph = self.graph;
        let arrays = graph.allowing(branches, Types::ARRAY);
        let may_be_one_row = items.len() > 1 && !items.iter().any(Value::is_array);
        let wrapping = if may_be_one_row { Wrapping::Ambiguous } else { Wrapping::Allowed };
        for (index, item) in items.iter_mut().enumerate() {
            self.mend_value(&graph.item_of_any(&arrays, index), item, &Path::Index(path, index), wrapping);
        }
    }

    fn mend_object(&mut self, branches: &[Branch], members: &mut Members, path: &Path<'_>) {
        let graph = self.graph;
        let objects = graph.allowing(branches, Types::OBJECT);
        if objects.is_empty() {
            return;
        }
        let nearest = self.mend_keys(&objects, members, path);
        for (key, value) in members {
            self.mend_value(&graph.member_of_any(&nearest, key), value, &Path::Key(path, key), Wrapping::Allowed);
        }
    }

    /// Settles which keys an object has, and returns the branches that are nearest to it then.
    fn mend_keys<'b>(&mut self, objects: &'b [Branch], members: &mut Members, path: &Path<'_>) -> Branches<'b> {
        loop {
            self.resolve_aliases(objects, members);
            if self.findings.is_mending() {
                self.remove_wrappers(objects, members, path);
            }
            self.restore_keys(objects, members);
            let nearest = nearest_branches(self.graph, objects, members);
            // An alias that was ambiguous, or under a wrapper, may be plain now.
            self.resolve_aliases(&nearest, members);
            if self.findings.is_mending() {
                self.rename_twins(&nearest, members, path);
            }
            let count_before = members.len();
            self.remove_absent_values(&nearest, members, path);
            // Leaving a key out can show another to be its twin, or a lone wrapper.
            if members.len() == count_before {
                return nearest;
            }
        }
    }

    fn resolve_aliases(&mut self, branches: &[Branch], members: &mut Members) {
        self.has_changed |= self.graph.has_aliases() && aliases::resolve_members(self.graph, branches, members);
    }

    /// Turns `{"input": {"a": 1}}` into `{"a": 1}`.
    fn remove_wrappers(&mut self, branches: &[Branch], members: &mut Members, path: &Path<'_>) {
        while let Some(key) = keys::wrapper(self.graph, branches, members).map(String::from) {
            let wrapper_path = Path::Key(path, &key);
            let contents = match members.get_mut(&key) {
                Some(Value::Object(contents)) => std::mem::take(contents),
                Some(Value::String(text)) => {
                    let decoded = self.coercer().decode(branches, text, path).map(|coercion| coercion.value);
                    let Some(Value::Object(contents)) = decoded else {
                        if text.trim_start().starts_with('{') {
                            let message = "unknown key, holding broken JSON; give the arguments directly";
                            self.findings.add_problem(&wrapper_path, || message.into());
                        }
                        return;
                    };
                    contents
                }
                _ => return,
            };
            *members = contents;
            self.record(MendKind::WrapperKey, &wrapper_path);
        }
    }

    /// Undoes a provider's spelling of keys. It is no slip of the model's, so it is not recorded.
    fn restore_keys(&mut self, branches: &[Branch], members: &mut Members) {
        let Some(respelling) = self.respelling else { return };
        let respelt: Vec<_> = members.keys().filter_map(|sent| respelling.keys.get_key_value(sent)).collect();
        for (sent, original) in respelt {
            if !members.contains_key(original)
                && branches.iter().any(|branch| self.graph.names(branch, original))
                && let Some(value) = members.remove(sent)
            {
                members.insert(original.clone(), value);
                self.has_changed = true;
            }
        }
    }

    /// Turns `dry_run` into `dryRun`, unless it could be another key or another key could be `dryRun`.
    fn rename_twins(&mut self, branches: &[Branch], members: &mut Members, path: &Path<'_>) {
        let graph = self.graph;
        let mut misspelt = Vec::new();
        for key in members.keys() {
            let twins = keys::absent_twins(graph, branches, members, key);
            if !twins.is_empty() {
                misspelt.push(MisspeltKey { key: key.clone(), twins });
            }
        }
        let mut claims = HashMap::<&[&str], usize>::new();
        for MisspeltKey { twins, .. } in &misspelt {
            *claims.entry(twins).or_default() += 1;
        }

        for MisspeltKey { key, twins } in &misspelt {
            if let [twin] = twins[..]
                && claims.get(twins.as_slice()) == Some(&1)
            {
                let value = members.remove(key).unwrap_or_default();
                members.insert(twin.to_owned(), value);
                self.record(MendKind::KeyCase, &Path::Key(path, twin));
            } else if branches.iter().any(|branch| !graph.member(branch, key).is_empty()) {
                // The schema would let it through, and the tool would run without it.
                self.findings.add_problem(&Path::Key(path, key), || {
                    let spellings = join_within(twins.iter().map(|twin| format!("`{twin}`")), 200);
                    format!("unknown key; give it once, spelt exactly as one of: {spellings}")
                });
            }
        }
    }

    /// Removes the members that only say that an optional value is absent.
    fn remove_absent_values(&mut self, branches: &[Branch], members: &mut Members, path: &Path<'_>) {
        let graph = self.graph;
        members.retain(|key, value| {
            let is_optional = |branch: &Branch| graph.names(branch, key) && !graph.requires(branch, key);
            if !self.stands_for_absence(branches, key, value) || !branches.iter().any(is_optional) {
                return true;
            }
            match value {
                // The provider left the model no other way, so this is no slip.
                Value::Null if self.nulls_are_forced() => self.has_changed = true,
                Value::Null => self.record(MendKind::NullForOptional, &Path::Key(path, key)),
                _ => self.record(MendKind::PlaceholderForOptional, &Path::Key(path, key)),
            }
            false
        });
    }

    /// Whether a member is a null or a placeholder that cannot be meant as a value.
    fn stands_for_absence(&self, branches: &[Branch], key: &str, value: &Value) -> bool {
        let wanted = || self.graph.types_of_any(&self.graph.member_of_any(branches, key));
        match value {
            Value::Null if self.findings.is_mending() || self.nulls_are_forced() => !wanted().allows(Types::NULL),
            Value::String(text) if self.findings.is_mending() && is_placeholder(text) => {
                let wanted = wanted();
                let means_null = wanted.allows(Types::NULL) && is_null_word(text);
                !wanted.allows(Types::STRING) && !means_null
            }
            _ => false,
        }
    }

    fn nulls_are_forced(&self) -> bool {
        self.respelling.is_some_and(|respelling| respelling.forced_nulls)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The mended arguments, and each mend as its kind and path.
    fn mend(mut arguments: Value, respelling: Option<&Respelling>) -> (Value, Vec<String>) {
        let graph = SchemaGraph::new(&json!({ "type": "object", "properties": {
            "dryRun": { "type": "boolean" },
            "page[size]": { "type": "integer" },
            "rows": { "type": "array", "items": { "type": "array" } },
        } }));
        let mut findings = Findings::with_mending(true);
        Mender::new(&graph, &mut findings, respelling, 8).mend_arguments(&mut arguments);
        let mends = findings.into_mends("t").unwrap();
        (arguments, mends.iter().map(|mend| format!("{} {}", mend.kind(), mend.path())).collect())
    }

    #[test]
    fn mends_build_on_each_other_from_the_outside_in() {
        let (arguments, mends) = mend(json!(r#"{"input": {"dry_run": "true", "rows": null}}"#), None);
        assert_eq!(arguments, json!({ "dryRun": true }));
        assert_eq!(
            mends,
            [
                "double-encoded ",
                "wrapper-key /input",
                "key-case /dryRun",
                "null-for-optional /rows",
                "stringified-boolean /dryRun"
            ]
        );
    }

    #[test]
    fn an_item_becomes_a_row_only_if_the_array_is_no_row_itself() {
        assert_eq!(mend(json!({ "rows": [[1], 2] }), None).0, json!({ "rows": [[1], [2]] }));
        assert_eq!(mend(json!({ "rows": [1, 2] }), None).0, json!({ "rows": [1, 2] }));
    }

    #[test]
    fn what_a_provider_forced_is_undone_without_a_record() {
        let respelling = Respelling { keys: [("page_size_".into(), "page[size]".into())].into(), forced_nulls: true };
        let (arguments, mends) = mend(json!({ "page_size_": 5, "dryRun": null }), Some(&respelling));
        assert_eq!(arguments, json!({ "page[size]": 5 }));
        assert!(mends.is_empty());
    }
}
