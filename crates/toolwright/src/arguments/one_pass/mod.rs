//! The fast path: checks arguments while serde reads them into the handler's own type.
//!
//! At registration, `rule_table` compiles the schema into a `rule` for each place. During a call, `reader` stands between
//! serde_json and the type, and holds each token against the rule of its place.
//!
//! It may only ever say yes. On a failure, a keyword that it does not know or any other doubt it says nothing,
//! and the full check decides.

mod reader;
mod rule;
mod rule_table;

pub(super) use self::reader::read;
pub(super) use self::rule_table::RuleTable;
