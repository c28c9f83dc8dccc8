//! Walks a flattened schema and rewrites it into a dialect.

use serde_json::{Value, json};

use super::budget::Spending;
use super::conditions::{add_items_in_conditions, takes_whole};
use super::demotion::{REFUSED_AT_ROOT, demote, refused_keywords};
use super::dialect::Dialect;
use super::keywords::{constrained_types, named_types, remove_meaningless};
use super::nulls::let_null_mean_absent;
use super::objects::Members;
use super::unions::{absorb_branch, leave_only_branches, split_types};
use crate::schema::{Flat, Keywords, Types, add_note};

pub(super) struct Rewritten {
    pub(super) schema: Keywords,
    pub(super) dialect: Dialect,
    pub(super) losses: Vec<String>,
    /// What was spent before, and on this schema.
    pub(super) spending: Spending,
}

/// Why a dialect cannot describe a tool's arguments at all.
type Misfit = String;

pub(super) fn rewrite(flat: &Flat, dialect: Dialect, spent: Spending) -> Result<Rewritten, Misfit> {
    let mut rewriter = Rewriter { dialect, definitions: &flat.definitions, losses: Vec::new(), spending: spent };
    rewriter.spending.tools += 1;
    let mut schema = rewriter.rewrite(flat.root.clone(), &Place::default())?;
    if dialect.has_references() && !flat.definitions.is_empty() {
        schema.insert("$defs".into(), rewriter.rewrite_definitions()?.into());
    }
    let Rewriter { mut losses, spending, .. } = rewriter;
    spending.check(dialect)?;
    // The branches of a union share a place.
    losses.dedup();
    Ok(Rewritten { schema, dialect, losses, spending })
}

/// Where a value is among the arguments. The default is the root.
#[derive(Default)]
struct Place {
    /// Such as `/stops/*/city`.
    path: String,
    /// How many objects the value is in.
    depth: usize,
}

impl Place {
    fn member(&self, key: &str) -> Self {
        Self { path: format!("{}/{key}", self.path), depth: self.depth + 1 }
    }

    fn item(&self) -> Self {
        Self { path: format!("{}/*", self.path), depth: self.depth }
    }

    fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    fn name(&self) -> &str {
        if self.is_root() { "the root" } else { &self.path }
    }
}

struct Rewriter<'a> {
    dialect: Dialect,
    definitions: &'a Keywords,
    losses: Vec<String>,
    spending: Spending,
}

