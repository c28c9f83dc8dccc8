//! The requests of a rehearsal: reads are made, and calls with effects are noted and give stand-ins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::changed_paths::{ChangedPaths, Reading};
use super::describe::Described;
use super::performer::{Performer, Risk};
use super::reply::raised;
use super::request::Request;
use crate::context::Unattended;
use crate::pipeline::Origin;
use crate::python::protocol::{Call, FileOperation, Raise, STAND_IN, STAND_IN_TEXT, SystemCall};
use crate::registry::{Candidate, Permit, Recorder, Verdict};
use crate::replay::Halt;
use crate::stored::digest::{request_hash, schema_hash};
use crate::sync::lock;
use crate::text::{clip, clip_name, printable};
use crate::tool::{ErrorKind, PlannedCall, Prediction, ToolError, ToolResult};

/// Of all the noted calls' arguments. A plan is stored whole, and a person must be able to read it.
const MAX_PLAN_BYTES: usize = 4 << 20;

pub(super) struct Rehearsal {
    /// The step that waits for approval, if only the rest of a script is rehearsed. The plan is of what follows it.
    after: Option<usize>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// By the number of their step.
    calls: BTreeMap<usize, PlannedCall>,
    bytes: usize,
    unlisted: BTreeSet<String>,
    paths: ChangedPaths,
    /// The earliest step at which the rehearsal was ended, and why.
    early_end: Option<(usize, String)>,
    /// The script has come to the step that waits or, if none does, to a call with effects.
    has_begun: bool,
    has_just_noted: bool,
}

impl Rehearsal {
    pub(super) fn new(after: Option<usize>) -> Self {
        Self { after, notes: Mutex::default() }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    /// Whether the latest request was noted, and not made.
    pub(super) fn has_just_noted(&self) -> bool {
        self.notes().has_just_noted
    }

    /// What was found, given how the script ended. `None` if it failed before there was anything to find.
    pub(super) fn conclude(&self, failure: Option<&ToolError>) -> Option<Prediction> {
        let Notes { mut calls, unlisted, early_end, has_begun, .. } = std::mem::take(&mut *self.notes());
        let is_whole_script = self.after.is_none() && (failure.is_none() || early_end.is_some());
        if !has_begun && !is_whole_script {
            return None;
        }
        let early_end = match early_end {
            Some((number, reason)) => {
                // Calls that were gathered after that one would come after a call that the plan lacks.
                calls.split_off(&number);
                Some(reason)
            }
            None => failure.map(reason_of),
        };
        Some(Prediction { calls: calls.into_values().collect(), unlisted, early_end })
    }

    fn end_at(&self, number: usize, reason: String) -> Halt {
        let halt = Halt::Stop(ToolError::failed(format!("The rehearsal ended, because {reason}.")));
        let early_end = &mut self.notes().early_end;
        if early_end.as_ref().is_none_or(|(earliest, _)| number < *earliest) {
            *early_end = Some((number, reason));
        }
        halt
    }

    fn note(&self, number: usize, request: &Request, described: Described, risk: Risk) -> Result<(), Halt> {
        let mut notes = self.notes();
        notes.has_just_noted = true;
        if let Request::System(SystemCall::File(path, operation)) = request {
            notes.paths.change(path, operation);
        }
        if let Some(waiting) = self.after.filter(|waiting| number <= *waiting) {
            notes.has_begun |= number == waiting;
            return Ok(());
        }
        notes.has_begun |= self.after.is_none();
        notes.bytes += request.size();
        if notes.bytes > MAX_PLAN_BYTES {
            drop(notes);
            return Err(self.end_at(number, format!("a plan holds at most {} MiB", MAX_PLAN_BYTES >> 20)));
        }
        let Described { call, inspected } = described;
        let planned = PlannedCall {
            tool: call.tool,
            arguments: call.arguments,
            bound: call.bound,
            schema_hash: inspected.map(|inspected| schema_hash(inspected.spec.input_schema())).unwrap_or_default(),
            request: if matches!(request, Request::Call(_)) {
                request_hash(&request.to_stored())
            } else {
                String::new()
            },
            may_be_a_repeat: risk == Risk::MayBeARepeat,
        };
        notes.calls.insert(number, planned);
        Ok(())
    }
}

impl<Ctx: Send + Sync + 'static> Performer<'_, Ctx> {
    pub(super) async fn rehearse_request(
        &self,
        rehearsal: &Rehearsal,
        number: usize,
        request: Request,
        risk: Risk,
    ) -> Result<ToolResult, Halt> {
        if passes_a_stand_in(&request) {
            return Err(rehearsal.end_at(number, "the script passes on the result of a call that was not made".into()));
        }
        if self.has_effects(&request) {
            return self.note(rehearsal, number, &request, risk).await;
        }
        match request {
            Request::Call(call) => self.read_tool(rehearsal, number, call).await,
            Request::System(SystemCall::File(path, operation)) => {
                self.read_file(rehearsal, number, path, operation).await
            }
            Request::System(call) => self.system(number, call).await,
        }
    }

    async fn note(
        &self,
        rehearsal: &Rehearsal,
        number: usize,
        request: &Request,
        risk: Risk,
    ) -> Result<ToolResult, Halt> {
        let described = match self.describe_unless_refused(request).await {
            Ok(described) => described,
            Err(refusal) => {
                rehearsal.notes().unlisted.insert(request_hash(&request.to_stored()));
                return Ok(refusal);
            }
        };
        rehearsal.note(number, request, described, risk)?;
        Ok(match request {
            Request::Call(_) => raised(Raise::new(STAND_IN, "")),
            Request::System(_) => json_result(&Value::Null),
        })
    }

