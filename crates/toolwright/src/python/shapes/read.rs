//! Reads the shape of JSON text. It looks only at the first members of a long list, and builds no value.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::shape::{MAX_FIELDS, Shape, Source};

const MAX_DEPTH: usize = 6;
const SAMPLED_ITEMS: usize = 100;

impl Shape {
    pub(crate) fn of(json: &RawValue) -> Self {
        let mut text = serde_json::Deserializer::from_str(json.get());
        let mut shape = Reader { depth: 0 }.deserialize(&mut text).unwrap_or_default();
        shape.trim();
        shape
    }
}

#[derive(Clone, Copy)]
struct Reader {
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Shape;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Shape, D::Error> {
        if self.depth > MAX_DEPTH {
            return deserializer.deserialize_ignored_any(IgnoredAny).map(|_| Shape::default());
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader {
    type Value = Shape;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::scalar("None"))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Shape, E> {
        Ok(Shape::scalar("bool"))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Shape, E> {
        Ok(Shape::scalar("int"))
    }

    fn visit_u64<E>(self, _: u64) -> Result<Shape, E> {
        Ok(Shape::scalar("int"))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Shape, E> {
        Ok(Shape::scalar("float"))
    }

    fn visit_str<E>(self, _: &str) -> Result<Shape, E> {
        Ok(Shape::scalar("str"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut items = Shape::default();
        for _ in 0..SAMPLED_ITEMS {
            let Some(item) = list.next_element_seed(Self { depth: self.depth + 1 })? else {
                return Ok(Shape::list(items));
            };
            items.merge(item, Source::Siblings);
        }
        IgnoredAny.visit_seq(list)?;
        Ok(Shape::list(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Shape, A::Error> {
        let mut members = Vec::new();
        // One more than a record may have shows that it is a map.
        while members.len() <= MAX_FIELDS {
            let Some(key) = object.next_key()? else { return Ok(Shape::object(members)) };
            let mut shape = object.next_value_seed(Self { depth: self.depth + 1 })?;
            shape.trim();
            members.push((key, shape));
        }
        IgnoredAny.visit_map(object)?;
        Ok(Shape::object(members))
    }
}
