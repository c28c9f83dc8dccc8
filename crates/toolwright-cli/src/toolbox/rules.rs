//! `--allow`, `--ask` and `--deny`: which tools each rule covers.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context as _;
use globset::{Glob, GlobMatcher};
use toolwright::cli_support::{FunctionNames, underscored};

use super::state::{Registry, State};
use crate::output::warn;

/// Each beats the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl Verdict {
    fn flag(self) -> &'static str {
        match self {
            Self::Allow => "--allow",
            Self::Ask => "--ask",
            Self::Deny => "--deny",
        }
    }
}

pub(super) struct Rule {
    verdict: Verdict,
    glob: GlobMatcher,
    /// It has been seen to match a tool, or been reported for matching none.
    is_checked: AtomicBool,
}

impl Rule {
    pub(super) fn new(verdict: Verdict, glob: &str) -> anyhow::Result<Self> {
        let glob = Glob::new(glob).with_context(|| format!("{} is not valid", verdict.flag()))?;
        Ok(Self { verdict, glob: glob.compile_matcher(), is_checked: AtomicBool::new(false) })
    }

    fn pattern(&self) -> &str {
        self.glob.glob().glob()
    }

    /// Whether it is all wildcards and punctuation, as `*` and `*_*` are.
    fn is_catch_all(&self) -> bool {
        !self.pattern().contains(char::is_alphanumeric)
    }

    /// A catch-all is about the tools behind the gateway. If it covered the gateway's own too, `--ask '*'` would ask
    /// twice about each call, and about every search.
    fn covers_gateway_tool(&self, tool: &str) -> bool {
        !self.is_catch_all() && self.glob.is_match(tool)
    }

    fn covers_any(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.glob.is_match(name))
    }

    /// Whether it could match a tool of this server's, going by what stands before its first wildcard.
    fn may_cover_tools_of(&self, server: &str) -> bool {
        let literal = self.pattern().split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let literal = underscored(literal, "");
        let prefix = underscored(server, "") + "_";
        // A script's name for a tool may have gained a `_` in front.
        let (literal, prefix) = (literal.trim_start_matches('_'), prefix.trim_start_matches('_'));
        literal.starts_with(prefix) || (prefix.starts_with(literal) && self.pattern().len() > literal.len())
    }
}

pub(super) struct Rules {
    rules: Vec<Rule>,
    registry: Registry,
    functions: FunctionNames<State>,
}

impl Rules {
    pub(super) fn new(rules: Vec<Rule>, registry: &Registry) -> Self {
        Self { rules, registry: registry.clone(), functions: FunctionNames::new(registry.clone()) }
    }

    /// Whether any rule asks or denies.
    pub(super) fn may_object(&self) -> bool {
        self.rules.iter().any(|rule| rule.verdict != Verdict::Allow)
    }

    /// The strictest verdict of the rules that cover one of the registry's tools.
    pub(super) fn verdict(&self, tool: &str) -> Option<Verdict> {
        if self.rules.is_empty() {
            return None;
        }
        let names = self.names_of(tool);
        self.rules.iter().filter(|rule| rule.covers_any(&names)).map(|rule| rule.verdict).max()
    }

    /// The same for one of the gateway's own tools.
    pub(super) fn gateway_verdict(&self, tool: &str) -> Option<Verdict> {
        self.rules.iter().filter(|rule| rule.covers_gateway_tool(tool)).map(|rule| rule.verdict).max()
    }

    /// Names each rule that matches no tool, once. One that may be meant for a server whose tools are not known yet
    /// is left for a later call.
    pub(super) fn warn_of_unmatched(&self, gateway_tools: &[String], unlisted_servers: &[&str]) {
        for rule in &self.rules {
            if rule.is_checked.load(Ordering::Relaxed) {
                continue;
            }
            if unlisted_servers.iter().any(|server| rule.may_cover_tools_of(server)) {
                continue;
            }
            rule.is_checked.store(true, Ordering::Relaxed);
            let is_matched = gateway_tools.iter().any(|tool| rule.covers_gateway_tool(tool))
                || self.registry.specs().iter().any(|spec| rule.covers_any(&self.names_of(spec.name())));
            if !is_matched {
                warn(format!("warning: {} {} matches no tool", rule.verdict.flag(), rule.pattern()));
            }
        }
    }

    /// A rule must not miss because it spells the name as scripts do.
    fn names_of(&self, tool: &str) -> Vec<String> {
        let mut names = vec![tool.to_owned(), underscored(tool, "")];
        names.extend(self.functions.of(tool));
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deny(glob: &str) -> Rule {
        Rule::new(Verdict::Deny, glob).unwrap()
    }

    #[test]
    fn only_a_glob_that_names_something_covers_the_gateway() {
        for glob in ["run_python", "run_*", "*python*", "{run_python,call_tool}"] {
            assert!(deny(glob).covers_gateway_tool("run_python"), "{glob}");
        }
        for glob in ["*", "**", "*_*", "?*", "call_tool"] {
            assert!(!deny(glob).covers_gateway_tool("run_python"), "{glob}");
        }
    }

    #[test]
    fn a_rule_is_tied_to_a_server_by_its_start() {
        for glob in ["1-bank_pay", "1_bank_*", "_1_bank_pay", "1*", "*pay", "{a,b}"] {
            assert!(deny(glob).may_cover_tools_of("1-bank"), "{glob}");
        }
        for glob in ["1-bnak_*", "1-banks_pay", "1-bank"] {
            assert!(!deny(glob).may_cover_tools_of("1-bank"), "{glob}");
        }
    }
}
