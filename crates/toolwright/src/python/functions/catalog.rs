//! Tools as Python functions: their spellings, and how a call's arguments bind.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde_json::{Map, Value};

use crate::python::protocol::{Call, Raise};
use crate::schema::{flatten, merge_variants, required_names};
use crate::search::ToolIndex;
use crate::spelling::{identifier, spell};
use crate::text::count;
use crate::tool::{ToolCall, ToolSpec};

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield __debug__";

/// A tool under one of these names would break ordinary Python.
const TAKEN: &str = "abs all any bin bool bytes chr dict divmod enumerate filter float format frozenset getattr hasattr hash \
    hex id int isinstance iter len list map max min next oct open ord pow print range repr reversed round set setattr slice \
    sorted str sum tuple type zip asyncio datetime json math os re Exception ToolError Any Literal NotRequired TypedDict";

const MAX_NAME_BYTES: usize = 200;

fn is_among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

pub(crate) fn is_identifier(name: &str) -> bool {
    identifier(name, "") == name && !is_among(KEYWORDS, name)
}

/// Whether the name is one that the prelude defines.
pub(crate) fn is_reserved(name: &str) -> bool {
    name == "ToolError" || name.starts_with("_tw_")
}

fn fit(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    match identifier(name, "") {
        plain if plain.starts_with("_tw_") => format!("tool{plain}"),
        plain if is_among(KEYWORDS, &plain) || is_taken(&plain) => plain + "_",
        plain => plain,
    }
}

pub(crate) struct Catalog {
    /// By Python name.
    pub(crate) functions: BTreeMap<String, Function>,
    /// Made at the first search.
    index: OnceLock<ToolIndex>,
}

pub(crate) struct Function {
    pub(crate) spec: ToolSpec,
    signature: OnceLock<Signature>,
}

pub(crate) struct Signature {
    /// The required ones first, in their order; the others by name.
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) required: usize,
    pub(crate) takes_other_keys: bool,
    pub(crate) variants: Option<String>,
    pub(crate) definitions: Map<String, Value>,
}

pub(crate) struct Parameter {
    pub(crate) name: String,
    key: String,
    pub(crate) schema: Value,
}

impl Catalog {
    pub(crate) fn new(specs: Vec<ToolSpec>) -> Self {
        let mut names =
            spell(specs.iter().map(ToolSpec::name), MAX_NAME_BYTES, |name| fit(name, |plain| is_among(TAKEN, plain)));
        let function =
            |spec: ToolSpec| Some((names.remove(spec.name())?, Function { spec, signature: OnceLock::new() }));
        Self { functions: specs.into_iter().filter_map(function).collect(), index: OnceLock::new() }
    }

    pub(crate) fn specs(&self) -> Vec<ToolSpec> {
        self.functions.values().map(|function| function.spec.clone()).collect()
    }

    pub(crate) fn index(&self) -> &ToolIndex {
        self.index.get_or_init(|| ToolIndex::new(self.specs()))
    }

    /// A function by its Python name, or else by its tool's own.
    pub(crate) fn find(&self, name: &str) -> Option<(&String, &Function)> {
        self.functions
            .get_key_value(name)
            .or_else(|| self.functions.iter().find(|(_, function)| function.spec.name() == name))
    }
}

impl Function {
    pub(crate) fn signature(&self) -> &Signature {
        self.signature.get_or_init(|| {
            let mut flat = flatten(self.spec.input_schema());
            let variants = merge_variants(&mut flat.root);
            let schema = Value::from(flat.root);
            let mut keys: Vec<&str> = required_names(&schema).collect();
            let required = keys.len();
            keys.extend(
                schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys)
                    .map(String::as_str)
                    .filter(|key| !required_names(&schema).any(|name| name == *key)),
            );
            keys[required..].sort_unstable();
            let names = spell(keys.iter().copied(), MAX_NAME_BYTES, |key| fit(key, |_| false));
            let parameter = |key: &&str| Parameter {
                name: names[*key].clone(),
                key: (*key).to_owned(),
                schema: schema["properties"][key].clone(),
            };
            let takes_other_keys =
                schema.get("additionalProperties").map_or(schema.get("properties").is_none(), |others| others != false);
            Signature {
                parameters: keys.iter().map(parameter).collect(),
                required,
                takes_other_keys,
                variants,
                definitions: flat.definitions,
            }
        })
    }

    pub(crate) fn bind(&self, call: Call) -> Result<ToolCall, Raise> {
        Ok(ToolCall::from_value(self.spec.name(), self.arguments(call)?.into()))
    }

    /// A call's arguments, under the keys that the tool's schema has.
    pub(crate) fn arguments(&self, Call { name, args, kwargs }: Call) -> Result<Map<String, Value>, Raise> {
        let Signature { parameters, required, .. } = self.signature();
        if args.len() > *required {
            let (most, given) = (count(*required, "positional argument"), args.len());
            return Err(Raise::new(
                "TypeError",
                format!("{name}() takes {most} but got {given}; pass the others by keyword"),
            ));
        }
        let mut arguments: Map<String, Value> =
            parameters.iter().map(|parameter| parameter.key.clone()).zip(args).collect();
        for (keyword, value) in kwargs {
            let key = parameters
                .iter()
                .find(|parameter| parameter.name == keyword)
                .map_or(&keyword, |parameter| &parameter.key);
            if arguments.insert(key.clone(), value).is_some() {
                return Err(Raise::new("TypeError", format!("{name}() got multiple values for argument '{keyword}'")));
            }
        }
        Ok(arguments)
    }
}
