//! Stands in for `meaning.rs` in a build without the feature `embeddings`. No value of it is ever made.

use std::convert::Infallible;

use anyhow::bail;
use toolwright::search::Ranker;
use toolwright::{ToolSpec, async_trait};

use crate::toolbox::Registry;

const ABSENT: &str = "--embeddings needs a build with the feature \"embeddings\"";

pub(crate) struct Meaning;

impl Meaning {
    pub(super) fn new(_: &str) -> anyhow::Result<Self> {
        bail!(ABSENT)
    }

    pub(crate) fn ranker(&self) -> Self {
        Self
    }

    pub(crate) async fn prepare(&self, _: &Registry) -> anyhow::Result<()> {
        bail!(ABSENT)
    }

    pub(crate) async fn follow(&self, _: &Registry) -> anyhow::Result<Infallible> {
        bail!(ABSENT)
    }
}

#[async_trait]
impl Ranker for Meaning {
    async fn rank(&self, _: &str, _: &[ToolSpec], _: usize) -> anyhow::Result<Vec<String>> {
        bail!(ABSENT)
    }
}
