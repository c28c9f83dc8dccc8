//! The person at the terminal, as an approver.

use std::io::{BufRead, BufReader, IsTerminal, Read, Write};
use std::sync::Arc;

use toolwright::cli_support::plan_within;
use toolwright::prelude::*;

use super::state::{Context, State};
use crate::output::warn;

/// More than this would scroll the question's first lines out of many terminals.
const MAX_PLAN_BYTES: usize = 16_000;

/// Held while a line is read from the terminal. Such a read goes on even when its question has been given up.
pub(crate) static KEYBOARD: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// Asks one question at a time, however many clones there are.
#[derive(Clone)]
pub(super) struct Terminal(Arc<tokio::sync::Mutex<()>>);

impl Terminal {
    pub(super) fn find() -> Option<Self> {
        (std::io::stderr().is_terminal() && keyboard().is_some()).then(|| Self(Arc::default()))
    }
}

/// Standard input may be carrying the script.
fn keyboard() -> Option<Box<dyn Read>> {
    match std::io::stdin() {
        stdin if stdin.is_terminal() => Some(Box::new(stdin)),
        _ => Some(Box::new(std::fs::File::open(if cfg!(windows) { "CONIN$" } else { "/dev/tty" }).ok()?)),
    }
}

fn read_line() -> Option<String> {
    let _reading = KEYBOARD.lock();
    BufReader::new(keyboard()?.take(1_000)).lines().next()?.ok()
}

#[async_trait]
impl Approver<State> for Terminal {
    async fn approve(&self, _: &Context, call: &CheckedCall<'_>) -> Approval {
        let _turn = self.0.lock().await;
        warn(format!("{} {:#}", call.name(), call.arguments().to_value()));
        if let Some(reason) = call.ask_reason() {
            warn(reason);
        }
        let mut prompt = "Run it? [y/N] ";
        if let Some(plan) = call.plan() {
            warn(plan_within(
                plan,
                MAX_PLAN_BYTES,
                "Answer y to be asked about each call, or rehearse the script with --dry-run to read them all.",
            ));
            prompt = "Run it? y runs this call, and p the whole plan. [y/p/N] ";
        }
        let _ = write!(std::io::stderr(), "{prompt}");
        let answer = tokio::task::spawn_blocking(read_line).await;
        match answer.ok().flatten().map(|answer| answer.trim().to_lowercase()).as_deref() {
            Some("y" | "yes") => Approval::Granted,
            Some("p" | "plan") if call.plan().is_some() => Approval::PlanGranted,
            Some(_) => Approval::refused("the user declined"),
            None => Approval::Deferred,
        }
    }

    fn takes_plans(&self) -> bool {
        true
    }
}
