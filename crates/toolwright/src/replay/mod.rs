//! The record of a script's requests. A paused script is resumed by running it again against this record.
//!
//! A script is stored when it first pauses, or from its start if it continues a failed run in a journal. From then on
//! each call with effects is claimed and recorded under an id made of the script's and the call's number, so that no
//! replay can make it twice.
//!
//! `plans` and `planning` let one approval cover the calls that a rehearsal foresaw. `failed_run`, `inherited` and
//! `appended` let a corrected script go on from the effects of one that failed.

mod appended;
mod calls;
mod failed_run;
mod halt;
mod inherited;
mod planning;
mod plans;
mod script;
mod transcript;

pub(crate) use self::calls::{NeverWaits, call_host, call_tool, has_record, resume_tool};
pub(crate) use self::failed_run::{EarlierRun, store_failed_run};
pub(crate) use self::halt::{DIVERGED, Halt};
pub(crate) use self::inherited::{Inherited, Precedent};
pub(crate) use self::planning::planned;
pub(crate) use self::script::{Bookmark, Replay, script_record};
pub(crate) use self::transcript::Round;
