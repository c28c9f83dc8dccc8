//! The ids of records and claims.

use data_encoding::HEXLOWER;

use super::error::JournalError;

/// 128 random bits, so that an id cannot be guessed.
pub(crate) fn random_id() -> Result<String, JournalError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(JournalError::storage)?;
    Ok(HEXLOWER.encode(&bytes))
}

/// Text that fails this names no record, and a database might not even take it as a parameter.
pub(crate) fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
