//! Python values to JSON and back: exactly, or not at all.

use jiter::JsonValue;
use monty_types::{MontyDate, MontyObject};
use serde_json::value::RawValue;
use serde_json::{Map, Number, Value};

use super::{prelude, set_order};
use crate::python::protocol::{Limits, Raise, Reply, STAND_IN, STAND_IN_TEXT};
use crate::text::clip;

pub(super) const FORGOTTEN_AWAIT: &str =
    "This script uses `await`, so every function of the host's must be awaited: write `await name(...)`.";

/// JSON of this size is parsed by the interpreter. Built here, a value exists three times over on its way in, and
/// has a copy of every repeated key, which takes over twenty times the size of its text.
const LARGE_JSON_BYTES: usize = 64 << 10;

/// A value for the prelude's `UNPACK`: itself, or if it is large its text as bytes, which no JSON value becomes.
pub(super) fn pack(json: Box<RawValue>) -> Result<MontyObject, Raise> {
    if json.get().len() >= LARGE_JSON_BYTES && json.get().starts_with(['[', '{']) {
        return Ok(MontyObject::Bytes(Box::<str>::from(json).into_boxed_bytes().into_vec()));
    }
    to_python(json.get())
}

/// The same for a reply to a call, which in a rehearsal may be a stand-in.
pub(super) fn pack_reply(reply: Reply) -> Result<MontyObject, Raise> {
    match reply {
        Err(raise) if raise.class == STAND_IN => Ok(MontyObject::Bytes(Vec::new())),
        reply => pack(reply?),
    }
}

fn to_python(json: &str) -> Result<MontyObject, Raise> {
    // Unlike serde_json, this parser keeps the order of keys and integers of any size.
    let parsed = JsonValue::parse(json.as_bytes(), false);
    parsed
        .map(|value| object(&value))
        .map_err(|error| Raise::new("ValueError", format!("the result cannot be read: {error}")))
}

fn object(value: &JsonValue<'_>) -> MontyObject {
    match value {
        JsonValue::Null => MontyObject::None,
        JsonValue::Bool(truth) => MontyObject::Bool(*truth),
        JsonValue::Int(integer) => MontyObject::Int(*integer),
        JsonValue::BigInt(integer) => MontyObject::BigInt(integer.clone()),
        JsonValue::Float(float) => MontyObject::Float(*float),
        JsonValue::Str(text) => MontyObject::String(text.to_string()),
        JsonValue::Array(items) => MontyObject::List(items.iter().map(object).collect()),
        JsonValue::Object(members) => MontyObject::Dict(
            members.iter().map(|(key, member)| (MontyObject::String(key.to_string()), object(member))).collect(),
        ),
    }
}

/// Converts values that together may not pass the size limit.
pub(super) struct ToJson {
    limits: Limits,
    bytes: usize,
    /// A replayed script's arguments must convert, or fail to, as they did when it paused.
    is_format_1: bool,
    /// Whether a conversion failed at something that may be an iterator.
    pub(super) may_have_met_iterator: bool,
}

