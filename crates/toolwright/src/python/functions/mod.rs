//! Tools as Python functions: their names, their signatures and their stubs.

pub(super) mod catalog;
pub(super) mod catalogs;
pub(crate) mod names;
pub(super) mod stubs;
