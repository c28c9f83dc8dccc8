use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use super::dialect::{Dialect, Spending};
use super::rewrite::{Rewritten, add_note, collect_keys, rename_keys, rewrite};
use super::wire::Definition;
use super::{Api, Provider, ProviderError, Reply, ReplyStream};
use crate::arguments::Respelling;
use crate::schema::{flatten, merge_variants};
use crate::spelling::spell;
use crate::tool::ToolSpec;

/// A registry's tools as one provider is told of them. It also reads that provider's replies, because it knows
/// which names and keys had to be spelt differently. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Offer(pub(super) Arc<Offered>);

#[derive(Debug)]
pub(super) struct Offered {
    pub(super) api: Api,
    pub(super) max_result_bytes: usize,
    /// By the name that the model was given: the tool's own name, and what to undo in its arguments.
    pub(super) tools: BTreeMap<String, (String, Respelling)>,
    definitions: Vec<Value>,
    losses: Vec<Loss>,
}

/// Something that a provider could not be told as the tool has it. Calls are still checked against the whole schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    tool: String,
    detail: String,
}

impl Loss {
    /// The tool's own name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What was lost, for a person to read.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl Offer {
    pub(super) fn new(provider: Provider, specs: &[ToolSpec], max_result_bytes: usize) -> Self {
        let api = provider.api;
        let names = spell(specs.iter().map(ToolSpec::name), Api::MAX_NAME_BYTES, |name| api.fit_name(name));
        let mut offered =
            Offered { api, max_result_bytes, tools: BTreeMap::new(), definitions: Vec::new(), losses: Vec::new() };
        let mut spent = Spending::default();
        for (index, spec) in specs.iter().enumerate() {
            let name = &names[spec.name()];
            let (dialect, Rewritten { mut schema, mut losses, spending }) = export(spec, provider, spent);
            if dialect == Dialect::AnthropicStrict {
                spent = spending;
            }
            let keys = respell_keys(api, &mut schema);
            losses.extend(keys.iter().map(|(spelling, key)| format!("the key {key:?} is spelt {spelling}")));
            losses.extend((name != spec.name()).then(|| format!("its name is spelt {name}")));
            let limit = api.max_tools().filter(|limit| index >= *limit);
            losses.extend(limit.map(|limit| format!("it is past the {limit} tools that one request may have")));

            offered.losses.extend(losses.into_iter().map(|detail| Loss { tool: spec.name().to_owned(), detail }));
            offered.definitions.push(api.wire().definition(Definition {
                name,
                description: spec.description(),
                schema,
                dialect,
            }));
            let respelling = Respelling { keys, forced_nulls: dialect == Dialect::OpenAiStrict };
            offered.tools.insert(name.clone(), (spec.name().to_owned(), respelling));
        }
        offered.definitions = api.wire().tools(offered.definitions);
        Self(Arc::new(offered))
    }

    /// The request's `tools` array.
    pub fn definitions(&self) -> &[Value] {
        &self.0.definitions
    }

    /// What the definitions do not say, or say differently.
    pub fn losses(&self) -> &[Loss] {
        &self.0.losses
    }

    /// Reads the body of a response, whether it is one JSON value or a whole event stream.
    ///
    /// # Errors
    ///
    /// If the body is not this provider's reply, or reports an error.
    pub fn read_reply(&self, body: &[u8]) -> Result<Reply, ProviderError> {
        let mut stream = self.read_stream();
        stream.feed(body)?;
        stream.finish()
    }

    /// Starts to read a body that arrives in pieces.
    pub fn read_stream(&self) -> ReplyStream {
        ReplyStream::new(self.clone())
    }
}

fn export(spec: &ToolSpec, provider: Provider, spent: Spending) -> (Dialect, Rewritten) {
    let mut flat = flatten(spec.input_schema());
    let mut losses = Vec::new();
    if let Some(variants) = merge_variants(&mut flat.root) {
        add_note(&mut flat.root, &variants);
        losses.push("the union at the root is merged into one object".to_owned());
    }
    flat.root.remove("$ref");
    flat.root.insert("type".into(), "object".into());

    let (preferred, fallback) = Dialect::of(provider.api, provider.strict);
    let (dialect, mut rewritten) =
        rewrite(&flat, preferred, spent).map(|rewritten| (preferred, rewritten)).unwrap_or_else(|reason| {
            let consequence = if preferred.is_strict() { "not strict" } else { "sent as parametersJsonSchema" };
            losses.push(format!("{consequence}, because {reason}"));
            // A dialect to fall back on refuses nothing.
            let unchanged = |_| Rewritten { schema: flat.root.clone().into(), losses: Vec::new(), spending: spent };
            (fallback, rewrite(&flat, fallback, spent).unwrap_or_else(unchanged))
        });
    rewritten.losses.dedup();
    rewritten.losses.splice(..0, losses);
    (dialect, rewritten)
}

/// Returns the changed keys, from their new spelling to their own.
fn respell_keys(api: Api, schema: &mut Value) -> BTreeMap<String, String> {
    let (Some(fit), Some(schema)): (_, Option<&mut Map<_, _>>) = (api.key_rule(), schema.as_object_mut()) else {
        return BTreeMap::new();
    };
    let mut keys = BTreeSet::new();
    collect_keys(schema, &mut keys);
    let mut spellings = spell(keys.iter().map(String::as_str), Api::MAX_NAME_BYTES, fit);
    spellings.retain(|key, spelling| key != spelling);
    rename_keys(schema, &spellings);
    spellings.into_iter().map(|(key, spelling)| (spelling, key)).collect()
}
