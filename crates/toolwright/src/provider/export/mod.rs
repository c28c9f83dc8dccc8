//! Describes tools in the terms that one provider takes.

mod dialect;
mod names;
mod rewrite;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

pub(super) use self::dialect::Dialect;
use self::dialect::Spending;
use self::names::{MAX_NAME_BYTES, key_rule, with_allowed_characters};
pub(super) use self::names::{fit_name, restricted};
use self::rewrite::{Rewritten, add_note, collect_keys, rename_keys, rewrite};
use crate::arguments::Respelling;
use crate::provider::api::Api;
use crate::schema::{flatten, merge_variants};
use crate::spelling::spell;
use crate::tool::ToolSpec;

/// Whether to use the provider's strict mode for the tools that fit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Plain,
    Strict,
}

/// One tool, ready for a wire format to wrap.
pub(super) struct ExportedTool {
    pub(super) own_name: String,
    /// The name that the model is given.
    pub(super) name: String,
    pub(super) description: String,
    pub(super) schema: Value,
    pub(super) dialect: Dialect,
    /// What to undo in the model's arguments.
    pub(super) respelling: Respelling,
    /// What the definition does not say, or says differently, for a person to read.
    pub(super) losses: Vec<String>,
}

/// Exports the tools of one request, in their order.
pub(super) fn export_tools(api: Api, mode: Mode, specs: &[ToolSpec]) -> Vec<ExportedTool> {
    let names = spell(specs.iter().map(ToolSpec::name), MAX_NAME_BYTES, |name| with_allowed_characters(api, name));
    let mut exported = Vec::new();
    let mut spent = Spending::default();
    for (index, spec) in specs.iter().enumerate() {
        let name = &names[spec.name()];
        let (dialect, Rewritten { mut schema, mut losses, spending }) = export(spec, api, mode, spent);
        if dialect == Dialect::AnthropicStrict {
            spent = spending;
        }
        let keys = respell_keys(api, &mut schema);
        losses.extend(keys.iter().map(|(spelling, key)| format!("the key {key:?} is spelt {spelling}")));
        losses.extend((name != spec.name()).then(|| format!("its name is spelt {name}")));
        let limit = max_tools(api).filter(|limit| index >= *limit);
        losses.extend(limit.map(|limit| format!("it is past the {limit} tools that one request may have")));
        exported.push(ExportedTool {
            own_name: spec.name().to_owned(),
            name: name.clone(),
            description: spec.description().to_owned(),
            schema,
            dialect,
            respelling: Respelling { keys, forced_nulls: dialect == Dialect::OpenAiStrict },
            losses,
        });
    }
    exported
}

fn max_tools(api: Api) -> Option<usize> {
    match api {
        Api::Chat => Some(128),
        Api::Gemini => Some(512),
        Api::Responses | Api::Anthropic | Api::Local => None,
    }
}

fn export(spec: &ToolSpec, api: Api, mode: Mode, spent: Spending) -> (Dialect, Rewritten) {
    let mut flat = flatten(spec.input_schema());
    let mut losses = Vec::new();
    if let Some(variants) = merge_variants(&mut flat.root) {
        add_note(&mut flat.root, &variants);
        losses.push("the union at the root is merged into one object".to_owned());
    }
    flat.root.remove("$ref");
    flat.root.insert("type".into(), "object".into());

    let (preferred, fallback) = Dialect::of(api, mode == Mode::Strict);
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
    let (Some(fit), Some(schema)): (_, Option<&mut Map<_, _>>) = (key_rule(api), schema.as_object_mut()) else {
        return BTreeMap::new();
    };
    let mut keys = BTreeSet::new();
    collect_keys(schema, &mut keys);
    let mut spellings = spell(keys.iter().map(String::as_str), MAX_NAME_BYTES, fit);
    spellings.retain(|key, spelling| key != spelling);
    rename_keys(schema, &spellings);
    spellings.into_iter().map(|(key, spelling)| (spelling, key)).collect()
}
