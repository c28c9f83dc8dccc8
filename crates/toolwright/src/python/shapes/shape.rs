//! A shape, how two are merged, and how one is written.

use std::collections::{BTreeMap, BTreeSet};

use super::keys::{is_a_usual_name, may_be_a_name};
use crate::text::clip;

/// An object with more keys than this is taken for a map.
pub(super) const MAX_FIELDS: usize = 100;
/// Of all the records in one shape together.
const MAX_FIELDS_IN_ALL: usize = 200;
const MAX_TEXT_BYTES: usize = 1_500;

/// All that has been seen in one place. The default is that nothing has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Shape {
    /// The Python names of the plain types.
    scalars: BTreeSet<&'static str>,
    /// Present if there was a list.
    items: Option<Box<Shape>>,
    object: Option<Object>,
}

#[derive(Clone, Debug, PartialEq)]
enum Object {
    Record(Record),
    /// Its keys are data, so only the shape of its values is kept.
    Map(Box<Shape>),
}

#[derive(Clone, Debug, PartialEq)]
struct Record {
    fields: BTreeMap<String, Field>,
    /// Several objects of one result had the same keys, as rows do.
    is_repeated: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Field {
    shape: Shape,
    is_optional: bool,
}

/// How to write an object that could be either a record or a map, such as `{"oslo": 3, "rome": 19}`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Caution {
    /// For a model that has just been given this very result.
    ShowKeys,
    HideKeys,
}

/// Where two shapes come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// They are members of one list or map.
    Siblings,
    /// They are two results. The same map may have been read twice, so equal keys prove nothing.
    Results,
}

impl Shape {
    pub(super) fn scalar(name: &'static str) -> Self {
        Self { scalars: BTreeSet::from([name]), ..Self::default() }
    }

    pub(super) fn list(items: Self) -> Self {
        Self { items: Some(Box::new(items)), ..Self::default() }
    }

    pub(super) fn object(members: Vec<(String, Self)>) -> Self {
        let fields = members.into_iter().map(|(key, shape)| (key, Field { shape, is_optional: false })).collect();
        Self { object: Some(Object::from(Record { fields, is_repeated: false })), ..Self::default() }
    }

    pub(super) fn merge(&mut self, other: Self, source: Source) {
        self.scalars.extend(other.scalars);
        if let Some(items) = other.items {
            self.items.get_or_insert_default().merge(*items, source);
        }
        self.object = match (self.object.take(), other.object) {
            (Some(own), Some(other)) => Some(own.merged(other, source)),
            (own, other) => own.or(other),
        };
    }

    /// Bounds the shape's size. A record for which there is no room is left as a map of anything.
    pub(super) fn trim(&mut self) {
        self.trim_within(&mut { MAX_FIELDS_IN_ALL });
    }

    fn trim_within(&mut self, room: &mut usize) {
        if let Some(items) = &mut self.items {
            items.trim_within(room);
        }
        match &mut self.object {
            Some(Object::Record(record)) if record.fields.len() <= *room => {
                *room -= record.fields.len();
                record.fields.values_mut().for_each(|field| field.shape.trim_within(room));
            }
            Some(Object::Map(values)) => values.trim_within(room),
            Some(object) => *object = Object::Map(Box::default()),
            None => {}
        }
    }

    pub(super) fn has_keys(&self) -> bool {
        self.object.is_some() || self.items.as_ref().is_some_and(|items| items.has_keys())
    }

    /// On one line, much as Python's types are written: `list[{"id": int, "note"?: str | None}]`.
    pub(crate) fn text(&self, caution: Caution) -> String {
        clip(&self.whole_text(caution), MAX_TEXT_BYTES).into_owned()
    }

    fn whole_text(&self, caution: Caution) -> String {
        let mut options: Vec<String> = self.object.iter().map(|object| object.text(caution)).collect();
        options.extend(self.items.iter().map(|items| format!("list[{}]", items.whole_text(caution))));
        // This order puts `None` last.
        options.extend(self.scalars.iter().rev().map(|name| (*name).to_owned()));
        if options.is_empty() { "Any".to_owned() } else { options.join(" | ") }
    }

    /// Whether anything but `None` has been seen.
    fn is_known(&self) -> bool {
        self.items.is_some() || self.object.is_some() || self.scalars.iter().any(|name| *name != "None")
    }

    /// Whether `other` could be a value of the same map. `None` fits anything, and so does any number another.
    fn is_like(&self, other: &Self) -> bool {
        let kind = |shape: &Self| {
            let as_number = |name: &&'static str| if *name == "int" { "float" } else { *name };
            let scalars: BTreeSet<&str> = shape.scalars.iter().filter(|name| **name != "None").map(as_number).collect();
            (scalars, shape.items.is_some(), shape.object.is_some())
        };
        kind(self) == kind(other) || !other.is_known()
    }
}

impl From<Record> for Object {
    fn from(record: Record) -> Self {
        let is_map = record.fields.len() > MAX_FIELDS || !record.fields.keys().all(|key| may_be_a_name(key));
        if is_map { Self::Map(Box::new(record.values())) } else { Self::Record(record) }
    }
}

