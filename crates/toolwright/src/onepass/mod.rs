//! The fast path: checks arguments while serde reads them into the handler's own type.
//!
//! It may only ever say yes. On a failure, a keyword that it does not know or any other doubt it says nothing,
//! and the ordinary path decides.

mod plan;
mod reader;

use std::any::Any;

use serde::de::DeserializeOwned;

pub(crate) use self::plan::Plan;

/// serde_json takes an object with such a key for a wrapper, and reads the text under it as JSON in its place.
/// That text has been through no check, so both paths refuse the key.
#[inline]
pub(crate) fn is_reserved_key(key: &str) -> bool {
    key.starts_with("$serde_json::private::")
}

/// A handler's input, read ahead of the call.
pub(crate) type Input = Box<dyn Any + Send>;

/// Reads text that follows a plan, within a depth limit, into one particular type.
pub(crate) type ReadInput = fn(&str, &Plan, usize) -> Option<Input>;

pub(crate) fn read_input<T: DeserializeOwned + Send + 'static>(text: &str, plan: &Plan, depth: usize) -> Option<Input> {
    Some(Box::new(reader::read::<T>(text, plan, depth)?))
}
