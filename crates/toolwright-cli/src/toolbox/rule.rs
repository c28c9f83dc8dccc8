//! One rule, from a flag or from a configuration file, and the calls that it covers.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Context as _;
use globset::{Glob, GlobMatcher};
use serde_json::{Value, json};
use toolwright::ToolSpec;
use toolwright::cli_support::{Condition, Fit, OwnRule, Then, underscored};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

#[derive(Clone)]
pub(super) struct Rule {
    pub(super) then: Then,
    glob: GlobMatcher,
    pub(super) when: Condition,
    pub(super) is_flag: bool,
    /// It has been seen to match a tool, or been reported for matching none.
    pub(super) is_checked: Arc<AtomicBool>,
}

fn word(then: Then) -> &'static str {
    match then {
        Then::Allow => "allow",
        Then::Ask => "ask",
        Then::Deny => "deny",
    }
}

impl Rule {
    pub(super) fn of_flag(then: Then, glob: &str) -> anyhow::Result<Self> {
        let glob = Glob::new(glob).with_context(|| format!("--{} is not valid", word(then)))?.compile_matcher();
        Ok(Self { then, glob, when: Condition::default(), is_flag: true, is_checked: Arc::default() })
    }

    pub(super) fn of_file(rule: &OwnRule) -> anyhow::Result<Self> {
        let glob = Glob::new(&rule.tool).context("the \"tool\" of a rule under \"toolwright\" is not valid")?;
        let when = rule.when.clone();
        Ok(Self { then: rule.then, glob: glob.compile_matcher(), when, is_flag: false, is_checked: Arc::default() })
    }

    fn pattern(&self) -> &str {
        self.glob.glob().glob()
    }

    fn has_wildcard(&self) -> bool {
        self.pattern().contains(WILDCARDS)
    }

    /// Whether it is all wildcards and punctuation, as `*` and `*_*` are.
    fn is_catch_all(&self) -> bool {
        !self.pattern().contains(char::is_alphanumeric)
    }

    /// A catch-all is about the tools behind the front. If it covered the front's own too, `--ask '*'` would ask
    /// twice about each call, and about every search.
    pub(super) fn names_front_tool(&self, tool: &str) -> bool {
        !self.is_catch_all() && self.glob.is_match(tool)
    }

    pub(super) fn names_any(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.glob.is_match(name))
    }

    /// Whether it holds for a call of a tool that it names. Doubt goes the safe way.
    pub(super) fn holds_for(&self, tool: &ToolSpec, arguments: &Value) -> bool {
        match self.when.fit(tool, arguments) {
            // A model could add an argument that the tool ignores, to bring any tool under a glob that allows.
            Fit::Met if self.then == Then::Allow && self.has_wildcard() => self.when.is_about(tool),
            Fit::Met => true,
            Fit::InDoubt => self.then != Then::Allow,
            Fit::NotMet => false,
        }
    }

    /// Whether it could match a tool of this server's, going by what stands before its first wildcard.
    pub(super) fn may_name_tools_of(&self, server: &str) -> bool {
        let literal = self.pattern().split(WILDCARDS).next().unwrap_or_default();
        let literal = underscored(literal, "");
        let prefix = underscored(server, "") + "_";
        // A script's name for a tool may have gained a `_` in front.
        let (literal, prefix) = (literal.trim_start_matches('_'), prefix.trim_start_matches('_'));
        literal.starts_with(prefix) || (prefix.starts_with(literal) && self.pattern().len() > literal.len())
    }

    /// Whether `other` adds nothing to it: it surely allows each call that `other` allows, or restricts each call that
    /// `other` restricts, and no less.
    pub(super) fn includes(&self, other: &Self) -> bool {
        let prefix = self.pattern().strip_suffix('*').filter(|prefix| !prefix.contains(WILDCARDS));
        let has_wider_glob = prefix.is_some_and(|prefix| other.pattern().starts_with(prefix));
        if self.pattern() != other.pattern() && !has_wider_glob {
            return false;
        }
        if other.then == Then::Allow {
            // Only a rule that names its tool exactly allows by an argument that the tool does not list.
            let other_allows_more = !self.when.is_empty() && self.has_wildcard() && !other.has_wildcard();
            return self.then == Then::Allow && !other_allows_more && other.when.implies(&self.when);
        }
        let spares_front_tools = self.is_catch_all() && !other.is_catch_all();
        self.then >= other.then && !spares_front_tools && other.when.implies_with_doubt(&self.when)
    }

    /// Why a call gets its verdict.
    pub(super) fn reason(&self) -> String {
        let subject =
            if self.is_flag { format!("--{}", word(self.then)) } else { format!("the configuration's rule {self}") };
        format!("{subject} covers it")
    }
}

/// As the user wrote it.
impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_flag {
            return write!(formatter, "--{} {}", word(self.then), self.pattern());
        }
        write!(formatter, r#"{{"tool": {}, "#, json!(self.pattern()))?;
        if !self.when.is_empty() {
            write!(formatter, r#""when": {}, "#, self.when.to_value())?;
        }
        write!(formatter, r#""then": "{}"}}"#, word(self.then))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deny(glob: &str) -> Rule {
        Rule::of_flag(Then::Deny, glob).unwrap()
    }

    #[test]
    fn only_a_glob_that_names_something_covers_the_front() {
        for glob in ["run_python", "run_*", "*python*", "{run_python,call_tool}"] {
            assert!(deny(glob).names_front_tool("run_python"), "{glob}");
        }
        for glob in ["*", "**", "*_*", "?*", "call_tool"] {
            assert!(!deny(glob).names_front_tool("run_python"), "{glob}");
        }
    }

    #[test]
    fn a_rule_is_tied_to_a_server_by_its_start() {
        for glob in ["1-bank_pay", "1_bank_*", "_1_bank_pay", "1*", "*pay", "{a,b}"] {
            assert!(deny(glob).may_name_tools_of("1-bank"), "{glob}");
        }
        for glob in ["1-bnak_*", "1-banks_pay", "1-bank"] {
            assert!(!deny(glob).may_name_tools_of("1-bank"), "{glob}");
        }
    }

    #[test]
    fn a_wider_glob_includes_a_narrower_one_unless_it_spares_the_fronts_tools() {
        assert!(deny("bank_*").includes(&deny("bank_p?y")));
        assert!(!deny("bank_pay").includes(&deny("bank_*")));
        assert!(!deny("*").includes(&deny("run_python")));
    }
}
