//! Puts a call that needs approval to the client's user.
//!
//! The older revisions let a server ask in the middle of a request. On 2026-07-28 it must answer with a question and
//! be called again, so the call is queued meanwhile: in the registry's journal, or else in memory. A gateway with a journal
//! queues a script's calls on the older revisions too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult, RequestStateCodec,
    SealOptions,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer};
use serde_json::{Value, json};

use super::export::Generation;
use super::question::{Choice, Offered, Question, plan_to_offer, read_answer};
use crate::approval::{
    ClientName, JournalError, Lifetime, Located, MemoryStore, Queue, Record, SentRequest, locate, resume,
};
use crate::context::{Effect, Scope, ToolContext};
use crate::mcp::gateway::{Always, Host};
use crate::registry::{Approval, Approver, Requester, ToolRegistry};
use crate::stored::digest::digest;
use crate::stored::record::State;
use crate::tool::{CheckedCall, ErrorKind, ToolCall, ToolError, ToolResult};

const QUESTION: &str = "approval";
const DECIDED_BY: &str = "the MCP client's user";
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(3600);

pub(super) struct Asking {
    memory: Arc<Queue>,
    /// Signs what was asked, so that a client can answer only that.
    codec: RequestStateCodec,
    host: Option<Arc<dyn Host>>,
    remembering: Remembering,
}

/// Whoever keeps the answer `always`, if that is offered at all.
#[derive(Clone)]
pub(super) struct Remembering(pub(super) Option<Arc<dyn Host>>);

/// A question about a queued call.
#[derive(Debug, PartialEq)]
struct Asked {
    id: String,
    /// The tool's identity, if `always` was offered. Its definition may change before the answer comes.
    always_for: Option<String>,
}

impl Remembering {
    fn always(&self, tool: &str, ask_reason: Option<&str>) -> Always {
        self.0.as_ref().map_or(Always::NotOffered, |host| host.always(tool, ask_reason))
    }

    /// Reads an answer, and keeps it if it is `always`.
    fn read(&self, answer: &Value, tool: &str, offers_plan: bool, always_for: Option<&str>) -> Choice {
        let choice = read_answer(answer, Offered { plan: offers_plan, always: always_for.is_some() });
        if let (Choice::Always, Some(host), Some(identity)) = (&choice, &self.0, always_for) {
            host.remember(tool, identity);
        }
        choice
    }
}

/// Stands for one request of one client.
pub(super) fn binding_of(name: &str, arguments: &Value, scope: &Scope) -> String {
    digest(json!([name, arguments, scope.principal(), scope.tenant(), ClientName::of(scope)]))
}

pub(super) enum Outcome {
    Result(ToolResult),
    Question(InputRequiredResult),
}

pub(super) struct Request<'a> {
    /// Without its arguments.
    pub(super) params: CallToolRequestParams,
    pub(super) arguments: Value,
    /// Present if the same request, sent again, is to resume this one.
    pub(super) sent: Option<&'a SentRequest<'a>>,
}

pub(super) fn can_ask(cx: &RequestContext<RoleServer>) -> bool {
    let elicitation = cx.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_form())
}

