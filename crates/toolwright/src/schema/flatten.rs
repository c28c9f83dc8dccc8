//! Reduces a schema to one plain form, for the exports that cannot say all that JSON Schema can.
//!
//! In that form references are inlined, `allOf` is merged, every union is an `anyOf` with only annotations beside
//! it, `const` is `enum`, and subschemas are objects. It may allow more than the original, never less.

use serde_json::{Map, Value, json};

use super::{ANNOTATIONS, Types, for_each_subschema, resolve};

pub(crate) type Keywords = Map<String, Value>;

/// Past this many inlined subschemas, references stay references.
const MAX_INLINED: usize = 2_000;
const MAX_NESTING: usize = 100;
const DROPPED: [&str; 8] = ["$schema", "$id", "$anchor", "$dynamicAnchor", "$comment", "$defs", "definitions", "title"];

pub(crate) struct Flat {
    pub(crate) root: Keywords,
    /// What could not be inlined, mostly for being recursive. It is referred to as `#/$defs/NAME`.
    pub(crate) definitions: Keywords,
}

pub(crate) fn flatten(document: &Value) -> Flat {
    let mut flattener = Flattener { document, open: vec![document], kept: Vec::new(), budget: MAX_INLINED, nesting: 0 };
    let root = flattener.flatten(document.clone());
    let mut definitions = Map::new();
    while let Some((name, target)) = flattener.kept.get(definitions.len()).cloned() {
        flattener.open = vec![target];
        definitions.insert(name, flattener.flatten(target.clone()).into());
    }
    Flat { root, definitions }
}

struct Flattener<'a> {
    document: &'a Value,
    /// The targets being inlined.
    open: Vec<&'a Value>,
    kept: Vec<(String, &'a Value)>,
    budget: usize,
    nesting: usize,
}

impl Flattener<'_> {
    fn flatten(&mut self, schema: Value) -> Keywords {
        let Value::Object(mut schema) = schema else { return Map::new() };
        if self.nesting == MAX_NESTING {
            return Map::new();
        }
        self.nesting += 1;
        self.budget = self.budget.saturating_sub(1);
        modernise(&mut schema);
        for_each_subschema(&mut schema, |keyword, subschema| {
            let stays = subschema.is_array() || (subschema.is_boolean() && keyword == "additionalProperties");
            if !stays {
                *subschema = self.flatten(subschema.take()).into();
            }
        });
        if let Some(Value::String(reference)) = schema.remove("$ref") {
            let target = self.follow(&reference);
            merge(&mut schema, target);
        }
        for part in take_list(&mut schema, "allOf") {
            merge(&mut schema, part);
        }
        // Of two unions on one value, keeping either is looser than both.
        let mut branches = take_list(&mut schema, "anyOf");
        branches = Some(take_list(&mut schema, "oneOf")).filter(|one_of| !one_of.is_empty()).unwrap_or(branches);
        self.nesting -= 1;
        if branches.is_empty() { with_type(schema) } else { self.distribute(schema, branches) }
    }

    fn follow(&mut self, reference: &str) -> Keywords {
        let Some(target) = resolve(self.document, reference) else { return Map::new() };
        let is_target = |other: &&Value| std::ptr::eq(*other, target);
        let known = self.kept.iter().position(|(_, other)| is_target(other));
        if known.is_none() && self.budget > 0 && !self.open.iter().any(is_target) {
            self.open.push(target);
            let inlined = self.flatten(target.clone());
            self.open.pop();
            return inlined;
        }
        let index = known.unwrap_or_else(|| {
            let last = reference.rsplit('/').next().filter(|last| *last != "#").unwrap_or("Root");
            let mut name = crate::spelling::identifier(last, "");
            while self.kept.iter().any(|(taken, _)| *taken == name) {
                name.push('_');
            }
            self.kept.push((name, target));
            self.kept.len() - 1
        });
        Map::from_iter([("$ref".into(), format!("#/$defs/{}", self.kept[index].0).into())])
    }

    /// Moves what stands beside a union into each of its branches.
    fn distribute(&mut self, schema: Keywords, branches: Vec<Keywords>) -> Keywords {
        let (mut union, shared): (Keywords, Keywords) =
            schema.into_iter().partition(|(key, _)| ANNOTATIONS.contains(&key.as_str()));
        let copied =
            shared.get("properties").map_or(0, |properties| properties.to_string().len() / 50) * branches.len();
        if copied > self.budget {
            union.extend(shared);
            return with_type(union);
        }
        self.budget -= copied;
        let mut flat: Vec<Keywords> = Vec::new();
        for mut branch in branches {
            let nested = take_list(&mut branch, "anyOf");
            for mut branch in if nested.is_empty() { vec![branch] } else { nested } {
                if !branch.contains_key("$ref") {
                    merge(&mut branch, shared.clone());
                }
                flat.push(with_type(branch));
            }
        }
        if let [only] = &mut flat[..] {
            merge(&mut union, std::mem::take(only));
        } else {
            union.insert("anyOf".into(), flat.into());
        }
        union
    }
}

