//! From the bytes of a response to a [`Reply`](super::Reply).
//!
//! `body` and `events` find the JSON values in the bytes, and `stream` hands each to the API's format. At the end,
//! `assemble` makes the reply: `verdict` says which calls may run, `repeats` finds those that came twice, and `prose`
//! those that came as text.

mod assemble;
mod body;
mod events;
mod offered;
mod prose;
mod repeats;
#[cfg(feature = "agent")]
mod so_far;
mod stream;
mod verdict;

pub(super) use self::offered::Offered;
pub use self::offered::OfferedTool;
#[cfg(feature = "agent")]
pub(crate) use self::so_far::ReplySoFar;
pub use self::stream::ReplyStream;
