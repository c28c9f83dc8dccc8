//! Drives the interpreter through one script, asking the host whenever it suspends.

use std::collections::{BTreeMap, HashMap, HashSet};

use monty::{MontyRepl, ReplFunctionCall, ReplProgress, ReplResolveFutures, ReplStartError};
use monty_types::{
    AssertMessageAnnotations, CompileOptions, ExcType, ExtFunctionResult, MontyException, MontyObject,
    NameLookupResult, PrintWriter, ResourceLimits, ResourceTracker,
};
use serde_json::Value;

use super::convert::{FORGOTTEN_AWAIT, ToJson, pack, pack_reply};
use super::library::Library;
use super::rewrite::{Facts, Rewritten, rewrite};
use super::traceback::Feeds;
use super::{format_1, prelude, style, system};
use crate::python::monty::link::Link;
use crate::python::protocol::{Call, Failure, FromWorker, Job, Limits, Raise, Reply, ToWorker};
use crate::text::{clip, join_within};

type Step = Result<ReplProgress, Box<ReplStartError>>;

/// The interpreter and what has been loaded into it.
#[derive(Default)]
pub(crate) struct Session {
    repl: Option<MontyRepl>,
    defined: HashSet<String>,
    library: Library,
    facts: Facts,
    feeds: Feeds,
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
        let mut script = None;
        let mut helpers = String::new();
        if !job.is_format_1 {
            let given = job.functions.iter().chain(job.inputs.iter().map(|(name, _)| name));
            self.facts.bind_all(given);
            if job.is_rehearsal {
                self.facts.expect_stand_ins();
            }
            script = rewrite(&job.source, &mut self.facts).map_err(|raise| Failure::Exception(String::new(), raise))?;
            helpers = self.helpers(&job, script.as_ref());
        }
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
        let prelude = helpers + &self.prelude(&job, awaits, !packed_inputs.is_empty()) + &unpacking;

        let mut repl = self.repl.take().unwrap_or_else(|| new_repl(job.is_format_1));
        *repl.tracker_mut() = tracker;
        if !prelude.is_empty() {
            self.feeds.add_prelude();
            repl.feed_run(&prelude, packed_inputs, PrintWriter::Disabled).map_err(|error| self.failure(&error))?;
        }
        let source = script.as_ref().map_or(&job.source, |script| &script.code);
        let step =
            repl.feed_start(if source.is_empty() { "pass" } else { source }, inputs, PrintWriter::Callback(link));
        self.feeds.add_script(script);

        let mut run = Run {
            link,
            limits,
            is_format_1: job.is_format_1,
            can_list_iterators: self.facts.has_escaping_iterators(),
            calls: Deferred::default(),
            result: None,
        };
        let (repl, outcome) = run.drive(step);
        self.repl = Some(repl);
        if run.link.outbox.has_overflowed() {
            return Err(Failure::Output);
        }
        let value = outcome.map_err(|error| self.failure(&error))?;
        run.calls
            .all_awaited()
            .and_then(|()| run.result.take().unwrap_or_else(|| run.converter().value(value)))
            .map_err(|raise| Failure::Exception(String::new(), raise))
    }

    /// Gives the source of the parts of the library that the script names and that are not loaded yet.
    fn helpers(&mut self, job: &Job, script: Option<&Rewritten>) -> String {
        // A REPL takes hold of every builtin at once, before a snippet can rebind one.
        let mut source = if job.keeps_state { self.library.load_builtins() } else { String::new() };
        if let Some(script) = script {
            source += &self.library.load_for(&script.setup);
            source += &self.library.load_for(&script.code);
            source += &script.setup;
        }
        if self.facts.has_escaping_iterators() && self.defined.insert(prelude::GIVE_RESULT.into()) {
            let giving = prelude::giving_result();
            source += &self.library.load_for(&giving);
            source += &giving;
        }
        source
    }

    /// Gives the source of what the job still lacks.
    fn prelude(&mut self, job: &Job, awaits: bool, has_packed_inputs: bool) -> String {
        let mut prelude = String::new();
        // A REPL loads it all at once, before a snippet can rebind the builtins that it needs.
        let needs_unpack = job.keeps_state || has_packed_inputs || !job.functions.is_empty();
        if needs_unpack && self.defined.insert("_tw_unpack".into()) {
            prelude.push_str(prelude::UNPACK);
        }
        if needs_unpack && job.is_rehearsal {
            let unpacking = prelude::unpacking_stand_ins();
            prelude.push_str(&self.library.load_for(&unpacking));
            prelude.push_str(&unpacking);
        }
        let fixes = if job.is_format_1 { &format_1::FIXES[..] } else { &[] };
        for (name, source) in [("ToolError", prelude::TOOL_ERROR)].iter().chain(fixes) {
            if (job.keeps_state || job.source.contains(name)) && self.defined.insert(format!("fix {name}")) {
                prelude.push_str(source);
            }
        }
        // A REPL's functions must follow the style of whichever snippet calls them.
        if (awaits || job.keeps_state) && self.defined.insert("_tw_await".into()) {
            prelude.push_str(prelude::AWAITABLE);
        }
        if !job.functions.is_empty() && self.defined.insert("_tw_call".into()) {
            prelude.push_str(&prelude::calling());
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
        Failure::Exception(
            self.feeds.traceback(error),
            Raise::new(error.exc_type().into(), clip(&prelude::without_own_names(message), 8_000)),
        )
    }
}

