//! How checking grows with the size of a call, its slips and the depth of its unions.

use std::process::Command;

use anyhow::ensure;
use tokio::runtime::Runtime;
use toolwright::prelude::*;

use crate::timing::{medians, memory, repeat, show};

/// Set in a child process that makes one call, so that its peak memory is that call's.
const ONLY: &str = "FIGURES_ONLY";

fn registry() -> anyhow::Result<ToolRegistry> {
    let row = json!({ "type": "object", "properties": { "id": { "type": "integer" }, "note": { "type": "string" } } });
    let node = |key: &str| json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/node" }, key: { "type": "integer" } } });
    let schema = json!({
        "type": "object",
        "properties": { "rows": { "type": "array", "items": row }, "next": { "$ref": "#/$defs/node" } },
        "$defs": { "node": { "anyOf": [node("left"), node("right"), { "type": "integer" }] } },
    });
    let registry = ToolRegistry::new();
    registry.register_fn("tool", ToolSpec::new("tool", "", schema), Ok)?;
    Ok(registry)
}

fn rows(count: usize, slips: usize) -> ToolCall {
    let row = |n: usize| format!(r#"{{"id":{},"note":"{}"}}"#, if n < slips { "\"7\"" } else { "7" }, "x".repeat(82));
    ToolCall::new("tool", format!(r#"{{"rows":[{}]}}"#, (0..count).map(row).collect::<Vec<_>>().join(",")))
}

fn nested(depth: usize, leaf: &str) -> ToolCall {
    ToolCall::new("tool", format!("{}{leaf}{}", r#"{"next":"#.repeat(depth), "}".repeat(depth)))
}

pub(crate) fn run(runtime: &Runtime) -> anyhow::Result<()> {
    let registry = registry()?;
    if let Some((count, slips)) = std::env::var(ONLY).ok().as_deref().and_then(|size| size.split_once(' ')) {
        registry.check(rows(10, 1))?;
        let before = memory("self", "VmRSS")?;
        registry.check(rows(count.parse()?, slips.parse()?))?;
        println!("{:.1} MiB", memory("self", "VmHWM")? - before);
        return Ok(());
    }
    let peak = |count: usize, slips: usize| {
        let output =
            Command::new(std::env::current_exe()?).arg("mend").env(ONLY, format!("{count} {slips}")).output()?;
        anyhow::Ok(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default().to_owned())
    };
    for (label, count, slips) in [("10 MB with one slip", 100_000, 1_usize), ("10,000 slips", 10_000, 10_000)] {
        let (tenth, whole) = (rows(count / 10, slips.div_ceil(10)), rows(count, slips));
        ensure!(registry.check(&whole)?.mends().len() == slips);
        let [tenth, whole] =
            medians([repeat!(runtime, registry.check(&tenth)?), repeat!(runtime, registry.check(&whole)?)])?;
        let peaks = (peak(count / 10, slips.div_ceil(10))?, peak(count, slips)?);
        println!(
            "  {label}: {}, {:.1} times its tenth; peak memory {} against {}",
            show(whole),
            whole / tenth,
            peaks.1,
            peaks.0
        );
    }
    for (label, leaf, is_ok) in [("mended", "\"7\"", true), ("refused", "\"seven\"", false)] {
        ensure!(registry.check(nested(30, leaf)).is_ok() == is_ok);
        let times = medians([
            repeat!(runtime, registry.check(nested(3, leaf))),
            repeat!(runtime, registry.check(nested(30, leaf))),
        ])?;
        println!("  unions 3 and 30 deep, {label}: {}", times.map(show).join(", "));
    }
    Ok(())
}
