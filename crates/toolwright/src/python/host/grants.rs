//! The files, variables and clock that a script was given.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::python::files::{Access, Mounts};
use crate::python::protocol::{Raise, SystemCall};
use crate::stored::step::Need;

pub(super) struct Grants {
    pub(super) mounts: Mounts,
    pub(super) environment: BTreeMap<String, String>,
    pub(super) has_clock: bool,
}

impl Grants {
    /// Each grant in words, without any value.
    pub(super) fn needs(&self) -> Vec<Need<'_>> {
        let mut needs = Vec::new();
        for (path, access) in self.mounts.paths() {
            needs.push(Need::Folder(path));
            if access == Access::ReadWrite {
                needs.push(Need::WritableFolder(path));
            }
        }
        needs.extend(self.environment.keys().map(|name| Need::Variable(name)));
        needs.extend(self.has_clock.then_some(Need::Clock));
        needs
    }

    /// Of the local time zone, in seconds. The zone comes with the clock.
    pub(super) fn utc_offset(&self) -> i32 {
        if self.has_clock { chrono::Local::now().offset().local_minus_utc() } else { 0 }
    }

    /// It may block.
    pub(super) fn perform(&self, call: &SystemCall) -> Result<Value, Raise> {
        match call {
            SystemCall::Environment => Ok(json!(self.environment)),
            SystemCall::Clock if self.has_clock => {
                let now = chrono::Local::now();
                Ok(json!([now.timestamp_micros(), now.offset().local_minus_utc()]))
            }
            SystemCall::Clock => Err(Raise::new("PermissionError", "this script was not given the clock")),
            SystemCall::File(path, operation) => self.mounts.perform(path, operation),
        }
    }
}
