//! Types as programming languages name them, such as `int`, `List[str]` or `string | null`.

use serde_json::{Value, json};

use crate::schema::keywords::{ANNOTATIONS, Keywords, add_part, remove_repeated};
use crate::schema::vendor_words::allow_null;

/// No longer text is a type. It also bounds the recursion of [`parse_type`].
const MAX_TYPE_BYTES: usize = 100;

/// In YAML, `type: null` names the type. Elsewhere it is a keyword that was never set.
///
/// Alone in a branch or under `not`, only the first reading makes sense: the second would allow or refuse everything.
pub(super) fn read_null_as_a_type(schema: &mut Keywords, parent_keyword: &str) {
    if schema.get("type") != Some(&Value::Null) || !matches!(parent_keyword, "anyOf" | "oneOf" | "not") {
        return;
    }
    if schema.iter().all(|(keyword, value)| value.is_null() || ANNOTATIONS.contains(&keyword.as_str())) {
        schema.insert("type".into(), "null".into());
    }
}

/// Rewrites `type`, and OpenAPI's `nullable` with it.
pub(super) fn correct(schema: &mut Keywords) {
    if let Some(written) = schema.get("type")
        && !is_standard(written)
    {
        let only_announces_enum = written == "enum" && schema.contains_key("enum");
        let meant = if only_announces_enum { Some(json!({})) } else { schema_of_type(written) };
        if let Some(Value::Object(meant)) = meant {
            schema.remove("type");
            for (keyword, value) in meant {
                add_part(schema, &keyword, value);
            }
        }
    }
    if let Some(&Value::Bool(is_nullable)) = schema.get("nullable") {
        schema.remove("nullable");
        if is_nullable {
            allow_null(schema);
        }
    }
}

fn is_standard(written: &Value) -> bool {
    let Value::Array(names) = written else { return is_standard_name(written) };
    names.iter().enumerate().all(|(at, name)| is_standard_name(name) && !names[..at].contains(name))
}

fn is_standard_name(name: &Value) -> bool {
    matches!(name.as_str(), Some("object" | "array" | "string" | "number" | "integer" | "boolean" | "null"))
}

/// The schema that a value of `type` stands for. In draft 3, a list may hold schemas as well as names.
pub(super) fn schema_of_type(written: &Value) -> Option<Value> {
    let Value::Array(listed) = written else { return parse_type(written.as_str()?) };
    let mut branches = Vec::new();
    for member in listed {
        branches.push(match member {
            Value::Null => json!({ "type": "null" }),
            Value::Object(_) => member.clone(),
            name => parse_type(name.as_str()?)?,
        });
    }
    union_of(branches)
}

/// The schema for a type's name or for an expression made of names.
pub(super) fn parse_type(text: &str) -> Option<Value> {
    if text.len() > MAX_TYPE_BYTES {
        return None;
    }
    let text = text.trim().to_ascii_lowercase();
    let text = text.strip_prefix("typing.").unwrap_or(&text);
    let alternatives = split_outside_brackets(text, '|');
    if alternatives.len() > 1 {
        return parse_union(&alternatives);
    }
    if let Some(item) = text.strip_suffix("[]") {
        return Some(json!({ "type": "array", "items": parse_type(item)? }));
    }
    let Some((name, arguments)) = text.split_once(['[', '<']) else { return named_type(text) };
    let arguments = split_outside_brackets(arguments.strip_suffix([']', '>'])?, ',');
    match (name, &arguments[..]) {
        ("list" | "array" | "sequence" | "vec", [item]) => Some(json!({ "type": "array", "items": parse_type(item)? })),
        ("dict" | "map" | "record", ["str" | "string", value]) => {
            Some(json!({ "type": "object", "additionalProperties": parse_type(value)? }))
        }
        ("optional" | "option", [inner]) => parse_union(&[inner, "null"]),
        ("union", alternatives) => parse_union(alternatives),
        _ => None,
    }
}

