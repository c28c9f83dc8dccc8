use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ErrorKind, Json, Part, ToolError};
use crate::arguments::Mend;

/// What a call gave: some [`Part`]s, or a failure that the model can act on.
///
/// ```
/// use toolwright::prelude::*;
///
/// assert_eq!(ToolResult::json(&[1, 2])?.into_value()?, json!([1, 2]));
/// assert_eq!(ToolResult::success("[1,2]").into_value()?, json!("[1,2]"));
/// assert_eq!(ToolResult::error("no such item").error_kind(), Some(ErrorKind::Failed));
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[must_use = "a result may be an error"]
pub struct ToolResult {
    parts: Parts,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    details: Option<Box<Details>>,
}

/// Spares the usual result, which has one part, an allocation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Parts {
    One([Part; 1]),
    Many(Vec<Part>),
}

impl Default for Parts {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ToolError>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mends: Vec<Mend>,
    /// An MCP server's structured content, which says again what the parts say.
    #[serde(skip_serializing_if = "Option::is_none")]
    structured: Option<Json>,
    /// The result came from an MCP server, whose text is often JSON.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    imported: bool,
}

impl ToolResult {
    /// A result that is text.
    #[inline]
    pub fn success(text: impl Into<String>) -> Self {
        Part::Text(text.into()).into()
    }

    /// A result that is JSON.
    ///
    /// # Errors
    ///
    /// If the value has no JSON form.
    #[inline]
    pub fn json<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        Ok(Part::Json(Json::new(value)?).into())
    }

    /// A failure of kind [`ErrorKind::Failed`], whose message the model always sees.
    pub fn error(message: impl Into<String>) -> Self {
        ToolError::failed(message).into()
    }

    /// Adds a part.
    pub fn with_part(mut self, part: Part) -> Self {
        let mut parts = self.take_parts();
        parts.push(part);
        self.parts = Parts::Many(parts);
        self
    }

    /// Adds a note for the host. It is not sent to the model.
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.details_mut().metadata.insert(key.into(), value.into());
        self
    }

    /// The parts. A failure's message is not among them.
    #[inline]
    pub fn parts(&self) -> &[Part] {
        match &self.parts {
            Parts::One(part) => part,
            Parts::Many(parts) => parts,
        }
    }

    /// The whole result as text: a failure's message, then each part on a new line. A JSON string is unquoted.
    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        match (self.as_error(), self.parts()) {
            (None, [part]) => part.text(),
            (Some(error), []) => error.message().into(),
            (error, parts) => {
                let message = error.map(|error| Cow::from(error.message()));
                message.into_iter().chain(parts.iter().map(Part::text)).collect::<Vec<_>>().join("\n").into()
            }
        }
    }

    /// The result as JSON: an MCP server's structured content, else its one part, else an array of its parts.
    /// Text becomes a JSON string and is never parsed.
    ///
    /// # Errors
    ///
    /// If the result is a failure.
    pub fn into_value(mut self) -> Result<Value, ToolError> {
        let mut parts = self.take_parts();
        let value = match self.details.map(|details| (details.error, details.structured)) {
            Some((Some(error), _)) => return Err(error),
            Some((_, Some(structured))) => structured.to_value(),
            _ if parts.len() > 1 => parts.into_iter().map(Part::into_value).collect(),
            _ => parts.pop().map_or(Ok(Value::Null), Part::into_value),
        };
        value.map_err(|error| ToolError::failed(format!("The result cannot be read as JSON: {error}")))
    }

    /// Whether the call failed.
    #[inline]
    pub fn is_error(&self) -> bool {
        self.as_error().is_some()
    }

    /// The failure, with its problems and its chain of causes.
    #[inline]
    pub fn as_error(&self) -> Option<&ToolError> {
        self.details.as_ref()?.error.as_ref()
    }

    /// Why the call failed.
    pub fn error_kind(&self) -> Option<ErrorKind> {
        self.as_error().map(ToolError::kind)
    }

    /// The id under which a journal holds the call.
    pub fn pending_id(&self) -> Option<&str> {
        self.as_error()?.pending_id()
    }

    /// A note for the host.
    pub fn metadata(&self, key: &str) -> Option<&Value> {
        self.details.as_ref()?.metadata.get(key)
    }

    /// The slips that were put right in the call's arguments.
    pub fn mends(&self) -> &[Mend] {
        self.details.as_ref().map_or(&[], |details| &details.mends)
    }

    fn take_parts(&mut self) -> Vec<Part> {
        match std::mem::take(&mut self.parts) {
            Parts::One(part) => part.into(),
            Parts::Many(parts) => parts,
        }
    }

    fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn error_mut(&mut self) -> Option<&mut ToolError> {
        self.details.as_mut()?.error.as_mut()
    }

    #[inline]
    pub(crate) fn add_mends(&mut self, mends: Vec<Mend>) {
        if !mends.is_empty() {
            self.details_mut().mends.splice(..0, mends);
        }
    }

    pub(crate) fn imported(mut self, structured: Option<Json>) -> Self {
        let details = self.details_mut();
        (details.imported, details.structured) = (true, structured);
        self
    }

    pub(crate) fn is_imported(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.imported)
    }

    pub(crate) fn structured(&self) -> Option<&Json> {
        self.details.as_ref()?.structured.as_ref()
    }
}

impl From<Part> for ToolResult {
    #[inline]
    fn from(part: Part) -> Self {
        Self { parts: Parts::One([part]), details: None }
    }
}

impl From<ToolError> for ToolResult {
    fn from(error: ToolError) -> Self {
        Self { parts: Parts::default(), details: Some(Box::new(Details { error: Some(error), ..Details::default() })) }
    }
}

/// A handler that builds its own result promises nothing about its shape.
impl schemars::JsonSchema for ToolResult {
    fn schema_name() -> Cow<'static, str> {
        "ToolResult".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        true.into()
    }
}