impl Object {
    fn merged(self, other: Self, source: Source) -> Self {
        match (self, other) {
            (Self::Record(own), Self::Record(other)) => own.merged(other, source).into(),
            (own, other) => {
                let mut values = own.values();
                values.merge(other.values(), source);
                Self::Map(Box::new(values))
            }
        }
    }

    fn values(self) -> Shape {
        match self {
            Self::Record(record) => record.values(),
            Self::Map(values) => *values,
        }
    }

    fn text(&self, caution: Caution) -> String {
        match self {
            Self::Record(record) if record.fields.is_empty() => "dict".to_owned(),
            Self::Record(record) if caution == Caution::ShowKeys || !record.may_be_a_map() => {
                let field_text = |(key, field): (&String, &Field)| {
                    let mark = if field.is_optional { "?" } else { "" };
                    format!("\"{key}\"{mark}: {}", field.shape.whole_text(caution))
                };
                format!("{{{}}}", record.fields.iter().map(field_text).collect::<Vec<_>>().join(", "))
            }
            map => format!("dict[str, {}]", map.clone().values().whole_text(caution)),
        }
    }
}

impl Record {
    fn merged(mut self, other: Self, source: Source) -> Self {
        let is_row =
            source == Source::Siblings && !self.fields.is_empty() && self.fields.keys().eq(other.fields.keys());
        self.is_repeated |= other.is_repeated || is_row;
        for (key, field) in &mut self.fields {
            field.is_optional |= !other.fields.contains_key(key);
        }
        for (key, field) in other.fields {
            let own = self.fields.entry(key).or_insert(Field { shape: Shape::default(), is_optional: true });
            own.is_optional |= field.is_optional;
            own.shape.merge(field.shape, source);
        }
        self
    }

    /// The shape of all its values together.
    fn values(self) -> Shape {
        let mut values = Shape::default();
        for field in self.fields.into_values() {
            values.merge(field.shape, Source::Siblings);
        }
        values
    }

    /// A map's values are alike, and its keys are neither the usual names nor the same from one object to the next.
    fn may_be_a_map(&self) -> bool {
        let shapes = || self.fields.values().map(|field| &field.shape);
        // A large map may have a note or a count among its entries.
        let most = self.fields.len() - self.fields.len() / 10;
        let has_like_values = shapes().any(|one| shapes().filter(|other| one.is_like(other)).count() >= most);
        let usual_names = self.fields.keys().filter(|key| is_a_usual_name(key)).count();
        let is_rows = self.is_repeated && self.fields.values().any(|field| !field.is_optional);
        has_like_values && usual_names * 2 < self.fields.len() && !is_rows
    }
}

#[cfg(test)]
mod tests {
    use serde_json::value::to_raw_value;
    use serde_json::{Value, json};

    use super::*;

    fn shape(value: &Value) -> Shape {
        Shape::of(&to_raw_value(value).unwrap())
    }

    #[test]
    fn rows_are_merged_and_no_value_is_kept() {
        let rows = json!([{ "id": 1, "payee": "shop", "tags": ["a"] }, { "id": 2.5, "payee": null, "open": true }]);
        let expected = r#"list[{"id": int | float, "open"?: bool, "payee": str | None, "tags"?: list[str]}]"#;
        assert_eq!(shape(&rows).text(Caution::HideKeys), expected);
        assert_eq!(
            shape(&json!({ "items": [], "meta": {} })).text(Caution::HideKeys),
            r#"{"items": list[Any], "meta": dict}"#
        );
    }

    #[test]
    fn keys_that_are_data_are_never_shown() {
        let by_address =
            json!({ "a@example.com": { "unread": 1, "starred": 2 }, "admin": { "unread": 0, "starred": 0 } });
        for caution in [Caution::ShowKeys, Caution::HideKeys] {
            assert_eq!(shape(&by_address).text(caution), r#"dict[str, {"starred": int, "unread": int}]"#);
        }
    }

    #[test]
    fn keys_that_may_be_data_are_hidden_however_often_they_are_read() {
        for map in [json!({ "oslo": 3, "rome": 19.5, "lima": null }), json!({ "oslo": 3, "rome": 1, "total": 4 })] {
            let mut seen = shape(&map);
            seen.merge(shape(&map), Source::Results);
            assert!(seen.text(Caution::HideKeys).starts_with("dict[str, int"), "{map}");
            assert!(seen.text(Caution::ShowKeys).contains("oslo"));
        }
        assert_eq!(
            shape(&json!({ "width": 1, "height": 2 })).text(Caution::HideKeys),
            r#"{"height": int, "width": int}"#
        );
    }

    #[test]
    fn a_shape_is_small_whatever_the_result() {
        let letters = || ('a'..='z').map(String::from);
        let nest = |inner: Value| Value::Object(letters().map(|key| (key, inner.clone())).collect());
        let large = shape(&nest(nest(nest(json!(1)))));
        assert!(format!("{large:?}").matches("Field").count() <= MAX_FIELDS_IN_ALL);
        assert!(large.text(Caution::ShowKeys).len() <= MAX_TEXT_BYTES + 3);
    }
}
