//! The drafts of JSON Schema, and the restrictions that a validator passes over because of the draft.

use serde_json::Value;

use super::keywords::Keywords;
use super::walk::any_subschema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Draft {
    Three,
    Four,
    Six,
    Seven,
    Of2019,
    Of2020,
}

impl Draft {
    /// The draft that a document's `$schema` names, or else the newest.
    pub(super) fn of(document: &Value) -> Self {
        let address = document["$schema"].as_str().unwrap_or_default();
        let marks = [
            ("/draft-03", Self::Three),
            ("/draft-04", Self::Four),
            ("/draft-06", Self::Six),
            ("/draft-07", Self::Seven),
            ("/2019-09", Self::Of2019),
        ];
        marks.into_iter().find(|(mark, _)| address.contains(mark)).map_or(Self::Of2020, |(_, draft)| draft)
    }

    /// Whether a keyword of `schema` restricts values in another draft, and means nothing in this one.
    fn lacks(self, keyword: &str, schema: &Keywords) -> bool {
        match keyword {
            "const" | "contains" | "propertyNames" => self < Self::Six,
            "if" => self < Self::Seven,
            "dependentRequired" | "dependentSchemas" | "minContains" | "maxContains" => self < Self::Of2019,
            "unevaluatedProperties" | "unevaluatedItems" => self < Self::Of2019,
            "prefixItems" | "$dynamicRef" => self < Self::Of2020,
            "$recursiveRef" => self != Self::Of2019,
            "additionalItems" => schema.contains_key("prefixItems"),
            "divisibleBy" | "disallow" | "extends" => true,
            _ => false,
        }
    }
}

/// Whether the document has a restriction from another draft than the one that it declares or defaults to.
pub(super) fn mixes_drafts(document: &Value) -> bool {
    let draft = Draft::of(document);
    any_subschema(document, &mut |schema| schema.keys().any(|keyword| draft.lacks(keyword, schema)))
}

/// Whether the document declares a draft before 2019-09, where keywords beside `$ref` are ignored.
pub(crate) fn is_old_draft(document: &Value) -> bool {
    Draft::of(document) < Draft::Of2019
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_keyword_is_foreign_by_the_declared_draft() {
        let tuple = |address: &str| json!({ "$schema": address, "properties": { "at": { "prefixItems": [{}] } } });
        assert!(mixes_drafts(&tuple("http://json-schema.org/draft-07/schema#")));
        assert!(!mixes_drafts(&tuple("https://json-schema.org/draft/2020-12/schema")));
        assert!(mixes_drafts(&json!({ "items": { "divisibleBy": 2 } })));
        assert!(!mixes_drafts(&json!({ "properties": { "extends": {} }, "default": { "disallow": 1 } })));
    }
}
