//! Rewrites a flattened schema into a dialect. What the dialect refuses moves into the description.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::dialect::{Dialect, Spending};
use crate::schema::{Flat, Keywords, Types, for_each_subschema};
use crate::text::clip;

/// Constraints, by the type that they bear on.
const CONSTRAINTS: [(Types, &[&str]); 5] = [
    (Types::STRING, &["minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"]),
    (Types::NUMBER, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    (
        Types::ARRAY,
        &["items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains", "minContains", "maxContains"],
    ),
    (
        Types::OBJECT,
        &[
            "properties",
            "required",
            "additionalProperties",
            "patternProperties",
            "propertyNames",
            "minProperties",
            "maxProperties",
            "dependentRequired",
            "dependentSchemas",
            "dependencies",
        ],
    ),
    (Types::ANY, &["type", "enum", "anyOf", "$ref", "not", "if", "then", "else"]),
];
const NOTES: [&str; 3] = ["description", "default", "examples"];

pub(super) struct Rewritten {
    pub(super) schema: Value,
    pub(super) losses: Vec<String>,
    pub(super) spending: Spending,
}

/// Fails, with the reason, if the dialect cannot describe the tool's arguments at all.
pub(super) fn rewrite(flat: &Flat, dialect: Dialect, spending: Spending) -> Result<Rewritten, String> {
    let mut rewriter = Rewriter { dialect, definitions: &flat.definitions, losses: Vec::new(), spending };
    rewriter.spending.tools += 1;
    let mut root = rewriter.rewrite(flat.root.clone(), "", 0)?;
    if dialect != Dialect::Local && !flat.definitions.is_empty() {
        let definitions = flat.definitions.iter().map(|(name, definition)| {
            let definition = rewriter.rewrite_value(definition.clone(), &format!("/$defs/{name}"), 1)?;
            Ok((name.clone(), definition))
        });
        root.insert("$defs".into(), definitions.collect::<Result<Keywords, String>>()?.into());
    }
    let Rewriter { losses, spending, .. } = rewriter;
    spending.excess(dialect).map_or(Ok(Rewritten { schema: root.into(), losses, spending }), Err)
}

struct Rewriter<'a> {
    dialect: Dialect,
    definitions: &'a Keywords,
    losses: Vec<String>,
    spending: Spending,
}

