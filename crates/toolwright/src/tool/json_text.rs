//! Rewrites the text inside JSON, so that the JSON stays valid whatever is put in its place.

use serde_json::Value;

pub(super) type MapText<'a> = &'a mut dyn FnMut(&str) -> String;

/// Maps each key, string and number of valid JSON text. It works on the text, so that the keys keep their order.
pub(super) fn map_json_text(json: &str, map: MapText<'_>) -> String {
    let mut mapped = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
        let (structure, from_token) = rest.split_at(start);
        let (token, after) = from_token.split_at(token_length(from_token));
        mapped.push_str(structure);

        // A string is mapped as its reader sees it, without escapes. A number is mapped as it is written.
        let text = serde_json::from_str::<String>(token).unwrap_or_else(|_| token.to_owned());
        let replacement = map(&text);
        if replacement == text {
            mapped.push_str(token);
        } else {
            mapped.push_str(&Value::String(replacement).to_string());
        }
        rest = after;
    }
    mapped + rest
}

/// The length of the string or number that `text` starts with.
fn token_length(text: &str) -> usize {
    if !text.starts_with('"') {
        return text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c)).unwrap_or(text.len());
    }
    let mut is_escaped = false;
    for (position, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return position + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

/// The same as [`map_json_text`], for a value.
pub(super) fn map_value_text(value: &mut Value, map: MapText<'_>) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::String(text) => *text = map(text),
        Value::Number(number) => {
            let written = number.to_string();
            let replacement = map(&written);
            if replacement != written {
                *value = Value::String(replacement);
            }
        }
        Value::Array(items) => {
            for item in items {
                map_value_text(item, map);
            }
        }
        Value::Object(members) => {
            for (key, mut member) in std::mem::take(members) {
                map_value_text(&mut member, map);
                members.insert(map(&key), member);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_values_are_mapped_alike() {
        let cases = [
            (r#"{"z":"card 42","a":[true,null,7]}"#, r#"{"z":"card \"*\"","a":[true,null,7]}"#),
            (r#"{"42":-1.42e3}"#, r#"{"\"*\"":"-1.\"*\"e3"}"#),
            (r#"["\u0034\u0032","\\","é"]"#, r#"["\"*\"","\\","é"]"#),
            ("42", r#""\"*\"""#),
        ];
        let mut hide = |text: &str| text.replace("42", "\"*\"");
        for (json, expected) in cases {
            assert_eq!(map_json_text(json, &mut hide), expected);
        }

        let mut value = serde_json::json!({ "42": ["a 42", 42, 7, false] });
        map_value_text(&mut value, &mut hide);
        assert_eq!(value, serde_json::json!({ "\"*\"": ["a \"*\"", "\"*\"", 7, false] }));
    }
}
