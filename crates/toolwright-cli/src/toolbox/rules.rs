//! The rules in force: those of the flags, and those of the configuration, which a gateway may reload.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, RwLock};

use toolwright::cli_support::{FunctionNames, Source, Then, approved_tools, underscored};
use toolwright::{CheckedCall, ToolSpec};

use super::config::Config;
use super::rule::Rule;
use super::state::{Registry, State};

/// Code mode's own tools.
pub(crate) const FRONT_TOOLS: [&str; 3] = ["call_tool", "run_python", "search_tools"];

pub(super) struct Rules {
    of_flags: Vec<Rule>,
    in_force: RwLock<Arc<InForce>>,
    registry: Registry,
    pub(super) functions: FunctionNames<State>,
}

#[derive(Default)]
struct InForce {
    rules: Vec<Rule>,
    /// What `autoApprove` and `alwaysAllow` list: each server's name, with a tool's name there.
    approved: HashSet<(String, String)>,
    server_names: Vec<String>,
}

impl Rules {
    pub(super) fn new(of_flags: Vec<Rule>, config: &Config, registry: &Registry) -> Self {
        let functions = FunctionNames::new(registry.clone());
        let rules = Self { of_flags, in_force: RwLock::default(), registry: registry.clone(), functions };
        rules.reconfigure(config);
        rules
    }

    pub(super) fn reconfigure(&self, config: &Config) {
        let mut approved = HashSet::new();
        for upstream in &config.upstreams {
            approved.extend(approved_tools(upstream).iter().map(|tool| (upstream.name().to_owned(), tool.clone())));
        }
        let rules = [&self.of_flags[..], &config.rules].concat();
        let in_force = InForce { rules, approved, server_names: config.names().map(String::from).collect() };
        *self.in_force.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(in_force);
    }

    fn in_force(&self) -> Arc<InForce> {
        self.in_force.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether any rule asks or denies.
    pub(super) fn may_object(&self) -> bool {
        self.in_force().rules.iter().any(|rule| rule.then != Then::Allow)
    }

    /// The strictest rule that covers a call to one of the registry's tools.
    pub(super) fn covering(&self, call: &CheckedCall<'_>) -> Option<Rule> {
        let names = LazyCell::new(|| self.names_of(call.name()));
        self.strictest(call, |rule| rule.names_any(&names))
    }

    /// The same for one of the front's tools.
    pub(super) fn covering_front_call(&self, call: &CheckedCall<'_>) -> Option<Rule> {
        self.strictest(call, |rule| rule.names_front_tool(call.name()))
    }

    fn strictest(&self, call: &CheckedCall<'_>, names_tool: impl Fn(&Rule) -> bool) -> Option<Rule> {
        let arguments = LazyCell::new(|| call.arguments().to_value());
        let covers =
            |rule: &&Rule| names_tool(rule) && (rule.when.is_empty() || rule.holds_for(call.spec(), &arguments));
        self.in_force().rules.iter().filter(covers).max_by_key(|rule| rule.then).cloned()
    }

    /// Whether a tool is denied whatever its arguments are.
    pub(super) fn denies_outright(&self, tool: &str) -> bool {
        let names = LazyCell::new(|| self.names_of(tool));
        self.in_force()
            .rules
            .iter()
            .any(|rule| rule.then == Then::Deny && rule.when.is_empty() && rule.names_any(&names))
    }

    /// Whether a call to one of the front's tools would be denied.
    pub(super) fn denies_front_call(&self, tool: &ToolSpec, arguments: &serde_json::Value) -> bool {
        let denies = |rule: &Rule| rule.then == Then::Deny && rule.names_front_tool(tool.name());
        self.in_force().rules.iter().any(|rule| denies(rule) && rule.holds_for(tool, arguments))
    }

    /// Whether the tool's own entry allows it without a question.
    pub(super) fn entry_approves(&self, source: &Source) -> bool {
        self.in_force().approved.contains(&(source.server.clone(), source.own_name.clone()))
    }

    /// A warning for each rule that fits no tool, once. One that may be meant for a server whose tools are not known yet
    /// is left for a later call.
    pub(super) fn take_unmatched(&self, front_tools: &[ToolSpec], listed_servers: &[&str]) -> Vec<String> {
        let mut warnings = Vec::new();
        let in_force = self.in_force();
        let unlisted = || in_force.server_names.iter().filter(|name| !listed_servers.contains(&name.as_str()));
        let specs = LazyCell::new(|| self.registry.specs());
        for rule in &in_force.rules {
            if rule.is_checked.load(Ordering::Relaxed) || unlisted().any(|server| rule.may_name_tools_of(server)) {
                continue;
            }
            // A file serves every command, also those that have no code mode.
            let is_about_code_mode = !rule.is_flag && FRONT_TOOLS.iter().any(|tool| rule.names_front_tool(tool));
            if is_about_code_mode && front_tools.is_empty() {
                continue;
            }
            rule.is_checked.store(true, Ordering::Relaxed);
            let mut named: Vec<&ToolSpec> =
                specs.iter().filter(|tool| rule.names_any(&self.names_of(tool.name()))).collect();
            named.extend(front_tools.iter().filter(|tool| rule.names_front_tool(tool.name())));
            let shown = if rule.is_flag { rule.to_string() } else { format!("the rule {rule}") };
            if named.is_empty() {
                warnings.push(format!("{shown} matches no tool"));
            } else if !named.iter().any(|tool| rule.when.is_about(tool)) {
                warnings.push(format!("{shown} matches no tool that lists its arguments"));
            }
        }
        warnings
    }

    /// A rule must not miss because it spells the name as scripts do.
    fn names_of(&self, tool: &str) -> Vec<String> {
        let mut names = vec![tool.to_owned(), underscored(tool, "")];
        names.extend(self.functions.of(tool));
        names
    }
}
