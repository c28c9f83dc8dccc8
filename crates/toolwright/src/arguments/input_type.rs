//! The Rust type that a handler reads its arguments into, with the type itself erased.

use std::any::{Any, TypeId};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::one_pass::{self, RuleTable};
use crate::schema::{DeriveSchema, input_schema_of};

/// A handler's input, read before the handler starts.
pub(crate) type Input = Box<dyn Any + Send>;

/// What the registry needs of one type, as plain functions, so that a spec need not be generic.
#[derive(Clone, Copy)]
pub(crate) struct InputType {
    /// Reads text that follows the rules, within a depth limit. `None` leaves the verdict to the full check.
    pub(super) read_text: fn(&str, &RuleTable, usize) -> Option<Input>,
    read_value: fn(&Value) -> serde_json::Result<Option<Input>>,
    /// Where the tool's schema came from, if it came from this type.
    pub(crate) derive_schema: Option<DeriveSchema>,
}

impl InputType {
    pub(crate) fn of<T: DeserializeOwned + Send + 'static>() -> Self {
        Self { read_text: read_text::<T>, read_value: read_value::<T>, derive_schema: None }
    }

    /// For a tool whose schema is derived from `T`, which may declare more than that schema says.
    pub(crate) fn derived<T: DeserializeOwned + JsonSchema + Send + 'static>() -> Self {
        Self { derive_schema: Some(input_schema_of::<T>), ..Self::of::<T>() }
    }

    /// Reads arguments that have passed the schema. `None` means that the handler takes them as they are.
    pub(crate) fn read(self, arguments: &Value) -> serde_json::Result<Option<Input>> {
        (self.read_value)(arguments)
    }
}

fn read_text<T: DeserializeOwned + Send + 'static>(
    text: &str,
    rule_table: &RuleTable,
    max_depth: usize,
) -> Option<Input> {
    let input: T = one_pass::read(text, rule_table, max_depth)?;
    Some(Box::new(input))
}

fn read_value<T: DeserializeOwned + Send + 'static>(arguments: &Value) -> serde_json::Result<Option<Input>> {
    if TypeId::of::<T>() == TypeId::of::<Value>() {
        return Ok(None);
    }
    let input = T::deserialize(arguments)?;
    Ok(Some(Box::new(input)))
}
