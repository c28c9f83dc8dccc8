//! Keeps configured secrets out of messages.
//!
//! A server that refuses a request often quotes it, and seldom as it was configured. So [`Secrets`] first takes a
//! configuration apart into the values that may be secret, and then looks for each under any mix of escapes.
//!
//! | What is configured | Add it with |
//! | --- | --- |
//! | a key or a password | `add_password` |
//! | the value of a variable or a header | `add_value` |
//! | a server's URL | `add_url` |
//! | a URL whose other parts must stay readable, such as a database's | `add_url_passwords` |
//! | a command's arguments | `add_arguments` |
//! | a token that comes later, and may be replaced | `learn` |

mod encodings;
mod escapes;
mod hide;
mod names;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{LazyLock, PoisonError, RwLock};

use data_encoding::BASE64;
use percent_encoding::percent_decode_str;
use regex::Regex;

use self::encodings::encodings_of;
use self::escapes::{MAX_LAYERS, Unescaped};
pub(crate) use self::hide::HIDDEN;
pub(crate) use self::names::{has_token_form, hide_what_looks_secret, looks_secret};

/// Shorter values are mostly flags and numbers, and hiding them would garble messages.
const MIN_SECRET_BYTES: usize = 6;
/// A segment of a URL's path is taken for a token if it is this long and has a digit.
const MIN_TOKEN_BYTES: usize = 16;
const MAX_USERINFO_READINGS: usize = 8;
const MAX_LEARNED: usize = 64;
/// A name that holds one of these words, in any case, names a secret.
const SECRET_NAMES: [&str; 10] =
    ["key", "token", "secret", "pass", "pwd", "auth", "bearer", "credential", "cookie", "dsn"];

static URLS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"://[^\s"]+"#).ok());

