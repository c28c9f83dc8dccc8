//! A JSON parser that also reads the slips of syntax that have one reading.

use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::string::StringLiteral;
use super::unreadable::Unreadable;
use crate::arguments::findings::Findings;
use crate::arguments::mend::MendKind;
use crate::arguments::number;
use crate::arguments::path::Path;
use crate::text::describe;

type Parsed<T> = Result<T, Unreadable>;

/// JSON's words and Python's, each with its value. `None` stands for null.
const WORDS: [(&str, Option<bool>); 6] = [
    ("true", Some(true)),
    ("false", Some(false)),
    ("null", None),
    ("True", Some(true)),
    ("False", Some(false)),
    ("None", None),
];

/// Parses the contents of the string at `path`, which must be one value and nothing else.
pub(crate) fn parse_embedded(text: &str, path: &Path<'_>, max_depth: usize, findings: &mut Findings) -> Option<Value> {
    let mut parser = Parser::new(text, max_depth, findings);
    // The value will take the string's place, so the levels around that count too.
    parser.depth = path.depth();
    let value = parser.value(path).ok()?;
    parser.rest().is_empty().then_some(value)
}

pub(super) struct Parser<'a> {
    text: &'a str,
    /// The first unread byte.
    at: usize,
    depth: usize,
    max_depth: usize,
    findings: &'a mut Findings,
    /// Some string so far had a backslash that starts no escape.
    saw_lone_backslashes: bool,
    /// Some string so far had an escape that is as likely to be a lone backslash.
    saw_doubtful_escapes: bool,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, max_depth: usize, findings: &'a mut Findings) -> Self {
        Self { text, at: 0, depth: 0, max_depth, findings, saw_lone_backslashes: false, saw_doubtful_escapes: false }
    }

    /// Skips any white space, and gives the unread text.
    pub(super) fn rest(&mut self) -> &'a str {
        while matches!(self.text.as_bytes().get(self.at), Some(b' ' | b'\n' | b'\t' | b'\r')) {
            self.at += 1;
        }
        &self.text[self.at..]
    }

    pub(super) fn skip(&mut self, bytes: usize) {
        self.at += bytes;
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Parsed<u8> {
        self.rest().bytes().next().ok_or(Unreadable::CutOff)
    }

    /// A syntax error at the first unread byte.
    pub(super) fn error(&self, cause: &str) -> Unreadable {
        Unreadable::syntax(cause, self.text, self.at)
    }

    /// Records a slip, or refuses it if mending is off.
    pub(super) fn allow_slip(&mut self, kind: MendKind, path: &Path<'_>) -> Parsed<()> {
        if !self.findings.is_mending() {
            return Err(self.error(&kind.to_string().replace('-', " ")));
        }
        self.findings.add_mend(kind, path);
        Ok(())
    }

    pub(super) fn value(&mut self, path: &Path<'_>) -> Parsed<Value> {
        match self.peek()? {
            b'{' => self.object(path).map(Value::Object),
            b'[' => self.array(path).map(Value::Array),
            b'"' | b'\'' => self.string(path).map(Value::String),
            b'-' | b'0'..=b'9' => self.number(),
            _ => self.word(path),
        }
    }

    fn object(&mut self, path: &Path<'_>) -> Parsed<Map<String, Value>> {
        let mut members = Map::new();
        self.sequence(b'}', path, |parser| parser.member(&mut members, path))?;
        Ok(members)
    }

    /// Reads one `key: value` into the object at `path`.
    fn member(&mut self, members: &mut Map<String, Value>, path: &Path<'_>) -> Parsed<()> {
        let key = self.key(path)?;
        self.findings.refuse_if_reserved(&key, path);
        if self.peek()? != b':' {
            return Err(self.error("expected `:` after a key; a quote inside a string needs a backslash"));
        }
        self.skip(1);
        let value = self.value(&Path::Key(path, &key))?;
        match members.entry(key) {
            Entry::Vacant(slot) => {
                slot.insert(value);
            }
            Entry::Occupied(first) if *first.get() == value => {
                self.findings.add_mend(MendKind::DuplicateKeys, &Path::Key(path, first.key()));
            }
            Entry::Occupied(first) => {
                let message =
                    || format!("given twice, as {} and as {}; give it once", describe(first.get()), describe(&value));
                self.findings.add_problem(&Path::Key(path, first.key()), message);
            }
        }
        Ok(())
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
        self.skip(1);
        while self.peek()? != close {
            element(self)?;
            let next = self.peek()?;
            if next == b',' {
                self.skip(1);
                if self.peek()? == close {
                    self.allow_slip(MendKind::TrailingComma, path)?;
                }
            } else if next != close {
                let close = char::from(close);
                let cause = format!("expected `,` or `{close}`; a quote inside a string needs a backslash");
                return Err(self.error(&cause));
            }
        }
        self.skip(1);
        self.depth -= 1;
        Ok(())
    }

    fn key(&mut self, path: &Path<'_>) -> Parsed<String> {
        if matches!(self.peek()?, b'"' | b'\'') {
            return self.string(path);
        }
        let key = leading(self.rest(), |c| c.is_alphanumeric() || matches!(c, '_' | '$' | '-'));
        if key.is_empty() {
            return Err(self.error("expected a key in double quotes"));
        }
        self.allow_slip(MendKind::UnquotedKeys, &Path::Key(path, key))?;
        self.skip(key.len());
        Ok(key.to_owned())
    }

    /// Reads a boolean or null.
    fn word(&mut self, path: &Path<'_>) -> Parsed<Value> {
        let rest = self.rest();
        let word = leading(rest, char::is_alphanumeric);
        let Some(&(_, value)) = WORDS.iter().find(|(known, _)| *known == word) else {
            // Outside any brackets, a text such as `No` is prose and not the start of `None`.
            let is_cut_off = self.depth > 0 && WORDS.iter().any(|(known, _)| known.starts_with(rest));
            return Err(if is_cut_off { Unreadable::CutOff } else { self.error("expected a JSON value") });
        };
        if word.starts_with(char::is_uppercase) {
            self.allow_slip(MendKind::PythonLiterals, path)?;
            self.findings.has_python_literals = true;
        }
        self.skip(word.len());
        Ok(value.map_or(Value::Null, Value::Bool))
    }

    fn number(&mut self) -> Parsed<Value> {
        let rest = self.rest();
        let Some(length) = number::literal_length(rest.as_bytes()) else {
            let is_cut_off = rest.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
            return Err(if is_cut_off { Unreadable::CutOff } else { self.error("expected a JSON number") });
        };
        let Some(number) = number::read(&rest[..length], &mut self.findings.whole_floats) else {
            return Err(self.error("the number is too large"));
        };
        self.skip(length);
        Ok(number.into())
    }

    fn string(&mut self, path: &Path<'_>) -> Parsed<String> {
        if self.peek()? == b'\'' {
            self.allow_slip(MendKind::SingleQuotes, path)?;
        }
        let literal = StringLiteral::read(self.text, self.at)?;

        // A model that wrote one backslash for itself may have meant the others so too, in any string of the call.
        self.saw_lone_backslashes |= literal.has_lone_backslashes;
        self.saw_doubtful_escapes |= literal.has_doubtful_escapes();
        let is_mixed_here = literal.has_lone_backslashes && literal.has_escapes;
        let is_mixed_in_call = self.saw_lone_backslashes && self.saw_doubtful_escapes;
        if is_mixed_here || is_mixed_in_call {
            return Err(self.error("escapes are mixed with lone backslashes; write each backslash as \\\\"));
        }

        self.at = literal.end;
        if literal.has_lone_backslashes {
            self.allow_slip(MendKind::BadEscape, path)?;
        }
        if literal.has_raw_controls {
            self.allow_slip(MendKind::RawControlCharacter, path)?;
        }
        Ok(literal.value)
    }
}

