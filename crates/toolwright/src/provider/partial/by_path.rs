//! Arguments as Vertex streams them: one value at a time, each with its JSON path, and long strings in pieces.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::provider::raw::Raw;

const MAX_DEPTH: usize = 64;

#[derive(Clone, Default)]
pub(in crate::provider) struct ArgumentsByPath {
    root: Value,
    /// The paths of the strings that are to be continued.
    unfinished: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
enum Step {
    Key(String),
    Index(usize),
}

impl ArgumentsByPath {
    /// Takes one `PartialArg`. Fails if it cannot be read, or contradicts what has come.
    pub(in crate::provider) fn add(&mut self, argument: Raw<'_>) -> Option<()> {
        let path = argument.get("jsonPath").string()?;
        let value = value_of(argument)?;
        let place = place_at(&mut self.root, parse_path(&path)?)?;
        let is_continued = self.unfinished.remove(&path);
        match (place, value) {
            (Value::String(text), Value::String(more)) if is_continued || more.is_empty() => text.push_str(&more),
            (place @ Value::Null, value) => *place = value,
            (place, value) if *place == value => {}
            _ => return None,
        }
        if argument.get("willContinue").is_true() && argument.get("stringValue").is_string() {
            self.unfinished.insert(path);
        }
        Some(())
    }

    pub(in crate::provider) fn is_empty(&self) -> bool {
        self.root.is_null()
    }

    /// The arguments as JSON, unless a string still waits for its end.
    pub(in crate::provider) fn into_text(self) -> Option<String> {
        let text = if self.is_empty() { "{}".to_owned() } else { self.root.to_string() };
        self.unfinished.is_empty().then_some(text)
    }
}

fn value_of(argument: Raw<'_>) -> Option<Value> {
    let fields = argument.fields();
    for key in ["stringValue", "numberValue", "boolValue"] {
        if let Some(value) = fields.get(key).filter(|value| !value.is_null()) {
            return Some(value.value()).filter(|value| !value.is_null());
        }
    }
    fields.contains_key("nullValue").then_some(Value::Null)
}

/// Reads a path such as `$.rows[0]['first name']`.
fn parse_path(path: &str) -> Option<Vec<Step>> {
    let mut rest = path.strip_prefix('$')?;
    let mut steps = Vec::new();
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let (step, after) = match rest.strip_prefix('.') {
            Some(dotted) => {
                let (key, after) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
                (Step::Key(key.to_owned()), after)
            }
            None => parse_bracketed(rest.strip_prefix('[')?)?,
        };
        steps.push(step);
        rest = after;
    }
    let starts_with_key = matches!(steps.first(), Some(Step::Key(_)));
    (rest.is_empty() && starts_with_key).then_some(steps)
}

/// Reads what follows an opening bracket, and gives the text after the closing one.
fn parse_bracketed(text: &str) -> Option<(Step, &str)> {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '\'' | '"')) else {
        let (index, after) = text.split_once(']')?;
        return Some((Step::Index(index.parse().ok()?), after));
    };
    let (key, after) = text[1..].split_once(quote)?;
    // A key with an escape is refused rather than misread.
    if key.contains('\\') {
        return None;
    }
    Some((Step::Key(key.to_owned()), after.strip_prefix(']')?))
}

/// Makes the objects and arrays on the way. An array grows only by its next item, so no index can ask for memory.
fn place_at(root: &mut Value, steps: Vec<Step>) -> Option<&mut Value> {
    let mut place = root;
    for step in steps {
        place = match step {
            Step::Key(key) => {
                if place.is_null() {
                    *place = Map::new().into();
                }
                place.as_object_mut()?.entry(key).or_insert(Value::Null)
            }
            Step::Index(index) => {
                if place.is_null() {
                    *place = Value::Array(Vec::new());
                }
                let items = place.as_array_mut()?;
                if index == items.len() {
                    items.push(Value::Null);
                }
                items.get_mut(index)?
            }
        };
    }
    Some(place)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn build(pieces: &[Value]) -> Option<Value> {
        let mut arguments = ArgumentsByPath::default();
        for piece in pieces {
            arguments.add(Raw::parse(&piece.to_string()).unwrap())?;
        }
        Some(serde_json::from_str(&arguments.into_text()?).unwrap())
    }

    #[test]
    fn values_go_to_their_paths() {
        let built = build(&[
            json!({ "jsonPath": "$.rows[0]['a.b']", "stringValue": "x", "willContinue": true }),
            json!({ "jsonPath": "$.rows[0]['a.b']", "stringValue": "y" }),
            json!({ "jsonPath": "$.rows[1]", "numberValue": 3 }),
            json!({ "jsonPath": "$.dry", "boolValue": false }),
            json!({ "jsonPath": "$.note", "nullValue": null }),
        ]);
        assert_eq!(built, Some(json!({ "rows": [{ "a.b": "xy" }, 3], "dry": false, "note": null })));
    }

    #[test]
    fn doubt_gives_no_arguments() {
        let text = |path: &str, text: &str| json!({ "jsonPath": path, "stringValue": text });
        for pieces in [
            vec![json!({ "jsonPath": "$.a", "stringValue": "x", "willContinue": true })],
            vec![json!({ "jsonPath": "$.a" })],
            vec![text("$.a", "x"), text("$.a", "y")],
            vec![text("$.a", "x"), text("$.a.b", "y")],
            vec![text("$.a[4000000000]", "x")],
            vec![text(&format!("${}", ".a".repeat(100)), "x")],
            vec![text("$", "x")],
        ] {
            assert_eq!(build(&pieces), None, "{pieces:?}");
        }
    }
}
