//! The pieces that a result is made of.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json_text::{MapText, map_json_text};

/// One piece of a [`ToolResult`](crate::ToolResult).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Text, which is never taken for JSON.
    Text(String),
    /// A JSON value.
    Json(Json),
    /// A picture.
    Image(Media),
    /// A recording.
    Audio(Media),
    /// A document, or a link to one.
    Resource(Resource),
}

impl Part {
    /// What a reader of text gets.
    #[inline]
    pub(crate) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Json(Json(text)) if text.starts_with('"') => {
                serde_json::from_str::<String>(text).map_or(text.into(), Cow::Owned)
            }
            Self::Json(Json(text)) => text.into(),
            Self::Image(media) => format!("[image: {}]", media.mime_type()).into(),
            Self::Audio(media) => format!("[audio: {}]", media.mime_type()).into(),
            Self::Resource(resource) => match resource.text() {
                Some(text) => text.into(),
                None => format!("[resource: {}]", resource.uri()).into(),
            },
        }
    }

    pub(super) fn map_text(&mut self, map: MapText<'_>) {
        match self {
            Self::Text(text) => *text = map(text),
            Self::Json(json) => json.map_text(map),
            Self::Resource(Resource(fields)) => match &mut fields.text {
                Some(text) => *text = map(text),
                // Its address is then all that a reader of text gets.
                None => fields.uri = map(&fields.uri),
            },
            Self::Image(_) | Self::Audio(_) => {}
        }
    }

    /// The bytes that it holds.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Json(Json(text)) => text.len(),
            Self::Image(media) | Self::Audio(media) => media.mime_type().len() + media.base64().len(),
            Self::Resource(resource) => {
                let contents = resource.text().or(resource.base64()).unwrap_or_default();
                resource.uri().len() + contents.len()
            }
        }
    }

    pub(crate) fn into_value(self) -> serde_json::Result<Value> {
        let media =
            |kind, media: Media| json!({ "type": kind, "mime_type": media.mime_type(), "base64": media.base64() });
        Ok(match self {
            Self::Text(text) => text.into(),
            Self::Json(json) => json.to_value()?,
            Self::Image(image) => media("image", image),
            Self::Audio(audio) => media("audio", audio),
            Self::Resource(resource) => {
                let mut value = serde_json::to_value(resource)?;
                value["type"] = "resource".into();
                value
            }
        })
    }
}

/// A JSON value, kept as text because that is how nearly every result leaves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Json(String);

#[derive(Deserialize)]
struct Unchecked(String);

impl TryFrom<Unchecked> for Json {
    type Error = serde_json::Error;

    fn try_from(Unchecked(text): Unchecked) -> serde_json::Result<Self> {
        serde_json::from_str::<serde::de::IgnoredAny>(&text)?;
        Ok(Self(text))
    }
}

impl Json {
    /// Serialises a value.
    ///
    /// # Errors
    ///
    /// If the value has no JSON form, such as a map whose keys are structs.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        serde_json::to_string(value).map(Self)
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Parses the text.
    ///
    /// # Errors
    ///
    /// If it is nested more deeply than serde_json reads.
    pub fn to_value(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.0)
    }

    pub(super) fn map_text(&mut self, map: MapText<'_>) {
        self.0 = map_json_text(&self.0, map);
    }
}

/// The bytes of a picture or a recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Media(Box<MediaFields>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct MediaFields {
    mime_type: String,
    base64: String,
}

impl Media {
    /// Media from its bytes.
    pub fn new(mime_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::from_base64(mime_type, data_encoding::BASE64.encode(bytes.as_ref()))
    }

    /// Media whose bytes are already in standard base64.
    pub fn from_base64(mime_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self(Box::new(MediaFields { mime_type: mime_type.into(), base64: base64.into() }))
    }

    /// Such as `image/png`.
    pub fn mime_type(&self) -> &str {
        &self.0.mime_type
    }

    /// The bytes in standard base64.
    pub fn base64(&self) -> &str {
        &self.0.base64
    }
}

/// A document named by a URI, with or without its contents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource(Box<ResourceFields>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ResourceFields {
    uri: String,
    mime_type: Option<String>,
    text: Option<String>,
    base64: Option<String>,
}

impl Resource {
    /// A link to a document.
    pub fn new(uri: impl Into<String>) -> Self {
        Self(Box::new(ResourceFields { uri: uri.into(), ..ResourceFields::default() }))
    }

    /// Sets the media type.
    #[must_use]
    pub fn with_mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.0.mime_type = Some(mime_type.into());
        self
    }

    /// Embeds the contents as text.
    #[must_use]
    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        self.0.text = Some(text.into());
        self.0.base64 = None;
        self
    }

    /// Embeds the contents as bytes in standard base64.
    #[must_use]
    pub fn with_base64(mut self, base64: impl Into<String>) -> Self {
        self.0.text = None;
        self.0.base64 = Some(base64.into());
        self
    }

    /// Where the document is.
    pub fn uri(&self) -> &str {
        &self.0.uri
    }

    /// The media type.
    pub fn mime_type(&self) -> Option<&str> {
        self.0.mime_type.as_deref()
    }

    /// The contents, if they are embedded text.
    pub fn text(&self) -> Option<&str> {
        self.0.text.as_deref()
    }

    /// The contents, if they are embedded bytes.
    pub fn base64(&self) -> Option<&str> {
        self.0.base64.as_deref()
    }
}
