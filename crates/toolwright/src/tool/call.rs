//! A call as it arrives.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::arguments::{RawArguments, Respelling};

/// A request to run a tool, not yet checked. Its serialised form is for storing it, and is no provider's.
///
/// ```
/// # use toolwright::ToolCall;
/// let call = ToolCall::new("get_weather", r#"{"city": "Oslo"}"#).with_id("call_1");
/// assert_eq!((call.name(), call.id()), ("get_weather", Some("call_1")));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub(crate) id: Option<String>,
    pub(crate) name: String,
    pub(crate) arguments: RawArguments,
    pub(crate) truncated: bool,
    /// Why it is marked as truncated, if a provider's reply did that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) withheld: Option<Withheld>,
    pub(crate) respelling: Option<Box<Respelling>>,
}

/// Why a reply does not vouch for one of its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Withheld {
    /// Some of it may be missing.
    CutOff,
    /// The reply ended in a way that allows no calls.
    Discarded,
    /// It may be a copy of an earlier call.
    Repeated,
    /// It may be an unfinished version of a later call.
    Superseded,
    /// It is a call to a custom tool.
    NotAFunction,
}

impl ToolCall {
    /// A call with its arguments as the model wrote them. Pass the text unparsed: much that is wrong with it can
    /// be seen only there.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::with_arguments(name.into(), RawArguments::Text(arguments.into()))
    }

    /// A call whose arguments are already JSON.
    pub fn from_value(name: impl Into<String>, arguments: Value) -> Self {
        Self::with_arguments(name.into(), RawArguments::Value(arguments))
    }

    #[inline]
    fn with_arguments(name: String, arguments: RawArguments) -> Self {
        Self { id: None, name, arguments, truncated: false, withheld: None, respelling: None }
    }

    /// Sets the id that the model gave the call.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Marks the call as cut off, so that it is refused even if its arguments parse.
    #[must_use]
    pub fn with_truncated(mut self, truncated: bool) -> Self {
        self.truncated = truncated;
        self
    }

    pub(crate) fn withhold(&mut self, reason: Withheld) {
        self.truncated = true;
        self.withheld = Some(reason);
    }

    /// The id that the model gave the call.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments as they came.
    pub fn arguments(&self) -> Cow<'_, str> {
        match &self.arguments {
            RawArguments::Text(text) => Cow::Borrowed(text),
            RawArguments::Value(value) => Cow::Owned(value.to_string()),
        }
    }

    #[inline]
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.arguments {
            RawArguments::Text(text) => Some(text),
            RawArguments::Value(_) => None,
        }
    }

    /// Whether the call will be refused because its reply does not vouch for it. Most often it was cut off.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }
}

impl From<ToolCall> for Cow<'_, ToolCall> {
    #[inline]
    fn from(call: ToolCall) -> Self {
        Self::Owned(call)
    }
}

impl<'a> From<&'a ToolCall> for Cow<'a, ToolCall> {
    #[inline]
    fn from(call: &'a ToolCall) -> Self {
        Self::Borrowed(call)
    }
}
