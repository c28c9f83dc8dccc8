//! Unions, for the dialects that limit how one is written.

use serde_json::{Value, json};

use super::keywords::{NOTES, constrained_types};
use crate::schema::{Keywords, Types, add_note};

/// Turns a list of types into a union, giving each branch the constraints of its type.
pub(super) fn split_types(schema: &mut Keywords) {
    let Some(Value::Array(names)) = schema.get("type") else { return };
    let branches: Vec<Value> = names.iter().filter_map(|name| branch_for(name, schema)).collect();
    schema.retain(|keyword, _| NOTES.contains(&keyword.as_str()));
    schema.insert("anyOf".into(), branches.into());
}

/// It is `None` if the schema's `enum` has no choice of this type.
fn branch_for(type_name: &Value, schema: &Keywords) -> Option<Value> {
    let mut branch = json!({ "type": type_name });
    let own_type = Types::declared_by(&branch);
    if own_type == Types::NULL {
        return Some(branch);
    }
    for (keyword, value) in schema {
        if keyword != "type" && constrained_types(keyword).is_some_and(|types| types.allows(own_type)) {
            branch[keyword] = value.clone();
        }
    }
    if let Some(Value::Array(choices)) = branch.get_mut("enum") {
        choices.retain(|choice| own_type.allows(Types::of(choice)));
        if choices.is_empty() {
            return None;
        }
    }
    Some(branch)
}

/// Puts the keywords of a union's only branch in the union's place. Both descriptions are kept.
pub(super) fn absorb_branch(union: &mut Keywords, mut branch: Keywords) {
    let description = branch.remove("description");
    union.extend(branch);
    add_note(union, description.as_ref().and_then(Value::as_str).unwrap_or_default());
}

/// Vertex refuses anything beside `anyOf`, so what stands there goes to the first branch.
pub(super) fn leave_only_branches(union: &mut Keywords) {
    let Some(mut branches) = union.remove("anyOf") else { return };
    if let Some(Value::Object(first)) = branches.get_mut(0) {
        let mut merged = std::mem::take(union);
        // It may be of another branch's type.
        if let Some(default) = merged.remove("default") {
            add_note(&mut merged, &format!("(default: {default})"));
        }
        absorb_branch(&mut merged, std::mem::take(first));
        leave_only_branches(&mut merged);
        *first = merged;
    }
    union.insert("anyOf".into(), branches);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(step: fn(&mut Keywords), mut schema: Value) -> Value {
        step(schema.as_object_mut().unwrap());
        schema
    }

    #[test]
    fn each_type_gets_its_own_constraints_and_choices() {
        let schema =
            json!({ "type": ["string", "integer", "boolean"], "enum": ["a", 1], "minimum": 1, "description": "d" });
        let branches = json!([{ "type": "string", "enum": ["a"] }, { "type": "integer", "enum": [1], "minimum": 1 }]);
        assert_eq!(after(split_types, schema), json!({ "description": "d", "anyOf": branches }));
    }

    #[test]
    fn nothing_stays_beside_the_branches() {
        let branches = json!([{ "type": "string", "description": "A name." }, { "type": "integer" }]);
        let union = json!({ "description": "Who.", "default": 1, "nullable": true, "anyOf": branches });
        let first = json!({ "type": "string", "nullable": true, "description": "Who. (default: 1) A name." });
        assert_eq!(after(leave_only_branches, union), json!({ "anyOf": [first, { "type": "integer" }] }));
    }
}
