//! Changes single keys of a JSON or TOML text, and leaves the rest as it was written.

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::mcp::config::document::{Format, Member, Node, json_options};

pub(super) enum Editor {
    Json(CstRootNode),
    Toml {
        document: Box<DocumentMut>,
        /// Comments that stood apart above a table which was removed. They go to the top.
        loose_comments: String,
    },
}

impl Editor {
    pub(super) fn new(text: &str, format: Format) -> Result<Self, String> {
        match format {
            Format::Json => {
                CstRootNode::parse(text, &json_options()).map(Self::Json).map_err(|error| error.to_string())
            }
            Format::Toml => match text.replace("\r\n", "\n").parse::<DocumentMut>() {
                Ok(document) => Ok(Self::Toml { document: Box::new(document), loose_comments: String::new() }),
                Err(error) => Err(error.message().to_owned()),
            },
        }
    }

    pub(super) fn to_text(&self) -> String {
        match self {
            Self::Json(root) => root.to_string(),
            Self::Toml { document, loose_comments } => format!("{loose_comments}{document}"),
        }
    }

    /// Removes a key of the table that `parents` lead to, however often it is written.
    pub(super) fn remove(&mut self, parents: &[&str], key: &str) {
        match self {
            Self::Json(root) => {
                let object = parents.iter().fold(root.object_value(), |object, parent| object?.object_value(parent));
                while let Some(property) = object.as_ref().and_then(|object| object.get(key)) {
                    property.remove();
                }
            }
            Self::Toml { document, loose_comments } => {
                let removed = toml_table(document, parents).and_then(|table| table.remove(key));
                let above = removed.as_ref().and_then(|item| item.as_table()?.decor().prefix()?.as_str());
                if let Some((apart, _)) = above.and_then(|text| text.trim_start().rsplit_once("\n\n")) {
                    loose_comments.push_str(&format!("{apart}\n\n"));
                }
            }
        }
    }

    /// Sets a key, and makes the tables that lead to it.
    pub(super) fn set(&mut self, parents: &[&str], key: &str, value: &Node) {
        match self {
            Self::Json(root) => {
                let object =
                    parents.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key));
                match object.get(key) {
                    Some(property) => property.set_value(to_json(value)),
                    None => drop(object.append(key, to_json(value))),
                }
            }
            Self::Toml { document, .. } => {
                let Some(table) = toml_table(document, parents) else { return };
                let item = Item::Value(to_toml(value));
                table.insert(key, item.into_table().map_or_else(|item| item, Item::Table));
            }
        }
    }
}

fn toml_table<'a>(document: &'a mut DocumentMut, parents: &[&str]) -> Option<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for parent in parents {
        let mut missing = Table::new();
        missing.set_implicit(true);
        table = table.entry(parent).or_insert(Item::Table(missing)).as_table_like_mut()?;
    }
    Some(table)
}

fn to_json(node: &Node) -> CstInputValue {
    match node {
        Node::Null => CstInputValue::Null,
        Node::Flag(flag) => CstInputValue::Bool(*flag),
        Node::Number(number) => CstInputValue::Number(number.to_string()),
        Node::Text(text) => CstInputValue::String(text.clone()),
        Node::List(items) => CstInputValue::Array(items.iter().map(to_json).collect()),
        Node::Table(members) => {
            CstInputValue::Object(members.iter().map(|Member { key, value }| (key.clone(), to_json(value))).collect())
        }
    }
}

fn to_toml(node: &Node) -> toml_edit::Value {
    match node {
        Node::Flag(flag) => (*flag).into(),
        Node::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Node::Text(text) => text.into(),
        Node::List(items) => items.iter().map(to_toml).collect(),
        Node::Null | Node::Table(_) => node.members().map(|Member { key, value }| (key, to_toml(value))).collect(),
    }
}
