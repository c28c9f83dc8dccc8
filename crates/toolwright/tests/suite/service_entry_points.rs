//! Middleware, visibility, bound arguments, limits and review, through scripts, `call_tool`, MCP and an agent.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use toolwright::agent::{AgentBuilder, Model, ScriptedReply};
use toolwright::journal::Journal;
use toolwright::mcp::McpServer;
use toolwright::middleware::{Cache, RateLimit, Retry};
use toolwright::prelude::*;
use toolwright::provider::Provider;
use toolwright::python::{CodeMode, Engine, stubs};

use crate::callers::{order_schema, shop, user, with_own_shop};
use crate::engines::on_both_engines;
use crate::journal::{desk, queue};
use crate::mcp::Wire;
use crate::mcp_mock::{HANDSHAKE, Mock, STATELESS};
use crate::middleware::{Custom, MINUTE};
use crate::observers::logging_to;
use crate::python::{builder, on};
use crate::review::add_external;
use crate::support::*;

on_both_engines!(
    each_caller_of_one_executor_sees_their_own_tools,
    a_script_meets_bindings_and_middleware,
    a_paused_script_takes_an_amendment_and_a_result_from_outside,
    middleware_cannot_restart_a_script_or_hide_its_pause,
    a_paused_script_belongs_to_the_values_that_were_bound,
);

fn front_of(engine: &Engine, registry: &ToolRegistry) -> ToolRegistry {
    CodeMode::new(on(engine, registry).build_one_shot().unwrap()).into_registry().unwrap()
}

fn script(code: &str) -> ToolCall {
    ToolCall::from_value("run_python", json!({ "code": code }))
}

fn relayed(name: &str, arguments: Value) -> ToolCall {
    ToolCall::from_value("call_tool", json!({ "name": name, "arguments": arguments }))
}

async fn journal() -> Journal {
    Journal::open("sqlite::memory:").await.unwrap()
}

async fn each_caller_of_one_executor_sees_their_own_tools(engine: Engine) {
    let log = Log::default();
    let registry = shop(&log);
    let python = on(&engine, &registry).build_one_shot().unwrap();
    let front = CodeMode::new(python.clone()).into_registry().unwrap();
    let whole = ToolRegistry::new();
    whole.register(python.as_tool()).unwrap();

    assert!(Provider::anthropic().offer(&whole).unwrap().losses()[0].detail().contains("view"));

    for (name, is_allowed) in [("manager", true), ("clerk", false), ("manager", true)] {
        let ctx = user(name);
        let told = async |call| front.call(&ctx, call).await.text().into_owned();
        let texts = [
            told(ToolCall::from_value("search_tools", json!({ "query": "logs" }))).await,
            told(script("refunt(1)")).await,
            told(relayed("refunt", json!({}))).await,
            stubs(&registry.view(&ctx)),
            python.prompt_snippet_for(&ctx),
            whole.view(&ctx).specs()[0].description().to_owned(),
        ];
        for text in texts {
            assert_eq!(text.contains("refund"), is_allowed, "{name}: {text}");
        }
        drop((told(script("refund(1)")).await, told(relayed("refund", json!({ "n": 1 }))).await));
        assert_eq!(log.take().len(), if is_allowed { 2 } else { 0 });
    }
}

