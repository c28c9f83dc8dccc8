//! `--tools`: definitions with nothing behind them.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::value::RawValue;
use toolwright::cli_support::take_broken_output_schema;
use toolwright::prelude::*;

use super::state::Registry;
use crate::input::Input;
use crate::output::warn;

/// The keys under which a request, a response or Gemini holds its definitions.
const HOLDERS: [&str; 4] = ["tools", "result", "functionDeclarations", "function_declarations"];
const MAX_HOLDERS: usize = 8;

/// Registers the tools of a file. A bad definition costs only itself, but a file of nothing else is an error.
pub(super) async fn register(path: &Path, registry: &Registry) -> anyhow::Result<()> {
    let input = Input::read(Some(path)).await?.into_strict_json();
    let definitions = definitions_in(&input)?;
    let mut places = input.places();
    let mut skipped = 0;
    for definition in &definitions {
        let place = places.of(definition.get().as_bytes());
        if let Err(error) = register_one(definition, &place, registry) {
            warn(format!("warning: {place}: a definition is skipped: {error:#}"));
            skipped += 1;
        }
    }
    let is_usable = definitions.is_empty() || skipped < definitions.len();
    ensure!(is_usable, "{} has no definition that can be used", input.name);
    Ok(())
}

fn register_one(definition: &RawValue, place: &str, registry: &Registry) -> anyhow::Result<()> {
    let fields: Value = serde_json::from_str(definition.get()).context("it cannot be read")?;
    let mut spec: ToolSpec = serde_json::from_value(fields)?;
    let output_defect = take_broken_output_schema(&mut spec);
    let name = spec.name().to_owned();
    let undefined = |_| Err(ToolError::failed("--tools gave only this tool's definition, so it cannot run.").into());
    registry.register_fn(&name, spec, undefined)?;
    if let Some(cause) = output_defect {
        warn(format!("warning: {place}: the output schema of {name:?} is left out: {cause}"));
    }
    Ok(())
}

/// The definitions of a file, in their order, out of whatever lists and envelopes hold them.
fn definitions_in(input: &Input) -> anyhow::Result<Vec<&RawValue>> {
    let mut values = input.values()?;
    ensure!(!values.is_empty(), "{} is empty", input.name);
    for _ in 0..MAX_HOLDERS {
        values = values.into_iter().flat_map(|value| held_by(value).unwrap_or_else(|| vec![value])).collect();
    }
    Ok(values)
}

/// What a list or an envelope holds. It is `None` for anything else.
fn held_by(value: &RawValue) -> Option<Vec<&RawValue>> {
    if let Ok(listed) = serde_json::from_str(value.get()) {
        return Some(listed);
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
    let is_definition = fields.contains_key("name") && !fields.contains_key("tools");
    if is_definition {
        return None;
    }
    let held = HOLDERS.iter().find_map(|key| fields.get(*key))?;
    Some(vec![*held])
}