fn new_repl(is_format_1: bool) -> MontyRepl {
    let mut options = CompileOptions::default();
    if !is_format_1 {
        // Monty would add the values to an assertion's message, where the script can read them.
        options.assert_message_annotations = AssertMessageAnnotations::Off;
    }
    MontyRepl::new("script", ResourceTracker::default(), options)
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
    is_format_1: bool,
    /// Whether the helper that turns iterators into lists is loaded.
    can_list_iterators: bool,
    calls: Deferred,
    /// Set if the script's result went through [`prelude::GIVE_RESULT`].
    result: Option<Result<Value, Raise>>,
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
        use MontyObject::{Bool, Dict, Ellipsis, Int, String as Text, Tuple};
        let mut args = std::mem::take(&mut suspended.args);
        let stale = || Raise::new("RuntimeError", "this call belongs to an earlier snippet; make it again");
        Ok(match (suspended.function_name.as_str(), &mut args[..]) {
            (
                name @ (prelude::CALL_NOW | prelude::DEFER),
                [Text(function), Tuple(args), Dict(kwargs), Bool(is_listed)],
            ) => {
                let mut json = self.converter();
                let call = to_call(&mut json, function, std::mem::take(args), std::mem::take(kwargs));
                if json.may_have_met_iterator && self.can_list_iterators && !*is_listed {
                    return Ok(Ellipsis.into());
                }
                let call = call?;
                if name == prelude::CALL_NOW {
                    return self.call_now(call);
                }
                self.calls.next_token += 1;
                self.calls.unawaited.insert(self.calls.next_token, call);
                Int(self.calls.next_token.into()).into()
            }
            (prelude::SET_RESULT, [value, Bool(is_listed)]) => {
                let mut json = self.converter();
                self.result = Some(json.value(std::mem::replace(value, MontyObject::None)));
                if json.may_have_met_iterator && !*is_listed { Ellipsis.into() } else { MontyObject::None.into() }
            }
            (prelude::START, [Int(token)]) => {
                let (token, call) = self.calls.unawaited.remove_entry(&(*token as u32)).ok_or_else(stale)?;
                self.calls.unsent.push((token, call));
                self.calls.futures.insert(token, suspended.call_id);
                ExtFunctionResult::Future(suspended.call_id)
            }
            (prelude::TAKE, [Int(token)]) => {
                pack_reply(self.calls.finished.remove(&(*token as u32)).ok_or_else(stale)?)?.into()
            }
            (name, _) => ExtFunctionResult::NotFound(name.to_owned()),
        })
    }

    fn converter(&self) -> ToJson {
        if self.is_format_1 { ToJson::for_format_1(self.limits) } else { ToJson::new(self.limits) }
    }

    fn call_now(&mut self, call: Call) -> Result<ExtFunctionResult, Refusal> {
        let reply = ask(self.link, &FromWorker::Call(call))?;
        Ok(pack_reply(reply)?.into())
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

fn to_call(
    json: &mut ToJson,
    name: &str,
    args: Vec<MontyObject>,
    kwargs: impl IntoIterator<Item = (MontyObject, MontyObject)>,
) -> Result<Call, Raise> {
    let args = args.into_iter().map(|argument| json.value(argument)).collect::<Result<_, _>>()?;
    Ok(Call { name: name.to_owned(), args, kwargs: json.members(kwargs, 0)? })
}

pub(super) fn ask(link: &mut Link, question: &FromWorker) -> Result<Reply, Refusal> {
    match link.ask(question) {
        Some(ToWorker::Reply(reply)) => Ok(reply),
        other => Err(Refusal::Abort(abort_reason(other))),
    }
}

fn abort_reason(answer: Option<ToWorker>) -> String {
    if let Some(ToWorker::Abort(reason)) = answer { reason } else { "the host has gone".into() }
}

fn exception(raise: Raise) -> MontyException {
    MontyException::new(raise.class.parse().unwrap_or(ExcType::RuntimeError), Some(raise.message))
}
