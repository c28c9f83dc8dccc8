//! Asks the client's user in the middle of a request that cannot be queued, such as one that a server is working on.
//!
//! On 2026-07-28 a question ends the request. So the work is parked, still running, until the client sends the request
//! again with the answer.

use std::cell::LazyCell;
use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rmcp::model::{
    ClientResult, ElicitRequest, ElicitResult, InputRequest, InputRequiredResult, InputResponses, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, Peer, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::asking::{ANSWER_TIME, binding_of, can_ask};
use super::export::Generation;
use crate::approval::random_id;
use crate::context::ToolContext;
use crate::mcp::user::{Inquiry, User};
use crate::sync::lock;

const QUESTION: &str = "question";
/// Tells these states from those of approvals.
const STATE_PREFIX: &str = "parked:";
/// A further question ends the request that has waited longest.
const MAX_PARKED: usize = 64;
const WITHDRAWING_TIME: Duration = Duration::from_secs(5);

type Work<Reply> = Pin<Box<dyn Future<Output = Result<Reply, ErrorData>> + Send>>;

/// A request, as far as its questions go.
pub(super) struct Round {
    /// The tool, prompt or resource.
    pub(super) name: String,
    pub(super) arguments: Value,
    pub(super) state: Option<String>,
    pub(super) answers: Option<InputResponses>,
    /// An equal request that is parked is this one, sent again. In a journal it would wait for that one anyway.
    pub(super) may_be_resent: bool,
}

struct Running<Reply> {
    /// It is first so that it is dropped first. Work whose question was dropped would go on without an answer.
    work: Work<Reply>,
    /// Whether a task of its own keeps it running between requests.
    is_spawned: bool,
    inquiries: mpsc::Receiver<Inquiry>,
}

struct Parked<Reply> {
    running: Running<Reply>,
    inquiry: Inquiry,
    /// It is random, so that a client can answer only what it was asked.
    state: String,
    binding: String,
}

impl<Reply> Parked<Reply> {
    fn question(&self) -> InputRequiredResult {
        let question = InputRequest::Elicitation(ElicitRequest::new(self.inquiry.form.clone()));
        InputRequiredResult::new(Some(BTreeMap::from([(QUESTION.into(), question)])), Some(self.state.clone()))
    }
}

pub(super) struct Inquiries<Reply> {
    /// The oldest first.
    parked: Mutex<VecDeque<Parked<Reply>>>,
}

impl<Reply: From<InputRequiredResult> + Send + 'static> Inquiries<Reply> {
    pub(super) fn new() -> Self {
        Self { parked: Mutex::default() }
    }

    /// Does the work that `start` gives, and puts its questions to the user. A request that brings an answer goes on
    /// with its parked work instead.
    pub(super) async fn attend<Ctx: Send + Sync + 'static>(
        &self,
        round: Round,
        ctx: ToolContext<Ctx>,
        cx: &RequestContext<RoleServer>,
        start: impl FnOnce(ToolContext<Ctx>) -> Work<Reply>,
    ) -> Result<Reply, ErrorData> {
        let binding = || binding_of(&round.name, &round.arguments, &ctx.scope);
        let mut running = match round.state.as_deref().filter(|state| state.starts_with(STATE_PREFIX)) {
            Some(state) => {
                let Parked { running, inquiry, .. } = self.take(state, &binding())?;
                let answer = round.answers.as_ref().and_then(|answers| answers.get(QUESTION));
                let Some(answer) = answer.and_then(|answer| ElicitResult::deserialize(answer).ok()) else {
                    return self.park(running, inquiry, binding());
                };
                let _ = inquiry.answer.send(answer);
                running
            }
            None if can_ask(cx) => {
                if let Some(twin) = round.may_be_resent.then(|| self.question_of_twin(binding)).flatten() {
                    return Ok(twin.into());
                }
                let (user, inquiries) = User::new();
                Running { work: start(ctx.attach(user)), is_spawned: false, inquiries }
            }
            None => return start(ctx).await,
        };

        loop {
            let inquiry = tokio::select! {
                biased;
                reply = &mut running.work => return reply,
                Some(inquiry) = running.inquiries.recv() => inquiry,
            };
            if Generation::of(cx) == Generation::Stateless {
                return self.park(running, inquiry, binding());
            }
            tokio::select! {
                reply = &mut running.work => return reply,
                () = ask_in_place(inquiry, &cx.peer) => {}
            }
        }
    }

    fn parked(&self) -> MutexGuard<'_, VecDeque<Parked<Reply>>> {
        lock(&self.parked)
    }

    fn park(&self, mut running: Running<Reply>, inquiry: Inquiry, binding: String) -> Result<Reply, ErrorData> {
        let id = random_id().map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let state = format!("{STATE_PREFIX}{id}");
        if !running.is_spawned {
            running = Running { work: spawned(running.work), is_spawned: true, ..running };
        }
        let new = Parked { running, inquiry, state, binding };
        let question = new.question();

        let mut parked = self.parked();
        if parked.len() == MAX_PARKED {
            parked.pop_front();
        }
        parked.push_back(new);
        Ok(question.into())
    }

    fn question_of_twin(&self, binding: impl FnOnce() -> String) -> Option<InputRequiredResult> {
        let binding = LazyCell::new(binding);
        self.parked()
            .iter()
            .find(|parked| !parked.inquiry.answer.is_closed() && parked.binding == *binding)
            .map(Parked::question)
    }

    fn take(&self, state: &str, binding: &str) -> Result<Parked<Reply>, ErrorData> {
        let mut parked = self.parked();
        let position = parked.iter().position(|parked| parked.state == state && parked.binding == binding);
        position.and_then(|position| parked.remove(position)).ok_or_else(lapsed)
    }
}

/// The same work, which goes on while nobody awaits it. It ends when this is dropped, or the time for answers is up.
fn spawned<Reply: Send + 'static>(work: Work<Reply>) -> Work<Reply> {
    let task = AbortOnDropHandle::new(tokio::spawn(timeout(ANSWER_TIME, work)));
    Box::pin(async move {
        let finished = task.await.map_err(|_| ErrorData::internal_error("the request panicked", None))?;
        finished.map_err(|_| lapsed())?
    })
}

fn lapsed() -> ErrorData {
    let message = "the question has lapsed, was answered already or is not this request's; \
        what the request had done before it asked stays done";
    ErrorData::invalid_params(message, None)
}

/// The form stays open for as long as its asker waits, even if the request that carried it ends first. It is withdrawn
/// if the asker leaves.
async fn ask_in_place(Inquiry { form, mut answer }: Inquiry, client: &Peer<RoleServer>) {
    let request = ServerRequest::ElicitRequest(ElicitRequest::new(form));
    let Ok(mut open) = client.send_cancellable_request(request, PeerRequestOptions::no_options()).await else { return };
    let wait = async move {
        let reply = tokio::select! {
            reply = timeout(ANSWER_TIME, &mut open.rx) => reply.ok(),
            () = answer.closed() => None,
        };
        match reply {
            Some(Ok(Ok(ClientResult::ElicitResult(given)))) => drop(answer.send(given)),
            Some(_) => {}
            None => drop(timeout(WITHDRAWING_TIME, open.cancel(None)).await),
        }
    };
    let _ = tokio::spawn(wait).await;
}
