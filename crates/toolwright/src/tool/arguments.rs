use std::borrow::Cow;
use std::fmt;
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ToolError;
use crate::arguments::Input;

/// A call's arguments, checked and mended. Only a registry makes them.
pub struct Arguments<'a>(Form<'a>);

enum Form<'a> {
    /// Valid text and, for the handler, what was read from it. The mutex only makes that `Sync`.
    Text(&'a str, Option<Mutex<Input>>),
    Value(Cow<'a, Value>),
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(crate) fn read_ahead(text: &'a str, input: Input) -> Self {
        Self(Form::Text(text, Some(Mutex::new(input))))
    }

    pub(crate) fn from_value(value: Value) -> Self {
        Self(Form::Value(Cow::Owned(value)))
    }

    /// The handler's share, when these must outlive its run.
    pub(crate) fn lend(&mut self) -> Arguments<'_> {
        Arguments(match &mut self.0 {
            Form::Text(text, input) => Form::Text(text, input.take()),
            Form::Value(value) => Form::Value(Cow::Borrowed(value)),
        })
    }

    pub(crate) fn as_value(&self) -> Cow<'_, Value> {
        match &self.0 {
            // The text has been through serde_json once already.
            Form::Text(text, _) => Cow::Owned(serde_json::from_str(text).unwrap_or_default()),
            Form::Value(value) => Cow::Borrowed(value),
        }
    }

    /// The arguments as a JSON object.
    pub fn to_value(&self) -> Value {
        self.as_value().into_owned()
    }

    /// Reads the arguments into `T`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArguments`](crate::ErrorKind::InvalidArguments) if `T` is stricter than the schema.
    #[inline]
    pub fn parse<T: DeserializeOwned + 'static>(self) -> Result<T, ToolError> {
        let parsed = match self.0 {
            Form::Text(text, input) => match input.and_then(|input| input.into_inner().ok()?.downcast().ok()) {
                Some(input) => return Ok(*input),
                None => serde_json::from_str(text),
            },
            Form::Value(Cow::Owned(value)) => serde_json::from_value(value),
            Form::Value(Cow::Borrowed(value)) => T::deserialize(value),
        };
        parsed.map_err(|error| {
            ToolError::invalid(format!("The arguments do not fit: {}", crate::text::clip(&error.to_string(), 500)))
        })
    }
}

impl fmt::Debug for Arguments<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Arguments({})", self.as_value())
    }
}
