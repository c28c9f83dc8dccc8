//! Typed Python signatures for tools. Whatever a definition says stays inside a string or a comment.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Map, Value};

use super::catalog::{Catalog, Function, is_identifier};
use crate::schema::{Types, flatten, required_names};
use crate::text::printable;
use crate::{Tier, ToolRegistry};

const IMPORTS: &str = "from __future__ import annotations\nfrom typing import Any, Literal, NotRequired, TypedDict\n";
const SHOWN_LIMITS: [&str; 11] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
];

/// A Python module that declares each of the registry's tools as a script sees it.
/// For one caller's tools, pass a [`view`](ToolRegistry::view).
///
/// ```
/// use toolwright::prelude::*;
///
/// /// Look a word up.
/// #[tool(name = "dictionary.look-up")]
/// fn look_up(word: String, #[arg(default = 3)] senses: i64) -> Vec<String> {
///     vec![word; senses as usize]
/// }
///
/// let registry = ToolRegistry::<()>::new();
/// registry.register(LookUpTool)?;
/// let stubs = toolwright::python::stubs(&registry);
/// assert!(stubs.contains("def dictionary_look_up(word: str, *, senses: int = 3) -> list[str]:"));
/// # anyhow::Ok(())
/// ```
pub fn stubs<Ctx: Send + Sync + 'static>(registry: &ToolRegistry<Ctx>) -> String {
    format!("{IMPORTS}\n{}", declare(&Catalog::new(registry.specs()).functions))
}

pub(crate) fn declare<'a>(functions: impl IntoIterator<Item = (&'a String, &'a Function)>) -> String {
    let mut writer = Writer::default();
    for (name, function) in functions {
        writer.function(name, function);
    }
    writer.text.trim_end().to_owned() + "\n"
}

#[derive(Default)]
struct Writer {
    text: String,
    classes: HashSet<String>,
}

impl Writer {
    fn function(&mut self, name: &str, function: &Function) {
        let (spec, signature, stem) = (&function.spec, function.signature(), camel_case(name));
        let mut docs: Vec<String> = vec![spec.description().trim().to_owned()];
        docs.extend(signature.variants.clone());
        docs.extend((spec.tier() == Tier::Confirm).then(|| "It runs only once a person has approved.".into()));
        let mut parameters = Vec::new();
        self.definitions(&signature.definitions, &stem);
        for (index, parameter) in signature.parameters.iter().enumerate() {
            parameters.extend((index == signature.required).then(|| "*".to_owned()));
            let annotation =
                self.annotation(&parameter.schema, &stem, &format!("{stem}{}", camel_case(&parameter.name)));
            let default = match parameter.schema.get("default") {
                _ if index < signature.required => String::new(),
                Some(default) => format!(" = {}", literal(default)),
                None => " = ...".into(),
            };
            parameters.push(format!("{}: {annotation}{default}", parameter.name));
            docs.extend(remark(&parameter.schema).map(|remark| format!("{}: {remark}", parameter.name)));
        }
        if signature.takes_other_keys {
            let is_free = |name: &String| signature.parameters.iter().all(|parameter| parameter.name != *name);
            parameters.extend(
                (0..).map(|n| format!("kwargs{}", "_".repeat(n))).find(is_free).map(|name| format!("**{name}: Any")),
            );
        }
        let returns = spec.output_schema().map_or("Any".into(), |schema| {
            let (flat, stem) = (flatten(schema), format!("{stem}Result"));
            self.definitions(&flat.definitions, &stem);
            self.annotation(&flat.root.into(), &stem, &stem)
        });
        docs.retain(|line| !line.is_empty());
        let _ = writeln!(
            self.text,
            "def {name}({}) -> {returns}:\n{}\n",
            parameters.join(", "),
            docstring(&docs.join("\n"))
        );
    }

    /// Declares the recursive types, under the names that references to them use.
    fn definitions(&mut self, definitions: &Map<String, Value>, stem: &str) {
        for (name, schema) in definitions {
            let name = format!("{stem}{}", camel_case(name));
            let annotation = self.annotation(schema, stem, &name);
            if annotation != name {
                let _ = writeln!(self.text, "{name} = {}\n", Value::from(annotation));
            }
        }
    }

