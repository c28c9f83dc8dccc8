//! Models from a hub, each downloaded once.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use toolwright::cli_support::create_folder;

use crate::output::warn;

/// The hub's own clients read this too.
const HUB_VARIABLE: &str = "HF_ENDPOINT";
const HUB: &str = "https://huggingface.co";
/// The model is first, since a repository without it should cost no download.
const FILES: [&str; 2] = ["onnx/model.onnx", "tokenizer.json"];
const MAX_BYTES: u64 = 2 << 30;
const SILENCE_TIME: Duration = Duration::from_secs(120);
const PROGRESS_BYTES: u64 = 10_000_000;

/// Whether a text has the form `OWNER/MODEL`, and so is safe in an address and as a path.
pub(crate) fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

/// Gives the model's folder. A file is there whole or not at all.
pub(crate) async fn fetch(name: &str) -> anyhow::Result<PathBuf> {
    let folder = super::folder("models")?.join(name);
    for file in FILES.into_iter().filter(|file| !folder.join(file).is_file()) {
        let downloaded = download(name, file, &folder.join(file)).await;
        downloaded.with_context(|| format!("{name} is no folder here, and its {file} could not be downloaded"))?;
    }
    Ok(folder)
}

async fn download(name: &str, file: &str, target: &Path) -> anyhow::Result<()> {
    let hub = std::env::var(HUB_VARIABLE).ok().filter(|hub| !hub.is_empty()).unwrap_or(HUB.into());
    let client = reqwest::Client::builder().connect_timeout(SILENCE_TIME).read_timeout(SILENCE_TIME).build()?;
    let response = client.get(format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'))).send().await;
    // The address may hold a password, or a signature after a redirect.
    let mut response = response.and_then(reqwest::Response::error_for_status).map_err(reqwest::Error::without_url)?;

    let folder = target.parent().unwrap_or(target);
    let draft = create_folder(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
    let mut draft = draft.with_context(|| format!("{} cannot be written", folder.display()))?;
    let size = response.content_length().map(|bytes| format!(" of {}", megabytes(bytes))).unwrap_or_default();
    let show = |done: u64| warn(format!("Downloading {name}, {file}: {}{size} MB", megabytes(done)));
    show(0);
    let mut done = 0;
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        let before = done;
        done += chunk.len() as u64;
        ensure!(done <= MAX_BYTES, "it is over {} MB", megabytes(MAX_BYTES));
        draft.write_all(&chunk)?;
        if done / PROGRESS_BYTES > before / PROGRESS_BYTES {
            show(done);
        }
    }
    draft.persist(target)?;
    show(done);
    Ok(())
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_not_taken_for_a_hubs_name() {
        assert!(is_hub_name("Xenova/all-MiniLM-L6-v2"));
        for path in ["./model", "../a", "a/..", "/models", "a/b/c", "model", "a/b?c"] {
            assert!(!is_hub_name(path), "{path}");
        }
    }
}
