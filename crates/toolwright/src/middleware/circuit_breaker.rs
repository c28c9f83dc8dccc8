//! Rests a tool that keeps failing.
//!
//! ```text
//! closed ─ too many failures in a row → open ─ the cool-down ends → one trial call ─ it succeeds → closed
//!                                         ↑                                 │
//!                                         └──────────── it fails ───────────┘
//! ```

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use tokio::time::Instant;

use super::traits::{Middleware, Next};
use super::unavailable::unavailable;
use crate::context::{Scope, ToolContext};
use crate::tool::{CheckedCall, ErrorKind, ToolResult};

/// How many failing tools are tracked. Only a registry whose tools keep being replaced by others could have more.
const MAX_CIRCUITS: usize = 100_000;

/// Stops calling a tool that has failed several times in a row, so that whatever is behind it can recover.
///
/// During the cool-down its calls fail at once with [`ErrorKind::Unavailable`], and say when to try again. Then one call
/// is let through, and its success opens the way for the rest. Each tool has its own circuit, which all callers share.
///
/// Failures, panics, time-outs and unknown outcomes count. A cancelled call does not, nor does a
/// [`ToolError::invalid`](crate::ToolError::invalid), so use that for a caller's mistakes.
pub struct CircuitBreaker {
    max_failures: usize,
    cool_down: Duration,
    /// By the tool's name. A tool that is well has none.
    circuits: Mutex<HashMap<String, Circuit>>,
}

enum Circuit {
    Closed { failures: usize },
    Open { since: Instant, has_trial: bool },
}

/// What a call showed of its tool's health.
#[derive(Clone, Copy)]
enum Health {
    Well,
    Failing,
    Untested,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Admission {
    Ordinary,
    Trial,
}

impl CircuitBreaker {
    /// Rests a tool for `cool_down` after this many `failures` in a row, which is at least 1.
    pub fn new(failures: usize, cool_down: Duration) -> Self {
        Self { max_failures: failures.max(1), cool_down, circuits: Mutex::default() }
    }

    fn circuits(&self) -> MutexGuard<'_, HashMap<String, Circuit>> {
        self.circuits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets a call through, or says how long to wait.
    fn admit(&self, tool: &str) -> Result<Admission, Duration> {
        let mut circuits = self.circuits();
        let Some(Circuit::Open { since, has_trial }) = circuits.get_mut(tool) else { return Ok(Admission::Ordinary) };
        if *has_trial {
            return Err(self.cool_down);
        }
        let wait = self.cool_down.saturating_sub(since.elapsed());
        if !wait.is_zero() {
            return Err(wait);
        }
        *has_trial = true;
        Ok(Admission::Trial)
    }

    fn note(&self, tool: &str, admission: Admission, health: Health) {
        let mut circuits = self.circuits();
        let failures = match (circuits.get_mut(tool), health) {
            // A call that began before the circuit opened says nothing of how things are now.
            (Some(Circuit::Open { .. }), _) if admission == Admission::Ordinary => return,
            (Some(Circuit::Open { has_trial, .. }), Health::Untested) => {
                *has_trial = false;
                return;
            }
            (_, Health::Untested) => return,
            (_, Health::Well) => {
                circuits.remove(tool);
                return;
            }
            (Some(Circuit::Open { .. }), Health::Failing) => self.max_failures,
            (Some(Circuit::Closed { failures }), Health::Failing) => *failures + 1,
            (None, Health::Failing) => 1,
        };
        if circuits.len() >= MAX_CIRCUITS {
            circuits.clear();
        }
        let circuit = if failures < self.max_failures {
            Circuit::Closed { failures }
        } else {
            tracing::warn!(tool, cool_down = ?self.cool_down, "a tool keeps failing, and is rested");
            Circuit::Open { since: Instant::now(), has_trial: false }
        };
        circuits.insert(tool.to_owned(), circuit);
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Middleware<Ctx> for CircuitBreaker {
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult {
        let admission = match self.admit(call.name()) {
            Ok(admission) => admission,
            Err(wait) => return unavailable(call.name(), "it has been failing", wait),
        };
        let mut watch = Watch { breaker: self, tool: call.name(), admission, scope: &ctx.scope, health: None };
        let result = next.run(ctx).await;
        watch.health = Some(health_after(&result));
        result
    }
}

fn health_after(result: &ToolResult) -> Health {
    match result.error_kind() {
        None => Health::Well,
        Some(ErrorKind::Failed | ErrorKind::Panicked | ErrorKind::TimedOut | ErrorKind::OutcomeUnknown) => {
            Health::Failing
        }
        Some(_) => Health::Untested,
    }
}

/// Notes how a call ended. A call that passes its deadline is dropped, and may give no result to look at.
struct Watch<'a> {
    breaker: &'a CircuitBreaker,
    tool: &'a str,
    admission: Admission,
    scope: &'a Scope,
    health: Option<Health>,
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let health = self.health.unwrap_or_else(|| {
            let has_timed_out = self.scope.deadline().is_some_and(|deadline| deadline <= Instant::now());
            if has_timed_out { Health::Failing } else { Health::Untested }
        });
        self.breaker.note(self.tool, self.admission, health);
    }
}

impl fmt::Debug for CircuitBreaker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("CircuitBreaker")
            .field("max_failures", &self.max_failures)
            .field("cool_down", &self.cool_down)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::Admission::{Ordinary, Trial};
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn after(outcomes: &[Health]) -> CircuitBreaker {
        let breaker = CircuitBreaker::new(2, MINUTE);
        for &health in outcomes {
            breaker.note("a", Ordinary, health);
        }
        breaker
    }

    #[tokio::test(start_paused = true)]
    async fn only_failures_in_a_row_open_it_and_a_late_success_does_not_close_it() {
        assert_eq!(after(&[Health::Failing, Health::Well, Health::Failing]).admit("a"), Ok(Ordinary));
        assert_eq!(after(&[Health::Failing, Health::Untested, Health::Failing]).admit("a"), Err(MINUTE));
        assert_eq!(after(&[Health::Failing, Health::Failing, Health::Well]).admit("a"), Err(MINUTE));
    }

    #[tokio::test(start_paused = true)]
    async fn one_trial_at_a_time_decides() {
        let breaker = after(&[Health::Failing, Health::Failing]);
        tokio::time::advance(MINUTE).await;
        assert_eq!([breaker.admit("a"), breaker.admit("a")], [Ok(Trial), Err(MINUTE)]);

        breaker.note("a", Trial, Health::Untested);
        assert_eq!(breaker.admit("a"), Ok(Trial));
        breaker.note("a", Trial, Health::Failing);
        assert_eq!(breaker.admit("a"), Err(MINUTE));

        tokio::time::advance(MINUTE).await;
        assert_eq!(breaker.admit("a"), Ok(Trial));
        breaker.note("a", Trial, Health::Well);
        assert!(breaker.circuits().is_empty());
    }
}
