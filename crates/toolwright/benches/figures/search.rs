//! Queries over many tools, whose words are drawn from so few that each is common: a hard case for an index.

use std::path::Path;
use std::time::Instant;

use tokio::runtime::Runtime;
use toolwright::cli_support::{Embedder, SemanticRanker};
use toolwright::prelude::*;
use toolwright::search::{Ranker, ToolIndex};

use crate::timing::{medians, repeat, show};

const MODEL_VARIABLE: &str = "TOOLWRIGHT_TEST_MODEL";
const WORDS: &str = "create list update delete search merge export import archive restore compare validate schedule \
    cancel invoice customer order payment branch commit message channel calendar meeting document folder image report \
    ticket comment project release weather forecast flight booking account balance shipment warehouse";

/// Tools, and a query of three words and one of fifteen.
fn made_up(tools: usize) -> (Vec<ToolSpec>, [String; 2]) {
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
    let specs = (0..tools).map(spec).collect();
    (specs, [pick(3, " "), pick(15, " ")])
}

pub(crate) fn by_meaning(runtime: &Runtime) -> anyhow::Result<()> {
    let Some(folder) = std::env::var_os(MODEL_VARIABLE) else {
        println!("  not measured, because {MODEL_VARIABLE} names no folder with a model");
        return Ok(());
    };
    let (specs, queries) = made_up(1_000);
    let embedder = runtime.block_on(Embedder::open(Path::new(&folder))).map_err(anyhow::Error::msg)?;
    let ranker = SemanticRanker::default();
    let start = Instant::now();
    runtime.block_on(ranker.prepare(&embedder, &specs, None)).map_err(anyhow::Error::msg)?;
    println!("  embedding 1,000 tools: {:.1?}", start.elapsed());
    for query in queries {
        // Code mode copies the specs for each search, so that is counted.
        let [whole, embedding] = medians([
            repeat!(runtime, ranker.rank(&query, &specs.clone(), 5).await?),
            repeat!(runtime, embedder.embed(&query).await.map_err(anyhow::Error::msg)?),
        ])?;
        let words = query.split(' ').count();
        println!("  a query of {words} words: {}, {:.2} times embedding it", show(whole), whole / embedding);
    }
    Ok(())
}

pub(crate) fn run(runtime: &Runtime) -> anyhow::Result<()> {
    let (specs, [short, long]) = made_up(10_000);
    let start = Instant::now();
    let index = ToolIndex::new(specs);
    println!("  indexing 10,000 tools: {:.0?}", start.elapsed());

    let times = medians([repeat!(runtime, index.search(&short, 5)), repeat!(runtime, index.search(&long, 5))])?;
    println!("  a query of 3 and of 15 words: {}", times.map(show).join(", "));
    Ok(())
}
