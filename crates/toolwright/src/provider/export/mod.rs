//! Describes tools in the terms that one provider takes.
//!
//! A tool's schema is flattened and then rewritten into a `dialect`. `rewrite` walks the schema, and turns to
//! `keywords`, `unions`, `objects`, `nulls` and `conditions` for the steps. What the dialect refuses moves into the
//! description (`demotion`). A tool that does not fit the dialect at all, or its `budget`, gets a looser one. Last,
//! `names` and `keys` are spelt as the provider wants them.
//!
//! Nothing here changes what a call is checked against.

mod budget;
mod conditions;
mod demotion;
mod dialect;
mod keys;
mod keywords;
mod names;
mod nulls;
mod objects;
mod rewrite;
mod unions;

use serde_json::Value;

use self::budget::{Spending, max_tools};
pub(super) use self::dialect::{Dialect, Mode};
use self::keys::respell_keys;
use self::names::spell_names;
pub(super) use self::names::{fit_name, restricted};
use self::rewrite::{Rewritten, rewrite};
use crate::arguments::Respelling;
use crate::provider::api::Api;
use crate::schema::{Flat, add_note, flatten, merge_variants};
use crate::tool::ToolSpec;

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
    let names = spell_names(api, specs.iter().map(ToolSpec::name));
    let mut request = Request { api, dialect: Dialect::of(api, mode), spent: Spending::default() };
    let mut exported = Vec::with_capacity(specs.len());
    for spec in specs {
        let mut tool = request.export(spec, &names[spec.name()]);
        if let Some(limit) = max_tools(api)
            && exported.len() >= limit
        {
            tool.losses.push(format!("it is past the {limit} tools that one request may have"));
        }
        exported.push(tool);
    }
    exported
}

/// What the tools of one request share.
struct Request {
    api: Api,
    /// The dialect to try first.
    dialect: Dialect,
    spent: Spending,
}

impl Request {
    fn export(&mut self, spec: &ToolSpec, name: &str) -> ExportedTool {
        let mut losses = Vec::new();
        let flat = flatten_to_one_object(spec.input_schema(), &mut losses);
        let Rewritten { mut schema, dialect, losses: rewriting_losses, spending } = self.fit(&flat, &mut losses);
        losses.extend(rewriting_losses);
        if dialect.has_budget_per_request() {
            self.spent = spending;
        }

        let keys = respell_keys(self.api, &mut schema);
        for (spelling, key) in &keys {
            losses.push(format!("the key {key:?} is spelt {spelling}"));
        }
        if name != spec.name() {
            losses.push(format!("its name is spelt {name}"));
        }
        ExportedTool {
            own_name: spec.name().to_owned(),
            name: name.to_owned(),
            description: spec.description().to_owned(),
            schema: schema.into(),
            dialect,
            respelling: Respelling { keys, forced_nulls: dialect.requires_every_property() },
            losses,
        }
    }

    /// Rewrites a schema into the request's dialect or, failing that, into the looser one.
    fn fit(&self, flat: &Flat, losses: &mut Vec<String>) -> Rewritten {
        let reason = match rewrite(flat, self.dialect, self.spent) {
            Ok(rewritten) => return rewritten,
            Err(reason) => reason,
        };
        let consequence = if self.dialect.is_strict() { "not strict" } else { "sent as parametersJsonSchema" };
        losses.push(format!("{consequence}, because {reason}"));

        // Only a closed dialect fails, and none is the looser one.
        let dialect = self.dialect.looser();
        let unchanged = |_| Rewritten { schema: flat.root.clone(), dialect, losses: Vec::new(), spending: self.spent };
        rewrite(flat, dialect, self.spent).unwrap_or_else(unchanged)
    }
}

/// Every provider wants a plain object at the root.
fn flatten_to_one_object(schema: &Value, losses: &mut Vec<String>) -> Flat {
    let mut flat = flatten(schema);
    if let Some(variants) = merge_variants(&mut flat.root) {
        add_note(&mut flat.root, &variants);
        losses.push("the union at the root is merged into one object".to_owned());
    }
    flat.root.remove("$ref");
    flat.root.insert("type".into(), "object".into());
    flat
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn specs(count: usize, schema: &Value) -> Vec<ToolSpec> {
        (0..count).map(|number| ToolSpec::new(format!("t{number}"), "", schema.clone())).collect()
    }

    #[test]
    fn only_anthropic_counts_strict_tools_across_the_request() {
        let specs = specs(21, &json!({ "properties": {} }));
        let strict =
            |api| export_tools(api, Mode::Strict, &specs).iter().filter(|tool| tool.dialect.is_strict()).count();
        assert_eq!((strict(Api::Anthropic), strict(Api::Chat), strict(Api::Gemini)), (20, 21, 0));
    }

    #[test]
    fn a_tool_past_the_limit_is_still_listed() {
        let tools = export_tools(Api::Chat, Mode::Plain, &specs(129, &json!({})));
        assert!(tools[127].losses.is_empty());
        assert_eq!(tools[128].losses, ["it is past the 128 tools that one request may have"]);
    }
}
