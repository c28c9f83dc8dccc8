//! A configuration file as a tree, whether it was JSON or TOML.
//!
//! The tree is our own because rules depend on the order of keys, and a key that is written twice must not lose one
//! of its restrictions. `serde_json::Value` keeps neither.

use std::fmt;
use std::io::Read;
use std::path::Path;

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use crate::text::quote;

/// Claude Code keeps its history in the same file as its servers.
const MAX_FILE_MIB: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Toml,
}

pub(super) struct Document {
    pub(super) root: Node,
    pub(super) format: Format,
}

#[derive(Debug, PartialEq)]
pub(super) enum Node {
    Null,
    Flag(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Member>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Member {
    pub(super) key: String,
    pub(super) value: Node,
}

/// A key without its letter case and punctuation, so that `disabledTools` and `disabled_tools` are one.
pub(super) fn normalised(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// JSON has no comments, so people write them as keys.
pub(super) fn is_comment(key: &str) -> bool {
    key.starts_with("//") || key.starts_with('#') || normalised(key).starts_with("comment")
}

impl Node {
    /// The members of a table that are not null. Anything else has none.
    pub(super) fn members(&self) -> impl DoubleEndedIterator<Item = &Member> {
        let members = match self {
            Self::Table(members) => members.as_slice(),
            _ => &[],
        };
        members.iter().filter(|member| member.value != Self::Null)
    }

    /// Each value of a key, in whatever spelling and however often it is written.
    ///
    /// People put a key out of use by writing `_args` or `//args`, so those are not spellings of `args`.
    pub(super) fn all(&self, key: &str) -> impl DoubleEndedIterator<Item = &Node> + use<'_> {
        let wanted = normalised(key);
        let is_in_use = |key: &str| !key.starts_with(['_', '/', '#', '-']) && !key.ends_with('_');
        let is_wanted = move |member: &&Member| is_in_use(&member.key) && normalised(&member.key) == wanted;
        self.members().filter(is_wanted).map(|member| &member.value)
    }

    /// The last value of a key, which is the one that clients take. The exact spelling beats any other.
    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        let exact = self.members().rfind(|member| member.key == key);
        exact.map(|member| &member.value).or_else(|| self.all(key).next_back())
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(self, Self::Table(_))
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A string, or a number or a flag whose quotes were left off.
    pub(super) fn to_word(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Number(number) => Some(number.to_string()),
            Self::Flag(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    /// `true` or `false`, also when it is quoted or written as 1 or 0.
    pub(super) fn as_flag(&self) -> Option<bool> {
        match self {
            Self::Flag(flag) => Some(*flag),
            Self::Text(text) => text.trim().to_lowercase().parse().ok(),
            Self::Number(number) => number.as_u64().filter(|number| *number <= 1).map(|number| number == 1),
            _ => None,
        }
    }

    /// A list of strings.
    pub(super) fn as_names(&self) -> Option<Vec<&str>> {
        match self {
            Self::List(items) => items.iter().map(Self::as_text).collect(),
            _ => None,
        }
    }

    /// The items of a list, or else this one value.
    pub(super) fn items(&self) -> &[Node] {
        match self {
            Self::List(items) => items,
            other => std::slice::from_ref(other),
        }
    }

    /// An error names a key that is written twice.
    pub(super) fn to_value(&self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Flag(flag) => (*flag).into(),
            Self::Number(number) => number.clone().into(),
            Self::Text(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect::<Result<_, _>>()?,
            Self::Table(members) => {
                let mut object = Map::new();
                for Member { key, value } in members {
                    if object.insert(key.clone(), value.to_value()?).is_some() {
                        return Err(format!("{} is written twice", quote(key)));
                    }
                }
                object.into()
            }
        })
    }

    /// Whether it is null, or a list or table with nothing in it.
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::List(items) => items.is_empty(),
            Self::Table(_) => self.members().next().is_none(),
            _ => false,
        }
    }
}

pub(super) fn read(path: &Path) -> Result<Document, String> {
    parse(&decode(&read_bytes(path)?)?, path)
}

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let limit = MAX_FILE_MIB << 20;
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        return Err(format!("it is larger than {MAX_FILE_MIB} MiB"));
    }
    Ok(bytes)
}

