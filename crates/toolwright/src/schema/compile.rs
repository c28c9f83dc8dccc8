//! Compiles schemas into validators, and their patterns into regular expressions.

use jsonschema::{ValidationError, Validator};
use serde_json::{Number, Value};

use super::keywords::INTEGER_FORMATS;
use super::string_range::{STRING_RANGE, compile_string_range};
use super::walk::{MAX_DEPTH, deeper_than};
use crate::text::clip;

/// Compiles a schema with formats asserted and every outside reference refused.
pub(crate) fn compile(schema: &Value) -> Result<Validator, String> {
    if deeper_than(schema, MAX_DEPTH) {
        return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
    }
    let mut options = jsonschema::options().offline().should_validate_formats(true);
    for (name, low, high) in INTEGER_FORMATS {
        let in_range = move |number: &Number| number.as_i128().is_none_or(|whole| (low..=high).contains(&whole));
        options = options.with_number_format(name, in_range);
    }
    // Draft 7 does not know `uuid`, yet its schemas use it.
    options = options.with_format("uuid", is_uuid);
    options = options.with_keyword(STRING_RANGE, compile_string_range);
    options.build(schema).map_err(|error| describe_defect(&error))
}

fn describe_defect(error: &ValidationError<'_>) -> String {
    let cause = clip(&error.to_string(), 400).into_owned();
    match error.instance_path().as_str() {
        "" => cause,
        path => format!("at {path}: {cause}"),
    }
}

fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// Compiles an ECMA-262 pattern, unless it needs look-around or back-references.
pub(crate) fn regex(pattern: &str) -> Option<regex::Regex> {
    let translated = jsonschema_regex::to_rust_regex(pattern).ok()?;
    regex::Regex::new(&translated).ok()
}
