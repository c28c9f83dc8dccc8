//! Null in the place of a value that is left out, for the dialect in which every property is required.

use serde_json::{Value, json};

use crate::schema::{Types, allow_null};

/// The property allows null already, and gives it another meaning than being left out.
pub(super) struct NullHasMeaning;

/// Lets null stand for leaving a rewritten property out.
pub(super) fn let_null_mean_absent(property: &mut Value) -> Result<(), NullHasMeaning> {
    if admits_null(property) {
        return if gives_null_a_meaning(property) { Err(NullHasMeaning) } else { Ok(()) };
    }
    // Nothing may stand beside a reference.
    if property.get("$ref").is_some() {
        *property = json!({ "anyOf": [property.take()] });
    }
    if let Value::Object(property) = property {
        allow_null(property);
    }
    Ok(())
}

fn admits_null(schema: &Value) -> bool {
    let names_null = |schema: &Value| schema.get("type").is_some() && Types::declared_by(schema).allows(Types::NULL);
    names_null(schema) || schema["anyOf"].as_array().is_some_and(|branches| branches.iter().any(names_null))
}

fn gives_null_a_meaning(property: &Value) -> bool {
    let description = property["description"].as_str().unwrap_or_default().to_lowercase();
    let mentions_null = description.split(|c: char| !c.is_alphabetic()).any(|word| word == "null");
    // A default other than null stands in the description by now.
    mentions_null || description.contains("(default: ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn optional(mut property: Value) -> Option<Value> {
        let_null_mean_absent(&mut property).ok().map(|()| property)
    }

    #[test]
    fn null_is_added_to_a_type_an_enum_or_a_reference() {
        assert_eq!(
            optional(json!({ "type": "string", "enum": ["a"] })),
            Some(json!({ "type": ["string", "null"], "enum": ["a", null] }))
        );
        assert_eq!(optional(json!({ "$ref": "#" })), Some(json!({ "anyOf": [{ "$ref": "#" }, { "type": "null" }] })));
    }

    #[test]
    fn null_with_a_meaning_cannot_stand_for_absence() {
        let described = |description: &str| json!({ "type": ["string", "null"], "description": description });
        assert_eq!(optional(described("Null clears it.")), None);
        assert_eq!(optional(described("(default: \"a\")")), None);
        assert_eq!(optional(described("Annulled orders.")), Some(described("Annulled orders.")));
    }
}
