//! Remembers which of a server's tools are writes, so that the server cannot later pass one off as read-only.

use std::collections::HashSet;

use crate::spelling::fingerprint;

/// Twice as many tools as one server may list at a time.
const MAX_NAMES: usize = 100_000;

/// The tools that a server has ever listed without the read-only mark.
#[derive(Default)]
pub(super) struct KnownWrites {
    /// Fingerprints, because a name may be of any length. A collision only makes a read count as a write.
    names: HashSet<u64>,
}

impl KnownWrites {
    pub(super) fn insert(&mut self, name: &str) {
        if !self.is_full() {
            self.names.insert(fingerprint(name));
        }
    }

    /// Once no more names can be remembered, any tool may have been a write.
    pub(super) fn may_contain(&self, name: &str) -> bool {
        self.is_full() || self.names.contains(&fingerprint(name))
    }

    fn is_full(&self) -> bool {
        self.names.len() >= MAX_NAMES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_names_is_bounded_and_frees_no_write() {
        let mut writes = KnownWrites::default();
        writes.insert("pay");
        assert!(writes.may_contain("pay") && !writes.may_contain("balance"));

        for number in 0..2 * MAX_NAMES {
            writes.insert(&number.to_string());
        }
        writes.insert("refund");
        assert_eq!(writes.names.len(), MAX_NAMES);
        assert!(writes.may_contain("pay") && writes.may_contain("refund"));
    }
}