impl Rewriter<'_> {
    fn rewrite_definitions(&mut self) -> Result<Keywords, Misfit> {
        let mut definitions = self.definitions.clone();
        for (name, definition) in &mut definitions {
            self.rewrite_in_place(definition, &Place { path: format!("/$defs/{name}"), depth: 1 })?;
        }
        Ok(definitions)
    }

    fn rewrite_in_place(&mut self, schema: &mut Value, place: &Place) -> Result<(), Misfit> {
        let keywords = schema.as_object_mut().map(std::mem::take).unwrap_or_default();
        *schema = self.rewrite(keywords, place)?.into();
        Ok(())
    }

    fn rewrite(&mut self, mut schema: Keywords, place: &Place) -> Result<Keywords, Misfit> {
        remove_meaningless(&mut schema);
        if schema.contains_key("$ref") && !self.dialect.is_plain() {
            return self.rewrite_reference(schema, place);
        }
        if !self.dialect.has_type_lists() {
            split_types(&mut schema);
        }
        if let Some(Value::Array(branches)) = schema.remove("anyOf") {
            return self.rewrite_union(schema, branches, place);
        }

        let types = named_types(&schema);
        let is_gemini_null = types == Types::NULL && self.dialect == Dialect::GeminiOpenApi;
        if (types == Types::NONE && self.dialect.is_closed()) || is_gemini_null {
            return Err(format!("{} has no one type", place.name()));
        }
        if types.allows(Types::ARRAY) {
            self.rewrite_array(&mut schema, place)?;
        }
        if types.allows(Types::OBJECT) {
            self.rewrite_object(&mut schema, place)?;
        } else if let Some(others) = schema.remove("additionalProperties") {
            // The value has no type, and may be an object.
            let others = self.rewrite_others(others, &schema, place)?;
            schema.insert("additionalProperties".into(), others);
        }
        self.demote_refused(&mut schema, place);
        if let Some(Value::Array(choices)) = schema.get("enum") {
            self.spending.count_enum(choices);
        }
        Ok(schema)
    }

    /// Flattening leaves a reference only where it cannot inline it, which is mostly for being recursive.
    fn rewrite_reference(&mut self, mut schema: Keywords, place: &Place) -> Result<Keywords, Misfit> {
        if self.dialect.has_references() {
            schema.retain(|keyword, _| keyword == "$ref");
            return Ok(schema);
        }
        if self.dialect.is_closed() {
            return Err(format!("{} is recursive", place.name()));
        }
        let reference = schema.get("$ref").and_then(Value::as_str).unwrap_or_default();
        let name = reference.rsplit('/').next().unwrap_or_default().to_owned();
        let target_type = self.definitions.get(&name).and_then(|target| target.get("type"));
        self.losses.push(format!("{}: the recursive shape is only described", place.name()));
        schema.retain(|keyword, _| keyword == "description");
        add_note(&mut schema, &format!("A {name}, shaped like the one that holds it."));
        schema.insert("type".into(), target_type.cloned().unwrap_or("object".into()));
        self.rewrite(schema, place)
    }

    fn rewrite_union(&mut self, union: Keywords, mut branches: Vec<Value>, place: &Place) -> Result<Keywords, Misfit> {
        // Gemini has a flag in place of the type null.
        let is_gemini = self.dialect == Dialect::GeminiOpenApi;
        let is_nullable = is_gemini && branches.iter().any(|branch| branch["type"] == "null");
        if is_nullable {
            branches.retain(|branch| branch["type"] != "null");
        }
        for branch in &mut branches {
            self.rewrite_in_place(branch, place)?;
        }
        let mut union = self.rewrite_beside_union(union, place)?;
        match &mut branches[..] {
            [] => return Err(format!("{} can only be null", place.name())),
            [Value::Object(only)] => absorb_branch(&mut union, std::mem::take(only)),
            _ => {
                self.spending.unions += 1;
                union.insert("anyOf".into(), branches.into());
            }
        }
        if is_nullable {
            union.insert("nullable".into(), true.into());
        }
        if is_gemini {
            leave_only_branches(&mut union);
        }
        Ok(union)
    }

    /// Mostly only notes stand beside a union, but merging two schemas of one property can leave constraints there.
    fn rewrite_beside_union(&mut self, mut beside: Keywords, place: &Place) -> Result<Keywords, Misfit> {
        if !self.dialect.is_closed() {
            return self.rewrite(beside, place);
        }
        if beside.keys().any(|keyword| constrained_types(keyword).is_some()) {
            return Err(format!("{} has constraints beside a union", place.name()));
        }
        self.demote_refused(&mut beside, place);
        Ok(beside)
    }

    /// Every array gets `items`, which OpenAI and Gemini insist on.
    fn rewrite_array(&mut self, schema: &mut Keywords, place: &Place) -> Result<(), Misfit> {
        let place = place.item();
        let mut kinds = Vec::new();
        if let Some(Value::Array(positions)) = schema.get_mut("prefixItems") {
            if self.dialect.has_tuples() {
                for position in positions {
                    self.rewrite_in_place(position, &place)?;
                }
            } else {
                // Where positions cannot be told apart, an item is any of the tuple's.
                kinds.clone_from(positions);
            }
        }
        kinds.extend(schema.remove("items"));
        kinds.dedup();
        let mut items = if kinds.len() > 1 { json!({ "anyOf": kinds }) } else { kinds.pop().unwrap_or_default() };
        self.rewrite_in_place(&mut items, &place)?;
        schema.insert("items".into(), items);
        Ok(())
    }

    fn rewrite_object(&mut self, schema: &mut Keywords, place: &Place) -> Result<(), Misfit> {
        let mut members = Members::take_from(schema, place.depth + 1);
        let has_open_keys = members.is_map || members.has_conditional_keys;
        let is_empty_for_gemini = members.lists_none && !place.is_root() && self.dialect == Dialect::GeminiOpenApi;
        if (has_open_keys && self.dialect.is_closed()) || is_empty_for_gemini {
            return Err(format!("{} has no fixed list of keys", place.name()));
        }
        self.rewrite_properties(&mut members, place)?;
        self.spending.count_depth(place.depth + 1);
        if self.dialect.requires_every_property() {
            schema.insert("required".into(), members.properties.keys().cloned().collect());
        }

        let others = match members.others {
            _ if self.dialect.is_strict() => Some(false.into()),
            _ if self.dialect == Dialect::GeminiOpenApi => None,
            Some(others) => Some(self.rewrite_others(others, schema, place)?),
            // llama.cpp would take silence for a ban.
            None if members.is_map && !self.dialect.is_plain() => Some(true.into()),
            None => None,
        };
        if let Some(others) = others {
            schema.insert("additionalProperties".into(), others);
        }
        if place.is_root() || !members.is_map || !members.properties.is_empty() {
            schema.insert("properties".into(), members.properties.into());
        }
        Ok(())
    }

    fn rewrite_properties(&mut self, members: &mut Members, object: &Place) -> Result<(), Misfit> {
        for (name, property) in &mut members.properties {
            let place = object.member(name);
            if !self.dialect.takes_literal(name) {
                return Err(format!("the key {name:?} has a quote or a control character"));
            }
            self.rewrite_in_place(property, &place)?;
            self.spending.count_property(name);
            if members.required.contains(name) {
                continue;
            }
            self.spending.optional += 1;
            if self.dialect.requires_every_property() && let_null_mean_absent(property).is_err() {
                return Err(format!("at {}, null means something else than leaving it out", place.name()));
            }
        }
        Ok(())
    }

    /// Rewrites the value of `additionalProperties`, which has been taken out of `schema`.
    fn rewrite_others(&mut self, mut others: Value, schema: &Keywords, place: &Place) -> Result<Value, Misfit> {
        // Without the patterns, it would also bind the keys that they allow.
        let patterns = schema.get("patternProperties");
        if patterns.is_some_and(|patterns| !takes_whole(self.dialect, "patternProperties", patterns)) {
            return Ok(true.into());
        }
        if others.is_object() {
            self.rewrite_in_place(&mut others, &place.member("*"))?;
        }
        Ok(others)
    }

    fn demote_refused(&mut self, schema: &mut Keywords, place: &Place) {
        let mut refused = refused_keywords(schema, self.dialect);
        if place.is_root() {
            refused.extend(REFUSED_AT_ROOT.map(String::from));
        }
        let lost = demote(schema, &refused);
        if !lost.is_empty() {
            self.losses.push(format!("{}: {} moved into the description", place.name(), lost.join(", ")));
        }
        if self.dialect == Dialect::OpenAi {
            add_items_in_conditions(schema);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::flatten;

    /// What becomes of the one required property of an object.
    fn property(schema: Value, dialect: Dialect) -> Result<Value, Misfit> {
        let flat = flatten(&json!({ "properties": { "x": schema }, "required": ["x"] }));
        rewrite(&flat, dialect, Spending::default()).map(|rewritten| rewritten.schema["properties"]["x"].clone())
    }

    #[test]
    fn gemini_gets_a_flag_for_null() {
        assert_eq!(
            property(json!({ "type": ["string", "null"], "enum": ["a", null] }), Dialect::GeminiOpenApi),
            Ok(json!({ "type": "string", "enum": ["a"], "nullable": true }))
        );
        assert_eq!(property(json!({ "type": ["null"] }), Dialect::GeminiOpenApi), Err("/x can only be null".into()));
    }

    #[test]
    fn a_tuple_becomes_a_list_of_any_of_its_kinds() {
        let kinds = json!([{ "type": "string" }, { "type": "number" }]);
        let tuple = json!({ "type": "array", "prefixItems": kinds });
        assert_eq!(property(tuple.clone(), Dialect::OpenAiStrict).unwrap()["items"], json!({ "anyOf": kinds }));
        assert_eq!(property(tuple, Dialect::OpenAi), Ok(json!({ "type": "array", "prefixItems": kinds, "items": {} })));
    }

    #[test]
    fn each_position_of_nested_tuples_is_rewritten_once() {
        let nested =
            (0..40).fold(json!({ "type": "string" }), |inner, _| json!({ "type": "array", "prefixItems": [inner] }));
        let rewritten = property(nested, Dialect::GeminiOpenApi).unwrap();
        assert_eq!(rewritten.pointer(&"/items".repeat(40)), Some(&json!({ "type": "string" })));
    }

    #[test]
    fn demoted_patterns_leave_no_ban_on_their_keys() {
        let map = json!({ "type": "object", "patternProperties": { r"\p{L}": {} }, "additionalProperties": false });
        assert_eq!(property(map.clone(), Dialect::OpenAi).unwrap()["additionalProperties"], true);
        assert_eq!(property(map.clone(), Dialect::Anthropic), Ok(map));
    }

    #[test]
    fn a_misfit_names_its_place() {
        let list = json!({ "type": "array", "items": { "type": "object" } });
        assert_eq!(property(list, Dialect::AnthropicStrict), Err("/x/* has no fixed list of keys".into()));
    }
}
