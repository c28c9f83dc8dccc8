//! Tools that lead to the tools of another registry, and through which its calls are therefore resumed.

use std::sync::Arc;

use serde_json::Value;

use crate::context::ToolContext;
use crate::registry::ToolRegistry;
use crate::tool::ToolSpec;

pub(crate) trait Door<Ctx>: Send + Sync + 'static {
    /// The registry whose tools it calls.
    fn registry(&self) -> &ToolRegistry<Ctx>;

    /// The arguments with which the tool calls `name` with `arguments`, if it is one that passes single calls on.
    /// Such a tool's handler must do so with [`relay`](super::relay).
    fn arguments_for(&self, _name: &str, _arguments: &Value) -> Option<Value> {
        None
    }

    /// If the tool runs scripts, whether the one in these arguments may call a tool with effects.
    fn script_may_write(&self, _ctx: &ToolContext<Ctx>, _arguments: &Value) -> Option<bool> {
        None
    }
}

/// Marks a spec as a door's. It stays one through merging and renaming.
pub(crate) fn with_door<Ctx: 'static>(mut spec: ToolSpec, door: impl Door<Ctx>) -> ToolSpec {
    let door: Box<dyn Door<Ctx>> = Box::new(door);
    spec.handler.door = Some(Arc::new(door));
    spec
}

pub(super) fn door_of<Ctx: 'static>(spec: &ToolSpec) -> Option<&dyn Door<Ctx>> {
    let door = spec.handler.door.as_ref()?.downcast_ref::<Box<dyn Door<Ctx>>>()?;
    Some(&**door)
}

/// The doors that a search has been through. A front can be merged into the registry behind it, so there are cycles.
#[derive(Default)]
pub(super) struct Visited(Vec<usize>);

impl Visited {
    /// Says whether the door is new to the search.
    pub(super) fn enter<Ctx>(&mut self, door: &dyn Door<Ctx>) -> bool {
        let address = std::ptr::from_ref(door).addr();
        let is_new = !self.0.contains(&address);
        if is_new {
            self.0.push(address);
        }
        is_new
    }

    /// Lets the search come to the latest door again by another way.
    pub(super) fn leave(&mut self) {
        self.0.pop();
    }
}
