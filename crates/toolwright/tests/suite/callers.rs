//! What depends on who calls: the tools that they see, and the arguments that the host binds.

use toolwright::Effect;
use toolwright::middleware::Cache;
use toolwright::prelude::*;
use toolwright::provider::Provider;

use crate::middleware::MINUTE;
use crate::support::*;

pub(crate) fn user(name: &str) -> ToolContext {
    ctx().with_principal(name)
}

/// `look` is everyone's, and `refund` is the manager's alone.
pub(crate) fn shop(log: &Log) -> ToolRegistry {
    let registry =
        ToolRegistry::new().with_visibility(|ctx, spec| spec.name() != "refund" || ctx.principal() == Some("manager"));
    log.tool(&registry, "look", Tier::Observe);
    log.tool(&registry, "refund", Tier::Act);
    registry
}

pub(crate) fn order_schema() -> Value {
    let properties = json!({ "shop": { "type": "string" }, "n": { "type": "integer" } });
    json!({ "type": "object", "properties": properties, "required": ["shop", "n"] })
}

/// Binds `shop` to the caller's tenant.
pub(crate) fn with_own_shop(registry: ToolRegistry) -> ToolRegistry {
    registry.with_bound_argument("shop", |ctx| json!(ctx.tenant()))
}

fn north() -> ToolContext {
    ctx().with_tenant("north")
}

fn names(registry: &ToolRegistry) -> Vec<String> {
    registry.specs().iter().map(|spec| spec.name().to_owned()).collect()
}

#[tokio::test]
async fn a_hidden_tool_cannot_be_told_from_one_that_does_not_exist() {
    let log = Log::default();
    let (with, without) = (shop(&log), shop(&log));
    without.unregister("refund").unwrap();
    for registry in [&with, &without] {
        log.tool(registry, "pay", Tier::Confirm);
    }
    let calls = [numbered("refund", 1), numbered("refunds", 1), numbered("pay", 1), numbered("refund", 1)];
    let told = async |registry: &ToolRegistry| json!(registry.call_all(&user("clerk"), &calls).await);
    assert_eq!(told(&with).await, told(&without).await);
    assert!(with.call(&user("manager"), &calls[1]).await.text().contains("Did you mean"));
    assert_eq!(log.entries(), [""; 0]);
}

#[tokio::test]
async fn views_only_narrow_and_a_merged_tool_keeps_its_rules() {
    let outer = ToolRegistry::new().with_visibility(|ctx, _| ctx.principal().is_some());
    outer.merge("shop_", &shop(&Log::default())).unwrap();
    let (clerk, manager) = (user("clerk"), user("manager"));
    assert_eq!(names(&outer.view(&ctx())), [""; 0]);
    assert_eq!(names(&outer.view(&manager)), ["shop_look", "shop_refund"]);
    assert_eq!(names(&outer.view(&clerk).view(&manager)), ["shop_look"]);
    for (view, caller) in [(&clerk, &manager), (&manager, &clerk)] {
        let result = outer.view(view).call(caller, numbered("shop_refund", 1)).await;
        assert_eq!(result.error_kind(), Some(ErrorKind::UnknownTool));
    }
}

#[tokio::test]
async fn a_rule_that_panics_refuses_the_call() {
    let log = Log::default();
    let registry = shop(&log).with_visibility(|_, _| std::panic::resume_unwind(Box::new("no")));
    let results = registry.call_all(&ctx(), &[numbered("look", 1)]).await;
    assert_eq!((results[0].error_kind(), log.entries().len()), (Some(ErrorKind::Panicked), 0));
}

#[test]
fn an_offer_that_is_not_made_from_a_view_says_so() {
    let registry = shop(&Log::default());
    let offer = Provider::anthropic().offer(&registry.view(&user("clerk"))).unwrap();
    assert_eq!((offer.tools().len(), offer.losses().len()), (1, 0));
    let offer = Provider::anthropic().offer(&registry).unwrap();
    assert!(offer.losses().iter().any(|loss| loss.tool() == "refund" && loss.detail().contains("view")));
}

