//! Arguments that the host sets, and what is left of a tool's arguments for its caller to give.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use crate::arguments::Checker;
use crate::context::ToolContext;
use crate::schema::{complete_schema, parameter_names, without_parameters};
use crate::sync::lock;
use crate::text::folded;
use crate::tool::ToolSpec;

/// How many sets of bound names a tool keeps compiled. A program has few, however many handles it makes.
const MAX_CACHED: usize = 8;

type ValueOf<Ctx> = Box<dyn Fn(&ToolContext<Ctx>) -> Value + Send + Sync>;

pub(super) struct Binding<Ctx> {
    pub(super) name: String,
    pub(super) value: ValueOf<Ctx>,
}

/// A tool's parameters, split between the host and the caller.
pub(crate) struct BoundParameters {
    /// Every name that is bound on the way to the tool, whether or not it has such a parameter.
    names: Vec<String>,
    /// Those of its parameters that have one of the names, sorted.
    pub(crate) bound: Vec<String>,
    /// The input schema that a caller is shown. `None` if that is the tool's own.
    pub(super) shown_schema: Option<Arc<Value>>,
    /// For the caller's part. It is compiled at the first call.
    checker: OnceLock<Result<Checker, String>>,
}

impl BoundParameters {
    fn new(spec: &ToolSpec, names: Vec<String>) -> Self {
        let is_bound = |parameter: &String| names.iter().any(|name| is_same_name(name, parameter));
        let bound: Vec<String> = parameter_names(spec.input_schema()).into_iter().filter(is_bound).collect();
        if spec.handler.door.is_some() {
            let advice = "bind it on the registry behind, before the executor is built";
            tracing::warn!(
                tool = spec.name(),
                ?names,
                "an argument that is bound here does not reach the tools that this one calls; {advice}"
            );
        }
        let shown_schema = (!bound.is_empty()).then(|| Arc::new(without_parameters(spec.input_schema(), &bound)));
        Self { names, bound, shown_schema, checker: OnceLock::new() }
    }

    /// Checks the arguments that the caller gives.
    pub(crate) fn checker(&self, spec: &ToolSpec) -> Result<&Checker, &str> {
        let compile = || {
            let complete = complete_schema(spec.input_schema(), spec.handler.derive_schema());
            Checker::new(&without_parameters(&complete, &self.bound), false)
        };
        self.checker.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    /// Whether a caller's key could pass for a bound argument, with a handler that takes unlisted keys.
    pub(crate) fn is_reserved(&self, key: &str) -> bool {
        self.names.iter().any(|name| is_same_name(name, key))
    }
}

/// Names are compared as mending does. Otherwise binding `shop_id` would leave `shopId` to the model.
pub(super) fn is_same_name(left: &str, right: &str) -> bool {
    folded(left).eq(folded(right))
}

/// One tool's [`BoundParameters`] for each set of bound names, the oldest first.
#[derive(Default)]
pub(super) struct ParameterCache(Mutex<VecDeque<Arc<BoundParameters>>>);

impl ParameterCache {
    pub(super) fn get<'a>(
        &self,
        spec: &ToolSpec,
        names: impl Iterator<Item = &'a String> + Clone,
    ) -> Arc<BoundParameters> {
        let mut cache = lock(&self.0);
        if let Some(known) = cache.iter().find(|parameters| parameters.names.iter().eq(names.clone())) {
            return known.clone();
        }
        let parameters = Arc::new(BoundParameters::new(spec, names.cloned().collect()));
        if cache.len() == MAX_CACHED {
            cache.pop_front();
        }
        cache.push_back(parameters.clone());
        parameters
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_bound_name_is_bound_or_reserved() {
        let spec = ToolSpec::new("t", "", json!({ "properties": { "shop": {}, "userId": {}, "n": {} } }));
        let parameters = BoundParameters::new(&spec, vec!["shop".into(), "user_id".into(), "desk".into()]);
        assert_eq!(parameters.bound, ["shop", "userId"]);
        let reserved = ["shop", "SHOP", "desk", "n", "other"].map(|key| parameters.is_reserved(key));
        assert_eq!(reserved, [true, true, true, false, false]);
    }
}
