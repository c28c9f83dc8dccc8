//! A URL means to the journal what it means to `psql`. Both are asked, each in a process with its own environment.

use std::path::{Path, PathBuf};
use std::process::Command;

use sqlx::Connection;
use toolwright::journal::Journal;

use self::Outcome::{Clear, Encrypted, Refused};
use crate::journal::variable;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
/// The URL that a child is to open.
const CHILD_URL: &str = "TOOLWRIGHT_TEST_URL";
const CHILD_TEST: &str = "postgres_tls::every_mode_treats_every_root_as_psql_does";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Refused,
    Clear,
    Encrypted,
}

/// One of the files that `.ci/with-postgres` makes.
fn file(name: &str) -> PathBuf {
    Path::new(&variable("TOOLWRIGHT_TEST_TLS")).join(name)
}

/// An attempt to connect. Paths in its URL are relative to the folder of certificates.
struct Login {
    url: String,
    /// A direct and unencrypted way to the same server.
    admin_url: String,
    home: tempfile::TempDir,
    variables: Vec<(&'static str, &'static str)>,
}

impl Login {
    fn to(server: &str, query: &str) -> Self {
        Self::at("postgres@localhost", server, query)
    }

    fn at(authority: &str, server: &str, query: &str) -> Self {
        let port = std::fs::read_to_string(file(&format!("{server}.port"))).unwrap();
        let port = port.trim();
        Self {
            url: format!("postgres://{authority}:{port}/postgres?{query}"),
            admin_url: format!("postgres://postgres@127.0.0.1:{port}/postgres?sslmode=disable"),
            home: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        }
    }

    fn with_variable(mut self, name: &'static str, value: &'static str) -> Self {
        self.variables.push((name, value));
        self
    }

    fn with_home_file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.home.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        #[cfg(unix)]
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        self
    }

    fn outcome_of(&self, command: &mut Command) -> Outcome {
        command.current_dir(file("")).env("HOME", self.home.path()).envs(self.variables.iter().copied());
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        if said.contains("encrypted: true") {
            return Encrypted;
        }
        if said.contains("encrypted: false") {
            return Clear;
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains("refused: ") || errors.contains("psql: error: "), "{said}{errors}");
        Refused
    }

    fn by_journal(&self) -> Outcome {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([CHILD_TEST, "--exact", "--ignored", "--nocapture"]);
        self.outcome_of(child.env(CHILD_URL, &self.url).env("TOOLWRIGHT_TEST_POSTGRES", &self.admin_url))
    }

    fn by_psql(&self) -> Outcome {
        let query = "SELECT 'encrypted: ' || ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        self.outcome_of(Command::new("psql").args(["-XAtwc", query, &self.url]))
    }

    #[track_caller]
    fn assert_both(&self, expected: Outcome) {
        assert_eq!((self.by_journal(), self.by_psql()), (expected, expected), "{}", self.url);
    }
}

