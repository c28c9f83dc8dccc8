//! Splits a pattern into tokens, so that an escaped or bracketed character is never taken for syntax.

/// The two syntaxes differ in where a class ends: `[]a]` is one class in Python, and `[]` is one in ECMA-262.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Ecma,
    Python,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Char(char),
    /// What follows a backslash, such as `d`, `x41` or `p{L}`.
    Escape(&'a str),
    /// The members of a class are characters and escapes. The hyphen of a range is among them.
    Class {
        is_negated: bool,
        members: Vec<Token<'a>>,
    },
    /// The start of a group, such as `(`, `(?=` or `(?P<name>`. Python's `(?i)`, `(?#…)` and `(?P=name)` come whole.
    Group(&'a str),
    /// What stands between the braces of a quantifier, such as `1,3`.
    Count(&'a str),
}

/// It accepts any text. Whether the tokens make a pattern is for a parser to say.
pub(super) struct Lexer<'a> {
    rest: &'a str,
    syntax: Syntax,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(pattern: &'a str, syntax: Syntax) -> Self {
        Self { rest: pattern, syntax }
    }

    /// Passes over a comment of Python's verbose mode.
    pub(super) fn skip_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after);
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.ceil_char_boundary(bytes));
        self.rest = rest;
        taken
    }

    /// The length of the text up to and with the first of `ends`, or of all that is left.
    fn length_through(&self, ends: &[char]) -> usize {
        self.rest.find(ends).map_or(self.rest.len(), |at| at + 1)
    }

    fn char_or_escape(&mut self) -> Option<Token<'a>> {
        let first = self.take(1).chars().next()?;
        if first != '\\' {
            return Some(Token::Char(first));
        }
        let length = match self.rest.as_bytes() {
            [b'p' | b'P' | b'u' | b'x' | b'N', b'{', ..] => self.length_through(&['}']),
            [b'k', b'<', ..] => self.length_through(&['>']),
            [b'c', ..] => 2,
            [b'x', ..] => 3,
            [b'u', ..] => 5,
            [b'U', ..] => 9,
            _ => 1,
        };
        Some(Token::Escape(self.take(length)))
    }

    fn class(&mut self) -> Token<'a> {
        let is_negated = self.rest.starts_with("[^");
        self.take(if is_negated { 2 } else { 1 });
        let mut members = Vec::new();
        while let Some(member) = self.char_or_escape() {
            let may_end = self.syntax == Syntax::Ecma || !members.is_empty();
            if member == Token::Char(']') && may_end {
                return Token::Class { is_negated, members };
            }
            members.push(member);
        }
        // The class is never closed. No parser takes this token, so the mistake is not lost.
        Token::Group("[")
    }

    fn group(&mut self) -> Token<'a> {
        let length = match self.rest.as_bytes() {
            [_, b'?', b'#', ..] | [_, b'?', b'P', b'=', ..] => self.length_through(&[')']),
            [_, b'?', b'<', b'=' | b'!', ..] => 4,
            [_, b'?', b'<', ..] | [_, b'?', b'P', b'<', ..] => self.length_through(&['>']),
            [_, b'?', b'a'..=b'z' | b'-', ..] => self.length_through(&[':', ')']),
            [_, b'?', ..] => 3,
            _ => 1,
        };
        Token::Group(self.take(length))
    }

    fn count(&mut self) -> Option<Token<'a>> {
        let inside = self.rest.strip_prefix('{')?;
        let length = inside.find(|c: char| !c.is_ascii_digit() && c != ',')?;
        if length == 0 || !inside[length..].starts_with('}') {
            return None;
        }
        self.take(length + 2);
        Some(Token::Count(&inside[..length]))
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        match self.rest.chars().next()? {
            '[' => Some(self.class()),
            '(' => Some(self.group()),
            _ => self.count().or_else(|| self.char_or_escape()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Token::{Char, Class, Count, Escape, Group};
    use super::*;

    fn tokens(pattern: &str, syntax: Syntax) -> Vec<Token<'_>> {
        Lexer::new(pattern, syntax).collect()
    }

    #[test]
    fn escaped_and_bracketed_characters_are_not_syntax() {
        assert_eq!(
            tokens(r"(?P<n>\\p{2}[(\p{L}])", Syntax::Python),
            [
                Group("(?P<n>"),
                Escape("\\"),
                Char('p'),
                Count("2"),
                Class { is_negated: false, members: vec![Char('('), Escape("p{L}")] },
                Char(')'),
            ]
        );
    }

    #[test]
    fn a_leading_bracket_is_a_member_only_in_python() {
        assert_eq!(tokens("[^]]", Syntax::Python), [Class { is_negated: true, members: vec![Char(']')] }]);
        assert_eq!(tokens("[^]]", Syntax::Ecma), [Class { is_negated: true, members: vec![] }, Char(']')]);
    }

    #[test]
    fn a_cut_pattern_ends_between_characters() {
        assert_eq!(tokens(r"\xaé", Syntax::Python), [Escape("xaé")]);
        assert_eq!(tokens("(?é\\", Syntax::Python), [Group("(?é"), Escape("")]);
    }
}
