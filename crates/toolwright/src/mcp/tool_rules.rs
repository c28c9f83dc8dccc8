//! Which of a server's tools are barred or must be asked about, by the names that a configuration gives them.
//!
//! Clients join a server's name to a tool's in several ways, and people mix them up. So a rule that matches letter
//! for letter decides, and one that matches only in another spelling can tighten but never loosen.
//!
//! For the tool `erase` of the server `s`:
//!
//! | Pattern | Matches |
//! | --- | --- |
//! | `erase` | exactly in an entry's own list. Among a client's permissions it is a built-in tool, and does not match. |
//! | `s_erase`, `s_*`, `mcp:s:erase` | exactly among a client's permissions, and loosely in an entry's own list |
//! | `mcp__s__erase`, `s/Erase` | loosely |
//! | `mcp__s` | loosely, as does every other tool of `s` |

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::spelling::underscored;
use crate::text::{folded, quote};

const WILDCARDS: [char; 2] = ['*', '?'];

/// Each is stricter than the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Offer,
    AskIfWrite,
    Ask,
    Bar,
}

impl Verdict {
    fn word(self) -> &'static str {
        match self {
            Self::Offer => "offered",
            Self::AskIfWrite => "asked about if it writes",
            Self::Ask => "asked about",
            Self::Bar => "barred",
        }
    }
}

/// How a rule names a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    /// By its name at the server, though the server's name is accepted in front.
    Own,
    /// With the server's name in front. A name without it is one of the client's built-in tools.
    Joined,
}

#[derive(Clone, Debug)]
struct Rule {
    pattern: String,
    verdict: Verdict,
    /// It should match a tool and has not yet. Clones share this, so whoever started the server can read it.
    is_unmatched: Arc<AtomicBool>,
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.pattern == other.pattern && self.verdict == other.verdict
    }
}

/// The rules under one key of a configuration. The last that matches wins.
#[derive(Clone, Debug)]
pub(super) struct RuleList {
    key: String,
    naming: Naming,
    rules: Vec<Rule>,
    /// The verdict on a tool that no rule matches.
    otherwise: Verdict,
}

impl RuleList {
    pub(super) fn new(key: &str, naming: Naming, otherwise: Verdict) -> Self {
        Self { key: key.to_owned(), naming, rules: Vec::new(), otherwise }
    }

    pub(super) fn push(&mut self, pattern: &str, verdict: Verdict) {
        self.rules.push(Rule { pattern: pattern.to_owned(), verdict, is_unmatched: Arc::new(AtomicBool::new(true)) });
    }

    pub(super) fn restricts(&self) -> bool {
        self.otherwise != Verdict::Offer || self.restricting_patterns().next().is_some()
    }

    pub(super) fn restricting_patterns(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter(|rule| rule.verdict != Verdict::Offer).map(|rule| rule.pattern.as_str())
    }

    /// Of a list about all servers, the part that may bear on this one.
    pub(super) fn covering(&self, server: &str) -> Self {
        let mut list = Self::new(&self.key, self.naming, self.otherwise);
        for rule in &self.rules {
            if self.naming == Naming::Joined && !may_cover(&rule.pattern, server) {
                continue;
            }
            let restricts = rule.verdict != Verdict::Offer;
            let is_bare_server = self.naming == Naming::Joined && rule.pattern == server;
            let is_whole_server = restricts && (is_bare_server || is_marked_server(&rule.pattern, server));
            // A rule that does not name this server may well be meant for another.
            let should_match = restricts && !is_whole_server && names_server(&rule.pattern, server);
            list.rules.push(Rule {
                pattern: if is_whole_server { "*".to_owned() } else { rule.pattern.clone() },
                verdict: rule.verdict,
                is_unmatched: Arc::new(AtomicBool::new(should_match)),
            });
        }
        list
    }

    /// Whether it surely gives no tool a milder verdict than `other` does.
    fn is_as_strict_as(&self, other: &Self) -> bool {
        let has_all_of = |list: &Self, of: &Self| of.rules.iter().all(|rule| list.rules.contains(rule));
        // Where all rules have one verdict, their order does not count.
        let all_say = |verdict| self.rules.iter().chain(&other.rules).all(|rule| rule.verdict == verdict);
        let restricts_more = |verdict| verdict >= self.otherwise && all_say(verdict) && has_all_of(self, other);
        let has_fewer_exceptions = all_say(Verdict::Offer) && has_all_of(other, self);
        self.naming == other.naming
            && self.otherwise >= other.otherwise
            && (self.rules == other.rules
                || has_fewer_exceptions
                || restricts_more(Verdict::Bar)
                || restricts_more(Verdict::Ask))
    }

    fn verdict(&self, tool: &ToolName<'_>) -> Verdict {
        let mut verdict = self.otherwise;
        for rule in &self.rules {
            if tool.matches_exactly(&rule.pattern, self.naming) {
                verdict = rule.verdict;
            } else if rule.verdict != Verdict::Offer && tool.matches_loosely(&rule.pattern, self.naming) {
                verdict = verdict.max(rule.verdict);
            } else {
                continue;
            }
            rule.is_unmatched.store(false, Ordering::Relaxed);
        }
        verdict
    }
}

