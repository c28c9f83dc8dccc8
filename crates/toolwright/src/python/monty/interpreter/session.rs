//! Drives the interpreter through one script, asking the host whenever it suspends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use monty::{MontyRepl, ReplFunctionCall, ReplProgress, ReplResolveFutures, ReplStartError};
use monty_types::{
    CompileOptions, ExcType, ExtFunctionResult, MontyException, MontyObject, NameLookupResult, PrintWriter,
    ResourceLimits, ResourceTracker,
};
use serde_json::Value;

use super::convert::{FORGOTTEN_AWAIT, ToJson, pack};
use super::{prelude, style, system};
use crate::python::monty::link::Link;
use crate::python::protocol::{Call, Failure, FromWorker, Job, Limits, Raise, Reply, ToWorker};
use crate::text::{clip, join_within};

type Step = Result<ReplProgress, Box<ReplStartError>>;

/// The interpreter and what has been loaded into it.
#[derive(Default)]
pub(crate) struct Session {
    repl: Option<MontyRepl>,
    defined: HashSet<String>,
    feeds: usize,
    /// The file names of the feeds that were ours, to be left out of tracebacks.
    preludes: Vec<String>,
}

/// Why a request got no value.
pub(super) enum Refusal {
    Raise(Raise),
    /// The script must end, past its `except` clauses.
    Abort(String),
}

impl From<Raise> for Refusal {
    fn from(raise: Raise) -> Self {
        Self::Raise(raise)
    }
}

impl Session {
    pub(crate) fn run(&mut self, mut job: Job, link: &mut Link) -> Result<Value, Failure> {
        let limits = job.limits;
        let tracker =
            ResourceTracker::new(ResourceLimits::default().max_duration(limits.time).max_memory(limits.memory_bytes));
        let awaits = style::uses_await(&job.source, job.keeps_state)
            .map_err(|raise| Failure::Exception(String::new(), raise))?;
        let mut unpacking = String::new();
        let mut inputs = vec![(prelude::AWAITS.to_owned(), MontyObject::Bool(awaits))];
        let mut packed_inputs = Vec::new();
        for (name, json) in std::mem::take(&mut job.inputs) {
            match pack(json).map_err(|raise| Failure::Exception(String::new(), raise))? {
                packed @ MontyObject::Bytes(_) => {
                    unpacking.push_str(&prelude::unpacking(&name, packed_inputs.len()));
                    packed_inputs.push((prelude::packed_input(packed_inputs.len()), packed));
                }
                value => inputs.push((name, value)),
            }
        }
        let prelude = self.prelude(&job, awaits, !packed_inputs.is_empty()) + &unpacking;

        let mut repl = self
            .repl
            .take()
            .unwrap_or_else(|| MontyRepl::new("script", ResourceTracker::default(), CompileOptions::default()));
        *repl.tracker_mut() = tracker;
        if !prelude.is_empty() {
            self.preludes.push(format!("<python-input-{}>", self.feeds));
            self.feeds += 1;
            repl.feed_run(&prelude, packed_inputs, PrintWriter::Disabled).map_err(|error| self.failure(&error))?;
        }
        self.feeds += 1;
        let source = if job.source.is_empty() { "pass" } else { &job.source };
        let step = repl.feed_start(source, inputs, PrintWriter::Callback(link));

        let mut run = Run { link, limits, calls: Deferred::default() };
        let (repl, outcome) = run.drive(step);
        self.repl = Some(repl);
        if run.link.outbox.has_overflowed() {
            return Err(Failure::Output);
        }
        let value = outcome.map_err(|error| self.failure(&error))?;
        run.calls
            .all_awaited()
            .and_then(|()| ToJson::new(limits).value(value))
            .map_err(|raise| Failure::Exception(String::new(), raise))
    }

