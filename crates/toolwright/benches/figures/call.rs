//! A tool's name and raw argument text in, result text out.

use std::hint::black_box;
use std::time::Instant;

use anyhow::ensure;
use rmcp::handler::server::router::tool::{ToolRoute, ToolRouter};
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResponse, NumberOrString};
use rmcp::service::{RequestContext, serve_directly};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use toolwright::JsonSchema;
use toolwright::middleware::{Middleware, Next};
use toolwright::prelude::*;
use tracing::Level;
use tracing::level_filters::LevelFilter;

use crate::timing::{medians, repeat, show};

pub(crate) const SMALL: &str = r#"{"query":"red running shoes for winter","limit":25,"order":"cheapest"}"#;

#[derive(Deserialize, Schema)]
pub(crate) struct Small {
    #[schemars(length(min = 1, max = 200))]
    query: String,
    #[schemars(range(min = 1, max = 100))]
    limit: u32,
    order: Order,
}

#[derive(Deserialize, Schema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Order {
    Newest,
    Cheapest,
}

#[derive(Deserialize, Schema)]
struct Medium {
    #[schemars(length(min = 1, max = 100))]
    lines: Vec<Line>,
}

#[derive(Deserialize, Schema)]
struct Line {
    #[schemars(regex(pattern = r"^[A-Z]{3}-[0-9]{5}$"))]
    sku: String,
    #[schemars(range(min = 1, max = 999))]
    quantity: u32,
    #[schemars(range(min = 0.0, max = 100_000.0))]
    price: f64,
    #[schemars(length(max = 200))]
    note: String,
}

#[derive(Deserialize, Schema)]
struct Large {
    path: String,
    content: String,
}

#[derive(Serialize, Schema)]
pub(crate) struct Summary {
    count: usize,
    is_special: bool,
}

pub(crate) trait Input: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    fn handle(self) -> Summary;
}

impl Input for Small {
    fn handle(self) -> Summary {
        Summary { count: self.query.len() + self.limit as usize, is_special: self.order == Order::Newest }
    }
}

impl Input for Medium {
    fn handle(self) -> Summary {
        let count = self.lines.iter().map(|line| line.quantity as usize + line.sku.len() + line.note.len()).sum();
        Summary { count, is_special: self.lines.iter().any(|line| line.price == 0.0) }
    }
}

impl Input for Large {
    fn handle(self) -> Summary {
        Summary { count: black_box(self.content).len(), is_special: self.path.is_empty() }
    }
}

pub(crate) fn registry<I: Input>(tools: usize) -> anyhow::Result<ToolRegistry> {
    let registry = ToolRegistry::new();
    for number in 0..tools {
        registry.register(typed_tool(format!("tool_{number}"), "A tool.", |input: I| async { Ok(input.handle()) }))?;
    }
    Ok(registry)
}

pub(crate) fn router<S: Send + Sync + 'static, I: Input>(tools: usize) -> ToolRouter<S> {
    let handler = |Parameters(input): Parameters<I>| async { rmcp::Json(input.handle()) };
    let described = |number| {
        rmcp::model::Tool::new(format!("tool_{number}"), "A tool.", serde_json::Map::new()).with_input_schema::<I>()
    };
    (0..tools).fold(ToolRouter::new(), |router, number| router.with_route(ToolRoute::new(described(number), handler)))
}

struct Idle;

impl rmcp::ServerHandler for Idle {}

fn medium_text() -> String {
    let line = |n: u32| {
        let note = "leave it at the side door, please";
        json!({ "sku": format!("ABC-{n:05}"), "quantity": n + 1, "price": 19.95 + f64::from(n), "note": note })
    };
    json!({ "lines": (0..20).map(line).collect::<Vec<_>>() }).to_string()
}

/// The least that any tool layer must do.
fn bare_serde<I: Input>(text: &str) -> anyhow::Result<String> {
    Ok(serde_json::to_string(&serde_json::from_str::<I>(black_box(text))?.handle())?)
}

pub(crate) fn against_the_floor(runtime: &Runtime) -> anyhow::Result<()> {
    let prose = "The quick brown fox jumps over the lazy dog, and then \"rests\" a while.\n".repeat(15_000);
    compare::<Small>(runtime, "small", SMALL)?;
    compare::<Medium>(runtime, "medium", &medium_text())?;
    compare::<Large>(runtime, "large", &json!({ "path": "a.txt", "content": &prose[..1 << 20] }).to_string())?;
    compare::<Large>(
        runtime,
        "large, no escapes",
        &json!({ "path": "a.txt", "content": "x".repeat(1 << 20) }).to_string(),
    )
}

fn compare<I: Input>(runtime: &Runtime, label: &str, text: &str) -> anyhow::Result<()> {
    let (registry, ctx, router) = (registry::<I>(100)?, ToolContext::new(()), router::<Idle, I>(100));
    let session = runtime.block_on(async { serve_directly(Idle, tokio::io::duplex(64).0, None) });
    let floor = || bare_serde::<I>(text);
    let call = ToolCall::new("tool_50", text);
    let ours = async || registry.call(&ctx, black_box(&call)).await;
    let copying = async || registry.call(&ctx, ToolCall::new("tool_50", black_box(text))).await;
    let theirs = async || {
        let request = CallToolRequestParams::new("tool_50").with_arguments(serde_json::from_str(black_box(text))?);
        let context = RequestContext::new(NumberOrString::Number(1), session.peer().clone());
        let CallToolResponse::Complete(result) = router.call(ToolCallContext::new(&Idle, request, context)).await?
        else {
            anyhow::bail!("rmcp gave no result");
        };
        Ok(result)
    };
    ensure!(runtime.block_on(ours()).text() == floor()?);
    ensure!(runtime.block_on(theirs())?.structured_content == Some(serde_json::from_str(&floor()?)?));

    let [floor, ours, copying, theirs] = medians([
        repeat!(runtime, floor()?),
        repeat!(runtime, ours().await.text()),
        repeat!(runtime, copying().await.text()),
        repeat!(runtime, theirs().await?),
    ])?;
    println!(
        "  {label} ({} B): floor {}, toolwright {:.2}x ({:.2}x with the text copied first), rmcp {:.2}x",
        text.len(),
        show(floor),
        ours / floor,
        copying / floor,
        theirs / floor
    );
    Ok(())
}

