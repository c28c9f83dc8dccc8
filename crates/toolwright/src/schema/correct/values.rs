//! Keywords whose value is unset, quoted, repeated or in another dialect, and keywords in snake case.

use serde_json::{Number, Value};

use crate::schema::keywords::{COUNTS, Keywords, add_part, is_restriction, patterns, remove_repeated};
use crate::schema::pattern::{as_ecma, is_ecma_pattern};
use crate::schema::walk::respell_patterns;

const BOUNDS: [&str; 6] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "divisibleBy"];
const FLAGS: [&str; 8] = [
    "uniqueItems",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "required",
    "nullable",
    "deprecated",
    "readOnly",
    "writeOnly",
];
/// The restrictions of two words that came after draft 7.
const NEWER_RESTRICTIONS: [&str; 7] = [
    "prefixItems",
    "minContains",
    "maxContains",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// Serialisers write null for a field that was never set. Only as a literal does null mean itself.
pub(super) fn remove_unset(schema: &mut Keywords) {
    schema.retain(|keyword, value| !value.is_null() || matches!(keyword.as_str(), "default" | "const"));
}

/// Python's SDKs dump `maxItems` as `max_items`, which to a validator is an unknown keyword.
pub(super) fn has_snake_case(schema: &Keywords) -> bool {
    schema.iter().any(|(keyword, value)| in_camel_case(keyword, value).is_some())
}

pub(super) fn correct_snake_case(schema: &mut Keywords) {
    if !has_snake_case(schema) {
        return;
    }
    let mut respelt = Vec::new();
    schema.retain(|keyword, value| {
        let Some(meant) = in_camel_case(keyword, value) else { return true };
        respelt.push((meant, value.take()));
        false
    });
    for (keyword, value) in respelt {
        add_part(schema, &keyword, value);
    }
}

/// The restriction that a keyword in snake case spells, if it is set.
fn in_camel_case(keyword: &str, value: &Value) -> Option<String> {
    let (first, second) = keyword.split_once('_')?;
    let (initial, rest) = second.split_at_checked(1)?;
    let camel_case = format!("{first}{}{rest}", initial.to_ascii_uppercase());
    let restricts = is_restriction(&camel_case) || NEWER_RESTRICTIONS.contains(&camel_case.as_str());
    (restricts && !value.is_null()).then_some(camel_case)
}

/// Reads numbers and booleans that were written as strings.
pub(super) fn unquote(schema: &mut Keywords) {
    for (keyword, value) in schema {
        let keyword = keyword.as_str();
        let Some(text) = value.as_str().map(str::trim) else { continue };
        let takes_number = BOUNDS.contains(&keyword) || COUNTS.contains(&keyword) || keyword.ends_with("Contains");
        if takes_number && let Ok(number) = text.parse::<Number>() {
            *value = number.into();
        } else if FLAGS.contains(&keyword)
            && let Some(flag) = parse_flag(text)
        {
            *value = flag.into();
        }
    }
}

pub(super) fn parse_flag(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

/// An annotation restricts nothing, so one of the wrong type is no reason to refuse a tool.
pub(super) fn correct_annotations(schema: &mut Keywords) {
    for (keyword, value) in schema {
        match (keyword.as_str(), &*value) {
            // A stray comma in Python makes a tuple of a string.
            ("description" | "title", Value::Array(lines)) if lines.iter().all(Value::is_string) => {
                let lines: Vec<&str> = lines.iter().filter_map(Value::as_str).collect();
                *value = lines.join("\n").into();
            }
            ("description" | "title", Value::Number(number)) => *value = number.to_string().into(),
            ("deprecated", Value::String(_reason)) => *value = true.into(),
            ("examples", Value::Array(_)) => {}
            ("examples", _) => *value = Value::Array(vec![value.take()]),
            _ => {}
        }
    }
}

pub(super) fn has_foreign_pattern(schema: &Keywords) -> bool {
    patterns(schema).any(|pattern| !is_ecma_pattern(pattern))
}

pub(super) fn translate_patterns(schema: &mut Keywords) {
    respell_patterns(schema, as_ecma);
}

pub(super) fn remove_repeats(schema: &mut Keywords) {
    for keyword in ["required", "enum"] {
        if let Some(Value::Array(listed)) = schema.get_mut(keyword) {
            remove_repeated(listed);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(step: fn(&mut Keywords), mut schema: Value) -> Value {
        step(schema.as_object_mut().unwrap());
        schema
    }

    #[test]
    fn null_is_unset_except_as_a_literal() {
        let schema = json!({ "enum": null, "description": null, "default": null, "const": null });
        assert_eq!(after(remove_unset, schema), json!({ "default": null, "const": null }));
    }

    #[test]
    fn only_what_spells_a_number_or_a_flag_is_unquoted() {
        assert_eq!(
            after(unquote, json!({ "minimum": " -1.5", "maximum": "1,000", "uniqueItems": "True", "default": "1" })),
            json!({ "minimum": -1.5, "maximum": "1,000", "uniqueItems": true, "default": "1" })
        );
    }

    #[test]
    fn annotations_get_their_types() {
        assert_eq!(
            after(correct_annotations, json!({ "description": ["a", "b"], "title": 404, "examples": "x" })),
            json!({ "description": "a\nb", "title": "404", "examples": ["x"] })
        );
    }
}