fn named_type(name: &str) -> Option<Value> {
    let plain = match name {
        "string" | "str" | "text" => "string",
        "integer" | "int" | "long" | "bigint" => "integer",
        "number" | "float" | "double" | "decimal" | "float32" | "float64" | "f32" | "f64" => "number",
        "boolean" | "bool" => "boolean",
        "array" | "list" | "tuple" | "arraylist" => "array",
        "object" | "dict" | "dictionary" | "map" | "hashmap" => "object",
        "null" | "none" | "nonetype" | "nil" => "null",
        "any" | "unknown" | "mixed" | "type_unspecified" => return Some(json!({})),
        // These names are restrictions too, which the format keeps.
        "int32" | "int64" | "uint" | "uint32" | "uint64" => return Some(json!({ "type": "integer", "format": name })),
        "date" | "date-time" | "uuid" | "email" | "uri" => return Some(json!({ "type": "string", "format": name })),
        "i32" | "i64" => return named_type(&name.replace('i', "int")),
        "u32" | "u64" => return named_type(&name.replace('u', "uint")),
        "datetime" => return named_type("date-time"),
        _ => return None,
    };
    Some(json!({ "type": plain }))
}

fn parse_union(alternatives: &[&str]) -> Option<Value> {
    let branches: Option<Vec<Value>> = alternatives.iter().map(|alternative| parse_type(alternative)).collect();
    union_of(branches?)
}

/// A list of types where that says it all, and otherwise `anyOf`.
fn union_of(mut branches: Vec<Value>) -> Option<Value> {
    remove_repeated(&mut branches);
    if branches.len() <= 1 {
        return branches.pop();
    }
    if branches.contains(&json!({})) {
        return Some(json!({}));
    }
    let mut names = Vec::new();
    for branch in &branches {
        let name = &branch["type"];
        if !is_standard_name(name) || *branch != json!({ "type": name }) {
            return Some(json!({ "anyOf": branches }));
        }
        names.push(name);
    }
    Some(json!({ "type": names }))
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_cut = |character: char| {
        match character {
            '[' | '<' => depth += 1,
            ']' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == separator && depth == 0
    };
    text.split(is_cut).map(str::trim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn corrected(mut schema: Value) -> Value {
        correct(schema.as_object_mut().unwrap());
        schema
    }

    #[test]
    fn names_and_expressions_are_read() {
        let strings = json!({ "type": "array", "items": { "type": "string" } });
        for (written, meant) in [
            (json!("Bool"), json!({ "type": "boolean" })),
            (json!("uint32"), json!({ "type": "integer", "format": "uint32" })),
            (json!(["int", "integer", null]), json!({ "type": ["integer", "null"] })),
            (json!("str | None"), json!({ "type": ["string", "null"] })),
            (json!(["str", "unknown"]), json!({})),
            (json!("string[]"), strings.clone()),
            (json!("typing.List[str]"), strings.clone()),
            (json!("i64"), json!({ "type": "integer", "format": "int64" })),
            (json!("Optional[List[str]]"), json!({ "anyOf": [strings, { "type": "null" }] })),
            (json!("Dict[str, list[str]]"), json!({ "type": "object", "additionalProperties": strings })),
            (json!(["null", { "minimum": 1 }]), json!({ "anyOf": [{ "type": "null" }, { "minimum": 1 }] })),
        ] {
            assert_eq!(corrected(json!({ "type": written })), meant, "{written}");
        }
    }

    #[test]
    fn an_unknown_name_stays() {
        for written in
            [json!("strnig"), json!("list[Order]"), json!(["string", 7]), json!([]), json!("enum"), json!("")]
        {
            assert_eq!(corrected(json!({ "type": written })), json!({ "type": written }));
        }
    }

    #[test]
    fn null_is_a_type_only_where_it_stands_alone_in_a_branch() {
        let read = |mut schema: Value, parent_keyword| {
            read_null_as_a_type(schema.as_object_mut().unwrap(), parent_keyword);
            schema["type"].take()
        };
        assert_eq!(read(json!({ "type": null, "title": "None" }), "anyOf"), "null");
        assert_eq!(read(json!({ "type": null, "enum": [1] }), "anyOf"), Value::Null);
        assert_eq!(read(json!({ "type": null }), "properties"), Value::Null);
    }
}
