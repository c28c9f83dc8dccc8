//! The text of a call's arguments, from the pieces in which a stream sent it.
//!
//! Pieces are meant to be joined. But some servers send all the text so far in each piece, some begin with an empty
//! object as a placeholder, and some close by sending the whole text again.

use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use crate::provider::raw::Raw;

#[derive(Clone, Default)]
pub(in crate::provider) struct ArgumentPieces {
    joined: String,
    /// Where the latest piece starts.
    latest: usize,
    /// Some piece did not repeat the one before it.
    is_incremental: bool,
    nesting: Nesting,
}

impl ArgumentPieces {
    pub(in crate::provider) fn push(&mut self, piece: &str) {
        if piece.is_empty() {
            return;
        }
        self.is_incremental |= !piece.starts_with(&self.joined[self.latest..]);
        self.latest = self.joined.len();
        self.joined.push_str(piece);
        self.nesting.scan(piece);
    }

    pub(in crate::provider) fn is_empty(&self) -> bool {
        self.joined.is_empty()
    }

    /// Whether every bracket so far is closed. It is cheap enough to ask at each piece.
    pub(in crate::provider) fn looks_whole(&self) -> bool {
        self.nesting.is_closed()
    }

    /// Whether the pieces, simply joined, are one JSON object. Then no more of them can be missing.
    pub(in crate::provider) fn is_whole(&self) -> bool {
        Raw::parse(&self.joined).is_ok_and(Raw::is_object)
    }

    /// The text that was meant. Another reading is tried only where the joined pieces are not JSON.
    pub(in crate::provider) fn text(&self) -> &str {
        if Raw::parse(&self.joined).is_ok() {
            return &self.joined;
        }
        let (before, latest) = self.joined.split_at(self.latest);
        let latest_holds_all = !self.is_incremental || latest.starts_with(before);
        if latest_holds_all && Raw::parse(latest).is_ok() {
            return latest;
        }
        fullest_version(&self.joined).unwrap_or(&self.joined)
    }
}

/// Of several JSON values in a row that are all versions of one object, the fullest.
fn fullest_version(text: &str) -> Option<&str> {
    let mut versions = Deserializer::from_str(text).into_iter::<&RawValue>();
    let mut fullest = versions.next()?.ok()?.get();
    for version in versions {
        let version = version.ok()?.get();
        if extends(version, fullest) {
            fullest = version;
        } else if !is_empty_object(version) {
            return None;
        }
    }
    Some(fullest)
}

/// Whether `later` may be the arguments `earlier` once more of them had come. A server that sends snapshots closes
/// the strings and brackets of each.
pub(in crate::provider) fn extends(later: &str, earlier: &str) -> bool {
    let unclosed = earlier.trim_start().trim_end_matches(|c: char| c.is_whitespace() || matches!(c, '"' | ']' | '}'));
    if later.trim_start().starts_with(unclosed) {
        return true;
    }
    // Each snapshot may have its own spacing and order of keys.
    match (serde_json::from_str(later), serde_json::from_str(earlier)) {
        (Ok(later), Ok(earlier)) => extends_value(&later, &earlier),
        _ => false,
    }
}

fn extends_value(later: &Value, earlier: &Value) -> bool {
    match (later, earlier) {
        (Value::Object(later), Value::Object(earlier)) => {
            earlier.iter().all(|(key, value)| later.get(key).is_some_and(|later| extends_value(later, value)))
        }
        (Value::Array(later), Value::Array(earlier)) => {
            later.len() >= earlier.len() && later.iter().zip(earlier).all(|(later, item)| extends_value(later, item))
        }
        (Value::String(later), Value::String(earlier)) => later.starts_with(earlier),
        _ => later == earlier,
    }
}

/// Whether the text gives no argument.
pub(in crate::provider) fn is_empty_object(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '{' | '}'))
}

/// How deep in brackets and strings a JSON text is.
#[derive(Clone, Default)]
struct Nesting {
    has_opened: bool,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    fn scan(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b'{' | b'[' => {
                    self.has_opened = true;
                    self.depth += 1;
                }
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.has_opened && self.depth == 0 && !self.is_in_string
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(pieces: &[&str]) -> ArgumentPieces {
        let mut arguments = ArgumentPieces::default();
        for piece in pieces {
            arguments.push(piece);
        }
        arguments
    }

    #[test]
    fn each_way_of_streaming_gives_the_same_text() {
        let whole = r#"{"a": "xy"}"#;
        for pieces in [
            &[r#"{"a""#, "", r#": "x"#, r#"y"}"#][..],
            &[r#"{"a""#, r#"{"a": "x"#, whole, whole],
            &[r#"{"a""#, r#": "x"#, whole],
            &[r#"{"a": "x"}"#, whole],
            &[r#"{ "a":"x" }"#, whole],
            &["{}", r#"{"a""#, r#": "xy"}"#],
            &[whole, "{}"],
        ] {
            assert_eq!(of(pieces).text(), whole, "{pieces:?}");
        }
    }

    #[test]
    fn a_nested_object_is_not_taken_for_a_repeat() {
        assert_eq!(of(&[r#"{"a":"#, r#"{"a":1}"#, "}"]).text(), r#"{"a":{"a":1}}"#);
        assert!(!of(&[r#"{"a":"#, r#"{"a":1}"#]).is_whole());
    }

    #[test]
    fn pieces_with_no_one_reading_stay_joined() {
        for pieces in [[r#"{"a":1}"#, r#"{"b":2}"#], ["{}", r#"{"b":"#], [r#"{"a":"#, r#"{"b":2}"#]] {
            assert_eq!(of(&pieces).text(), pieces.concat());
        }
    }

    #[test]
    fn brackets_in_strings_close_nothing() {
        assert!(!of(&[r#"{"a": "\"}"#]).looks_whole());
        assert!(of(&[r#"{"a": "\"#, r#"\"}"#]).looks_whole());
    }
}
