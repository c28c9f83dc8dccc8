//! Translates a pattern from Python's dialect, most of which Go and Java share, into ECMA-262.
//!
//! Names and flags are spelt out rather than kept, because no one spelling of them suits both JavaScript and Python.

use std::collections::HashMap;

use super::lexer::{Lexer, Syntax, Token};
use super::readers::is_ecma_pattern;

/// The pattern in ECMA-262. It is `None` for one that is so already, or that has no sure translation.
pub(in crate::schema) fn as_ecma(pattern: &str) -> Option<String> {
    if is_ecma_pattern(pattern) {
        return None;
    }
    let mut translator = Translator::default();
    let mut lexer = Lexer::new(pattern, Syntax::Python);
    while let Some(token) = lexer.next() {
        match token {
            Token::Char('#') if translator.flags.is_verbose => lexer.skip_line(),
            Token::Char(space) if translator.flags.is_verbose && space.is_ascii_whitespace() => {}
            Token::Char(character) => translator.character(character),
            Token::Escape(escape) => translator.escape(escape)?,
            Token::Class { is_negated, members } => {
                let opening = if is_negated { "[^" } else { "[" };
                let members = class_members(&members, translator.flags)?;
                translator.output.extend([opening, &members, "]"]);
            }
            Token::Group(opening) => translator.group(opening)?,
            Token::Count(count) => {
                let opening = if count.starts_with(',') { "{0" } else { "{" };
                translator.output.extend([opening, count, "}"]);
            }
        }
    }
    Some(translator.output).filter(|translated| is_ecma_pattern(translated))
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignores_case: bool,
    is_multiline: bool,
    dot_matches_all: bool,
    is_verbose: bool,
}

impl Flags {
    /// Applies letters such as `i` or `s-i`.
    fn apply(&mut self, letters: &str) -> Option<()> {
        let mut is_on = true;
        for letter in letters.chars() {
            match letter {
                '-' => is_on = false,
                'i' => self.ignores_case = is_on,
                'm' => self.is_multiline = is_on,
                's' => self.dot_matches_all = is_on,
                'x' => self.is_verbose = is_on,
                // In a schema, `\w` and `\d` are ASCII whatever the flags.
                'a' | 'u' => {}
                _ => return None,
            }
        }
        Some(())
    }
}

#[derive(Default)]
struct Translator<'a> {
    output: String,
    flags: Flags,
    /// For each open group, the flags to go back to at its end.
    outer_flags: Vec<Flags>,
    captures: usize,
    numbers_by_name: HashMap<&'a str, usize>,
}

impl<'a> Translator<'a> {
    fn character(&mut self, character: char) {
        match character {
            ')' => {
                self.flags = self.outer_flags.pop().unwrap_or_default();
                self.output.push(')');
            }
            '.' if self.flags.dot_matches_all => self.output.push_str(r"[\s\S]"),
            '^' if self.flags.is_multiline => self.output.push_str(r"(?<![^\n])"),
            '$' if self.flags.is_multiline => self.output.push_str(r"(?![^\n])"),
            '{' | '}' | ']' => self.output.extend(['\\', character]),
            _ => match other_case(character).filter(|_| self.flags.ignores_case) {
                Some(other) => self.output.extend(['[', character, other, ']']),
                None => self.output.push(character),
            },
        }
    }

    fn escape(&mut self, escape: &str) -> Option<()> {
        match escape {
            "A" => self.output.push('^'),
            "Z" | "z" => self.output.push('$'),
            _ => self.output.push_str(&character_escape(escape, self.flags)?),
        }
        Some(())
    }

    fn group(&mut self, opening: &'a str) -> Option<()> {
        if opening.starts_with("(?#") && opening.ends_with(')') {
            return Some(());
        }
        if let Some(name) = between(opening, "(?P=", ')') {
            let number = self.numbers_by_name.get(name).filter(|_| !self.flags.ignores_case)?;
            // The group keeps a digit that follows from joining the number.
            self.output.push_str(&format!(r"(?:\{number})"));
            return Some(());
        }
        if let Some(letters) = between(opening, "(?", ')') {
            return self.flags.apply(letters);
        }

        self.outer_flags.push(self.flags);
        let name = between(opening, "(?P<", '>').or(between(opening, "(?<", '>'));
        if opening == "(" || name.is_some() {
            self.captures += 1;
            self.numbers_by_name.extend(name.map(|name| (name, self.captures)));
            self.output.push('(');
        } else if let Some(letters) = between(opening, "(?", ':') {
            self.flags.apply(letters)?;
            self.output.push_str("(?:");
        } else if ["(?=", "(?!", "(?<=", "(?<!"].contains(&opening) {
            self.output.push_str(opening);
        } else {
            return None;
        }
        Some(())
    }
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    text.strip_prefix(start)?.strip_suffix(end)
}

