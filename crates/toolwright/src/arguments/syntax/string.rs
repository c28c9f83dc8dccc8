//! Reads one string literal, and says what was unusual about it. The parser decides what to allow.

use super::unreadable::Unreadable;

const BACKSPACE: char = '\u{8}';
const FORM_FEED: char = '\u{c}';

#[derive(Debug, Default, PartialEq)]
pub(super) struct StringLiteral {
    pub(super) value: String,
    /// The position after the closing quote.
    pub(super) end: usize,
    /// A line break or another control character was written as itself.
    pub(super) has_raw_controls: bool,
    /// Some backslash starts an escape, in JSON or in Python or JavaScript.
    pub(super) has_escapes: bool,
    /// Some backslash starts no JSON escape, and was kept as itself.
    pub(super) has_lone_backslashes: bool,
}

impl StringLiteral {
    /// Reads the literal whose opening quote, single or double, is the byte `start` of `text`.
    pub(super) fn read(text: &str, start: usize) -> Result<Self, Unreadable> {
        let quote = *text.as_bytes().get(start).ok_or(Unreadable::CutOff)?;
        Scanner { text, at: start + 1, quote, literal: Self::default() }.scan()
    }

    /// Whether some escape is as likely to be a lone backslash, as in `C:\temp` or `\bword`.
    pub(super) fn has_doubtful_escapes(&self) -> bool {
        if !self.has_escapes {
            return false;
        }
        // `.\temp`, `..\temp` and `C:\temp` come out with a control character in place of their first backslash.
        let starts_as_path =
            matches!(self.value.as_bytes(), [b'.', b'\t'..=b'\r', ..] | [_, b':' | b'.', b'\t'..=b'\r', ..]);
        starts_as_path || self.value.contains([BACKSPACE, FORM_FEED])
    }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    quote: u8,
    literal: StringLiteral,
}

impl Scanner<'_> {
    fn scan(mut self) -> Result<StringLiteral, Unreadable> {
        loop {
            let plain_end = self.at + plain_length(&self.text.as_bytes()[self.at..], self.quote);
            self.literal.value.push_str(&self.text[self.at..plain_end]);
            self.at = plain_end;

            let special = self.peek()?;
            self.at += 1;
            if special == self.quote {
                self.literal.end = self.at;
                return Ok(self.literal);
            }
            let character = if special == b'\\' {
                self.escape()?
            } else {
                self.literal.has_raw_controls = true;
                char::from(special)
            };
            self.literal.value.push(character);
        }
    }

    fn peek(&self) -> Result<u8, Unreadable> {
        self.text.as_bytes().get(self.at).copied().ok_or(Unreadable::CutOff)
    }

    /// Reads what follows a backslash. If that is no escape, it stays unread and the backslash stands for itself.
    fn escape(&mut self) -> Result<char, Unreadable> {
        let letter = self.peek()?;
        if letter == b'u'
            && let Some(unit) = self.hex(self.at + 1, 4)
        {
            self.literal.has_escapes = true;
            return self.unicode_escape(unit);
        }
        let character = match letter {
            b'"' | b'\\' | b'/' => char::from(letter),
            b'\'' if self.quote == b'\'' => '\'',
            b'b' => BACKSPACE,
            b'f' => FORM_FEED,
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => {
                self.literal.has_escapes |= self.is_foreign_escape(letter);
                self.literal.has_lone_backslashes = true;
                return Ok('\\');
            }
        };
        self.at += 1;
        self.literal.has_escapes = true;
        Ok(character)
    }

    /// Whether Python or JavaScript would read an escape here, so that either reading may be meant.
    fn is_foreign_escape(&self, letter: u8) -> bool {
        match letter {
            b'\'' | b'\n' => true,
            b'x' => self.hex(self.at + 1, 2).is_some(),
            b'u' => self.text[self.at..].starts_with("u{"),
            b'U' => self.hex(self.at + 1, 8).is_some(),
            b'a' | b'v' | b'0'..=b'7' => self.quote == b'\'',
            _ => false,
        }
    }

    /// Reads `uXXXX`, whose digits say `first`, and a second such escape if the two are a surrogate pair.
    fn unicode_escape(&mut self, first: u32) -> Result<char, Unreadable> {
        let after_first = self.at + "uXXXX".len();
        if let Some(character) = char::from_u32(first) {
            self.at = after_first;
            return Ok(character);
        }
        let rest = &self.text[after_first..];
        if rest.starts_with("\\u")
            && let Some(second) = self.hex(after_first + "\\u".len(), 4)
            && let Some(Ok(character)) = char::decode_utf16([first as u16, second as u16]).next()
        {
            self.at = after_first + "\\uXXXX".len();
            return Ok(character);
        }
        if !rest.contains(['"', '\'']) {
            return Err(Unreadable::CutOff);
        }
        Err(Unreadable::syntax("half of a surrogate pair is no character", self.text, self.at))
    }

    /// The value of exactly `count` hexadecimal digits at `start`.
    fn hex(&self, start: usize, count: usize) -> Option<u32> {
        let digits = self.text.get(start..start + count)?;
        // `from_str_radix` would take a sign too.
        if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        u32::from_str_radix(digits, 16).ok()
    }
}

/// How many bytes come before the first quote, backslash or control character.
fn plain_length(bytes: &[u8], quote: u8) -> usize {
    const CHUNK: usize = 16;
    let is_special = |byte: u8| (byte == quote) | (byte == b'\\') | (byte < 0x20);
    // Without an early exit, the test of a whole chunk compiles to vector instructions.
    let is_plain = |chunk: &&[u8; CHUNK]| !chunk.iter().fold(false, |found, &byte| found | is_special(byte));
    let (chunks, _) = bytes.as_chunks();
    let skipped = chunks.iter().take_while(is_plain).count() * CHUNK;
    skipped + bytes[skipped..].iter().take_while(|&&byte| !is_special(byte)).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> StringLiteral {
        StringLiteral::read(text, 0).unwrap()
    }

    #[test]
    fn escapes_are_read_as_in_json() {
        let text = r#""more than one chunk of text \"\\\/\b\f\n\r\t\u00e9\ud83d\ude00""#;
        let literal = read(&format!("{text}, 1"));
        assert_eq!(literal.value, serde_json::from_str::<String>(text).unwrap());
        assert_eq!(literal.end, text.len());
        assert!(literal.has_escapes && !literal.has_lone_backslashes && !literal.has_raw_controls);
    }

    #[test]
    fn a_backslash_that_starts_no_escape_is_kept() {
        let literal = read(r#""\d+\users""#);
        assert_eq!(literal.value, r"\d+\users");
        assert!(literal.has_lone_backslashes && !literal.has_escapes);
    }

    #[test]
    fn an_escape_of_another_language_counts_as_both() {
        for text in [r#""it\'s""#, r#""\x41""#, r#""\u{41}""#, r"'\0'"] {
            let literal = read(text);
            assert!(literal.has_lone_backslashes && literal.has_escapes, "{text}");
        }
    }

    #[test]
    fn an_escape_in_a_windows_path_is_doubtful() {
        assert!(read(r#""C:\temp""#).has_doubtful_escapes());
        assert!(!read(r#""one\ttwo""#).has_doubtful_escapes());
    }

    #[test]
    fn half_a_surrogate_pair_is_an_error_unless_the_text_ends_there() {
        assert!(matches!(StringLiteral::read(r#""\ud83d!""#, 0), Err(Unreadable::Syntax(_))));
        assert_eq!(StringLiteral::read(r#""\ud83d\ude"#, 0), Err(Unreadable::CutOff));
    }
}
