//! A query over 10,000 tools, whose words are drawn from so few that each is common: a hard case for an index.

use std::time::Instant;

use tokio::runtime::Runtime;
use toolwright::prelude::*;
use toolwright::search::ToolIndex;

use crate::timing::{medians, repeat, show};

const WORDS: &str = "create list update delete search merge export import archive restore compare validate schedule \
    cancel invoice customer order payment branch commit message channel calendar meeting document folder image report \
    ticket comment project release weather forecast flight booking account balance shipment warehouse";

pub(crate) fn run(runtime: &Runtime) -> anyhow::Result<()> {
    let words: Vec<&str> = WORDS.split(' ').collect();
    let mut state = 1_u64;
    let mut pick = |count: usize, separator: &str| {
        let mut next = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            words[(state >> 33) as usize % words.len()]
        };
        (0..count).map(|_| next()).collect::<Vec<_>>().join(separator)
    };
    let spec = |number| {
        let schema = json!({ "type": "object", "properties": { pick(2, "_"): { "type": "string", "description": pick(6, " ") } } });
        ToolSpec::new(format!("{}_{number}", pick(2, "_")), pick(15, " "), schema)
    };
    let specs = (0..10_000).map(spec).collect();
    let start = Instant::now();
    let index = ToolIndex::new(specs);
    println!("  indexing 10,000 tools: {:.0?}", start.elapsed());

    let (short, long) = (pick(3, " "), pick(15, " "));
    let times = medians([repeat!(runtime, index.search(&short, 5)), repeat!(runtime, index.search(&long, 5))])?;
    println!("  a query of 3 and of 15 words: {}", times.map(show).join(", "));
    Ok(())
}
