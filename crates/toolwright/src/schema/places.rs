//! Visits every subschema of a document, with the types that its value can have.

use std::collections::HashMap;

use serde_json::Value;

use super::keywords::{COMBINATORS, Keywords, choices};
use super::types::Types;
use super::walk::{MAX_DEPTH, deeper_than, resolve, subschemas};

/// Besides [`COMBINATORS`], the keywords whose subschema is about the same value as its parent.
const CONDITIONS: [&str; 4] = ["not", "if", "then", "else"];

pub(super) struct Place<'a> {
    /// A JSON pointer into the document.
    pub(super) pointer: &'a str,
    pub(super) keywords: &'a Keywords,
    /// The types that a valid value may have. It may hold too many, where the schema is not understood.
    pub(super) types: Types,
}

/// Visits nothing in a document that is too deep to compile.
pub(super) fn for_each_place(document: &Value, mut visit: impl FnMut(&Place<'_>)) {
    if !deeper_than(document, MAX_DEPTH) {
        let mut walker = Walker { document, pointer: String::new(), known_types: HashMap::new() };
        walker.walk(document, Types::ANY, &mut visit);
    }
}

struct Walker<'a> {
    document: &'a Value,
    pointer: String,
    known_types: HashMap<*const Value, Types>,
}

impl Walker<'_> {
    /// `outer_types` is what the enclosing schemas allow of the same value.
    fn walk(&mut self, schema: &Value, outer_types: Types, visit: &mut impl FnMut(&Place<'_>)) {
        let Value::Object(keywords) = schema else { return };
        let types = outer_types & self.possible_types(schema, 0);
        visit(&Place { pointer: &self.pointer, keywords, types });

        let own_length = self.pointer.len();
        for subschema in subschemas(keywords) {
            let outer_types = match subschema.keyword {
                keyword if COMBINATORS.contains(&keyword) || CONDITIONS.contains(&keyword) => types,
                "propertyNames" => Types::STRING,
                _ => Types::ANY,
            };
            self.pointer.push_str(&subschema.pointer());
            self.walk(subschema.schema, outer_types, visit);
            self.pointer.truncate(own_length);
        }
    }

    /// The types that a schema allows by its own keywords, its reference, its parts and its unions.
    fn possible_types(&mut self, schema: &Value, depth: usize) -> Types {
        if let Some(&types) = self.known_types.get(&std::ptr::from_ref(schema)) {
            return types;
        }
        let mut types = Types::declared_by(schema) & choices(schema).map_or(Types::ANY, Types::of_all);
        // A cycle of references finds this, and ends there.
        self.known_types.insert(schema, types);
        if depth == MAX_DEPTH {
            return types;
        }

        let target = schema["$ref"].as_str().and_then(|reference| resolve(self.document, reference));
        for part in schema["allOf"].as_array().into_iter().flatten().chain(target) {
            types = types & self.possible_types(part, depth + 1);
        }
        for union in ["anyOf", "oneOf"] {
            let Some(branches) = schema[union].as_array() else { continue };
            let mut of_any = Types::NONE;
            for branch in branches {
                of_any = of_any | self.possible_types(branch, depth + 1);
            }
            types = types & of_any;
        }
        self.known_types.insert(schema, types);
        types
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn types_come_from_references_unions_and_enclosing_schemas() {
        let document = json!({
            "$defs": { "id": { "anyOf": [{ "type": "integer" }, { "enum": ["all"] }] } },
            "properties": {
                "a/b": { "$ref": "#/$defs/id" },
                "name": { "type": "string", "allOf": [{}] },
                "loop": { "$ref": "#/properties/loop" },
            },
        });
        let mut types = HashMap::new();
        for_each_place(&document, |place| {
            types.insert(place.pointer.to_owned(), place.types);
        });
        assert_eq!(types["/properties/a~1b"], Types::INTEGER | Types::STRING);
        assert_eq!(types["/properties/name/allOf/0"], Types::STRING);
        assert_eq!(types["/properties/loop"], Types::ANY);
    }
}
