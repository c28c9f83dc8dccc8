//! The stored format, version by version. A released migration is never edited: add one.

use crate::approval::{JournalError, JournalErrorKind};

/// The format that this release writes.
pub(super) const CURRENT: i64 = MIGRATIONS.len() as i64;

pub(super) const CREATE_TABLE: &str = "CREATE TABLE IF NOT EXISTS toolwright_format (version BIGINT PRIMARY KEY)";
pub(super) const READ_VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM toolwright_format";
pub(super) const ADD_VERSION: &str = "INSERT INTO toolwright_format VALUES ($1)";

const MIGRATIONS: [Migration; 2] = [
    Migration { version: 1, sql: include_str!("migrations/1.sql") },
    Migration { version: 2, sql: include_str!("migrations/2.sql") },
];

#[derive(Debug)]
pub(super) struct Migration {
    pub(super) version: i64,
    /// Valid in both SQLite and PostgreSQL.
    pub(super) sql: &'static str,
}

/// What a journal of this format still needs. An empty database has format 0.
pub(super) fn migrations_after(found: i64) -> Result<Vec<Migration>, JournalError> {
    if found > CURRENT {
        let message = format!(
            "the journal has format {found}, from a newer release; this one reads up to {CURRENT}, so upgrade it"
        );
        return Err(JournalError::new(JournalErrorKind::NewerFormat, message));
    }
    Ok(MIGRATIONS.into_iter().filter(|migration| migration.version > found).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_gets_the_migrations_that_it_lacks() {
        let versions = |found| migrations_after(found).unwrap().iter().map(|next| next.version).collect::<Vec<_>>();
        assert_eq!(versions(0), [1, 2]);
        assert_eq!(versions(1), [2]);
        assert!(versions(CURRENT).is_empty());
        assert_eq!(migrations_after(CURRENT + 1).unwrap_err().kind(), JournalErrorKind::NewerFormat);
    }
}
