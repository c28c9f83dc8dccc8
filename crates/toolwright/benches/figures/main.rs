//! The figures of `docs/performance.md`. Each ratio compares things that ran in turn in this one process.
//!
//! Name groups to run only those: `cargo bench --all-features --bench figures -- call monty`.

mod call;
mod journal;
mod mcp;
mod mend;
mod python;
mod search;
mod timing;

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
    for (name, group) in
        GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n{name}");
        group(&runtime)?;
    }
    Ok(())
}
