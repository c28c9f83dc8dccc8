//! Which names, and which pieces of text, look like secrets although nobody has configured them.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::hide::HIDDEN;

/// These mark a secret wherever they stand in a name.
const STEMS: [&str; 12] = [
    "accesskey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "token",
];
/// These do so only as whole words: `auth`, and not `author`.
const WORDS: [&str; 11] = ["auth", "bearer", "cvv", "dsn", "jwt", "key", "otp", "pass", "pat", "pin", "pwd"];

/// Finds `name = value`, `"name": "value"` and `--name value` in code, JSON or a command line.
static NAMED_VALUES: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = format!(r"[a-z0-9_-]*(?:{}|{})[a-z0-9_-]*", STEMS.join("|"), WORDS.join("|"));
    let long_string = r#"(?s:""".*?(?:"""|$)|'''.*?(?:'''|$))"#;
    let string = format!(r#"[bfru]{{0,2}}(?:{long_string}|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)"#);
    let value = format!(r#"{string}|(?:bearer |basic )?[^\s"',;&(){{}}\[\]]+"#);
    let sign = r"(?:: *(?:str|bytes|int) *=|==|:=|[=:])";
    Regex::new(&format!(r#"(?i)((--{name}) +|({name})["']?\]? *{sign} *)({value})"#)).ok()
});

/// The forms of tokens that well-known services issue, a private key, and the password in a URL.
static TOKEN_FORMS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let forms = [
        r"(?-u:\b)(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|hf_|AIza)[A-Za-z0-9_-]{16,}",
        r"AKIA[A-Z0-9]{16}",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_.-]+",
        r"Bearer [A-Za-z0-9._~+/=-]{12,}",
        r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY.*)",
        r"(?<before>://[^\s/:@]*:)[^\s/@]+(?<after>@)",
        r#"(?<user> (?:-u|--user) +["']?[^\s:]+:)[^\s"']*[A-Za-z][^\s"']*"#,
    ];
    Regex::new(&forms.join("|")).ok()
});

/// Whether an argument, a variable or a header of this name is likely to hold a secret. It is more sparing than
/// [`may_name_a_secret`](super::may_name_a_secret), since what it hides is something that a person wants to read.
///
/// A server's identity leaves out the variables that pass this, so a change here voids some stored `always` answers.
pub(crate) fn looks_secret(name: &str) -> bool {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if !letter.is_ascii_alphabetic() || (follows_lower_case && letter.is_ascii_uppercase()) {
            spaced.push(' ');
        }
        if letter.is_ascii_alphabetic() {
            spaced.push(letter.to_ascii_lowercase());
        }
        follows_lower_case = letter.is_ascii_lowercase();
    }
    // A model's budget is counted in tokens too.
    let joined = spaced.replace("max tokens", "").replace(' ', "");
    STEMS.iter().any(|stem| joined.contains(stem)) || spaced.split(' ').any(|word| WORDS.contains(&word))
}

/// Whether all of it has the form of a well-known token.
pub(crate) fn has_token_form(text: &str) -> bool {
    TOKEN_FORMS.as_ref().and_then(|forms| forms.find(text)).is_some_and(|token| token.len() == text.len())
}

/// The text without the values that it names as secrets, and without what has the form of a token.
pub(crate) fn hide_what_looks_secret(text: &str) -> String {
    let text = match &*TOKEN_FORMS {
        Some(forms) => forms.replace_all(text, format!("${{before}}${{user}}{HIDDEN}${{after}}")),
        None => text.into(),
    };
    let Some(named_values) = &*NAMED_VALUES else { return text.into_owned() };
    let hide = |found: &Captures<'_>| {
        let name = found.get(2).or(found.get(3)).map_or("", |name| name.as_str());
        // Python sorts with `key=lambda`.
        let is_code = name == "key" && &found[4] == "lambda";
        if looks_secret(name) && !is_code { format!("{}{HIDDEN}", &found[1]) } else { found[0].to_owned() }
    };
    named_values.replace_all(&text, hide).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_by_its_words() {
        for name in ["password", "apiKey", "X-Api-Key", "GITHUB_TOKEN", "accesstoken", "db.pass", "Authorization"] {
            assert!(looks_secret(name), "{name}");
        }
        for name in ["author", "keyword", "path", "passenger", "max_tokens", "shipping"] {
            assert!(!looks_secret(name), "{name}");
        }
    }

    #[test]
    fn named_values_and_tokens_are_hidden_in_text() {
        for (text, expected) in [
            (r#"login(user="me", password="a b\"c")"#, r#"login(user="me", password=[hidden])"#),
            (r#"{"api_key": 'x', "author": "me"}"#, r#"{"api_key": [hidden], "author": "me"}"#),
            ("curl --token abc https://me:pw@example.com", "curl --token [hidden] https://me:[hidden]@example.com"),
            (
                r#"password: str = "a"; env["KEY"] = f'b'; secret = """c"""."#,
                r#"password: str = [hidden]; env["KEY"] = [hidden]; secret = [hidden]."#,
            ),
            ("curl -u me:pw x", "curl -u me:[hidden] x"),
            ("use ghp_0123456789abcdefghij now", "use [hidden] now"),
            ("sorted(rows, key=lambda row: row[0])", "sorted(rows, key=lambda row: row[0])"),
        ] {
            assert_eq!(hide_what_looks_secret(text), expected);
        }
    }
}
