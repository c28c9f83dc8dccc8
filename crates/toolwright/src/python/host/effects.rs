//! The calls with effects that a script has made, in case it fails and a corrected one continues it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::request::Request;
use crate::approval::StoredScript;
use crate::context::Effect;
use crate::python::functions::catalog::Catalog;
use crate::replay::Inherited;
use crate::tool::ToolResult;

/// Of the arguments and results together. A script that makes more cannot be continued.
pub(super) const MAX_BYTES: usize = 32 << 20;

#[derive(Clone, Default)]
pub(super) struct Effects {
    /// The script's tools. It is present only for a call of `run_python`: no other run can be continued, and so none
    /// pays for the copies.
    pub(super) catalog: Option<Arc<Catalog>>,
    pub(super) inherited: Inherited,
    /// By the number of their step.
    pub(super) made: BTreeMap<usize, Made>,
    bytes: usize,
    /// Present if the script is stored.
    pub(super) stored: Option<Arc<StoredScript>>,
    /// The script has been given up, and all that it ever did is here.
    pub(super) is_complete: bool,
}

#[derive(Clone)]
pub(super) struct Made {
    pub(super) request: Request,
    /// Absent while the call is in flight, and if its outcome is unknown.
    pub(super) result: Option<ToolResult>,
}

impl Effects {
    pub(super) fn begin(&mut self, number: usize, request: &Request) {
        if self.catalog.is_some() && self.take_room(request.size()) {
            self.made.insert(number, Made { request: request.clone(), result: None });
        }
    }

    /// A call that failed or never started is no effect, and may be made again.
    pub(super) fn finish(&mut self, number: usize, effect: Effect, result: Option<&ToolResult>) {
        if effect == Effect::Unknown || !self.made.contains_key(&number) {
            return;
        }
        match result.filter(|result| result.has_succeeded()) {
            Some(result) if self.take_room(result.size()) => {
                self.made.entry(number).and_modify(|made| made.result = Some(result.clone()));
            }
            Some(_) => {}
            None if self.is_too_large() => drop(self.made.remove(&number)),
            None => self.bytes -= self.made.remove(&number).map_or(0, |made| made.request.size()),
        }
    }

    /// Whether some calls or results have been left out.
    pub(super) fn is_too_large(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    fn take_room(&mut self, bytes: usize) -> bool {
        self.bytes = self.bytes.saturating_add(bytes);
        !self.is_too_large()
    }
}

impl fmt::Debug for Effects {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Effects").field("made", &self.made.len()).finish_non_exhaustive()
    }
}
