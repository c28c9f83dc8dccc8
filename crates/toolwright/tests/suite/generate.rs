//! Seeded schemas, with texts that fit them or nearly do.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}

const KEYS: [&str; 4] = ["a", "b", "dryRun", "input"];
const SCALARS: &str = r#"null true false 0 -0 1 2 3 -1 5.0 2.5 1e2 -0.0 0.1 4294967296 9007199254740993 18446744073709551615
    18446744073709551616 1e300 3.888888888888889e17 "" "a" "ab" "A" "é€😀" "a\n" "1" "2.5" "true" "null" "2030-01-31" "[1]" "{\"a\":1}" [] {} [1] ["a","a"]"#;

fn scalar() -> impl Strategy<Value = String> {
    prop::sample::select(SCALARS.split_whitespace().collect::<Vec<_>>()).prop_map(String::from)
}

fn leaf() -> impl Strategy<Value = Value> {
    let types = prop::sample::select(vec![
        json!("string"),
        json!("integer"),
        json!("number"),
        json!("boolean"),
        json!(["string", "null"]),
        json!(["integer", "string"]),
        Value::Null,
    ]);
    let constraints = json!([
        ["minimum", 1], ["minimum", 0.5], ["maximum", 2], ["maximum", 2.5], ["exclusiveMinimum", 0], ["exclusiveMinimum", 2.5],
        ["exclusiveMaximum", 3], ["maximum", 9007199254740992_u64], ["multipleOf", 2], ["minLength", 2], ["maxLength", 1], ["maxLength", 3],
        ["pattern", "^a$"], ["pattern", "\\d"], ["pattern", "^\\w*$"], ["pattern", "^.{2,3}$"], ["pattern", "^(?!a)"], ["format", "date"],
        ["format", "uint32"], ["enum", ["a", "ab", null]], ["enum", [1, "1"]], ["const", "a"], ["not", { "const": 1 }], ["description", "d"],
    ]);
    (types, prop::collection::vec(prop::sample::select(constraints.as_array().unwrap().clone()), 0..3)).prop_map(
        |(kind, constraints)| {
            let constraints =
                constraints.into_iter().map(|pair| (pair[0].as_str().unwrap().to_owned(), pair[1].clone()));
            constraints.chain((!kind.is_null()).then(|| ("type".into(), kind))).collect()
        },
    )
}

/// The members are chosen apart from the schema, so some are missing, unlisted or given twice.
fn object(member: BoxedStrategy<(Value, String)>) -> impl Strategy<Value = (Value, String)> {
    let role = prop::sample::select(vec![
        "optional", "optional", "required", "required", "absent", "missing", "unlisted", "twice", "misspelt",
    ]);
    let others = prop::sample::select(vec![
        Some(json!(false)),
        Some(json!(false)),
        None,
        Some(json!(true)),
        Some(json!({ "type": "integer" })),
    ]);
    (prop::collection::vec((member, role, scalar()), 0..4), others).prop_map(|(members, others)| {
        let (mut properties, mut required, mut texts) = (Map::new(), Vec::new(), Vec::new());
        for (key, ((schema, text), role, other)) in KEYS.into_iter().zip(members) {
            properties.extend((role != "unlisted").then(|| (key.to_owned(), schema)));
            required.extend(matches!(role, "required" | "missing").then_some(key));
            texts.extend((role == "twice").then(|| format!("\"{key}\":{other}")));
            let key = if role == "misspelt" { key.to_uppercase() } else { key.to_owned() };
            texts.extend((!matches!(role, "absent" | "missing")).then(|| format!("\"{key}\": {text}")));
        }
        let mut schema = json!({ "type": "object", "properties": properties, "required": required });
        others.into_iter().for_each(|others| schema["additionalProperties"] = others);
        (schema, format!("{{{}}}", texts.join(",")))
    })
}

/// An object's schema and a text for it.
pub(crate) fn cases() -> impl Strategy<Value = (Value, String)> {
    let fitting = (leaf(), prop::collection::vec(scalar(), 8)).prop_map(|(schema, mut texts)| {
        let validator = jsonschema::validator_for(&schema).unwrap();
        let index = texts.iter().position(|text| validator.is_valid(&serde_json::from_str(text).unwrap())).unwrap_or(0);
        (schema, texts.swap_remove(index))
    });
    let member = prop_oneof![3 => fitting, 1 => (leaf(), scalar())].prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            object(inner.clone()),
            (inner.clone(), 0..4_usize).prop_map(|((items, text), count)| {
                (
                    json!({ "type": "array", "items": items, "minItems": 1, "maxItems": 2 }),
                    format!("[{}]", vec![text; count].join(",")),
                )
            }),
            (inner.clone(), any::<bool>()).prop_map(|((schema, text), is_null)| {
                (json!({ "anyOf": [schema, { "type": "null" }] }), if is_null { "null".into() } else { text })
            }),
            (inner.clone(), inner, prop::sample::select(vec!["anyOf", "oneOf", "allOf"]))
                .prop_map(|((first, _), (second, text), keyword)| (json!({ keyword: [first, second] }), text)),
        ]
    });
    object(member.boxed())
}
