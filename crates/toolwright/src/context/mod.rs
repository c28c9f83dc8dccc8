//! Who is calling, for how long, and how far the call has got.

mod caller;
mod clock;
mod effect;
mod progress;
mod scope;
mod tool_context;
mod unattended;

pub(crate) use self::caller::Caller;
pub use self::effect::Effect;
pub(crate) use self::effect::EffectCell;
pub use self::progress::Progress;
pub(crate) use self::scope::{Attachment, Scope, Stop, poll_once};
pub(crate) use self::tool_context::IdempotencyKey;
pub use self::tool_context::ToolContext;
pub(crate) use self::unattended::Unattended;
