//! Writes a type's `#[serde(alias)]` names into the schema that the checker gets.
//!
//! A model is told only the real names. The checker turns an alias into its real name before anything else looks at the
//! arguments, so that no constraint, validator or hook can be passed by another spelling.

use super::walk::pointer_step;
use schemars::Schema;
use serde_json::Value;

use super::declared::is_deriving_for_checker;
use super::keywords::{Keywords, choices};

/// In the schema of a property: a list of the other keys that it may be given under.
pub(crate) const KEY_ALIASES: &str = "x-toolwright-key-aliases";
/// Beside `enum` or `const`: an object from each alias to the value that it stands for.
pub(crate) const VALUE_ALIASES: &str = "x-toolwright-value-aliases";

pub(crate) fn keep_field_aliases(field: &mut Schema, aliases: &[&str]) {
    if is_deriving_for_checker() {
        field.insert(KEY_ALIASES.into(), aliases.into());
    }
}

/// `schema` is the whole enum's, and `tag` is the key that holds a variant's name, if it has one.
pub(crate) fn keep_variant_aliases(schema: &mut Schema, tag: Option<&str>, name: &str, aliases: &[&str]) {
    if !is_deriving_for_checker() {
        return;
    }
    let property = |key: &str| format!("/properties/{}", pointer_step(key));
    // Without a tag, a variant is its name as a string, or an object with its name as the key.
    let place_of_name = tag.map_or_else(String::new, property);
    if let Some(place) = schema.pointer_mut(&place_of_name) {
        add_value_aliases(place, name, aliases);
    }
    if tag.is_none()
        && let Some(Ok(contents)) = schema.pointer_mut(&property(name)).map(<&mut Schema>::try_from)
    {
        keep_field_aliases(contents, aliases);
    }
    for union in ["oneOf", "anyOf"] {
        let variants = schema.get_mut(union).and_then(Value::as_array_mut).into_iter().flatten();
        for variant in variants.filter_map(|variant| <&mut Schema>::try_from(variant).ok()) {
            keep_variant_aliases(variant, tag, name, aliases);
        }
    }
}

fn add_value_aliases(schema: &mut Value, name: &str, aliases: &[&str]) {
    if choices(schema).is_some_and(|listed| listed.iter().any(|choice| choice == name))
        && let Value::Object(keywords) = schema
        && let Value::Object(known) = keywords.entry(VALUE_ALIASES).or_insert_with(|| Keywords::new().into())
    {
        known.extend(aliases.iter().map(|alias| ((*alias).to_owned(), name.into())));
    }
}