/// The longest start of `text` whose characters all belong.
pub(super) fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    let end = text.find(|c| !belongs(c)).unwrap_or(text.len());
    &text[..end]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const MAX_DEPTH: usize = 3;

    fn parse(text: &str, findings: &mut Findings) -> Parsed<Value> {
        Parser::new(text, MAX_DEPTH, findings).value(&Path::Root)
    }

    fn error(text: &str) -> Unreadable {
        parse(text, &mut Findings::with_mending(true)).unwrap_err()
    }

    #[test]
    fn each_slip_is_recorded_at_its_place_or_refused() {
        for (text, value, kind, path) in [
            (r#"{"a": [1,]}"#, json!([1]), MendKind::TrailingComma, "/a"),
            (r#"{"a": 'b'}"#, json!("b"), MendKind::SingleQuotes, "/a"),
            (r#"{"a": [None]}"#, json!([null]), MendKind::PythonLiterals, "/a/0"),
            (r#"{a: 1}"#, json!(1), MendKind::UnquotedKeys, "/a"),
            (r#"{"a": "\d"}"#, json!("\\d"), MendKind::BadEscape, "/a"),
            ("{\"a\": \"\n\"}", json!("\n"), MendKind::RawControlCharacter, "/a"),
        ] {
            let mut findings = Findings::with_mending(true);
            assert_eq!(parse(text, &mut findings), Ok(json!({ "a": value })));
            let mends = findings.into_mends("t").unwrap();
            assert_eq!(mends.iter().map(|mend| (mend.kind(), mend.path())).collect::<Vec<_>>(), [(kind, path)]);
            assert!(matches!(parse(text, &mut Findings::with_mending(false)), Err(Unreadable::Syntax(_))), "{text}");
        }
    }

    #[test]
    fn text_that_ends_early_is_cut_off() {
        for text in ["{", r#"{"a"#, r#"{"a":"#, r#"{"a": tr"#, r#"{"a": 1."#, r#"{"a": "\"#, "[1,"] {
            assert_eq!(error(text), Unreadable::CutOff, "{text}");
        }
    }

    #[test]
    fn an_error_says_where_it_is() {
        assert_eq!(error("[1,,3]"), Unreadable::Syntax(r#"expected a JSON value (at byte 3, before ",3]")"#.into()));
    }

    #[test]
    fn a_lone_backslash_casts_doubt_on_other_strings() {
        assert!(matches!(error(r#"["C:\temp", "C:\docs"]"#), Unreadable::Syntax(cause) if cause.contains("mixed")));
    }

    #[test]
    fn an_embedded_value_counts_the_levels_around_it() {
        let parse_member =
            |text| parse_embedded(text, &Path::Key(&Path::Root, "a"), MAX_DEPTH, &mut Findings::with_mending(true));
        assert_eq!(parse_member("[[1]]"), Some(json!([[1]])));
        assert_eq!(parse_member("[[[1]]]"), None);
        assert_eq!(parse_member("[1] and more"), None);
        assert_eq!(error("[[[[1]]]]"), Unreadable::TooDeep(MAX_DEPTH));
    }
}