pub(super) fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        return Err("it is neither UTF-8 nor UTF-16 with a byte-order mark".into());
    }
    Ok(text.into_owned())
}

/// The text says which format it is in, since a copy of a client's file may have any name.
pub(super) fn parse(text: &str, path: &Path) -> Result<Document, String> {
    let starts_as_json = text.trim_start().starts_with(['{', '/']);
    let may_be_toml = path.extension().is_some_and(|extension| extension == "toml") || text.contains("mcp_servers");
    if may_be_toml && !starts_as_json {
        Ok(Document { root: parse_toml(text)?, format: Format::Toml })
    } else {
        Ok(Document { root: parse_json(text)?, format: Format::Json })
    }
}

pub(super) fn json_options() -> ParseOptions {
    ParseOptions { allow_missing_commas: false, allow_extended_string_escapes: false, ..ParseOptions::default() }
}

fn parse_json(text: &str) -> Result<Node, String> {
    parse_to_serde_value(text, &json_options()).map_err(|error| error.to_string())
}

fn parse_toml(text: &str) -> Result<Node, String> {
    // The error's own text quotes the line, which may hold a secret.
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        format!("{} on line {line} column {column}", error.message())
    })
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

/// Accepts every kind of value, because serde's error for a refused one would quote it.
struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Node, E> {
        Ok(Node::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Node, E> {
        Ok(Node::Number(number.into()))
    }

    fn visit_i128<E>(self, number: i128) -> Result<Node, E> {
        Ok(Node::Text(number.to_string()))
    }

    fn visit_u128<E>(self, number: u128) -> Result<Node, E> {
        Ok(Node::Text(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Node, E> {
        Ok(Number::from_f64(number).map_or_else(|| Node::Text(number.to_string()), Node::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        Ok(Node::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            members.push(Member { key, value });
        }
        Ok(Node::Table(members))
    }
}

/// A tree from JSON that a test has written.
#[cfg(test)]
pub(super) fn json(text: &str) -> Node {
    parse_json(text).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_their_order_and_their_repeats() {
        let node = json(r#"{ "z": 1, "a_b": 2, "aB": 3, "//ab": 4, "none": null }"#);
        assert_eq!(node.members().map(|member| member.key.as_str()).collect::<Vec<_>>(), ["z", "a_b", "aB", "//ab"]);
        assert_eq!(node.all("ab").count(), 2);
        assert_eq!(node.get("ab"), Some(&Node::Number(3.into())));
    }

    #[test]
    fn a_key_that_was_put_out_of_use_is_not_read() {
        let node = json(r#"{ "args": 1, "Args": 2, "_args": 3, "_env": 4, "env_": 5 }"#);
        assert_eq!((node.get("args"), node.get("env")), (Some(&Node::Number(1.into())), None));
    }

    #[test]
    fn the_format_is_told_from_the_text() {
        let expected = json(r#"{ "mcp_servers": { "s": { "command": "x" } } }"#);
        for name in ["config.toml", "servers.json", "servers"] {
            for text in
                ["# mine\r\n[mcp_servers.s]\r\ncommand = 'x'\r\n", "// mine\n{ mcp_servers: { s: { command: 'x' } } }"]
            {
                assert_eq!(parse(text, Path::new(name)).unwrap().root, expected, "{name}");
            }
        }
    }

    #[test]
    fn an_error_gives_the_line_without_quoting_it() {
        for line in ["token = s3cret-value", "token = \"s3cret-value", "token = \"s3cret\\value\"", "s3cret-value"] {
            let error = parse_toml(&format!("[mcp_servers.s]\n{line}\n")).unwrap_err();
            assert!(error.contains("line 2") && !error.contains("s3cret"), "{error}");
        }
        let error = parse_json("{\n\"token\": s3cret }").unwrap_err();
        assert!(error.contains("line 2") && !error.contains("s3cret"), "{error}");
    }

    #[test]
    fn deep_nesting_is_an_error() {
        assert!(parse_json(&"[".repeat(100_000)).is_err());
        assert!(parse_toml(&format!("a = {}", "[".repeat(100_000))).is_err());
    }
}
