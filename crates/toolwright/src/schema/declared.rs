//! Recovers the constraints that a type declares and schemars leaves out.
//!
//! schemars writes a field's `range`, `length` or `regex` only if the field's schema has a fitting `type` keyword.
//! On an untagged enum, or on a type that the constraint does not suit, it drops it without a word.
//!
//! So `derive(Schema)` also passes each constraint to [`keep_constraint`], as a schemars transform. Ordinarily that
//! does nothing, because a paused call is bound to a digest of the exported schema, which must not change. At
//! registration the schema is derived once more with the transforms switched on, for the checker alone.

use std::borrow::Cow;
use std::cell::Cell;

use schemars::Schema;
use serde_json::Value;

use super::correct::standardise;
use super::keywords::Keywords;

thread_local! {
    /// The switch. A transform gets nothing but its schema, so there is no other way to tell it.
    static KEEPS_CONSTRAINTS: Cell<bool> = const { Cell::new(false) };
}

/// Derives the input schema of a type.
pub(crate) type DeriveSchema = fn() -> Value;

pub(super) fn is_deriving_for_checker() -> bool {
    KEEPS_CONSTRAINTS.get()
}

/// Writes a constraint into a field's schema if schemars has dropped it, and if constraints are being kept.
///
/// `item_depth` counts the `inner(…)` around the constraint. `minLength` and `maxLength` stand for any `length`.
pub(crate) fn keep_constraint(field: &mut Schema, item_depth: usize, keyword: &str, value: &Value) {
    // An infinite limit has become null, and limits nothing.
    if !is_deriving_for_checker() || value.is_null() {
        return;
    }
    let mut schema = field;
    for _ in 0..item_depth {
        let items = schema.ensure_object().entry("items").or_insert(Value::Bool(true));
        let Ok(items) = <&mut Schema>::try_from(items) else { return };
        schema = items;
    }

    let (fitting_types, keywords): (&[&str], &[&str]) = match keyword {
        "minLength" => (&["string", "array"], &["minLength", "minItems"]),
        "maxLength" => (&["string", "array"], &["maxLength", "maxItems"]),
        "pattern" => (&["string"], &["pattern"]),
        _ => (&["number", "integer"], &[keyword]),
    };
    let was_written = fitting_types.iter().any(|name| names_type(schema, name));
    if !was_written {
        for &keyword in keywords {
            schema.insert(keyword.into(), value.clone());
        }
    }
}

fn names_type(schema: &Schema, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(names)) => names.iter().any(|listed| listed == name),
        Some(only) => only == name,
        None => false,
    }
}

/// A tool's `current` schema, with the constraints that were dropped when it was derived.
pub(super) fn with_dropped_constraints(current: &Value, derive: DeriveSchema) -> Cow<'_, Value> {
    let mut complete = derive_keeping_constraints(derive);
    if complete != *current {
        standardise(&mut complete);
    }
    if complete == *current {
        return Cow::Borrowed(current);
    }
    let mut exported = derive();
    standardise(&mut exported);
    let mut restored = current.clone();
    restore(&mut restored, &exported, &complete);
    Cow::Owned(restored)
}

fn derive_keeping_constraints(derive: DeriveSchema) -> Value {
    /// Puts the switch back, even if a type's own `JsonSchema` panics.
    struct Reset(bool);

    impl Drop for Reset {
        fn drop(&mut self) {
            KEEPS_CONSTRAINTS.set(self.0);
        }
    }

    let _reset = Reset(KEEPS_CONSTRAINTS.replace(true));
    derive()
}

/// Replaces each part of `current` that is still as it was `exported` by its `complete` form.
///
/// A spec's schema can be edited after it is derived. A part that was rewritten by hand means what it says.
fn restore(current: &mut Value, exported: &Value, complete: &Value) {
    if exported == complete {
        return;
    }
    if is_same_but_for_description(current, exported) {
        *current = complete.clone();
        return;
    }
    match current {
        Value::Object(members) => {
            for (key, member) in members {
                restore(member, &exported[key], &complete[key]);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                restore(item, &exported[index], &complete[index]);
            }
        }
        _ => {}
    }
}

fn is_same_but_for_description(left: &Value, right: &Value) -> bool {
    let (Value::Object(left), Value::Object(right)) = (left, right) else { return left == right };
    // A property that happens to be named "description" has a schema, and never a string.
    let is_description = |key: &str, value: &Value| key == "description" && value.is_string();
    let is_within = |part: &Keywords, whole: &Keywords| {
        part.iter().all(|(key, value)| is_description(key, value) || whole.get(key) == Some(value))
    };
    is_within(left, right) && is_within(right, left)
}
