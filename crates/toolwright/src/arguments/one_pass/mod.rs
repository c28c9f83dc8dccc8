//! The fast path: checks arguments while serde reads them into the handler's own type.
//!
//! It may only ever say yes. On a failure, a keyword that it does not know or any other doubt it says nothing,
//! and the ordinary path decides.

mod plan;
mod reader;

pub(super) use self::plan::Plan;
pub(super) use self::reader::read;

/// serde_json takes an object with such a key for a wrapper, and reads the text under it as JSON in its place.
/// That text has been through no check, so both paths refuse the key.
#[inline]
pub(crate) fn is_reserved_key(key: &str) -> bool {
    key.starts_with("$serde_json::private::")
}
