//! The keys that no call may use.

/// serde_json takes an object with such a key for a wrapper, and reads the text under it as JSON in its place.
/// That text has been through no check, so the full check and the one-pass reader both refuse the key.
#[inline]
pub(super) fn is_reserved_key(key: &str) -> bool {
    key.starts_with("$serde_json::private::")
}