/// Finds `--token VALUE`, `TOKEN=VALUE` and `"token": "VALUE"` in a shell line, a connection string or JSON.
static NAMED_VALUES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = format!(r"(?:{})[a-z0-9_-]*", SECRET_NAMES.join("|"));
    let lead = format!(r#"-[a-z0-9_-]*{name} +|{name}["']? *[=:] *"#);
    Regex::new(&format!(r#"(?i)(?:{lead})(?:"([^"]+)"|'([^']+)'|((?:bearer |basic )?[^\s"';&]+))"#)).ok()
});

/// The values that must not appear in an error or a log.
#[derive(Default)]
pub(crate) struct Secrets {
    /// Each secret as it was given, with its escapes undone, and in base64 and hexadecimal.
    forms: BTreeSet<Vec<u8>>,
    learned: RwLock<Learned>,
}

/// The secrets that became known after the configuration was read.
#[derive(Default)]
struct Learned {
    /// The latest last.
    values: VecDeque<String>,
    /// The same values, ready to be looked for.
    secrets: Option<Box<Secrets>>,
}

/// The broad test, for values that are only to be kept out of messages. It covers all that [`looks_secret`] does.
pub(crate) fn may_name_a_secret(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    looks_secret(name) || SECRET_NAMES.iter().any(|word| lower_case.contains(word))
}

impl Secrets {
    /// Adds a secret while others are using these. Only the latest few are kept.
    pub(crate) fn learn(&self, secret: &str) {
        let mut learned = self.learned.write().unwrap_or_else(PoisonError::into_inner);
        if learned.values.iter().any(|known| known == secret) {
            return;
        }
        if learned.values.len() == MAX_LEARNED {
            learned.values.pop_front();
        }
        learned.values.push_back(secret.to_owned());
        let mut secrets = Self::default();
        for value in &learned.values {
            secrets.add_password(value);
        }
        learned.secrets = Some(Box::new(secrets));
    }

    /// Adds all that another's configuration has.
    pub(crate) fn add_all(&mut self, other: Self) {
        self.forms.extend(other.forms);
    }

    /// Adds a password or a key. Unlike a value that only may be secret, it is hidden however short it is.
    pub(crate) fn add_password(&mut self, password: &str) {
        if password.is_empty() {
            return;
        }
        self.forms.insert(password.into());
        if password.len() >= MIN_SECRET_BYTES {
            self.forms.extend(encodings_of(password.as_bytes()));
        }
        // A final backslash reads as an escape together with whatever follows it in a message.
        if password.ends_with('\\') {
            self.add_if_long(password.trim_end_matches('\\'));
        }
        let mut form = password.as_bytes().to_vec();
        for _ in 0..MAX_LAYERS {
            let undone = Unescaped::new(&form).or_else(|| Unescaped::without_layout(&form));
            let Some(undone) = undone.filter(|undone| !undone.bytes().is_empty()) else { break };
            form = undone.into_bytes();
            self.forms.insert(form.clone());
        }
    }

    /// Adds the value of a variable or a header, and the parts of it that may be quoted alone.
    pub(crate) fn add_value(&mut self, value: &str) {
        self.add_credentials(value);
        // A key file's lines may be escaped, inside JSON.
        for line in value.lines().flat_map(|line| line.split("\\n")) {
            self.add_if_long(line.trim());
        }
        // Cookies and connection strings are lists of settings.
        if value.contains(';') || !value.contains(' ') {
            for (_, setting) in value.split(';').filter_map(|pair| pair.split_once('=')) {
                self.add_if_long(setting.trim());
            }
        }
        self.add_embedded(value);
    }

    /// Adds a URL's userinfo, the values of its query and fragment, and what looks like a token in its path.
    ///
    /// The URL is not parsed strictly, since an invalid one is the likeliest to be quoted.
    pub(crate) fn add_url(&mut self, url: &str) {
        self.add_url_passwords(url);
        for userinfo in userinfos(url) {
            // Some services take a token as the user's name.
            self.add_if_long(userinfo.split(':').next().unwrap_or_default());
        }
        for parameter in parameters(url) {
            self.add_if_long(parameter.split_once('=').map_or(parameter, |(_, value)| value));
        }
        let before_query = url.split(['?', '#']).next().unwrap_or_default();
        let after_scheme = before_query.split_once("://").map_or(before_query, |(_, rest)| rest);
        for segment in after_scheme.split('/').skip(1) {
            if segment.len() >= MIN_TOKEN_BYTES && segment.contains(|c: char| c.is_ascii_digit()) {
                self.add_if_long(segment);
            }
        }
    }

    /// Adds only what a URL marks as secret: the password in its userinfo, and parameters such as `token=`.
    pub(crate) fn add_url_passwords(&mut self, url: &str) {
        for userinfo in userinfos(url) {
            let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
            self.add_password(password);
            let basic: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
            self.add_if_long(&BASE64.encode(&basic));
        }
        for parameter in parameters(url) {
            match parameter.split_once('=') {
                Some((name, value)) if may_name_a_secret(name) && value.len() >= MIN_SECRET_BYTES => {
                    self.add_password(value);
                }
                // Beside its name even a short value is unmistakable.
                Some((name, value)) if may_name_a_secret(name) && !value.is_empty() => self.add_password(parameter),
                _ => {}
            }
        }
    }

    /// Adds the secrets among a command's arguments: the values of flags such as `--api-key`, headers and URLs.
    pub(crate) fn add_arguments(&mut self, arguments: &[String]) {
        let mut previous = "";
        for argument in arguments {
            if previous.starts_with('-') && !previous.contains('=') {
                self.add_setting(previous, argument);
            }
            if let Some((name, value)) = argument.split_once(['=', ':']) {
                self.add_setting(name, value.trim());
            }
            self.add_embedded(argument);
            previous = argument;
        }
    }

    /// Adds as much of the value as the name of its flag or setting says is secret.
    fn add_setting(&mut self, name: &str, value: &str) {
        let after = |marks: &[char]| value.split_once(marks).map_or("", |(_, rest)| rest.trim());
        match name {
            "-H" | "--header" | "--headers" => self.add_value(after(&[':', '='])),
            "-u" | "--user" => self.add_if_long(after(&[':'])),
            _ if name.contains(' ') => {}
            _ if name.to_ascii_lowercase().ends_with("password") => self.add_password(value),
            _ if may_name_a_secret(name) => self.add_value(value),
            _ => {}
        }
    }

    /// Adds the URLs and the named secrets inside a longer text.
    fn add_embedded(&mut self, text: &str) {
        // A text that is one URL may have a space or a quote in its password.
        if text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains([' ', '"'])) {
            self.add_url_passwords(text);
        }
        for (name, value) in text.split(';').filter_map(|setting| setting.split_once('=')) {
            if name.trim().eq_ignore_ascii_case("password") {
                self.add_password(value);
            }
        }
        for url in URLS.iter().flat_map(|urls| urls.find_iter(text)) {
            self.add_url(url.as_str().trim_end_matches('\''));
        }
        for found in NAMED_VALUES.iter().flat_map(|values| values.captures_iter(text)) {
            if let Some(value) = found.iter().skip(1).flatten().next() {
                self.add_credentials(value.as_str());
            }
        }
    }

    /// Adds a value that may start with a scheme, as `Bearer TOKEN` and `Basic BASE64` do.
    fn add_credentials(&mut self, value: &str) {
        self.add_if_long(value);
        let Some((scheme, credentials)) = value.trim().rsplit_once(' ') else { return };
        self.add_if_long(credentials);
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(decoded) = BASE64.decode(credentials.as_bytes())
            && let Some((user, password)) = String::from_utf8_lossy(&decoded).split_once(':')
        {
            self.add_if_long(user);
            self.add_password(password);
        }
    }

    fn add_if_long(&mut self, value: &str) {
        if value.len() >= MIN_SECRET_BYTES {
            self.add_password(value);
        }
    }
}