impl Rewriter<'_> {
    fn rewrite_value(&mut self, schema: Value, path: &str, depth: usize) -> Result<Value, String> {
        let schema = if let Value::Object(schema) = schema { schema } else { Map::new() };
        self.rewrite(schema, path, depth).map(Value::from)
    }

    fn rewrite(&mut self, mut schema: Keywords, path: &str, depth: usize) -> Result<Keywords, String> {
        schema.retain(|keyword, value| is_meaningful(keyword, value));
        if let Some(reference) = schema.get("$ref").cloned() {
            return self.rewrite_reference(schema, &reference, path);
        }
        if matches!(self.dialect, Dialect::AnthropicStrict | Dialect::GeminiOpenApi) {
            split_types(&mut schema);
        }
        if let Some(Value::Array(branches)) = schema.remove("anyOf") {
            return self.rewrite_union(schema, branches, path, depth);
        }
        let types = Types::declared_by(&json!({ "type": schema.get("type").unwrap_or(&Value::Null) }));
        if self.dialect.is_closed() && (types == Types::NONE || (types == Types::NULL && !self.dialect.is_strict())) {
            return Err(format!("{} has no one type", place(path)));
        }
        if types.allows(Types::ARRAY) {
            self.rewrite_items(&mut schema, path, depth)?;
        }
        if types.allows(Types::OBJECT) {
            self.rewrite_members(&mut schema, path, depth + 1)?;
        }
        self.demote(&mut schema, path);
        if let Some(Value::Array(choices)) = schema.get("enum") {
            let characters = choices.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
            self.spending.choices += choices.len() + 1;
            self.spending.characters += characters;
            self.spending.longest_enum =
                self.spending.longest_enum.max(if choices.len() >= 250 { characters } else { 0 });
        }
        Ok(schema)
    }

    fn rewrite_reference(&mut self, mut schema: Keywords, reference: &Value, path: &str) -> Result<Keywords, String> {
        match self.dialect {
            Dialect::AnthropicStrict | Dialect::GeminiOpenApi => Err(format!("{} is recursive", place(path))),
            Dialect::Local => {
                let name = reference.as_str().and_then(|reference| reference.rsplit('/').next()).unwrap_or_default();
                let kind = self
                    .definitions
                    .get(name)
                    .and_then(|target| target.get("type"))
                    .unwrap_or(&json!("object"))
                    .clone();
                self.losses.push(format!("{}: the recursive shape is only described", place(path)));
                schema.retain(|keyword, _| keyword == "description");
                add_note(&mut schema, &format!("A {name}, shaped like the one that holds it."));
                schema.insert("type".into(), kind);
                self.rewrite(schema, path, 1)
            }
            Dialect::Plain => Ok(schema),
            _ => Ok(Map::from_iter([("$ref".into(), reference.clone())])),
        }
    }

    fn rewrite_union(
        &mut self,
        mut schema: Keywords,
        mut branches: Vec<Value>,
        path: &str,
        depth: usize,
    ) -> Result<Keywords, String> {
        let count = branches.len();
        if self.dialect == Dialect::GeminiOpenApi {
            branches.retain(|branch| branch["type"] != "null");
        }
        let is_nullable = branches.len() < count;
        let branches = branches.into_iter().map(|branch| self.rewrite_value(branch, path, depth));
        let mut branches = branches.collect::<Result<Vec<Value>, String>>()?;
        self.demote(&mut schema, path);
        match &mut branches[..] {
            [] => return Err(format!("{} can only be null", place(path))),
            [Value::Object(only)] => {
                let note = only.remove("description");
                schema.extend(std::mem::take(only));
                add_note(&mut schema, note.as_ref().and_then(Value::as_str).unwrap_or_default());
            }
            _ => {
                self.spending.unions += 1;
                schema.insert("anyOf".into(), branches.into());
            }
        }
        schema.extend(is_nullable.then(|| ("nullable".into(), true.into())));
        Ok(schema)
    }

    fn rewrite_items(&mut self, schema: &mut Keywords, path: &str, depth: usize) -> Result<(), String> {
        let mut kinds: Vec<Value> = Vec::new();
        if let Some(Value::Array(listed)) = schema.get_mut("prefixItems") {
            kinds = listed.clone();
            for item in listed {
                *item = self.rewrite_value(item.take(), &format!("{path}/*"), depth)?;
            }
        }
        // Where positions cannot be told apart, an item is any of the tuple's.
        if self.dialect.keeps("prefixItems", &Value::Null) {
            kinds.clear();
        }
        kinds.extend(schema.remove("items"));
        kinds.dedup();
        let items = if kinds.len() > 1 { json!({ "anyOf": kinds }) } else { kinds.pop().unwrap_or_default() };
        schema.insert("items".into(), self.rewrite_value(items, &format!("{path}/*"), depth)?);
        Ok(())
    }

    fn rewrite_members(&mut self, schema: &mut Keywords, path: &str, depth: usize) -> Result<(), String> {
        let others = schema.remove("additionalProperties");
        let listed = schema.remove("properties");
        let is_closed = others == Some(Value::Bool(false)) && !schema.contains_key("patternProperties");
        let lists_none = listed.as_ref().and_then(Value::as_object).is_none_or(|listed| listed.is_empty() && depth > 1);
        let is_map = !is_closed && (lists_none || others.is_some() || schema.contains_key("patternProperties"));
        let mut conditions =
            ["then", "else", "dependentSchemas", "dependencies"].iter().filter_map(|keyword| schema.get(*keyword));
        let has_conditional_keys =
            !is_closed && conditions.any(|schema| schema.to_string().contains("\"properties\":"));
        if ((is_map || has_conditional_keys) && self.dialect.is_closed())
            || (lists_none && depth > 1 && self.dialect == Dialect::GeminiOpenApi)
        {
            return Err(format!("{} has no fixed list of keys", place(path)));
        }
        let mut properties = if let Some(Value::Object(listed)) = listed { listed } else { Map::new() };
        let required: Vec<String> =
            schema.get("required").and_then(|names| serde_json::from_value(names.clone()).ok()).unwrap_or_default();
        for name in &required {
            properties.entry(name).or_insert_with(|| others.clone().filter(Value::is_object).unwrap_or(json!({})));
        }
        for (name, property) in &mut properties {
            let path = format!("{path}/{name}");
            *property = self.rewrite_value(property.take(), &path, depth)?;
            self.spending.properties += 1;
            self.spending.characters += name.len();
            self.spending.optional += usize::from(!required.contains(name));
            if self.dialect == Dialect::OpenAiStrict && !required.contains(name) {
                allow_null(property)
                    .ok_or_else(|| format!("at {path}, null means something else than leaving it out"))?;
            }
        }
        self.spending.depth = self.spending.depth.max(depth);
        if self.dialect == Dialect::OpenAiStrict {
            schema.insert("required".into(), properties.keys().cloned().collect());
        }
        let others = match others {
            _ if self.dialect.is_strict() => Some(false.into()),
            _ if self.dialect == Dialect::GeminiOpenApi => None,
            Some(each @ Value::Object(_)) => Some(self.rewrite_value(each, &format!("{path}/*"), depth)?),
            // llama.cpp would take silence for a ban, and a dropped pattern must not leave one behind.
            _ if is_map && self.dialect != Dialect::Plain => Some(true.into()),
            others => others,
        };
        schema.extend(others.map(|others| ("additionalProperties".into(), others)));
        schema.extend(
            (depth == 1 || !is_map || !properties.is_empty()).then(|| ("properties".into(), properties.into())),
        );
        Ok(())
    }

    fn demote(&mut self, schema: &mut Keywords, path: &str) {
        let is_root = path.is_empty();
        let mut moved = BTreeMap::new();
        schema.retain(|keyword, value| {
            let keeps = self.dialect.keeps(keyword, value) && !(is_root && matches!(keyword.as_str(), "enum" | "not"));
            if !keeps {
                moved.insert(keyword.clone(), clip(&value.to_string(), 2000).into_owned());
            }
            keeps
        });
        if moved.is_empty() {
            return;
        }
        let notes: Vec<String> = moved.iter().map(|(keyword, value)| format!("{keyword}: {value}")).collect();
        add_note(schema, &format!("({})", notes.join(", ")));
        let lost: Vec<String> = moved.into_keys().filter(|keyword| !NOTES.contains(&keyword.as_str())).collect();
        if !lost.is_empty() {
            self.losses.push(format!("{}: {} moved into the description", place(path), lost.join(", ")));
        }
    }
}

