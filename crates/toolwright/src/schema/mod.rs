//! JSON Schema documents: deriving, compiling and rewriting them.
//!
//! A tool's schema comes from a Rust type (`derived`) or from a definition that somebody wrote (`dialect`). The
//! registry compiles it into a validator (`compile`). Providers and Python stubs cannot say all that JSON Schema can,
//! so they start from a plainer form of it (`flatten`, `variants`, `merge`).
//!
//! Calls are held to a little more than the exported schema says: to the constraints that schemars dropped from it
//! (`declared`, `enforced`), and to ranges on numeric strings (`string_range`, `numeral`).
//!
//! `keywords`, `types`, `walk` and `places` hold what all of these share.

mod compile;
mod declared;
mod derived;
mod dialect;
mod enforced;
mod flatten;
mod keywords;
mod merge;
mod numeral;
mod places;
mod portable;
mod string_range;
mod types;
mod variants;
mod walk;

pub(crate) use self::compile::{compile, regex};
pub(crate) use self::declared::{DeriveSchema, keep_constraint};
pub(crate) use self::derived::{input_schema_of, output_schema_of};
pub(crate) use self::dialect::{allow_null, standardise};
pub(crate) use self::enforced::enforced_schema;
pub(crate) use self::flatten::{Flat, flatten};
pub(crate) use self::keywords::{ANNOTATIONS, Bound, INTEGER_FORMATS, Keywords, choices, is_old_draft, required_names};
pub(crate) use self::portable::portable;
pub(crate) use self::string_range::{STRING_RANGE, with_string_ranges};
pub(crate) use self::types::Types;
pub(crate) use self::variants::merge_variants;
pub(crate) use self::walk::{deeper_than, for_each_subschema, resolve};
