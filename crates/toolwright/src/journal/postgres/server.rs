//! Where the server is, and how to log in to it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::Connection;
use super::error::Error;
use super::passfile::{Login, find_password};
use super::settings::Settings;
use super::tls::Tls;

/// How long to wait, unless `connect_timeout` says otherwise. With several hosts it is multiplied by their number.
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
const DEFAULT_PORT: &str = "5432";
/// Where Debian, macOS and PostgreSQL's own build put the socket.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];

/// The settings that tokio-postgres reads as libpq does.
const PASSED_ON: [&str; 10] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "hostaddr",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "options",
    "tcp_user_timeout",
];

pub(super) struct Server {
    config: Config,
    tls: Tls,
}

impl Server {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self { config: read_config(settings)?, tls: Tls::new(settings, libpq_folder().as_deref())? })
    }

    pub(super) async fn connect(&self) -> Result<Connection, Error> {
        let for_each_host = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_PATIENCE);
        let patience = for_each_host.saturating_mul(self.config.get_hosts().len() as u32);
        match tokio::time::timeout(patience, self.negotiate()).await {
            Ok(outcome) => outcome.map_err(with_advice),
            Err(_) => Err(Error::new("the server did not answer")),
        }
    }

    async fn negotiate(&self) -> Result<Connection, Error> {
        // As in libpq, `sslmode` does not apply to a Unix socket.
        let has_tcp_host = self.config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        if !has_tcp_host && self.config.get_hostaddrs().is_empty() {
            return self.attempt(SslMode::Disable).await;
        }
        let attempts = self.tls.attempts();
        let first_error = match self.attempt(attempts.first).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let Some(second) = attempts.second.filter(|_| may_concern_tls(&first_error)) else { return Err(first_error) };
        match self.attempt(second).await {
            Ok(connection) => {
                if second == SslMode::Disable {
                    // The server's words are left out, since they may quote the URL.
                    tracing::warn!(
                        "the journal's connection is not encrypted; sslmode=require would say why TLS failed"
                    );
                }
                Ok(connection)
            }
            Err(error) if error.to_string() == first_error.to_string() => Err(error),
            Err(error) => Err(Error::new(format!("{first_error}; and on the second try, {error}"))),
        }
    }

    async fn attempt(&self, mode: SslMode) -> Result<Connection, Error> {
        let tls = self.tls.clone();
        let client_config =
            tokio::task::spawn_blocking(move || tls.client_config(mode)).await.map_err(Error::new)??;
        let connector = MakeRustlsConnect::new(client_config);
        let (client, socket) = self.config.clone().ssl_mode(mode).connect(connector).await?;
        Ok(Connection::new(client, socket))
    }
}

/// A wrong password or a full server is no reason to try again in clear. PgBouncer calls its refusals violations.
fn may_concern_tls(error: &Error) -> bool {
    let refusals = [SqlState::INVALID_AUTHORIZATION_SPECIFICATION, SqlState::PROTOCOL_VIOLATION];
    error.code().is_none_or(|code| refusals.contains(code))
}

fn read_config(settings: &Settings) -> Result<Config, Error> {
    let port = settings.get("port").unwrap_or(DEFAULT_PORT);
    let host = settings.get("host").or(settings.get("hostaddr")).unwrap_or_else(|| default_host(port));
    let user = match settings.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| Error::new("its URL must name a user"))?,
    };
    let session = match settings.get("target_session_attrs") {
        // A preference restricts nothing, and a journal cannot be written on a standby.
        None | Some("prefer-standby") => "any",
        Some("primary") => "read-write",
        Some(other) => other,
    };
    let mut pairs = vec![pair("host", host), pair("port", port), pair("target_session_attrs", session)];
    for name in PASSED_ON {
        pairs.extend(settings.get(name).map(|value| pair(name, value)));
    }
    pairs.extend(settings.get("keepalives_count").map(|count| pair("keepalives_retries", count)));
    let mut config: Config = pairs.join(" ").parse()?;

    let login = Login { host, port, database: settings.get("dbname").unwrap_or(&user), user: &user };
    let password = settings.get("password").map(String::from);
    if let Some(password) = password.or_else(|| find_password(settings.get("passfile"), &login)) {
        config.password(password);
    }
    config.user(user);
    Ok(config)
}

/// One setting of a connection string.
fn pair(name: &str, value: &str) -> String {
    format!("{name}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
}

fn default_host(port: &str) -> &'static str {
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or("localhost")
}

fn libpq_folder() -> Option<PathBuf> {
    if cfg!(windows) {
        return Some(PathBuf::from(std::env::var_os("APPDATA")?).join("postgresql"));
    }
    Some(std::env::home_dir()?.join(".postgresql"))
}

/// Adds the way out to the two refusals that do not suggest one.
fn with_advice(error: Error) -> Error {
    let message = error.to_string();
    if message.contains("unsupported startup parameter") {
        return Error::new(format!(
            "{message}. The pooler does not pass `options` on, so use ALTER ROLE … SET instead"
        ));
    }
    if message.contains("UnsupportedCertVersion") {
        return Error::new(format!(
            "{message}. Check sslrootcert and the host, or issue the server a certificate with a subjectAltName"
        ));
    }
    error
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};

    use super::super::settings::tests::with_query;
    use super::*;

    fn config(query: &str) -> Result<Config, Error> {
        read_config(&with_query(&format!("password=given&{query}")).unwrap())
    }

    #[test]
    fn a_value_stays_one_value() {
        let config = config("application_name=a'%20host%3D'b%5C").unwrap();
        assert_eq!(config.get_application_name(), Some(r"a' host='b\"));
        assert_eq!(config.get_hosts(), [Host::Tcp("db".into())]);
    }

    #[test]
    fn restrictions_reach_the_client() {
        let config = config("channel_binding=require&target_session_attrs=primary&connect_timeout=3").unwrap();
        assert_eq!(config.get_channel_binding(), ChannelBinding::Require);
        assert_eq!(config.get_target_session_attrs(), TargetSessionAttrs::ReadWrite);
        assert_eq!(config.get_connect_timeout(), Some(&Duration::from_secs(3)));
    }

    #[test]
    fn a_bad_value_is_refused_by_its_name_alone() {
        for name in ["channel_binding", "target_session_attrs", "port", "hostaddr"] {
            let message = config(&format!("{name}=sesame")).unwrap_err().to_string();
            assert!(message.contains(name) && !message.contains("sesame"), "{message}");
        }
    }
}
