//! The settings under which a call's arguments are checked.

/// What a registry allows of any call's arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) max_bytes: usize,
    /// How deep arrays and objects may nest. The object of arguments is the first level.
    pub(crate) max_depth: usize,
    /// Whether slips are mended, rather than refused.
    pub(crate) mending: bool,
}

impl Rules {
    pub(crate) const DEFAULT: Self = Self { max_bytes: 16 << 20, max_depth: 64, mending: true };
}
