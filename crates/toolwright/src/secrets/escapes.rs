//! Undoes the escapes of URLs, JSON, HTML and programming languages, and remembers where each byte came from.

use std::ops::Range;

/// How many times a text may have been escaped, as when a URL is quoted in JSON that is quoted in a log.
pub(super) const MAX_LAYERS: usize = 4;

const ENTITIES: [(&str, u8); 5] =
    [("&amp;", b'&'), ("&lt;", b'<'), ("&gt;", b'>'), ("&quot;", b'"'), ("&apos;", b'\'')];
/// The most digits in an escape such as `&#1114111;`.
const MAX_DIGITS: usize = 7;
/// The longest colour code, such as `38;2;255;255;255;1m`.
const MAX_COLOUR_BYTES: usize = 20;

/// A text with one layer of escapes undone.
pub(super) struct Unescaped {
    bytes: Vec<u8>,
    /// Where each byte starts in the escaped text, and lastly that text's length.
    origins: Vec<usize>,
}

impl Unescaped {
    /// `None` if the text has no escapes.
    pub(super) fn new(text: &[u8]) -> Option<Self> {
        Self::undo(text, Escape::at_start_of)
    }

    /// The text without line breaks and colour codes, which may have been put in the middle of a secret.
    /// `None` if it has neither.
    pub(super) fn without_layout(text: &[u8]) -> Option<Self> {
        Self::undo(text, Escape::layout_at_start_of)
    }

    fn undo(text: &[u8], escape_at_start_of: fn(&[u8]) -> Option<Escape>) -> Option<Self> {
        let mut bytes = Vec::with_capacity(text.len());
        let mut origins = Vec::with_capacity(text.len() + 1);
        let mut position = 0;
        while let Some(&byte) = text.get(position) {
            let escape = escape_at_start_of(&text[position..]).unwrap_or(Escape::byte(byte, 1));
            match escape.meaning {
                Meaning::Byte(byte) => bytes.push(byte),
                Meaning::Character(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                Meaning::Layout => {}
            }
            origins.resize(bytes.len(), position);
            position += escape.length;
        }
        origins.push(text.len());
        (bytes != text).then_some(Self { bytes, origins })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The part of the escaped text that a range of [`bytes`](Self::bytes) came from.
    pub(super) fn origin_of(&self, range: Range<usize>) -> Range<usize> {
        self.origins[range.start]..self.origins[range.end]
    }
}

struct Escape {
    meaning: Meaning,
    /// How many bytes it takes in the escaped text.
    length: usize,
}

enum Meaning {
    Byte(u8),
    Character(char),
    /// A line break or a terminal's colour code.
    Layout,
}

impl Escape {
    fn layout_at_start_of(text: &[u8]) -> Option<Self> {
        match text {
            [b'\n' | b'\r', ..] => Some(Self { meaning: Meaning::Layout, length: 1 }),
            [0x1b, b'[', code @ ..] => {
                let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b'9' | b';' | b':');
                let parameters = code.iter().take(MAX_COLOUR_BYTES).take_while(is_parameter).count();
                let is_colour = code.get(parameters) == Some(&b'm');
                is_colour.then_some(Self { meaning: Meaning::Layout, length: parameters + 3 })
            }
            _ => None,
        }
    }

    fn at_start_of(text: &[u8]) -> Option<Self> {
        match text {
            [b'+', ..] => Some(Self::byte(b' ', 1)),
            [b'%', digits @ ..] => Some(Self::byte(hex(digits, 2)?.try_into().ok()?, 3)),
            [b'\\', b'x', digits @ ..] => Some(Self::byte(hex(digits, 2)?.try_into().ok()?, 4)),
            [b'\\', b'u', b'{', ..] => Self::delimited(text, 3, 16, b'}'),
            [b'\\', b'u', digits @ ..] => Self::utf16(digits),
            [b'\\', b'U', digits @ ..] => Self::character(hex(digits, 8)?, 10),
            [b'\\', b'n', ..] => Some(Self::byte(b'\n', 2)),
            [b'\\', b'r', ..] => Some(Self::byte(b'\r', 2)),
            [b'\\', b't', ..] => Some(Self::byte(b'\t', 2)),
            [b'\\', mark, ..] if mark.is_ascii_punctuation() && *mark != b'%' && *mark != b'&' => {
                Some(Self::byte(*mark, 2))
            }
            [b'&', b'#', b'x' | b'X', ..] => Self::delimited(text, 3, 16, b';'),
            [b'&', b'#', ..] => Self::delimited(text, 2, 10, b';'),
            [b'&', ..] => {
                let (name, byte) = ENTITIES.iter().find(|(name, _)| text.starts_with(name.as_bytes()))?;
                Some(Self::byte(*byte, name.len()))
            }
            _ => None,
        }
    }

    fn byte(byte: u8, length: usize) -> Self {
        Self { meaning: Meaning::Byte(byte), length }
    }

    fn character(code: u32, length: usize) -> Option<Self> {
        Some(Self { meaning: Meaning::Character(char::from_u32(code)?), length })
    }

    /// A character's number, from `start` up to the byte `closing`.
    fn delimited(text: &[u8], start: usize, radix: u32, closing: u8) -> Option<Self> {
        let digits = &text[start..];
        let count = digits.iter().take(MAX_DIGITS + 1).position(|byte| *byte == closing)?;
        Self::character(number(&digits[..count], radix)?, start + count + 1)
    }

    /// What follows `\u`: four digits, and for a surrogate a second such escape.
    fn utf16(digits: &[u8]) -> Option<Self> {
        let first = hex(digits, 4)?;
        if let Some(escape) = Self::character(first, 6) {
            return Some(escape);
        }
        let second = hex(digits[4..].strip_prefix(b"\\u")?, 4)?;
        let character = char::decode_utf16([first as u16, second as u16]).next()?.ok()?;
        Self::character(character.into(), 12)
    }
}

fn hex(digits: &[u8], count: usize) -> Option<u32> {
    number(digits.get(..count)?, 16)
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_leads_back_to_its_escapes() {
        let unescaped = Unescaped::new(br"a%20\u00e9b").unwrap();
        assert_eq!(unescaped.bytes(), "a éb".as_bytes());
        assert_eq!(unescaped.origin_of(1..4), 1..10);
    }

    #[test]
    fn what_only_starts_like_an_escape_is_left_alone() {
        for text in ["100%", "%zz", r"\", r"\u12", r"\ud83d", r"\u{110000}", "&#;", "&#99999999999;", "a&b"] {
            assert!(Unescaped::new(text.as_bytes()).is_none(), "{text}");
        }
    }
}
