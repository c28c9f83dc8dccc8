//! Arguments that have passed every check.

use std::borrow::Cow;
use std::fmt;
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::ToolError;
use crate::arguments::Input;
use crate::text::clip;

/// A call's arguments, checked and mended. Only a registry makes them.
pub struct Arguments<'a> {
    json: Form<'a>,
    /// What the check read them into, kept for the handler. The mutex only makes it `Sync`.
    input: Option<Mutex<Input>>,
}

enum Form<'a> {
    /// Valid as the model wrote it, and parsed again only if someone asks.
    Text(&'a str),
    Value(Cow<'a, Value>),
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(crate) fn from_text(text: &'a str, input: Input) -> Self {
        Self { json: Form::Text(text), input: Some(Mutex::new(input)) }
    }

    pub(crate) fn from_value(value: Value, input: Option<Input>) -> Self {
        Self { json: Form::Value(Cow::Owned(value)), input: input.map(Mutex::new) }
    }

    /// The handler's share, when hooks will read the arguments again after it.
    #[inline]
    pub(crate) fn lend(&mut self) -> Arguments<'_> {
        let input = self.take_input();
        self.share(input)
    }

    #[inline]
    pub(crate) fn take_input(&mut self) -> Option<Input> {
        self.input.take()?.into_inner().ok()
    }

    /// The same arguments again, with the input that was [taken](Self::take_input) from them if it is still to be had.
    #[inline]
    pub(crate) fn share(&self, input: Option<Input>) -> Arguments<'_> {
        let json = match &self.json {
            Form::Text(text) => Form::Text(text),
            Form::Value(value) => Form::Value(Cow::Borrowed(value)),
        };
        Arguments { json, input: input.map(Mutex::new) }
    }

    /// The handler's share, when nobody will read the arguments again. It saves a copy.
    #[inline]
    pub(crate) fn take(&mut self) -> Self {
        Self { json: std::mem::replace(&mut self.json, Form::Text("{}")), input: self.input.take() }
    }

    pub(crate) fn as_value(&self) -> Cow<'_, Value> {
        match &self.json {
            // The text has been through serde_json once already.
            Form::Text(text) => Cow::Owned(serde_json::from_str(text).unwrap_or_default()),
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
        if let Some(Ok(input)) = self.input.map(Mutex::into_inner)
            && let Ok(input) = input.downcast::<T>()
        {
            return Ok(*input);
        }
        let parsed = match self.json {
            Form::Text(text) => serde_json::from_str(text),
            Form::Value(Cow::Owned(value)) => serde_json::from_value(value),
            Form::Value(Cow::Borrowed(value)) => T::deserialize(value),
        };
        parsed.map_err(|error| ToolError::invalid(Self::misfit(&error)))
    }

    /// What the model is told when a Rust type refuses arguments that the schema allows.
    pub(crate) fn misfit(error: &serde_json::Error) -> String {
        format!("The arguments do not fit: {}", clip(&error.to_string(), 500))
    }
}

impl fmt::Debug for Arguments<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Arguments({})", self.as_value())
    }
}

/// The part of some arguments that a caller gives, and may know of.
pub(crate) fn without_bound(mut arguments: Value, bound: &[String]) -> Value {
    if let Value::Object(members) = &mut arguments {
        members.retain(|name, _| !bound.contains(name));
    }
    arguments
}