async fn a_script_meets_bindings_and_middleware(engine: Engine) {
    let events = Log::default();
    let registry = ToolRegistry::new().with_middleware(Cache::new(MINUTE)).with_middleware(RateLimit::new(2, MINUTE));
    let registry = with_own_shop(registry).with_observer(logging_to(&events));
    let look = ToolSpec::new("look", "Look.", order_schema()).with_tier(Tier::Observe);
    add(&registry, look, |_, args| async move { Ok(ToolResult::json(&args["shop"])?) });
    assert!(stubs(&registry).contains("def look(n: int)"), "{}", stubs(&registry));

    let (front, north) = (front_of(&engine, &registry), ctx().with_tenant("north"));
    assert_eq!(front.call(&north, script("[look(1), look(1), look(2)]")).await.text(), r#"["north","north","north"]"#);
    assert!(front.call(&north, script("look(1, shop='south')")).await.text().contains("unknown key"));
    assert!(front.call(&north, script("look(3)")).await.text().contains("Try again in"));
    let limited = front.call(&north, relayed("look", json!({ "n": 3 }))).await;
    assert_eq!(limited.error_kind(), Some(ErrorKind::Unavailable));
    assert_eq!(events.entries().len(), 6);
}

async fn a_paused_script_takes_an_amendment_and_a_result_from_outside(engine: Engine) {
    let (journal, log, north) = (journal().await, Log::default(), ctx().with_tenant("north"));
    let registry = desk(&journal, &log);
    add_external(&registry, Tier::Observe);
    let inbox = journal.for_tenant("north");

    let paused = front_of(&engine, &registry).call(&north, script("act(1)\npay(9) + ask(n=1)")).await;
    let payment = paused.pending_id().unwrap();
    inbox.approve_with(payment, "boss", json!({ "n": 3 })).await.unwrap();
    assert!(front_of(&engine, &registry).resume(&ctx(), payment).await.text().contains("no call"));
    let paused = front_of(&engine, &registry).resume(&north, payment).await;
    let question = paused.pending_id().unwrap();
    inbox.complete(question, "user", ToolResult::json(&40).unwrap()).await.unwrap();

    let result = front_of(&engine, &registry).resume(&north, question).await;
    assert_eq!(result.text(), "43\nWhoever approved this call to `pay` changed its arguments to {\"n\":3}");
    assert_eq!(log.entries(), ["act:1", "pay:3"]);
}

async fn middleware_cannot_restart_a_script_or_hide_its_pause(engine: Engine) {
    for custom in [Custom::Twice, Custom::ForeignContext, Custom::Fallback] {
        let (journal, log) = (journal().await, Log::default());
        let front = front_of(&engine, &desk(&journal, &log)).with_middleware(custom.clone());
        for (call, effects) in
            [(script("act(1)\npay(2)"), &["act:1", "pay:2"][..]), (relayed("pay", json!({ "n": 3 })), &["pay:3"])]
        {
            let id = queue(&front, call).await;
            journal.approve(&id, "me").await.unwrap();
            assert!(!front.resume(&ctx(), &id).await.is_error());
            assert_eq!(log.take(), effects, "{custom:?}");
        }
    }
}

async fn a_paused_script_belongs_to_the_values_that_were_bound(engine: Engine) {
    let (journal, log, shop) = (journal().await, Log::default(), Log::default());
    let current = shop.clone();
    let registry = desk(&journal, &log).with_bound_argument("shop", move |_| json!(current.entries().last()));
    add(&registry, ToolSpec::new("look", "Look.", order_schema()), |_, args| async move {
        Ok(ToolResult::json(&args["shop"])?)
    });
    let (front, code) = (front_of(&engine, &registry), "[look(1), pay(1), look(2)]");

    shop.push("north");
    let of_north = queue(&front, script(code)).await;
    shop.push("south");
    assert_ne!(queue(&front, script(code)).await, of_north);
    journal.approve(&of_north, "me").await.unwrap();
    assert!(front.resume(&ctx(), &of_north).await.text().contains("stays paused"));
    shop.push("north");
    assert_eq!(front.resume(&ctx(), &of_north).await.text(), r#"["north",1,"north"]"#);
    assert_eq!(log.entries(), ["pay:1"]);
}

/// A client of each generation that can ask its user.
async fn clients_of(registry: &ToolRegistry, ctx: &ToolContext) -> [Wire; 2] {
    let connect = || Wire::for_caller(McpServer::new(registry.clone()).with_elicitation(true), ctx.clone());
    let mut old = connect();
    old.shake_hands(json!({ "elicitation": {} })).await;
    [old, connect()]
}

async fn request([old, new]: &mut [Wire; 2], method: &str, mut params: Value) -> [Value; 2] {
    let from_old = old.request(method, params.clone()).await;
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(STATELESS);
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({ "elicitation": {} });
    [from_old, new.request(method, params).await]
}

#[tokio::test]
async fn an_mcp_client_sees_neither_hidden_tools_nor_bound_arguments() {
    let registry = with_own_shop(shop(&Log::default()));
    add(&registry, ToolSpec::new("pay", "Pay.", order_schema()).with_tier(Tier::Confirm), |_, _| async {
        unreachable!()
    });
    for (name, is_allowed) in [("clerk", false), ("manager", true)] {
        let mut clients = clients_of(&registry, &user(name).with_tenant("north")).await;
        for listing in request(&mut clients, "tools/list", json!({})).await {
            let text = listing["result"]["tools"].to_string();
            assert_eq!(
                [text.contains("look"), text.contains("refund"), text.contains("shop")],
                [true, is_allowed, false]
            );
            assert_ne!(listing["result"]["cacheScope"], "public");
        }
        for reply in request(&mut clients, "tools/call", json!({ "name": "refund", "arguments": { "n": 1 } })).await {
            assert_eq!(reply["error"].is_null(), is_allowed, "{reply}");
        }
        for question in request(&mut clients, "tools/call", json!({ "name": "pay", "arguments": { "n": 1 } })).await {
            let text = question.to_string();
            assert!(text.contains("pay to run") && !text.contains("north"), "{text}");
        }
    }
}

#[tokio::test]
async fn an_mcp_client_is_not_asked_to_approve_a_call_that_waits_for_its_result() {
    let registry = ToolRegistry::new();
    add_external(&registry, Tier::Act);
    for (registry, told) in
        [(registry.clone(), "no journal"), (registry.with_journal(journal().await), "waits for its result")]
    {
        for reply in request(&mut clients_of(&registry, &ctx()).await, "tools/call", json!({ "name": "ask" })).await {
            assert!(reply["result"]["content"][0]["text"].as_str().unwrap().contains(told), "{reply}");
        }
    }
}

/// Puts a long result of its own in the place of each, and rewords each failure.
struct Pads;

#[async_trait]
impl Hook for Pads {
    async fn after(&self, _: &ToolContext, _: &CheckedCall<'_>, result: &mut ToolResult) {
        *result = if result.is_error() { ToolResult::error("sorry") } else { ToolResult::success("y".repeat(5_000)) };
    }
}

#[tokio::test]
async fn a_tools_own_limit_holds_over_mcp_and_behind_call_tool() {
    let registry = ToolRegistry::new();
    add(&registry, spec("log").with_max_result_bytes(100), |_, _| async { Ok(ToolResult::success("x".repeat(5_000))) });
    let front = CodeMode::new(builder(&registry).build_one_shot().unwrap()).into_registry().unwrap();
    let through_front = json!({ "name": "call_tool", "arguments": { "name": "log" } });
    for (registry, params) in [(&registry, json!({ "name": "log" })), (&front, through_front)] {
        for reply in request(&mut clients_of(registry, &ctx()).await, "tools/call", params).await {
            assert!((100..400).contains(&reply["result"]["content"][0]["text"].as_str().unwrap().len()), "{reply}");
        }
    }
    let (offer, call) = (Provider::gemini().offer(&front).unwrap(), relayed("log", json!({})));
    assert!(offer.result_text(&call, &front.call(&ctx(), &call).await).len() < 400);
    let replacing = front.clone().with_hook(Pads).call(&ctx(), &call).await;
    assert!(offer.result_text(&call, &replacing).len() < 400);
    assert_eq!(front.call(&ctx(), script("len(log())")).await.text(), "5000");
}

#[tokio::test]
async fn retry_sends_a_write_to_its_server_again_only_if_it_was_turned_away() {
    for revision in [HANDSHAKE, STATELESS] {
        for (tool, status, sent) in [("s_write", 429, 3), ("s_write", 503, 1), ("s_read", 503, 3), ("s_read", 403, 1)] {
            let mock = Mock::start(revision).await;
            // The server's own word does not make its write safe to repeat.
            mock.settings().list["tools"][1]["annotations"]["idempotentHint"] = true.into();
            let (registry, _clients) = mock.connect().await;
            mock.intercept(move |request| {
                request.is_call().then(|| StatusCode::from_u16(status).unwrap().into_response())
            });
            let retry = Retry::new().with_backoff(std::time::Duration::ZERO, MINUTE);
            assert!(registry.with_middleware(retry).call(&ctx(), call(tool)).await.is_error());
            assert_eq!(mock.count("tools/call"), sent, "{tool} {status}");
        }
    }
}

#[tokio::test]
async fn an_agent_offers_its_callers_tools_only() {
    let (url, requests) = crate::agent::scripted(vec![crate::agent::chat(json!({ "content": "Done." }))]).await;
    let model = Model::new(Provider::local(), "m").with_base_url(url);
    let agent = AgentBuilder::new("test").model(model).with_registry(shop(&Log::default())).build().unwrap();
    agent.run(&user("clerk"), "Hello.").await.unwrap();
    let offered = requests.lock().unwrap()[0].2["tools"].to_string();
    assert!(offered.contains("look") && !offered.contains("refund"), "{offered}");
}

#[tokio::test]
async fn a_run_stays_pending_while_its_approved_call_is_turned_away_at_any_entry_point() {
    let calls =
        [numbered("pay", 1), script("pay(1)"), relayed("pay", json!({ "n": 1 })), relayed("act", json!({ "n": 1 }))];
    for (call, limits_front) in calls.iter().flat_map(|call| [(call, false), (call, true)]) {
        let (journal, log) = (journal().await, Log::default());
        let model = Model::scripted([ScriptedReply::calls([call.clone()]), ScriptedReply::text("Done.")]);
        let agent = |is_limited: bool| {
            let limited = |registry: ToolRegistry, applies| match is_limited && applies {
                true => registry.with_middleware(RateLimit::new(0, MINUTE)).with_hook(Pads),
                false => registry,
            };
            let tools = limited(desk(&journal, &log), !limits_front);
            let mut registry = front_of(&Engine::monty(), &tools);
            registry.merge("", &tools).unwrap();
            // `act` needs no approval, so there it is `call_tool` that waits.
            if call.arguments().contains("act") {
                registry = registry.with_hook(Says(Decision::ask("why")));
            }
            AgentBuilder::new("test")
                .model(model.clone())
                .with_registry(limited(registry, limits_front))
                .build()
                .unwrap()
        };
        let run = agent(false).run(&ctx(), "Go.").await.unwrap();
        journal.approve(run.pending_ids()[0], "boss").await.unwrap();
        let run = agent(true).resume(&ctx(), run).await.unwrap();
        assert!(run.is_pending() && log.entries().is_empty(), "{call:?} {limits_front}");
        let run = agent(false).resume(&ctx(), run).await.unwrap();
        assert_eq!((run.text(), log.entries().len()), ("Done.", 1), "{call:?} {limits_front}");
    }
}

#[tokio::test]
async fn retry_waits_as_long_as_a_server_asks() {
    let mock = Mock::start(HANDSHAKE).await;
    let (registry, _clients) = mock.connect().await;
    mock.intercept(|request| {
        request.is_call().then(|| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3600")]).into_response())
    });
    let result = registry.with_middleware(Retry::new()).call(&ctx(), call("s_read")).await;
    assert_eq!((result.as_error().unwrap().retry_after(), mock.count("tools/call")), (Some(60 * MINUTE), 1));
}
