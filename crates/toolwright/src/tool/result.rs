//! What a call gave.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use super::error::{ErrorKind, ToolError};
use super::json_text::map_value_text;
use super::part::{Json, Part};
use crate::arguments::Mend;
use crate::context::Effect;
use crate::text::cut_for_model;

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
#[derive(Clone, Debug, Default)]
#[must_use = "a result may be an error"]
pub struct ToolResult {
    parts: Parts,
    details: Option<Box<ResultDetails>>,
}

/// What a reader of a link needs to decide whether to follow it.
const LINK_DETAILS: [&str; 4] = ["name", "title", "description", "size"];

/// Spares the usual result, which has one part, an allocation.
#[derive(Clone, Debug)]
enum Parts {
    One([Part; 1]),
    Many(Vec<Part>),
}

impl Default for Parts {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

/// What the usual result does not have.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResultDetails {
    pub(crate) error: Option<ToolError>,
    pub(crate) metadata: Map<String, Value>,
    pub(crate) mends: Vec<Mend>,
    /// What the parts say, again as one JSON value.
    pub(crate) structured: Option<Json>,
    /// The result comes from a source that sends its JSON as text.
    pub(crate) text_may_be_json: bool,
    /// The `_meta` that an MCP server gave the result. Unlike `metadata`, it is passed on to MCP clients.
    pub(crate) meta: Option<Json>,
    /// By the position of each part, an object with what else an MCP server said of it, such as a link's name.
    pub(crate) part_extras: Vec<Option<Json>>,
    /// The effect of a result that is no error, unless it is [`Effect::Finished`]. An error carries its own.
    pub(crate) effect: Option<Effect>,
    /// What the model must be told about the call itself. It follows the result's text, and is no part of its value.
    pub(crate) notice: Option<String>,
    /// The limit on the text, if the result came through `call_tool` from a tool that has its own.
    pub(crate) max_bytes: Option<usize>,
    /// What a model is shown in place of a text that is over its limit. It names a handle in memory, so it is not stored.
    pub(crate) preview: Option<String>,
    /// The handler succeeded, and a hook or a middleware has put this failure in the place of its result.
    pub(crate) hides_success: bool,
}

impl ResultDetails {
    /// The extras of the part at this position, or null.
    pub(crate) fn extras_of(&self, position: usize) -> Value {
        match self.part_extras.get(position) {
            Some(Some(extras)) => extras.to_value().unwrap_or_default(),
            _ => Value::Null,
        }
    }

    /// All the JSON that is sent on beside the parts.
    fn json_beside_parts(&self) -> impl Iterator<Item = &Json> {
        self.structured.iter().chain(&self.meta).chain(self.part_extras.iter().flatten())
    }

    fn json_beside_parts_mut(&mut self) -> impl Iterator<Item = &mut Json> {
        self.structured.iter_mut().chain(&mut self.meta).chain(self.part_extras.iter_mut().flatten())
    }

