//! A journal's ids, of which a person may type any unique start.

use toolwright::cli_support::ids_starting_with;
use toolwright::journal::Journal;

/// The whole id. A text that starts none is given back, so that the command says that there is no such record.
pub(super) async fn complete(journal: &Journal, start: &str) -> anyhow::Result<String> {
    match &ids_starting_with(journal, &start.trim().to_lowercase()).await?[..] {
        [] => Ok(start.to_owned()),
        [only] => Ok(only.clone()),
        several => anyhow::bail!("several ids start with {start:?}, such as {}; type more of it", several.join(", ")),
    }
}
