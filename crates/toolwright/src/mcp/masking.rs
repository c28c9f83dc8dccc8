//! A call's arguments as the gateway's history keeps them: short, and without secrets.

use serde_json::{Map, Value};

use super::client::Upstream;
use crate::secrets::{HIDDEN, Secrets, hide_what_looks_secret, looks_secret};

const MAX_STRING_BYTES: usize = 1_000;
const MAX_TOTAL_BYTES: usize = 2_000;
/// Secrets are looked for in more text than is kept, so that none is cut in half first.
const ROUGH_FACTOR: usize = 4;
/// A shorter value would be found in other calls by chance.
const LEARNED_BYTES: std::ops::RangeInclusive<usize> = 6..=200;
const MORE: &str = "…";

/// It hides the configured secrets, and whatever looks like one.
#[derive(Default)]
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct Masking {
    known: Secrets,
    /// The values that recent calls had under keys that look secret.
    passed: Secrets,
}

impl Masking {
    /// Adds a server's variables, headers and flags, and the tokens that its login has now.
    pub fn add_server(&mut self, upstream: &Upstream) {
        self.known.add_all(upstream.secrets_but_paths());
        self.note_tokens(upstream);
    }

    /// Adds the tokens that a server's login has now. Earlier ones are kept for a while.
    pub fn note_tokens(&self, upstream: &Upstream) {
        for token in upstream.stored_tokens() {
            self.known.learn(&token);
        }
    }

    /// Adds a value, and the password in it if it is a URL.
    pub fn add_value(&mut self, value: &str) {
        self.known.add_value(value);
    }

    /// Arguments as a caller wrote them, cut down to what [`mask`](Self::mask) would look at.
    pub fn shorten(arguments: String) -> String {
        if arguments.len() <= MAX_TOTAL_BYTES * ROUGH_FACTOR {
            return arguments;
        }
        let mut room = Room { left: MAX_TOTAL_BYTES * ROUGH_FACTOR, per_string: MAX_STRING_BYTES * ROUGH_FACTOR };
        room.fit(parsed(arguments)).to_string()
    }

    /// The arguments as they may be kept.
    pub fn mask(&self, arguments: String) -> Value {
        let mut arguments = parsed(arguments);
        self.hide_by_key(&mut arguments);
        // A script is recorded after its calls, and has their arguments in its code.
        if let Some(Value::String(code)) = arguments.get_mut("code") {
            *code = self.passed.hide(code);
        }
        Room { left: MAX_TOTAL_BYTES, per_string: MAX_STRING_BYTES }.fit(self.hide_in_text(arguments))
    }

    /// A text as it may be kept.
    pub fn mask_text(&self, text: &str) -> String {
        hide_what_looks_secret(&self.known.hide(text))
    }

    fn hide_by_key(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_by_key(item)),
            Value::Object(members) => {
                // Headers and variables are often a list of names and values.
                let label = members.get("name").and_then(Value::as_str).is_some_and(looks_secret);
                for (key, member) in members {
                    let is_secret = looks_secret(key) || (label && key == "value");
                    if !is_secret || member.is_boolean() || member.is_null() {
                        self.hide_by_key(member);
                        continue;
                    }
                    if let Some(secret) = member.as_str().filter(|secret| LEARNED_BYTES.contains(&secret.len())) {
                        self.passed.learn(secret);
                    }
                    *member = HIDDEN.into();
                }
            }
            _ => {}
        }
    }

    fn hide_in_text(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.mask_text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.hide_in_text(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(key, member)| (self.mask_text(&key), self.hide_in_text(member))).collect()
            }
            other => other,
        }
    }
}

/// What is not JSON is kept as a string.
fn parsed(arguments: String) -> Value {
    serde_json::from_str(&arguments).unwrap_or(Value::String(arguments))
}

struct Room {
    left: usize,
    per_string: usize,
}

impl Room {
    /// What any value costs beside its text.
    const OVERHEAD: usize = 8;

    fn fit(&mut self, value: Value) -> Value {
        self.left = self.left.saturating_sub(Self::OVERHEAD);
        match value {
            Value::String(text) => self.fit_text(text).into(),
            Value::Array(items) => {
                let mut kept = Vec::new();
                for item in items {
                    if self.left == 0 {
                        kept.push(MORE.into());
                        break;
                    }
                    kept.push(self.fit(item));
                }
                kept.into()
            }
            Value::Object(members) => {
                // The short ones come first, so that a path is not crowded out by a list of edits.
                let mut members: Vec<(String, Value)> = members.into_iter().collect();
                members.sort_by_key(|(_, member)| match member {
                    Value::Array(_) | Value::Object(_) => usize::MAX,
                    other => other.as_str().map_or(0, str::len),
                });
                let mut kept = Map::new();
                for (key, member) in members {
                    if self.left == 0 {
                        kept.insert(MORE.into(), MORE.into());
                        break;
                    }
                    kept.insert(self.fit_text(key), self.fit(member));
                }
                kept.into()
            }
            other => other,
        }
    }

    /// One long text takes at most half of what is left, so that the short arguments after it are kept.
    fn fit_text(&mut self, text: String) -> String {
        let limit = (self.left / 2).clamp(self.per_string / 10, self.per_string);
        self.left = self.left.saturating_sub(text.len().min(limit));
        if text.len() <= limit { text } else { format!("{}{MORE}", &text[..text.floor_char_boundary(limit)]) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kept(masking: &Masking, arguments: &Value) -> Value {
        masking.mask(Masking::shorten(arguments.to_string()))
    }

    #[test]
    fn secrets_are_hidden_by_value_and_by_key_at_any_depth() {
        let mut masking = Masking::default();
        masking.add_server(&Upstream::http("s", "http://localhost/").with_header("X-Id", "configured-value"));
        let arguments = json!({
            "note": "it is configured-value",
            "rows": [{ "apiKey": { "any": 1 }, "author": "me", "use_token": true }],
            "headers": [{ "name": "Cookie", "value": "c" }],
        });
        let expected = json!({
            "note": "it is [hidden]",
            "rows": [{ "apiKey": "[hidden]", "author": "me", "use_token": true }],
            "headers": [{ "name": "Cookie", "value": "[hidden]" }],
        });
        assert_eq!(kept(&masking, &arguments), expected);
    }

    #[test]
    fn a_password_that_a_script_passed_on_is_hidden_in_its_code() {
        let masking = Masking::default();
        kept(&masking, &json!({ "password": "open-sesame" }));
        assert_eq!(kept(&masking, &json!({ "code": "login('open-sesame')" })), json!({ "code": "login('[hidden]')" }));
        assert_eq!(kept(&masking, &json!({ "path": "open-sesame.txt" })), json!({ "path": "open-sesame.txt" }));
    }

    #[test]
    fn large_arguments_are_cut_and_short_ones_beside_them_are_kept() {
        let arguments = json!({ "content": "é".repeat(100_000), "path": "a.txt", "edits": vec![[1, 2]; 50_000] });
        let kept = kept(&Masking::default(), &arguments);
        assert!(kept["path"] == "a.txt" && kept.to_string().len() < 2_500, "{kept}");
    }

    #[test]
    fn no_part_of_a_secret_is_left_where_a_text_is_cut() {
        let mut masking = Masking::default();
        masking.add_value("zq7-configured-value");
        for padding in 900..1_010 {
            let text = format!("{} zq7-configured-value {}", "a".repeat(padding), "b".repeat(20_000));
            assert!(!kept(&masking, &json!({ "text": text })).to_string().contains("zq"), "{padding}");
        }
    }
}
