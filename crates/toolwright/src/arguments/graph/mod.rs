//! A schema as the mender and the explainer see it: for each place, the branches by which a value can be right.
//!
//! Each subschema becomes a `node`. References, `allOf` and unions are multiplied out once into `branches`, so neither
//! walker ever backtracks. With `A` for `{"allOf": [B, {"anyOf": [C, D]}]}`, the branches of `A` are `[B, C]` and
//! `[B, D]`. `schema_graph` answers questions about them.
//!
//! Whatever is not understood here allows anything. The verdict is always the validator's.

mod branches;
mod choices;
mod node;
mod schema_graph;

pub(super) use self::branches::{Branch, Branches};
pub(super) use self::schema_graph::SchemaGraph;
