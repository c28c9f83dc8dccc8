//! Parts a change of configuration into what may apply at once, and what needs the user's word.
//!
//! A model may have written the change. So what applies at once allows only what both configurations allow, and whatever
//! is not surely as strict as before counts as a loosening.

use toolwright::cli_support::{Then, UpstreamExt};

use super::config::Config;
use super::rule::Rule;

pub(super) struct Narrowed {
    pub(super) config: Config,
    /// What the new configuration would allow beyond that.
    pub(super) loosenings: Vec<Loosening>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Loosening {
    /// It holds no secret, so it may be logged.
    pub(super) summary: String,
    /// What only the user who is asked sees.
    pub(super) details: Option<String>,
}

pub(super) fn narrow(old: &Config, new: &Config) -> Narrowed {
    let mut narrowed = Narrowed { config: new.clone(), loosenings: Vec::new() };
    narrowed.narrow_servers(old, new);
    narrowed.narrow_rules(&old.rules, &new.rules);
    narrowed
}

impl Narrowed {
    fn note(&mut self, summary: String, details: Option<String>) {
        self.loosenings.push(Loosening { summary, details });
    }

    fn narrow_servers(&mut self, old: &Config, new: &Config) {
        self.config.upstreams.clear();
        for server in &new.upstreams {
            let name = serde_json::json!(server.name());
            let Some(running) = old.upstreams.iter().find(|running| running.name() == server.name()) else {
                let rules = Some(server.describe_rules().to_string()).filter(|rules| rules != "[]");
                let rules = rules.unwrap_or("none, whatever it may have had before".into());
                let details = format!("{}. Its entry's rules: {rules}", server.describe_launch(None));
                self.note(format!("Start the server {name}"), Some(details));
                continue;
            };
            if !server.is_reached_like(running) {
                let before = running.describe_launch(Some(running));
                let after = server.describe_launch(Some(running));
                let earlier =
                    if before == after { "Only a secret has changed".into() } else { format!("It was {before}") };
                self.note(format!("Restart the server {name}"), Some(format!("{after}. {earlier}")));
            }
            if !server.is_as_strict_as(running) {
                let (before, after) = (running.describe_rules(), server.describe_rules());
                self.note(format!("Change the rules of the server {name} from {before} to {after}"), None);
            }
            self.config.upstreams.push(running.restricted_by(server));
        }
    }

    fn narrow_rules(&mut self, old: &[Rule], new: &[Rule]) {
        let is_among = |rule: &Rule, rules: &[Rule]| rules.iter().any(|wider| wider.includes(rule));
        self.config.rules.clear();
        for rule in new {
            if rule.then != Then::Allow || is_among(rule, old) {
                self.config.rules.push(rule.clone());
            } else {
                self.note(format!("Add the rule {rule}"), None);
            }
        }
        for rule in old {
            if is_among(rule, &self.config.rules) {
                continue;
            }
            if rule.then != Then::Allow {
                self.note(format!("Drop or weaken the rule {rule}"), None);
                self.config.rules.push(rule.clone());
            } else if is_among(rule, new) {
                // The wider rule that replaces it has to wait.
                self.config.rules.push(rule.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::{Value, json};

    use super::*;
    use crate::toolbox::ToolFlags;

    fn config(document: &Value) -> Config {
        #[derive(Parser)]
        struct Line {
            #[command(flatten)]
            flags: ToolFlags,
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, document.to_string()).unwrap();
        Config::read(&Line::parse_from(["toolwright", "--config", file.path().to_str().unwrap()]).flags).unwrap()
    }

    fn with_rules(rules: &[&Value]) -> Config {
        config(&json!({ "mcpServers": {}, "toolwright": { "rules": rules } }))
    }

    fn with_entry(keys: &Value) -> Config {
        let mut entry = json!({ "command": "bank" });
        entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        config(&json!({ "mcpServers": { "bank": entry } }))
    }

    fn rule(then: &str, cents: &Value) -> Value {
        json!({ "tool": "bank_pay", "when": { "cents": cents }, "then": then })
    }

    #[test]
    fn each_tightening_of_a_rule_needs_no_question_and_its_reverse_does() {
        let (up_to, from) = (|n: u32| json!({ "maximum": n }), |n: u32| json!({ "minimum": n }));
        for (loose, tight) in [
            (rule("allow", &up_to(500)), rule("allow", &up_to(100))),
            (rule("allow", &up_to(500)), rule("ask", &up_to(500))),
            (rule("ask", &from(500)), rule("deny", &from(500))),
            (rule("deny", &from(500)), rule("deny", &from(100))),
            (rule("deny", &from(500)), json!({ "tool": "bank_*", "then": "deny" })),
            (json!({ "tool": "bank_*", "then": "allow" }), rule("allow", &up_to(100))),
        ] {
            let (loose, tight) = (with_rules(&[&loose]), with_rules(&[&tight]));
            assert_eq!(narrow(&loose, &tight).loosenings, [], "{}", tight.rules[0]);
            let reversed = narrow(&tight, &loose);
            assert!(!reversed.loosenings.is_empty(), "{}", tight.rules[0]);
            assert!(reversed.config.rules.iter().any(|rule| rule.includes(&tight.rules[0])), "{}", tight.rules[0]);
            assert_eq!(narrow(&tight, &reversed.config).loosenings, []);
        }
    }

    #[test]
    fn each_tightening_of_an_entry_needs_no_question_and_its_reverse_does() {
        for (loose, tight) in [
            (json!({}), json!({ "disabledTools": ["pay"] })),
            (json!({ "disabledTools": ["pay"] }), json!({ "disabledTools": ["refund", "pay"] })),
            (json!({ "includeTools": ["pay", "list"] }), json!({ "includeTools": ["list"] })),
            (json!({ "autoApprove": ["pay"] }), json!({})),
            (json!({}), json!({ "disabled": true })),
        ] {
            let (loose, tight) = (with_entry(&loose), with_entry(&tight));
            assert_eq!(narrow(&loose, &tight).loosenings, []);
            let reversed = narrow(&tight, &loose);
            assert_eq!(reversed.loosenings.len(), 1);
            assert_eq!(narrow(&tight, &reversed.config).loosenings, []);
        }
    }

    #[test]
    fn a_tightening_that_came_with_a_loosening_cannot_be_taken_back_unasked() {
        let (deny, allow) = (json!({ "tool": "a", "then": "deny" }), json!({ "tool": "b", "then": "allow" }));
        let in_force = narrow(&with_rules(&[]), &with_rules(&[&deny, &allow])).config;
        let summary = r#"Drop or weaken the rule {"tool": "a", "then": "deny"}"#.to_owned();
        assert_eq!(narrow(&in_force, &with_rules(&[])).loosenings, [Loosening { summary, details: None }]);
    }
}
