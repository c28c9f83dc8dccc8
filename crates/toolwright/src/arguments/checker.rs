//! The check of one tool's arguments, step by step.

use std::borrow::Cow;

use jsonschema::Validator;
use serde_json::Value;

use super::explain::explain;
use super::findings::Findings;
use super::graph::SchemaGraph;
use super::input_type::{Input, InputType};
use super::keys::Members;
use super::mend::Mend;
use super::mender::Mender;
use super::one_pass::RuleTable;
use super::path::Path;
use super::raw::{RawArguments, Respelling};
use super::read::read;
use super::refusal::Refusal;
use super::rules::Rules;
use super::wording::describe_error;
use crate::schema::{self, Types};
use crate::text::describe;

/// One tool's input schema, compiled.
pub(crate) struct Checker {
    validator: Validator,
    /// Holds numeric strings to their ranges, if the schema has any that may. It adds to `validator` and never
    /// replaces it, since a stricter subschema under `not` or `oneOf` would make the whole looser.
    string_ranges: Option<Validator>,
    graph: SchemaGraph,
    rule_table: Option<RuleTable>,
}

impl Checker {
    /// With `reads_in_one_pass`, it also prepares for [`read_in_one_pass`](Self::read_in_one_pass).
    pub(crate) fn new(input: &Value, reads_in_one_pass: bool) -> Result<Self, String> {
        let validator = compile(input)?;
        if !input.is_object() || !Types::declared_by(input).allows(Types::OBJECT) {
            return Err("its input schema must describe an object, because arguments go by name".into());
        }
        let extended = schema::with_string_ranges(input);
        let string_ranges = extended.as_ref().map(compile).transpose()?;
        let input = extended.as_ref().unwrap_or(input);
        let graph = SchemaGraph::new(input);
        // In an open object, serde would read an alias that the table takes for just another key, and does not check.
        let rule_table = (reads_in_one_pass && !graph.has_alias_in_open_object()).then(|| RuleTable::new(input));
        Ok(Self { validator, string_ranges, graph, rule_table })
    }

    /// Checks the text while reading it into the input type. `None` means only that [`check`](Self::check) must decide.
    #[inline]
    pub(crate) fn read_in_one_pass(&self, input_type: InputType, text: &str, rules: Rules) -> Option<Input> {
        if text.len() > rules.max_bytes {
            return None;
        }
        (input_type.read_text)(text, self.rule_table.as_ref()?, rules.max_depth)
    }

    /// Reads and mends the arguments of the tool named `tool`, and holds them to the schema.
    pub(crate) fn check(
        &self,
        tool: &str,
        raw: Cow<'_, RawArguments>,
        respelling: Option<&Respelling>,
        rules: Rules,
    ) -> Result<(Value, Vec<Mend>), Refusal> {
        let mut findings = Findings::with_mending(rules.mending);
        let mut value = read(raw, rules, &mut findings).map_err(|unreadable| unreadable.into_refusal(tool))?;
        let mut is_valid = self.is_valid(&value);

        // Even valid arguments can hold a misspelt key, an alias, `5.0` for an integer, or a provider's spellings.
        let may_hide_slips = rules.mending && self.graph.has_open_objects();
        let may_be_respelt = self.graph.has_aliases() || respelling.is_some();
        if !is_valid || may_hide_slips || may_be_respelt || findings.whole_floats.has_any() {
            let mender = Mender::new(&self.graph, &mut findings, respelling, rules.max_depth);
            let has_changed = mender.mend_arguments(&mut value);
            if has_changed {
                is_valid = self.is_valid(&value);
            }
        }

        if !is_valid {
            findings.mark_problems_conclusive();
            self.add_problems(&value, &mut findings);
        }
        let mends = findings.into_mends(tool)?;
        Ok((value, mends))
    }

    /// Whether `key` is listed by any variant of the schema that these arguments could be a part of.
    pub(crate) fn variant_lists(&self, members: &Members, key: &str) -> bool {
        let graph = &self.graph;
        let mut listing = graph.root().iter().filter(|variant| graph.names(variant, key)).peekable();
        // Of a union too large to follow, the graph knows no keys at all.
        if listing.peek().is_none() {
            return true;
        }
        listing.any(|variant| members.iter().all(|(name, value)| graph.any_takes(&graph.member(variant, name), value)))
    }

    fn validators(&self) -> impl Iterator<Item = &Validator> {
        std::iter::once(&self.validator).chain(&self.string_ranges)
    }

    fn is_valid(&self, value: &Value) -> bool {
        value.is_object() && self.validators().all(|validator| validator.is_valid(value))
    }

    /// Finds at least one problem in a value that is not valid.
    fn add_problems(&self, value: &Value, findings: &mut Findings) {
        if !value.is_object() {
            let message = || format!("expected an object of named arguments, got {}", describe(value));
            findings.add_problem(&Path::Root, message);
            return;
        }
        if explain(&self.graph, value, findings) > 0 {
            return;
        }
        // The schema uses something that only the validator follows.
        if let Some(error) = self.validators().find_map(|validator| validator.validate(value).err()) {
            findings.add_problem_at(error.instance_path().as_str(), describe_error(&error));
        }
    }
}

fn compile(input: &Value) -> Result<Validator, String> {
    schema::compile(input).map_err(|cause| format!("its input schema is broken: {cause}"))
}
