//! Each test is a function of a database, and runs on both kinds. PostgreSQL is also reached through PgBouncer.

use std::time::Duration;

use toolwright::journal::{Journal, JournalErrorKind, Settlement, State};
use toolwright::prelude::*;

use crate::support::*;

pub(crate) struct Database {
    /// What the journal under test is opened with.
    pub(crate) url: String,
    /// The same tables, as their owner.
    pub(crate) owner_url: String,
    pub(crate) folder: tempfile::TempDir,
    /// The name of the test, for one that starts itself again as another process.
    pub(crate) test: String,
}

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run the test under .ci/with-postgres"))
}

impl Database {
    pub(crate) async fn new(is_postgres: bool, test: &str) -> Self {
        let (folder, test) = (tempfile::tempdir().unwrap(), test.trim_start_matches("suite::").to_owned());
        let url = format!("sqlite://{}", folder.path().join("journal.db").display());
        let mut database = Self { owner_url: url.clone(), url, folder, test };
        if is_postgres {
            let server = variable("TOOLWRIGHT_TEST_POSTGRES");
            database.url = format!("{server}?options=-c%20search_path%3D{}", database.name());
            database.owner_url = database.url.clone();
            database.execute(&format!("CREATE SCHEMA {}", database.name())).await;
        }
        database
    }

    /// A migrated journal behind one of PgBouncer's databases, for a role that can create nothing.
    #[cfg(feature = "postgres")]
    pub(crate) async fn pooled(pool: &str, test: &str) -> Self {
        let mut database = Self::new(true, test).await;
        database.open().await;
        database.add_restricted_role().await;
        database.url =
            format!("postgres://{}:sesame@{}/{pool}", database.name(), variable("TOOLWRIGHT_TEST_PGBOUNCER"));
        database
    }

    /// The name of this test's schema, and of its role.
    pub(crate) fn name(&self) -> String {
        format!("test_{}", self.folder.path().file_name().unwrap().to_string_lossy()[4..].to_lowercase())
    }

    /// The role may read and write the rows of the tables that exist now.
    #[cfg(feature = "postgres")]
    pub(crate) async fn add_restricted_role(&self) {
        let name = self.name();
        self.execute(&format!(
            "CREATE ROLE {name} LOGIN PASSWORD 'sesame';
             ALTER ROLE {name} SET search_path = {name};
             GRANT USAGE ON SCHEMA {name} TO {name};
             GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {name} TO {name}"
        ))
        .await;
    }

    pub(crate) async fn open(&self) -> Journal {
        Journal::open(&self.url).await.unwrap()
    }

    pub(crate) async fn execute(&self, sql: &str) {
        use sqlx::Connection;
        let sql = sqlx::raw_sql(sqlx::AssertSqlSafe(sql));
        if self.owner_url.starts_with("postgres") {
            sql.execute(&mut sqlx::PgConnection::connect(&self.owner_url).await.unwrap()).await.unwrap();
            return;
        }
        let mut connection = sqlx::SqliteConnection::connect(&self.owner_url).await.unwrap();
        sql.execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }
}

macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::journal::Database;
            use crate::journal_processes::or_as_child;

            #[tokio::test]
            async fn sqlite() {
                let name = concat!(module_path!(), "::sqlite");
                or_as_child(async || super::$test(Database::new(false, name).await).await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs TOOLWRIGHT_TEST_POSTGRES"]
            async fn postgres() {
                let name = concat!(module_path!(), "::postgres");
                or_as_child(async || super::$test(Database::new(true, name).await).await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
            async fn pgbouncer() {
                let name = concat!(module_path!(), "::pgbouncer");
                or_as_child(async || super::$test(Database::pooled("postgres", name).await).await).await;
            }

            #[cfg(feature = "postgres")]
            #[tokio::test]
            #[ignore = "needs TOOLWRIGHT_TEST_PGBOUNCER"]
            async fn pgbouncer_with_one_connection() {
                let name = concat!(module_path!(), "::pgbouncer_with_one_connection");
                or_as_child(async || super::$test(Database::pooled("single", name).await).await).await;
            }
        }
    )*};
}
pub(crate) use on_both_databases;

on_both_databases!(
    a_call_waits_once_and_runs_once,
    denied_and_expired_calls_never_run,
    an_approval_is_bound_and_checked_again,
    a_dropped_resume_still_records_the_result,
    a_time_out_is_unknown_until_settled,
    only_calls_that_need_approval_need_the_database,
    a_newer_format_is_refused,
);

