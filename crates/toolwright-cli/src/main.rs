//! The `toolwright` command.

#![warn(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod commands;
mod home;
mod input;
mod output;
mod signals;
mod toolbox;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use self::commands::{Cli, Command};
use self::output::{Status, warn};

fn main() -> ExitCode {
    toolwright::python::worker_entry();
    let command = Cli::parse().command;
    start_log();
    let status = run(command).unwrap_or_else(|error| {
        warn(format!("error: {error:#}"));
        Status::Usage
    });
    status.code().into()
}

fn start_log() {
    let Ok(filter) = EnvFilter::try_from_env("TOOLWRIGHT_LOG") else {
        // Only the log can say that a journal's connection is less protected than its URL suggests.
        let warnings = tracing_subscriber::fmt().with_env_filter("toolwright::journal::postgres=warn");
        return warnings.without_time().with_target(false).with_writer(std::io::stderr).init();
    };
    // Our dependencies log whole messages and URLs, and do not know which parts of them are secret.
    let own_events = filter_fn(|metadata| metadata.target().starts_with("toolwright"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_span_events(FmtSpan::CLOSE);
    log.with_writer(std::io::stderr).finish().with(own_events).init();
}

fn run(command: Command) -> anyhow::Result<Status> {
    // One thread answers a pipe sooner than several do.
    let mut builder = match command.serves_many() {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let status = runtime.block_on(command.run());
    // A read of standard input cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    status
}
