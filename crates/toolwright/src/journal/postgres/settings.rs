//! What a URL and the environment say about a connection, under libpq's names.
//!
//! A restriction is honoured or refused. No message repeats a value, since any may be a misplaced password.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::error::Error;
use crate::text::{did_you_mean, folded};

/// The settings that are read, each with the variable that stands in for it.
const KNOWN: [(&str, Option<&str>); 33] = [
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("requiressl", Some("PGREQUIRESSL")),
    ("service", None),
    ("ssl", None),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// Restrictions that cannot be honoured, each with the values that ask for nothing.
const UNSUPPORTED: [(&str, &[&str]); 6] = [
    ("gssencmode", &["disable", "prefer"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    // A service's file may hold any restriction.
    ("service", &[]),
    ("sslcertmode", &["allow"]),
    ("sslcrldir", &[]),
];

/// An unknown name that is within two slips of one of these is taken for a misspelling.
const RESTRICTIONS: [&str; 7] =
    ["channel_binding", "gssencmode", "require_auth", "requirepeer", "sslmode", "sslrootcert", "target_session_attrs"];
const MAX_SLIPS: usize = 2;

/// They look like restrictions, but nothing is weakened by ignoring them.
const HARMLESS: [&str; 4] = ["sslcompression", "sslkeylogfile", "sslnegotiation", "sslpassword"];

#[derive(Default)]
pub(super) struct Settings {
    values: BTreeMap<&'static str, String>,
}

impl Settings {
    /// The URL's parameters come before the rest of it, and both before the variables.
    pub(super) fn read(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let url = Url::parse(url).map_err(|error| Error::new(format!("its URL cannot be read: {error}")))?;
        if url.fragment().is_some_and(|fragment| fragment.contains('=')) {
            return Err(Error::new("its URL has parameters after a #, where they would be lost. Write a # as %23"));
        }
        let mut settings = Self::default();
        for (name, variable_name) in KNOWN {
            if let Some(value) = variable_name.and_then(&variable).filter(|value| !value.is_empty()) {
                settings.values.insert(name, value);
            }
        }
        settings.read_address(&url)?;
        for (name, value) in url.query_pairs() {
            settings.read_parameter(&name, &value)?;
        }
        settings.refuse_unsupported()?;
        if variable("PGSERVICE").is_some() {
            tracing::warn!("PGSERVICE is not supported, so nothing in that service's file applies to the journal");
        }
        Ok(settings)
    }

    /// An empty value counts as none.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn read_address(&mut self, url: &Url) -> Result<(), Error> {
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            _ => url.host_str().unwrap_or_default().to_owned(),
        };
        let port = url.port().map(|port| port.to_string()).unwrap_or_default();
        let parts = [
            ("host", host.as_str()),
            ("port", port.as_str()),
            ("user", url.username()),
            ("password", url.password().unwrap_or_default()),
            ("dbname", url.path().trim_start_matches('/')),
        ];
        for (name, encoded) in parts {
            let Ok(value) = percent_decode_str(encoded).decode_utf8() else {
                return Err(Error::new(format!("the {name} in its URL is not UTF-8. Write a % as %25")));
            };
            if !value.is_empty() {
                self.values.insert(name, value.into_owned());
            }
        }
        Ok(())
    }

    fn read_parameter(&mut self, name: &str, value: &str) -> Result<(), Error> {
        if value.contains("sslmode=") {
            return Err(Error::new("its URL has sslmode inside another parameter. Separate parameters with &"));
        }
        if let Some(setting) = name.strip_prefix("options[").and_then(|rest| rest.strip_suffix(']')) {
            let escaped = format!("{setting}={value}").replace('\\', r"\\").replace(' ', r"\ ");
            self.add_options(&format!("-c {escaped}"));
            return Ok(());
        }
        match known_name(name) {
            Some("options") => self.add_options(value),
            // This is how a variable that failed to expand looks.
            Some("sslmode") if value.is_empty() => return Err(Error::new("the sslmode in its URL is empty")),
            Some(known) => drop(self.values.insert(known, value.to_owned())),
            None => ignore_or_refuse(name, value)?,
        }
        Ok(())
    }

    fn add_options(&mut self, more: &str) {
        let options = self.values.entry("options").or_default();
        if !options.is_empty() {
            options.push(' ');
        }
        options.push_str(more);
    }

    fn refuse_unsupported(&self) -> Result<(), Error> {
        for (name, harmless_values) in UNSUPPORTED {
            if self.get(name).is_some_and(|value| !harmless_values.contains(&value)) {
                return Err(Error::new(format!(
                    "the setting {name} is a restriction that cannot be honoured. To connect without it, remove it from \
                     the URL or the environment"
                )));
            }
        }
        Ok(())
    }
}

fn known_name(name: &str) -> Option<&'static str> {
    match name {
        // These are sqlx's spellings.
        "ssl-mode" => Some("sslmode"),
        "ssl-root-cert" | "ssl-ca" => Some("sslrootcert"),
        "ssl-cert" => Some("sslcert"),
        "ssl-key" => Some("sslkey"),
        _ => KNOWN.into_iter().map(|(known, _)| known).find(|known| *known == name),
    }
}

