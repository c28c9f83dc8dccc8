//! Bounded, safe renderings of text that came from outside.

use std::borrow::Cow;

use serde_json::Value;

/// The start of `text`, at most `max` bytes, with an ellipsis if anything was left out.
pub(crate) fn clip(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(max)]))
}

/// Cuts `text` to `max` bytes and says how much is missing.
pub(crate) fn cut_for_model(text: &str, max: usize) -> Cow<'_, str> {
    if text.len() <= max {
        return Cow::Borrowed(text);
    }
    let kept = text.floor_char_boundary(max);
    let (total, missing) = (text.len(), text.len() - kept);
    Cow::Owned(format!("{}\n[cut: {missing} of {total} bytes are missing; ask for less at a time]", &text[..kept]))
}

/// A short JSON string literal for `text`.
pub(crate) fn quote(text: &str) -> String {
    Value::from(clip(text, 60)).to_string()
}

/// Describes a value in a few words, however large it is.
pub(crate) fn describe(value: &Value) -> String {
    match value {
        Value::String(text) if text.len() > 60 => format!("a string of {} bytes, {}", text.len(), quote(text)),
        Value::String(text) => format!("the string {}", quote(text)),
        Value::Array(items) => format!("an array of {}", count(items.len(), "item")),
        Value::Object(members) => format!("an object with {}", count(members.len(), "key")),
        scalar => scalar.to_string(),
    }
}

/// "1 item", "2 items".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Joins items with commas until `max` bytes are used, then counts the rest.
pub(crate) fn join_within(items: impl IntoIterator<Item = String>, max: usize) -> String {
    let mut items = items.into_iter();
    let mut joined = items.next().unwrap_or_default();
    while let Some(item) = items.next() {
        if joined.len() + item.len() > max {
            return format!("{joined} and {} more", items.count() + 1);
        }
        joined = joined + ", " + &item;
    }
    joined
}

/// The characters of a name without its case, `_` and `-`.
pub(crate) fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
}

/// Up to three of `known` that resemble `wanted`, the nearest first.
pub(crate) fn near_names<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted: String = folded(wanted).take(128).collect();
    let mut scored: Vec<(f64, &str)> = known
        .into_iter()
        .filter_map(|name| {
            let plain: String = folded(name).take(128).collect();
            let nested = wanted.len().min(plain.len()) >= 3 && (plain.contains(&wanted) || wanted.contains(&plain));
            let likeness = strsim::normalized_damerau_levenshtein(&wanted, &plain);
            (nested || likeness >= 0.6).then_some((likeness, name))
        })
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    scored.into_iter().take(3).map(|(_, name)| name).collect()
}

/// " Did you mean …?", or nothing if no name is near.
pub(crate) fn did_you_mean<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let near: Vec<String> =
        near_names(wanted, known).into_iter().map(|name| format!("`{}`", clip(name, 128))).collect();
    if near.is_empty() { String::new() } else { format!(" Did you mean {}?", near.join(" or ")) }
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
    let hidden = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
            || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
    };
    if !text.contains(hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if hidden(c) {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            shown.push(c);
        }
    }
    Cow::Owned(shown)
}

/// The message of a caught panic.
pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
