//! PostgreSQL as it is run in production: restricted roles, a pooler, and the operator's own settings.

use std::time::Duration;

use futures_util::future::join_all;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use toolwright::journal::Journal;
use toolwright::prelude::*;

use crate::journal::{Database, desk, queue, variable};
use crate::support::*;

/// A direct URL for the test's restricted role.
fn role_url(database: &Database) -> String {
    let server = variable("TOOLWRIGHT_TEST_POSTGRES");
    format!("postgres://{}:sesame@{}", database.name(), server.split_once('@').unwrap().1)
}

async fn migrated_for_a_role() -> Database {
    let mut database = Database::new(true, "").await;
    database.open().await;
    database.add_restricted_role().await;
    database.url = role_url(&database);
    database
}

async fn go_back_to_format_1(database: &Database) {
    database.execute("DELETE FROM toolwright_format WHERE version = 2").await;
    database.execute("ALTER TABLE toolwright_calls DROP tenant, DROP request_key").await;
}

async fn set_for_role(database: &Database, setting: &str) {
    database.execute(&format!("ALTER ROLE {} SET {setting}", database.name())).await;
}

async fn refusal(url: &str) -> String {
    Journal::open(url).await.unwrap_err().to_string()
}

async fn count(database: &Database, rows: &str) -> i64 {
    let mut owner = PgConnection::connect(&database.owner_url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("SELECT count(*) FROM {rows}"))).fetch_one(&mut owner).await.unwrap().get(0)
}

/// Locks the calls against writes until the connection is closed.
async fn lock_calls(database: &Database) -> PgConnection {
    let mut owner = PgConnection::connect(&database.owner_url).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK toolwright_calls IN EXCLUSIVE MODE").execute(&mut owner).await.unwrap();
    owner
}

/// Waits until the role has this many server processes that meet a condition.
async fn await_sessions(database: &Database, condition: &str, wanted: i64) {
    let sessions = format!("pg_stat_activity WHERE usename = '{}' AND {condition}", database.name());
    for _ in 0..1_000 {
        if count(database, &sessions).await == wanted {
            return;
        }
        sleep(10).await;
    }
    panic!("there never were {wanted} of {sessions}");
}

