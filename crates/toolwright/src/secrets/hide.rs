//! Finds the secrets in a message, and replaces them.

use std::ops::Range;
use std::sync::PoisonError;

use memchr::memmem;

use super::escapes::{MAX_LAYERS, Unescaped};
use super::{MIN_SECRET_BYTES, Secrets};
use crate::text::clip;

pub(crate) const HIDDEN: &str = "[hidden]";
/// This much of a token's start is hidden even where nothing shows that it was cut.
const UNMISTAKABLE_BYTES: usize = 20;
/// Searching takes many times a message's size in memory, so the rest of a longer one is left off.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

impl Secrets {
    /// Hides the secrets before it cuts the message, since half of one is harder to find.
    pub(crate) fn hide_within(&self, message: &str, max_bytes: usize) -> String {
        clip(&self.hide(message), max_bytes).into_owned()
    }

    /// The message with `[hidden]` in place of each secret.
    pub(crate) fn hide(&self, message: &str) -> String {
        match &self.learned.read().unwrap_or_else(PoisonError::into_inner).secrets {
            Some(learned) => self.hide_configured(&learned.hide_configured(message)),
            None => self.hide_configured(message),
        }
    }

    fn hide_configured(&self, message: &str) -> String {
        if self.forms.is_empty() {
            return message.to_owned();
        }
        let (text, left_off) = message.split_at(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let mut places = self.find(text.as_bytes(), MAX_LAYERS);
        places.sort_by_key(|place| place.start);

        let mut shown = String::new();
        let mut position = 0;
        for place in places {
            let start = text.floor_char_boundary(place.start);
            // A secret that overlaps the one before it only widens what is hidden.
            if start >= position {
                shown.push_str(&text[position..start]);
                shown.push_str(HIDDEN);
            }
            // The place of an unescaped secret runs on over the line breaks after it.
            let up_to_the_end = text[..text.ceil_char_boundary(place.end)].trim_end_matches(['\n', '\r']);
            position = position.max(start).max(up_to_the_end.len());
        }
        shown.push_str(&text[position..]);
        if !left_off.is_empty() {
            shown.push_str(&format!("\n[cut: {} more bytes]", left_off.len()));
        }
        shown
    }

    /// Where the secrets are in the text, as it stands and under up to `layers` layers of escapes and layout.
    fn find(&self, text: &[u8], layers: usize) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for form in &self.forms {
            if form.len() < MIN_SECRET_BYTES {
                find_word(text, form, &mut places);
            } else {
                find_whole_or_cut(text, form, &mut places);
            }
        }
        if layers == 0 {
            return places;
        }
        // Layout is taken out apart from the escapes, because a line break also shows where a short secret starts.
        for undo in [Unescaped::new, Unescaped::without_layout] {
            let Some(undone) = undo(text) else { continue };
            let deeper = self.find(undone.bytes(), layers - 1);
            places.extend(deeper.into_iter().map(|place| undone.origin_of(place)));
        }
        places
    }
}

/// A short secret counts only as a whole word, because it may be a part of any other.
fn find_word(text: &[u8], secret: &[u8], places: &mut Vec<Range<usize>>) {
    for start in memmem::find_iter(text, secret) {
        let end = start + secret.len();
        let neighbours = [text[..start].last(), text.get(end)];
        if !neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric) {
            places.push(start..end);
        }
    }
}

/// Also finds the start of a secret, where whoever quoted it cut the quotation short.
fn find_whole_or_cut(text: &[u8], secret: &[u8], places: &mut Vec<Range<usize>>) {
    let opening = memmem::Finder::new(&secret[..MIN_SECRET_BYTES]);
    let mut position = 0;
    while let Some(distance) = opening.find(&text[position..]) {
        let start = position + distance;
        let length = text[start..].iter().zip(secret).take_while(|(found, wanted)| found == wanted).count();
        let rest = &text[start + length..];
        let is_cut = rest.is_empty() || rest.starts_with(b"...") || rest.starts_with("…".as_bytes());
        // A path or an address shares its start with others, but a token does not.
        let is_unmistakable = length >= UNMISTAKABLE_BYTES && !secret[..length].contains(&b'/');
        if length == secret.len() || is_cut || is_unmistakable {
            places.push(start..start + length);
            position = start + length;
        } else {
            position = start + 1;
        }
    }
}
