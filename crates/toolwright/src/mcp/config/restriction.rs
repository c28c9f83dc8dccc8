//! A restriction that stands outside the entries, and what it does to each server.

use crate::mcp::tool_rules::{RuleList, ToolRules, is_server, may_cover};
use crate::text::{clip, quote};

pub(super) const NOT_A_FLAG: &str = "is neither true nor false";
pub(super) const NOT_NAMES: &str = "is not a list of names";
pub(super) const NOT_A_TABLE: &str = "is not an object";
pub(super) const NOT_SUPPORTED: &str = "looks like a restriction, and Toolwright cannot enforce it";
/// How much is kept of the keys that lead to a value.
pub(super) const MAX_PATH_BYTES: usize = 200;

/// Why an entry is refused. It names the key and never the value, which may be a secret.
pub(super) fn refusal(key: &str, fault: &str) -> String {
    format!("{:?} {fault}", clip(key, MAX_PATH_BYTES))
}

/// A rule such as `erase(/etc/*)` is about some calls only. It is applied to all, which is the safe side.
pub(super) fn without_arguments(rule: &str) -> &str {
    match rule.split_once('(') {
        Some((tool, _)) if rule.ends_with(')') => tool,
        _ => rule,
    }
}

#[derive(Debug)]
pub(super) enum Restriction {
    BarServer {
        key: String,
        name: String,
    },
    OnlyServers {
        key: String,
        names: Vec<String>,
    },
    Tools(RuleList),
    /// One that cannot be honoured. It refuses each server whose tools the pattern may match.
    Refuse {
        pattern: String,
        reason: String,
    },
}

/// Why a server is not started.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// A restriction under this key is honoured.
    Barred(String),
    /// The entry cannot be used, for this reason.
    Refused(String),
    /// Its restrictions are understood, but not how to reach it.
    Mistaken(String),
}

impl Restriction {
    /// Adds the rules for a server's tools, or says why the server must not start.
    pub(super) fn apply(&self, server: &str, rules: &mut ToolRules) -> Result<(), Stop> {
        match self {
            Self::BarServer { key, name } if is_server(name, server) => return Err(Stop::Barred(key.clone())),
            Self::OnlyServers { key, names } if !names.iter().any(|name| name == server) => {
                return Err(Stop::Barred(key.clone()));
            }
            Self::Refuse { pattern, reason } if may_cover(pattern, server) => {
                return Err(Stop::Refused(reason.clone()));
            }
            Self::Tools(list) => rules.add(list.covering(server)),
            _ => {}
        }
        Ok(())
    }
}

/// What the settings of one file come to.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) restrictions: Vec<Restriction>,
    pub(super) warnings: Vec<String>,
    /// Names that are plainly meant for a server or its tools, and so deserve a warning if there is no such server.
    expected: Vec<Expected>,
}

#[derive(Debug)]
struct Expected {
    key: String,
    pattern: String,
}

impl Findings {
    pub(super) fn bar_server(&mut self, key: &str, name: &str) {
        self.restrictions.push(Restriction::BarServer { key: key.to_owned(), name: name.to_owned() });
    }

    pub(super) fn add_list(&mut self, list: RuleList) {
        if list.restricts() {
            self.restrictions.push(Restriction::Tools(list));
        }
    }

    pub(super) fn refuse_all(&mut self, key: &str, fault: &str) {
        self.refuse_matching("*", key, fault);
    }

    pub(super) fn refuse_matching(&mut self, pattern: &str, key: &str, fault: &str) {
        self.restrictions.push(Restriction::Refuse { pattern: pattern.to_owned(), reason: refusal(key, fault) });
    }

    pub(super) fn expect_server(&mut self, key: &str, pattern: &str) {
        self.expected.push(Expected { key: key.to_owned(), pattern: pattern.to_owned() });
    }

    /// A warning for each expected name that fits none of these servers.
    pub(super) fn unmatched(&self, servers: &[&str]) -> Vec<String> {
        let mut warnings = Vec::new();
        for Expected { key, pattern } in &self.expected {
            if !servers.iter().any(|server| is_server(pattern, server) || may_cover(pattern, server)) {
                warnings.push(format!("{} under {} matches no server", quote(pattern), quote(key)));
            }
        }
        warnings
    }

    /// What becomes of the tools `read` and `erase` of a server called `s`.
    #[cfg(test)]
    pub(super) fn verdicts(&self) -> Result<[crate::mcp::tool_rules::Verdict; 2], Stop> {
        let mut rules = ToolRules::default();
        for restriction in &self.restrictions {
            restriction.apply("s", &mut rules)?;
        }
        Ok([rules.verdict("s", "read"), rules.verdict("s", "erase")])
    }
}