impl ToJson {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, bytes: 0, is_format_1: false, may_have_met_iterator: false }
    }

    pub(super) fn for_format_1(limits: Limits) -> Self {
        Self { is_format_1: true, ..Self::new(limits) }
    }

    pub(super) fn value(&mut self, object: MontyObject) -> Result<Value, Raise> {
        self.convert(object, 0)
    }

    pub(super) fn members(
        &mut self,
        pairs: impl IntoIterator<Item = (MontyObject, MontyObject)>,
        depth: usize,
    ) -> Result<Map<String, Value>, Raise> {
        let mut members = Map::new();
        for (key, member) in pairs {
            let key = self.key(key)?;
            self.spend(key.len() + 4)?;
            if members.contains_key(&key) {
                let types = if self.is_format_1 { "both int and str" } else { "both str and another type" };
                return Err(unfit(&format!("a dict with the key {} as {types}", clip(&key, 60)), "keep one"));
            }
            members.insert(key, self.convert(member, depth)?);
        }
        Ok(members)
    }

    /// Spells a key as `json.dumps` does, and a date as it is spelt as a value.
    fn key(&self, key: MontyObject) -> Result<String, Raise> {
        use MontyObject as Py;
        let refusal = |key: &Py| unfit(&format!("a dict key of type {}", key.type_name()), "use str() on it");
        Ok(match key {
            Py::String(text) => text,
            Py::Int(integer) => integer.to_string(),
            _ if self.is_format_1 => return Err(refusal(&key)),
            Py::BigInt(integer) => integer.to_string(),
            Py::None => "null".into(),
            Py::Bool(truth) => truth.to_string(),
            Py::Float(float) if float.is_nan() => "NaN".into(),
            Py::Float(float) if float.is_infinite() => if float > 0.0 { "Infinity" } else { "-Infinity" }.into(),
            Py::Float(_) => key.py_repr(),
            _ => iso(&key).ok_or_else(|| refusal(&key))?,
        })
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Raise> {
        self.bytes += bytes;
        if self.bytes > self.limits.value_bytes {
            let message =
                format!("the value is over the size limit of {} bytes; pass less at a time", self.limits.value_bytes);
            return Err(Raise::new("ValueError", message));
        }
        Ok(())
    }

    fn convert(&mut self, object: MontyObject, depth: usize) -> Result<Value, Raise> {
        use MontyObject as Py;
        if depth > self.limits.value_depth {
            return Err(Raise::new(
                "ValueError",
                format!("the value is over the depth limit of {} levels", self.limits.value_depth),
            ));
        }
        self.spend(match &object {
            Py::String(text) | Py::Path(text) => text.len() + 3,
            Py::Int(integer) => integer.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 2,
            _ => 5,
        })?;
        Ok(match object {
            Py::None => Value::Null,
            Py::Bool(truth) => truth.into(),
            Py::Int(integer) => integer.into(),
            Py::BigInt(integer) => {
                u64::try_from(&integer).map_err(|_| unfit("an int past 64 bits", "use str() on it"))?.into()
            }
            Py::Float(float) => {
                Number::from_f64(float).ok_or_else(|| unfit(&format!("the float {float}"), "use None or str()"))?.into()
            }
            Py::String(text) | Py::Path(text) => text.into(),
            Py::Set(items) | Py::FrozenSet(items) if !self.is_format_1 => {
                let items = set_order::arrange(items).into_iter();
                items.map(|item| self.convert(item, depth + 1)).collect::<Result<Value, Raise>>()?
            }
            Py::List(items)
            | Py::Tuple(items)
            | Py::Set(items)
            | Py::FrozenSet(items)
            | Py::NamedTuple { values: items, .. } => {
                items.into_iter().map(|item| self.convert(item, depth + 1)).collect::<Result<Value, Raise>>()?
            }
            Py::Dict(pairs) => self.members(pairs, depth + 1)?.into(),
            Py::ClassInstance(instance) if instance.class_type.is_dataclass => {
                self.members(instance.attrs, depth + 1)?.into()
            }
            Py::ClassInstance(instance) if instance.class_type.name == prelude::STAND_IN_CLASS => STAND_IN_TEXT.into(),
            Py::Date(_) | Py::Time(_) | Py::DateTime(_) => iso(&object).into(),
            Py::Bytes(_) => return Err(unfit("bytes", "use .decode() or base64.b64encode(...).decode()")),
            Py::TimeDelta(_) => return Err(unfit("a timedelta", "use .total_seconds()")),
            Py::Cycle(..) => return Err(unfit("a value that contains itself", "copy the parts that are needed")),
            Py::Repr(text) if text.starts_with("<coroutine") || text.starts_with("<gather") => {
                return Err(unfit("a coroutine", "you forgot to `await` it"));
            }
            Py::Repr(text) => {
                self.may_have_met_iterator = true;
                return Err(unfit(&clip(&text, 60), "use list() or str() on it"));
            }
            other => {
                self.may_have_met_iterator = matches!(other, Py::ClassInstance(_));
                return Err(unfit(&format!("a value of type {}", other.type_name()), "use a dict, a list or str()"));
            }
        })
    }
}

fn unfit(what: &str, remedy: &str) -> Raise {
    Raise::new("TypeError", format!("{what} cannot leave the script, because JSON has no such value; {remedy}"))
}

/// Gives a date or a time in ISO 8601, and nothing for any other value.
fn iso(object: &MontyObject) -> Option<String> {
    match object {
        MontyObject::Date(date) => Some(iso_date(date)),
        MontyObject::Time(time) => {
            Some(iso_time([time.hour, time.minute, time.second], time.microsecond, time.offset_seconds))
        }
        MontyObject::DateTime(moment) => {
            let date = iso_date(&MontyDate { year: moment.year, month: moment.month, day: moment.day });
            let time = iso_time([moment.hour, moment.minute, moment.second], moment.microsecond, moment.offset_seconds);
            Some(format!("{date}T{time}"))
        }
        _ => None,
    }
}

fn iso_date(date: &MontyDate) -> String {
    format!("{:04}-{:02}-{:02}", date.year, date.month, date.day)
}

fn iso_time([hour, minute, second]: [u8; 3], microsecond: u32, offset: Option<i32>) -> String {
    let fraction = if microsecond == 0 { String::new() } else { format!(".{microsecond:06}") };
    let offset = offset.and_then(chrono::FixedOffset::east_opt).map(|offset| offset.to_string()).unwrap_or_default();
    format!("{hour:02}:{minute:02}:{second:02}{fraction}{offset}")
}
