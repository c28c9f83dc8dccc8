//! What is written to a journal or into a serialised run, and the input of each digest.
//!
//! These bytes are a format: a later release must read them, and must compute the same digests. So nothing here
//! follows a protocol or the wording of a message, and `tests/suite/stored.rs` pins all of it. A new field is optional, and is
//! left out when it is empty.
//!
//! The public types that a result holds ([`Part`](crate::Part), [`ErrorKind`](crate::ErrorKind),
//! [`Problem`](crate::Problem) and [`Mend`](crate::Mend)) are stored as they serialise, and are pinned too.

#[cfg(any(feature = "sqlite", feature = "postgres", feature = "python", feature = "mcp"))]
pub(crate) mod digest;
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "python", feature = "mcp"))]
pub(crate) mod effects;
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "python", feature = "mcp"))]
pub(crate) mod plan;
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "python", feature = "mcp"))]
pub(crate) mod record;
mod result;
#[cfg(any(feature = "sqlite", feature = "postgres", feature = "python", feature = "mcp"))]
pub(crate) mod step;
