//! Identifiers in their 2020-12 spelling, and references that still find their targets after every correction.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::schema::draft::Draft;
use crate::schema::keywords::{Keywords, add_part};
use crate::schema::walk::{NAMED_SUBSCHEMAS, SUBSCHEMAS, any_subschema, for_each_reference, resolve, subschemas};

const ADDRESS_OF_2020_12: &str = "https://json-schema.org/draft/2020-12/schema";
/// The name that 2019-09's nameless anchors get.
const RECURSIVE_ANCHOR: &str = "recursive";

/// What must be known of a whole document to correct any one of its identifiers.
pub(super) struct References {
    draft: Draft,
    /// Every reference, without its fragment.
    addresses: HashSet<String>,
    /// Not where one schema has both keywords, since their names could clash.
    renames_definitions: bool,
    /// With fewer than two anchors, a recursive reference always has the same target.
    has_dynamic_recursion: bool,
}

impl References {
    pub(super) fn survey(document: &mut Value, draft: Draft) -> Self {
        let mut addresses = HashSet::new();
        for_each_reference(document, &mut |reference| {
            addresses.insert(split_fragment(reference).0.to_owned());
        });
        let has = |schema: &Keywords, keyword| schema.get(keyword).is_some_and(Value::is_object);
        let has_both = any_subschema(document, &mut |schema| has(schema, "definitions") && has(schema, "$defs"));
        let mut anchors = 0;
        let has_dynamic_recursion = any_subschema(document, &mut |schema| {
            anchors += usize::from(schema.get("$recursiveAnchor") == Some(&Value::Bool(true)));
            anchors > 1
        });
        Self { draft, addresses, renames_definitions: !has_both, has_dynamic_recursion }
    }

    /// Corrects the keywords of one schema that name it, its dialect or its definitions.
    pub(super) fn correct_identifiers(&self, schema: &mut Keywords) {
        if schema.get("$schema").is_some_and(|address| address != ADDRESS_OF_2020_12) {
            schema.remove("$schema");
        }
        if self.renames_definitions
            && schema.get("definitions").is_some_and(Value::is_object)
            && let Some(definitions) = schema.remove("definitions")
        {
            schema.insert("$defs".into(), definitions);
        }
        self.correct_old_id(schema);
        correct_id(schema);
        self.correct_recursion(schema);
    }

    /// After draft 4, `id` is mostly a label. As an `$id` it would change what the references below it point into.
    fn correct_old_id(&self, schema: &mut Keywords) {
        let Some(Value::String(id)) = schema.get("id").cloned() else { return };
        schema.remove("id");
        let (address, _) = split_fragment(&id);
        if self.draft <= Draft::Four || address.is_empty() || self.addresses.contains(address) {
            schema.entry("$id").or_insert(id.into());
        }
    }

    fn correct_recursion(&self, schema: &mut Keywords) {
        if schema.remove("$recursiveAnchor") == Some(Value::Bool(true)) && self.has_dynamic_recursion {
            schema.insert("$dynamicAnchor".into(), RECURSIVE_ANCHOR.into());
        }
        let Some(reference) = schema.remove("$recursiveRef") else { return };
        if self.has_dynamic_recursion {
            add_part(schema, "$dynamicRef", format!("#{RECURSIVE_ANCHOR}").into());
        } else {
            add_part(schema, "$ref", reference);
        }
    }

    /// Points each reference of a corrected document to where its target is now.
    pub(super) fn redirect(&self, document: &mut Value) {
        if self.addresses.is_empty() {
            return;
        }
        let mut local = HashSet::new();
        for_each_reference(document, &mut |reference| {
            let (address, fragment) = split_fragment(reference);
            // The meta-schemas are not ours to correct.
            if fragment.starts_with('/') && !address.contains("json-schema.org/") {
                *reference = format!("{address}#{}", self.moved_pointer(fragment));
            }
            if reference.starts_with("#/") {
                local.insert(reference.clone());
            }
        });
        local.retain(|reference| resolve(document, reference).is_none());
        if !local.is_empty() {
            redirect_dangling(document, &local);
        }
    }

    /// Renames the steps of a JSON pointer that are keywords, as the corrections rename them.
    fn moved_pointer(&self, pointer: &str) -> String {
        let mut steps: Vec<&str> = pointer.split('/').collect();
        let mut at = 1;
        while let Some(&step) = steps.get(at) {
            let has_index = steps.get(at + 1).is_some_and(|next| next.parse::<usize>().is_ok());
            steps[at] = match step {
                "definitions" if self.renames_definitions => "$defs",
                "dependencies" => "dependentSchemas",
                "items" if has_index => "prefixItems",
                "additionalItems" => "items",
                other => other,
            };
            if NAMED_SUBSCHEMAS.contains(&step) {
                at += 2;
            } else if SUBSCHEMAS.contains(&step) {
                at += 1 + usize::from(has_index);
            } else {
                // Nothing under an unknown keyword is corrected.
                break;
            }
        }
        steps.join("/")
    }
}