/// Settles on one spelling where the drafts have two.
fn modernise(schema: &mut Keywords) {
    schema.retain(|keyword, _| !DROPPED.contains(&keyword.as_str()));
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    if let Some(others) = schema.remove("unevaluatedProperties") {
        schema.entry("additionalProperties").or_insert(others);
    }
    if let Some(listed) = schema.get_mut("items").filter(|items| items.is_array()).map(Value::take) {
        schema.insert("prefixItems".into(), listed);
        let rest = schema.remove("additionalItems").unwrap_or(Value::Bool(true));
        schema.insert("items".into(), rest);
    }
    if schema.get("items").is_some_and(Value::is_boolean) && schema.remove("items") == Some(Value::Bool(false)) {
        let listed = schema.get("prefixItems").and_then(Value::as_array).map_or(0, Vec::len);
        schema.entry("maxItems").or_insert(listed.into());
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| *property != false);
    }
}

fn take_list(schema: &mut Keywords, keyword: &str) -> Vec<Keywords> {
    schema.remove(keyword).and_then(|listed| serde_json::from_value(listed).ok()).unwrap_or_default()
}

/// Adds what `other` says. Where the two differ, `schema` wins.
fn merge(schema: &mut Keywords, other: Keywords) {
    for (keyword, value) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            (_, None, value) => drop(schema.insert(keyword, value)),
            ("required", Some(Value::Array(required)), Value::Array(mut more)) => {
                more.retain(|name| !required.contains(name));
                required.extend(more);
            }
            ("properties", Some(Value::Object(properties)), Value::Object(more)) => {
                for (name, property) in more {
                    if let (Value::Object(known), Value::Object(property)) =
                        (properties.entry(name).or_insert(json!({})), property)
                    {
                        merge(known, property);
                    }
                }
            }
            _ => {}
        }
    }
}

fn with_type(mut schema: Keywords) -> Keywords {
    let implied = match schema.get("enum") {
        Some(Value::Array(choices)) => Types::of_all(choices),
        _ if schema.contains_key("properties") => Types::OBJECT,
        _ if schema.contains_key("items") || schema.contains_key("prefixItems") => Types::ARRAY,
        _ => Types::NONE,
    };
    match &implied.names().collect::<Vec<_>>()[..] {
        [] => {}
        [name] => drop(schema.entry("type").or_insert(json!(name))),
        names => drop(schema.entry("type").or_insert(json!(names))),
    }
    schema
}

/// Turns a union of objects into one object with the keys of all, and returns the keys of each variant in words.
pub(crate) fn merge_variants(schema: &mut Keywords) -> Option<String> {
    let variants: Vec<Value> = take_list(schema, "anyOf").into_iter().map(Value::from).collect();
    let first = variants.first()?;
    let is_required = |variant: &Value, name: &str| super::required_names(variant).any(|required| required == name);
    let mut alternatives = std::collections::BTreeMap::<&String, Vec<&Value>>::new();
    let mut summaries = Vec::new();
    for variant in &variants {
        let mut keys = Vec::new();
        for (name, property) in variant["properties"].as_object().into_iter().flatten() {
            let known = alternatives.entry(name).or_default();
            known.extend((!known.contains(&property)).then_some(property));
            keys.push(match super::choices(property) {
                Some([tag]) => format!("{name}={tag}"),
                _ => format!("{name}{}", if is_required(variant, name) { "" } else { "?" }),
            });
        }
        summaries.push(format!("{{{}}}", keys.join(", ")));
    }
    let properties: Keywords = alternatives.into_iter().map(|(name, each)| (name.clone(), either(&each))).collect();
    let required: Vec<&str> =
        super::required_names(first).filter(|name| variants.iter().all(|v| is_required(v, name))).collect();
    schema.extend([("properties".into(), properties.into()), ("required".into(), required.into())]);
    if variants.iter().all(|variant| variant["additionalProperties"] == false) {
        schema.insert("additionalProperties".into(), false.into());
    }
    Some(format!("The arguments are one of: {}.", summaries.join("; ")))
}

fn either(schemas: &[&Value]) -> Value {
    if let [only] = schemas {
        return (*only).clone();
    }
    if let Some(lists) = schemas.iter().map(|schema| super::choices(schema)).collect::<Option<Vec<_>>>() {
        return with_type(Map::from_iter([("enum".into(), lists.concat().into())])).into();
    }
    let branches = |schema: &&Value| schema["anyOf"].as_array().cloned().unwrap_or_else(|| vec![(*schema).clone()]);
    json!({ "anyOf": schemas.iter().flat_map(branches).collect::<Vec<_>>() })
}
