//! Whether two entries are one server, and whether one allows what the other does not.

use std::path::Path;

use serde_json::json;

use super::upstream::{Address, Upstream};
use crate::secrets::looks_secret;
use crate::stored::digest::digest;

impl Upstream {
    /// Whether a running server can stand for both. Their rules may differ.
    pub(crate) fn is_reached_like(&self, other: &Self) -> bool {
        self.name() == other.name()
            && self.address == other.address
            && self.environment == other.environment
            && self.headers == other.headers
            && self.current_dir == other.current_dir
            && self.oauth == other.oauth
            && self.startup_timeout == other.startup_timeout
            && self.call_timeout == other.call_timeout
    }

    /// Whether it surely bars and asks about all that `other` does, and spares no further question.
    pub(crate) fn is_as_strict_as(&self, other: &Self) -> bool {
        self.rules.is_as_strict_as(&other.rules) && self.approved.iter().all(|tool| other.approved.contains(tool))
    }

    /// This server, under the restrictions of both entries.
    pub(crate) fn restricted_by(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.rules = other.rules.clone().with(self.rules.not_implied_by(&other.rules));
        both.approved.retain(|tool| other.approved.contains(tool));
        both
    }

    /// A digest of what runs, or of where requests go. It is stored, so what goes into it is fixed.
    ///
    /// Secret variables and headers are left out, so that a server with a new key is still the same server.
    pub(crate) fn identity(&self) -> String {
        let public = |pairs: &[(String, String)]| {
            let mut pairs: Vec<_> = pairs.iter().filter(|(name, _)| !looks_secret(name)).cloned().collect();
            pairs.sort();
            pairs
        };
        digest(match &self.address {
            Address::Url(url) => json!({ "url": url, "headers": public(&self.headers) }),
            Address::Command(program, arguments) => {
                let folder =
                    std::path::absolute(self.current_dir.as_deref().unwrap_or(Path::new("."))).unwrap_or_default();
                // `node server.js` is another program in each project, and `npx some-server` is the same in all.
                let is_local = |word: &Path| word.is_relative() && folder.join(word).exists();
                let has_local_file = is_local(program) || arguments.iter().map(Path::new).any(is_local);
                json!({
                    "program": program.to_string_lossy(),
                    "arguments": arguments,
                    "folder": (has_local_file || self.current_dir.is_some()).then(|| folder.to_string_lossy()),
                    "environment": public(&self.environment),
                })
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(arguments: &[&str]) -> Upstream {
        Upstream::command("s", "npx", arguments.iter().copied())
    }

    #[test]
    fn a_new_key_leaves_a_server_the_same_and_any_other_change_does_not() {
        let with = |name: &str, value: &str| server(&["db"]).with_env(name, value).identity();
        assert_eq!(with("DB_TOKEN", "old"), with("DB_TOKEN", "new"));
        assert_ne!(with("DB_HOST", "test"), with("DB_HOST", "live"));
        assert_ne!(server(&["db"]).identity(), server(&["db", "--write"]).identity());
        assert_ne!(server(&["db"]).identity(), server(&["db"]).with_current_dir("/srv").identity());
    }
}
