//! Reads into JSON without parsing what it passes over, so that a call's arguments keep their exact text.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserializer as _, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// The text of one valid JSON value. What is absent reads as null.
#[derive(Clone, Copy, Debug)]
pub(super) struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    const NULL: Self = Self("null");

    pub(super) fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(|raw| Self(raw.get()))
    }

    /// The object or array that the text starts with, and the text after it.
    pub(super) fn parse_start(text: &'a str) -> Option<(Self, &'a str)> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        let value = values.next()?.ok()?;
        Some((Self(value.get()), text.get(values.byte_offset()..)?))
    }

    /// The members of an object. Any other value has none.
    pub(super) fn fields(self) -> BTreeMap<String, Self> {
        if !self.is_object() {
            return BTreeMap::new();
        }
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(self.0).unwrap_or_default();
        fields.into_iter().map(|(key, raw)| (key, Self(raw.get()))).collect()
    }

    pub(super) fn get(self, key: &str) -> Self {
        self.fields().remove(key).unwrap_or(Self::NULL)
    }

    /// The items of an array. Any other value has none.
    pub(super) fn items(self) -> Vec<Self> {
        if !self.is_array() {
            return Vec::new();
        }
        let items: Vec<&RawValue> = serde_json::from_str(self.0).unwrap_or_default();
        items.into_iter().map(|raw| Self(raw.get())).collect()
    }

    /// This value, or `other` in place of null.
    pub(super) fn or(self, other: Self) -> Self {
        if self.is_null() { other } else { self }
    }

    pub(super) fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub(super) fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub(super) fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub(super) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(super) fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    /// Whether it is one of the things that servers write for "none": null, false, or an empty value.
    pub(super) fn is_blank(self) -> bool {
        let is_empty_container = self.0.trim_matches(['{', '}']).trim().is_empty() || self.0 == "[]";
        is_empty_container || matches!(self.0, "null" | "false" | r#""""#)
    }

    pub(super) fn string(self) -> Option<String> {
        if self.is_string() { serde_json::from_str(self.0).ok() } else { None }
    }

    /// A string's contents, nothing for null, and any other value as it was written.
    pub(super) fn text(self) -> String {
        if self.is_null() {
            return String::new();
        }
        self.string().or_else(|| self.damaged_string()).unwrap_or_else(|| self.0.to_owned())
    }

    /// The contents of a string that has half of a surrogate pair, which becomes replacement characters.
    fn damaged_string(self) -> Option<String> {
        if !self.is_string() {
            return None;
        }
        serde_json::Deserializer::from_str(self.0).deserialize_bytes(LossyText).ok()
    }

    pub(super) fn count(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// The parsed value, or null if it is too deep to parse.
    pub(super) fn value(self) -> Value {
        serde_json::from_str(self.0).unwrap_or_default()
    }

    /// The parsed members of an object. One that is too deep to parse is null, and the others are kept.
    pub(super) fn object(self) -> Map<String, Value> {
        self.fields().into_iter().map(|(key, raw)| (key, raw.value())).collect()
    }
}

/// serde_json accepts half a pair only when it is asked for bytes.
struct LossyText;

impl Visitor<'_> for LossyText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_value_keeps_its_text() {
        let body = Raw::parse(r#" {"calls": [{"args": {"n": 1.0, "n": 18446744073709551616}}]} "#).unwrap();
        assert_eq!(body.get("calls").items()[0].get("args").text(), r#"{"n": 1.0, "n": 18446744073709551616}"#);
        assert_eq!(body.get("absent").get("deeper").text(), "");
    }

    #[test]
    fn half_a_surrogate_pair_costs_only_itself() {
        let text = Raw::parse(r#""Hi\n\ud83d!""#).unwrap().text();
        assert_eq!((text.replace('\u{fffd}', ""), text.contains('\u{fffd}')), ("Hi\n!".into(), true));
    }

    #[test]
    fn a_member_that_is_too_deep_costs_only_itself() {
        let text = format!(r#"{{"id": "a", "input": {}{}}}"#, "[".repeat(200), "]".repeat(200));
        let members = Raw::parse(&text).unwrap().object();
        assert_eq!((&members["id"], &members["input"]), (&Value::from("a"), &Value::Null));
    }
}
