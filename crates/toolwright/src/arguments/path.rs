//! Places in the arguments.

use std::fmt;

use crate::schema::pointer_step;
use crate::text::clip;

/// A path is repeated for each finding below it, so a huge key must not be.
const MAX_KEY_BYTES: usize = 128;

/// A place in the arguments, shown as a JSON pointer.
///
/// It is a list on the stack, from the value back to the root, so it costs nothing until something is found there.
#[derive(Clone, Copy)]
pub(crate) enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl Path<'_> {
    /// How many arrays and objects enclose the place.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Root => 0,
            Self::Key(parent, _) | Self::Index(parent, _) => parent.depth() + 1,
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Index(parent, index) => write!(formatter, "{parent}/{index}"),
            Self::Key(parent, key) => write!(formatter, "{parent}/{}", pointer_step(&clip(key, MAX_KEY_BYTES))),
        }
    }
}
