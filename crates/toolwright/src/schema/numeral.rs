//! Reads a string as a number, in any spelling that a lenient handler might accept, and compares it without rounding.

use std::cmp::Ordering;

/// Exponents stop here, far past any limit, so that sums of them cannot overflow.
const MAX_EXPONENT: i64 = i64::MAX / 4;

/// A string that is written like a number.
#[derive(Debug, PartialEq)]
pub(super) enum Numeral {
    Decimal(Decimal),
    /// `NaN`, or digits of another script. It is within no range.
    Incomparable,
}

impl Numeral {
    /// `None` for a string that is plainly not a number.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (sign, unsigned) = split_sign(text.trim());
        if unsigned.eq_ignore_ascii_case("nan") || has_foreign_digits(unsigned) {
            return Some(Self::Incomparable);
        }
        if unsigned.eq_ignore_ascii_case("inf") || unsigned.eq_ignore_ascii_case("infinity") {
            return Some(Self::Decimal(Decimal::infinite(sign)));
        }
        if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let plain = unsigned.replace('_', "").to_ascii_lowercase();
        let decimal = match plain.split_at_checked(2) {
            Some(("0x", digits)) => Decimal::from_radix(sign, digits, 16),
            Some(("0o", digits)) => Decimal::from_radix(sign, digits, 8),
            Some(("0b", digits)) => Decimal::from_radix(sign, digits, 2),
            _ => Decimal::from_unsigned(sign, &plain),
        };
        decimal.map(Self::Decimal)
    }
}

fn split_sign(text: &str) -> (Sign, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (Sign::Negative, rest),
        None => (Sign::Positive, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn has_foreign_digits(text: &str) -> bool {
    !text.is_ascii() && text.chars().all(|c| c.is_numeric() || matches!(c, '.' | '_'))
}

fn is_all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Negative,
    Zero,
    Positive,
}

/// The number `0.DIGITS` times ten to the `exponent`. No zero leads or trails, so each number has one form.
#[derive(Debug, PartialEq)]
pub(super) struct Decimal {
    sign: Sign,
    exponent: i64,
    digits: String,
}

impl Decimal {
    const ZERO: Self = Self { sign: Sign::Zero, exponent: 0, digits: String::new() };

    /// The number as serde_json writes it, which is how a model is told of it.
    pub(super) fn from_number(number: &serde_json::Number) -> Option<Self> {
        let text = number.to_string().to_ascii_lowercase();
        let (sign, unsigned) = split_sign(&text);
        Self::from_unsigned(sign, unsigned)
    }

    fn infinite(sign: Sign) -> Self {
        Self { sign, exponent: i64::MAX, digits: "1".into() }
    }

    /// Reads such forms as `95`, `095.`, `.5` and `9.5e+1`.
    fn from_unsigned(sign: Sign, text: &str) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once('e') {
            Some((mantissa, exponent)) => (mantissa, parse_exponent(exponent)?),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = format!("{whole}{fraction}");
        if written.is_empty() || !is_all_digits(&written) {
            return None;
        }
        let significant = written.trim_start_matches('0');
        if significant.is_empty() {
            return Some(Self::ZERO);
        }
        let digits_before_point = significant.len() as i64 - fraction.len() as i64;
        Some(Self { sign, exponent: exponent + digits_before_point, digits: significant.trim_end_matches('0').into() })
    }

    fn from_radix(sign: Sign, digits: &str, radix: u32) -> Option<Self> {
        if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
            return None;
        }
        match u128::from_str_radix(digits, radix) {
            Ok(value) => Self::from_unsigned(sign, &value.to_string()),
            Err(_) => Some(Self::infinite(sign)),
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let by_size = self.exponent.cmp(&other.exponent).then_with(|| self.digits.cmp(&other.digits));
        let by_value = if self.sign == Sign::Negative { by_size.reverse() } else { by_size };
        self.sign.cmp(&other.sign).then(by_value)
    }

    /// Whether this is a fraction that becomes the same float as `other`.
    pub(super) fn is_fraction_rounding_to(&self, other: &Self) -> bool {
        let has_fraction = self.digits.len() as i64 > self.exponent;
        has_fraction && self.to_float() == other.to_float()
    }

    fn to_float(&self) -> Option<f64> {
        let sign = if self.sign == Sign::Negative { "-" } else { "" };
        format!("{sign}0.{}e{}", self.digits, self.exponent).parse().ok()
    }
}

fn parse_exponent(text: &str) -> Option<i64> {
    let (sign, digits) = split_sign(text);
    if digits.is_empty() || !is_all_digits(digits) {
        return None;
    }
    let size = digits.parse().unwrap_or(MAX_EXPONENT).min(MAX_EXPONENT);
    Some(if sign == Sign::Negative { -size } else { size })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(text: &str) -> Decimal {
        match Numeral::parse(text) {
            Some(Numeral::Decimal(decimal)) => decimal,
            other => panic!("{text} gave {other:?}"),
        }
    }

    #[test]
    fn every_spelling_of_a_number_is_that_number() {
        let expected = Decimal::from_number(&95.into()).unwrap();
        for text in ["95", " 95\n", "+95", "095", "95.", "95.00", "9.5e1", ".95E+2", "950e-1", "9_5", "0x5F", "0o137"] {
            assert_eq!(decimal(text), expected, "{text}");
        }
        assert_eq!(decimal("-0.0e5"), Decimal::ZERO);
    }

    #[test]
    fn other_strings_are_not_numbers() {
        for text in
            ["", " ", "-", ".", "all", "e5", "5e", "95px", "1,000", "1.2.3", "--1", "_1", "0x", "2030-01-31", "9é"]
        {
            assert_eq!(Numeral::parse(text), None, "{text}");
        }
    }

    #[test]
    fn nan_and_foreign_digits_cannot_be_compared() {
        for text in ["NaN", "-nan", "９５", "٩٥.5"] {
            assert_eq!(Numeral::parse(text), Some(Numeral::Incomparable), "{text}");
        }
    }

    #[test]
    fn comparison_is_exact() {
        let huge = "1e99999999999999999999";
        let ascending =
            ["-inf", "-10", "-9.5", "0", "1e-999", "0.05", "30", "30.00000000000000000001", "100", huge, "inf"];
        for (position, left) in ascending.iter().enumerate() {
            for (other_position, right) in ascending.iter().enumerate() {
                assert_eq!(decimal(left).compare(&decimal(right)), position.cmp(&other_position), "{left} {right}");
            }
        }
    }
}