pub(crate) fn desk(journal: &Journal, log: &Log) -> ToolRegistry {
    let registry = ToolRegistry::new().with_journal(journal.clone());
    [("read", Tier::Observe), ("act", Tier::Act), ("pay", Tier::Confirm)]
        .into_iter()
        .for_each(|(name, tier)| log.tool(&registry, name, tier));
    registry
}

pub(crate) async fn queue(registry: &ToolRegistry, call: ToolCall) -> String {
    let result = registry.call(&ctx(), call).await;
    result.pending_id().unwrap_or_else(|| panic!("{}", result.text())).to_owned()
}

async fn a_call_waits_once_and_runs_once(database: Database) {
    let ((journal, other), log) = (tokio::join!(database.open(), database.open()), Log::default());
    let registry = desk(&journal, &log);
    assert_eq!(registry.call(&ctx(), call("pay")).await.pending_id(), None);
    let (id, again) =
        tokio::join!(queue(&registry, numbered("pay", 1)), queue(&registry, ToolCall::new("pay", "{n: '1'}")));
    assert_eq!((&id, id.len()), (&again, 32));
    assert_ne!(registry.call(&ctx().with_principal("nul\0'; --"), numbered("pay", 1)).await.pending_id().unwrap(), id);
    assert_eq!(registry.resume(&ctx(), &id).await.pending_id(), Some(&*id));
    assert_eq!(other.pending().await.unwrap().len(), 2);

    other.approve(&id, "first").await.unwrap();
    assert_eq!(other.approve(&id, "second").await.unwrap().decided_by(), Some("first"));
    assert_eq!(journal.list(State::Approved, None).await.unwrap()[0].id(), id);
    let (elsewhere, ctx) = (desk(&other, &log), ctx());
    let (first, second) = tokio::join!(registry.resume(&ctx, &id), elsewhere.resume(&ctx, &id));
    assert_eq!((&*first.text(), &*second.text(), log.entries()), ("1", "1", vec!["pay:1".into()]));
    assert_ne!(queue(&registry, numbered("pay", 1)).await, id);

    assert_eq!(journal.prune(Duration::from_secs(3600)).await, Ok(0));
    assert_eq!((journal.prune(Duration::ZERO).await, journal.pending().await.unwrap().len()), (Ok(1), 2));
    assert_eq!(journal.approve(&id, "late").await.unwrap_err().kind(), JournalErrorKind::NotFound);
}

async fn denied_and_expired_calls_never_run(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    let denied = queue(&registry, numbered("pay", 1)).await;
    let expired = queue(&desk(&journal.clone().with_expiry(Duration::ZERO), &log), numbered("pay", 2)).await;
    assert!(journal.deny(&denied, "me", "too much").await.unwrap().decided_at().is_some());
    assert!(journal.pending().await.unwrap().is_empty());
    for (id, reason) in [(denied, "too much"), (expired, "in time")] {
        assert_eq!(journal.approve(&id, "me").await.unwrap_err().kind(), JournalErrorKind::WrongState);
        let result = registry.resume(&ctx(), &id).await;
        assert!(result.error_kind() == Some(ErrorKind::Denied) && result.text().contains(reason));
    }
    assert!(log.entries().is_empty());
}

async fn an_approval_is_bound_and_checked_again(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    let id = queue(&registry, numbered("pay", 1)).await;
    journal.approve(&id, "me").await.unwrap();
    let changed = ToolRegistry::new().with_journal(journal.clone());
    changed.register_fn("pay", spec("pay"), |_| panic!("it ran")).unwrap();
    for (registry, ctx) in [
        (&changed, ctx()),
        (&registry, ctx().with_principal("stranger")),
        (&registry.clone().with_hook(Says(Decision::deny("closed"))), ctx()),
    ] {
        assert_eq!(registry.resume(&ctx, &id).await.error_kind(), Some(ErrorKind::Denied));
    }
    assert!(log.entries().is_empty());
    assert_eq!(registry.resume(&ctx(), &id).await.text(), "1");
}

/// A tool that logs its idempotency key, and then takes `n` milliseconds.
fn slow_desk(journal: &Journal, log: &Log, timeout: Duration) -> ToolRegistry {
    let (registry, log) = (ToolRegistry::new().with_journal(journal.clone()), log.clone());
    add(&registry, spec("slow").with_tier(Tier::Confirm).with_timeout(timeout), move |ctx, args| {
        log.push(ctx.idempotency_key().unwrap());
        async move {
            sleep(args["n"].as_u64().unwrap()).await;
            Ok(ToolResult::success("done"))
        }
    });
    registry
}

