//! A typed tool's text is checked while serde reads it. That must never accept what the full check refuses.

use std::any::type_name;
use std::cell::Cell;

use futures_util::FutureExt;
use proptest::prelude::*;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use toolwright::prelude::*;

use crate::generate::{cases, seeded};
use crate::support::{Says, ctx};

/// Reads one field, swallows the errors of another and ignores the rest.
#[derive(Deserialize, Serialize)]
struct Careless {
    a: Option<Value>,
    #[serde(default, deserialize_with = "swallow")]
    b: bool,
}

fn swallow<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(IgnoredAny::deserialize(deserializer).is_ok())
}

/// Notes whether it was read by the fast path. The full check reads the input type from a `Value`.
struct Watched<T>(T);

thread_local!(static WAS_FAST: Cell<bool> = const { Cell::new(false) });

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Watched<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        WAS_FAST.set(type_name::<D>() != type_name::<&Value>());
        T::deserialize(deserializer).map(Self)
    }
}

/// `check` never takes the fast path, and `call` does if it can. Says whether it did.
pub(crate) fn assert_paths_agree<T: DeserializeOwned + Serialize + Send + 'static>(
    schema: &Value,
    text: &str,
    mending: bool,
) -> bool {
    let registry = ToolRegistry::new().with_mending(mending);
    registry.register(native_tool("t", "", schema.clone(), |input: Watched<T>| async { Ok(input.0) })).unwrap();
    let call = ToolCall::new("t", text);
    WAS_FAST.set(false);
    let result = registry.call(&ctx(), &call).now_or_never().unwrap();
    let was_fast = WAS_FAST.get() && !result.is_error();
    match registry.check(&call) {
        Ok(checked) => {
            assert_eq!(result.mends(), checked.mends(), "{schema} {text}");
            assert_eq!(
                result.text(),
                serde_json::to_string(&T::deserialize(checked.arguments()).unwrap()).unwrap(),
                "{schema} {text}"
            );
        }
        Err(error) => {
            assert_eq!(result.as_error().map(ToString::to_string), Some(error.to_string()), "{schema} {text}")
        }
    }
    // A hook changes neither the path nor the result.
    let hooked = registry.with_hook(Says(Decision::Continue));
    assert_eq!(json!(hooked.call(&ctx(), &call).now_or_never().unwrap()), json!(result), "{schema} {text}");
    assert_eq!(WAS_FAST.get() && !result.is_error(), was_fast, "{schema} {text}");
    was_fast
}

#[test]
fn both_paths_agree_on_generated_calls() {
    let fast = Cell::new(0);
    proptest!(seeded(2_500), |((schema, text) in cases(), mending: bool)| {
        fast.set(fast.get() + u32::from(assert_paths_agree::<Value>(&schema, &text, mending)));
        assert_paths_agree::<Careless>(&schema, &text, mending);
    });
    assert!(
        (500..2_000).contains(&fast.get()),
        "the fast path took {} of 2,500, so one side is hardly tested",
        fast.get()
    );
}

#[test]
fn both_paths_agree_on_derived_types() {
    #[derive(Deserialize, Serialize, Schema)]
    enum Colour {
        /// Documented, so the schema is a union.
        Red,
        Blue,
    }
    #[derive(Deserialize, Serialize, Schema)]
    struct Tree {
        colour: Option<Colour>,
        #[schemars(range(max = 0.1))]
        weight: Option<f32>,
        #[serde(default)]
        children: Vec<Tree>,
        #[serde(default)]
        notes: std::collections::BTreeMap<String, u8>,
    }
    let schema = typed_tool("t", "", |_: Tree| async { Ok(()) }).spec().input_schema().clone();
    for (text, is_fast) in [
        (r#"{"colour": "Red", "weight": 0.1, "children": [{"colour": null}], "notes": {"a": 1}}"#, true),
        (r#"{"colour": {"Red": null}}"#, false),
        (r#"{"colour": "red"}"#, false),
        (r#"{"weight": 0.100000001}"#, false),
        (r#"{"notes": {"a": 1, "a": 2}}"#, false),
        (r#"{"notes": {"a": 1, "\u0061": 2}}"#, false),
        (r#"{"children": [{"other": 1}]}"#, false),
        (r#"{"children": [[null, null]]}"#, false),
        (r#"[null, null]"#, false),
    ] {
        assert_eq!(assert_paths_agree::<Tree>(&schema, text, true), is_fast, "{text}");
    }
}
