//! Multiplies references, `allOf` and unions out into flat lists of alternatives.

use std::borrow::Cow;
use std::sync::Arc;

use super::node::{Node, NodeId};
use crate::schema::Types;

/// Nodes that all apply to one value, in order. An empty branch allows anything.
pub(crate) type Branch = Vec<NodeId>;

/// Alternatives, in order, of which a value must satisfy one. An empty list allows nothing.
pub(crate) type Branches<'a> = Cow<'a, [Branch]>;

/// The branches of a schema that allows anything.
pub(super) static ANYTHING: [Branch; 1] = [Vec::new()];

/// Products grow exponentially. A factor that would give more branches than this is left out.
const MAX_BRANCHES: usize = 512;
/// References and unions are not followed further than this, which bounds the recursion.
const MAX_INDIRECTIONS: usize = 200;

/// The branches of each node. A node that only refers to another shares that one's list.
pub(super) fn multiply_out(nodes: &[Node]) -> Vec<Arc<[Branch]>> {
    let mut done = vec![None; nodes.len()];
    // Most nodes lead to later ones, so going backwards keeps the recursion shallow.
    for id in (0..nodes.len()).rev() {
        branches_of(id, nodes, &mut done, 0);
    }
    done.into_iter().flatten().collect()
}

fn branches_of(id: NodeId, nodes: &[Node], done: &mut [Option<Arc<[Branch]>>], indirections: usize) -> Arc<[Branch]> {
    if let Some(branches) = &done[id] {
        return branches.clone();
    }
    let node = &nodes[id];
    let mut branches: Arc<[Branch]> = if node.types == Types::NONE {
        Arc::new([])
    } else if node.says_something() {
        Arc::new([vec![id]])
    } else {
        Arc::new([Branch::new()])
    };
    // A cycle of references finds this, and ends there.
    done[id] = Some(branches.clone());
    if indirections >= MAX_INDIRECTIONS {
        return branches;
    }

    for group in &node.groups {
        let alternatives = if let [only] = group[..] {
            branches_of(only, nodes, done, indirections + 1)
        } else {
            let mut union = Vec::new();
            for &member in group {
                union.extend_from_slice(&branches_of(member, nodes, done, indirections + 1));
            }
            sorted_set(union).into()
        };
        if *branches == ANYTHING {
            branches = alternatives;
        } else {
            let product = both(Cow::Borrowed(&branches), &alternatives).into_owned();
            branches = product.into();
        }
    }
    done[id] = Some(branches.clone());
    branches
}

/// The branches of a value that must satisfy one of `left` and one of `right`.
pub(super) fn both<'a>(left: Branches<'a>, right: &'a [Branch]) -> Branches<'a> {
    if *left == ANYTHING {
        return Cow::Borrowed(right);
    }
    if left.len() * right.len() > MAX_BRANCHES {
        return left;
    }
    let mut product = Vec::new();
    for first in left.iter() {
        for second in right {
            product.push(sorted_set([first.as_slice(), second.as_slice()].concat()));
        }
    }
    Cow::Owned(sorted_set(product))
}

/// Sorts and drops repeats, so that equal branches compare equal.
pub(super) fn sorted_set<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::arguments::graph::node::read_nodes;

    fn root_branches(schema: &Value) -> Vec<Branch> {
        multiply_out(&read_nodes(schema))[0].to_vec()
    }

    #[test]
    fn parts_are_multiplied_by_unions() {
        let schema = json!({ "allOf": [{ "minimum": 1 }, { "anyOf": [{ "type": "number" }, { "type": "null" }] }] });
        assert_eq!(root_branches(&schema), [[1, 3], [1, 4]]);
    }

    #[test]
    fn false_has_no_branch_and_a_cycle_ends() {
        assert!(root_branches(&json!({ "allOf": [false] })).is_empty());
        assert_eq!(root_branches(&json!({ "$ref": "#" })), ANYTHING);
    }

    #[test]
    fn a_product_stops_growing_at_its_limit() {
        let union = json!({ "anyOf": [{ "minimum": 1 }, { "maximum": 2 }] });
        assert_eq!(root_branches(&json!({ "allOf": vec![union; 30] })).len(), MAX_BRANCHES);
    }
}
