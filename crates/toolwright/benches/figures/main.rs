//! The figures of `docs/performance.md`. Each ratio compares things that ran in turn in one process.
//!
//! Name groups to run only those: `cargo bench --all-features --bench figures -- call monty`.

mod call;
mod journal;
mod mcp;
mod mend;
mod python;
mod search;
mod timing;

use std::process::Command;

use anyhow::{bail, ensure};

type Group = fn(&tokio::runtime::Runtime) -> anyhow::Result<()>;

const GROUPS: [(&str, Group); 10] = [
    ("call", call::against_the_floor),
    ("service", call::in_a_service),
    ("scale", call::at_scale),
    ("mend", mend::run),
    ("search", search::run),
    ("meaning", search::by_meaning),
    ("monty", python::on_monty),
    ("cpython", python::on_cpython),
    ("mcp", mcp::run),
    ("journal", journal::run),
];

fn main() -> anyhow::Result<()> {
    toolwright::python::worker_entry();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    match wanted.first().map(String::as_str) {
        Some("as-echo") => return python::echo(),
        Some(role @ ("as-rmcp" | "as-toolwright")) => return runtime.block_on(mcp::serve(role)),
        _ => {}
    }
    let chosen: Vec<_> =
        GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)).collect();
    match chosen[..] {
        [] => bail!("the groups are {}", GROUPS.map(|(name, _)| name).join(", ")),
        [(name, group)] => {
            println!("\n{name}");
            group(&runtime)
        }
        _ => chosen.iter().try_for_each(|(name, _)| run_apart(name)),
    }
}

/// Runs a group in a process of its own, since memory that an earlier group freed would hide what this one needs.
fn run_apart(group: &str) -> anyhow::Result<()> {
    let status = Command::new(std::env::current_exe()?).arg(group).status()?;
    ensure!(status.success(), "the group {group} failed");
    Ok(())
}
