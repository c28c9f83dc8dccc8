//! From a URL to a pool whose tables are up to date.

use std::time::Duration;

use super::migrate::migrate;
use super::sql::Database;
use crate::approval::JournalError;
use crate::secrets::Secrets;

/// How long to wait for a connection or a lock.
const PATIENCE: Duration = Duration::from_secs(20);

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
        Some("sqlite") => sqlite(url).await,
        #[cfg(feature = "postgres")]
        Some("postgres" | "postgresql") => postgres(url).await,
        // The URL may hold a password, so it is not repeated.
        _ => {
            Err(JournalError::storage("its URL must start with sqlite:// or postgres://, and that feature must be on"))
        }
    }
}

#[cfg(feature = "sqlite")]
async fn sqlite(url: &str) -> Result<Database, JournalError> {
    use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};

    let options = url.parse::<SqliteConnectOptions>().map_err(JournalError::storage)?;
    let options = options.busy_timeout(PATIENCE).synchronous(SqliteSynchronous::Full).foreign_keys(true);
    if !url.contains(":memory:") && !url.contains("mode=memory") {
        create_private(options.get_filename())?;
    }
    // One connection: SQLite has one writer anyway, and a database in memory lasts as long as its connection.
    let pool =
        SqlitePoolOptions::new().max_connections(1).idle_timeout(None).max_lifetime(None).test_before_acquire(false);
    let pool = pool.acquire_timeout(PATIENCE * 3).connect_with(options).await.map_err(JournalError::storage)?;
    let database = Database::Sqlite(pool.clone());
    migrate(&database).await?;
    // This comes last so as to leave a newer database untouched. SQLite does not wait for the lock that it takes.
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while let Err(error) = sqlx::query("PRAGMA journal_mode = WAL").execute(&pool).await {
        if tokio::time::Instant::now() > deadline || !error.to_string().contains("locked") {
            return Err(JournalError::storage(error));
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(database)
}

#[cfg(feature = "sqlite")]
fn create_private(path: &std::path::Path) -> Result<(), JournalError> {
    // Closing any handle on a file drops this process's locks on it, so no connection may open it meanwhile.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _creating = CREATING.lock();
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
            Err(JournalError::storage(format!("{} cannot be created: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

#[cfg(feature = "postgres")]
async fn postgres(url: &str) -> Result<Database, JournalError> {
    use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};
    use sqlx::{Connection, Executor};

    let options = without_unused_secrets(url).parse::<PgConnectOptions>().map_err(JournalError::storage)?;
    // A pool would retry a refused connection and then report only that it timed out.
    let first = tokio::time::timeout(PATIENCE, PgConnection::connect_with(&options)).await;
    let first =
        first.map_err(|_| JournalError::storage("the server did not answer"))?.map_err(JournalError::storage)?;
    first.close().await.map_err(JournalError::storage)?;
    let pool = PgPoolOptions::new().max_connections(4).acquire_timeout(PATIENCE).after_connect(|connection, _| {
        Box::pin(async { connection.execute("SET statement_timeout = '60s'").await.map(drop) })
    });
    let database = Database::Postgres(pool.connect_lazy_with(options));
    migrate(&database).await?;
    Ok(database)
}

/// sqlx logs the value of each parameter that it ignores, which may be `sslpassword` or a misspelt `password`.
#[cfg(feature = "postgres")]
fn without_unused_secrets(url: &str) -> String {
    let Some((address, query)) = url.split_once('?') else { return url.to_owned() };
    let mut kept = Vec::new();
    for parameter in query.split('&') {
        let name = parameter.split('=').next().unwrap_or_default();
        let is_used = matches!(name, "password" | "sslkey" | "ssl-key") || name.starts_with("options");
        if crate::secrets::names_a_secret(name) && !is_used {
            tracing::warn!(name, "a parameter of the journal's URL is not supported, and is ignored");
        } else {
            kept.push(parameter);
        }
    }
    format!("{address}?{}", kept.join("&"))
}

#[cfg(all(test, feature = "postgres"))]
mod tests {
    use super::*;

    #[test]
    fn only_the_secrets_that_sqlx_would_log_are_removed() {
        assert_eq!(
            without_unused_secrets("postgres://me:pw@db/app?sslpassword=a&password=b&sslmode=require"),
            "postgres://me:pw@db/app?password=b&sslmode=require"
        );
    }
}
