//! Listing and claiming beside many finished records. PostgreSQL is measured too if `TOOLWRIGHT_TEST_POSTGRES` is set.

use anyhow::{Context, ensure};
use sqlx::{AssertSqlSafe, Connection};
use tokio::runtime::Runtime;
use toolwright::journal::{Journal, State};
use toolwright::prelude::*;

use crate::timing::{medians, repeat, show};

const TENANT: &str = "north";

/// Give the number back.
#[tool(tier = Confirm)]
async fn pay(cents: u64) -> u64 {
    cents
}

struct Desk {
    journal: Journal,
    registry: ToolRegistry,
    ctx: ToolContext,
}

impl Desk {
    async fn open(url: &str, finished: u32) -> anyhow::Result<Self> {
        let journal = Journal::open(url).await?;
        let fill = AssertSqlSafe(format!(
            "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {finished})
             INSERT INTO toolwright_calls (id, state, version, created_at, updated_at, body, tenant)
             SELECT 'old' || n, 'done', 4, n, n, '{{\"tool\":\"pay\"}}', 'tenant ' || (n % 100) FROM numbers;
             ANALYZE"
        ));
        if url.starts_with("sqlite") {
            sqlx::raw_sql(fill).execute(&mut sqlx::SqliteConnection::connect(url).await?).await?;
        } else {
            sqlx::raw_sql(fill).execute(&mut sqlx::PgConnection::connect(url).await?).await?;
        }
        let ctx = ToolContext::new(()).with_tenant(TENANT);
        let desk = Self { registry: ToolRegistry::new().with_journal(journal.clone()), journal, ctx };
        desk.registry.register(PayTool)?;
        for cents in 1..=10 {
            desk.queue(cents).await?;
            let id = desk.queue(10 + cents).await?;
            desk.journal.approve(&id, "figures").await?;
            ensure!(!desk.registry.resume(&desk.ctx, &id).await.is_error());
        }
        Ok(desk)
    }

    async fn queue(&self, cents: u64) -> anyhow::Result<String> {
        let waiting = self.registry.call(&self.ctx, ToolCall::from_value("pay", json!({ "cents": cents }))).await;
        Ok(waiting.pending_id().context("it was not queued")?.to_owned())
    }

    async fn whole_life(&self) -> anyhow::Result<()> {
        let id = self.queue(0).await?;
        self.journal.approve(&id, "figures").await?;
        ensure!(self.registry.resume(&self.ctx, &id).await.text() == "0");
        Ok(())
    }
}

pub(crate) fn run(runtime: &Runtime) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    measure(runtime, "SQLite", |name| Ok(format!("sqlite://{}", folder.path().join(name).display())))?;
    let Ok(server) = std::env::var("TOOLWRIGHT_TEST_POSTGRES") else {
        println!("  PostgreSQL is not measured: TOOLWRIGHT_TEST_POSTGRES is not set");
        return Ok(());
    };
    measure(runtime, "PostgreSQL", |name| {
        let schema =
            AssertSqlSafe(format!("DROP SCHEMA IF EXISTS figures_{name} CASCADE; CREATE SCHEMA figures_{name}"));
        runtime.block_on(async {
            sqlx::raw_sql(schema).execute(&mut sqlx::PgConnection::connect(&server).await?).await
        })?;
        Ok(format!("{server}?options=-c%20search_path%3Dfigures_{name}"))
    })
}

fn measure(runtime: &Runtime, label: &str, url: impl Fn(&str) -> anyhow::Result<String>) -> anyhow::Result<()> {
    let (few, many) =
        (runtime.block_on(Desk::open(&url("few")?, 1_000))?, runtime.block_on(Desk::open(&url("many")?, 100_000))?);
    let listing =
        medians([repeat!(runtime, few.journal.pending().await?), repeat!(runtime, many.journal.pending().await?)])?;
    let (few_own, many_own) = (few.journal.for_tenant(TENANT), many.journal.for_tenant(TENANT));
    let by_tenant = medians([
        repeat!(runtime, few_own.list(State::Done, None).await?),
        repeat!(runtime, many_own.list(State::Done, None).await?),
    ])?;
    let life = medians([repeat!(runtime, few.whole_life().await?), repeat!(runtime, many.whole_life().await?)])?;
    println!("  {label}, beside 1,000 and 100,000 finished records:");
    println!(
        "    listing 10 pending: {}; queueing, approving, claiming and finishing one: {}",
        listing.map(show).join(", "),
        life.map(show).join(", ")
    );
    println!("    listing one tenant's 10 finished: {}", by_tenant.map(show).join(", "));
    Ok(())
}