/// Each way to read what stands between `://` and `@`. A password that was not escaped may hold `@`, `/`, `?` or `#`.
fn userinfos(url: &str) -> Vec<&str> {
    let Some((_, rest)) = url.split_once("://") else { return Vec::new() };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let ends_in_a_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let mut readings = Vec::new();
    for (end, _) in rest.match_indices('@').take(MAX_USERINFO_READINGS) {
        let userinfo = &rest[..end];
        // In `host:8080/@scope`, the colon is the port's.
        let may_hold_a_password = authority.contains(':') && !(ends_in_a_port && userinfo.ends_with('/'));
        if end < authority.len() || may_hold_a_password {
            readings.push(userinfo);
        }
    }
    readings
}

/// Each `name=value` of the query and the fragment.
fn parameters(url: &str) -> impl Iterator<Item = &str> {
    let after_path = url.split_once(['?', '#']).map_or("", |(_, rest)| rest);
    after_path.split(['&', '#'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(add: impl FnOnce(&mut Secrets)) -> Secrets {
        let mut secrets = Secrets::default();
        add(&mut secrets);
        secrets
    }

    #[test]
    fn a_secret_is_hidden_under_any_escapes() {
        let secrets = with(|secrets| secrets.add_value("pä ss+\\\"/&😀"));
        for spelling in [
            "pä ss+\\\"/&😀",
            "p%C3%A4%20ss%2B%5C%22%2F%26%F0%9F%98%80",
            "p%c3%a4+ss%2b\\%22/%26%f0%9f%98%80",
            "p%25C3%25A4%2520ss%252B%255C%2522%252F%2526😀",
            r#"p\u00e4 ss+\\\"\/\u0026\ud83d\ude00"#,
            r#"pä ss+\\\\\\\"/&😀"#,
            r#"p\xc3\xa4 ss+\\"/&\xf0\x9f\x98\x80"#,
            r#"p\u{e4} ss+\\\"/&\U0001f600"#,
            "p&#228; ss+\\&quot;&#x2F;&amp;😀",
        ] {
            assert_eq!(secrets.hide(&format!("a%20b <{spelling}> é")), "a%20b <[hidden]> é", "{spelling}");
        }
    }

    #[test]
    fn a_secret_that_is_only_partly_escaped_is_hidden() {
        let secrets = with(|secrets| secrets.add_value(r#"open"sesame\"#));
        assert_eq!(secrets.hide(r#""open\"sesame\""#), r#""[hidden]\""#);
    }

    #[test]
    fn a_secret_is_hidden_in_base64_wherever_it_starts() {
        let secrets = with(|secrets| secrets.add_value("open-sesame"));
        for (user, expected) in [("ab", "YWI6[hidden]U="), ("abc", "YWJjOm[hidden]"), ("a", "YTp[hidden]Q==")] {
            assert_eq!(secrets.hide(&BASE64.encode(format!("{user}:open-sesame").as_bytes())), expected);
        }
    }

    #[test]
    fn each_part_of_a_url_is_hidden_alone() {
        let url = "https://account:p%40ss@example.com/v1/0123456789abcdef/mcp?v=2&sig=abc%2Bdef==&key=k1#t=fragment";
        let secrets = with(|secrets| secrets.add_url(url));
        for part in ["account", "p@ss", "YWNjb3VudDpwQHNz", "0123456789abcdef", "abc+def==", "key=k1", "fragment"] {
            assert_eq!(secrets.hide(part), "[hidden]", "{part}");
        }
        assert_eq!(secrets.hide("example.com/v1/mcp?v=2"), "example.com/v1/mcp?v=2");
    }

    #[test]
    fn a_password_that_makes_its_url_invalid_is_hidden() {
        let secrets = with(|secrets| secrets.add_url_passwords("postgres://postgres:ab/cd#ef@db/app"));
        assert_eq!(secrets.hide("postgres may not use ab/cd#ef"), "postgres may not use [hidden]");
        assert!(userinfos("https://example.com:8080/@scope/name").is_empty());
    }

    #[test]
    fn secrets_are_found_among_arguments() {
        for arguments in [
            &["--api-key", "open-sesame"][..],
            &["--password=open-sesame"],
            &["-e", "API_TOKEN=open-sesame"],
            &["--header", "X-Tenant: open-sesame"],
            &["Authorization: Bearer open-sesame"],
            &["--database=postgres://me:open-sesame@db/app"],
            &["https://example.com/?v=1&s=open-sesame"],
            &["-c", "server --verbose --token 'open-sesame' --port 80"],
            &["--config", r#"{"verbose": true, "apiKey": "open-sesame"}"#],
            &["Server=db;Password=open-sesame;Timeout=30"],
            &["--header=X-Tenant: open-sesame"],
            &["--header", "X-Tenant=open-sesame"],
            &["--bearer", "open-sesame"],
            &["--user", "me:open-sesame"],
        ] {
            let arguments: Vec<String> = arguments.iter().map(|word| (*word).to_owned()).collect();
            let secrets = with(|secrets| secrets.add_arguments(&arguments));
            assert_eq!(secrets.hide("verbose: open-sesame"), "verbose: [hidden]", "{arguments:?}");
        }
    }

    #[test]
    fn a_password_is_hidden_whatever_it_holds() {
        for password in ["42/sesame", "sesame/", "p@ss/sesame", "open sesame", "open\"sesame", "ab&sesame", "hunt2"] {
            let url = format!("postgres://me:{password}@db/app");
            let settings = format!("Server=db;Password={password};Timeout=3");
            for arguments in [vec![url], vec![settings], vec!["--password".into(), password.into()]] {
                let secrets = with(|secrets| secrets.add_arguments(&arguments));
                assert_eq!(secrets.hide(&format!("<{password}>")), "<[hidden]>", "{arguments:?}");
            }
        }
    }

    #[test]
    fn a_secret_is_hidden_when_it_is_wrapped_coloured_or_cut() {
        let secrets = with(|secrets| secrets.add_value("abcdefghij0123456789klmnopqrst"));
        for spelling in [
            "abcdefghij\r\n0123456789\nklmnopqrst",
            "abcdefghij\x1b[1;31m0123456789klmnopqrst",
            "abcdefghij0123456789kl",
        ] {
            assert_eq!(secrets.hide(&format!("bad key {spelling}\nbye")), "bad key [hidden]\nbye");
        }
    }

    #[test]
    fn layout_does_not_mask_a_secret_beside_it() {
        let secrets = with(|secrets| secrets.add_password("a&m"));
        assert_eq!(secrets.hide("wrong\na%26m\nbye"), "wrong\n[hidden]\nbye");
        assert_eq!(secrets.hide("\x1b[?a%26m"), "\x1b[?[hidden]");
    }

    #[test]
    fn a_password_with_a_line_break_is_hidden_however_it_is_wrapped() {
        let secrets = with(|secrets| secrets.add_password("open\nsesame"));
        for shown in ["open\nsesame", "open\r\nsesame", "opense\nsame"] {
            assert_eq!(secrets.hide(&format!("bad {shown}!")), "bad [hidden]!");
        }
        assert_eq!(with(|secrets| secrets.add_password("\n")).hide("bad: login"), "bad: login");
    }

    #[test]
    fn a_colour_code_inside_a_secret_does_not_mask_it() {
        let secrets = with(|secrets| secrets.add_password("open-sesame"));
        for colour in ["31", "38;5;196", "38:5:196"] {
            assert_eq!(secrets.hide(&format!("bad open\x1b[{colour}m-sesame!")), "bad [hidden]!");
        }
    }

    #[test]
    fn secrets_are_found_inside_values() {
        for value in [
            "Bearer open-sesame",
            "Basic bWU6b3Blbi1zZXNhbWU=",
            "theme=dark; session=open-sesame",
            "redis://:open-sesame@cache",
            r#"{"Authorization": "Bearer open-sesame", "Version": "1"}"#,
            r#"{"certificate": "-----BEGIN-----\nopen-sesame\n-----END-----"}"#,
            "-----BEGIN-----\nopen-sesame\n-----END-----\n",
        ] {
            assert_eq!(with(|secrets| secrets.add_value(value)).hide("(open-sesame)"), "([hidden])", "{value}");
        }
    }

    #[test]
    fn short_values_stay_unless_they_are_passwords() {
        assert_eq!(with(|secrets| secrets.add_value("true")).hide("it is true"), "it is true");
        assert_eq!(with(|secrets| secrets.add_password("it")).hide("wait for me:it"), "wait for me:[hidden]");
    }

    #[test]
    fn overlapping_secrets_and_cut_ones_are_hidden() {
        let mut secrets = with(|secrets| secrets.add_value("abcdef-123456"));
        secrets.add_value("123456-uvwxyz");
        assert_eq!(secrets.hide("abcdef-123456-uvwxyz!"), "[hidden]!");
        assert_eq!(secrets.hide("got abcdef-12… and abcdef-1234"), "got [hidden]… and [hidden]");
        assert_eq!(secrets.hide("abcdef-12 is another value"), "abcdef-12 is another value");
    }

    #[test]
    fn a_huge_message_is_cut_and_says_so() {
        let hidden = with(|secrets| secrets.add_value("open-sesame")).hide(&"open-sesame, ".repeat(100_000));
        assert!(!hidden.contains("open-s") && hidden.ends_with("[cut: 251424 more bytes]"));
    }

    #[test]
    fn the_broad_test_of_names_covers_the_sparing_one() {
        assert!(["--pat", "--jwt", "githubPat", "--monkey"].into_iter().all(may_name_a_secret));
        assert!(!may_name_a_secret("--path"));
    }
}
