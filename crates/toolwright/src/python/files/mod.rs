//! The files that a worker may reach. The host does all the reading and writing; a worker opens nothing.

mod library;
mod mounts;

pub(super) use self::library::Library;
pub use self::mounts::Access;
pub(super) use self::mounts::Mounts;
