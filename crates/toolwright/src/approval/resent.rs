//! A gateway's request that is sent again while its call or script waits in the journal.
//!
//! A model has no `resume`. So the record of a request that must wait is marked with the request's key, and the same
//! request then resumes that record. The mark is taken off once the result has been collected.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::door::door_of;
use super::error::JournalError;
use super::queue::{Owner, Queue};
use super::record::{Record, millis, now};
use super::resume::{Lifetime, resume};
use super::sender::Sender;
use super::wording::DO_NOT_REPEAT;
use crate::context::ToolContext;
use crate::registry::ToolRegistry;
use crate::stored::digest::request_key;
use crate::stored::record::State;
use crate::sync::lock;
use crate::tool::{ToolCall, ToolResult};

/// After this long, an equal request is more likely to be a new wish than the old one.
const COLLECTED_WITHIN: Duration = Duration::from_secs(3600);
const ADVICE: &str =
    "Within an hour of its approval, send this same request again: it then goes on, and repeats nothing.";

/// Attached to a request's context, so that a script's record is marked from the moment that it is stored.
pub(crate) struct RequestKey(pub(crate) String);

/// Makes equal scripts with effects run one after another. The second must not begin before it is known whether
/// the first will wait.
#[derive(Default)]
pub(crate) struct StartingScripts(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl StartingScripts {
    async fn wait_for_turn(&self, key: &str) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = lock(&self.0);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(key).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(key.to_owned(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }
}

pub(crate) struct SentRequest<'a> {
    queue: Queue,
    key: String,
    pub(crate) is_script: bool,
    /// Present for a script that may have effects to repeat.
    starting: Option<&'a StartingScripts>,
}

impl<'a> SentRequest<'a> {
    /// `None` if the registry has no journal.
    pub(crate) fn new<Ctx: Send + Sync + 'static>(
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        tool: &str,
        arguments: &Value,
        starting: &'a StartingScripts,
    ) -> Option<Self> {
        let queue = Queue::of(registry.policy.queue.as_ref()?)?.clone();
        let tools = registry.snapshot();
        let door = tools.get(tool).and_then(|tool| door_of::<Ctx>(tool.spec()));
        let script_may_write = door.and_then(|door| door.script_may_write(ctx, arguments));
        let is_script = script_may_write.is_some();
        let arguments = if is_script { &without_blanks(arguments) } else { arguments };
        let starting = (script_may_write == Some(true)).then_some(starting);
        let Sender { caller, client } = Sender::of(&ctx.scope);
        Some(Self { queue, key: request_key(tool, arguments, &caller, client.as_deref()), is_script, starting })
    }

    /// Resumes the same request from before, or else makes the call.
    pub(crate) async fn call_or_resume<Ctx: Send + Sync + 'static>(
        &self,
        registry: &ToolRegistry<Ctx>,
        ctx: &ToolContext<Ctx>,
        call: ToolCall,
    ) -> ToolResult {
        let turn = match self.starting {
            Some(starting) => Some(starting.wait_for_turn(&self.key).await),
            None => None,
        };
        let mut result = match self.earlier().await {
            Ok(Some(id)) => {
                drop(turn);
                resume(registry, ctx, &id, Lifetime::PausesWithCaller).await
            }
            Ok(None) if self.is_script => {
                let mut result = registry.call(&ctx.attach(RequestKey(self.key.clone())), call).await;
                self.follow_up(&mut result).await;
                return result;
            }
            // A script might repeat what it did before its pause. A single call that has waited will find the journal down.
            Err(error) if self.is_script => return error.for_model().into(),
            Ok(None) | Err(_) => match registry.call(ctx, call).await {
                waiting if waiting.awaits_approval() => waiting,
                over => return over,
            },
        };
        self.follow_up(&mut result).await;
        result
    }

    /// Moves the mark to the record that the request now waits on, or takes it off one that is over.
    pub(crate) async fn follow_up(&self, result: &mut ToolResult) {
        let waiting_id = result.pending_id().filter(|_| result.awaits_approval());
        match self.move_mark(waiting_id).await {
            Ok(true) => {
                if let Some(error) = result.error_mut() {
                    *error = error.reworded(error.message().replacen(DO_NOT_REPEAT, ADVICE, 1));
                }
            }
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "a request could not be noted in the journal"),
        }
    }

    /// Says whether the request waits.
    async fn move_mark(&self, waiting_id: Option<&str>) -> Result<bool, JournalError> {
        let marked = self.marked().await?;
        let waiting = self.queue.get(waiting_id.unwrap_or_default()).await?;
        let root_id = waiting.as_ref().map(Record::root_id);
        if let Some(root_id) = root_id {
            self.set_mark(root_id, Some(&self.key)).await?;
        }
        if let Some(marked) = marked.filter(|marked| Some(marked.id()) != root_id)
            && matches!(marked.state, State::Done | State::Denied | State::Expired)
        {
            self.set_mark(marked.id(), None).await?;
        }
        Ok(root_id.is_some())
    }

    /// The id of the record that the same request left, unless its time has passed.
    async fn earlier(&self) -> Result<Option<String>, JournalError> {
        let Some(root) = self.marked().await? else { return Ok(None) };
        let waited_on = match (root.state, &root.body.waiting_on) {
            (State::Paused, Some(id)) => self.queue.get(id).await?,
            _ => None,
        };
        let decisive = waited_on.as_ref().unwrap_or(&root);
        let is_current = match decisive.state {
            State::Pending | State::Running | State::OutcomeUnknown => true,
            State::Expired => false,
            _ => now().saturating_sub(decisive.answered_at()) <= millis(COLLECTED_WITHIN),
        };
        if is_current {
            return Ok(Some(root.id));
        }
        self.stop_sharing(decisive.id()).await?;
        self.set_mark(root.id(), None).await?;
        Ok(None)
    }

    async fn marked(&self) -> Result<Option<Record>, JournalError> {
        match self.queue.store.get_requested(&self.key).await? {
            Some(stored) => self.queue.get(stored.id()).await,
            None => Ok(None),
        }
    }

    async fn set_mark(&self, id: &str, key: Option<&str>) -> Result<(), JournalError> {
        let mark = |record: &mut Record| {
            let is_changed = record.body.request_key.as_deref() != key;
            record.body.request_key = key.map(String::from);
            is_changed.then_some(record.state)
        };
        self.queue.update(id, mark).await.map(drop)
    }

    /// Lets an equal call be queued anew. The old approval stands, for whoever resumes it by its id.
    async fn stop_sharing(&self, id: &str) -> Result<(), JournalError> {
        let make_private = |record: &mut Record| {
            let is_shared = record.state == State::Approved && record.open_key.is_some();
            is_shared.then(|| {
                self.queue.set_open_key(record, &Owner { within: id, ..Owner::default() });
                State::Approved
            })
        };
        self.queue.update(id, make_private).await.map(drop)
    }
}

/// A model that sends a script again may well add a line break, or an optional argument that is empty.
fn without_blanks(arguments: &Value) -> Value {
    let members = arguments.as_object().into_iter().flatten();
    let trimmed =
        members.map(|(name, value)| (name, value.as_str().map_or_else(|| value.clone(), |text| text.trim().into())));
    trimmed.filter(|(_, value)| !value.is_null() && value != "").collect()
}
