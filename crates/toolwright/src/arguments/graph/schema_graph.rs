//! Answers what a branch of a schema allows: which types, values, keys and items.

use std::borrow::Cow;
use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;

use super::branches::{ANYTHING, Branch, Branches, both, multiply_out, sorted_set};
use super::choices::{Choices, lowercase};
use super::node::{Node, ObjectKeywords, pick, read_nodes};
use crate::schema::{Keywords, Types};

/// One tool's input schema, prepared for walking beside its arguments.
pub(crate) struct SchemaGraph {
    nodes: Vec<Node>,
    /// For each node, its own keywords multiplied by all that it leads to.
    branches: Vec<Arc<[Branch]>>,
    /// The root's `$schema`, and its definitions if any constraint needs them.
    context: Keywords,
    has_open_objects: bool,
    has_aliases: bool,
}

impl SchemaGraph {
    pub(crate) fn new(root: &Value) -> Self {
        let nodes = read_nodes(root);
        let context = if nodes.iter().any(|node| node.constraints.have_references()) {
            pick(root, &["$schema", "$defs", "definitions"])
        } else {
            pick(root, &["$schema"])
        };
        let is_open = |node: &Node| !node.object.properties.is_empty() && node.object.additional.is_none();
        let has_aliases = nodes.iter().any(|node| !node.value_aliases.is_empty() || !node.object.aliases.is_empty());
        Self {
            has_open_objects: nodes.iter().any(is_open),
            has_aliases,
            branches: multiply_out(&nodes),
            context,
            nodes,
        }
    }

    /// Whether some object lists keys and says nothing of others, so that a valid call can hide a misspelt one.
    pub(crate) fn has_open_objects(&self) -> bool {
        self.has_open_objects
    }

    pub(crate) fn has_aliases(&self) -> bool {
        self.has_aliases
    }

    /// Whether an object with aliases also takes keys that it does not list.
    pub(crate) fn has_alias_in_open_object(&self) -> bool {
        let is_closed = |object: &ObjectKeywords| object.additional.is_some_and(|id| self.branches[id].is_empty());
        self.nodes.iter().any(|node| !node.object.aliases.is_empty() && !is_closed(&node.object))
    }

