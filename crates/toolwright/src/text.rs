//! Bounded, safe renderings of text that came from outside.

use std::borrow::Cow;

use serde_json::Value;

/// How much of a string a message quotes.
const MAX_QUOTED_BYTES: usize = 60;
/// How much of a name a message shows.
const MAX_NAME_BYTES: usize = 128;
/// How much of a name is compared with others, since that takes quadratic time.
const MAX_COMPARED_CHARS: usize = 128;
/// On a scale where 1 means equal, how alike two names must be for one to be suggested for the other.
const MIN_LIKENESS: f64 = 0.6;

/// The start of `text`, at most `max` bytes, with an ellipsis if anything was left out.
pub(crate) fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(max)]))
}

/// The name of a tool or a key, cut to fit in a message.
pub(crate) fn clip_name(name: &str) -> Cow<'_, str> {
    clip(name, MAX_NAME_BYTES)
}

/// Cuts `text` to `max` bytes and says how much is missing.
pub(crate) fn cut_for_model(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return Cow::Borrowed(text);
    }
    let kept = &text[..text.floor_char_boundary(max)];
    let total = text.len();
    let missing = total - kept.len();
    Cow::Owned(format!("{kept}\n[cut: {missing} of {total} bytes are missing; ask for less at a time]"))
}

/// A short JSON string literal for `text`.
pub(crate) fn quote(text: &str) -> String {
    Value::from(clip(text, MAX_QUOTED_BYTES)).to_string()
}

/// Describes a value in a few words, however large it is.
pub(crate) fn describe(value: &Value) -> String {
    match value {
        Value::String(text) if text.len() > MAX_QUOTED_BYTES => {
            format!("a string of {} bytes, {}", text.len(), quote(text))
        }
        Value::String(text) => format!("the string {}", quote(text)),
        Value::Array(items) => format!("an array of {}", count(items.len(), "item")),
        Value::Object(members) => format!("an object with {}", count(members.len(), "key")),
        scalar => scalar.to_string(),
    }
}

/// "1 item", "2 items".
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Joins items with commas until `max` bytes are used, then counts the rest.
pub(crate) fn join_within(items: impl IntoIterator<Item = String>, max: usize) -> String {
    let mut items = items.into_iter();
    let mut joined = items.next().unwrap_or_default();
    while let Some(item) = items.next() {
        if joined.len() + item.len() > max {
            return format!("{joined} and {} more", items.count() + 1);
        }
        joined.push_str(", ");
        joined.push_str(&item);
    }
    joined
}

/// The characters of a name without its case, `_` and `-`.
pub(crate) fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
}

/// Up to three of `known` that resemble `wanted`, the nearest first.
pub(crate) fn near_names<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    struct Candidate<'a> {
        name: &'a str,
        likeness: f64,
    }

    let comparable = |name: &str| folded(name).take(MAX_COMPARED_CHARS).collect::<String>();
    let wanted = comparable(wanted);
    let mut candidates = Vec::new();
    for name in known {
        let other = comparable(name);
        let likeness = strsim::normalized_damerau_levenshtein(&wanted, &other);
        if likeness >= MIN_LIKENESS || one_contains_the_other(&wanted, &other) {
            candidates.push(Candidate { name, likeness });
        }
    }
    candidates.sort_by(|a, b| b.likeness.total_cmp(&a.likeness).then(a.name.cmp(b.name)));
    candidates.into_iter().take(3).map(|candidate| candidate.name).collect()
}

fn one_contains_the_other(left: &str, right: &str) -> bool {
    // A letter or two would be found in almost any name.
    left.len().min(right.len()) >= 3 && (left.contains(right) || right.contains(left))
}

/// " Did you mean …?", or nothing if no name is near.
pub(crate) fn did_you_mean<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let near = near_names(wanted, known);
    if near.is_empty() {
        return String::new();
    }
    let quoted: Vec<String> = near.into_iter().map(|name| format!("`{}`", clip_name(name))).collect();
    format!(" Did you mean {}?", quoted.join(" or "))
}

/// Escapes what a terminal would act on or hide: control, zero-width and direction-changing characters.
/// Line breaks and tabs stay.
///
/// Use it on anything that a model, a tool or a server wrote before showing it to a person.
///
/// ```
/// assert_eq!(toolwright::printable("rm\u{1b}[2K"), r"rm\u001b[2K");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if is_hidden(c) {
            // These are JSON's escapes, so JSON text stays valid.
            for unit in c.encode_utf16(&mut [0; 2]) {
                shown.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

fn is_hidden(c: char) -> bool {
    match c {
        '\n' | '\t' => false,
        // The soft hyphen, the Arabic letter mark and the byte-order mark.
        '\u{ad}' | '\u{61c}' | '\u{feff}' => true,
        // Zero-width characters, line separators and changes of direction.
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' => true,
        // Tags, which can spell out invisible text.
        '\u{e0000}'..='\u{e007f}' => true,
        _ => c.is_control(),
    }
}

/// The message of a caught panic.
pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    if let Some(formatted) = payload.downcast_ref::<String>() {
        return formatted;
    }
    payload.downcast_ref::<&str>().copied().unwrap_or("no message")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(clip("aéb", 4), "aéb");
        assert_eq!(clip("aéb", 2), "a…");
        assert_eq!(cut_for_model("aéb", 2), "a\n[cut: 3 of 4 bytes are missing; ask for less at a time]");
    }

    #[test]
    fn a_description_is_short_whatever_the_value() {
        assert_eq!(describe(&json!("a\"b")), r#"the string "a\"b""#);
        assert_eq!(describe(&json!("x".repeat(61))), format!("a string of 61 bytes, \"{}…\"", "x".repeat(60)));
        assert_eq!(describe(&json!([1])), "an array of 1 item");
        assert_eq!(describe(&json!({})), "an object with 0 keys");
    }

    #[test]
    fn a_list_counts_what_does_not_fit() {
        let words = || ["one", "two", "three", "four"].map(String::from);
        assert_eq!(join_within(words(), 100), "one, two, three, four");
        assert_eq!(join_within(words(), 8), "one, two and 2 more");
        assert_eq!(join_within(words(), 0), "one and 3 more");
    }

    #[test]
    fn near_names_are_misspellings_or_parts() {
        assert_eq!(near_names("paht", ["limit", "path"]), ["path"]);
        assert_eq!(near_names("File-Path", ["path", "filePath"]), ["filePath", "path"]);
        assert_eq!(did_you_mean("id", ["width"]), "");
        assert_eq!(did_you_mean("sort", ["port", "fort"]), " Did you mean `fort` or `port`?");
    }

    #[test]
    fn hidden_characters_are_escaped_as_json_would() {
        assert_eq!(printable("a\tb\né"), "a\tb\né");
        assert_eq!(printable("\r\u{202e}\u{e0041}"), r"\u000d\u202e\udb40\udc41");
    }
}
