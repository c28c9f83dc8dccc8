//! A `Deserializer` that wraps serde_json's and holds each token against its rule.
//!
//! serde passes control back and forth: a type asks a deserializer for a value, which calls the type's visitor, which
//! asks for each item or member with a seed. [`Checked`] wraps all three, so that the rule of the current place goes
//! along with every call.

use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::rule::{DOUBT, PropertySet, Rule, RuleId};
use super::rule_table::RuleTable;
use crate::arguments::reserved::is_reserved_key;
use crate::schema::Types;

/// Reads `text` as a `T`, if it is surely valid. `None` leaves the verdict to the full check.
#[inline]
pub(crate) fn read<T: DeserializeOwned>(text: &str, rule_table: &RuleTable, max_depth: usize) -> Option<T> {
    let reading = Reading { rule_table, depth_left: Cell::new(max_depth), doubted: Cell::new(false) };
    let mut json = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(reading.at(rule_table.root).wrap(&mut json)).ok()?;
    json.end().ok()?;
    if reading.doubted.get() { None } else { Some(value) }
}

/// What all places share while one text is read.
struct Reading<'a> {
    rule_table: &'a RuleTable,
    depth_left: Cell<usize>,
    /// Kept apart from the error, which a `Deserialize` impl may swallow.
    doubted: Cell<bool>,
}

impl Reading<'_> {
    #[inline]
    fn at(&self, rule: RuleId) -> Place<'_> {
        Place { reading: self, rule: &self.rule_table.rules[rule] }
    }
}

/// The value that is being read, with its rule.
#[derive(Clone, Copy)]
struct Place<'a> {
    reading: &'a Reading<'a>,
    rule: &'a Rule,
}

impl<'a> Place<'a> {
    #[inline]
    fn wrap<T>(self, inner: T) -> Checked<'a, T> {
        Checked { place: self, inner }
    }

    #[inline]
    fn require<E: Error>(self, holds: bool) -> Result<(), E> {
        if holds { Ok(()) } else { Err(self.doubt()) }
    }

    /// Gives up. Nobody reads the error, so it has no message.
    #[cold]
    fn doubt<E: Error>(self) -> E {
        self.reading.doubted.set(true);
        E::custom("")
    }

    /// Passes an outcome on, and remembers if it was an error.
    #[inline]
    fn watch<T, E>(self, outcome: Result<T, E>) -> Result<T, E> {
        if outcome.is_err() {
            self.reading.doubted.set(true);
        }
        outcome
    }

    /// Reads an array or an object, one level down.
    #[inline]
    fn descend<T, E: Error>(self, container: Types, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let depth_left = self.reading.depth_left.get();
        self.require(depth_left > 0 && self.rule.types.allows(container))?;
        self.reading.depth_left.set(depth_left - 1);
        let outcome = read();
        self.reading.depth_left.set(depth_left);
        outcome
    }

    #[inline]
    fn read_object<'de, A: MapAccess<'de>, T>(
        self,
        inner: A,
        visit: impl FnOnce(&mut Members<'a, '_, 'de, A>) -> Result<T, A::Error>,
    ) -> Result<T, A::Error> {
        self.descend(Types::OBJECT, || {
            let mut members =
                Members { place: self, inner, seen: 0, seen_others: &mut None, value_rule: DOUBT, has_ended: false };
            let value = visit(&mut members)?;
            // A visitor may stop early, and what it left unread has not been checked.
            let is_read_in_full = members.has_ended || members.next_key::<IgnoredAny>()?.is_none();
            let has_required = members.seen & self.rule.required == self.rule.required;
            self.require(is_read_in_full && has_required)?;
            Ok(value)
        })
    }
}

