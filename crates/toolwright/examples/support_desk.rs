//! Tools over a SQLite database, a user for each request, and a refund approved from a second process.
//!
//! With no arguments it plays the whole story in a temporary folder, and starts itself again as the supervisor.
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Serialize;
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use toolwright::journal::{Journal, State};
use toolwright::prelude::*;

const TABLES: &str = "
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, item TEXT NOT NULL, cents INTEGER NOT NULL);
    CREATE TABLE refunds (key TEXT PRIMARY KEY, order_id INTEGER NOT NULL, cents INTEGER NOT NULL);
    INSERT INTO orders VALUES (1, 'customer-7', 'lamp', 4500), (2, 'customer-8', 'rope', 900);";

#[derive(Serialize, Schema)]
struct Order {
    id: i64,
    item: String,
    cents: i64,
}

/// List the caller's orders.
#[tool(tier = Observe)]
async fn my_orders(ctx: &ToolContext<SqlitePool>) -> anyhow::Result<Vec<Order>> {
    let query = sqlx::query_as("SELECT id, item, cents FROM orders WHERE customer = ?").bind(ctx.principal());
    Ok(query.fetch_all(ctx.state()).await?.into_iter().map(|(id, item, cents)| Order { id, item, cents }).collect())
}

/// Pay back part or all of one of the caller's orders.
#[tool(tier = Confirm)]
async fn refund(
    ctx: &ToolContext<SqlitePool>,
    order: i64,
    #[arg(range(min = 1))] cents: i64,
) -> anyhow::Result<String> {
    let insert = "INSERT INTO refunds SELECT ?1, id, ?2 FROM orders WHERE id = ?3 AND customer = ?4
        AND cents >= ?2 + (SELECT COALESCE(SUM(cents), 0) FROM refunds WHERE order_id = ?3)";
    // With this key, even a call that a person settles wrongly and runs again cannot pay twice.
    let key = ctx.idempotency_key().context("refunds run only from the journal")?;
    let paid = sqlx::query(insert).bind(key).bind(cents).bind(order).bind(ctx.principal()).execute(ctx.state()).await?;
    ensure!(
        paid.rows_affected() == 1,
        ToolError::failed("The caller has no such order, or that much is not left on it.")
    );
    Ok(format!("Refunded {cents} cents."))
}

/// What the service does each time that it is deployed.
async fn deploy(folder: &Path) -> anyhow::Result<(ToolRegistry<SqlitePool>, Journal, SqlitePool)> {
    let pool =
        SqlitePool::connect_with(SqliteConnectOptions::new().filename(folder.join("shop.db")).create_if_missing(true))
            .await?;
    let journal = Journal::open(&format!("sqlite://{}", folder.join("journal.db").display())).await?;
    let registry = ToolRegistry::new().with_journal(journal.clone()).with_hidden_errors(true);
    registry.register(MyOrdersTool)?;
    registry.register(RefundTool)?;
    Ok((registry, journal, pool))
}

async fn supervise(folder: &Path) -> anyhow::Result<()> {
    let (_, journal, _) = deploy(folder).await?;
    for call in journal.pending().await? {
        println!("supervisor (process {}): approving {} {}", std::process::id(), call.tool(), call.arguments());
        journal.approve(call.id(), "supervisor").await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    if let Some(folder) = std::env::var_os("SUPERVISE") {
        return supervise(folder.as_ref()).await;
    }
    let folder = tempfile::tempdir()?;
    let (registry, _, pool) = deploy(folder.path()).await?;
    sqlx::raw_sql(TABLES).execute(&pool).await?;
    let request = ToolContext::new(pool).with_principal("customer-7");
    let calls = [ToolCall::new("my_orders", "{}"), ToolCall::new("refund", r#"{"order": 1, "cents": 1500}"#)];
    for result in registry.call_all(&request, &calls).await {
        println!("model sees: {}", result.text());
    }

    let supervisor = std::process::Command::new(std::env::current_exe()?).env("SUPERVISE", folder.path()).status()?;
    ensure!(supervisor.success(), "the supervisor failed");

    let (registry, journal, pool) = deploy(folder.path()).await?;
    for call in journal.list(State::Approved, None).await? {
        let request = ToolContext::new(pool.clone()).with_principal(call.principal().context("it has no principal")?);
        let (first, second) = tokio::join!(registry.resume(&request, call.id()), registry.resume(&request, call.id()));
        println!("after a restart, clicked twice: {} / {}", first.text(), second.text());
    }
    let paid: i64 = sqlx::query_scalar("SELECT SUM(cents) FROM refunds").fetch_one(&pool).await?;
    assert_eq!(paid, 1500);
    println!("paid in all: {paid} cents");
    Ok(())
}
