//! JSON Schema documents: deriving, compiling and rewriting them.
//!
//! A tool's schema comes from a Rust type (`derived`) or from a definition that somebody wrote (`vendor_words`, `correct`,
//! `pattern`). The registry compiles it into a validator (`compile`). MCP clients get it in the form that all of them
//! accept (`portable`). Providers and Python stubs cannot say all that JSON Schema can, so they start from a plainer
//! form of it (`flatten`, `variants`, `merge`).
//!
//! Calls are held to a little more than the exported schema says: to the constraints that schemars dropped from it
//! (`declared`, `enforced`), and to ranges on numeric strings (`string_range`, `numeral`). They may use a
//! type's `aliases`. Arguments that the host binds are taken out of the schema that a caller sees (`parameters`).
//!
//! `keywords`, `draft`, `types`, `walk` and `places` hold what all of these share.

mod aliases;
mod compile;
mod correct;
mod declared;
mod derived;
mod draft;
mod enforced;
mod flatten;
mod keywords;
mod merge;
mod numeral;
mod parameters;
mod pattern;
mod places;
mod portable;
mod string_range;
mod types;
mod variants;
mod vendor_words;
mod walk;

pub(crate) use self::aliases::{KEY_ALIASES, VALUE_ALIASES, keep_field_aliases, keep_variant_aliases};
pub(crate) use self::compile::{compile, regex};
pub(crate) use self::correct::standardise;
pub(crate) use self::declared::{DeriveSchema, keep_constraint};
pub(crate) use self::derived::{input_schema_of, output_schema_of};
pub(crate) use self::draft::is_old_draft;
pub(crate) use self::enforced::{complete_schema, enforced_schema};
pub(crate) use self::flatten::{Flat, flatten};
pub(crate) use self::keywords::{
    ANNOTATIONS, Bound, INTEGER_FORMATS, Keywords, add_note, choices, is_number_format, patterns, remove_repeated,
    required_names,
};
pub(crate) use self::parameters::{parameter_names, without_parameters};
pub(crate) use self::pattern::{is_ecma_pattern, is_python_pattern};
pub(crate) use self::portable::portable;
pub(crate) use self::string_range::{STRING_RANGE, with_string_ranges};
pub(crate) use self::types::Types;
pub(crate) use self::variants::merge_variants;
pub(crate) use self::vendor_words::allow_null;
pub(crate) use self::walk::{any_subschema, deeper_than, for_each_subschema, pointer_step, resolve};