fn split_fragment(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

/// An `$id` no longer has a fragment. One that was a name is an `$anchor`, and a pointer only said where it stood.
fn correct_id(schema: &mut Keywords) {
    let Some(Value::String(id)) = schema.get("$id").cloned() else { return };
    let (address, fragment) = split_fragment(&id);
    if address.is_empty() || address.contains(char::is_whitespace) {
        schema.remove("$id");
    } else if !fragment.is_empty() {
        schema.insert("$id".into(), address.into());
    }
    let is_name = fragment.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && fragment.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    if is_name {
        schema.entry("$anchor").or_insert(fragment.into());
    }
}

/// A schema that was pasted into another still refers to its definitions as if it were the root.
///
/// Such a reference is pointed to the definition of that name, if all that have the name are equal.
fn redirect_dangling(document: &mut Value, dangling: &HashSet<String>) {
    // Below an `$id`, a pointer starts from there and may be right as it is.
    let root = document.as_object().map(std::ptr::from_ref);
    if any_subschema(document, &mut |schema| schema.contains_key("$id") && Some(std::ptr::from_ref(schema)) != root) {
        return;
    }
    let mut definitions = HashMap::new();
    collect_definitions(document, "#", &mut definitions);

    let mut targets = HashMap::new();
    for reference in dangling {
        let containers = ["#/$defs/", "#/definitions/", "#/components/schemas/"];
        let name = containers.iter().find_map(|container| reference.strip_prefix(container));
        let Some(candidates) = name.and_then(|name| definitions.get(name)) else { continue };
        let Some(first) = candidates.iter().min_by_key(|candidate| &candidate.reference) else { continue };
        if candidates.iter().all(|candidate| candidate.schema == first.schema) {
            targets.insert(reference, first.reference.clone());
        }
    }
    for_each_reference(document, &mut |reference| {
        if let Some(target) = targets.get(reference) {
            reference.clone_from(target);
        }
    });
}

struct Definition<'a> {
    reference: String,
    schema: &'a Value,
}

fn collect_definitions<'a>(schema: &'a Value, reference: &str, by_name: &mut HashMap<String, Vec<Definition<'a>>>) {
    let Value::Object(keywords) = schema else { return };
    for subschema in subschemas(keywords) {
        let reference = format!("{reference}{}", subschema.pointer());
        collect_definitions(subschema.schema, &reference, by_name);
        if matches!(subschema.keyword, "$defs" | "definitions") {
            let name = reference.rsplit('/').next().unwrap_or_default().to_owned();
            by_name.entry(name).or_default().push(Definition { reference, schema: subschema.schema });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn identifiers(mut schema: Value) -> Value {
        let draft = Draft::of(&schema);
        References::survey(&mut schema, draft).correct_identifiers(schema.as_object_mut().unwrap());
        schema
    }

    #[test]
    fn only_the_keywords_of_a_pointer_move() {
        let references = References::survey(&mut json!({}), Draft::Seven);
        for (old, new) in [
            ("/definitions/definitions/items/0/additionalItems", "/$defs/definitions/prefixItems/0/items"),
            ("/properties/items/anyOf/0/dependencies/a", "/properties/items/anyOf/0/dependentSchemas/a"),
            ("/components/definitions", "/components/definitions"),
        ] {
            assert_eq!(references.moved_pointer(old), new);
        }
    }

    #[test]
    fn an_id_is_kept_where_it_identifies() {
        let draft_4 = "http://json-schema.org/draft-04/schema#";
        assert_eq!(identifiers(json!({ "$schema": draft_4, "id": "a.json" })), json!({ "$id": "a.json" }));
        assert_eq!(identifiers(json!({ "id": "User" })), json!({}));
        assert_eq!(identifiers(json!({ "id": "User", "$ref": "User#x" }))["$id"], "User");
        assert_eq!(identifiers(json!({ "id": "#user" })), json!({ "$anchor": "user" }));
        assert_eq!(identifiers(json!({ "$id": "#/properties/user" })), json!({}));
    }

    #[test]
    fn a_dangling_reference_finds_the_one_definition_of_its_name() {
        let redirected = |other: Value| {
            let pasted = json!({ "$defs": { "Id": { "type": "string" } }, "$ref": "#/$defs/Id" });
            let mut document = json!({ "properties": { "a": pasted, "b": { "$defs": { "Id": other } } } });
            References::survey(&mut document, Draft::Of2020).redirect(&mut document);
            document["properties"]["a"]["$ref"].take()
        };
        assert_eq!(redirected(json!({ "type": "string" })), "#/properties/a/$defs/Id");
        assert_eq!(redirected(json!({ "type": "integer" })), "#/$defs/Id");
    }
}