    /// Gives the source of what the job still lacks.
    fn prelude(&mut self, job: &Job, awaits: bool, has_packed_inputs: bool) -> String {
        let mut prelude = String::new();
        // A REPL loads it all at once, before a snippet can rebind the builtins that it needs.
        let needs_unpack = job.keeps_state || has_packed_inputs || !job.functions.is_empty();
        if needs_unpack && self.defined.insert("_tw_unpack".into()) {
            prelude.push_str(prelude::UNPACK);
        }
        for (name, source) in prelude::FIXES {
            if (job.keeps_state || job.source.contains(name)) && self.defined.insert(format!("fix {name}")) {
                prelude.push_str(source);
            }
        }
        // A REPL's functions must follow the style of whichever snippet calls them.
        if (awaits || job.keeps_state) && self.defined.insert("_tw_await".into()) {
            prelude.push_str(prelude::AWAITABLE);
        }
        for name in &job.functions {
            if self.defined.insert(name.clone()) {
                prelude.push_str(&prelude::wrapper(name));
            }
        }
        prelude
    }

    fn failure(&self, error: &MontyException) -> Failure {
        let message = error.message().unwrap_or_default();
        match error.exc_type() {
            ExcType::TimeoutError if message.starts_with("time limit exceeded") => return Failure::Time,
            ExcType::MemoryError if message.starts_with("memory limit exceeded") => return Failure::Memory,
            _ => {}
        }
        let frames: Vec<_> =
            error.traceback().iter().filter(|frame| !self.preludes.contains(&frame.filename)).collect();
        let mut traceback = String::new();
        for (index, frame) in frames.iter().enumerate() {
            if index == 3 && frames.len() > 8 {
                let _ = writeln!(traceback, "  ... {} more frames", frames.len() - 8);
            }
            if index < 3 || index + 5 >= frames.len() {
                let place = frame.frame_name.as_deref().unwrap_or("<module>");
                let _ = writeln!(traceback, "  File \"<script>\", line {}, in {}", frame.start.line, clip(place, 100));
                if let Some(line) = &frame.preview_line {
                    let _ = writeln!(traceback, "    {}", clip(line.trim(), 200));
                }
            }
        }
        Failure::Exception(
            traceback,
            Raise::new(error.exc_type().into(), clip(&prelude::without_own_names(message), 8_000)),
        )
    }
}

/// The awaitable calls of one script, by token.
#[derive(Default)]
struct Deferred {
    next_token: u32,
    unawaited: BTreeMap<u32, Call>,
    unsent: Vec<(u32, Call)>,
    /// Monty's ids for the futures that the host has yet to finish.
    futures: HashMap<u32, u32>,
    finished: HashMap<u32, Reply>,
}

impl Deferred {
    fn all_awaited(&self) -> Result<(), Raise> {
        if self.unawaited.is_empty() {
            return Ok(());
        }
        let names = join_within(self.unawaited.values().map(|call| format!("{}()", call.name)), 200);
        Err(Raise::new("RuntimeError", format!("never awaited, and so never run: {names}. {FORGOTTEN_AWAIT}")))
    }
}

struct Run<'a> {
    link: &'a mut Link,
    limits: Limits,
    calls: Deferred,
}

/// Resumes a suspension, of whichever type, with a value or a refusal.
macro_rules! resume {
    ($suspended:ident, $outcome:expr, $link:expr) => {
        match $outcome {
            Ok(value) => $suspended.resume(value, PrintWriter::Callback($link)),
            Err(Refusal::Raise(raise)) => $suspended.resume(exception(raise), PrintWriter::Callback($link)),
            Err(Refusal::Abort(message)) => {
                $suspended.abort(MontyException::runtime_error(message), PrintWriter::Callback($link))
            }
        }
    };
}