/// Opens the journal, and asks the server how its connection came.
async fn report_as_child(url: &str) {
    let name = format!("child-{}", std::process::id());
    let _journal = match Journal::open(&format!("{url}&application_name={name}")).await {
        Ok(journal) => journal,
        Err(error) => return println!("refused: {error}"),
    };
    let mut admin = sqlx::PgConnection::connect(&variable("TOOLWRIGHT_TEST_POSTGRES")).await.unwrap();
    let query = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
    let is_encrypted: bool = sqlx::query_scalar(query).bind(name).fetch_one(&mut admin).await.unwrap();
    println!("encrypted: {is_encrypted}");
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
async fn every_mode_treats_every_root_as_psql_does() {
    if let Ok(url) = std::env::var(CHILD_URL) {
        return report_as_child(&url).await;
    }
    let trusted = [Clear, Clear, Encrypted, Encrypted, Encrypted, Encrypted];
    let distrusted = [Clear, Clear, Clear, Refused, Refused, Refused];
    let unverified = [Clear, Clear, Encrypted, Encrypted, Refused, Refused];
    for (server, root, outcomes) in [
        ("signed", "authority.crt", trusted),
        ("signed", "stranger.crt", distrusted),
        ("signed", "stranger+1.crt", distrusted),
        ("signed", "signed.crt", distrusted),
        ("pinned", "pinned.crt", trusted),
        ("forged", "pinned.crt", distrusted),
        ("signed", "ca.cnf", distrusted),
        ("signed", "missing.crt", unverified),
        ("signed", "", unverified),
        ("self-signed", "self-signed.crt", trusted),
        ("self-signed", "authority.crt", distrusted),
        ("self-signed", "", unverified),
        ("expired", "expired.crt", distrusted),
        ("orphan", "expired.crt", distrusted),
        ("version-1", "authority.crt", trusted),
        ("version-1", "stranger.crt", distrusted),
        ("version-1", "", unverified),
        ("marked-ca", "authority.crt", trusted),
        ("marked-ca", "stranger.crt", distrusted),
        ("tls-1.2", "authority.crt", trusted),
        ("plain", "authority.crt", distrusted),
    ] {
        for (mode, outcome) in MODES.into_iter().zip(outcomes) {
            Login::to(server, &format!("sslmode={mode}&sslrootcert={root}")).assert_both(outcome);
        }
    }
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
fn only_verify_full_looks_at_the_hosts_name() {
    for (server, root) in
        [("signed", "authority.crt"), ("self-signed", "self-signed.crt"), ("version-1", "authority.crt")]
    {
        for (mode, outcome) in [("require", Encrypted), ("verify-ca", Encrypted), ("verify-full", Refused)] {
            Login::at("postgres@127.0.0.1", server, &format!("sslmode={mode}&sslrootcert={root}")).assert_both(outcome);
        }
    }
    let query = "hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=authority.crt";
    Login::to("signed", query).assert_both(Encrypted);
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
fn a_root_may_come_from_a_variable_or_the_home_folder() {
    for (root, outcome) in [("authority.crt", Encrypted), ("stranger.crt", Refused)] {
        let login = || Login::to("signed", "connect_timeout=10").with_variable("PGSSLMODE", "require");
        login().with_variable("PGSSLROOTCERT", root).assert_both(outcome);
        let pem = std::fs::read_to_string(file(root)).unwrap();
        login().with_home_file(".postgresql/root.crt", &pem).assert_both(outcome);
        let from_windows = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        login().with_home_file(".postgresql/root.crt", from_windows).assert_both(outcome);
    }
    Login::to("signed", "connect_timeout=10").with_variable("PGSSLMODE", "required").assert_both(Refused);
}

/// `psql` knows `system` only from version 16, so it is not asked about that.
#[test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
fn the_systems_authorities_count_only_when_they_are_asked_for() {
    let login = |query| Login::to("signed", query).with_variable("SSL_CERT_FILE", "authority.crt");
    login("sslmode=require&sslrootcert=stranger.crt").assert_both(Refused);
    assert_eq!(login("sslrootcert=system").by_journal(), Encrypted);
    assert_eq!(login("sslrootcert=system&sslmode=require").by_journal(), Refused);
    assert_eq!(login("sslrootcert=system&host=127.0.0.1").by_journal(), Refused);
    assert_eq!(Login::to("signed", "sslrootcert=system").by_journal(), Refused);
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
fn revocations_and_protocol_versions_are_honoured() {
    let verified = "sslmode=require&sslrootcert=authority.crt";
    Login::to("signed", &format!("{verified}&sslcrl=empty.crl")).assert_both(Encrypted);
    Login::to("signed", &format!("{verified}&sslcrl=revoked.crl")).assert_both(Refused);
    Login::to("version-1", &format!("{verified}&sslcrl=revoked.crl")).assert_both(Refused);
    Login::to("self-signed", "sslmode=require&sslrootcert=self-signed.crt&sslcrl=self-revoked.crl")
        .assert_both(Refused);
    let revoked = std::fs::read(file("revoked.crl")).unwrap();
    Login::to("signed", verified).with_home_file(".postgresql/root.crl", revoked).assert_both(Refused);

    let newest_only = "sslmode=require&ssl_min_protocol_version=TLSv1.3";
    Login::to("signed", newest_only).assert_both(Encrypted);
    Login::to("tls-1.2", newest_only).assert_both(Refused);
}

#[test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
fn a_unix_socket_ignores_the_mode() {
    let folder = variable("TOOLWRIGHT_TEST_TLS");
    Login::to("signed", &format!("host={folder}&sslmode=verify-full")).assert_both(Clear);
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_TEST_TLS"]
async fn passwords_channel_binding_and_client_certificates_work_as_in_psql() {
    let mut admin = sqlx::PgConnection::connect(&Login::to("signed", "").admin_url).await.unwrap();
    let roles = "DROP ROLE IF EXISTS tls_only, certified;
        CREATE ROLE tls_only LOGIN SUPERUSER PASSWORD 'sesame'; CREATE ROLE certified LOGIN SUPERUSER";
    Journal::open(&Login::to("signed", "").admin_url).await.unwrap();
    sqlx::raw_sql(roles).execute(&mut admin).await.unwrap();

    let with_password = |query| Login::at("tls_only:sesame@localhost", "signed", query);
    with_password("sslmode=disable").assert_both(Refused);
    with_password("sslmode=allow").assert_both(Encrypted);
    with_password("sslmode=prefer&sslrootcert=stranger.crt").assert_both(Refused);
    with_password("sslmode=require&channel_binding=require").assert_both(Encrypted);
    // The server lets this role in without a password, and so proves nothing about itself.
    Login::to("signed", "sslmode=require&channel_binding=require").assert_both(Refused);

    let without_password = || Login::at("tls_only@localhost", "signed", "sslmode=require");
    without_password().assert_both(Refused);
    without_password().with_variable("PGPASSWORD", "sesame").assert_both(Encrypted);
    without_password().with_home_file(".pgpass", "localhost:*:postgres:tls_only:sesame\n").assert_both(Encrypted);

    Login::to("signed", "sslcert=missing.crt&sslkey=missing.key").assert_both(Encrypted);

    // libpq refuses a key that belongs to another user, so each login has a copy.
    let certified = || Login::at("certified@localhost", "signed", "sslmode=require");
    certified().assert_both(Refused);
    let mut login = certified().with_home_file("client.key", std::fs::read(file("client.key")).unwrap());
    login.url += &format!("&sslcert=client.crt&sslkey={}", login.home.path().join("client.key").display());
    login.assert_both(Encrypted);
}
