//! Stable, clash-free spellings for names that a provider or Python refuses.

use std::collections::{BTreeMap, BTreeSet};

/// An underscore and six hexadecimal digits.
const SUFFIX_BYTES: usize = 7;

/// Maps each name to its spelling. `fit` turns any name into an ASCII one that is allowed.
///
/// A name that needs no change keeps itself. Names that would share a spelling, or exceed `max` bytes,
/// get a suffix drawn from the name alone, so the outcome does not depend on their order.
pub(crate) fn spell<'a>(
    names: impl IntoIterator<Item = &'a str>,
    max: usize,
    fit: impl Fn(&str) -> String,
) -> BTreeMap<String, String> {
    let fitted: BTreeMap<&str, String> = names.into_iter().map(|name| (name, fit(name))).collect();
    let mut taken = BTreeSet::new();
    let mut contested = BTreeSet::new();
    for plain in fitted.values() {
        if !taken.insert(plain.clone()) {
            contested.insert(plain);
        }
    }

    let mut spellings = BTreeMap::new();
    for (&name, plain) in &fitted {
        let must_give_way = plain != name && contested.contains(plain);
        let spelling = if must_give_way || plain.len() > max {
            let stem = &plain[..plain.floor_char_boundary(max.saturating_sub(SUFFIX_BYTES))];
            claim_with_suffix(stem, fingerprint(name), &mut taken)
        } else {
            plain.clone()
        };
        spellings.insert(name.to_owned(), spelling);
    }
    spellings
}

/// Adds to `taken` the first free spelling of `stem` with a suffix, counting up from `suffix`.
fn claim_with_suffix(stem: &str, mut suffix: u64, taken: &mut BTreeSet<String>) -> String {
    loop {
        let spelling = format!("{stem}_{:06x}", suffix & 0xff_ffff);
        if taken.insert(spelling.clone()) {
            return spelling;
        }
        suffix = suffix.wrapping_add(1);
    }
}

/// `name` with `_` for everything but ASCII letters, digits and `extra`.
pub fn underscored(name: &str, extra: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !extra.contains(c), "_")
}

/// The [`underscored`] name, with a `_` before it if it would start with a digit or with `extra`.
pub(crate) fn identifier(name: &str, extra: &str) -> String {
    let plain = underscored(name, extra);
    if plain.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { plain } else { format!("_{plain}") }
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub(crate) fn fingerprint(text: &str) -> u64 {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    text.bytes().fold(OFFSET_BASIS, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(PRIME))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(names: &[&str], max: usize) -> BTreeMap<String, String> {
        spell(names.iter().copied(), max, |name| identifier(name, ""))
    }

    #[test]
    fn an_identifier_has_only_allowed_characters() {
        assert_eq!(identifier("a.b-é", "-"), "a_b-_");
        assert_eq!(identifier("2nd", ""), "_2nd");
        assert_eq!(identifier("-x", "-"), "_-x");
        assert_eq!(identifier("", ""), "_");
    }

    #[test]
    fn in_a_clash_the_name_that_needs_no_change_keeps_itself() {
        let spellings = spelt(&["a.b", "a_b", "c.d"], 64);
        assert_eq!(spellings["a_b"], "a_b");
        assert_eq!(spellings["c.d"], "c_d");
        assert_eq!(spellings["a.b"], format!("a_b_{:06x}", fingerprint("a.b") & 0xff_ffff));
        assert_eq!(spelt(&["c.d", "a_b", "a.b"], 64), spellings);
    }

    #[test]
    fn a_suffix_never_takes_another_name() {
        let usual = spelt(&["a.b", "a_b"], 64)["a.b"].clone();
        let spellings = spelt(&["a.b", "a_b", &usual], 64);
        assert_eq!(spellings[&usual], usual);
        assert_ne!(spellings["a.b"], usual);
    }

    #[test]
    fn long_names_are_cut_to_fit_and_stay_apart() {
        let spellings = spelt(&["a_long_name_one", "a_long_name_two"], 10);
        assert!(spellings.values().all(|spelling| spelling.len() == 10 && spelling.starts_with("a_l_")));
        assert_ne!(spellings["a_long_name_one"], spellings["a_long_name_two"]);
    }

    #[test]
    fn the_fingerprint_never_changes() {
        assert_eq!(fingerprint("a"), 0xaf63_dc4c_8601_ec8c);
    }
}