    /// The type of a flattened schema. An object's class is declared first, as `class` or a name like it.
    fn annotation(&mut self, schema: &Value, stem: &str, class: &str) -> String {
        let mut options: Vec<String> = Vec::new();
        if let Some(reference) = schema["$ref"].as_str() {
            return format!("{stem}{}", camel_case(reference.rsplit('/').next().unwrap_or_default()));
        } else if let Some(branches) = schema["anyOf"].as_array() {
            options.extend(branches.iter().map(|branch| self.annotation(branch, stem, class)));
        } else if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.is_empty()) {
            options.push(format!("Literal[{}]", choices.iter().map(literal).collect::<Vec<_>>().join(", ")));
        } else if Types::declared_by(schema) != Types::ANY {
            for name in Types::declared_by(schema).names() {
                options.push(match name {
                    "object" => self.object(schema, stem, class),
                    "array" => self.array(schema, stem, class),
                    "string" => "str".into(),
                    "number" => "float".into(),
                    "integer" => "int".into(),
                    "boolean" => "bool".into(),
                    _ => "None".into(),
                });
            }
        }
        options.dedup();
        if options.is_empty() { "Any".into() } else { options.join(" | ") }
    }

    fn array(&mut self, schema: &Value, stem: &str, class: &str) -> String {
        match schema["prefixItems"].as_array().filter(|items| !items.is_empty()) {
            Some(items) => format!(
                "tuple[{}]",
                items.iter().map(|item| self.annotation(item, stem, class)).collect::<Vec<_>>().join(", ")
            ),
            None => format!("list[{}]", self.annotation(&schema["items"], stem, class)),
        }
    }

    fn object(&mut self, schema: &Value, stem: &str, class: &str) -> String {
        let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
            return format!("dict[str, {}]", self.annotation(&schema["additionalProperties"], stem, class));
        };
        let numbered = (2..).map(|number| format!("{class}{number}"));
        let class = [class.to_owned()]
            .into_iter()
            .chain(numbered)
            .find(|name| self.classes.insert(name.clone()))
            .unwrap_or_default();
        let has_plain_keys = properties.keys().all(|key| is_identifier(key) && !key.starts_with("__"));
        let mut properties: Vec<_> = properties.iter().collect();
        properties.sort_by_key(|(key, _)| *key);
        let mut body = String::new();
        for (key, property) in properties {
            let mut annotation = self.annotation(property, stem, &format!("{class}{}", camel_case(key)));
            if !required_names(schema).any(|name| name == key) {
                annotation = format!("NotRequired[{annotation}]");
            }
            let comment = remark(property).map(|remark| format!("  # {}", printable(&remark))).unwrap_or_default();
            let _ = match has_plain_keys {
                true => writeln!(body, "    {key}: {annotation}{comment}"),
                false => writeln!(body, "    {}: {},{comment}", literal(&key.as_str().into()), Value::from(annotation)),
            };
        }
        let _ = match has_plain_keys {
            true => writeln!(self.text, "class {class}(TypedDict):\n{body}"),
            false => writeln!(self.text, "{class} = TypedDict(\"{class}\", {{\n{body}}})\n"),
        };
        class
    }
}

fn camel_case(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined: String = words.map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect();
    if joined.starts_with(char::is_alphabetic) && is_identifier(&joined) { joined } else { format!("T{joined}") }
}

/// A value's description and limits, on one line.
fn remark(schema: &Value) -> Option<String> {
    let is_telling = |keyword: &str| keyword != "format" || Types::declared_by(schema).allows(Types::STRING);
    let limits = SHOWN_LIMITS.iter().filter_map(|keyword| Some((keyword, schema.get(keyword)?)));
    let limits: Vec<String> = limits
        .filter(|(keyword, _)| is_telling(keyword))
        .map(|(keyword, value)| format!("{keyword} {value}"))
        .collect();
    let limits = if limits.is_empty() { String::new() } else { format!("({})", limits.join(", ")) };
    let text = format!("{} {limits}", schema["description"].as_str().unwrap_or_default());
    Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|remark| !remark.is_empty())
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(members) => {
            let members =
                members.iter().map(|(key, member)| format!("{}: {}", literal(&key.as_str().into()), literal(member)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        // JSON's strings and numbers are Python's too.
        other => printable(&other.to_string()).into_owned(),
    }
}

/// An indented function body that holds `text`.
pub(crate) fn docstring(text: &str) -> String {
    let escaped = text.replace("\r\n", "\n").replace('\\', "\\\\").replace("\"\"\"", "\\\"\\\"\\\"");
    let escaped = printable(&escaped).replace('\n', "\n    ");
    match escaped.as_str() {
        "" => "    ...".into(),
        _ if escaped.contains('\n') || escaped.ends_with('"') => format!("    \"\"\"{escaped}\n    \"\"\""),
        _ => format!("    \"\"\"{escaped}\"\"\""),
    }
}
