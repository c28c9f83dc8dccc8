//! Works out which calls take a record from the registry that resumes it to its tool.
//!
//! Usually that is the registry that was first called, and the record's own route says it all. It may also be one
//! further in or further out, and records of format 1 have no route. Filters are ignored here: the pipeline applies
//! them to the calls that come out.

use super::door::{Visited, door_of};
use super::queue::Queue;
use super::record::Record;
use crate::arguments::RawArguments;
use crate::context::Effect;
use crate::registry::{Entry, ToolRegistry};
use crate::text::{join_within, quote};
use crate::tool::{ErrorKind, ToolCall, ToolError};

/// The calls to make, the outermost first. Each but the last is to a door, which passes the next one on.
type CallChain = Vec<ToolCall>;

pub(super) fn calls_to<Ctx: Send + Sync + 'static>(
    registry: &ToolRegistry<Ctx>,
    queue: &Queue,
    record: &Record,
) -> Result<CallChain, ToolError> {
    let mut search = Search { record, visited: Visited::default() };
    let route = record.route();
    // A queue in memory comes with the request, and so serves every registry.
    let queue_is_outside = !queue.store.is_durable();
    let mut chains = search.chains(registry, route, queue_is_outside);
    if chains.len() > 1 {
        let names = join_within(chains.iter().flat_map(|chain| chain.first()).map(|call| quote(call.name())), 300);
        let message = format!(
            "The call {} could be meant for any of {names}, so it did not run. Resume it on the registry that queued it.",
            record.id()
        );
        return Err(ToolError::new(ErrorKind::UnknownTool, message).with_effect(Effect::NotStarted));
    }
    if let Some(chain) = chains.pop() {
        return Ok(chain);
    }
    let name = &route[route.len() - 1];
    if registry.snapshot().get(name).is_some() {
        let message =
            format!("The call {} was meant for another tool named {}, so it did not run.", record.id(), quote(name));
        return Err(ToolError::new(ErrorKind::UnknownTool, message).with_effect(Effect::NotStarted));
    }
    // The tool is gone, and the pipeline will say so.
    Ok(vec![record.to_call(name)])
}

struct Search<'a> {
    record: &'a Record,
    visited: Visited,
}

impl Search<'_> {
    /// `queue_is_outside` says that the calls of this registry's tools can wait in a queue further out.
    fn chains<Ctx: Send + Sync + 'static>(
        &mut self,
        registry: &ToolRegistry<Ctx>,
        route: &[String],
        queue_is_outside: bool,
    ) -> Vec<CallChain> {
        // This is the registry that the call first came to, or one that it was passed on to.
        let tools = registry.snapshot();
        for (position, name) in route.iter().enumerate() {
            if let Some(registered) = tools.get(name)
                && let Some(chain) = self.follow(registry, &registered.entry, &route[position + 1..], queue_is_outside)
            {
                return vec![chain];
            }
        }
        // This is the source that the tool was merged from, and the journal is its own.
        if registry.policy.queue.is_some() && tools.get(self.record.tool()).is_some() {
            return vec![vec![self.record.to_call(self.record.tool())]];
        }
        self.chains_from_further_out(registry, route, queue_is_outside)
    }

    /// The call first came to a registry that was merged into this one, or that is behind one of its doors.
    fn chains_from_further_out<Ctx: Send + Sync + 'static>(
        &mut self,
        registry: &ToolRegistry<Ctx>,
        route: &[String],
        queue_is_outside: bool,
    ) -> Vec<CallChain> {
        let Some((first_name, onward)) = route.split_first() else { return Vec::new() };
        let mut chains = Vec::new();
        for registered in registry.unfiltered_entries() {
            let entry = &registered.entry;
            let is_door = entry.spec.handler.door.is_some();
            let mut layers = entry.layers(&registry.policy);
            if layers.any(|layer| layer.spec.name() == first_name && (is_door || layer.policy.queue.is_some())) {
                chains.extend(self.follow(registry, entry, onward, queue_is_outside));
            } else if onward.is_empty() {
                let behind = self.chains_behind(registry, entry, route, queue_is_outside);
                chains.extend(behind.into_iter().filter_map(|chain| through_door(entry, chain)));
            }
        }
        chains
    }

    /// The chain that starts at `entry` and goes on by the names in `onward`.
    fn follow<Ctx: Send + Sync + 'static>(
        &mut self,
        registry: &ToolRegistry<Ctx>,
        entry: &Entry<Ctx>,
        onward: &[String],
        queue_is_outside: bool,
    ) -> Option<CallChain> {
        let Some(last_name) = onward.last() else {
            // A tool whose calls cannot wait anywhere only shares a name with the one that is meant.
            let can_wait = queue_is_outside || has_queue(registry, entry) || entry.spec.handler.door.is_some();
            return can_wait.then(|| vec![self.record.to_call(entry.spec.name())]);
        };
        let mut behind = self.chains_behind(registry, entry, onward, queue_is_outside);
        // The tool may be missing only for now: a hook on the door may wait for its server to start.
        let chain = if behind.len() == 1 { behind.remove(0) } else { vec![self.record.to_call(last_name)] };
        through_door(entry, chain)
    }

    fn chains_behind<Ctx: Send + Sync + 'static>(
        &mut self,
        registry: &ToolRegistry<Ctx>,
        entry: &Entry<Ctx>,
        route: &[String],
        queue_is_outside: bool,
    ) -> Vec<CallChain> {
        let Some(door) = door_of::<Ctx>(&entry.spec).filter(|door| self.visited.enter(*door)) else {
            return Vec::new();
        };
        let chains = self.chains(door.registry(), route, queue_is_outside || has_queue(registry, entry));
        self.visited.leave();
        chains
    }
}

fn has_queue<Ctx>(registry: &ToolRegistry<Ctx>, entry: &Entry<Ctx>) -> bool {
    entry.layers(&registry.policy).any(|layer| layer.policy.queue.is_some())
}

/// Puts a call to `entry` before a chain, if it is a door that passes calls on.
fn through_door<Ctx: 'static>(entry: &Entry<Ctx>, mut chain: CallChain) -> Option<CallChain> {
    let ToolCall { name, arguments: RawArguments::Value(arguments), .. } = chain.first()? else { return None };
    let arguments = door_of::<Ctx>(&entry.spec)?.arguments_for(name, arguments)?;
    chain.insert(0, ToolCall::from_value(entry.spec.name(), arguments));
    Some(chain)
}
