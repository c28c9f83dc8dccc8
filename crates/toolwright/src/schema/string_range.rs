//! A private keyword that applies a range to numeric strings too.
//!
//! In JSON Schema, `maximum` says nothing of a string. So where a number may also be given as a string, `"95"` would
//! pass a maximum of 30 and reach a handler that reads it as 95. The keyword is only ever added to the copy of a
//! schema that calls are checked against.

use std::cmp::Ordering;

use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::keywords::{Bound, Keywords};
use super::numeral::{Decimal, Numeral};
use super::places::for_each_place;
use super::types::Types;

/// Beside `minimum` and its kin, it holds numeric strings to them. Its error message is what was expected.
pub(crate) const STRING_RANGE: &str = "x-toolwright-string-range";

/// A copy with [`STRING_RANGE`] beside each range whose value may be a number or a string, if there is such a range.
pub(crate) fn with_string_ranges(schema: &Value) -> Option<Value> {
    let mut pointers = Vec::new();
    for_each_place(schema, |place| {
        let has_range = place.keywords.keys().any(|keyword| Bound::from_keyword(keyword).is_some());
        if has_range && place.types.allows(Types::NUMBER) && place.types.allows(Types::STRING) {
            pointers.push(place.pointer.to_owned());
        }
    });
    if pointers.is_empty() {
        return None;
    }
    let mut extended = schema.clone();
    for pointer in pointers {
        if let Some(Value::Object(keywords)) = extended.pointer_mut(&pointer) {
            keywords.insert(STRING_RANGE.into(), true.into());
        }
    }
    Some(extended)
}

/// Compiles [`STRING_RANGE`] from the keywords beside it.
pub(super) fn compile_string_range<'a>(
    beside: &'a Keywords,
    _: &'a Value,
    _: Location,
) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
    let mut limits = Vec::new();
    for (keyword, value) in beside {
        let Some(bound) = Bound::from_keyword(keyword) else { continue };
        let Some(limit) = value.as_number().and_then(Decimal::from_number) else { continue };
        // In draft 4, the exclusive keywords are flags on the inclusive ones.
        let is_set = |flag: &str| beside.get(flag) == Some(&Value::Bool(true));
        let bound = match bound {
            Bound::Minimum if is_set("exclusiveMinimum") => Bound::ExclusiveMinimum,
            Bound::Maximum if is_set("exclusiveMaximum") => Bound::ExclusiveMaximum,
            other => other,
        };
        limits.push(Limit { bound, limit, phrase: bound.phrase(value) });
    }
    Ok(Box::new(StringRange { limits }))
}

struct StringRange {
    limits: Vec<Limit>,
}

struct Limit {
    bound: Bound,
    limit: Decimal,
    phrase: String,
}

impl StringRange {
    fn first_broken_by(&self, value: &Value) -> Option<&Limit> {
        match Numeral::parse(value.as_str()?)? {
            Numeral::Decimal(number) => self.limits.iter().find(|limit| !limit.allows(&number)),
            Numeral::Incomparable => self.limits.first(),
        }
    }
}

impl Limit {
    fn allows(&self, number: &Decimal) -> bool {
        let order = number.compare(&self.limit);
        // `1e-999` is more than 0, but a handler that reads a float gets 0.
        let stays_apart = || !number.is_fraction_rounding_to(&self.limit);
        match self.bound {
            Bound::Minimum => order != Ordering::Less,
            Bound::Maximum => order != Ordering::Greater,
            Bound::ExclusiveMinimum => order == Ordering::Greater && stays_apart(),
            Bound::ExclusiveMaximum => order == Ordering::Less && stays_apart(),
        }
    }
}

impl<'i> Keyword<'i> for StringRange {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        match self.first_broken_by(value) {
            Some(limit) => Err(ValidationError::custom(&limit.phrase)),
            None => Ok(()),
        }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        self.first_broken_by(value).is_none()
    }
}
