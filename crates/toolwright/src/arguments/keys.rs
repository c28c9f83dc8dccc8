//! What an object's keys say: which variant of a union was meant, and which key a misspelt one stands for.

use serde_json::{Map, Value};

use super::shape::{Shapes, Way, Ways};
use crate::schema::Types;
use crate::text::folded;

pub(super) type Members = Map<String, Value>;

const WRAPPERS: [&str; 6] = ["arguments", "args", "input", "parameters", "params", "properties"];

pub(super) fn are_twins(left: &str, right: &str) -> bool {
    folded(left).eq(folded(right))
}

/// The listed keys, absent from `members`, that `key` differs from only in case, `_` or `-`.
pub(super) fn absent_twins<'a>(shapes: &'a Shapes, ways: &[Way], members: &Members, key: &str) -> Vec<&'a str> {
    if ways.iter().any(|way| shapes.lists(way, key)) {
        return Vec::new();
    }
    // Where other keys are invited, this one may be meant as it is, unless the call is wrong without its twin.
    let is_needed =
        |way: &Way, name| !shapes.invites_other_keys(way) || shapes.required(way).any(|needed| needed == name);
    let mut twins: Vec<&str> = (ways.iter().flat_map(|way| shapes.listed(way)))
        .filter(|name| are_twins(name, key) && !members.contains_key(*name))
        .filter(|&name| ways.iter().all(|way| is_needed(way, name)))
        .collect();
    twins.sort_unstable();
    twins.dedup();
    twins
}

/// The lone key of `members`, if it can only be a wrapper around the real ones.
pub(super) fn wrapper<'a>(shapes: &Shapes, ways: &[Way], members: &'a Members) -> Option<&'a str> {
    let key = members.keys().next().filter(|key| members.len() == 1 && WRAPPERS.contains(&key.as_str()))?;
    let is_foreign = |way: &Way| {
        !shapes.lists(way, key)
            && !shapes.listed(way).any(|name| are_twins(name, key))
            && (!shapes.invites_other_keys(way) || shapes.required(way).next().is_some())
    };
    ways.iter().all(is_foreign).then_some(key)
}

/// The object ways that come nearest to `members`. A way that the object satisfies is always among them.
pub(super) fn likeliest<'a>(shapes: &Shapes, ways: &'a [Way], members: &Members) -> Ways<'a> {
    let ways = shapes.admitting(ways, Types::OBJECT);
    if ways.len() < 2 {
        return ways;
    }
    let distances: Vec<Distance> = ways.iter().map(|way| distance(shapes, way, members)).collect();
    let least = distances.iter().min();
    ways.iter().zip(&distances).filter(|(_, distance)| Some(*distance) == least).map(|(way, _)| way.clone()).collect()
}

/// Compared field by field, so a tag outweighs everything else.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    wrong_tags: usize,
    wrong_keys: usize,
    misspelt_tags: usize,
}

fn distance(shapes: &Shapes, way: &Way, members: &Members) -> Distance {
    let mut distance = Distance::default();
    let sent = |name: &str| members.get(name).or_else(|| Some(members.iter().find(|(key, _)| are_twins(key, name))?.1));
    for name in shapes.listed(way) {
        let is_required = shapes.required(way).any(|required| required == name);
        if let Some(tag) = tag(shapes, way, name)
            && let Some(value) = sent(name).filter(|value| is_required || !value.is_null())
            && !jsonschema::json::cmp::equal(&tag, value)
        {
            match spelling(&tag).zip(spelling(value)) {
                Some((wanted, sent)) if wanted == sent => distance.misspelt_tags = 1,
                _ => distance.wrong_tags = 1,
            }
        }
    }
    let is_refused =
        |key: &str| shapes.member(way, key).is_empty() && !shapes.listed(way).any(|name| are_twins(name, key));
    distance.wrong_keys = shapes.required(way).filter(|name| sent(name).is_none()).count()
        + members.keys().filter(|key| is_refused(key)).count();
    distance
}

/// The one value that a way allows under `key`, if there is only one.
pub(super) fn tag(shapes: &Shapes, way: &Way, key: &str) -> Option<Value> {
    let member = shapes.member(way, key);
    let [only] = &member[..] else { return None };
    let mut choices = shapes.choices(only)?;
    choices.next().filter(|_| choices.next().is_none()).cloned()
}

fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if text.len() <= 256 => Some(text.to_lowercase()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
