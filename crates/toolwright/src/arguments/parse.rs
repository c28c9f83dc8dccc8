//! A JSON parser that also reads the slips of syntax that have one reading. It never closes what was left open.

use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::finding::MendKind;
use super::findings::{Findings, Path};
use super::{Unreadable, number};
use crate::text::{describe, quote};

type Parsed<T> = Result<T, Unreadable>;

const LITERALS: [(&str, Option<bool>); 6] = [
    ("true", Some(true)),
    ("false", Some(false)),
    ("null", None),
    ("True", Some(true)),
    ("False", Some(false)),
    ("None", None),
];

pub(super) struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    max_depth: usize,
    findings: &'a mut Findings,
    has_stray_backslashes: bool,
    /// Some string has an escape that is as likely a lone backslash, as in `C:\temp` or `\bword`.
    has_doubtful_escapes: bool,
}

/// What a string held besides plain characters.
#[derive(Default)]
struct Oddities {
    controls: bool,
    escapes: bool,
    stray_backslashes: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, depth: usize, max_depth: usize, findings: &'a mut Findings) -> Self {
        Self { text, at: 0, depth, max_depth, findings, has_stray_backslashes: false, has_doubtful_escapes: false }
    }

    /// The unread text, after any white space.
    pub(super) fn rest(&mut self) -> &'a str {
        while matches!(self.text.as_bytes().get(self.at), Some(b' ' | b'\n' | b'\t' | b'\r')) {
            self.at += 1;
        }
        &self.text[self.at..]
    }

    pub(super) fn skip(&mut self, bytes: usize) {
        self.at += bytes;
    }

    fn peek(&mut self) -> Parsed<u8> {
        self.rest().bytes().next().ok_or(Unreadable::Cut)
    }

    pub(super) fn error(&self, cause: &str) -> Unreadable {
        let place = match &self.text[self.at..] {
            "" => "at the end".into(),
            rest => format!("at byte {}, before {}", self.at, quote(rest)),
        };
        Unreadable::Syntax(format!("{cause} ({place})"))
    }

    /// Records a slip, or refuses it if mending is off.
    pub(super) fn slip(&mut self, kind: MendKind, path: &Path<'_>) -> Parsed<()> {
        if !self.findings.mending {
            return Err(self.error(&kind.to_string().replace('-', " ")));
        }
        self.findings.mend(kind, path);
        Ok(())
    }

    pub(super) fn value(&mut self, path: &Path<'_>) -> Parsed<Value> {
        match self.peek()? {
            b'{' => self.object(path).map(Value::Object),
            b'[' => self.array(path).map(Value::Array),
            b'"' | b'\'' => self.string(path).map(Value::String),
            b'-' | b'0'..=b'9' => self.number(),
            _ => self.literal(path),
        }
    }

    fn object(&mut self, path: &Path<'_>) -> Parsed<Map<String, Value>> {
        let mut members = Map::new();
        self.sequence(b'}', path, |parser| {
            let key = parser.key(path)?;
            parser.findings.vet_key(&key, path);
            if parser.peek()? != b':' {
                return Err(parser.error("expected `:` after a key; a quote inside a string needs a backslash"));
            }
            parser.at += 1;
            let value = parser.value(&Path::Key(path, &key))?;
            match members.entry(key) {
                Entry::Vacant(slot) => drop(slot.insert(value)),
                Entry::Occupied(first) if *first.get() == value => {
                    parser.findings.mend(MendKind::DuplicateKeys, &Path::Key(path, first.key()));
                }
                Entry::Occupied(first) => parser.findings.problem(&Path::Key(path, first.key()), || {
                    format!("given twice, as {} and as {}; give it once", describe(first.get()), describe(&value))
                }),
            }
            Ok(())
        })?;
        Ok(members)
    }

    fn array(&mut self, path: &Path<'_>) -> Parsed<Vec<Value>> {
        let mut items = Vec::new();
        self.sequence(b']', path, |parser| {
            items.push(parser.value(&Path::Index(path, items.len()))?);
            Ok(())
        })?;
        Ok(items)
    }

    /// Reads from an opening bracket to `close`, calling `element` between the commas.
    fn sequence(&mut self, close: u8, path: &Path<'_>, mut element: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        if self.depth >= self.max_depth {
            return Err(Unreadable::TooDeep(self.max_depth));
        }
        self.depth += 1;
        self.at += 1;
        while self.peek()? != close {
            element(self)?;
            if self.peek()? == b',' {
                self.at += 1;
                if self.peek()? == close {
                    self.slip(MendKind::TrailingComma, path)?;
                }
            } else if self.peek()? != close {
                let close = char::from(close);
                return Err(
                    self.error(&format!("expected `,` or `{close}`; a quote inside a string needs a backslash"))
                );
            }
        }
        self.at += 1;
        self.depth -= 1;
        Ok(())
    }

    fn key(&mut self, path: &Path<'_>) -> Parsed<String> {
        if matches!(self.peek()?, b'"' | b'\'') {
            return self.string(path);
        }
        let rest = self.rest();
        let key = rest.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '$' | '-'))).next().unwrap_or("");
        if key.is_empty() {
            return Err(self.error("expected a key in double quotes"));
        }
        self.slip(MendKind::UnquotedKeys, &Path::Key(path, key))?;
        self.at += key.len();
        Ok(key.to_owned())
    }

    fn literal(&mut self, path: &Path<'_>) -> Parsed<Value> {
        let rest = self.rest();
        let word = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap_or("");
        let Some(&(_, value)) = LITERALS.iter().find(|literal| literal.0 == word) else {
            let is_cut = self.depth > 0 && LITERALS.iter().any(|literal| literal.0.starts_with(rest));
            return Err(if is_cut { Unreadable::Cut } else { self.error("expected a JSON value") });
        };
        if word.starts_with(char::is_uppercase) {
            self.slip(MendKind::PythonLiterals, path)?;
            self.findings.has_python_literals = true;
        }
        self.at += word.len();
        Ok(value.into())
    }

    fn number(&mut self) -> Parsed<Value> {
        let rest = self.rest();
        let Some(length) = number::literal_length(rest.as_bytes()) else {
            let is_cut = rest.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
            return Err(if is_cut { Unreadable::Cut } else { self.error("expected a JSON number") });
        };
        let number =
            number::read(&rest[..length], self.findings).ok_or_else(|| self.error("the number is too large"))?;
        self.at += length;
        Ok(number.into())
    }

    fn string(&mut self, path: &Path<'_>) -> Parsed<String> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let quote = bytes[start];
        if quote == b'\'' {
            self.slip(MendKind::SingleQuotes, path)?;
        }
        self.at += 1;
        let (mut string, mut oddities) = (String::new(), Oddities::default());
        loop {
            let plain = plain_length(&bytes[self.at..], quote);
            string.push_str(&self.text[self.at..self.at + plain]);
            self.at += plain + 1;
            match *bytes.get(self.at - 1).ok_or(Unreadable::Cut)? {
                b'\\' => string.push(self.escape(quote, &mut oddities)?),
                byte if byte == quote => break,
                control => {
                    oddities.controls = true;
                    string.push(control.into());
                }
            }
        }
        self.has_stray_backslashes |= oddities.stray_backslashes;
        self.has_doubtful_escapes |= oddities.escapes && is_doubtful(&string);
        if (oddities.stray_backslashes && oddities.escapes) || (self.has_stray_backslashes && self.has_doubtful_escapes)
        {
            self.at = start;
            return Err(self.error("escapes are mixed with lone backslashes; write each backslash as \\\\"));
        }
        if oddities.stray_backslashes {
            self.slip(MendKind::BadEscape, path)?;
        }
        if oddities.controls {
            self.slip(MendKind::RawControlCharacter, path)?;
        }
        Ok(string)
    }

    /// Reads what follows a backslash. If that is no escape, it stays unread and the backslash stands for itself.
    fn escape(&mut self, quote: u8, oddities: &mut Oddities) -> Parsed<char> {
        let letter = *self.text.as_bytes().get(self.at).ok_or(Unreadable::Cut)?;
        let character = match letter {
            b'"' | b'\\' | b'/' => letter.into(),
            b'\'' if quote == b'\'' => '\'',
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' if self.hex(self.at + 1, 4).is_some() => self.code_point()?,
            _ => {
                // Python and JavaScript would read these as escapes, so either reading may be meant.
                let foreign = matches!(letter, b'\'' | b'\n')
                    || (letter == b'x' && self.hex(self.at + 1, 2).is_some())
                    || self.text[self.at..].starts_with("u{")
                    || (letter == b'U' && self.hex(self.at + 1, 8).is_some())
                    || (quote == b'\'' && matches!(letter, b'a' | b'v' | b'0'..=b'7'));
                oddities.escapes |= foreign;
                oddities.stray_backslashes = true;
                return Ok('\\');
            }
        };
        self.at += 1;
        oddities.escapes = true;
        Ok(character)
    }

    /// Reads `uXXXX` and its second half if it needs one, stopping on the last digit.
    fn code_point(&mut self) -> Parsed<char> {
        let first = self.hex(self.at + 1, 4).unwrap_or_default();
        if let Some(character) = char::from_u32(first) {
            self.at += 4;
            return Ok(character);
        }
        let rest = &self.text[self.at + 5..];
        let second = self.hex(self.at + 7, 4).filter(|_| rest.starts_with("\\u")).unwrap_or_default();
        match char::decode_utf16([first as u16, second as u16]).next() {
            Some(Ok(character)) => {
                self.at += 10;
                Ok(character)
            }
            _ if !rest.contains(['"', '\'']) => Err(Unreadable::Cut),
            _ => Err(self.error("half of a surrogate pair is no character")),
        }
    }

    fn hex(&self, from: usize, digits: usize) -> Option<u32> {
        let digits =
            self.text.get(from..from + digits).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
        u32::from_str_radix(digits, 16).ok()
    }
}

fn is_doubtful(string: &str) -> bool {
    let starts_as_path = matches!(string.as_bytes(), [b'.', 9..=13, ..] | [_, b':' | b'.', 9..=13, ..]);
    starts_as_path || string.contains(['\u{8}', '\u{c}'])
}

/// How many bytes come before the first quote, backslash or control character.
fn plain_length(bytes: &[u8], quote: u8) -> usize {
    let is_special = |byte: u8| (byte == quote) | (byte == b'\\') | (byte < 0x20);
    // Without an early exit, the test of a whole chunk compiles to vector instructions.
    let is_plain = |chunk: &&[u8; 16]| !chunk.iter().fold(false, |found, &byte| found | is_special(byte));
    let skipped = bytes.as_chunks().0.iter().take_while(is_plain).count() * 16;
    skipped + bytes[skipped..].iter().take_while(|&&byte| !is_special(byte)).count()
}
