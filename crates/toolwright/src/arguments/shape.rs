//! A schema as the mender and the explainer see it: for each place, the ways that a value can be right.
//!
//! References, `allOf` and unions are multiplied out once, so neither walker ever backtracks.
//! Whatever is not understood allows anything. The verdict is always the validator's.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use jsonschema::Validator;
use regex::Regex;
use serde_json::{Map, Value};

use crate::schema::{self, Types};

type NodeId = usize;

/// Nodes that all apply to one value. None means that anything goes.
pub(super) type Way = Vec<NodeId>;

/// Alternatives. None means that nothing is allowed.
pub(super) type Ways<'a> = Cow<'a, [Way]>;

const MAX_WAYS: usize = 512;
const MAX_INDIRECTIONS: usize = 200;
static ANYTHING: [Way; 1] = [Vec::new()];

/// Keywords that are left to a validator of their own.
const CONSTRAINTS: [&str; 27] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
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

pub(super) struct Shapes {
    nodes: Vec<Node>,
    /// For each node.
    ways: Vec<Vec<Way>>,
    /// The root's `$schema` and definitions, which constraints may need.
    context: Map<String, Value>,
    /// Some object lists keys and says nothing of others, so a valid call can hide a misspelt one.
    pub(super) has_open_objects: bool,
}

struct Node {
    types: Types,
    choices: Option<Vec<Value>>,
    properties: BTreeMap<String, NodeId>,
    patterns: Vec<(Option<Regex>, NodeId)>,
    required: Vec<String>,
    additional: Option<NodeId>,
    unevaluated: Option<NodeId>,
    prefix: Vec<NodeId>,
    items: Option<NodeId>,
    constraints: Map<String, Value>,
    /// Compiled when a call first fails here.
    constraint_validator: OnceLock<Option<Box<Validator>>>,
    /// One node of each group applies too.
    groups: Vec<Vec<NodeId>>,
}

impl Node {
    fn says_something(&self) -> bool {
        self.types != Types::ANY
            || self.choices.is_some()
            || !(self.properties.is_empty() && self.patterns.is_empty() && self.required.is_empty())
            || !(self.prefix.is_empty() && self.constraints.is_empty())
            || self.additional.or(self.unevaluated).or(self.items).is_some()
    }

    /// The nodes that name `key`, outright or by pattern.
    fn naming<'a>(&'a self, key: &'a str) -> impl Iterator<Item = NodeId> {
        let matching = self.patterns.iter().filter(|(pattern, _)| pattern.as_ref().is_some_and(|p| p.is_match(key)));
        self.properties.get(key).copied().into_iter().chain(matching.map(|(_, id)| *id))
    }
}

impl Shapes {
    pub(super) fn new(root: &Value) -> Self {
        let mut builder = Builder { queue: Vec::new(), known: HashMap::new(), old_draft: schema::is_old_draft(root) };
        builder.id(root, root);
        let mut nodes = Vec::new();
        while let Some(&(schema, base)) = builder.queue.get(nodes.len()) {
            nodes.push(builder.node(schema, base));
        }
        let mut ways = vec![None; nodes.len()];
        for id in (0..nodes.len()).rev() {
            multiply_out(&nodes, id, &mut ways, 0);
        }
        let refers = nodes.iter().flat_map(|node| node.constraints.values()).any(|v| v.is_object() || v.is_array());
        let shared = if refers { &["$schema", "$defs", "definitions"][..] } else { &["$schema"] };
        Self {
            has_open_objects: nodes.iter().any(|node| !node.properties.is_empty() && node.additional.is_none()),
            context: shared.iter().filter_map(|&key| Some((key.to_owned(), root.get(key)?.clone()))).collect(),
            ways: ways.into_iter().flatten().collect(),
            nodes,
        }
    }

    pub(super) fn root(&self) -> &[Way] {
        &self.ways[0]
    }

