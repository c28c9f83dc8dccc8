//! Reads into JSON without parsing what it passes over, so that a call's arguments keep their exact text.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// The text of one valid JSON value. What is absent reads as null.
#[derive(Clone, Copy)]
pub(super) struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub(super) fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(|raw| Self(raw.get()))
    }

    pub(super) fn fields(self) -> BTreeMap<String, Self> {
        let fields = self.is_object().then(|| serde_json::from_str::<BTreeMap<String, &RawValue>>(self.0).ok());
        fields.flatten().into_iter().flatten().map(|(key, raw)| (key, Self(raw.get()))).collect()
    }

    pub(super) fn get(self, key: &str) -> Self {
        self.fields().remove(key).unwrap_or(Self("null"))
    }

    pub(super) fn items(self) -> Vec<Self> {
        let items = self.is_array().then(|| serde_json::from_str::<Vec<&RawValue>>(self.0).ok());
        items.flatten().into_iter().flatten().map(|raw| Self(raw.get())).collect()
    }

    pub(super) fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub(super) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub(super) fn string(self) -> Option<String> {
        self.0.starts_with('"').then(|| serde_json::from_str(self.0).ok())?
    }

    /// A string's contents, nothing for null, and any other value as it was written.
    pub(super) fn text(self) -> String {
        self.string().unwrap_or_else(|| if self.is_null() { String::new() } else { self.0.to_owned() })
    }

    pub(super) fn count(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// The parsed value. A field of it that is too deep to parse is null, and the others are kept.
    pub(super) fn value(self) -> Value {
        let parsed = |raw: Self| serde_json::from_str(raw.0).ok();
        parsed(self).unwrap_or_else(|| self.fields().into_iter().map(|(key, raw)| (key, parsed(raw))).collect())
    }
}
