//! Reads a schema into a list of nodes, one for each subschema.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::OnceLock;

use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

use super::choices::Choices;
use crate::schema::{self, KEY_ALIASES, Keywords, STRING_RANGE, Types, VALUE_ALIASES};
use crate::text::folded;

/// A position in the list of nodes. The root is the first.
pub(super) type NodeId = usize;

/// Keywords that are left to a validator of their own.
const CONSTRAINTS: [&str; 28] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    STRING_RANGE,
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "contentEncoding",
    "contentMediaType",
    "minItems",
    "maxItems",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "not",
    "if",
    "then",
    "else",
];

/// What one subschema says by itself.
pub(super) struct Node {
    pub(super) types: Types,
    pub(super) choices: Option<Choices>,
    /// From each alias to the choice that it stands for.
    pub(super) value_aliases: BTreeMap<String, String>,
    pub(super) object: ObjectKeywords,
    pub(super) array: ArrayKeywords,
    pub(super) constraints: Constraints,
    /// One node of each group applies too. A union is a group, and a reference or a part of `allOf` is a group of one.
    pub(super) groups: Vec<Vec<NodeId>>,
}

impl Node {
    /// Whether it does more than lead to other nodes.
    pub(super) fn says_something(&self) -> bool {
        self.types != Types::ANY
            || self.choices.is_some()
            || self.object.says_something()
            || self.array.says_something()
            || !self.constraints.keywords.is_empty()
    }
}

/// What a node says of an object's members.
pub(super) struct ObjectKeywords {
    pub(super) properties: BTreeMap<String, NodeId>,
    /// From each alias to the key that it stands for.
    pub(super) aliases: BTreeMap<String, String>,
    patterns: Vec<PatternProperty>,
    /// In the schema's order, which is the order of the problems.
    pub(super) required: Vec<String>,
    required_set: HashSet<String>,
    pub(super) additional: Option<NodeId>,
    pub(super) unevaluated: Option<NodeId>,
    /// The listed keys by their [`folded`] spelling, from when a call first has a key that is not listed.
    by_folded: OnceLock<HashMap<String, Vec<String>>>,
}

struct PatternProperty {
    /// `None` for a pattern that only the validator can match.
    regex: Option<Regex>,
    node: NodeId,
}

impl ObjectKeywords {
    fn says_something(&self) -> bool {
        !self.properties.is_empty()
            || !self.patterns.is_empty()
            || !self.required.is_empty()
            || self.additional.is_some()
            || self.unevaluated.is_some()
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.required_set.contains(key)
    }

    /// The nodes that name `key`, outright or by pattern.
    pub(super) fn naming(&self, key: &str) -> impl Iterator<Item = NodeId> {
        let matches = move |pattern: &&PatternProperty| pattern.regex.as_ref().is_some_and(|regex| regex.is_match(key));
        let by_pattern = self.patterns.iter().filter(matches).map(|pattern| pattern.node);
        self.properties.get(key).copied().into_iter().chain(by_pattern)
    }

    /// Whether any key might be named by a pattern that cannot be matched here.
    pub(super) fn has_unknown_patterns(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.regex.is_none())
    }

    /// The listed keys that have this [`folded`] spelling. One may come more than once.
    pub(super) fn with_folded(&self, spelling: &str) -> &[String] {
        let index = self.by_folded.get_or_init(|| {
            let mut index = HashMap::<String, Vec<String>>::new();
            for key in self.properties.keys().chain(&self.required) {
                index.entry(folded(key).collect()).or_default().push(key.clone());
            }
            index
        });
        index.get(spelling).map_or(&[], Vec::as_slice)
    }
}

/// What a node says of an array's items.
pub(super) struct ArrayKeywords {
    prefix: Vec<NodeId>,
    rest: Option<NodeId>,
}

impl ArrayKeywords {
    fn says_something(&self) -> bool {
        !self.prefix.is_empty() || self.rest.is_some()
    }

    pub(super) fn item(&self, index: usize) -> Option<NodeId> {
        self.prefix.get(index).copied().or(self.rest)
    }
}

/// Those of a node's keywords that are among [`CONSTRAINTS`].
pub(super) struct Constraints {
    keywords: Keywords,
    /// Compiled when a call first fails here.
    validator: OnceLock<Option<Box<Validator>>>,
}

impl Constraints {
    fn of(schema: &Value) -> Self {
        Self { keywords: pick(schema, &CONSTRAINTS), validator: OnceLock::new() }
    }

    /// Whether they may need the definitions of their document.
    pub(super) fn have_references(&self) -> bool {
        self.keywords.values().any(has_reference)
    }

    /// A validator for these keywords alone. `context` holds the document's `$schema` and definitions.
    pub(super) fn validator(&self, context: &Keywords) -> Option<&Validator> {
        if self.keywords.is_empty() {
            return None;
        }
        let compile = || {
            // A copy of the definitions for every node would take quadratic time.
            let needs_definitions = self.have_references();
            let mut alone = self.keywords.clone();
            for (keyword, value) in context {
                if keyword == "$schema" || needs_definitions {
                    alone.insert(keyword.clone(), value.clone());
                }
            }
            schema::compile(&alone.into()).ok().map(Box::new)
        };
        self.validator.get_or_init(compile).as_deref()
    }
}

