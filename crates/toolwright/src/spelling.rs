//! Stable, clash-free spellings for names that a provider or Python refuses.

use std::collections::{BTreeMap, BTreeSet};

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
    let mut claims = BTreeMap::<&str, usize>::new();
    for spelling in fitted.values() {
        *claims.entry(spelling).or_default() += 1;
    }
    let mut taken: BTreeSet<String> = fitted.values().cloned().collect();
    let mut spelled = BTreeMap::new();
    for (&name, plain) in &fitted {
        let mut spelling = plain.clone();
        if plain.len() > max || (plain != name && claims.get(plain.as_str()) > Some(&1)) {
            let stem = &plain[..plain.floor_char_boundary(max.saturating_sub(7))];
            let mut suffix = fingerprint(name);
            loop {
                spelling = format!("{stem}_{:06x}", suffix & 0xff_ffff);
                if taken.insert(spelling.clone()) {
                    break;
                }
                suffix = suffix.wrapping_add(1);
            }
        }
        spelled.insert(name.to_owned(), spelling);
    }
    spelled
}

/// `name` with `_` for everything but ASCII letters, digits and `extra`, and never a digit or `extra` first.
pub(crate) fn identifier(name: &str, extra: &str) -> String {
    let kept = |c: char| if c.is_ascii_alphanumeric() || extra.contains(c) { c } else { '_' };
    let plain: String = name.chars().map(kept).collect();
    if plain.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { plain } else { format!("_{plain}") }
}

/// FNV-1a, which unlike the standard hasher is the same in every release.
pub(crate) fn fingerprint(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