/// An escape that means the same inside a class and outside.
fn character_escape(escape: &str, flags: Flags) -> Option<String> {
    let digits = between(escape, "x{", '}').or(escape.strip_prefix(['x', 'u', 'U']));
    let Some(digits) = digits else {
        // A back-reference or a Unicode property cannot be spelt out in both cases.
        let depends_on_case = escape.starts_with(|c| matches!(c, '1'..='9' | 'k' | 'p' | 'P'));
        return match escape {
            _ if depends_on_case && flags.ignores_case => None,
            "a" => Some(r"\x07".into()),
            _ => Some(format!(r"\{escape}")),
        };
    };
    let character = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
    if flags.ignores_case && other_case(character).is_some() {
        return None;
    }
    match u16::try_from(character) {
        Ok(code) => Some(format!(r"\u{code:04x}")),
        Err(_) => Some(character.into()),
    }
}

fn class_members(members: &[Token<'_>], flags: Flags) -> Option<String> {
    // `[[:alpha:]]` and `[a-z&&[^b]]` mean one thing to Python and another to Go or Java.
    let is_disputed = |pair: &[Token<'_>]| {
        matches!(pair, [Token::Char('['), Token::Char(':')] | [Token::Char('&'), Token::Char('&')])
    };
    if members.windows(2).any(is_disputed) {
        return None;
    }
    let mut output = String::new();
    let mut rest = members;
    loop {
        match rest {
            [low, Token::Char('-'), high, after @ ..] if !is_set(low) && !is_set(high) => {
                output.extend([&class_member(low, flags)?, "-", &class_member(high, flags)?]);
                if flags.ignores_case {
                    output.push_str(&range_in_other_case(low, high)?);
                }
                rest = after;
            }
            [single, after @ ..] => {
                output.push_str(&class_member(single, flags)?);
                if let Token::Char(character) = single {
                    output.extend(other_case(*character).filter(|_| flags.ignores_case));
                }
                rest = after;
            }
            [] => return Some(output),
        }
    }
}

/// Whether it stands for many characters. A hyphen beside it, as in `[\w-.]`, is only a hyphen.
fn is_set(member: &Token<'_>) -> bool {
    matches!(member, Token::Escape(escape) if escape.starts_with(['d', 'D', 's', 'S', 'w', 'W', 'p', 'P']))
}

fn class_member(member: &Token<'_>, flags: Flags) -> Option<String> {
    match member {
        Token::Char(special @ ('-' | '[' | ']')) => Some(format!(r"\{special}")),
        Token::Char(character) => Some(character.to_string()),
        Token::Escape(escape) => character_escape(escape, flags),
        _ => None,
    }
}

/// Such as `A-F` for `a-f`, and nothing for `0-9`. A range that is only partly letters has no simple counterpart.
fn range_in_other_case(low: &Token<'_>, high: &Token<'_>) -> Option<String> {
    let (&Token::Char(low), &Token::Char(high)) = (low, high) else { return None };
    let distance = |from: char, to: char| u32::from(to).checked_sub(from.into());
    match (other_case(low), other_case(high)) {
        (Some(from), Some(to)) if distance(from, to) == distance(low, high) => Some(format!("{from}-{to}")),
        (None, None) if high < 'A' => Some(String::new()),
        _ => None,
    }
}

fn other_case(character: char) -> Option<char> {
    let other: Vec<char> =
        if character.is_lowercase() { character.to_uppercase().collect() } else { character.to_lowercase().collect() };
    match other[..] {
        [other] if other != character => Some(other),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_translations(pairs: &[(&str, &str)]) {
        for (python, ecma) in pairs {
            assert_eq!(as_ecma(python).as_deref(), Some(*ecma), "{python}");
        }
    }

    #[test]
    fn names_anchors_and_comments_are_spelt_out() {
        assert_translations(&[
            (r"(?#twice)\A(x)(?P<n>\d+)-(?P=n)0\Z", r"^(x)(\d+)-(?:\2)0$"),
            (r"\\Z\z", r"\\Z$"),
            (r"a{,3}{b}", r"a{0,3}\{b\}"),
            (r"[]a][\w-.]", r"[\]a][\w\-.]"),
            (r"\x{e9}\U0001F600\a", r"\u00e9😀\x07"),
        ]);
    }

    #[test]
    fn flags_hold_to_the_end_of_their_group() {
        assert_translations(&[
            (r"(?i)^é[^a-f0-9x]\d", r"^[éÉ][^a-fA-F0-9xX]\d"),
            (r"a((?i)b)c(?s:.).", r"a([bB])c(?:[\s\S])."),
            (r"(?m)^a$\Z", r"(?<![^\n])a(?![^\n])$"),
            ("(?x) a [ #] # not [ a class\n b", "a[ #]b"),
        ]);
    }

    #[test]
    fn what_is_right_or_in_doubt_is_left_alone() {
        let right = [r"^(?<n>a)\k<n>$", r"[^]", r"\p{L}"];
        let in_doubt =
            ["(", "[a", "[[a]", "(?#", "[[:alpha:]]", "a++", "(?>a)", r"(?i)(a)\1", "(?i)[A-z]", "(?P=lost)"];
        for pattern in right.into_iter().chain(in_doubt) {
            assert_eq!(as_ecma(pattern), None, "{pattern}");
        }
    }
}
