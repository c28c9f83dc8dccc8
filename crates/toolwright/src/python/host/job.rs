//! A script, and the job that its worker is sent.

use std::collections::BTreeSet;

use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use super::engines::Flavour;
use super::large_results::STORED_RESULT;
use super::outcome::Trace;
use super::performer::Performer;
use crate::python::functions::catalog::is_identifier;
use crate::python::protocol::{Job, Surroundings};
use crate::replay::Inherited;
use crate::stored::effects::MadeCall;
use crate::stored::record::ScriptEngine;
use crate::stored::step::{Need, Start};
use crate::tool::ToolError;

pub(super) struct Script<'a> {
    pub(super) code: &'a str,
    pub(super) inputs: Map<String, Value>,
    /// The effects of the failed run that it continues.
    pub(super) inherited: Vec<MadeCall>,
    pub(super) keeps_state: bool,
    /// Present if the script is a call of `run_python`, whose context it then has.
    pub(super) tool_arguments: Option<&'a Value>,
}

impl<'a> Script<'a> {
    pub(super) fn new(code: &'a str) -> Self {
        Self { code, inputs: Map::new(), inherited: Vec::new(), keeps_state: false, tool_arguments: None }
    }

    /// The id of the failed run that it continues. Some models fill in every optional string, with nothing.
    pub(super) fn continues(&self) -> Option<&'a str> {
        self.tool_arguments?["continues"].as_str().map(str::trim).filter(|id| !id.is_empty())
    }
}

/// Every word that could be the name of a function.
pub(super) fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

/// Takes the script's first step, which gives `trace` what the script has inherited.
pub(super) fn job<Ctx>(
    performer: &Performer<'_, Ctx>,
    mut script: Script<'_>,
    engine: Option<ScriptEngine>,
    trace: &mut Trace,
) -> Result<Job, ToolError> {
    let sandbox = performer.sandbox;
    let is_function = |word: &&str| {
        sandbox.functions.contains_key(*word)
            || performer.catalog.functions.contains_key(*word)
            || *word == STORED_RESULT
    };
    let functions: BTreeSet<&str> = words(script.code).filter(is_function).collect();
    let surroundings = match engine {
        Some(ScriptEngine::CPython { seed, utc_offset, .. }) => {
            Some(Surroundings { environment: sandbox.grants.environment.clone(), seed, utc_offset })
        }
        _ => None,
    };
    if let Some(replay) = &performer.replay {
        let mut needs = sandbox.grants.needs();
        needs.extend(functions.iter().map(|name| Need::Function(name)));
        if performer.flavour == Flavour::CPython {
            let packages = sandbox.engines.engine.preload.iter().filter_map(|module| module.split('.').next());
            needs.extend(packages.filter(|package| words(script.code).any(|word| word == *package)).map(Need::Module));
        }
        let needs = needs.iter().map(Need::key).collect();
        let start = replay.start(Start { inputs: script.inputs, needs, inherited: script.inherited })?;
        (script.inputs, script.inherited) = (start.inputs, start.inherited);
    }
    trace.effects.inherited = Inherited::new(script.inherited);
    let input = |(name, value): (String, Value)| match to_raw_value(&value) {
        Ok(json) if is_identifier(&name) => Ok((name, json)),
        _ => Err(ToolError::failed(format!("The input {} is no Python identifier.", crate::text::quote(&name)))),
    };
    Ok(Job {
        functions: functions.into_iter().map(String::from).collect(),
        source: script.code.strip_prefix('\u{feff}').unwrap_or(script.code).to_owned(),
        inputs: script.inputs.into_iter().map(input).collect::<Result<_, _>>()?,
        limits: sandbox.settings.limits,
        keeps_state: script.keeps_state,
        is_format_1: performer.flavour == Flavour::MontyOfFormat1,
        is_rehearsal: performer.rehearsal.is_some(),
        surroundings,
    })
}
