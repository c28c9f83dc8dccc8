//! `--tools`: definitions with nothing behind them.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::value::RawValue;
use toolwright::prelude::*;

use super::state::Registry;
use crate::input::Input;

/// The keys under which a request, a response or Gemini holds its definitions.
const HOLDERS: [&str; 4] = ["tools", "result", "functionDeclarations", "function_declarations"];
const MAX_HOLDERS: usize = 8;

pub(super) async fn register(path: &Path, registry: &Registry) -> anyhow::Result<()> {
    let input = Input::read(Some(path)).await?.into_strict_json();
    let mut definitions = input.values()?;
    ensure!(!definitions.is_empty(), "{} is empty", input.name);
    for _ in 0..MAX_HOLDERS {
        definitions = definitions.into_iter().flat_map(|value| held_by(value).unwrap_or_else(|| vec![value])).collect();
    }
    for definition in definitions {
        let register = || {
            let spec: ToolSpec = serde_json::from_value(serde_json::from_str(definition.get())?)?;
            let undefined =
                |_| Err(ToolError::failed("--tools gave only this tool's definition, so it cannot run.").into());
            anyhow::Ok(registry.register_fn(spec.name().to_owned(), spec, undefined)?)
        };
        register().with_context(|| input.places().of(definition.get().as_bytes()))?;
    }
    Ok(())
}

fn held_by(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok().or_else(|| {
        let fields: HashMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
        let is_definition = fields.contains_key("name") && !fields.contains_key("tools");
        HOLDERS.iter().find_map(|key| fields.get(*key)).filter(|_| !is_definition).map(|held| vec![*held])
    })
}