    fn nodes<'a>(&'a self, way: &Way) -> impl Iterator<Item = &'a Node> {
        way.iter().map(|&id| &self.nodes[id])
    }

    pub(super) fn types(&self, way: &Way) -> Types {
        self.nodes(way).fold(Types::ANY, |types, node| types & node.types)
    }

    pub(super) fn any_types(&self, ways: &[Way]) -> Types {
        ways.iter().fold(Types::NONE, |types, way| types | self.types(way))
    }

    /// The ways that allow a type.
    pub(super) fn admitting<'a>(&self, ways: &'a [Way], kind: Types) -> Ways<'a> {
        let admits = |way: &Way| self.types(way).allows(kind);
        if ways.iter().all(admits) { ways.into() } else { ways.iter().filter(|way| admits(way)).cloned().collect() }
    }

    /// The only values that a way allows, if it lists them.
    pub(super) fn choices<'a>(&'a self, way: &'a Way) -> Option<impl Iterator<Item = &'a Value>> {
        let listed = self.nodes(way).find_map(|node| node.choices.as_ref())?;
        Some(listed.iter().filter(|choice| self.takes(way, choice)))
    }

    /// Whether a value has the right type and, if there is a list, is on it.
    pub(super) fn takes(&self, way: &Way, value: &Value) -> bool {
        let is_listed = |choices: &Vec<Value>| choices.iter().any(|choice| jsonschema::json::cmp::equal(choice, value));
        self.types(way).allows(Types::of(value))
            && self.nodes(way).all(|node| node.choices.as_ref().is_none_or(is_listed))
    }

    pub(super) fn required<'a>(&'a self, way: &Way) -> impl Iterator<Item = &'a str> {
        self.nodes(way).flat_map(|node| &node.required).map(String::as_str)
    }

    /// The keys that a way names. One may come more than once.
    pub(super) fn listed<'a>(&'a self, way: &Way) -> impl Iterator<Item = &'a str> {
        self.nodes(way).flat_map(|node| node.properties.keys()).map(String::as_str).chain(self.required(way))
    }

    pub(super) fn lists(&self, way: &Way, key: &str) -> bool {
        self.nodes(way).any(|node| node.naming(key).next().is_some()) || self.required(way).any(|name| name == key)
    }

    /// Whether unlisted keys are invited, rather than refused or left unmentioned beside listed ones.
    pub(super) fn invites_other_keys(&self, way: &Way) -> bool {
        let mut stated = self.nodes(way).filter_map(|node| node.additional.or(node.unevaluated)).peekable();
        match stated.peek() {
            Some(_) => stated.all(|id| !self.ways[id].is_empty()),
            None => self.nodes(way).all(|node| node.properties.is_empty()),
        }
    }

    pub(super) fn member(&self, way: &Way, key: &str) -> Ways<'_> {
        let mut ways = Cow::Borrowed(&ANYTHING[..]);
        let mut evaluated = false;
        for node in self.nodes(way) {
            let mut named = node.naming(key).peekable();
            let unsure = node.patterns.iter().any(|(pattern, _)| pattern.is_none());
            let other = node.additional.filter(|_| named.peek().is_none() && !unsure);
            evaluated |= unsure;
            for id in named.chain(other) {
                evaluated = true;
                ways = product(ways, &self.ways[id]);
            }
        }
        let last_resort = self.nodes(way).filter_map(|node| node.unevaluated).filter(|_| !evaluated);
        last_resort.fold(ways, |ways, id| product(ways, &self.ways[id]))
    }

    pub(super) fn item(&self, way: &Way, index: usize) -> Ways<'_> {
        let applying = self.nodes(way).filter_map(|node| node.prefix.get(index).copied().or(node.items));
        applying.fold(Cow::Borrowed(&ANYTHING[..]), |ways, id| product(ways, &self.ways[id]))
    }

    /// What any of `ways` allows in a child.
    pub(super) fn across<'a>(&'a self, ways: &[Way], child: impl Fn(&Way) -> Ways<'a>) -> Ways<'a> {
        match ways {
            [way] => child(way),
            _ => tidy(ways.iter().flat_map(|way| child(way).into_owned()).collect()).into(),
        }
    }

    pub(super) fn constraint_validators<'a>(&'a self, way: &Way) -> impl Iterator<Item = &'a Validator> {
        self.nodes(way).filter(|node| !node.constraints.is_empty()).filter_map(|node| {
            let compile = || {
                let alone: Map<_, _> = self.context.clone().into_iter().chain(node.constraints.clone()).collect();
                schema::compile(&alone.into()).ok().map(Box::new)
            };
            node.constraint_validator.get_or_init(compile).as_deref()
        })
    }
}