impl Asking {
    /// `None` if the system has no randomness for a key.
    pub(super) fn new(host: Option<Arc<dyn Host>>, remembering: Remembering) -> Option<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).ok()?;
        let mut memory = Queue::new(Arc::new(MemoryStore::default()));
        memory.timing.expiry = ANSWER_TIME;
        Some(Self { memory: Arc::new(memory), codec: RequestStateCodec::try_new(key).ok()?, host, remembering })
    }

    pub(super) async fn call<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        Request { params: request, arguments, sent }: Request<'_>,
        cx: &RequestContext<RoleServer>,
    ) -> Result<Outcome, ErrorData> {
        let binding = binding_of(&request.name, &arguments, &ctx.scope);
        let call = ToolCall::from_value(request.name, arguments);
        if Generation::of(cx) == Generation::Handshake {
            if let Some(sent) = sent.filter(|sent| sent.is_script) {
                return Ok(Outcome::Result(self.ask_at_each_pause(registry, ctx, call, sent, &cx.peer).await));
            }
            let approver =
                InPlace { client: cx.peer.clone(), host: self.host.clone(), remembering: self.remembering.clone() };
            let ctx = ctx.attach(Requester::<Ctx> { approver: Some(Arc::new(approver)), queue: None });
            return Ok(Outcome::Result(start(registry, &ctx, call, sent).await));
        }

        let ctx = ctx.attach(Requester::<Ctx> { approver: None, queue: Some(self.memory.clone()) });
        let result = match request.request_state {
            None => start(registry, &ctx, call, sent).await,
            Some(state) => {
                let asked = self.unseal(&state, &binding)?;
                let answer = request.input_responses.as_ref().and_then(|answers| answers.get(QUESTION));
                self.resume_with_answer(registry, &ctx, &asked, answer, sent).await
            }
        };

        // A script may have gone on to its next call that needs approval.
        if let Some((asked, form)) = self.question_of(registry, &ctx, &result).await {
            let questions = BTreeMap::from([(QUESTION.into(), InputRequest::Elicitation(ElicitRequest::new(form)))]);
            return Ok(Outcome::Question(InputRequiredResult::new(Some(questions), Some(self.seal(&asked, &binding)))));
        }
        Ok(Outcome::Result(result))
    }

    /// The request state that goes with a question. It opens only for the same `binding`: this call of this client.
    fn seal(&self, asked: &Asked, binding: &str) -> String {
        let options = SealOptions::new().associated_data(binding.as_bytes()).ttl(ANSWER_TIME);
        self.codec.seal_with(json!([asked.id, asked.always_for]).to_string().as_bytes(), &options)
    }

    fn unseal(&self, state: &str, binding: &str) -> Result<Asked, ErrorData> {
        let opened = self.codec.open_with(state, binding.as_bytes()).ok();
        match opened.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some((id, always_for)) => Ok(Asked { id, always_for }),
            None => Err(ErrorData::invalid_params("the request state has expired or is not this call's", None)),
        }
    }

    /// The call that a result waits on, with the form that asks about it.
    async fn question_of<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        result: &ToolResult,
    ) -> Option<(Asked, ElicitRequestParams)> {
        let id = result.pending_id().filter(|_| result.awaits_approval())?;
        let Ok(Located::Found(queue, record)) = locate(registry, ctx, id).await else { return None };
        let record = queue.with_plan(*record).await.ok().filter(|record| !record.body.takes_result)?;
        let always_for = match self.remembering.always(record.tool(), record.ask_reason()) {
            Always::Offered(identity) => Some(identity),
            Always::NotOffered | Always::Given => None,
        };
        let form = Question::about_record(&record, queue.store.is_durable()).into_form(always_for.is_some());
        Some((Asked { id: id.to_owned(), always_for }, form))
    }

    /// Asks in the middle of the request, but with the script paused in the journal. If the client then gives up or the
    /// gateway dies, the same request goes on from where it was, and not from its start.
    async fn ask_at_each_pause<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        call: ToolCall,
        sent: &SentRequest<'_>,
        client: &Peer<RoleServer>,
    ) -> ToolResult {
        let mut result = sent.call_or_resume(registry, ctx, call).await;
        while let Some((asked, form)) = self.question_of(registry, ctx, &result).await
            && let Ok(answer) = client.create_elicitation_with_timeout(form, Some(ANSWER_TIME)).await
        {
            result = self.resume_with_answer(registry, ctx, &asked, Some(&json!(answer)), Some(sent)).await;
            // The answer could not be recorded, and to ask again would not help.
            if result.pending_id() == Some(&asked.id) {
                break;
            }
        }
        result
    }

    async fn resume_with_answer<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        asked: &Asked,
        answer: Option<&Value>,
        sent: Option<&SentRequest<'_>>,
    ) -> ToolResult {
        let id = asked.id.as_str();
        match (locate(registry, ctx, id).await, answer) {
            (Ok(Located::Missing), _) => {
                let message = "The question has lapsed, so this answer ran nothing. A new call will ask again.";
                return ToolError::new(ErrorKind::Denied, message).with_effect(Effect::NotStarted).into();
            }
            // If the call was decided already, that decision stands.
            (Ok(Located::Found(queue, record)), Some(answer)) if record.state() == State::Pending => {
                if let Err(error) = self.record_answer(&queue, *record, asked, answer).await {
                    tracing::debug!(%error, id, "an answer was not recorded");
                }
            }
            _ => {}
        }
        let Some(sent) = sent else { return resume(registry, ctx, id, Lifetime::EndsWithCaller).await };
        let mut result = resume(registry, ctx, id, Lifetime::PausesWithCaller).await;
        sent.follow_up(&mut result).await;
        result
    }

    async fn record_answer(
        &self,
        queue: &Queue,
        record: Record,
        asked: &Asked,
        answer: &Value,
    ) -> Result<Record, JournalError> {
        let record = queue.with_plan(record).await?;
        let offers_plan = plan_to_offer(&record).is_some();
        match self.remembering.read(answer, record.tool(), offers_plan, asked.always_for.as_deref()) {
            Choice::Once | Choice::Always => queue.approve(record.id(), DECIDED_BY, None).await,
            Choice::Plan => queue.approve_plan(record.id(), DECIDED_BY).await,
            Choice::Refused(reason) => queue.deny(record.id(), DECIDED_BY, reason).await,
        }
    }
}

