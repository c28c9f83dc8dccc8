//! What a reply cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::raw::Raw;

/// Tokens, as the provider counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    input_tokens: u64,
    output_tokens: u64,
}

/// The keys of an API's counts, which add up to each side.
pub(super) struct UsageKeys {
    pub(super) input: &'static [&'static str],
    pub(super) output: &'static [&'static str],
}

impl Usage {
    /// Tokens read, cached ones included.
    pub fn input_tokens(&self) -> u64 {
        self.input_tokens
    }

    /// Tokens written, thinking included.
    pub fn output_tokens(&self) -> u64 {
        self.output_tokens
    }

    /// Takes the running totals of one event.
    pub(super) fn update(&mut self, counts: Raw<'_>, keys: &UsageKeys) {
        let total = |keys: &[&str]| keys.iter().filter_map(|key| counts.get(key).count()).reduce(u64::saturating_add);
        // A later event may leave out the cached tokens.
        self.input_tokens = self.input_tokens.max(total(keys.input).unwrap_or(0));
        self.output_tokens = total(keys.output).unwrap_or(self.output_tokens);
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}
