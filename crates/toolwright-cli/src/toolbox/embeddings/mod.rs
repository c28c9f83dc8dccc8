//! `--embeddings`: search by meaning.

#[cfg_attr(not(feature = "embeddings"), path = "absent.rs")]
mod meaning;

pub(crate) use self::meaning::Meaning;

#[derive(clap::Args)]
pub(crate) struct EmbeddingsFlag {
    /// Search by meaning too, with the ONNX model in this folder or from the hub, such as Xenova/all-MiniLM-L6-v2
    #[arg(long, value_name = "MODEL")]
    embeddings: Option<String>,
}

impl EmbeddingsFlag {
    /// Loads nothing yet, but fails if the flag can name no model.
    pub(crate) fn meaning(&self) -> anyhow::Result<Option<Meaning>> {
        self.embeddings.as_deref().map(Meaning::new).transpose()
    }
}
