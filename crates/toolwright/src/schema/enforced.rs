//! The schema that a tool's calls are held to, and warnings about the parts of it that can never apply.

use std::borrow::Cow;

use serde_json::Value;

use super::correct::as_meant;
use super::declared::{DeriveSchema, with_dropped_constraints};
use super::draft::is_old_draft;
use super::keywords::is_restriction;
use super::places::{Place, for_each_place};
use super::types::Types;
use crate::text::{clip, clip_name, printable};

/// An input schema with all that its Rust type declares.
///
/// `derive` is where `exported` came from, if it came from a type. The result is for the checker, and is never shown.
pub(crate) fn complete_schema(exported: &Value, derive: Option<DeriveSchema>) -> Cow<'_, Value> {
    let declared = match derive {
        Some(derive) => with_dropped_constraints(exported, derive),
        None => Cow::Borrowed(exported),
    };
    as_meant(declared)
}

/// The [`complete_schema`] of `tool`. It logs each constraint that can never apply.
pub(crate) fn enforced_schema<'a>(tool: &str, exported: &'a Value, derive: Option<DeriveSchema>) -> Cow<'a, Value> {
    let enforced = complete_schema(exported, derive);
    let ignores_siblings = is_old_draft(&enforced);
    for_each_place(&enforced, |place| {
        let warn = |keyword: &str, reason: &str| {
            tracing::warn!(
                tool = &*clip_name(tool),
                place = &*printable(&clip(place.pointer, 512)),
                keyword = &*printable(&clip_name(keyword)),
                "a constraint in the input schema can never apply, because {reason}",
            );
        };
        let is_beside_reference = ignores_siblings && place.keywords.contains_key("$ref");
        for keyword in place.keywords.keys() {
            if can_never_apply(keyword, place) {
                let types: Vec<&str> = place.types.phrases().collect();
                warn(keyword, &format!("the value there is {}", types.join(" or ")));
            } else if is_beside_reference && is_restriction(keyword) && keyword != "type" {
                warn(keyword, "the declared draft ignores what stands beside `$ref`");
            }
        }
    });
    enforced
}

fn can_never_apply(keyword: &str, place: &Place<'_>) -> bool {
    // A `length` is written for both strings and arrays where the type is not plain. The two are one constraint.
    let is_paired_with = |other: &str| place.keywords.get(other) == place.keywords.get(keyword);
    let constrained = match keyword {
        "minLength" if is_paired_with("minItems") => Types::STRING | Types::ARRAY,
        "maxLength" if is_paired_with("maxItems") => Types::STRING | Types::ARRAY,
        "minItems" if is_paired_with("minLength") => return false,
        "maxItems" if is_paired_with("maxLength") => return false,

        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => Types::NUMBER,
        "minLength" | "maxLength" | "pattern" => Types::STRING,
        "minItems" | "maxItems" | "uniqueItems" | "items" => Types::ARRAY,
        "minProperties" | "maxProperties" => Types::OBJECT,
        _ => return false,
    };
    // Where no value is valid at all, no one keyword is to blame.
    place.types != Types::NONE && !place.types.allows(constrained)
}