/// A deserializer, a seed or a visitor, held to a rule.
struct Checked<'a, T> {
    place: Place<'a>,
    inner: T,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Checked<'_, D> {
    type Error = D::Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.place.watch(self.inner.deserialize_any(self.place.wrap(visitor)))
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.place.watch(self.inner.deserialize_option(self.place.wrap(visitor)))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, D::Error> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.deserialize_any(Variant(visitor))
    }

    // Even an ignored value goes through the visitor below, where it is checked.
    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Checked<'_, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(self.place.wrap(deserializer))
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Checked<'_, V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(formatter)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<V::Value, E> {
        self.place.require(self.place.rule.types.allows(Types::BOOLEAN))?;
        self.inner.visit_bool(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<V::Value, E> {
        self.place.require(self.place.rule.takes_integer(value.into()))?;
        self.inner.visit_i64(value)
    }

    #[inline]
    fn visit_u64<E: Error>(self, value: u64) -> Result<V::Value, E> {
        self.place.require(self.place.rule.takes_integer(value.into()))?;
        self.inner.visit_u64(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<V::Value, E> {
        self.place.require(self.place.rule.takes_float(value))?;
        self.inner.visit_f64(value)
    }

    #[inline]
    fn visit_str<E: Error>(self, text: &str) -> Result<V::Value, E> {
        self.place.require(self.place.rule.takes_text(text))?;
        self.inner.visit_str(text)
    }

    #[inline]
    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.visit_str(text)
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.place.require(self.place.rule.types.allows(Types::NULL))?;
        self.inner.visit_unit()
    }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.place.require(self.place.rule.types.allows(Types::NULL))?;
        self.inner.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(self.place.wrap(deserializer))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        let place = self.place;
        place.descend(Types::ARRAY, || {
            // serde_json itself fails if the visitor leaves items unread.
            let mut items = Items { place: place.reading.at(place.rule.items), inner, count: 0 };
            let value = self.inner.visit_seq(&mut items)?;
            place.require(place.rule.item_count.contains(&items.count))?;
            Ok(value)
        })
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, inner: A) -> Result<V::Value, A::Error> {
        self.place.read_object(inner, |members| self.inner.visit_map(members))
    }
}

/// Presents a string or a one-key object as an enum's variant.
struct Variant<V>(V);

impl<'de, V: Visitor<'de>> Visitor<'de> for Variant<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(formatter)
    }

    #[inline]
    fn visit_str<E: Error>(self, name: &str) -> Result<V::Value, E> {
        self.0.visit_enum(StrDeserializer::new(name))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(MapAccessDeserializer::new(members))
    }
}

/// The items of an array, each held to the rule of `place`.
struct Items<'a, A> {
    place: Place<'a>,
    inner: A,
    count: usize,
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Items<'_, A> {
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        let item = self.place.watch(self.inner.next_element_seed(self.place.wrap(seed)))?;
        self.count += usize::from(item.is_some());
        Ok(item)
    }
}

/// The members of the object at `place`, each held to the rule for its key.
struct Members<'a, 'b, 'de, A> {
    place: Place<'a>,
    inner: A,
    /// The listed keys so far.
    seen: PropertySet,
    /// The other keys so far. Most objects have none, and then no set is made.
    seen_others: &'b mut Option<HashSet<&'de str>>,
    /// The rule for the value of the key that was read last.
    value_rule: RuleId,
    has_ended: bool,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Members<'_, '_, 'de, A> {
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        // A key with an escape in it cannot be borrowed, so it fails here and goes to the full check.
        let Some(key) = self.place.watch(self.inner.next_key::<&'de str>())? else {
            self.has_ended = true;
            return Ok(None);
        };
        let rule = self.place.rule;
        let is_new = match rule.position_of(key) {
            Some(position) => {
                self.value_rule = rule.properties[position].rule;
                let seen_before = self.seen;
                self.seen |= 1 << position;
                self.seen != seen_before
            }
            None => {
                self.value_rule = rule.other_keys;
                !is_reserved_key(key) && self.seen_others.get_or_insert_default().insert(key)
            }
        };
        self.place.require(is_new)?;
        seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let value_place = self.place.reading.at(self.value_rule);
        self.place.watch(self.inner.next_value_seed(value_place.wrap(seed)))
    }
}