    fn value_of(&self, position: usize, part: Part) -> serde_json::Result<Value> {
        let is_resource = matches!(part, Part::Resource(_));
        let mut value = part.into_value()?;
        if is_resource {
            let extras = self.extras_of(position);
            for key in LINK_DETAILS {
                if let Some(detail) = extras.get(key) {
                    value[key] = detail.clone();
                }
            }
        }
        Ok(value)
    }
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
    ///
    /// If an approval changed the call's arguments, a last line says so.
    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        self.with_notice(self.text_without_notice())
    }

    /// The text if it is within a limit, and otherwise its preview or its start. The notice is never cut off.
    pub(crate) fn text_within(&self, max_bytes: usize) -> String {
        let text = self.text_without_notice();
        let fitted = match self.preview() {
            Some(preview) if text.len() > max_bytes => preview.into(),
            _ => cut_for_model(&text, max_bytes),
        };
        self.with_notice(fitted).into_owned()
    }

    #[inline]
    fn with_notice<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        match self.notice() {
            Some(notice) => [&*text, notice].join("\n").into(),
            None => text,
        }
    }

    #[inline]
    pub(crate) fn text_without_notice(&self) -> Cow<'_, str> {
        match (self.as_error(), self.parts()) {
            (None, [part]) => part.text(),
            (Some(error), []) => error.message().into(),
            (error, parts) => {
                let mut lines: Vec<Cow<'_, str>> = Vec::new();
                lines.extend(error.map(|error| error.message().into()));
                lines.extend(parts.iter().map(Part::text));
                lines.join("\n").into()
            }
        }
    }

    /// Rewrites the result's text and keeps its shape. Use it to redact a result in [`Hook::after`](crate::Hook::after).
    ///
    /// `map` gets each piece of text on its own: a failure's message and problems, each text part, a resource's text
    /// or else its address, and each key, string and number of a JSON part, of a metadata value and of what an MCP
    /// server sent beside its content: structured content, `_meta`, annotations and a link's name and description.
    /// A number that it changes becomes a string. Images, audio and an error's chain of causes stay as they are.
    ///
    /// ```
    /// use toolwright::prelude::*;
    ///
    /// let mut result = ToolResult::json(&json!({ "note": "card 4242", "cents": 250 }))?;
    /// result.map_text(|text| text.replace("4242", "****"));
    /// assert_eq!(result.into_value()?, json!({ "note": "card ****", "cents": 250 }));
    /// # anyhow::Ok(())
    /// ```
    pub fn map_text(&mut self, mut map: impl FnMut(&str) -> String) {
        let parts = match &mut self.parts {
            Parts::One(part) => part.as_mut_slice(),
            Parts::Many(parts) => parts.as_mut_slice(),
        };
        for part in parts {
            part.map_text(&mut map);
        }
        let Some(details) = &mut self.details else { return };
        if let Some(error) = &mut details.error {
            error.map_text(&mut map);
        }
        // It quotes the text as it was, and its handle leads to that text.
        details.preview = None;
        if let Some(notice) = &mut details.notice {
            *notice = map(notice);
        }
        for json in details.json_beside_parts_mut() {
            json.map_text(&mut map);
        }
        for value in details.metadata.values_mut() {
            map_value_text(value, &mut map);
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
        let details = self.details.map(|details| *details).unwrap_or_default();
        if let Some(error) = details.error {
            return Err(error);
        }
        let value = match &details.structured {
            Some(structured) => structured.to_value(),
            None if parts.len() > 1 => {
                parts.into_iter().enumerate().map(|(position, part)| details.value_of(position, part)).collect()
            }
            None => parts.pop().map_or(Ok(Value::Null), |part| details.value_of(0, part)),
        };
        value.map_err(|error| ToolError::failed(format!("The result cannot be read as JSON: {error}")))
    }

    /// How far the handler got. A result that no registry has given counts as [`Effect::Finished`].
    #[inline]
    pub fn effect(&self) -> Effect {
        let Some(details) = &self.details else { return Effect::Finished };
        match &details.error {
            Some(error) => error.effect(),
            None => details.effect.unwrap_or(Effect::Finished),
        }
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

    pub(crate) fn from_parts(parts: Vec<Part>, details: Option<ResultDetails>) -> Self {
        Self { parts: Parts::Many(parts), details: details.map(Box::new) }
    }

    pub(crate) fn details(&self) -> Option<&ResultDetails> {
        self.details.as_deref()
    }

    pub(crate) fn details_mut(&mut self) -> &mut ResultDetails {
        self.details.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn set_effect(&mut self, effect: Effect) {
        if self.effect() == effect {
            return;
        }
        let details = self.details_mut();
        match &mut details.error {
            Some(error) => error.set_effect(effect),
            None => details.effect = Some(effect),
        }
    }

    /// Makes the result a failure with no parts. Its metadata stays.
    pub(crate) fn replace_parts_with(&mut self, error: ToolError) {
        self.parts = Parts::default();
        let details = self.details_mut();
        details.error = Some(error);
        details.structured = None;
        details.meta = None;
        details.part_extras.clear();
        details.effect = None;
    }

    /// Whether the call waits for approval, so that later calls with effects must wait too.
    pub(crate) fn awaits_approval(&self) -> bool {
        self.error_kind() == Some(ErrorKind::ApprovalRequired)
    }

    /// Whether the call did not run now, and is to be made again later.
    pub(crate) fn was_turned_away(&self) -> bool {
        self.effect() == Effect::NotStarted && self.as_error().is_some_and(|error| error.retry_after().is_some())
    }

    /// About how many bytes it takes to keep.
    pub(crate) fn size(&self) -> usize {
        let mut bytes = self.parts().iter().map(Part::size).sum();
        if let Some(details) = &self.details {
            bytes += details.error.as_ref().map_or(0, |error| error.message().len());
            bytes += details.json_beside_parts().map(|json| json.as_str().len()).sum::<usize>();
            bytes += details.metadata.values().map(|value| value.to_string().len()).sum::<usize>();
        }
        bytes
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

    #[inline]
    pub(crate) fn notice(&self) -> Option<&str> {
        self.details.as_ref()?.notice.as_deref()
    }

    pub(crate) fn preview(&self) -> Option<&str> {
        self.details.as_ref()?.preview.as_deref()
    }

    /// Whether the handler returned a success, whatever a hook has shown in its place.
    pub(crate) fn has_succeeded(&self) -> bool {
        let hides_success = self.details.as_ref().is_some_and(|details| details.hides_success);
        self.effect() == Effect::Finished && (!self.is_error() || hides_success)
    }

    pub(crate) fn take_notice(&mut self) -> Option<String> {
        self.details.as_mut()?.notice.take()
    }

    /// Where to cut the text on its way to a model, given the limits of the tool that was called and of its registry.
    pub(crate) fn max_bytes(&self, of_tool: Option<usize>, of_registry: usize) -> usize {
        let Some(own) = self.details.as_ref().and_then(|details| details.max_bytes).or(of_tool) else {
            return of_registry;
        };
        // A tool's limit is about its output. A refusal must still say what to correct, and a wait must give its id.
        let is_from_pipeline = self.effect() == Effect::NotStarted || self.pending_id().is_some();
        if is_from_pipeline { own.max(of_registry) } else { own }
    }

    pub(crate) fn text_may_be_json(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.text_may_be_json)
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
        Self::from_parts(Vec::new(), Some(ResultDetails { error: Some(error), ..ResultDetails::default() }))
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
