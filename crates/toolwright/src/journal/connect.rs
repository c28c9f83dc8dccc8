//! From a URL to a database whose tables are up to date.

use super::database::Database;
use crate::approval::JournalError;
use crate::secrets::Secrets;

pub(super) async fn open(url: &str) -> Result<Database, JournalError> {
    connect(url).await.map_err(|error| {
        let mut secrets = Secrets::default();
        secrets.add_url_passwords(url);
        JournalError::new(error.kind(), secrets.hide(&error.to_string()))
    })
}

async fn connect(url: &str) -> Result<Database, JournalError> {
    match url.split_once(':').map(|(scheme, _)| scheme) {
        #[cfg(feature = "sqlite")]
        Some("sqlite") => Ok(Database::new(super::sqlite::Sqlite::open(url).await?)),
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => Ok(Database::new(super::postgres::Postgres::open(url).await?)),
        // The URL may hold a password, so it is not repeated.
        _ => {
            Err(JournalError::storage("its URL must start with sqlite:// or postgres://, and that feature must be on"))
        }
    }
}
