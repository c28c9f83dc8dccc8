//! What is surely valid at one place in the arguments, in a form that can be checked one token at a time.

use std::ops::RangeInclusive;
use std::sync::Arc;

use jsonschema::Validator;
use regex::Regex;
use serde_json::Value;

use crate::arguments::number::EXACT_FLOATS;
use crate::schema::{Bound, Types};

/// A position in a table of rules.
pub(super) type RuleId = usize;

/// The first rule of every table, which takes any value.
pub(super) const ANYTHING: RuleId = 0;
/// The second, which takes none, so that whatever reaches it goes to the full check.
pub(super) const DOUBT: RuleId = 1;

/// A set of a rule's properties, with one bit for each position in their list.
pub(super) type PropertySet = u64;
pub(super) const MAX_PROPERTIES: usize = PropertySet::BITS as usize;

/// A list of words up to this long is searched from its start, which is quicker than by halves.
const MAX_SCANNED_WORDS: usize = 32;

#[derive(Clone)]
pub(super) struct Rule {
    pub(super) types: Types,
    integers: RangeInclusive<i128>,
    floats: RangeInclusive<f64>,
    /// Of a string, in characters.
    pub(super) length: RangeInclusive<usize>,
    /// The only strings that are allowed, sorted.
    words: Option<Arc<[String]>>,
    pub(super) pattern: Option<Regex>,
    pub(super) format: Option<Arc<Validator>>,
    pub(super) items: RuleId,
    pub(super) item_count: RangeInclusive<usize>,
    /// At most [`MAX_PROPERTIES`].
    pub(super) properties: Vec<Property>,
    pub(super) required: PropertySet,
    pub(super) other_keys: RuleId,
}

#[derive(Clone)]
pub(super) struct Property {
    pub(super) name: String,
    pub(super) rule: RuleId,
}

impl Rule {
    pub(super) fn allowing(types: Types) -> Self {
        Self {
            types,
            integers: i128::MIN..=i128::MAX,
            // A larger float may be a rounded integer, which only the full check can tell.
            floats: (-EXACT_FLOATS).next_up()..=EXACT_FLOATS.next_down(),
            length: 0..=usize::MAX,
            words: None,
            pattern: None,
            format: None,
            items: ANYTHING,
            item_count: 0..=usize::MAX,
            properties: Vec::new(),
            required: 0,
            other_keys: ANYTHING,
        }
    }

    #[inline]
    pub(super) fn takes_integer(&self, value: i128) -> bool {
        self.types.allows(Types::INTEGER) && self.integers.contains(&value)
    }

    #[inline]
    pub(super) fn takes_float(&self, value: f64) -> bool {
        self.types.allows(Types::FRACTION) && self.floats.contains(&value)
    }

    #[inline]
    pub(super) fn takes_text(&self, text: &str) -> bool {
        // A character is one to four bytes, which mostly settles the length without counting.
        let surely_fits = text.len() <= *self.length.end() && text.len().div_ceil(4) >= *self.length.start();
        self.types.allows(Types::STRING)
            && (surely_fits || self.length.contains(&text.chars().count()))
            && self.words.as_ref().is_none_or(|words| is_among(words, text))
            && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
            && self.format.as_ref().is_none_or(|format| has_format(format, text))
    }

    /// The position of `key` among the properties.
    #[inline]
    pub(super) fn position_of(&self, key: &str) -> Option<usize> {
        self.properties.iter().position(|property| is_same(&property.name, key))
    }

    pub(super) fn narrow_integers(&mut self, range: RangeInclusive<i128>) {
        self.integers = *range.start().max(self.integers.start())..=*range.end().min(self.integers.end());
    }

    fn narrow_floats(&mut self, range: RangeInclusive<f64>) {
        self.floats = range.start().max(*self.floats.start())..=range.end().min(*self.floats.end());
    }

    /// Adds a bound to both integers and floats. `None` means that this cannot be done exactly.
    pub(super) fn narrow_numbers(&mut self, bound: Bound, limit: &Value) -> Option<()> {
        let float = limit.as_f64()?;
        let (floor, ceiling) = match limit.as_number()?.as_i128() {
            Some(whole) => (whole, whole),
            None if float.abs() < EXACT_FLOATS => (float.floor() as i128, float.ceil() as i128),
            None => return None,
        };
        let (integers, floats) = match bound {
            Bound::Minimum => (ceiling..=i128::MAX, float..=f64::MAX),
            Bound::ExclusiveMinimum => (floor + 1..=i128::MAX, float.next_up()..=f64::MAX),
            Bound::Maximum => (i128::MIN..=floor, f64::MIN..=float),
            Bound::ExclusiveMaximum => (i128::MIN..=ceiling - 1, f64::MIN..=float.next_down()),
        };
        self.narrow_integers(integers);
        self.narrow_floats(floats);
        Some(())
    }

    /// Takes only the strings and the null among `choices`. `None` means that the rule has a list already.
    pub(super) fn narrow_to_choices(&mut self, choices: &[Value]) -> Option<()> {
        if self.words.is_some() {
            return None;
        }
        self.types = self.types & Types::of_all(choices) & (Types::STRING | Types::NULL);
        let mut words: Vec<String> = choices.iter().filter_map(Value::as_str).map(String::from).collect();
        words.sort_unstable();
        self.words = Some(words.into());
        Some(())
    }
}

#[inline]
fn is_among(sorted_words: &[String], text: &str) -> bool {
    if sorted_words.len() <= MAX_SCANNED_WORDS {
        sorted_words.iter().any(|word| is_same(word, text))
    } else {
        sorted_words.binary_search_by(|word| word.as_str().cmp(text)).is_ok()
    }
}

/// Most names differ in their first byte, which spares a call to compare the rest.
#[inline]
fn is_same(left: &str, right: &str) -> bool {
    left.as_bytes().first() == right.as_bytes().first() && left == right
}

#[cold]
fn has_format(format: &Validator, text: &str) -> bool {
    format.is_valid(&text.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bounds_narrow_integers_and_floats_exactly() {
        let mut rule = Rule::allowing(Types::NUMBER);
        rule.narrow_numbers(Bound::Minimum, &json!(0.5)).unwrap();
        rule.narrow_numbers(Bound::ExclusiveMaximum, &json!(3)).unwrap();
        assert_eq!(rule.integers, 1..=2);
        assert_eq!(rule.floats, 0.5..=3_f64.next_down());
        assert_eq!(rule.narrow_numbers(Bound::Maximum, &json!(1e30)), None);
    }

    #[test]
    fn a_length_counts_characters() {
        let rule = Rule { length: 2..=2, ..Rule::allowing(Types::STRING) };
        assert!(rule.takes_text("ab") && rule.takes_text("éé"));
        assert!(!rule.takes_text("é") && !rule.takes_text("abc"));
    }

    #[test]
    fn short_and_long_lists_take_just_their_words() {
        for count in [3, 10 * MAX_SCANNED_WORDS] {
            let choices: Vec<Value> = (0..count).rev().map(|n| json!(n.to_string())).collect();
            let mut rule = Rule::allowing(Types::ANY);
            rule.narrow_to_choices(&choices).unwrap();
            assert!((0..count).all(|n| rule.takes_text(&n.to_string())));
            assert!(!rule.takes_text(&count.to_string()) && !rule.takes_integer(0));
        }
    }
}
