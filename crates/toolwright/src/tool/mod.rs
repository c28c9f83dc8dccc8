//! The [`Tool`] trait, its spec and result, and the ways to write one.

mod call;
mod checked;
mod checked_call;
mod closure;
mod definition;
mod error;
mod external;
mod json_text;
mod logic;
mod native;
mod part;
mod result;
mod run;
mod spec;
mod toolset;
mod traits;

pub use self::call::ToolCall;
pub(crate) use self::call::Withheld;
pub use self::checked::Arguments;
pub use self::checked_call::CheckedCall;
pub use self::closure::ClosureTool;
pub(crate) use self::closure::run_blocking;
pub use self::error::{DefinitionError, ErrorKind, ToolError};
pub(crate) use self::external::ExternalResult;
pub use self::external::ExternalTool;
pub use self::logic::ToolLogic;
pub use self::native::{Handler, NativeTool, native_tool, typed_tool};
pub use self::part::{Json, Media, Part, Resource};
pub(crate) use self::result::ResultDetails;
pub use self::result::ToolResult;
pub(crate) use self::run::{UnusualEnding, run_handler};
pub use self::spec::{Tier, ToolSpec, ToolValidator};
pub use self::toolset::Toolset;
pub use self::traits::Tool;
