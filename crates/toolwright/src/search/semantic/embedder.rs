//! Runs a sentence model, such as all-MiniLM-L6-v2, on a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rten::{Model, NodeId, Value};
use rten_text::tokenizer::{EncodeOptions, Tokenizer};
use tokio::sync::{mpsc, oneshot};

const MAX_TOKENS: usize = 128;
const MAX_QUEUED_TEXTS: usize = 64;
const STOPPED: &str = "the model has stopped";

/// Of length 1.
pub(super) type Vector = Arc<[f32]>;

struct Job {
    text: String,
    vector: oneshot::Sender<Result<Vector, String>>,
}

/// The thread ends with the last clone.
#[derive(Clone)]
#[allow(missing_debug_implementations, reason = "it is not part of the API")]
pub struct Embedder {
    jobs: mpsc::Sender<Job>,
    pub(super) dimensions: usize,
    /// The model's and the tokenizer's.
    pub(super) files: [PathBuf; 2],
}

impl Embedder {
    /// The model's file and the tokenizer's, as a hub lays them out or side by side.
    ///
    /// # Errors
    ///
    /// If the folder lacks one.
    pub fn files_in(folder: &Path) -> Result<[PathBuf; 2], String> {
        let find = |names: &[&str]| {
            let found = names.iter().map(|name| folder.join(name)).find(|path| path.is_file());
            found.ok_or_else(|| format!("{} has no {}", folder.display(), names.join(" or ")))
        };
        Ok([find(&["onnx/model.onnx", "model.onnx"])?, find(&["tokenizer.json"])?])
    }

    /// Loads the model in a folder.
    ///
    /// # Errors
    ///
    /// If a file is missing or damaged, or the model does not give a vector for each token.
    pub async fn open(folder: &Path) -> Result<Self, String> {
        let files = Self::files_in(folder)?;
        let (jobs, mut queue) = mpsc::channel::<Job>(MAX_QUEUED_TEXTS);
        let paths = files.clone();
        // The tokenizer cannot be moved between threads.
        let work = move || {
            let loaded = Loaded::from(&paths);
            while let Some(job) = queue.blocking_recv() {
                let _ =
                    job.vector.send(loaded.as_ref().map_err(String::clone).and_then(|model| model.embed(&job.text)));
            }
        };
        std::thread::Builder::new().name("embeddings".into()).spawn(work).map_err(|error| error.to_string())?;

        let mut embedder = Self { jobs, dimensions: 0, files };
        embedder.dimensions = embedder.embed("a first text").await?.len();
        Ok(embedder)
    }

    /// The mean of the vectors of the text's first tokens.
    ///
    /// # Errors
    ///
    /// If the model fails.
    pub async fn embed(&self, text: &str) -> Result<Arc<[f32]>, String> {
        let (vector, done) = oneshot::channel();
        self.jobs.send(Job { text: text.to_owned(), vector }).await.map_err(|_| STOPPED)?;
        done.await.map_err(|_| STOPPED)?
    }
}

struct Loaded {
    model: Model,
    tokenizer: Tokenizer,
}

impl Loaded {
    fn from([model, tokenizer]: &[PathBuf; 2]) -> Result<Self, String> {
        let unreadable = |path: &Path, cause: String| format!("{} cannot be loaded: {cause}", path.display());
        Ok(Self {
            tokenizer: Tokenizer::from_file(tokenizer).map_err(|error| unreadable(tokenizer, error.to_string()))?,
            model: Model::load_file(model).map_err(|error| unreadable(model, error.to_string()))?,
        })
    }

    fn embed(&self, text: &str) -> Result<Vector, String> {
        self.try_embed(text).map_err(|error| format!("the model failed: {error:#}"))
    }

    fn try_embed(&self, text: &str) -> anyhow::Result<Vector> {
        let options = EncodeOptions { max_chunk_len: Some(MAX_TOKENS), overlap: 0 };
        let encoded = self.tokenizer.encode(text, Some(options)).map_err(|error| anyhow::anyhow!("{error}"))?;
        let tokens: Vec<i32> = encoded.token_ids().iter().map(|token| *token as i32).collect();
        let length = tokens.len();

        let mut inputs = Vec::new();
        for (name, row) in
            [("input_ids", tokens), ("attention_mask", vec![1; length]), ("token_type_ids", vec![0; length])]
        {
            // Not every model takes all three.
            if let Some(input) = self.model.find_node(name) {
                inputs.push((input, Value::from_shape([1, length], row)?.into()));
            }
        }
        let first_output: Vec<NodeId> = self.model.output_ids().iter().copied().take(1).collect();
        let output = self.model.run(inputs, &first_output, None)?.pop();
        let ([_, _, dimensions], states) =
            output.ok_or_else(|| anyhow::anyhow!("it has no output"))?.into_shape_vec::<f32, 3>()?;

        let mut sum = vec![0.0; dimensions];
        for state in states.chunks(dimensions.max(1)) {
            for (total, value) in sum.iter_mut().zip(state) {
                *total += value;
            }
        }
        let norm = sum.iter().map(|total: &f32| total * total).sum::<f32>().sqrt();
        anyhow::ensure!(norm.is_normal(), "it gave no vector");
        Ok(sum.into_iter().map(|total| total / norm).collect())
    }
}
