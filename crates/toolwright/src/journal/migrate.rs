//! The stored format, version by version. A released migration is never edited: add one.

use super::sql::{Database, on_pool};
use crate::approval::{JournalError, JournalErrorKind};

/// Each is valid in both SQLite and PostgreSQL.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

pub(super) async fn migrate(database: &Database) -> Result<(), JournalError> {
    let locked_start = match database {
        #[cfg(feature = "sqlite")]
        Database::Sqlite(_) => "BEGIN IMMEDIATE",
        #[cfg(feature = "postgres")]
        Database::Postgres(_) => "BEGIN; SELECT pg_advisory_xact_lock(8390880555296207209)",
    };
    let found = on_pool!(database, |pool| {
        let mut transaction = pool.begin_with(locked_start).await?;
        sqlx::query("CREATE TABLE IF NOT EXISTS toolwright_format (version BIGINT PRIMARY KEY)")
            .execute(&mut *transaction)
            .await?;
        let latest = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM toolwright_format");
        let found: i64 = latest.fetch_one(&mut *transaction).await?;
        for (version, migration) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
            sqlx::Executor::execute(&mut *transaction, migration).await?;
            sqlx::query("INSERT INTO toolwright_format VALUES ($1)").bind(version).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        found
    })?;
    let known = MIGRATIONS.len() as i64;
    if found > known {
        let message = format!(
            "the journal has format {found}, from a newer release; this one reads up to {known}, so upgrade it"
        );
        return Err(JournalError::new(JournalErrorKind::NewerFormat, message));
    }
    Ok(())
}