    async fn describe_unless_refused(&self, request: &Request) -> Result<Described, ToolResult> {
        let described = self.describe(request)?;
        if let Some(inspected) = &described.inspected
            && let Some(denial) = self.sandbox.registry.foreseen_denial(&self.ctx, inspected).await
        {
            return Err(denial);
        }
        Ok(described)
    }

    async fn read_tool(&self, rehearsal: &Rehearsal, number: usize, call: Call) -> Result<ToolResult, Halt> {
        rehearsal.notes().has_just_noted = false;
        if let Some(result) = self.stored_result(&call) {
            return Ok(result);
        }
        let (tool, call) = match self.bind(call) {
            Ok(bound) => bound,
            Err(result) => return Ok(result),
        };
        let only_reads = OnlyReads::default();
        let origin = Origin { recorder: Some(&only_reads), ..Origin::default() };
        let ctx = self.readers.attach(Unattended::default());
        let result = self.sandbox.registry.call_from(origin, &ctx, call.into()).await;
        let had_question = ctx.scope.inherited().is_some_and(Unattended::had_question);
        if only_reads.has_refused.load(Ordering::Acquire) || result.awaits_approval() || had_question {
            let reason =
                format!("the script reads with `{}`, which must wait for an answer", clip_name(tool.spec.name()));
            return Err(rehearsal.end_at(number, reason));
        }
        Ok(result)
    }

    async fn read_file(
        &self,
        rehearsal: &Rehearsal,
        number: usize,
        path: String,
        operation: FileOperation,
    ) -> Result<ToolResult, Halt> {
        let reading = rehearsal.notes().paths.read(&path, &operation);
        match reading {
            Reading::Unchanged => self.system(number, SystemCall::File(path, operation)).await,
            Reading::Status(status) => Ok(json_result(&json!(status))),
            Reading::Unknown => {
                Err(rehearsal.end_at(number, "the script reads a file or a folder that it would have changed".into()))
            }
        }
    }
}

/// The recorder of a rehearsal's reads. It lets nobody be asked, and nothing wait or have effects.
#[derive(Default)]
struct OnlyReads {
    has_refused: AtomicBool,
}

impl OnlyReads {
    fn refusal(&self) -> ToolError {
        self.has_refused.store(true, Ordering::Release);
        ToolError::new(ErrorKind::Skipped, "The call did not run, because this is a rehearsal.")
    }
}

#[async_trait]
impl Recorder for OnlyReads {
    /// Only a call that is about to be put to an approver is vetted.
    async fn vet(&self, _call: &Candidate<'_>) -> Result<(), ToolError> {
        Err(self.refusal())
    }

    async fn claim(&self, call: &Candidate<'_>, verdict: &Verdict) -> Result<Permit, ToolError> {
        // The tool may have been replaced by one with effects since the script began.
        if verdict.must_wait(call.spec) || call.spec.has_effects() {
            Err(self.refusal())
        } else {
            Ok(Permit::default())
        }
    }
}

fn json_result(value: &Value) -> ToolResult {
    ToolResult::json(value).unwrap_or_default()
}

fn passes_a_stand_in(request: &Request) -> bool {
    match request {
        Request::Call(call) => call.args.iter().chain(call.kwargs.values()).any(has_a_stand_in),
        Request::System(SystemCall::File(path, FileOperation::Rename(target))) => {
            mentions_a_stand_in(path) || mentions_a_stand_in(target)
        }
        Request::System(SystemCall::File(path, _)) => mentions_a_stand_in(path),
        Request::System(_) => false,
    }
}

fn has_a_stand_in(value: &Value) -> bool {
    match value {
        Value::String(text) => mentions_a_stand_in(text),
        Value::Array(items) => items.iter().any(has_a_stand_in),
        Value::Object(members) => {
            members.iter().any(|(key, member)| mentions_a_stand_in(key) || has_a_stand_in(member))
        }
        _ => false,
    }
}

/// A script may have escaped the brackets, changed the letter case or kept only the start.
fn mentions_a_stand_in(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.contains(STAND_IN_TEXT.trim_matches(['<', '>'])) || text.contains(&STAND_IN_TEXT[..6])
}

/// Why a script that has failed leaves its plan incomplete. Whatever the script wrote stays inside a string.
fn reason_of(failure: &ToolError) -> String {
    let is_frame = |line: &&str| line.starts_with("  ") || line.starts_with("Traceback");
    let cause = failure.message().lines().find(|line| !is_frame(line)).unwrap_or_default();
    // Both engines name the class in each error that comes of using one.
    if cause.contains(STAND_IN) {
        return "the script needs the result of a call that was not made".to_owned();
    }
    format!("the rehearsal ended with {}", printable(&json!(clip(cause, 300)).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_is_known_however_it_was_wrapped() {
        for value in [json!("id <rehearsed_result>"), json!("ref <rehears"), json!([{ "%3CREHEARSED_RESULT%3E": 1 }])] {
            assert!(has_a_stand_in(&value), "{value}");
        }
        assert!(!has_a_stand_in(&json!({ "rehearsed": ["result", 1] })));
    }

    #[test]
    fn the_reason_is_the_exception_without_its_frames() {
        let traceback = "Traceback (most recent call last):\n  File \"<script>\", line 2\nKeyError: 'id'\nHint: none";
        assert_eq!(reason_of(&ToolError::failed(traceback)), r#"the rehearsal ended with "KeyError: 'id'""#);
    }
}
