//! Reduces a schema to one plain form, for the exports that cannot say all that JSON Schema can.
//!
//! In that form references are inlined, `allOf` is merged, every union is an `anyOf` with only annotations beside
//! it, `const` is `enum`, and subschemas are objects. It may allow more than the original. It never allows
//! less, except where it loosens what stands under `not` or `if`.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::correct::corrected;
use super::keywords::{ANNOTATIONS, Keywords, close_tuple_by_length};
use super::merge::{merge, merge_all, take_subschemas, with_implied_type};
use super::walk::{for_each_subschema, resolve, subschemas};
use crate::spelling::identifier;

/// Past this many subschemas, references stay references. Inlining alone can grow a schema exponentially.
const MAX_INLINED: usize = 2_000;
/// What lies deeper is left out, and so allows anything.
const MAX_NESTING: usize = 100;
/// A rough size, by which copied subschemas are charged against [`MAX_INLINED`].
const BYTES_PER_SUBSCHEMA: usize = 50;
const DROPPED: [&str; 8] = ["$schema", "$id", "$anchor", "$dynamicAnchor", "$comment", "$defs", "definitions", "title"];

/// A flattened schema.
pub(crate) struct Flat {
    pub(crate) root: Keywords,
    /// What could not be inlined, mostly for being recursive. It is referred to as `#/$defs/NAME`.
    pub(crate) definitions: Keywords,
}

pub(crate) fn flatten(document: &Value) -> Flat {
    let document = &corrected(document);
    let mut flattener =
        Flattener { document, inlining: vec![document], kept: Kept::default(), budget: MAX_INLINED, nesting: 0 };
    let root = flattener.flatten(document.clone());

    // Flattening one definition may add others to the end of the list.
    let mut definitions = Keywords::new();
    while let Some(Definition { name, target }) = flattener.kept.definitions.get(definitions.len()).cloned() {
        flattener.inlining = vec![target];
        definitions.insert(name, flattener.flatten(target.clone()).into());
    }
    Flat { root, definitions }
}

struct Flattener<'a> {
    document: &'a Value,
    /// The targets that are being inlined, outermost first. A reference to one of them is recursive.
    inlining: Vec<&'a Value>,
    kept: Kept<'a>,
    /// How many more subschemas may be made before inlining stops.
    budget: usize,
    nesting: usize,
}

impl Flattener<'_> {
    fn flatten(&mut self, schema: Value) -> Keywords {
        let Value::Object(mut schema) = schema else { return Keywords::new() };
        if self.nesting == MAX_NESTING {
            return Keywords::new();
        }
        self.budget = self.budget.saturating_sub(1);
        simplify(&mut schema);

        self.nesting += 1;
        self.flatten_subschemas(&mut schema);
        if let Some(Value::String(reference)) = schema.remove("$ref") {
            let target = self.follow(&reference);
            merge(&mut schema, target);
        }
        self.nesting -= 1;

        let parts = take_subschemas(&mut schema, "allOf");
        merge_all(&mut schema, parts);
        // Of two unions on one value, keeping either is looser than both.
        let any_of = take_subschemas(&mut schema, "anyOf");
        let one_of = take_subschemas(&mut schema, "oneOf");
        let branches = if one_of.is_empty() { any_of } else { one_of };
        if branches.is_empty() { with_implied_type(schema) } else { self.distribute(schema, branches) }
    }

    fn flatten_subschemas(&mut self, schema: &mut Keywords) {
        for_each_subschema(schema, |keyword, subschema| {
            let opens_or_closes_object = subschema.is_boolean() && keyword == "additionalProperties";
            if !opens_or_closes_object {
                *subschema = self.flatten(subschema.take()).into();
            }
        });
    }

    /// The flattened target of a reference, or else a reference to it among the kept definitions.
    fn follow(&mut self, reference: &str) -> Keywords {
        let Some(target) = resolve(self.document, reference) else { return Keywords::new() };
        if let Some(name) = self.kept.name_of(target) {
            return reference_to(name);
        }
        let is_recursive = self.inlining.iter().any(|outer| std::ptr::eq(*outer, target));
        if is_recursive || self.budget == 0 {
            return reference_to(&self.kept.add(reference, target));
        }
        self.inlining.push(target);
        let inlined = self.flatten(target.clone());
        self.inlining.pop();
        inlined
    }

    /// Moves what stands beside a union into each of its branches.
    fn distribute(&mut self, schema: Keywords, branches: Vec<Keywords>) -> Keywords {
        let (mut union, shared): (Keywords, Keywords) =
            schema.into_iter().partition(|(keyword, _)| ANNOTATIONS.contains(&keyword.as_str()));

        let branches: Vec<Keywords> = branches.into_iter().flat_map(lift_nested_branches).collect();
        let shared_bytes: usize = subschemas(&shared).iter().map(|shared| shared.schema.to_string().len()).sum();
        let cost = shared_bytes / BYTES_PER_SUBSCHEMA * branches.len();
        if cost > self.budget {
            // Leaving the branches out only allows more.
            union.extend(shared);
            return with_implied_type(union);
        }
        self.budget -= cost;

        let mut distributed = Vec::new();
        for mut branch in branches {
            if !branch.contains_key("$ref") {
                merge(&mut branch, shared.clone());
            }
            distributed.push(with_implied_type(branch));
        }
        if let [only] = &mut distributed[..] {
            merge(&mut union, std::mem::take(only));
        } else {
            union.insert("anyOf".into(), distributed.into());
        }
        union
    }
}

