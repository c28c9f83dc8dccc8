//! The CPython engine: a real interpreter that the kernel confines.
//!
//! One warm parent imports the common modules and never runs a script. Each worker is a fork of it that shuts itself in,
//! proves that it has, and is used for one script or one REPL. The Python for both is in `worker/`.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod fork;
pub(super) mod hints;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod interpreter;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "unsupported.rs"
)]
mod parent;
mod setup;
mod supervisor;

pub(super) use self::parent::Parent;
pub(super) use self::setup::{Setup, Unavailable};
pub(super) use self::supervisor::CPython;