    /// The listed keys that have this alias.
    pub(crate) fn keys_aliased_as<'a>(&'a self, branch: &Branch, alias: &str) -> impl Iterator<Item = &'a str> {
        self.objects(branch).filter_map(move |object| object.aliases.get(alias)).map(String::as_str)
    }

    /// The choices that have this alias.
    pub(crate) fn values_aliased_as<'a>(&'a self, branch: &Branch, alias: &str) -> impl Iterator<Item = &'a str> {
        self.nodes(branch).filter_map(move |node| node.value_aliases.get(alias)).map(String::as_str)
    }

    /// The branches of the arguments as a whole.
    pub(crate) fn root(&self) -> &[Branch] {
        &self.branches[0]
    }

    fn nodes<'a>(&'a self, branch: &Branch) -> impl Iterator<Item = &'a Node> {
        branch.iter().map(|&id| &self.nodes[id])
    }

    fn objects<'a>(&'a self, branch: &Branch) -> impl Iterator<Item = &'a ObjectKeywords> {
        self.nodes(branch).map(|node| &node.object)
    }

    pub(crate) fn types(&self, branch: &Branch) -> Types {
        self.nodes(branch).fold(Types::ANY, |types, node| types & node.types)
    }

    /// The types that any of the branches allows.
    pub(crate) fn types_of_any(&self, branches: &[Branch]) -> Types {
        branches.iter().fold(Types::NONE, |types, branch| types | self.types(branch))
    }

    /// Those of the branches that allow a type.
    pub(crate) fn allowing<'a>(&self, branches: &'a [Branch], wanted: Types) -> Branches<'a> {
        let allows = |branch: &Branch| self.types(branch).allows(wanted);
        if branches.iter().all(allows) {
            return Cow::Borrowed(branches);
        }
        branches.iter().filter(|branch| allows(branch)).cloned().collect()
    }

    /// Whether a value has the right type and, if there is a list, is on it. Its contents are not looked at.
    pub(crate) fn takes(&self, branch: &Branch, value: &Value) -> bool {
        let mut lists = self.nodes(branch).filter_map(|node| node.choices.as_ref());
        self.types(branch).allows(Types::of(value)) && lists.all(|choices| choices.contains(value))
    }

    pub(crate) fn any_takes(&self, branches: &[Branch], value: &Value) -> bool {
        branches.iter().any(|branch| self.takes(branch, value))
    }

    /// Whether a branch allows only values from a list.
    pub(crate) fn has_choices(&self, branch: &Branch) -> bool {
        self.first_choices(branch).is_some()
    }

    /// The values that a branch allows if it lists them, and otherwise none.
    pub(crate) fn choices<'a>(&'a self, branch: &Branch) -> impl Iterator<Item = &'a Value> {
        let listed = self.first_choices(branch).map_or(&[][..], Choices::listed);
        listed.iter().filter(|choice| self.takes(branch, choice))
    }

    /// The choices of any of the branches that equal `text` but for case. One may come more than once.
    pub(crate) fn choices_ignoring_case(&self, branches: &[Branch], text: &str) -> Vec<&Value> {
        let text = lowercase(text);
        let mut found = Vec::new();
        for branch in branches {
            if let Some(choices) = self.first_choices(branch) {
                found.extend(choices.with_lowercase(&text).filter(|choice| self.takes(branch, choice)));
            }
        }
        found
    }

    fn first_choices(&self, branch: &Branch) -> Option<&Choices> {
        self.nodes(branch).find_map(|node| node.choices.as_ref())
    }

    /// The keys that a branch requires. One may come more than once.
    pub(crate) fn required_keys<'a>(&'a self, branch: &Branch) -> impl Iterator<Item = &'a str> {
        self.objects(branch).flat_map(|object| &object.required).map(String::as_str)
    }

    pub(crate) fn requires(&self, branch: &Branch, key: &str) -> bool {
        self.objects(branch).any(|object| object.requires(key))
    }

    /// The keys that a branch names outright. One may come more than once.
    pub(crate) fn listed_keys<'a>(&'a self, branch: &Branch) -> impl Iterator<Item = &'a str> {
        let properties = self.objects(branch).flat_map(|object| object.properties.keys());
        properties.map(String::as_str).chain(self.required_keys(branch))
    }

    /// Those of the listed keys that have this [`folded`](crate::text::folded) spelling.
    pub(crate) fn keys_folding_to<'a>(&'a self, branch: &Branch, spelling: &str) -> impl Iterator<Item = &'a str> {
        self.objects(branch).flat_map(move |object| object.with_folded(spelling)).map(String::as_str)
    }

    /// Whether a branch names a key, outright or by pattern.
    pub(crate) fn names(&self, branch: &Branch, key: &str) -> bool {
        self.objects(branch).any(|object| object.naming(key).next().is_some() || object.requires(key))
    }

    /// Whether unlisted keys are invited, rather than refused or left unmentioned beside listed ones.
    pub(crate) fn invites_other_keys(&self, branch: &Branch) -> bool {
        let mut others = self.objects(branch).filter_map(|object| object.additional.or(object.unevaluated)).peekable();
        match others.peek() {
            Some(_) => others.all(|id| !self.branches[id].is_empty()),
            None => self.objects(branch).all(|object| object.properties.is_empty()),
        }
    }

    /// The branches of the value under `key`. There are none if the key is refused.
    pub(crate) fn member(&self, branch: &Branch, key: &str) -> Branches<'_> {
        let mut branches = Cow::Borrowed(&ANYTHING[..]);
        let mut is_evaluated = false;
        for object in self.objects(branch) {
            let mut may_be_named = object.has_unknown_patterns();
            for id in object.naming(key) {
                may_be_named = true;
                branches = both(branches, &self.branches[id]);
            }
            if !may_be_named && let Some(id) = object.additional {
                branches = both(branches, &self.branches[id]);
            }
            is_evaluated |= may_be_named || object.additional.is_some();
        }
        if !is_evaluated {
            for id in self.objects(branch).filter_map(|object| object.unevaluated) {
                branches = both(branches, &self.branches[id]);
            }
        }
        branches
    }

    /// The branches of the item at `index`.
    pub(crate) fn item(&self, branch: &Branch, index: usize) -> Branches<'_> {
        let mut branches = Cow::Borrowed(&ANYTHING[..]);
        for id in self.nodes(branch).filter_map(|node| node.array.item(index)) {
            branches = both(branches, &self.branches[id]);
        }
        branches
    }

    /// What any of the branches allows under `key`.
    pub(crate) fn member_of_any(&self, branches: &[Branch], key: &str) -> Branches<'_> {
        union(branches, |branch| self.member(branch, key))
    }

    /// What any of the branches allows at `index`.
    pub(crate) fn item_of_any(&self, branches: &[Branch], index: usize) -> Branches<'_> {
        union(branches, |branch| self.item(branch, index))
    }

    /// Validators for all that a branch says besides types, choices, members and items.
    pub(crate) fn constraint_validators<'a>(&'a self, branch: &Branch) -> impl Iterator<Item = &'a Validator> {
        self.nodes(branch).filter_map(|node| node.constraints.validator(&self.context))
    }
}

fn union<'a>(parents: &[Branch], child_of: impl Fn(&Branch) -> Branches<'a>) -> Branches<'a> {
    if let [only] = parents {
        return child_of(only);
    }
    let children = parents.iter().flat_map(|parent| child_of(parent).into_owned()).collect();
    Cow::Owned(sorted_set(children))
}
