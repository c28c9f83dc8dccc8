//! Finds a password in libpq's password file, whose lines are `host:port:database:user:password`.

use std::path::{Path, PathBuf};

/// The fields of a line before its password.
pub(super) struct Login<'a> {
    pub(super) host: &'a str,
    pub(super) port: &'a str,
    pub(super) database: &'a str,
    pub(super) user: &'a str,
}

/// Looks in the named file, and then in the default one.
pub(super) fn find_password(named_file: Option<&str>, login: &Login<'_>) -> Option<String> {
    let files = [named_file.map(PathBuf::from), default_file()];
    files.iter().flatten().find_map(|file| password_in(&read_if_private(file)?, login))
}

fn default_file() -> Option<PathBuf> {
    if cfg!(windows) {
        return Some(PathBuf::from(std::env::var_os("APPDATA")?).join("postgresql/pgpass.conf"));
    }
    Some(std::env::home_dir()?.join(".pgpass"))
}

fn read_if_private(file: &Path) -> Option<String> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o077 != 0 {
        tracing::warn!(file = %file.display(), "a password file is ignored because others have access to it");
        return None;
    }
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
}

fn password_in(text: &str, login: &Login<'_>) -> Option<String> {
    let matches = |pattern: &str, value: &str| pattern == "*" || pattern == value;
    let is_socket = login.host.starts_with('/');
    for line in text.trim_start_matches('\u{feff}').lines() {
        let fields = split_fields(line);
        let [host, port, database, user, password @ ..] = fields.as_slice() else { continue };
        let is_our_host = matches(host, login.host) || (is_socket && host == "localhost");
        let is_our_login = matches(port, login.port) && matches(database, login.database) && matches(user, login.user);
        if is_our_host && is_our_login && !password.is_empty() {
            return Some(password.join(":"));
        }
    }
    None
}

/// Splits at each colon that has no backslash before it.
fn split_fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOGIN: Login<'_> = Login { host: "db", port: "5432", database: "app", user: "me" };

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let text = "#db:*:*:*:comment\n\ndb:5432:app:me\ndb:5433:app:me:other\n*:5432:*:me:right\n*:*:*:*:late";
        assert_eq!(password_in(text, &LOGIN).as_deref(), Some("right"));
        assert_eq!(password_in("db:5432:app:you:theirs", &LOGIN), None);
    }

    #[test]
    fn escapes_and_an_editors_marks_are_undone() {
        assert_eq!(password_in("\u{feff}db:*:*:*:a\\:b\\\\c\r\n", &LOGIN).as_deref(), Some(r"a:b\c"));
        assert_eq!(password_in(r"\:\:1:*:*:*:six", &Login { host: "::1", ..LOGIN }).as_deref(), Some("six"));
    }

    #[test]
    fn localhost_stands_for_a_socket_too() {
        let on_a_socket = Login { host: "/run/postgresql", ..LOGIN };
        assert_eq!(password_in("localhost:*:*:*:near", &on_a_socket).as_deref(), Some("near"));
        assert_eq!(password_in("localhost:*:*:*:near", &LOGIN), None);
    }
}
