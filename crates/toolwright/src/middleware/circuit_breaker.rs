//! Rests a tool that keeps failing.
//!
//! ```text
//! closed ─ too many failures in a row → open ─ the cool-down ends → half open ─ its one call succeeds → closed
//!                                         ↑                                 │
//!                                         └──────────── it fails ───────────┘
//! ```

use std::fmt;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use tokio::time::Instant;

use super::traits::{Middleware, Next};
use super::unavailable::unavailable;
use crate::context::ToolContext;
use crate::sync::lock;
use crate::tool::{CheckedCall, ErrorKind, ToolResult};

/// How many failing tools are tracked at most. Only a registry whose tools keep being replaced by others could have more.
const MAX_CIRCUITS: usize = 100_000;

/// Stops calling a tool that has failed several times in a row, so that whatever is behind it can recover.
///
/// During the cool-down its calls fail at once with [`ErrorKind::Unavailable`], and say when to try again. Then one call
/// is let through, and its success opens the way for the rest. Each tool has its own circuit, which all callers share.
///
/// The handler's failures, panics, time-outs and unknown outcomes count. A call that is cancelled or never reaches the
/// handler does not. Nor does a [`ToolError::invalid`](crate::ToolError::invalid), so use that for a caller's mistakes.
pub struct CircuitBreaker {
    max_failures: usize,
    cool_down: Duration,
    /// By the tool's name. A tool that is well has none.
    circuits: Mutex<HashMap<String, Circuit>>,
}

#[derive(Clone, Copy)]
enum Circuit {
    Closed {
        failures: usize,
    },
    Open {
        since: Instant,
    },
    /// A trial call is running.
    HalfOpen {
        since: Instant,
    },
}

/// What a call showed of its tool's health.
#[derive(Clone, Copy)]
enum Health {
    Well,
    Failing,
    Untested,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum CallKind {
    Ordinary,
    Trial,
}

impl CircuitBreaker {
    /// Rests a tool for `cool_down` after this many `failures` in a row, which is at least 1.
    pub fn new(failures: usize, cool_down: Duration) -> Self {
        Self { max_failures: failures.max(1), cool_down, circuits: Mutex::default() }
    }

    fn circuits(&self) -> MutexGuard<'_, HashMap<String, Circuit>> {
        lock(&self.circuits)
    }

    /// Lets a call through, or says how long to wait.
    fn admit(&self, tool: &str) -> Result<CallKind, Duration> {
        let mut circuits = self.circuits();
        let Some(circuit) = circuits.get_mut(tool) else { return Ok(CallKind::Ordinary) };
        match *circuit {
            Circuit::Closed { .. } => Ok(CallKind::Ordinary),
            Circuit::HalfOpen { .. } => Err(self.cool_down),
            Circuit::Open { since } if since.elapsed() < self.cool_down => {
                Err(self.cool_down.saturating_sub(since.elapsed()))
            }
            Circuit::Open { since } => {
                *circuit = Circuit::HalfOpen { since };
                Ok(CallKind::Trial)
            }
        }
    }

    fn note(&self, tool: &str, kind: CallKind, health: Health) {
        let mut circuits = self.circuits();
        let before = circuits.get(tool).copied().unwrap_or(Circuit::Closed { failures: 0 });
        // A call that began before the circuit opened says nothing of how things are now.
        if kind == CallKind::Ordinary && !matches!(before, Circuit::Closed { .. }) {
            return;
        }
        let after = match (health, before) {
            (Health::Well, _) => {
                circuits.remove(tool);
                return;
            }
            (Health::Untested, Circuit::HalfOpen { since }) => Circuit::Open { since },
            (Health::Untested, _) => return,
            (Health::Failing, Circuit::Closed { failures }) if failures + 1 < self.max_failures => {
                Circuit::Closed { failures: failures + 1 }
            }
            (Health::Failing, _) => {
                tracing::warn!(tool, cool_down = ?self.cool_down, "a tool keeps failing, and is rested");
                Circuit::Open { since: Instant::now() }
            }
        };
        if circuits.len() >= MAX_CIRCUITS && !circuits.contains_key(tool) {
            tracing::warn!("a circuit breaker has tracked too many failing tools, and starts afresh");
            circuits.clear();
        }
        circuits.insert(tool.to_owned(), after);
    }
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Middleware<Ctx> for CircuitBreaker {
    async fn around(&self, ctx: &ToolContext<Ctx>, call: &CheckedCall<'_>, next: Next<'_, Ctx>) -> ToolResult {
        // A failure of `run_python` or `call_tool` is a model's mistake or another tool's failure.
        if call.spec().handler.door.is_some() || !next.has_work_to_do() {
            return next.run(ctx).await;
        }
        let tool = call.name();
        let kind = match self.admit(tool) {
            Ok(kind) => kind,
            Err(wait) => return unavailable(tool, "it has been failing", wait),
        };
        let mut guard =
            OutcomeGuard { breaker: self, tool, kind, ctx, next: &next, earlier_runs: next.runs(), health: None };
        let result = next.run(ctx).await;
        guard.health = Some(health_after(&result));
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
struct OutcomeGuard<'a, Ctx: Send + Sync + 'static> {
    breaker: &'a CircuitBreaker,
    tool: &'a str,
    kind: CallKind,
    ctx: &'a ToolContext<Ctx>,
    next: &'a Next<'a, Ctx>,
    earlier_runs: usize,
    /// Set if there was a result.
    health: Option<Health>,
}

impl<Ctx: Send + Sync + 'static> Drop for OutcomeGuard<'_, Ctx> {
    fn drop(&mut self) {
        let has_timed_out = || self.ctx.scope.deadline().is_some_and(|deadline| deadline <= Instant::now());
        let has_run = self.next.runs() > self.earlier_runs;
        let health = match self.health {
            Some(health) if has_run => health,
            None if has_run && has_timed_out() => Health::Failing,
            _ => Health::Untested,
        };
        self.breaker.note(self.tool, self.kind, health);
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
    use super::CallKind::{Ordinary, Trial};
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
