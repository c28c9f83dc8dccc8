//! From a raw call to checked arguments, or to every reason why not.

mod explain;
mod finding;
mod findings;
mod input_type;
mod keys;
mod mend;
mod number;
mod one_pass;
mod parse;
mod raw;
mod readings;
mod refusal;
mod shape;
mod surroundings;

use std::borrow::Cow;

use jsonschema::Validator;
use serde_json::Value;

pub use self::finding::{Mend, MendKind, Problem};
use self::findings::{Findings, Path};
pub(crate) use self::input_type::{Input, InputType};
use self::mend::Mender;
use self::one_pass::Plan;
pub(crate) use self::raw::{RawArguments, Respelling};
pub(crate) use self::refusal::{Refusal, RefusalKind};
use self::shape::Shapes;
use crate::schema::{self, Types};
use crate::text::{clip, describe};

/// What a registry allows of any call's arguments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) max_bytes: usize,
    pub(crate) max_depth: usize,
    pub(crate) mending: bool,
}

/// One tool's input schema, compiled.
pub(crate) struct Checker {
    validator: Validator,
    shapes: Shapes,
    plan: Option<Plan>,
}

impl Checker {
    /// With `reads_in_one_pass`, it also prepares for [`read_in_one_pass`](Self::read_in_one_pass).
    pub(crate) fn new(input: &Value, reads_in_one_pass: bool) -> Result<Self, String> {
        let validator = schema::compile(input).map_err(|cause| format!("its input schema is broken: {cause}"))?;
        if !input.is_object() || !Types::declared_by(input).allows(Types::OBJECT) {
            return Err("its input schema must describe an object, because arguments go by name".into());
        }
        let plan = reads_in_one_pass.then(|| Plan::new(input));
        Ok(Self { validator, shapes: Shapes::new(input), plan })
    }

    /// Checks the text while reading it into the input type. `None` means only that [`check`](Self::check) must decide.
    #[inline]
    pub(crate) fn read_in_one_pass(&self, input_type: InputType, text: &str, rules: Rules) -> Option<Input> {
        if text.len() > rules.max_bytes {
            return None;
        }
        (input_type.read_text)(text, self.plan.as_ref()?, rules.max_depth)
    }

    /// Reads and mends the arguments of the tool named `tool`, and holds them to the schema.
    pub(crate) fn check(
        &self,
        tool: &str,
        raw: Cow<'_, RawArguments>,
        respelling: Option<&Respelling>,
        rules: Rules,
    ) -> Result<(Value, Vec<Mend>), Refusal> {
        let mut findings = Findings::new(rules.mending);
        let mut value = match raw {
            Cow::Owned(RawArguments::Value(value)) => measure(&value, rules, &mut findings).map(|()| value),
            raw => match &*raw {
                RawArguments::Value(value) => measure(value, rules, &mut findings).map(|()| value.clone()),
                RawArguments::Text(text) => read_text(text, rules, &mut findings),
            },
        }
        .map_err(|unreadable| unreadable.into_refusal(tool))?;

        let mut valid = value.is_object() && self.validator.is_valid(&value);
        let may_hide_slips = findings.mending && self.shapes.has_open_objects;
        if !valid || may_hide_slips || findings.has_whole_floats || respelling.is_some() {
            let mender = Mender::new(&self.shapes, &mut findings, respelling, rules.max_depth);
            if mender.mend_arguments(&mut value) {
                valid = value.is_object() && self.validator.is_valid(&value);
            }
        }
        if !valid {
            findings.conclude_reading();
            self.explain(&value, &mut findings);
        }
        let mends = findings.into_mends(tool)?;
        Ok((value, mends))
    }

    fn explain(&self, value: &Value, findings: &mut Findings) {
        if !value.is_object() {
            findings.problem(&Path::ROOT, || format!("expected an object of named arguments, got {}", describe(value)));
        } else if explain::explain(&self.shapes, value, findings) == 0 {
            // The schema uses something that only the validator follows.
            for error in self.validator.validate(value).err().iter() {
                findings.problem_at(error.instance_path().as_str(), explain::phrase(error));
            }
        }
    }
}

/// The object that a call's text holds once its syntax is mended, whatever its schema.
pub(crate) fn read_object(text: &str) -> Option<serde_json::Map<String, Value>> {
    let mut findings = Findings::new(true);
    match surroundings::read_arguments(text, 64, &mut findings).ok()? {
        Value::Object(members) => Some(members),
        Value::String(encoded) => read_object(&encoded),
        _ => None,
    }
}

/// Why the arguments could not even be read.
#[derive(Debug)]
enum Unreadable {
    Syntax(String),
    Cut,
    TooLong(usize),
    TooDeep(usize),
}

impl Unreadable {
    fn into_refusal(self, tool: &str) -> Refusal {
        let (kind, cause) = match self {
            Self::Syntax(cause) => (RefusalKind::Invalid, format!("are not valid JSON: {cause}")),
            Self::Cut => return Refusal::cut_off(tool),
            Self::TooLong(limit) => (RefusalKind::TooLarge, format!("are over the size limit of {limit} bytes")),
            Self::TooDeep(limit) => (RefusalKind::TooLarge, format!("are over the depth limit of {limit} levels")),
        };
        Refusal::whole(kind, &format!("The arguments for `{}` {cause}. The tool did not run.", clip(tool, 128)))
    }
}

fn read_text(text: &str, rules: Rules, findings: &mut Findings) -> Result<Value, Unreadable> {
    if text.len() > rules.max_bytes {
        return Err(Unreadable::TooLong(rules.max_bytes));
    }
    surroundings::read_arguments(text, rules.max_depth, findings)
}

fn measure(value: &Value, rules: Rules, findings: &mut Findings) -> Result<(), Unreadable> {
    /// The length of the value's text, at the least.
    fn length(value: &Value, path: &Path<'_>, findings: &mut Findings) -> usize {
        match value {
            Value::String(text) => text.len() + 2,
            Value::Array(items) => {
                (0..).zip(items).map(|(index, item)| length(item, &Path::Index(path, index), findings) + 1).sum()
            }
            Value::Object(members) => {
                members.keys().for_each(|key| findings.vet_key(key, path));
                members
                    .iter()
                    .map(|(key, member)| key.len() + 4 + length(member, &Path::Key(path, key), findings))
                    .sum()
            }
            scalar => {
                if let Some(float) = scalar.as_f64().filter(|float| scalar.is_f64() && float.fract() == 0.0) {
                    findings.has_whole_floats = true;
                    // Whoever parsed it may have rounded it.
                    if float.abs() >= number::EXACT_FLOATS {
                        findings.note_written(float, None);
                    }
                }
                1
            }
        }
    }
    if schema::deeper_than(value, rules.max_depth) {
        Err(Unreadable::TooDeep(rules.max_depth))
    } else if length(value, &Path::ROOT, findings) > rules.max_bytes {
        Err(Unreadable::TooLong(rules.max_bytes))
    } else {
        Ok(())
    }
}