fn place(path: &str) -> &str {
    if path.is_empty() { "the root" } else { path }
}

fn is_meaningful(keyword: &str, value: &Value) -> bool {
    match keyword {
        // Formats such as `uint32` name a Rust type.
        "format" => {
            !value.as_str().is_some_and(|name| ["int", "uint", "float", "double"].iter().any(|n| name.starts_with(n)))
        }
        "default" => !value.is_null(),
        "required" => *value != json!([]),
        _ => NOTES.contains(&keyword) || CONSTRAINTS.iter().any(|(_, keywords)| keywords.contains(&keyword)),
    }
}

pub(super) fn add_note(schema: &mut Keywords, note: &str) {
    let before = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    if !note.is_empty() {
        schema.insert("description".into(), format!("{before} {note}").trim_start().into());
    }
}

/// Turns a list of types into a union, giving each branch the constraints of its type.
fn split_types(schema: &mut Keywords) {
    let Some(Value::Array(names)) = schema.get("type").cloned() else { return };
    let branch = |name: Value| {
        let mut branch = json!({ "type": name });
        let kind = Types::declared_by(&branch);
        let own =
            CONSTRAINTS.iter().filter(|(types, _)| types.allows(kind) && kind != Types::NULL).flat_map(|group| group.1);
        for (keyword, value) in
            own.filter(|keyword| **keyword != "type").filter_map(|keyword| schema.get_key_value(*keyword))
        {
            branch[keyword] = value.clone();
        }
        if let Some(Value::Array(choices)) = branch.get_mut("enum") {
            choices.retain(|choice| kind.allows(Types::of(choice)));
        }
        branch
    };
    let branches = names.into_iter().map(branch).filter(|branch| branch["enum"] != json!([])).collect();
    schema.retain(|keyword, _| NOTES.contains(&keyword.as_str()));
    schema.insert("anyOf".into(), branches);
}

/// Lets null stand for a value left out. Fails if null is allowed already and means something else.
fn allow_null(schema: &mut Value) -> Option<()> {
    let admits_null = |schema: &Value| schema.get("type").is_some() && Types::declared_by(schema).allows(Types::NULL);
    if admits_null(schema) || schema["anyOf"].as_array().is_some_and(|branches| branches.iter().any(admits_null)) {
        // A default other than null stands in the description by now.
        let description = schema["description"].as_str().unwrap_or_default().to_lowercase();
        let mentions_null = description.split(|c: char| !c.is_alphabetic()).any(|word| word == "null");
        return (!mentions_null && !description.contains("(default: ")).then_some(());
    }
    if schema.get("$ref").is_some() {
        *schema = json!({ "anyOf": [schema.take()] });
    }
    crate::schema::allow_null(schema.as_object_mut()?);
    Some(())
}

/// Every property name in a schema.
pub(super) fn collect_keys(schema: &mut Keywords, keys: &mut BTreeSet<String>) {
    keys.extend(schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys).cloned());
    for_each_subschema(schema, |_, subschema| {
        subschema.as_object_mut().into_iter().for_each(|each| collect_keys(each, keys))
    });
}

pub(super) fn rename_keys(schema: &mut Keywords, spellings: &BTreeMap<String, String>) {
    let spelt = |key: &str| spellings.get(key).map_or(key, String::as_str).to_owned();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        *properties = std::mem::take(properties).into_iter().map(|(key, property)| (spelt(&key), property)).collect();
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        *required = required.iter().filter_map(Value::as_str).map(|key| spelt(key).into()).collect();
    }
    for_each_subschema(schema, |_, subschema| {
        subschema.as_object_mut().into_iter().for_each(|each| rename_keys(each, spellings))
    });
}