impl Run<'_> {
    fn drive(&mut self, mut step: Step) -> (MontyRepl, Result<MontyObject, MontyException>) {
        loop {
            step = match step {
                Err(failed) => return (failed.repl, Err(failed.error)),
                Ok(ReplProgress::Complete { repl, value }) => return (repl, Ok(value)),
                Ok(ReplProgress::NameLookup(lookup)) => {
                    lookup.resume(NameLookupResult::Undefined, PrintWriter::Callback(self.link))
                }
                Ok(ReplProgress::FunctionCall(mut call)) => resume!(call, self.function(&mut call), self.link),
                Ok(ReplProgress::OsCall(call)) => {
                    resume!(call, system::perform(&call.function_call, self.link, self.limits), self.link)
                }
                Ok(ReplProgress::ResolveFutures(blocked)) => self.wait(blocked),
            };
        }
    }

    fn function(&mut self, suspended: &mut ReplFunctionCall) -> Result<ExtFunctionResult, Refusal> {
        use MontyObject::{Dict, Int, String as Text, Tuple};
        let mut args = std::mem::take(&mut suspended.args);
        let stale = || Raise::new("RuntimeError", "this call belongs to an earlier snippet; make it again");
        Ok(match (suspended.function_name.as_str(), &mut args[..]) {
            (name @ (prelude::CALL_NOW | prelude::DEFER), [Text(function), Tuple(args), Dict(kwargs)]) => {
                let call = self.convert(function, std::mem::take(args), std::mem::take(kwargs))?;
                if name == prelude::CALL_NOW {
                    return self.call_now(call);
                }
                self.calls.next_token += 1;
                self.calls.unawaited.insert(self.calls.next_token, call);
                Int(self.calls.next_token.into()).into()
            }
            (prelude::START, [Int(token)]) => {
                let (token, call) = self.calls.unawaited.remove_entry(&(*token as u32)).ok_or_else(stale)?;
                self.calls.unsent.push((token, call));
                self.calls.futures.insert(token, suspended.call_id);
                ExtFunctionResult::Future(suspended.call_id)
            }
            (prelude::TAKE, [Int(token)]) => {
                pack(self.calls.finished.remove(&(*token as u32)).ok_or_else(stale)??)?.into()
            }
            (name, _) => ExtFunctionResult::NotFound(name.to_owned()),
        })
    }

    fn convert(
        &self,
        name: &str,
        args: Vec<MontyObject>,
        kwargs: impl IntoIterator<Item = (MontyObject, MontyObject)>,
    ) -> Result<Call, Raise> {
        let mut json = ToJson::new(self.limits);
        let args = args.into_iter().map(|argument| json.value(argument)).collect::<Result<_, _>>()?;
        Ok(Call { name: name.to_owned(), args, kwargs: json.members(kwargs, 0)? })
    }

    fn call_now(&mut self, call: Call) -> Result<ExtFunctionResult, Refusal> {
        Ok(pack(ask(self.link, &FromWorker::Call(call))?)?.into())
    }

    fn wait(&mut self, blocked: ReplResolveFutures) -> Step {
        let answer = (!self.calls.futures.is_empty())
            .then(|| self.link.ask(&FromWorker::Wait(std::mem::take(&mut self.calls.unsent))));
        let Some(Some(ToWorker::Finished { results: finished, .. })) = answer else {
            let reason = answer.map_or("the script awaits something that will never finish".into(), abort_reason);
            return blocked.abort(MontyException::runtime_error(reason), PrintWriter::Callback(self.link));
        };
        let mut results = Vec::new();
        for (token, reply) in finished {
            results.extend(self.calls.futures.remove(&token).map(|id| (id, MontyObject::Int(token.into()).into())));
            self.calls.finished.insert(token, reply);
        }
        blocked.resume(results, PrintWriter::Callback(self.link))
    }
}

pub(super) fn ask(link: &mut Link, question: &FromWorker) -> Result<Box<serde_json::value::RawValue>, Refusal> {
    match link.ask(question) {
        Some(ToWorker::Reply(reply)) => Ok(reply?),
        other => Err(Refusal::Abort(abort_reason(other))),
    }
}

fn abort_reason(answer: Option<ToWorker>) -> String {
    if let Some(ToWorker::Abort(reason)) = answer { reason } else { "the host has gone".into() }
}

fn exception(raise: Raise) -> MontyException {
    MontyException::new(raise.class.parse().unwrap_or(ExcType::RuntimeError), Some(raise.message))
}