#[tokio::test]
async fn no_spelling_lets_a_caller_set_a_bound_argument() {
    let mut closed = order_schema();
    closed["additionalProperties"] = json!(false);
    let in_a_branch =
        json!({ "type": "object", "allOf": [{ "$ref": "#/$defs/order" }], "$defs": { "order": order_schema() } });
    for schema in [order_schema(), closed, in_a_branch] {
        let registry = with_own_shop(echo(schema));
        assert!(!json!(registry.specs()).to_string().contains("shop"));
        let run = async |text: &str| registry.call(&north(), ToolCall::new("echo", text)).await;
        assert_eq!(run(r#"{"input": {"n": "1"}}"#).await.into_value().unwrap(), json!({ "shop": "north", "n": 1 }));
        assert!(!run("{}").await.text().contains("shop"));
        for text in [
            r#"{"n": 1, "shop": "south"}"#,
            r#"{"n": 1, "shop": "north"}"#,
            r#"{"n": 1, "SHOP": "south"}"#,
            r#"{"n": 1, "sh\u006fp": null}"#,
            r#"{"input": {"n": 1, "shop": "south"}}"#,
            r#""{\"n\": 1, \"shop\": \"south\"}""#,
        ] {
            assert_eq!(run(text).await.error_kind(), Some(ErrorKind::InvalidArguments), "{text}");
        }
    }
}

#[tokio::test]
async fn a_tool_without_the_parameter_gets_neither_the_hosts_value_nor_the_callers() {
    let registry = with_own_shop(echo(json!({ "type": "object" })));
    assert_eq!(registry.call(&north(), numbered("echo", 1)).await.text(), r#"{"n":1}"#);
    let spoofed = registry.call(&north(), ToolCall::new("echo", r#"{"shop":"south"}"#)).await;
    assert_eq!(spoofed.as_error().unwrap().problems()[0].path(), "/shop");
}

#[tokio::test]
async fn a_bound_arguments_alias_is_refused_too() {
    /// Name the shop.
    #[tool]
    async fn which(#[serde(alias = "store")] shop: String) -> String {
        shop
    }
    let registry = with_own_shop(ToolRegistry::new());
    registry.register(WhichTool).unwrap();
    assert_eq!(registry.call(&north(), call("which")).await.text(), "north");
    assert!(registry.call(&north(), ToolCall::new("which", r#"{"store":"south"}"#)).await.is_error());
}

#[tokio::test]
async fn a_bound_value_that_does_not_fit_is_the_hosts_mistake() {
    let registry = echo(order_schema()).with_bound_argument("shop", |_| json!(4242));
    let result = registry.call(&ctx(), numbered("echo", 1)).await;
    assert_eq!((result.error_kind(), result.effect()), (Some(ErrorKind::Failed), Effect::NotStarted));
    assert!(result.text().contains("bound to \"shop\"") && !result.text().contains("4242"), "{}", result.text());
}

#[tokio::test]
async fn validators_checks_and_the_cache_all_see_the_bound_value() {
    let tools = ToolRegistry::<&str>::new()
        .with_bound_argument("shop", |ctx| json!(ctx.state()))
        .with_middleware(Cache::new(MINUTE));
    let is_open = |args: &Value| if args["shop"] == "west" { Err(ToolError::invalid("closed")) } else { Ok(()) };
    let look = native_tool("look", "Look.", order_schema(), |args: Value| async move { Ok(args["shop"].clone()) });
    tools.register_with(look, |spec| spec.with_tier(Tier::Observe).with_validators(vec![Box::new(is_open)])).unwrap();
    // The binding further out has no parameter left to set.
    let registry = ToolRegistry::new().with_bound_argument("shop", |_| json!("outer"));
    registry.merge("", &tools).unwrap();

    for (shop, told) in [("north", "north"), ("south", "south"), ("west", "closed")] {
        assert_eq!(registry.call(&ToolContext::new(shop), numbered("look", 1)).await.text(), told);
    }
    let checked = registry.view(&ToolContext::new("east")).check(numbered("look", 1)).unwrap();
    assert_eq!(checked.arguments(), &json!({ "shop": "east", "n": 1 }));
    assert!(registry.check(numbered("look", 1)).unwrap_err().to_string().contains("`view`"));
}

#[tokio::test]
async fn a_name_is_bound_in_any_case_and_only_in_the_variants_that_have_it() {
    #[derive(serde::Deserialize, serde::Serialize, Schema)]
    #[serde(tag = "op", rename_all_fields = "camelCase")]
    enum Operation {
        List { shop_id: Option<String> },
        Help,
    }
    let registry = ToolRegistry::<Value>::new().with_bound_argument("shop_id", |ctx| ctx.state().clone());
    registry.register(typed_tool("do", "Do.", |operation: Operation| async { Ok(operation) })).unwrap();
    let run = async |shop, text: &str| registry.call(&ToolContext::new(shop), ToolCall::new("do", text)).await;

    assert_eq!(run(json!("north"), r#"{"op":"List"}"#).await.text(), r#"{"op":"List","shopId":"north"}"#);
    assert_eq!(run(json!("north"), r#"{"op":"Help"}"#).await.text(), r#"{"op":"Help"}"#);
    assert!(run(json!("north"), r#"{"op":"List","shopId":"south"}"#).await.is_error());
    assert!(run(json!(7), r#"{"op":"List"}"#).await.text().contains("set up wrongly"));
}

#[tokio::test]
async fn a_variant_without_the_parameter_is_no_way_round_a_binding() {
    let variant = |keys: &[&str]| {
        let mut schema = object(keys.iter().map(|key| (key.to_string(), json!({ "type": "string" }))).collect());
        schema["required"] = json!(keys);
        schema
    };
    let union = json!({ "anyOf": [variant(&["shop", "q"]), variant(&["q"]), variant(&["user", "id"])] });
    let registry = with_own_shop(echo(union)).with_bound_argument("user", |_| json!("me"));
    let search = ToolCall::new("echo", r#"{"q":"rope"}"#);
    assert_eq!(registry.call(&north(), &search).await.into_value().unwrap(), json!({ "q": "rope", "shop": "north" }));
    assert!(registry.call(&ctx(), &search).await.text().contains("set up wrongly"));
}