/// All the lists that bind one server. The strictest wins.
#[derive(Clone, Debug, Default)]
pub(super) struct ToolRules {
    lists: Vec<RuleList>,
}

impl ToolRules {
    pub(super) fn add(&mut self, list: RuleList) {
        if list.restricts() {
            self.lists.push(list);
        }
    }

    pub(super) fn with(mut self, other: Self) -> Self {
        self.lists.extend(other.lists);
        self
    }

    /// Its lists that may restrict something which `other` does not.
    pub(super) fn not_implied_by(&self, other: &Self) -> Self {
        let mut lists = self.lists.clone();
        lists.retain(|list| !other.lists.iter().any(|stricter| stricter.is_as_strict_as(list)));
        Self { lists }
    }

    pub(super) fn is_as_strict_as(&self, other: &Self) -> bool {
        other.not_implied_by(self).lists.is_empty()
    }

    /// Each list under its key, for a person.
    pub(super) fn describe(&self) -> Vec<Value> {
        let describe = |list: &RuleList| {
            let rules = list.rules.iter().map(|rule| format!("{}: {}", rule.pattern, rule.verdict.word()));
            let rest = (list.otherwise != Verdict::Offer).then(|| format!("any other: {}", list.otherwise.word()));
            json!({ &list.key: rules.chain(rest).collect::<Vec<_>>() })
        };
        self.lists.iter().map(describe).collect()
    }

    /// The keys of the configuration that the lists came from.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.lists.iter().map(|list| list.key.as_str())
    }

    /// The verdict on a tool, by its name at the server. Each rule that matches it is noted as having matched.
    pub(super) fn verdict(&self, server: &str, tool: &str) -> Verdict {
        let tool = ToolName { server, tool };
        self.lists.iter().map(|list| list.verdict(&tool)).max().unwrap_or(Verdict::Offer)
    }

    /// A warning for each rule that has matched none of the tools judged so far.
    pub(super) fn unmatched(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for list in &self.lists {
            for rule in list.rules.iter().filter(|rule| rule.is_unmatched.load(Ordering::Relaxed)) {
                warnings.push(format!("{} under {} matches no tool", quote(&rule.pattern), quote(&list.key)));
            }
        }
        warnings
    }
}

struct ToolName<'a> {
    server: &'a str,
    tool: &'a str,
}

impl ToolName<'_> {
    fn matches_exactly(&self, pattern: &str, naming: Naming) -> bool {
        let Self { server, tool } = self;
        match naming {
            Naming::Own => pattern == *tool,
            // These are the spellings of Zed and of opencode, whose rules can make exceptions.
            Naming::Joined => {
                pattern == format!("mcp:{server}:{tool}")
                    || glob_matches(pattern, &underscored(&format!("{server}_{tool}"), "-"))
            }
        }
    }

    fn matches_loosely(&self, pattern: &str, naming: Naming) -> bool {
        let (loose_pattern, loose_tool) = (loose(pattern), loose(self.tool));
        let mut prefixes = Vec::new();
        if naming == Naming::Own {
            // The second lets `*_erase` match `erase`, as it would with any server's name in front.
            prefixes.extend([String::new(), "_".to_owned()]);
        }
        // Otherwise `*file*` would match every tool of a server called `filesystem`.
        if naming == Naming::Joined || loose_pattern.starts_with("mcp") || names_server(pattern, self.server) {
            prefixes.extend(prefixes_of(&loose(self.server)));
        }
        prefixes.into_iter().any(|prefix| {
            let name = prefix + &loose_tool;
            glob_matches(&loose_pattern, &name) || folded(&loose_pattern).eq(folded(&name))
        })
    }
}

/// Whether a pattern for joined names starts with this server's name.
fn names_server(pattern: &str, server: &str) -> bool {
    let loose_pattern = loose(pattern);
    let has_prefix = prefixes_of(&loose(server)).iter().any(|prefix| loose_pattern.starts_with(prefix));
    has_prefix || pattern == server || is_marked_server(pattern, server)
}

/// Whether a pattern for joined names could match a tool of this server, going by what precedes its first wildcard.
pub(super) fn may_cover(pattern: &str, server: &str) -> bool {
    if names_server(pattern, server) {
        return true;
    }
    let Some((start, _)) = pattern.split_once(WILDCARDS) else { return false };
    // Hyphens count here, so that `github_*` leaves a server called `github-enterprise` alone.
    let spell = |name: &str| underscored(name, "-").to_lowercase();
    prefixes_of(&spell(server)).iter().any(|prefix| prefix.starts_with(&spell(start)))
}

