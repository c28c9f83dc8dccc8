//! A reply while it is being read. It records what the provider sent, and does not judge it.

mod by_path;
mod call;
mod pieces;
mod reply;

pub(super) use self::call::{CallState, PartialCall};
pub(super) use self::pieces::{extends, is_empty_object};
pub(super) use self::reply::{Block, PartialReply};