/// The branches of a branch that is a union itself, or else just that branch.
fn lift_nested_branches(mut branch: Keywords) -> Vec<Keywords> {
    let nested = take_subschemas(&mut branch, "anyOf");
    if nested.is_empty() { vec![branch] } else { nested }
}

fn reference_to(name: &str) -> Keywords {
    Keywords::from_iter([("$ref".into(), format!("#/$defs/{name}").into())])
}

/// The targets of the references that stay references.
#[derive(Default)]
struct Kept<'a> {
    definitions: Vec<Definition<'a>>,
    names_by_target: HashMap<*const Value, String>,
    names: HashSet<String>,
}

#[derive(Clone)]
struct Definition<'a> {
    name: String,
    target: &'a Value,
}

impl<'a> Kept<'a> {
    fn name_of(&self, target: &Value) -> Option<&str> {
        self.names_by_target.get(&std::ptr::from_ref(target)).map(String::as_str)
    }

    /// Names a target after the last step of the reference to it, and returns that name.
    fn add(&mut self, reference: &str, target: &'a Value) -> String {
        let last_step = reference.rsplit('/').next().filter(|step| *step != "#");
        let mut name = identifier(last_step.unwrap_or("Root"), "");
        while !self.names.insert(name.clone()) {
            name.push('_');
        }
        self.names_by_target.insert(target, name.clone());
        self.definitions.push(Definition { name: name.clone(), target });
        name
    }
}

/// Settles on one spelling where there are two, and does without boolean subschemas.
fn simplify(schema: &mut Keywords) {
    schema.retain(|keyword, _| !DROPPED.contains(&keyword.as_str()));
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(others) = schema.remove("unevaluatedProperties") {
        schema.entry("additionalProperties").or_insert(others);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| *property != false);
    }
    // As an object, this `false` would become a `not` that refuses everything.
    if schema.get("not") == Some(&Value::Bool(false)) {
        schema.remove("not");
    }
    close_tuple_by_length(schema);
    if schema.get("items") == Some(&Value::Bool(true)) {
        schema.remove("items");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root(schema: Value) -> Value {
        flatten(&schema).root.into()
    }

    #[test]
    fn references_are_inlined_and_parts_are_merged() {
        let schema = json!({
            "$defs": { "named": { "properties": { "name": { "const": "x" } }, "required": ["name"] } },
            "allOf": [{ "$ref": "#/$defs/named" }, { "properties": { "age": true }, "required": ["age", "name"] }],
        });
        let properties = json!({ "name": { "enum": ["x"], "type": "string" }, "age": {} });
        assert_eq!(root(schema), json!({ "type": "object", "properties": properties, "required": ["name", "age"] }));
    }

    #[test]
    fn a_recursive_reference_stays_one() {
        let flat = flatten(&json!({ "properties": { "next": { "$ref": "#" } } }));
        assert_eq!(flat.root["properties"]["next"], json!({ "$ref": "#/$defs/Root" }));
        assert_eq!(flat.definitions["Root"], Value::from(flat.root));
    }

    #[test]
    fn only_annotations_stay_beside_a_union() {
        let schema = json!({
            "description": "A size.",
            "minimum": 1,
            "oneOf": [{ "type": "integer" }, { "anyOf": [{ "type": "number", "minimum": 2 }, { "type": "null" }] }],
        });
        let branches = json!([
            { "type": "integer", "minimum": 1 },
            { "type": "number", "minimum": 2 },
            { "type": "null", "minimum": 1 },
        ]);
        assert_eq!(root(schema), json!({ "description": "A size.", "anyOf": branches }));
    }

    #[test]
    fn a_closed_tuple_of_draft_7_gets_a_length() {
        let schema = json!({ "items": [{ "type": "string" }], "additionalItems": false });
        assert_eq!(root(schema), json!({ "type": "array", "prefixItems": [{ "type": "string" }], "maxItems": 1 }));
    }

    #[test]
    fn a_closed_tuple_is_no_longer_than_its_positions() {
        assert_eq!(root(json!({ "prefixItems": [{}, {}], "items": false, "maxItems": 9 }))["maxItems"], 2);
    }

    #[test]
    fn nested_unions_do_not_multiply_what_stands_beside_them() {
        for keyword in ["items", "additionalProperties", "contains", "not"] {
            let nested = (0..40).fold(json!({}), |inner, _| json!({ keyword: inner, "anyOf": [{}, {}] }));
            assert!(root(nested).to_string().len() < 1 << 20, "{keyword}");
        }
    }

    #[test]
    fn past_the_budget_each_target_is_kept_under_its_own_name() {
        let names = || (0..10_000).map(|n| format!("d{n:05}"));
        let definitions: Keywords = names().map(|name| (name.clone(), json!({ "description": name }))).collect();
        let properties: Keywords = names().map(|name| (name.clone(), reference_to(&name).into())).collect();
        let flat = flatten(&json!({ "$defs": definitions, "properties": properties }));
        assert_eq!(flat.root["properties"]["d00000"], json!({ "description": "d00000" }));
        assert_eq!(flat.root["properties"]["d09999"], json!({ "$ref": "#/$defs/d09999" }));
        assert_eq!(flat.definitions["d09999"], json!({ "description": "d09999" }));
    }

    #[test]
    fn long_lists_of_required_names_are_joined_in_order() {
        let names = |range: std::ops::Range<u32>| range.map(|n| format!("k{n}")).collect::<Vec<_>>();
        let schema = json!({ "allOf": [{ "required": names(0..20_000) }, { "required": names(10_000..30_000) }] });
        assert_eq!(root(schema)["required"], json!(names(0..30_000)));
    }
}
