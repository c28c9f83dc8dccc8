//! `#[serde(alias)]` is accepted, is never shown, and is no way round a check.

use std::collections::BTreeMap;

use serde::Deserialize;
use toolwright::prelude::*;

use crate::support::*;

/// Declares the same types twice, with and without their aliases.
macro_rules! types {
    ($module:ident, $enabled:meta) => {
        #[allow(dead_code, reason = "the types are here for their schemas")]
        mod $module {
            use super::*;

            #[derive(Deserialize, Schema)]
            #[serde(rename_all = "camelCase")]
            pub(super) struct Order {
                #[cfg_attr($enabled, serde(alias = "qty", alias = "input"))]
                #[schemars(range(max = 9))]
                item_count: Option<u8>,
                #[serde(default)]
                speeds: Vec<Speed>,
                payment: Option<Payment>,
                #[cfg_attr($enabled, serde(alias = "to"))]
                destination: Option<Destination>,
            }

            #[derive(Deserialize, Schema)]
            #[serde(rename_all = "snake_case")]
            enum Speed {
                #[cfg_attr($enabled, serde(alias = "fast"))]
                NextDay,
                Slow,
            }

            #[derive(Deserialize, Schema)]
            #[serde(tag = "kind")]
            enum Payment {
                #[cfg_attr($enabled, serde(alias = "cc"))]
                Card {
                    #[cfg_attr($enabled, serde(alias = "id"))]
                    number: String,
                },
                Voucher {
                    #[cfg_attr($enabled, serde(alias = "id"))]
                    code: String,
                },
            }

            #[derive(Deserialize, Schema)]
            enum Destination {
                /// Collected.
                #[cfg_attr($enabled, serde(alias = "here"))]
                Shop,
                #[cfg_attr($enabled, serde(alias = "addr"))]
                Address(String),
            }
        }
    };
}

types!(aliased, all());
types!(plain, any());

fn registry_of<T: serde::de::DeserializeOwned + toolwright::JsonSchema + Send + 'static>() -> ToolRegistry {
    let registry = ToolRegistry::new();
    registry.register(typed_tool("echo", "Echo.", |_: T| async { Ok(()) })).unwrap();
    registry
}

#[test]
fn an_alias_changes_nothing_in_the_schema_that_approvals_are_bound_to() {
    let schema = |registry: ToolRegistry| registry.spec("echo").unwrap().input_schema().clone();
    assert_eq!(schema(registry_of::<aliased::Order>()), schema(registry_of::<plain::Order>()));
}

#[test]
fn keys_variants_and_tags_get_their_real_names_even_with_mending_off() {
    let registry = registry_of::<aliased::Order>().with_mending(false);
    let cases = [
        (json!({ "qty": 2, "speeds": ["fast", "slow"] }), json!({ "itemCount": 2, "speeds": ["next_day", "slow"] })),
        (json!({ "payment": { "kind": "cc", "id": "1" } }), json!({ "payment": { "kind": "Card", "number": "1" } })),
        (
            json!({ "payment": { "kind": "Voucher", "id": "1" } }),
            json!({ "payment": { "kind": "Voucher", "code": "1" } }),
        ),
        (json!({ "to": "here" }), json!({ "destination": "Shop" })),
        (json!({ "to": { "addr": "Oslo" } }), json!({ "destination": { "Address": "Oslo" } })),
    ];
    for (sent, meant) in cases {
        let checked = registry.check(ToolCall::new("echo", sent.to_string())).unwrap();
        assert_eq!((checked.arguments(), checked.mends()), (&meant, &[][..]));
    }
}

#[test]
fn an_alias_is_mended_and_checked_as_its_key_is() {
    let registry = registry_of::<aliased::Order>();
    assert_eq!(verdict(&registry, r#"{"input": "2"}"#), Ok(json!({ "itemCount": 2 })));
    assert_eq!(verdict(&registry, r#"{"args": {"qty": 2}}"#), Ok(json!({ "itemCount": 2 })));
    assert_eq!(verdict(&registry, r#"{"qty": 10}"#), Err(vec!["/itemCount".into()]));
    assert_eq!(verdict(&registry, r#"{"qty": 1, "itemCount": 2}"#), Err(vec!["/qty".into()]));
}

#[tokio::test]
async fn beside_a_flattened_map_an_alias_still_meets_its_constraint() {
    /// Pay.
    #[tool]
    async fn pay(
        #[serde(alias = "amount")]
        #[arg(default, range(max = 100))]
        cents: u32,
        #[arg(flatten)] _notes: BTreeMap<String, Value>,
    ) -> u32 {
        cents
    }
    let registry = ToolRegistry::new();
    registry.register(PayTool).unwrap();
    let run = async |text: &str| registry.call(&ctx(), ToolCall::new("pay", text)).await;
    assert_eq!(run(r#"{"amount":7}"#).await.text(), "7");
    for refused in [r#"{"amount":700}"#, r#"{"amount":700,"cents":7}"#] {
        assert_eq!(run(refused).await.error_kind(), Some(ErrorKind::InvalidArguments), "{refused}");
    }
}
