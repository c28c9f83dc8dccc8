//! Scripts on each engine, against CPython's start and a bare pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use tokio::runtime::Runtime;
use toolwright::cli_support::parent_of;
use toolwright::prelude::*;
use toolwright::python::{Engine, Executor, ExecutorBuilder};

use crate::timing::{medians, memory, repeat, show};

const CALLS: f64 = 1_000.0;
const MANY_SCRIPTS: usize = 10_000;

/// Give the number back.
#[tool(tier = Observe)]
async fn same(number: i64) -> i64 {
    number
}

/// Take a tenth of a second.
#[tool]
async fn slow() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

/// The other end of the bare pipe.
pub(crate) fn echo() -> anyhow::Result<()> {
    std::io::stdin().lines().try_for_each(|line| Ok(std::io::stdout().write_all((line? + "\n").as_bytes())?))
}

pub(crate) fn on_monty(runtime: &Runtime) -> anyhow::Result<()> {
    run(runtime, Engine::monty())
}

pub(crate) fn on_cpython(runtime: &Runtime) -> anyhow::Result<()> {
    run(runtime, Engine::cpython_at(interpreter()?))
}

/// The program behind `python3`. A version manager's shim would add its own start-up time.
fn interpreter() -> anyhow::Result<String> {
    let output = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

fn run(runtime: &Runtime, engine: Engine) -> anyhow::Result<()> {
    let registry = ToolRegistry::new();
    registry.register(SameTool)?;
    registry.register(SlowTool)?;
    let builder = ExecutorBuilder::new().function_fn("nothing", "", |_, _| async { Ok(Value::Null) });
    let builder = builder.tools(registry).engine(engine);

    let start = Instant::now();
    let python = builder.clone().build_one_shot()?;
    runtime.block_on(python.run(&ToolContext::new(()), "1+1"))?;
    println!("  building an executor and running its first script: {:.1?}", start.elapsed());

    one_shots(runtime, &python)?;
    many_scripts(runtime, &python)?;
    calls(runtime, &python, builder)?;
    runaway_scripts(runtime, &python)
}

fn one_shots(runtime: &Runtime, python: &Executor) -> anyhow::Result<()> {
    let (ctx, interpreter) = (ToolContext::new(()), interpreter()?);
    let start = |flags: &[&str]| Command::new(&interpreter).args(flags).args(["-c", "pass"]).status();
    let [warm, plain, bare] = medians([
        repeat!(runtime, python.run(&ctx, "1+1").await?),
        repeat!(runtime, start(&[])?),
        repeat!(runtime, start(&["-I", "-S"])?),
    ])?;
    println!(
        "  a warm 1+1, back to back: {}, 1/{:.1} of python3 -c pass ({}), 1/{:.1} of it with -I -S ({})",
        show(warm),
        plain / warm,
        show(plain),
        bare / warm,
        show(bare)
    );
    Ok(())
}

fn calls(runtime: &Runtime, python: &Executor, builder: ExecutorBuilder) -> anyhow::Result<()> {
    let ctx = ToolContext::new(());
    let mut child =
        Command::new(std::env::current_exe()?).arg("as-echo").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut to_child = child.stdin.take().context("no pipe")?;
    let mut from_child = BufReader::new(child.stdout.take().context("no pipe")?);
    let mut round_trip =
        || to_child.write_all(b"{\"call\":1}\n").and_then(|()| from_child.read_line(&mut String::new()));
    let (mut empty, mut full) = (builder.clone().build_repl()?, builder.build_repl()?);
    runtime.block_on(full.run(&ctx, "data = [str(i) + 'x' * 1000 for i in range(10000)]"))?;
    let (functions, tools) = ("for i in range(1000): nothing(i)", "for i in range(1000): same(i)");
    let [pipe, function, tool, light, heavy] = medians([
        repeat!(runtime, round_trip()?),
        repeat!(runtime, python.run(&ctx, functions).await?),
        repeat!(runtime, python.run(&ctx, tools).await?),
        repeat!(runtime, empty.run(&ctx, functions).await?),
        repeat!(runtime, full.run(&ctx, functions).await?),
    ])?;
    child.kill()?;
    child.wait()?;
    let against_pipe = |time: f64| format!("{}, {:.2} times", show(time / CALLS), time / CALLS / pipe);
    println!(
        "  against a bare pipe round trip of {}: a host function {}; a tool {}",
        show(pipe),
        against_pipe(function),
        against_pipe(tool)
    );
    println!("  a host call with 10 MB of live data: {:.2} times one with none", heavy / light);

    let gathered = "import asyncio\nawait asyncio.gather(*[slow() for _ in range(10)])";
    let [gather] = medians([repeat!(runtime, python.run(&ctx, gathered).await?)])?;
    println!("  ten 100 ms tools under gather: {}", show(gather));
    Ok(())
}

fn many_scripts(runtime: &Runtime, python: &Executor) -> anyhow::Result<()> {
    let ctx = ToolContext::new(());
    let before = footprint(runtime)?;
    for number in 0..MANY_SCRIPTS {
        let outcome = runtime.block_on(python.run(&ctx, &format!("print('hello')\nsame({number}) // {}", number % 10)));
        ensure!(outcome.is_err() == (number % 10 == 0));
    }
    println!("  before {MANY_SCRIPTS} scripts: {before}\n  after them: {}", footprint(runtime)?);
    Ok(())
}

/// Of this process and all below it, once those that are ending have gone.
fn footprint(runtime: &Runtime) -> anyhow::Result<String> {
    runtime.block_on(async { tokio::time::sleep(Duration::from_millis(500)).await });
    let is_ours = |id: &u32| std::iter::successors(Some(*id), |id| parent_of(*id)).any(|id| id == std::process::id());
    let ids = std::fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let (mut processes, mut descriptors, mut resident) = (0, 0, 0.0);
    for id in ids.filter(is_ours) {
        processes += 1;
        descriptors += std::fs::read_dir(format!("/proc/{id}/fd"))?.count();
        resident += memory(id, "VmRSS")?;
    }
    Ok(format!("{processes} processes, {descriptors} descriptors, {resident:.1} MiB resident"))
}

fn runaway_scripts(runtime: &Runtime, python: &Executor) -> anyhow::Result<()> {
    let before = memory("self", "VmRSS")?;
    for script in [
        "x = []\nwhile True: x.append(str(len(x)) * 1000000)",
        "[[0]*20000]*20000",
        "nothing(['x'*1000000]*10000)",
        "while True: print('x' * 100)",
    ] {
        ensure!(runtime.block_on(python.run(&ToolContext::new(()), script)).is_err());
    }
    let after = memory("self", "VmRSS")?;
    println!("  the host's memory before and after four runaway scripts: {before:.1} and {after:.1} MiB");
    Ok(())
}
