//! Number literals, read without silent rounding.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use serde_json::Number;

use crate::schema::INTEGER_FORMATS;

/// 2⁵³. Below it every integer is a float, so the two convert and compare without loss.
pub(super) const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;

/// The integers that a `format` allows, if it is one of [`INTEGER_FORMATS`].
pub(super) fn integer_range(format: &str) -> Option<RangeInclusive<i128>> {
    let (_, low, high) = INTEGER_FORMATS.into_iter().find(|(name, ..)| *name == format)?;
    Some(low..=high)
}

/// The length of the JSON number that `text` starts with.
pub(super) fn literal_length(text: &[u8]) -> Option<usize> {
    let start = usize::from(text.first() == Some(&b'-'));
    let mut end = end_of_digits(text, start)?;
    let has_leading_zero = text[start] == b'0' && end > start + 1;
    if has_leading_zero {
        return None;
    }
    if text.get(end) == Some(&b'.') {
        end = end_of_digits(text, end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let sign_length = usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        end = end_of_digits(text, end + 1 + sign_length)?;
    }
    Some(end)
}

/// Where the run of digits at `start` ends, if there is one.
fn end_of_digits(text: &[u8], start: usize) -> Option<usize> {
    let count = text.iter().skip(start).take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then_some(start + count)
}

/// Reads a JSON number, unless it is too large for a float. One that comes out as a whole float is noted.
pub(super) fn read(literal: &str, whole_floats: &mut WholeFloats) -> Option<Number> {
    // As an integer, `-0` would lose its sign.
    if literal != "-0"
        && let Some(integer) = literal.parse().ok().and_then(Number::from_i128)
    {
        return Some(integer);
    }
    let float: f64 = literal.parse().ok()?;
    if float.fract() == 0.0 {
        whole_floats.note_literal(literal, float);
    }
    Number::from_f64(float)
}

/// The number, if it is held as a float and has no fraction.
pub(super) fn as_whole_float(number: &Number) -> Option<f64> {
    number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0)
}

/// What the whole floats of one call were written as.
///
/// A `Value` does not keep the digits. `5.0` and `5.00000000000000000001` give the same float, yet only the first may
/// become the integer 5. Floats are looked up here by their bits.
#[derive(Default)]
pub(crate) struct WholeFloats {
    has_any: bool,
    /// For each float that may differ from its digits, the integer that those stood for, if they stood for one.
    written_as: HashMap<u64, Option<i128>>,
    /// The floats that were written as integers, and rounded.
    rounded_integers: HashSet<u64>,
}

impl WholeFloats {
    pub(super) fn has_any(&self) -> bool {
        self.has_any
    }

    fn note_literal(&mut self, literal: &str, float: f64) {
        self.has_any = true;
        let written = integer_value(literal);
        let was_rounded = written != Some(float as i128);
        if was_rounded || float.abs() >= EXACT_FLOATS {
            self.note_written_as(float.to_bits(), written);
        }
        // A literal that is the float's own spelling loses nothing when it is written out again.
        let is_integer_literal = !literal.contains(['.', 'e', 'E']);
        if was_rounded && is_integer_literal && float.to_string() != literal {
            self.rounded_integers.insert(float.to_bits());
        }
    }

    /// Notes a whole float whose digits are gone, because the arguments came as a value.
    pub(super) fn note_parsed(&mut self, float: f64) {
        self.has_any = true;
        // Whoever parsed it may have rounded it.
        if float.abs() >= EXACT_FLOATS {
            self.note_written_as(float.to_bits(), None);
        }
    }

    fn note_written_as(&mut self, bits: u64, written: Option<i128>) {
        let known = self.written_as.entry(bits).or_insert(written);
        // If two different literals gave this float, neither can be told from the other.
        if *known != written {
            *known = None;
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.has_any |= other.has_any;
        for (bits, written) in other.written_as {
            self.note_written_as(bits, written);
        }
        self.rounded_integers.extend(other.rounded_integers);
    }

    /// The integer that a whole float was written as, if it was one.
    pub(super) fn exact_integer(&self, float: f64) -> Option<i128> {
        match self.written_as.get(&float.to_bits()) {
            Some(&written) => written,
            None => Some(float as i128),
        }
    }

    pub(super) fn is_rounded_integer(&self, float: f64) -> bool {
        self.rounded_integers.contains(&float.to_bits())
    }
}

/// The integer that a literal such as `1.5e3` stands for, if it is one.
fn integer_value(literal: &str) -> Option<i128> {
    let (mantissa, exponent) = literal.split_once(['e', 'E']).unwrap_or((literal, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    // The value is `significant` times ten to this power. A negative power leaves a fraction.
    let trailing_zeros = digits.len() - significant.len();
    let power = i128::from(exponent.parse::<i64>().ok()?) + trailing_zeros as i128 - fraction.len() as i128;
    let scale = 10_i128.checked_pow(u32::try_from(power).ok()?)?;
    significant.parse::<i128>().ok()?.checked_mul(scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(literals: &[&str]) -> WholeFloats {
        let mut whole_floats = WholeFloats::default();
        for literal in literals {
            read(literal, &mut whole_floats).unwrap();
        }
        whole_floats
    }

    #[test]
    fn a_literal_follows_the_grammar_of_json() {
        assert_eq!(literal_length(b"-12.5e+3,"), Some(8));
        assert_eq!(literal_length(b"0x1"), Some(1));
        for text in ["", "-", "+1", "01", "1.", ".5", "1e", "1e+"] {
            assert_eq!(literal_length(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_literal_is_an_integer_by_its_digits() {
        assert_eq!(integer_value("1.5e3"), Some(1500));
        assert_eq!(integer_value("-1200e-2"), Some(-12));
        assert_eq!(integer_value("-0.0e99999999999999999999"), Some(0));
        assert_eq!(integer_value("5.00000000000000000001"), None);
        assert_eq!(integer_value("1e39"), None);
    }

    #[test]
    fn a_whole_float_gives_the_integer_that_was_written() {
        assert_eq!(read_all(&["5.0"]).exact_integer(5.0), Some(5));
        assert_eq!(read_all(&["5.00000000000000000001"]).exact_integer(5.0), None);
        assert_eq!(read_all(&["9007199254740993.0"]).exact_integer(EXACT_FLOATS), Some(9_007_199_254_740_993));
    }

    #[test]
    fn two_literals_for_one_float_give_no_integer() {
        assert_eq!(read_all(&["9007199254740993.0", "9007199254740992.0"]).exact_integer(EXACT_FLOATS), None);
    }

    #[test]
    fn an_integer_past_64_bits_is_known_to_be_rounded() {
        assert!(!read_all(&["18446744073709551615"]).has_any());
        assert!(read_all(&["18446744073709551617"]).is_rounded_integer(2_f64.powi(64)));
        assert!(!read_all(&["18446744073709551616"]).is_rounded_integer(2_f64.powi(64)));
        assert_eq!(read("1e999", &mut WholeFloats::default()), None);
    }
}