fn value_aliases(schema: &Value) -> BTreeMap<String, String> {
    let written = schema[VALUE_ALIASES].as_object().into_iter().flatten();
    written.filter_map(|(alias, real)| Some((alias.clone(), real.as_str()?.to_owned()))).collect()
}

fn has_reference(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_reference),
        Value::Object(members) => {
            ["$ref", "$dynamicRef", "$recursiveRef"].iter().any(|keyword| members.contains_key(*keyword))
                || members.values().any(has_reference)
        }
        _ => false,
    }
}

/// A copy of those of `keywords` that the schema has.
pub(super) fn pick(schema: &Value, keywords: &[&str]) -> Keywords {
    let mut picked = Keywords::new();
    for &keyword in keywords {
        if let Some(value) = schema.get(keyword) {
            picked.insert(keyword.to_owned(), value.clone());
        }
    }
    picked
}

/// The nodes of all the subschemas that can be reached from `root`.
pub(super) fn read_nodes(root: &Value) -> Vec<Node> {
    let mut builder = Builder { queue: Vec::new(), ids: HashMap::new(), is_old_draft: schema::is_old_draft(root) };
    builder.id(root, root);
    // Reading one node queues those that it leads to. There is no recursion, however long a chain of references is.
    let mut nodes = Vec::new();
    while let Some(&Queued { schema, base }) = builder.queue.get(nodes.len()) {
        nodes.push(builder.node(schema, base));
    }
    nodes
}

struct Builder<'a> {
    /// Every subschema met so far, at the position that is its id.
    queue: Vec<Queued<'a>>,
    ids: HashMap<*const Value, NodeId>,
    is_old_draft: bool,
}

struct Queued<'a> {
    schema: &'a Value,
    /// The resource that its references start from.
    base: &'a Value,
}

impl<'a> Builder<'a> {
    fn id(&mut self, schema: &'a Value, base: &'a Value) -> NodeId {
        *self.ids.entry(schema).or_insert_with(|| {
            self.queue.push(Queued { schema, base });
            self.queue.len() - 1
        })
    }

    /// The ids of the subschemas in a list such as `anyOf`.
    fn ids(&mut self, list: &'a Value, base: &'a Value) -> Vec<NodeId> {
        list.as_array().into_iter().flatten().map(|subschema| self.id(subschema, base)).collect()
    }

    fn node(&mut self, schema: &'a Value, outer_base: &'a Value) -> Node {
        let starts_resource = schema["$id"].as_str().is_some_and(|id| !id.starts_with('#'));
        let base = if starts_resource { schema } else { outer_base };
        let target = schema["$ref"].as_str().and_then(|reference| schema::resolve(base, reference));
        let ignores_own_keywords = self.is_old_draft && schema.get("$ref").is_some();
        let schema = if ignores_own_keywords { &Value::Null } else { schema };

        let groups = self.groups(schema, target, base);
        let choices = schema::choices(schema);
        Node {
            types: Types::declared_by(schema) & choices.map_or(Types::ANY, Types::of_all),
            choices: choices.map(Choices::new),
            value_aliases: value_aliases(schema),
            object: self.object_keywords(schema, base),
            array: self.array_keywords(schema, base),
            constraints: Constraints::of(schema),
            groups,
        }
    }

    fn groups(&mut self, schema: &'a Value, target: Option<&'a Value>, base: &'a Value) -> Vec<Vec<NodeId>> {
        let mut groups = Vec::new();
        for part in self.ids(&schema["allOf"], base) {
            groups.push(vec![part]);
        }
        if let Some(target) = target {
            groups.push(vec![self.id(target, base)]);
        }
        for union in ["anyOf", "oneOf"] {
            if schema[union].is_array() {
                groups.push(self.ids(&schema[union], base));
            }
        }
        groups
    }

    fn object_keywords(&mut self, schema: &'a Value, base: &'a Value) -> ObjectKeywords {
        let mut properties = BTreeMap::new();
        let mut aliases = BTreeMap::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            properties.insert(name.clone(), self.id(property, base));
            for alias in property[KEY_ALIASES].as_array().into_iter().flatten().filter_map(Value::as_str) {
                aliases.insert(alias.to_owned(), name.clone());
            }
        }
        let mut patterns = Vec::new();
        for (pattern, property) in schema["patternProperties"].as_object().into_iter().flatten() {
            patterns.push(PatternProperty { regex: schema::regex(pattern), node: self.id(property, base) });
        }
        let required: Vec<String> = schema::required_names(schema).map(String::from).collect();
        // Conditions evaluate keys too, and they are not followed here.
        let unevaluated = if schema["if"].is_null() { schema.get("unevaluatedProperties") } else { None };
        ObjectKeywords {
            properties,
            aliases,
            patterns,
            required_set: required.iter().cloned().collect(),
            required,
            additional: schema.get("additionalProperties").map(|others| self.id(others, base)),
            unevaluated: unevaluated.map(|others| self.id(others, base)),
            by_folded: OnceLock::new(),
        }
    }

    fn array_keywords(&mut self, schema: &'a Value, base: &'a Value) -> ArrayKeywords {
        // Draft 7 writes a tuple as a list under `items`.
        let (prefix, rest) =
            if schema["items"].is_array() { ("items", "additionalItems") } else { ("prefixItems", "items") };
        let prefix = self.ids(&schema[prefix], base);
        ArrayKeywords { prefix, rest: schema.get(rest).map(|items| self.id(items, base)) }
    }
}