pub(super) async fn start<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    call: ToolCall,
    sent: Option<&SentRequest<'_>>,
) -> ToolResult {
    match sent {
        Some(sent) => Box::pin(sent.call_or_resume(registry, ctx, call)).await,
        None => registry.call(ctx, call).await,
    }
}

/// Asks in the middle of the request.
struct InPlace {
    client: Peer<RoleServer>,
    host: Option<Arc<dyn Host>>,
    remembering: Remembering,
}

#[async_trait]
impl<Ctx: Send + Sync + 'static> Approver<Ctx> for InPlace {
    async fn approve(&self, _: &ToolContext<Ctx>, call: &CheckedCall<'_>) -> Approval {
        let always_for = match self.remembering.always(call.name(), call.ask_reason()) {
            // A script's calls may have waited their turn while the user answered about the first.
            Always::Given => return Approval::Granted,
            Always::Offered(identity) => Some(identity),
            Always::NotOffered => None,
        };
        let form = Question::about_call(call).into_form(always_for.is_some());
        let Ok(answer) = self.client.create_elicitation_with_timeout(form, Some(ANSWER_TIME)).await else {
            return Approval::Deferred;
        };
        // A queued call meets the rules again when it is resumed. This one has met them only before the question.
        if let Some(reason) = self.host.as_ref().and_then(|host| host.late_refusal(call)) {
            return Approval::refused(reason);
        }
        match self.remembering.read(&json!(answer), call.name(), call.plan().is_some(), always_for.as_deref()) {
            Choice::Once | Choice::Always => Approval::Granted,
            Choice::Plan => Approval::PlanGranted,
            Choice::Refused(reason) => Approval::refused(reason),
        }
    }

    fn takes_plans(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_opens_only_for_its_own_call_and_server() {
        let asking = Asking::new(None, Remembering(None)).unwrap();
        let asked = Asked { id: "7".into(), always_for: None };
        let state = asking.seal(&asked, "this call");
        assert_eq!(asking.unseal(&state, "this call").unwrap(), asked);
        assert!(asking.unseal(&state, "another call").is_err());
        assert!(Asking::new(None, Remembering(None)).unwrap().unseal(&state, "this call").is_err());
    }
}
