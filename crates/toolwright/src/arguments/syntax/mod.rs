//! From a call's text to a value, with no regard to any schema.
//!
//! `surroundings` finds the value in the text, `parser` reads it, and `string` reads the string literals in it. Each
//! accepts the slips of syntax that have one reading. None of them ever closes what was left open.

mod parser;
mod string;
mod surroundings;
mod unreadable;

pub(super) use self::parser::parse_embedded;
pub(super) use self::surroundings::parse_arguments;
pub(super) use self::unreadable::Unreadable;
