//! Follows a gateway's configuration files, and what the user trusts, while it serves.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use anyhow::{bail, ensure};
use toolwright::cli_support::{Change, Consent, lock, restricting_keys};

use super::config::Config;
use super::flags::ToolFlags;
use super::narrowing::{Loosening, Narrowed, narrow};
use super::rules::Rules;
use super::servers::Servers;
use crate::home::history::HistoryWriter;
use crate::home::trusted;
use crate::output::{warn, warn_once};

/// A file is read once it has stayed the same for this long, since it may be saved in pieces.
const POLL: Duration = Duration::from_millis(100);
/// A client shows the question in a dialog.
const MAX_QUESTION_BYTES: usize = 6_000;
/// Restrictions add up while the changes that would drop them wait.
const MAX_RESTRICTIONS: usize = 4_000;

pub(super) struct Reloader {
    flags: ToolFlags,
    rules: Arc<Rules>,
    servers: Arc<Servers>,
    history: Option<HistoryWriter>,
    state: Mutex<State>,
}

struct State {
    in_force: Config,
    waiting: Option<Waiting>,
    changes: u64,
}

/// A configuration that allows more than the one in force.
struct Waiting {
    number: u64,
    config: Config,
    question: String,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    ToAsk,
    BeingAsked,
    Refused,
    /// A yes must be to all of it, so it is not cut.
    TooLongToAsk,
}

/// Each file's length and time, unless it is missing.
pub(super) type Stamps = Vec<Option<(u64, SystemTime)>>;

pub(super) fn stamps_of(flags: &ToolFlags) -> Stamps {
    let stamp = |metadata: std::fs::Metadata| Some((metadata.len(), metadata.modified().ok()?));
    flags.config.iter().map(|path| path.metadata().ok().filter(std::fs::Metadata::is_file).and_then(stamp)).collect()
}

