//! From a raw call to checked arguments, or to every reason why not.
//!
//! Start at `checker`, which takes a call through these steps:
//!
//! | Step | Does | Where |
//! | --- | --- | --- |
//! | read | enforces size and depth, and parses the text, repairing its syntax | `read`, `syntax/`, `number` |
//! | validate | gives the verdict, and is the only step that does | the validator from [`crate::schema`] |
//! | mend | repairs keys and coerces values, where there is one reading | `mender`, `keys`, `coerce`, `unions`, `aliases` |
//! | explain | lists the problems of arguments that are still invalid | `explain`, `wording` |
//!
//! Mending and explaining walk the arguments beside a `graph/` of the schema. Every step writes to one `findings`,
//! which ends as a list of [`Mend`]s or as a [`Refusal`].
//!
//! `one_pass/` is a shortcut for a typed tool's valid text. What it cannot accept takes the steps above.

mod aliases;
mod checker;
mod coerce;
mod explain;
mod findings;
mod graph;
mod input_type;
mod keys;
mod mend;
mod mender;
mod number;
mod one_pass;
mod path;
mod problem;
mod raw;
mod read;
mod refusal;
mod reserved;
mod rules;
mod syntax;
mod unions;
mod wording;

pub(crate) use self::checker::Checker;
pub(crate) use self::input_type::{Input, InputType};
pub use self::mend::{Mend, MendKind};
pub use self::problem::Problem;
pub(crate) use self::raw::{RawArguments, Respelling};
pub(crate) use self::read::read_object;
pub(crate) use self::refusal::{Refusal, RefusalKind};
pub(crate) use self::rules::Rules;
