//! The regular expressions of a schema, in the dialects that people write and that readers take.
//!
//! JSON Schema prescribes ECMA-262, which is JavaScript's dialect. Many definitions are written in Python's
//! (`translate`), and the providers and clients that read an export each refuse some of ECMA-262 (`readers`).

mod lexer;
mod readers;
mod translate;

pub(super) use self::readers::without_needless_escapes;
pub(crate) use self::readers::{is_ecma_pattern, is_python_pattern};
pub(super) use self::translate::as_ecma;
