//! `--allow`, `--ask` and `--deny`, and the person at the terminal.

use std::io::{BufRead, BufReader, IsTerminal, Read, Write};

use anyhow::Context as _;
use globset::{Glob, GlobSet};
use toolwright::prelude::*;

use super::{Context, State, ToolFlags};
use crate::output::warn;

/// Who stands between a model and a server's tool that is not marked read-only.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Guard {
    /// The person at the terminal, if there is one.
    Terminal,
    /// The MCP client's user, whose own prompts cannot see inside a script.
    Elicitation,
    /// The MCP client, which sees each call and has prompts of its own.
    Client,
}

pub(super) struct Policy {
    allow: GlobSet,
    ask: GlobSet,
    deny: GlobSet,
    asks_about_writes: bool,
}

impl Policy {
    /// `None` if it would never object.
    pub(super) fn new(flags: &ToolFlags, guard: Guard) -> anyhow::Result<Option<Self>> {
        let set = |flag: &str, globs: &[String]| {
            let globs = globs.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>();
            globs.and_then(GlobSet::new).with_context(|| format!("{flag} is not valid"))
        };
        let policy = Self {
            allow: set("--allow", &flags.allow)?,
            ask: set("--ask", &flags.ask)?,
            deny: set("--deny", &flags.deny)?,
            asks_about_writes: guard != Guard::Client && !flags.config.is_empty(),
        };
        Ok((policy.asks_about_writes || !policy.ask.is_empty() || !policy.deny.is_empty()).then_some(policy))
    }
}

#[async_trait]
impl Hook<State> for Policy {
    async fn before(&self, _: &Context, call: &CheckedCall<'_>) -> Decision {
        let name = call.name();
        // A rule written as scripts spell the name must not miss.
        let covers = |globs: &GlobSet| globs.is_match(name) || globs.is_match(python_spelling(name));
        if covers(&self.deny) {
            Decision::deny("--deny covers it")
        } else if covers(&self.ask) {
            Decision::ask(
                "--ask covers it, and nobody can be asked here. Run it at a terminal, or queue it with --journal.",
            )
        } else if self.asks_about_writes && call.spec().tier() != Tier::Observe && !covers(&self.allow) {
            let flag = format!("--allow {}", shell_word(&globset::escape(name)));
            Decision::ask(format!(
                "It is not marked read-only, and nobody can be asked here. The user can allow it with: {flag}"
            ))
        } else {
            Decision::Continue
        }
    }
}

pub(super) fn python_spelling(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Held while a line is read from the terminal. Such a read goes on even when its question has been given up.
pub(crate) static KEYBOARD: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// Asks one question at a time.
pub(super) struct Terminal(tokio::sync::Mutex<()>);

impl Terminal {
    pub(super) fn find() -> Option<Self> {
        (std::io::stderr().is_terminal() && keyboard().is_some()).then(|| Self(tokio::sync::Mutex::new(())))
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
        let _ = write!(std::io::stderr(), "Run it? [y/N] ");
        let answer = tokio::task::spawn_blocking(read_line).await;
        match answer.ok().flatten().map(|answer| answer.trim().to_lowercase()).as_deref() {
            Some("y" | "yes") => Approval::Granted,
            Some(_) => Approval::refused("the user declined"),
            None => Approval::Deferred,
        }
    }
}