impl Reloader {
    pub(super) fn new(
        flags: ToolFlags,
        in_force: Config,
        rules: Arc<Rules>,
        servers: Arc<Servers>,
        history: Option<HistoryWriter>,
    ) -> Self {
        Self { flags, rules, servers, history, state: Mutex::new(State { in_force, waiting: None, changes: 0 }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// `read` is how the files were just before the configuration in force was read.
    pub(super) async fn follow(&self, mut read: Stamps) -> Infallible {
        // A pipe can be read only once.
        let can_reload = !read.contains(&None);
        if !can_reload {
            warn("warning: the configuration will not be reloaded, because one --config is not a regular file");
        }
        let mut seen = read.clone();
        let mut trusted_at = trusted::modified();
        loop {
            tokio::time::sleep(POLL).await;
            let before = std::mem::replace(&mut seen, stamps_of(&self.flags));
            if can_reload && seen == before && seen != read {
                read = seen.clone();
                if let Err(error) = self.reload(&read).await {
                    warn(format!("warning: the old configuration stays in force: {error:#}"));
                }
            }
            if self.flags.trusted_only && std::mem::replace(&mut trusted_at, trusted::modified()) != trusted_at {
                self.servers.reconfigure(&self.state().in_force.upstreams);
            }
        }
    }

    async fn reload(&self, stamps: &Stamps) -> anyhow::Result<()> {
        if let Some((missing, _)) = self.flags.config.iter().zip(stamps).find(|(_, stamp)| stamp.is_none()) {
            bail!("{} is missing", missing.display());
        }
        let flags = self.flags.clone();
        let new = tokio::task::spawn_blocking(move || Config::read(&flags)).await?;
        // It is being written again, and will be read again.
        if stamps_of(&self.flags) != *stamps {
            return Ok(());
        }
        let new = new?;
        let mut state = self.state();
        if let Some(emptied) = new.empty_files.iter().find(|file| !state.in_force.empty_files.contains(file)) {
            bail!("{} is empty", emptied.display());
        }
        // A slip in an entry must not cost a running server. One that gains a restriction which cannot be enforced is
        // not among the mistaken, and so is stopped.
        let is_running = |name: &str| state.in_force.upstreams.iter().any(|upstream| upstream.name() == name);
        if let Some((name, reason)) =
            new.skipped.iter().find(|(name, _)| is_running(name) && new.mistaken.contains(name))
        {
            bail!("the server {name}: {reason}");
        }
        let Narrowed { config, loosenings } = narrow(&state.in_force, &new);
        let of_entries: usize = config.upstreams.iter().map(|upstream| restricting_keys(upstream).len()).sum();
        ensure!(config.rules.len() + of_entries <= MAX_RESTRICTIONS, "too many changes wait; restart the gateway");

        for (name, reason) in &new.skipped {
            warn_once(format!("the server {name} is skipped: {reason}"));
        }
        new.warnings.iter().for_each(warn_once);
        if loosenings.is_empty() {
            state.waiting = None;
            self.apply(&mut state, new);
        } else {
            self.apply(&mut state, config);
            state.wait_for_user(new, &loosenings);
        }
        Ok(())
    }

    /// The rules come first, so that no new server's tool is ever without its own.
    fn apply(&self, state: &mut State, config: Config) {
        if let Some(history) = &self.history {
            history.hide_secrets_of(&config.upstreams);
        }
        self.rules.reconfigure(&config);
        self.servers.reconfigure(&config.upstreams);
        state.in_force = config;
    }

    pub(super) fn take_change(&self) -> Option<Change> {
        let mut state = self.state();
        let waiting = state.waiting.as_mut().filter(|waiting| waiting.stage == Stage::ToAsk)?;
        waiting.stage = Stage::BeingAsked;
        Some(Change { number: waiting.number, question: waiting.question.clone() })
    }

    pub(super) fn answer_change(&self, number: u64, consent: Consent) {
        let mut state = self.state();
        match (state.waiting.take_if(|waiting| waiting.number == number), consent) {
            (Some(waiting), Consent::Given) => self.apply(&mut state, waiting.config),
            (Some(waiting), Consent::Refused) => state.waiting = Some(Waiting { stage: Stage::Refused, ..waiting }),
            (Some(waiting), Consent::Unanswered) => state.waiting = Some(Waiting { stage: Stage::ToAsk, ..waiting }),
            (None, Consent::Given) => {
                warn("warning: the configuration changed again while the user was asked, so that yes is not used")
            }
            (None, Consent::Refused | Consent::Unanswered) => {}
        }
    }
}

impl State {
    fn wait_for_user(&mut self, config: Config, loosenings: &[Loosening]) {
        // What has been asked about is not asked again just because the file was saved again.
        if let Some(earlier) = self.waiting.take()
            && matches!(earlier.stage, Stage::BeingAsked | Stage::Refused)
            && narrow(&earlier.config, &config).loosenings.is_empty()
        {
            self.waiting = Some(Waiting { config, ..earlier });
            return;
        }
        let question = question_about(loosenings);
        let stage = if question.len() <= MAX_QUESTION_BYTES {
            let summaries: Vec<&str> = loosenings.iter().map(|loosening| loosening.summary.as_str()).collect();
            let list = summaries.join("\n- ");
            warn_once(format!("a change of the configuration waits for the user's yes, or for a restart:\n- {list}"));
            Stage::ToAsk
        } else {
            warn_once("a change of the configuration is too long to ask about, and waits for a restart");
            Stage::TooLongToAsk
        };
        self.changes += 1;
        self.waiting = Some(Waiting { number: self.changes, config, question, stage });
    }
}

fn question_about(loosenings: &[Loosening]) -> String {
    let mut question =
        "The gateway's configuration file has changed. Accept only if you made this change, since a model \
        may be able to write that file."
            .to_owned();
    for Loosening { summary, details } in loosenings {
        question.push_str(&format!("\n- {summary}"));
        if let Some(details) = details {
            question.push_str(&format!(": {details}"));
        }
    }
    question
}