/// Hosted providers add parameters for other clients to their URLs, so an unknown one is only worth a warning.
fn ignore_or_refuse(name: &str, value: &str) -> Result<(), Error> {
    // Anything else may be the rest of a password in which an & was not escaped.
    let is_plainly_a_name = !value.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || "_-; ".contains(c));
    let shown = if is_plainly_a_name { crate::text::quote(name) } else { "that is not name=value".to_owned() };
    if looks_like_a_restriction(name) {
        let hint = did_you_mean(name, RESTRICTIONS);
        return Err(Error::new(format!("its URL has an unknown parameter {shown}, which may be a restriction.{hint}")));
    }
    tracing::warn!("the journal's URL has a parameter {shown}, which is not supported and is ignored");
    Ok(())
}

fn looks_like_a_restriction(name: &str) -> bool {
    if HARMLESS.contains(&name) {
        return false;
    }
    let name: String = folded(name).collect();
    let is_misspelling_of = |known| strsim::osa_distance(&name, &folded(known).collect::<String>()) <= MAX_SLIPS;
    // An `amp;` or a space before the name is as common a slip as any.
    let words = name.trim_start_matches("amp;").trim();
    let speaks_of_tls = ["ssl", "tls"].iter().any(|word| words.starts_with(word) || words.ends_with(word));
    speaks_of_tls || RESTRICTIONS.into_iter().any(is_misspelling_of)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::journal::postgres) fn with_query(query: &str) -> Result<Settings, Error> {
        Settings::read(&format!("postgres://me@db/app?{query}"), |_| None)
    }

    fn refusal(query: &str) -> String {
        with_query(query).err().unwrap_or_else(|| panic!("{query} was accepted")).to_string()
    }

    #[test]
    fn the_parts_of_an_address_are_decoded() {
        let settings = Settings::read("postgres://m%40e:p%2Fw+@[::1]:6432/my%20app", |_| None).unwrap();
        let parts = ["user", "password", "host", "port", "dbname"].map(|name| settings.get(name).unwrap());
        assert_eq!(parts, ["m@e", "p/w+", "::1", "6432", "my app"]);
        let on_a_socket = Settings::read("postgres://%2Frun%2Fpostgresql/app", |_| None).unwrap();
        assert_eq!(on_a_socket.get("host"), Some("/run/postgresql"));
    }

    #[test]
    fn parameters_come_before_the_address_and_both_before_variables() {
        let variable =
            |name: &str| ["PGHOST", "PGUSER", "PGPORT", "PGSSLROOTCERT"].contains(&name).then(|| name.into());
        let settings = Settings::read("postgres://me@db/app?host=/tmp&sslrootcert=", variable).unwrap();
        let values = ["host", "user", "port", "sslrootcert"].map(|name| settings.get(name));
        assert_eq!(values, [Some("/tmp"), Some("me"), Some("PGPORT"), None]);
    }

    #[test]
    fn options_add_up_and_sqlxs_spellings_are_read() {
        let settings = with_query("options=-c%20a%3D1&options[b]=x+y&ssl-mode=require&ssl-ca=ca.pem").unwrap();
        let values = ["options", "sslmode", "sslrootcert"].map(|name| settings.get(name).unwrap());
        assert_eq!(values, [r"-c a=1 -c b=x\ y", "require", "ca.pem"]);
    }

    #[test]
    fn what_providers_add_for_other_clients_is_accepted() {
        for query in [
            "sslmode=require&channel_binding=require&options=endpoint%3Dep-1",
            "pgbouncer=true&connection_limit=1&schema=public&supa=base-pooler.x",
            "gssencmode=disable&sslcompression=0&sslpassword=x&statement-cache-capacity=0&uselibpqcompat=true",
        ] {
            assert!(with_query(query).is_ok(), "{query}");
        }
    }

    #[test]
    fn a_restriction_that_cannot_be_honoured_is_refused_by_name() {
        for name in ["gssencmode", "require_auth", "requirepeer", "service", "sslcertmode", "sslcrldir"] {
            assert!(refusal(&format!("{name}=require")).contains(name));
        }
        let variable = |name: &str| (name == "PGREQUIREAUTH").then(|| "md5".to_owned());
        assert!(Settings::read("postgres://db", variable).is_err());
    }

    #[test]
    fn a_misspelt_restriction_is_refused_by_name() {
        for name in ["sslMode", "ssl_mode", "slmode", "sssmode", "amp;sslmode", "channelBinding", "sslaccept", "useSSL"]
        {
            assert!(refusal(&format!("{name}=require")).contains(name));
        }
        assert!(refusal("sslmdoe=require").contains("Did you mean `sslmode`?"));
    }

    #[test]
    fn a_misplaced_sslmode_is_refused_and_no_value_is_repeated() {
        for query in [
            "password=a#sesame&sslmode=require",
            "user=sesame?sslmode=require",
            "password=a&ssl-sesame",
            "sslpasword=sesame",
            "sslmode=",
        ] {
            assert!(!refusal(query).contains("sesame"), "{query}");
        }
    }
}
