//! One model's vectors in a file. Each record is the digest of a text, and then its vector as little-endian `f32`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use super::dot;
use super::embedder::{Embedder, Vector};
use crate::private_file;

const MAX_VECTORS: usize = 20_000;

pub(super) type Key = [u8; 32];

pub(super) fn key_of(text: &str) -> Key {
    Sha256::digest(text).into()
}

pub(super) struct VectorCache {
    path: PathBuf,
    dimensions: usize,
}

impl VectorCache {
    /// A model that has been replaced gets a new file.
    pub(super) fn new(folder: &Path, embedder: &Embedder) -> Self {
        let stamps = embedder.files.each_ref().map(|file| {
            let metadata = file.metadata().ok();
            (file.canonicalize().ok(), metadata.map(|metadata| (metadata.len(), metadata.modified().ok())))
        });
        let name = HEXLOWER.encode(&key_of(&format!("{stamps:?}"))[..16]);
        Self { path: folder.join(name), dimensions: embedder.dimensions }
    }

    /// What is missing or damaged is simply computed again.
    pub(super) fn read(&self) -> HashMap<Key, Vector> {
        let bytes = std::fs::read(&self.path).unwrap_or_default();
        let mut vectors = HashMap::new();
        for record in bytes.chunks_exact(size_of::<Key>() + self.dimensions * size_of::<f32>()) {
            let Some((key, numbers)) = record.split_first_chunk() else { continue };
            let vector: Vector = numbers.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
            if (dot(&vector, &vector) - 1.0).abs() < 0.001 {
                vectors.insert(*key, vector);
            }
        }
        vectors
    }

    /// Keeps the vectors in use, and as many of the others as there is room for.
    pub(super) fn write(&self, in_use: &HashMap<Key, Vector>, earlier: &HashMap<Key, Vector>) {
        let others = earlier.iter().filter(|(key, _)| !in_use.contains_key(*key));
        let mut bytes = Vec::new();
        for (key, vector) in in_use.iter().chain(others).take(MAX_VECTORS) {
            bytes.extend(key);
            bytes.extend(vector.iter().flat_map(|number| number.to_le_bytes()));
        }
        if let Err(error) = private_file::write(&self.path, &bytes) {
            tracing::warn!(%error, "the tools' vectors are not cached");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_record_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let cache = VectorCache { path: folder.path().join("vectors"), dimensions: 2 };
        let vectors = |text, vector: [f32; 2]| HashMap::from([(key_of(text), Vector::from(vector))]);
        cache.write(&vectors("whole", [0.6, 0.8]), &vectors("damaged", [f32::NAN, 0.0]));
        assert_eq!(cache.read(), vectors("whole", [0.6, 0.8]));
    }
}