fn product<'a>(left: Ways<'a>, right: &'a [Way]) -> Ways<'a> {
    if *left == ANYTHING {
        return right.into();
    }
    if left.len() * right.len() > MAX_WAYS {
        return left;
    }
    let both = |first: &Way, second: &Way| tidy([&first[..], second].concat());
    tidy(left.iter().flat_map(|first| right.iter().map(|second| both(first, second))).collect()).into()
}

fn tidy<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

fn multiply_out(nodes: &[Node], id: NodeId, done: &mut [Option<Vec<Way>>], indirections: usize) -> Vec<Way> {
    if let Some(ways) = &done[id] {
        return ways.clone();
    }
    let node = &nodes[id];
    let mut ways = match node.types {
        Types::NONE => Vec::new(),
        _ => vec![Vec::from_iter(node.says_something().then_some(id))],
    };
    // A cycle of references finds this.
    done[id] = Some(ways.clone());
    for group in node.groups.iter().filter(|_| indirections < MAX_INDIRECTIONS) {
        let branches = group.iter().flat_map(|&branch| multiply_out(nodes, branch, done, indirections + 1));
        let branches = tidy(branches.collect());
        ways = product(ways.into(), &branches).into_owned();
    }
    done[id] = Some(ways.clone());
    ways
}

struct Builder<'a> {
    /// Each schema by its id, with the resource that its references start from.
    queue: Vec<(&'a Value, &'a Value)>,
    known: HashMap<*const Value, NodeId>,
    old_draft: bool,
}

impl<'a> Builder<'a> {
    fn id(&mut self, schema: &'a Value, base: &'a Value) -> NodeId {
        *self.known.entry(schema).or_insert_with(|| {
            self.queue.push((schema, base));
            self.queue.len() - 1
        })
    }

    fn node(&mut self, mut schema: &'a Value, base: &'a Value) -> Node {
        let base = if schema["$id"].as_str().is_some_and(|id| !id.starts_with('#')) { schema } else { base };
        let target = schema["$ref"].as_str().and_then(|reference| schema::resolve(base, reference));
        if self.old_draft && schema.get("$ref").is_some() {
            schema = &Value::Null;
        }
        let mut id = |subschema| self.id(subschema, base);
        let named = |keyword| schema[keyword].as_object().into_iter().flatten();
        let listed = |keyword| schema[keyword].as_array().into_iter().flatten();

        let mut groups: Vec<Vec<_>> = listed("allOf").chain(target).map(|part| vec![id(part)]).collect();
        for union in ["anyOf", "oneOf"].into_iter().filter(|union| schema[union].is_array()) {
            groups.push(listed(union).map(&mut id).collect());
        }
        let (prefix, rest) =
            if schema["items"].is_array() { ("items", "additionalItems") } else { ("prefixItems", "items") };
        let choices = schema::choices(schema);
        Node {
            types: Types::declared_by(schema) & choices.map_or(Types::ANY, Types::of_all),
            choices: choices.map(<[Value]>::to_vec),
            properties: named("properties").map(|(name, property)| (name.clone(), id(property))).collect(),
            patterns: named("patternProperties").map(|(pattern, each)| (schema::regex(pattern), id(each))).collect(),
            required: schema::required_names(schema).map(String::from).collect(),
            additional: schema.get("additionalProperties").map(&mut id),
            // Conditions evaluate keys too, and they are not followed here.
            unevaluated: schema.get("unevaluatedProperties").filter(|_| schema["if"].is_null()).map(&mut id),
            prefix: listed(prefix).map(&mut id).collect(),
            items: schema.get(rest).map(&mut id),
            constraints: CONSTRAINTS
                .iter()
                .filter_map(|&key| Some((key.to_owned(), schema.get(key)?.clone())))
                .collect(),
            constraint_validator: OnceLock::new(),
            groups,
        }
    }
}
