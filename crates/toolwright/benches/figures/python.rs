//! Scripts in a warm worker, against CPython's start and a bare pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::runtime::Runtime;
use toolwright::prelude::*;
use toolwright::python::MontyExecutorBuilder;

use crate::timing::{medians, memory, repeat, show};

const CALLS: f64 = 1_000.0;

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

pub(crate) fn run(runtime: &Runtime) -> anyhow::Result<()> {
    let registry = ToolRegistry::new();
    registry.register(SameTool)?;
    registry.register(SlowTool)?;
    let builder =
        MontyExecutorBuilder::new().function_fn("nothing", "", |_, _| async { Ok(Value::Null) }).tools(registry);
    let (python, ctx) = (builder.clone().build_one_shot()?, ToolContext::new(()));

    // A version manager's shim would add its own start-up time.
    let interpreter =
        String::from_utf8(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output()?.stdout)?;
    let cpython = || Command::new(interpreter.trim()).args(["-I", "-S", "-c", "1+1"]).status();
    let [warm, cold] = medians([repeat!(runtime, python.run(&ctx, "1+1").await?), repeat!(runtime, cpython()?)])?;
    println!("  a warm 1+1: {}, 1/{:.0} of starting python3 -I -S ({})", show(warm), cold / warm, show(cold));

    let mut child =
        Command::new(std::env::current_exe()?).arg("as-echo").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut to_child, mut from_child) =
        (child.stdin.take().context("no pipe")?, BufReader::new(child.stdout.take().context("no pipe")?));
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

    let before = memory("self", "VmRSS")?;
    for script in [
        "x = []\nwhile True: x.append('x' * 1000000)",
        "[[0]*20000]*20000",
        "nothing(['x'*1000000]*10000)",
        "while True: print('x' * 100)",
    ] {
        ensure!(runtime.block_on(python.run(&ctx, script)).is_err());
    }
    println!(
        "  the host's memory before and after four runaway scripts: {before:.1} and {:.1} MiB",
        memory("self", "VmRSS")?
    );
    Ok(())
}