async fn approved_call(journal: &Journal, registry: &ToolRegistry) -> String {
    let id = queue(registry, numbered("pay", 1)).await;
    journal.approve(&id, "me").await.unwrap();
    id
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
async fn a_role_that_cannot_create_the_tables_is_told_what_to_do() {
    let database = Database::new(true, "").await;
    database.add_restricted_role().await;
    let (url, name) = (role_url(&database), database.name());
    let message = refusal(&url).await;
    assert!(message.contains(&name) && message.contains("once as a role that may create tables"), "{message}");

    database.open().await;
    let message = refusal(&url).await;
    assert!(message.contains("cannot be read") && message.contains("grant this role SELECT"), "{message}");

    database.execute(&format!("REVOKE USAGE ON SCHEMA {name} FROM {name}")).await;
    assert!(refusal(&url).await.contains("grant USAGE"));
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
async fn format_1_is_upgraded_by_its_owner_and_any_other_role_is_told_so() {
    let (database, log) = (Database::pooled("single", "").await, Log::default());
    let journal = database.open().await;
    let id = approved_call(&journal, &desk(&journal, &log)).await;
    go_back_to_format_1(&database).await;
    let message = refusal(&database.url).await;
    assert!(message.contains("upgraded from format 1 to 2") && message.contains("as their owner"), "{message}");

    let upgrades = join_all((0..8).map(|_| Journal::open(&database.owner_url))).await;
    assert!(upgrades.iter().all(Result::is_ok));
    assert_eq!(count(&database, "toolwright_format").await, 2);
    assert_eq!(desk(&database.open().await, &log).resume(&ctx(), &id).await.text(), "1");
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
async fn a_current_journal_opens_without_a_write() {
    let database = migrated_for_a_role().await;
    set_for_role(&database, "default_transaction_read_only = on").await;
    assert!(database.open().await.pending().await.unwrap().is_empty());
    assert!(refusal(&format!("{}?target_session_attrs=read-write", database.url)).await.contains("not allow writes"));
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
async fn a_journal_further_along_the_search_path_serves_a_role_that_cannot_make_its_own() {
    let database = migrated_for_a_role().await;
    queue(&desk(&database.open().await, &Log::default()), numbered("pay", 1)).await;
    let name = database.name();
    let front = format!(r#""Front {name}""#);
    database.execute(&format!("CREATE SCHEMA {front}; GRANT USAGE ON SCHEMA {front} TO {name}")).await;
    set_for_role(&database, &format!("search_path = missing, {front}, {name}")).await;
    assert_eq!(database.open().await.pending().await.unwrap().len(), 1);

    database.execute(&format!("GRANT CREATE ON SCHEMA {front} TO {name}")).await;
    assert!(database.open().await.pending().await.unwrap().is_empty());
    assert_eq!(count(&database, &format!("{front}.toolwright_format")).await, 2);
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
async fn first_opens_and_resumes_race_behind_the_pooler_at_every_isolation_level() {
    for level in ["read committed", "repeatable read", "serializable"] {
        let (database, log) = (Database::pooled("postgres", "").await, Log::default());
        database.execute("DROP TABLE toolwright_steps, toolwright_calls, toolwright_format").await;
        database.execute(&format!("GRANT CREATE ON SCHEMA {0} TO {0}", database.name())).await;
        set_for_role(&database, &format!("default_transaction_isolation = '{level}'")).await;
        let journals = join_all((0..8).map(|_| database.open())).await;
        let desks: Vec<_> = journals.iter().map(|journal| desk(journal, &log)).collect();
        for n in 0..10 {
            let ids = join_all(desks.iter().map(|desk| queue(desk, numbered("pay", n)))).await;
            journals[0].approve(&ids[0], "me").await.unwrap();
            let ctx = ctx();
            for result in join_all(desks.iter().zip(&ids).map(|(desk, id)| desk.resume(&ctx, id))).await {
                assert_eq!(result.text(), n.to_string(), "{level}");
            }
            assert_eq!(log.take(), [format!("pay:{n}")], "{level}");
        }
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
async fn the_next_client_of_a_pooled_connection_finds_nothing_left() {
    let database = Database::pooled("single", "").await;
    database.execute("DROP TABLE toolwright_steps, toolwright_calls, toolwright_format").await;
    database.execute(&format!("GRANT CREATE ON SCHEMA {0} TO {0}", database.name())).await;
    set_for_role(&database, "statement_timeout = '7s'").await;
    let journal = database.open().await;
    let registry = desk(&journal, &Log::default());
    assert_eq!(registry.resume(&ctx(), &approved_call(&journal, &registry).await).await.text(), "1");

    let state = "SELECT current_setting('statement_timeout'),
        (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'),
        (SELECT count(*) FROM pg_prepared_statements),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())";
    let psql = std::process::Command::new("psql").args(["-XAtc", state, &database.url]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&psql.stdout), "7s|0|0|0\n");
    await_sessions(&database, "true", 1).await;
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
async fn the_operators_time_out_holds_and_the_call_still_runs_once() {
    let (database, log) = (migrated_for_a_role().await, Log::default());
    let from_the_url = Journal::open(&format!("{}?options=-c%20statement_timeout%3D1s", database.url)).await.unwrap();
    set_for_role(&database, "statement_timeout = '1s'").await;
    for journal in [from_the_url, database.open().await] {
        let registry = desk(&journal, &log);
        let id = approved_call(&journal, &registry).await;
        let lock = lock_calls(&database).await;
        let failed = registry.resume(&ctx(), &id).await;
        assert!(failed.text().contains("statement timeout") && log.entries().is_empty(), "{}", failed.text());
        lock.close().await.unwrap();
        assert_eq!((&*registry.resume(&ctx(), &id).await.text(), log.take()), ("1", vec!["pay:1".into()]));
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
async fn a_wait_for_a_lock_has_a_limit_unless_the_operator_set_one() {
    for (operators, in_force) in [("DEFAULT", "30s"), ("'5min'", "5min")] {
        let database = Database::pooled("single", "").await;
        set_for_role(&database, &format!("lock_timeout = {operators}")).await;
        let limits = "current_setting('lock_timeout') || ' ' || current_setting('statement_timeout')";
        database.execute(&format!("ALTER TABLE toolwright_calls ADD limits TEXT DEFAULT {limits}")).await;
        queue(&desk(&database.open().await, &Log::default()), numbered("pay", 1)).await;
        assert_eq!(count(&database, &format!("toolwright_calls WHERE limits = '{in_force} 0'")).await, 1);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
async fn a_claim_that_is_stored_after_its_client_gave_up_runs_nothing() {
    for database in [migrated_for_a_role().await, Database::pooled("single", "").await] {
        let (journal, log) = (database.open().await.with_lease(Duration::ZERO), Log::default());
        let registry = desk(&journal, &log);
        let id = approved_call(&journal, &registry).await;
        let lock = lock_calls(&database).await;
        let let_a_minute_pass = async {
            await_sessions(&database, "wait_event_type = 'Lock'", 1).await;
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(61)).await;
            tokio::time::resume();
        };
        let ctx = ctx();
        let (failed, ()) = tokio::join!(registry.resume(&ctx, &id), let_a_minute_pass);
        assert!(failed.text().contains("did not answer"), "{}", failed.text());

        lock.close().await.unwrap();
        await_sessions(&database, "state <> 'idle'", 0).await;
        assert_eq!(registry.resume(&ctx, &id).await.error_kind(), Some(ErrorKind::OutcomeUnknown));
        assert!(log.entries().is_empty());
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
async fn a_connection_that_the_server_closed_is_replaced() {
    let database = migrated_for_a_role().await;
    let journal = database.open().await;
    let name = database.name();
    database.execute(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{name}'")).await;
    await_sessions(&database, "true", 0).await;
    assert!(journal.pending().await.unwrap().is_empty());
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
async fn a_refused_login_says_why_and_keeps_the_password_to_itself() {
    let database = Database::pooled("postgres", "").await;
    for url in [role_url(&database), database.url.clone()] {
        let message = refusal(&url.replace("sesame", "open-barley")).await;
        assert!(message.contains("authentication failed") && !message.contains("barley"), "{message}");
    }
    let message = refusal(&format!("{}?options=-c%20geqo%3Doff", database.url)).await;
    assert!(message.contains("ALTER ROLE"), "{message}");
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://me:sesame@{}/app?connect_timeout=1", silent.local_addr().unwrap());
    assert!(refusal(&url).await.contains("did not answer"));
}
