//! Keeps configured secrets out of messages.
//!
//! A server that refuses a request often quotes it, and seldom as it was configured. So [`Secrets`] first takes a
//! configuration apart into the values that may be secret, and then looks for each under any mix of escapes.

mod escapes;
mod hide;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use data_encoding::{BASE64, BASE64_NOPAD};
use percent_encoding::percent_decode_str;
use regex::Regex;

use self::escapes::{MAX_LAYERS, Unescaped};

/// Shorter values are mostly flags and numbers, and hiding them would garble messages.
const MIN_SECRET_BYTES: usize = 6;
/// A segment of a URL's path is taken for a token if it is this long and has a digit.
const MIN_TOKEN_BYTES: usize = 16;
/// A name that holds one of these words, in any case, names a secret.
const SECRET_NAMES: [&str; 8] = ["key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie"];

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
    /// Each secret as it was given, with its escapes undone, and in base64.
    forms: BTreeSet<Vec<u8>>,
}

pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|word| name.contains(word))
}

impl Secrets {
    /// Adds a password or a key. Unlike a value that only may be secret, it is hidden however short it is.
    pub(crate) fn add_password(&mut self, password: &str) {
        if password.is_empty() {
            return;
        }
        self.add_forms_of(password.as_bytes());
        // A final backslash reads as an escape together with whatever follows it in a message.
        if password.ends_with('\\') {
            self.add_if_long(password.trim_end_matches('\\'));
        }
        let mut form = password.as_bytes().to_vec();
        for _ in 0..MAX_LAYERS {
            let Some(unescaped) = Unescaped::new(&form) else { break };
            form = unescaped.into_bytes();
            self.forms.insert(form.clone());
        }
    }

    /// Adds the value of a variable or a header, and the parts of it that may be quoted alone.
    pub(crate) fn add_value(&mut self, value: &str) {
        self.add_credentials(value);
        for line in value.lines() {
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
        if let Some(userinfo) = userinfo(url) {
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
        if let Some(userinfo) = userinfo(url) {
            let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
            self.add_password(password);
            let basic: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
            self.add_if_long(&BASE64.encode(&basic));
        }
        for parameter in parameters(url) {
            match parameter.split_once('=') {
                Some((name, value)) if names_a_secret(name) && value.len() >= MIN_SECRET_BYTES => {
                    self.add_password(value);
                }
                // Beside its name even a short value is unmistakable.
                Some((name, value)) if names_a_secret(name) && !value.is_empty() => self.add_password(parameter),
                _ => {}
            }
        }
    }

    /// Adds the secrets among a command's arguments: the values of flags such as `--api-key`, headers and URLs.
    pub(crate) fn add_arguments(&mut self, arguments: &[String]) {
        let mut previous = "";
        for argument in arguments {
            if previous.starts_with('-') && !previous.contains('=') && names_a_secret(previous) {
                self.add_value(argument);
            }
            if let Some((name, value)) = argument.split_once(['=', ':']) {
                let is_header = matches!(previous, "-H" | "--header" | "--headers");
                if is_header || (names_a_secret(name) && !name.contains(' ')) {
                    self.add_value(value.trim());
                }
            }
            self.add_embedded(argument);
            previous = argument;
        }
    }

    /// Adds the URLs and the named secrets inside a longer text.
    fn add_embedded(&mut self, text: &str) {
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

    /// Adds the bytes themselves, and their base64 wherever they may stand in a longer text.
    fn add_forms_of(&mut self, secret: &[u8]) {
        self.forms.insert(secret.to_vec());
        if secret.len() < MIN_SECRET_BYTES {
            return;
        }
        // Base64 takes three bytes at a time, so a secret has three encodings. The characters at either end, which
        // also depend on the neighbouring bytes, are left off.
        for bytes_before in 0..3 {
            let shifted = [&vec![0; bytes_before], secret].concat();
            let encoded = BASE64_NOPAD.encode(&shifted);
            let own_characters = (bytes_before * 8).div_ceil(6)..shifted.len() * 8 / 6;
            self.forms.insert(encoded[own_characters].into());
        }
    }
}

/// What stands between `://` and `@`.
fn userinfo(url: &str) -> Option<&str> {
    let (_, rest) = url.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if let Some((userinfo, _)) = authority.rsplit_once('@') {
        return Some(userinfo);
    }
    // A password with an unescaped `/`, `?` or `#` ends the authority early, and leaves it with no valid port.
    let (_, port) = authority.rsplit_once(':')?;
    if port.parse::<u16>().is_ok() || port.ends_with(']') {
        return None;
    }
    rest.rsplit_once('@').map(|(userinfo, _)| userinfo)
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
        assert_eq!(userinfo("https://example.com:8080/@scope/name"), None);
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
        ] {
            let arguments: Vec<String> = arguments.iter().map(|word| (*word).to_owned()).collect();
            let secrets = with(|secrets| secrets.add_arguments(&arguments));
            assert_eq!(secrets.hide("verbose: open-sesame"), "verbose: [hidden]", "{arguments:?}");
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
}
