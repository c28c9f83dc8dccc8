//! Which patterns the readers of an exported schema can compile.

use super::lexer::{Lexer, Syntax, Token};

/// The characters that JavaScript lets a backslash precede under the `u` flag.
const SYNTAX_CHARACTERS: &str = r"^$\.*+?()[]{}|/";

pub(crate) fn is_ecma_pattern(pattern: &str) -> bool {
    jsonschema_regex::is_valid_ecma_regex(pattern)
}

/// Whether it is ECMA-262 that Python's `re` compiles too.
pub(crate) fn is_python_pattern(pattern: &str) -> bool {
    // For each open group, whether it is or lies in a look-behind, which in Python has a fixed width.
    let mut open_groups: Vec<bool> = Vec::new();
    for token in Lexer::new(pattern, Syntax::Ecma) {
        let looks_behind = open_groups.last() == Some(&true);
        let is_known = match token {
            Token::Group(opening) => {
                open_groups.push(looks_behind || matches!(opening, "(?<=" | "(?<!"));
                let is_named = opening.ends_with('>');
                !is_named
            }
            Token::Char(')') => open_groups.pop().is_some(),
            Token::Char('*' | '+' | '?' | '|') => !looks_behind,
            Token::Count(count) => !looks_behind || !count.contains(','),
            Token::Class { members, .. } => !members.is_empty() && !members.iter().any(is_unknown_to_python),
            other => !is_unknown_to_python(&other),
        };
        if !is_known {
            return false;
        }
    }
    is_ecma_pattern(pattern)
}

fn is_unknown_to_python(token: &Token<'_>) -> bool {
    matches!(token, Token::Escape(escape) if escape.starts_with(['p', 'P', 'k', 'c']) || escape.starts_with("u{"))
}

/// The same pattern without escapes such as `\-` and `\_`, which JavaScript refuses under the `u` flag.
pub(in crate::schema) fn without_needless_escapes(pattern: &str) -> String {
    if !is_ecma_pattern(pattern) {
        return pattern.to_owned();
    }
    let mut output = String::new();
    for token in Lexer::new(pattern, Syntax::Ecma) {
        write_token(&token, &mut output);
    }
    output
}

fn write_token(token: &Token<'_>, output: &mut String) {
    match token {
        Token::Char(character) => output.push(*character),
        Token::Escape(escape) if escape.starts_with(is_plain) => output.push_str(escape),
        Token::Escape(escape) => output.extend(["\\", escape]),
        Token::Group(opening) => output.push_str(opening),
        Token::Count(count) => output.extend(["{", count, "}"]),
        Token::Class { is_negated, members } => {
            output.push_str(if *is_negated { "[^" } else { "[" });
            for member in members {
                match member {
                    // Here a bare hyphen would make a range.
                    Token::Escape("-") => output.push_str(r"\-"),
                    other => write_token(other, output),
                }
            }
            output.push(']');
        }
    }
}

/// Whether a backslash before it changes nothing.
fn is_plain(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !SYNTAX_CHARACTERS.contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_lacks_some_of_ecma_262() {
        for pattern in [r"\p{L}", r"[^\P{Cc}]", "(?<n>a)", r"\u{1F600}", r"\cA", "[^]", "(?<=a+)b", "(?<!(a|bc))", "("]
        {
            assert!(!is_python_pattern(pattern), "{pattern}");
        }
        for pattern in [r"^\\p{2}$", r"^(?!_)[\w.]+$", r"(?<=a{2}[+])b+", r"(a)\1", r"[(?<n>]"] {
            assert!(is_python_pattern(pattern), "{pattern}");
        }
    }

    #[test]
    fn only_needless_escapes_go() {
        assert_eq!(without_needless_escapes(r"^\d{2}\-\_\.[a\-z\@\]]\\-$"), r"^\d{2}-_\.[a\-z@\]]\\-$");
    }
}
