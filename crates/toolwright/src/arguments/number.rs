//! Number literals, read without silent rounding.

use serde_json::Number;

use super::findings::Findings;

/// From here on, not every integer is a float.
pub(super) const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;

/// The length of the JSON number that `text` starts with.
pub(super) fn literal_length(text: &[u8]) -> Option<usize> {
    let digits = |from: usize| {
        let count = text.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let start = usize::from(text.first() == Some(&b'-'));
    let mut end = digits(start)?;
    if text[start] == b'0' && end > start + 1 {
        return None;
    }
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        end = digits(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// Reads a whole literal, noting any rounding that would make it pass for an integer it is not.
pub(super) fn read(literal: &str, findings: &mut Findings) -> Option<Number> {
    if let Some(integer) = literal.parse().ok().filter(|_| literal != "-0").and_then(Number::from_i128) {
        return Some(integer);
    }
    let float: f64 = literal.parse().ok()?;
    if float.fract() == 0.0 {
        let exact = exact_integer(literal);
        findings.has_whole_floats = true;
        if exact != Some(float as i128) || float.abs() >= EXACT_FLOATS {
            findings.note_written(float, exact);
        }
        if exact != Some(float as i128) && !literal.contains(['.', 'e', 'E']) && float.to_string() != literal {
            findings.overflowed.insert(float.to_bits());
        }
    }
    Number::from_f64(float)
}

/// The integer that a literal such as `1.5e3` stands for, if it is one.
fn exact_integer(literal: &str) -> Option<i128> {
    let (mantissa, exponent) = literal.split_once(['e', 'E']).unwrap_or((literal, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    if matches!(significant, "" | "-") {
        return Some(0);
    }
    let zeros = i128::from(exponent.parse::<i64>().ok()?) + (digits.len() - significant.len()) as i128;
    let scale = 10_i128.checked_pow(u32::try_from(zeros - fraction.len() as i128).ok()?)?;
    significant.parse::<i128>().ok()?.checked_mul(scale)
}
