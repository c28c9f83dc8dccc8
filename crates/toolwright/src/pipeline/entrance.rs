//! What a tool that leads to other tools, such as `call_tool`, is told of its own call.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::context::ToolContext;
use crate::registry::{Claim, Entry, Recorder, Requester, Route, ToolRegistry};
use crate::sync::lock;
use crate::tool::ToolSpec;

/// Attached to the context of such a tool. It hands this to the call that it passes on, and the two count as one.
pub(crate) struct Entrance {
    /// The tool's spec in the registry that was called.
    pub(crate) spec: ToolSpec,
    pub(crate) route: Route,
    /// The queue of the registries passed so far, if one of them has one.
    pub(super) queue: Option<Arc<dyn Recorder>>,
    /// The claims of the call behind. They are recorded out here, once the hooks out here have reviewed the result.
    claims: Mutex<Vec<Box<dyn Claim>>>,
}

impl Entrance {
    pub(super) fn new(spec: ToolSpec, route: Route, queue: Option<Arc<dyn Recorder>>) -> Self {
        Self { spec, route, queue, claims: Mutex::default() }
    }

    /// The entrance of the call that `ctx` was made for.
    pub(crate) fn of<Ctx>(ctx: &ToolContext<Ctx>) -> Option<&Self> {
        ctx.scope.own()
    }

    /// Has a claim that the handler took recorded with the call's reviewed result.
    pub(crate) fn add_claim(&self, claim: Box<dyn Claim>) {
        self.claims().push(claim);
    }

    pub(super) fn claims(&self) -> MutexGuard<'_, Vec<Box<dyn Claim>>> {
        lock(&self.claims)
    }
}

/// The queue for a call that has to wait. This is the only place that decides it.
///
/// The outermost registry's wins, because only there can the call be resumed under every rule that binds it. The
/// requester's is a last resort. Without an `entry`, it is the queue for a script over the registry's tools.
pub(crate) fn choose_queue<'a, Ctx: Send + Sync + 'static>(
    registry: &'a ToolRegistry<Ctx>,
    entry: Option<&'a Entry<Ctx>>,
    entrance: Option<&'a Entrance>,
    ctx: &'a ToolContext<Ctx>,
) -> Option<&'a Arc<dyn Recorder>> {
    let requesters = || ctx.scope.inherited::<Requester<Ctx>>()?.queue.as_ref();
    outermost_queue(registry, entry, entrance).or_else(requesters)
}

pub(super) fn outermost_queue<'a, Ctx>(
    registry: &'a ToolRegistry<Ctx>,
    entry: Option<&'a Entry<Ctx>>,
    entrance: Option<&'a Entrance>,
) -> Option<&'a Arc<dyn Recorder>> {
    if let Some(queue) = entrance.and_then(|entrance| entrance.queue.as_ref()) {
        return Some(queue);
    }
    match entry {
        Some(entry) => entry.layers(&registry.policy).rev().find_map(|layer| layer.policy.queue.as_ref()),
        None => registry.policy.queue.as_ref(),
    }
}
