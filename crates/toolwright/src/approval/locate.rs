//! Finds a record among all the queues in which a registry's calls can wait.

use std::sync::Arc;

use super::door::{Visited, door_of};
use super::error::JournalError;
use super::queue::Queue;
use super::record::Record;
use crate::context::ToolContext;
use crate::registry::{Recorder, Requester, ToolRegistry};

pub(crate) enum Located {
    Found(Queue, Box<Record>),
    /// No queue has it, or it is another caller's.
    Missing,
    NoQueue,
}

pub(crate) async fn locate<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    ctx: &ToolContext<Ctx>,
    id: &str,
) -> Result<Located, JournalError> {
    let mut queues = Queues::default();
    queues.add(registry.policy.queue.as_ref());
    queues.add(ctx.scope.inherited::<Requester<Ctx>>().and_then(|requester| requester.queue.as_ref()));
    let mut found = look_in(&queues.0, id).await?;

    // Going through every tool costs more, so it is done only when the usual places fail.
    if found.is_none() {
        let searched = queues.0.len();
        queues.add_inner(registry, &mut Visited::default());
        found = look_in(&queues.0[searched..], id).await?;
    }
    Ok(match found {
        Some((queue, record)) if record.caller() == ctx.scope.caller() => Located::Found(queue, Box::new(record)),
        None if queues.0.is_empty() => Located::NoQueue,
        _ => Located::Missing,
    })
}

async fn look_in(queues: &[Queue], id: &str) -> Result<Option<(Queue, Record)>, JournalError> {
    for queue in queues {
        if let Some(record) = queue.get(id).await? {
            return Ok(Some((queue.clone(), record)));
        }
    }
    Ok(None)
}

/// Queues that reach distinct records.
#[derive(Default)]
struct Queues(Vec<Queue>);

impl Queues {
    fn add(&mut self, recorder: Option<&Arc<dyn Recorder>>) {
        if let Some(queue) = recorder.and_then(Queue::of)
            && !self.0.iter().any(|known| Arc::ptr_eq(&known.store, &queue.store) && known.tenancy == queue.tenancy)
        {
            self.0.push(queue.clone());
        }
    }

    /// Adds those of the registries that were merged into this one, and of those behind its doors.
    fn add_inner<Ctx: Send + Sync + 'static>(&mut self, registry: &ToolRegistry<Ctx>, visited: &mut Visited) {
        self.add(registry.policy.queue.as_ref());
        for registered in registry.unfiltered_entries() {
            for layer in registered.entry.layers(&registry.policy) {
                self.add(layer.policy.queue.as_ref());
            }
            if let Some(door) = door_of::<Ctx>(registered.spec())
                && visited.enter(door)
            {
                self.add_inner(door.registry(), visited);
            }
        }
    }
}
