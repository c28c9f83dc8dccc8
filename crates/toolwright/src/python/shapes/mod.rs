//! The shapes of tools' results: keys and types, and never values. Few tools declare what they return, so a model that
//! has not seen a result can only guess at its keys.
//!
//! `read` makes a `shape` of a result, `keys` tells the names of fields from data, and `learned` remembers.

mod keys;
mod learned;
mod read;
mod shape;

pub(crate) use self::learned::{LearnedShapes, SeenShapes};
pub(crate) use self::shape::{Caution, Shape};
