//! The fast path: checks arguments while serde reads them into the handler's own type.
//!
//! It may only ever say yes. On a failure, a keyword that it does not know or any other doubt it says nothing,
//! and the ordinary path decides.

mod plan;
mod reader;

use std::any::Any;

use serde::de::DeserializeOwned;

pub(crate) use self::plan::Plan;

/// A handler's input, read ahead of the call.
pub(crate) type Input = Box<dyn Any + Send>;

/// Reads text that follows a plan, within a depth limit, into one particular type.
pub(crate) type ReadInput = fn(&str, &Plan, usize) -> Option<Input>;

pub(crate) fn read_input<T: DeserializeOwned + Send + 'static>(text: &str, plan: &Plan, depth: usize) -> Option<Input> {
    Some(Box::new(reader::read::<T>(text, plan, depth)?))
}