struct NoObjection;

impl Hook for NoObjection {}

struct PassesOn;

#[async_trait]
impl Middleware for PassesOn {
    async fn around(&self, ctx: &ToolContext, _: &CheckedCall<'_>, next: Next<'_>) -> ToolResult {
        next.run(ctx).await
    }
}

/// What each part of a real service adds to a call.
pub(crate) fn in_a_service(runtime: &Runtime) -> anyhow::Result<()> {
    compare_setups::<Small>(runtime, "small", SMALL)?;
    compare_setups::<Medium>(runtime, "medium", &medium_text())
}

fn compare_setups<I: Input>(runtime: &Runtime, label: &str, text: &str) -> anyhow::Result<()> {
    let plain = registry::<I>(100)?;
    let hooked = plain.clone().with_hook(NoObjection);
    let ctx = ToolContext::new(());
    let call = ToolCall::new("tool_50", text);
    ensure!(runtime.block_on(hooked.call(&ctx, &call)).text() == bare_serde::<I>(text)?);

    let wrapped = plain.clone().with_middleware(PassesOn);
    let restricted = plain.clone().with_visibility(|ctx, spec| ctx.principal().is_some() || !spec.has_tag("staff"));
    let observed = plain.clone().with_observer(|event| _ = black_box(event.duration()));
    let customer = ToolContext::new(()).with_tenant("north").with_principal("customer-7");
    for registry in [&wrapped, &restricted, &observed] {
        ensure!(runtime.block_on(registry.call(&customer, &call)).text() == bare_serde::<I>(text)?);
    }

    let [floor, with_nothing, with_hook, with_middleware, with_visibility, with_tenant, with_observer] = medians([
        repeat!(runtime, bare_serde::<I>(text)?),
        repeat!(runtime, plain.call(&ctx, black_box(&call)).await.text()),
        repeat!(runtime, hooked.call(&ctx, black_box(&call)).await.text()),
        repeat!(runtime, wrapped.call(&ctx, black_box(&call)).await.text()),
        repeat!(runtime, restricted.call(&ctx, black_box(&call)).await.text()),
        repeat!(runtime, plain.call(&customer, black_box(&call)).await.text()),
        repeat!(runtime, observed.call(&ctx, black_box(&call)).await.text()),
    ])?;

    // A subscriber raises the level for the whole process, so it cannot take turns with the others.
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::INFO).with_writer(std::io::sink).finish();
    let [logged_floor, with_both] = tracing::subscriber::with_default(subscriber, || {
        medians([
            repeat!(runtime, bare_serde::<I>(text)?),
            repeat!(runtime, hooked.call(&ctx, black_box(&call)).await.text()),
        ])
    })?;
    // The level is worked out anew only when another subscriber is made.
    drop(tracing::Dispatch::new(tracing_subscriber::fmt().with_max_level(LevelFilter::OFF).finish()));
    ensure!(LevelFilter::current() == LevelFilter::OFF, "the subscriber would slow the later figures");

    println!("  {label}: floor {}", show(floor));
    let ratios = [
        ("nothing", with_nothing / floor),
        ("a hook", with_hook / floor),
        ("a middleware", with_middleware / floor),
        ("a rule of visibility", with_visibility / floor),
        ("a tenant and a principal", with_tenant / floor),
        ("an observer", with_observer / floor),
        ("a hook and an INFO subscriber", with_both / logged_floor),
    ];
    for (setup, ratio) in ratios {
        println!("    {label} with {setup}: {ratio:.2}x");
    }
    Ok(())
}

pub(crate) fn at_scale(runtime: &Runtime) -> anyhow::Result<()> {
    let start = Instant::now();
    let most = registry::<Small>(10_000)?;
    println!("  registering 10,000 tools: {:.2?}", start.elapsed());

    let (few, many, ctx) = (registry::<Small>(10)?, registry::<Small>(1_000)?, ToolContext::new(()));
    let call = ToolCall::new("tool_5", SMALL);
    let times = medians([
        repeat!(runtime, few.call(&ctx, &call).await),
        repeat!(runtime, many.call(&ctx, &call).await),
        repeat!(runtime, most.call(&ctx, &call).await),
    ])?;
    println!("  a call among 10, 1,000 and 10,000 tools: {}", times.map(show).join(", "));

    let work = |count: u32| {
        let ctx = ToolContext::new(());
        (repeat!(runtime.handle(), many.call(&ctx, &call).await))(count * 1_000)
    };
    let on_threads = |threads: usize, count| {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..threads).map(|_| scope.spawn(|| work(count))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or_else(|_| anyhow::bail!("a thread panicked")))
        })
    };
    let [one, two] = medians([&mut |count| on_threads(1, count), &mut |count| on_threads(2, count)])?;
    println!("  two threads on one tool make {:.2} times the calls of one", 2.0 * one / two);
    Ok(())
}
