//! The values of an `enum` or a `const`, with lookups that do not slow down as the list grows.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use jsonschema::json::cmp::equal;
use serde_json::Value;

/// A list up to this long is searched from its start, which is quicker than hashing.
const MAX_SCANNED: usize = 8;

/// The indexes hold positions in `listed`. They are built on first use, since most tools never need them.
pub(super) struct Choices {
    listed: Vec<Value>,
    by_hash: OnceLock<HashMap<u64, Vec<usize>>>,
    by_lowercase: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Choices {
    pub(super) fn new(listed: &[Value]) -> Self {
        Self { listed: listed.to_vec(), by_hash: OnceLock::new(), by_lowercase: OnceLock::new() }
    }

    pub(super) fn listed(&self) -> &[Value] {
        &self.listed
    }

    /// Whether a value is listed. As in JSON Schema, `1` equals `1.0`.
    pub(super) fn contains(&self, value: &Value) -> bool {
        if self.listed.len() <= MAX_SCANNED {
            return self.listed.iter().any(|choice| equal(choice, value));
        }
        let index = self.by_hash.get_or_init(|| self.index_by(|choice| Some(hash_of(choice))));
        self.at(index.get(&hash_of(value))).any(|choice| equal(choice, value))
    }

    /// The listed strings for which [`lowercase`] gives this text.
    pub(super) fn with_lowercase(&self, text: &str) -> impl Iterator<Item = &Value> {
        let index = self.by_lowercase.get_or_init(|| self.index_by(|choice| choice.as_str().map(lowercase)));
        self.at(index.get(text))
    }

    fn at<'a>(&'a self, positions: Option<&'a Vec<usize>>) -> impl Iterator<Item = &'a Value> {
        positions.into_iter().flatten().map(|&position| &self.listed[position])
    }

    fn index_by<K: Hash + Eq>(&self, key_of: impl Fn(&Value) -> Option<K>) -> HashMap<K, Vec<usize>> {
        let mut index = HashMap::<K, Vec<usize>>::new();
        for (position, choice) in self.listed.iter().enumerate() {
            if let Some(key) = key_of(choice) {
                index.entry(key).or_default().push(position);
            }
        }
        index
    }
}

/// Lowers each character alone. `str::to_lowercase` would treat a Greek sigma by its place in the word.
pub(super) fn lowercase(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

/// A hash that is the same for values that JSON Schema holds equal, which `Value`'s own is not.
fn hash_of(value: &Value) -> u64 {
    match value {
        Value::Number(number) => match number.as_i128() {
            Some(integer) => hash(integer),
            None => match number.as_f64() {
                Some(float) if float.fract() == 0.0 && float.abs() <= u64::MAX as f64 => hash(float as i128),
                float => hash(float.map(f64::to_bits)),
            },
        },
        Value::Array(items) => items.iter().fold(0, |so_far, item| hash((so_far, hash_of(item)))),
        // A sum does not depend on the order of the keys.
        Value::Object(members) => {
            members.iter().map(|(key, member)| hash((key, hash_of(member)))).fold(0, u64::wrapping_add)
        }
        Value::Null | Value::Bool(_) | Value::String(_) => hash(value),
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_list_finds_what_a_scan_would() {
        let listed = json!([0, 1, 2.0, 2.5, 1e300, u64::MAX, "1", null, true, [1, 2], { "a": [3] }]);
        let choices = Choices::new(listed.as_array().unwrap());
        assert!(choices.listed().len() > MAX_SCANNED);
        for value in
            json!([-0.0, 1.0, 2, 2.5, 1e300, u64::MAX, "1", null, [1.0, 2], { "a": [3.0] }]).as_array().unwrap()
        {
            assert!(choices.contains(value), "{value}");
        }
        for value in json!([3, "2", false, u64::MAX - 1, [2, 1], [], {}, { "b": [3] }]).as_array().unwrap() {
            assert!(!choices.contains(value), "{value}");
        }
    }

    #[test]
    fn strings_are_found_whatever_their_case() {
        let choices = Choices::new(&[json!("mW"), json!(1), json!("MW"), json!("kW")]);
        assert_eq!(choices.with_lowercase("mw").collect::<Vec<_>>(), ["mW", "MW"]);
        assert_eq!(choices.with_lowercase("w").count(), 0);
    }
}
