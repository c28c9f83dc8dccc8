//! Arguments that the host sets, and what is left of a tool's arguments for its caller to give.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::Value;

use crate::arguments::Checker;
use crate::context::ToolContext;
use crate::schema::{complete_schema, parameter_names, without_parameters};
use crate::text::folded;
use crate::tool::ToolSpec;

/// How many sets of bound names a tool keeps compiled. A program has few, however many handles it makes.
const MAX_SPLITS: usize = 8;

type ValueOf<Ctx> = Box<dyn Fn(&ToolContext<Ctx>) -> Value + Send + Sync>;

pub(crate) struct Binding<Ctx> {
    pub(crate) name: String,
    pub(crate) value: ValueOf<Ctx>,
}

/// A tool's parameters, split between the host and the caller.
pub(crate) struct Split {
    /// Every name that is bound on the way to the tool, whether or not it has such a parameter.
    names: Vec<String>,
    /// Those of the names that are its parameters, sorted.
    pub(crate) bound: Vec<String>,
    /// Its other parameters.
    unbound: BTreeSet<String>,
    /// The input schema that a caller is shown. `None` if that is the tool's own.
    pub(super) shown_schema: Option<Arc<Value>>,
    /// For the caller's part. It is compiled at the first call.
    checker: OnceLock<Result<Checker, String>>,
}

impl Split {
    fn new(spec: &ToolSpec, names: Vec<String>) -> Self {
        let mut unbound = parameter_names(spec.input_schema());
        let mut bound: Vec<String> = names.iter().filter_map(|name| unbound.take(name)).collect();
        bound.sort_unstable();
        let shown_schema = (!bound.is_empty()).then(|| Arc::new(without_parameters(spec.input_schema(), &bound)));
        Self { names, bound, unbound, shown_schema, checker: OnceLock::new() }
    }

    /// Checks the arguments that the caller gives.
    pub(crate) fn checker(&self, spec: &ToolSpec) -> Result<&Checker, &str> {
        let compile = || {
            let complete = complete_schema(spec.input_schema(), spec.handler.derive_schema());
            Checker::new(&without_parameters(&complete, &self.bound), false)
        };
        self.checker.get_or_init(compile).as_ref().map_err(String::as_str)
    }

    /// Whether a caller's key could pass for a bound argument, with a handler that takes unlisted keys or ignores case.
    pub(crate) fn is_reserved(&self, key: &str) -> bool {
        !self.unbound.contains(key) && self.names.iter().any(|name| folded(name).eq(folded(key)))
    }
}

/// The part of some arguments that a caller gives, and may know of.
pub(crate) fn without_bound(mut arguments: Value, bound: &[String]) -> Value {
    if let Value::Object(members) = &mut arguments {
        members.retain(|name, _| !bound.contains(name));
    }
    arguments
}

/// One tool's splits, the oldest first.
#[derive(Default)]
pub(super) struct Splits(Mutex<VecDeque<Arc<Split>>>);

impl Splits {
    pub(super) fn get<'a>(&self, spec: &ToolSpec, names: impl Iterator<Item = &'a String> + Clone) -> Arc<Split> {
        let mut splits = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = splits.iter().find(|split| split.names.iter().eq(names.clone())) {
            return known.clone();
        }
        let split = Arc::new(Split::new(spec, names.cloned().collect()));
        if splits.len() == MAX_SPLITS {
            splits.pop_front();
        }
        splits.push_back(split.clone());
        split
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_bound_name_is_reserved_unless_it_is_another_parameter() {
        let spec = ToolSpec::new("t", "", json!({ "properties": { "shop": {}, "userId": {} } }));
        let split = Split::new(&spec, vec!["shop".into(), "user_id".into()]);
        assert_eq!(split.bound, ["shop"]);
        let reserved = ["shop", "SHOP", "user_id", "userId", "other"].map(|key| split.is_reserved(key));
        assert_eq!(reserved, [true, true, true, false, false]);
    }
}
