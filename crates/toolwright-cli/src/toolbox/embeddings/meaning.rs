//! Gets the model, and keeps a vector for each tool.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use toolwright::cli_support::{Embedder, SemanticRanker, changes_of};

use crate::home::{self, models};
use crate::toolbox::Registry;

enum Model {
    Folder(PathBuf),
    Hub(String),
}

pub(crate) struct Meaning {
    model: Model,
    ranker: SemanticRanker,
}

impl Meaning {
    pub(super) fn new(model: &str) -> anyhow::Result<Self> {
        let model = if Path::new(model).is_dir() {
            Embedder::files_in(Path::new(model)).map_err(|cause| anyhow!("--embeddings: {cause}"))?;
            Model::Folder(model.into())
        } else if models::is_hub_name(model) {
            Model::Hub(model.to_owned())
        } else {
            bail!("--embeddings {model} is neither a folder nor a model's name, such as Xenova/all-MiniLM-L6-v2");
        };
        Ok(Self { model, ranker: SemanticRanker::default() })
    }

    /// It ranks by words alone until the vectors are ready.
    pub(crate) fn ranker(&self) -> SemanticRanker {
        self.ranker.clone()
    }

    /// Waits until the registry's present tools have their vectors.
    pub(crate) async fn prepare(&self, registry: &Registry) -> anyhow::Result<()> {
        self.embed_tools(&self.load().await?, registry).await
    }

    /// The same, again and again as the tools change.
    pub(crate) async fn follow(&self, registry: &Registry) -> anyhow::Result<Infallible> {
        let embedder = self.load().await?;
        let mut changes = changes_of(registry);
        loop {
            self.embed_tools(&embedder, registry).await?;
            changes.changed().await?;
        }
    }

    async fn load(&self) -> anyhow::Result<Embedder> {
        let folder = match &self.model {
            Model::Folder(folder) => folder.clone(),
            Model::Hub(name) => models::fetch(name).await?,
        };
        Embedder::open(&folder).await.map_err(anyhow::Error::msg)
    }

    async fn embed_tools(&self, embedder: &Embedder, registry: &Registry) -> anyhow::Result<()> {
        let cache = home::folder("vectors").ok();
        self.ranker.prepare(embedder, &registry.specs(), cache.as_deref()).await.map_err(anyhow::Error::msg)
    }
}
