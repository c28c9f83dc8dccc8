//! JSON Schema documents: deriving, compiling and rewriting them.
//!
//! A tool's schema comes from a Rust type (`derived`) or from a definition that somebody wrote (`dialect`). The
//! registry compiles it into a validator (`compile`). Providers and Python stubs cannot say all that JSON Schema can,
//! so they start from a plainer form of it (`flatten`, `variants`, `merge`).
//!
//! `keywords`, `types` and `walk` hold what all of these share.

mod compile;
mod derived;
mod dialect;
mod flatten;
mod keywords;
mod merge;
mod types;
mod variants;
mod walk;

pub(crate) use self::compile::{compile, regex};
pub(crate) use self::derived::{input_schema_of, output_schema_of};
pub(crate) use self::dialect::{allow_null, standardise};
pub(crate) use self::flatten::{Flat, flatten};
pub(crate) use self::keywords::{ANNOTATIONS, Bound, INTEGER_FORMATS, Keywords, choices, is_old_draft, required_names};
pub(crate) use self::types::Types;
pub(crate) use self::variants::merge_variants;
pub(crate) use self::walk::{deeper_than, for_each_subschema, resolve};