async fn a_dropped_resume_still_records_the_result(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = slow_desk(&journal, &log, Duration::from_secs(60));
    let (id, ctx) = (queue(&registry, numbered("slow", 300)).await, ctx());
    journal.approve(&id, "me").await.unwrap();
    tokio::select! {
        biased;
        () = eventually(|| !log.entries().is_empty()) => {}
        _ = registry.resume(&ctx, &id) => panic!("it ended before it could be dropped"),
    }
    assert_eq!((registry.resume(&ctx, &id).await.text().into_owned(), log.entries()), ("done".into(), vec![id]));
}

async fn a_time_out_is_unknown_until_settled(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = slow_desk(&journal, &log, Duration::from_millis(500));
    let id = queue(&registry, numbered("slow", 60_000)).await;
    journal.approve(&id, "me").await.unwrap();
    assert!(journal.settle(&id, "me", Settlement::RunAgain).await.is_err());
    for result in [
        registry.resume(&ctx(), &id).await,
        registry.resume(&ctx(), &id).await,
        registry.call(&ctx(), numbered("slow", 60_000)).await,
    ] {
        assert_eq!((result.error_kind(), result.pending_id()), (Some(ErrorKind::OutcomeUnknown), Some(&*id)));
    }
    journal.settle(&id, "me", Settlement::RunAgain).await.unwrap();
    assert!(registry.resume(&ctx(), &id).await.is_error());
    journal.settle(&id, "me", Settlement::Finished(ToolResult::success("it went through"))).await.unwrap();
    assert_eq!(
        (&*registry.resume(&ctx(), &id).await.text(), log.entries()),
        ("it went through", vec![id.clone(), id.clone()])
    );
}

async fn only_calls_that_need_approval_need_the_database(database: Database) {
    let (journal, log) = (database.open().await, Log::default());
    let registry = desk(&journal, &log);
    let approved = queue(&registry, numbered("pay", 1)).await;
    journal.approve(&approved, "me").await.unwrap();
    database.execute("ALTER TABLE toolwright_calls RENAME TO gone").await;
    for result in [registry.call(&ctx(), numbered("pay", 2)).await, registry.resume(&ctx(), &approved).await] {
        assert!(result.text().contains("journal") && result.pending_id().is_none());
    }
    assert_eq!((&*registry.call(&ctx(), numbered("act", 3)).await.text(), log.entries()), ("3", vec!["act:3".into()]));
}

async fn a_newer_format_is_refused(database: Database) {
    if database.url.starts_with("sqlite") {
        std::fs::write(database.folder.path().join("journal.db"), "").unwrap();
    }
    database
        .execute(
            "CREATE TABLE IF NOT EXISTS toolwright_format (version BIGINT PRIMARY KEY);
             INSERT INTO toolwright_format VALUES (99);
             DROP TABLE IF EXISTS toolwright_steps;
             DROP TABLE IF EXISTS toolwright_calls",
        )
        .await;
    let bytes = || std::fs::read(database.folder.path().join("journal.db")).ok();
    let before = bytes();
    assert_eq!(Journal::open(&database.url).await.unwrap_err().kind(), JournalErrorKind::NewerFormat);
    assert_eq!(bytes(), before);
    database.execute("CREATE TABLE toolwright_calls (was_not_created BIGINT)").await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_file_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let database = Database::new(false, "").await;
    let journal = database.open().await;
    queue(&desk(&journal, &Log::default()), numbered("pay", 1)).await;
    let modes = std::fs::read_dir(database.folder.path())
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600; 3]);
}

#[tokio::test]
async fn a_file_that_cannot_be_opened_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (notes, empty) = (folder.path().join("notes.txt"), folder.path().join("empty.db"));
    std::fs::write(&notes, "This is no database.").unwrap();
    std::fs::write(&empty, "").unwrap();

    for (path, options, cause) in [(notes, "", "not a database"), (empty, "?mode=ro", "readonly")] {
        let path = path.display();
        let error = Journal::open(&format!("sqlite://{path}{options}")).await.unwrap_err();
        assert_eq!(error.kind(), JournalErrorKind::Storage);
        let message = error.to_string();
        assert!(message.contains(cause) && message.ends_with(&format!("(the file is {path})")), "{message}");
    }
}
