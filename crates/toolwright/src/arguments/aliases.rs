//! Gives keys and enum values that were sent under an alias their real names. An alias is no slip, so this is done with
//! mending off too, and is not recorded.

use serde_json::Value;

use super::graph::{Branch, SchemaGraph};
use super::keys::Members;

/// Says whether the value changed.
pub(super) fn resolve_value(graph: &SchemaGraph, branches: &[Branch], value: &mut Value) -> bool {
    let Value::String(text) = &*value else { return false };
    let Some(real) = only_one(branches.iter().flat_map(|branch| graph.values_aliased_as(branch, text))) else {
        return false;
    };
    if graph.any_takes(branches, value) {
        return false;
    }
    *value = real.into();
    true
}

/// Resolves an object's keys, and those of its values that may be the tag of a union. Says whether any changed.
pub(super) fn resolve_members(graph: &SchemaGraph, branches: &[Branch], members: &mut Members) -> bool {
    let mut renames = Vec::new();
    for key in members.keys() {
        if let Some(real) = only_one(branches.iter().flat_map(|branch| graph.keys_aliased_as(branch, key)))
            && !branches.iter().any(|branch| graph.names(branch, key))
        {
            renames.push((key.clone(), real));
        }
    }
    let mut has_changed = false;
    for (alias, real) in renames {
        // A key that is given under two names stays so, and is refused.
        if !members.contains_key(real)
            && let Some(value) = members.remove(&alias)
        {
            members.insert(real.to_owned(), value);
            has_changed = true;
        }
    }
    for (key, value) in members.iter_mut().filter(|(_, value)| value.is_string()) {
        has_changed |= resolve_value(graph, &graph.member_of_any(branches, key), value);
    }
    has_changed
}

fn only_one<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = names.next()?;
    names.all(|name| name == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::schema::KEY_ALIASES;

    fn resolved(schema: &Value, mut sent: Value) -> Value {
        let graph = SchemaGraph::new(schema);
        resolve_members(&graph, graph.root(), sent.as_object_mut().unwrap());
        sent
    }

    #[test]
    fn an_alias_is_resolved_only_if_it_has_one_meaning() {
        let variant = |name: &str| json!({ "properties": { name: { KEY_ALIASES: ["n"] } } });
        assert_eq!(resolved(&variant("count"), json!({ "n": 1 })), json!({ "count": 1 }));
        for other in ["size", "n"] {
            let union = json!({ "anyOf": [variant("count"), variant(other)] });
            assert_eq!(resolved(&union, json!({ "n": 1 })), json!({ "n": 1 }));
        }
    }
}
