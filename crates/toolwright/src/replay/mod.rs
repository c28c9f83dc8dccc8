//! The record of a script's requests. A paused script is resumed by running it again against this record.
//!
//! Nothing is stored until the script first pauses. From then on each call with effects is claimed and recorded
//! under an id made of the script's and the call's number, so that no replay can make it twice.

mod calls;
mod halt;
mod script;
mod transcript;

pub(crate) use self::calls::{NeverWaits, call_host, call_tool, has_record, resume_tool};
pub(crate) use self::halt::{DIVERGED, Halt};
pub(crate) use self::script::{Bookmark, Replay};
pub(crate) use self::transcript::Round;
