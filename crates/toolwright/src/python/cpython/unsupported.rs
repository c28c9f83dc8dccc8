//! Stands in for `parent.rs` where CPython cannot be confined.

use std::io;
use std::sync::Arc;

use super::setup::{Setup, Unavailable};
use crate::python::worker::Worker;

pub(crate) enum Parent {}

impl Parent {
    pub(super) fn start(_: &Setup) -> Result<Self, Unavailable> {
        Err(Unavailable::Interpreter("it can be confined only on Linux, on x86-64 and arm64".into()))
    }

    pub(super) fn is_alive(&self) -> bool {
        match *self {}
    }

    pub(crate) fn version(&self) -> String {
        match *self {}
    }

    pub(crate) fn description(&self) -> String {
        match *self {}
    }

    pub(crate) async fn worker(self: &Arc<Self>) -> io::Result<Worker> {
        match **self {}
    }
}