/// Whether a pattern for servers' names matches this one, in any letter case and punctuation.
pub(super) fn is_server(pattern: &str, server: &str) -> bool {
    glob_matches(&loose(pattern.trim()), &loose(server))
}

/// `mcp__github` stands for all the tools of `github`.
fn is_marked_server(pattern: &str, server: &str) -> bool {
    let pattern = loose(pattern);
    let rest = pattern.strip_prefix("mcp__").or(pattern.strip_prefix("mcp_"));
    rest == Some(&loose(server))
}

/// What the clients put before a tool's name, once their punctuation is `_`.
fn prefixes_of(server: &str) -> [String; 5] {
    [
        format!("{server}_"),
        format!("{server}__"),
        format!("_{server}_"),
        format!("mcp_{server}_"),
        format!("mcp__{server}__"),
    ]
}

/// A name or a pattern in lower case, with `_` for its punctuation.
fn loose(name: &str) -> String {
    name.trim().to_lowercase().replace(|c: char| !c.is_alphanumeric() && !WILDCARDS.contains(&c), "_")
}

/// `*` is any run of characters and `?` is any one. No client gives brackets or braces a meaning.
fn glob_matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(WILDCARDS) {
        return pattern == name;
    }
    let name: Vec<char> = name.chars().collect();
    // Whether the pattern so far matches the start of the name, for each length of that start.
    let mut matches = vec![false; name.len() + 1];
    matches[0] = true;
    for wanted in pattern.chars() {
        if wanted == '*' {
            for length in 1..=name.len() {
                matches[length] |= matches[length - 1];
            }
        } else {
            for length in (1..=name.len()).rev() {
                matches[length] = matches[length - 1] && (wanted == '?' || wanted == name[length - 1]);
            }
            matches[0] = false;
        }
    }
    matches[name.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(naming: Naming, rules: &[(&str, Verdict)]) -> RuleList {
        let mut list = RuleList::new("key", naming, Verdict::Offer);
        for (pattern, verdict) in rules {
            list.push(pattern, *verdict);
        }
        list
    }

    fn rules_of(list: RuleList) -> ToolRules {
        let mut rules = ToolRules::default();
        rules.add(list);
        rules
    }

    #[test]
    fn a_barred_name_matches_in_every_spelling() {
        for pattern in [
            "drop_table",
            "DROP_TABLE",
            "dropTable",
            " drop-table ",
            "drop_*",
            "*_drop_table",
            "my-db_drop_table",
            "my_db__drop_table",
            "mcp__my-db__drop_table",
            "mcp_my-db_drop_table",
            "mcp:my-db:drop_table",
            "@my-db/drop_table",
        ] {
            let rules = rules_of(list(Naming::Own, &[(pattern, Verdict::Bar)]));
            assert_eq!(rules.verdict("my-db", "drop_table"), Verdict::Bar, "{pattern}");
            assert_eq!(rules.verdict("my-db", "query"), Verdict::Offer, "{pattern}");
        }
    }

    #[test]
    fn a_glob_for_own_names_does_not_match_the_servers_name() {
        let rules = rules_of(list(Naming::Own, &[("*file*", Verdict::Bar)]));
        assert_eq!(rules.verdict("filesystem", "write_file"), Verdict::Bar);
        assert_eq!(rules.verdict("filesystem", "list_directory"), Verdict::Offer);
    }

    #[test]
    fn only_an_exact_match_loosens() {
        let shared =
            list(Naming::Joined, &[("*", Verdict::Bar), ("s_read", Verdict::Offer), ("S_WRITE", Verdict::Ask)]);
        let rules = rules_of(shared.covering("s"));
        assert_eq!(rules.verdict("s", "read"), Verdict::Offer);
        assert_eq!(rules.verdict("s", "Read"), Verdict::Bar);
        assert_eq!(rules.verdict("s", "write"), Verdict::Bar);
    }

    #[test]
    fn a_rule_for_one_server_leaves_its_namesakes_alone() {
        for pattern in ["github_*", "mcp__github", "mcp__github__*", "github"] {
            let shared = list(Naming::Joined, &[(pattern, Verdict::Bar)]);
            assert_eq!(rules_of(shared.covering("github")).verdict("github", "push"), Verdict::Bar, "{pattern}");
            assert!(!shared.covering("github-enterprise").restricts(), "{pattern}");
        }
    }

    #[test]
    fn a_rule_that_matches_nothing_is_reported_by_any_clone() {
        let rules = rules_of(list(Naming::Own, &[("erase", Verdict::Bar), ("earse", Verdict::Bar)]));
        rules.clone().verdict("s", "erase");
        assert_eq!(rules.unmatched(), [r#""earse" under "key" matches no tool"#]);
    }

    #[test]
    fn globs_have_two_wildcards() {
        assert!(glob_matches("a*b?", "a-b-bé") && glob_matches("*", "") && glob_matches("[a]*", "[a]"));
        assert!(!glob_matches("a*b?", "ab") && !glob_matches("?", "") && !glob_matches("[a]*", "a"));
    }
}
