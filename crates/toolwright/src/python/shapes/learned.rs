//! The shapes that one script has seen, and those that are remembered for each caller.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::{Mutex, MutexGuard};

use serde_json::value::RawValue;

use super::shape::{Caution, Shape, Source};
use crate::approval::Sender;
use crate::context::Scope;
use crate::sync::lock;
use crate::text::clip_name;

/// Counted once for each caller of each tool.
const MAX_SHAPES: usize = 2_048;
/// How many tools' keys an error lists.
const LISTED_TOOLS: usize = 5;

/// By the name of the tool or function.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeenShapes {
    tools: BTreeMap<String, Seen>,
    results: usize,
}

#[derive(Clone, Debug, Default)]
struct Seen {
    shape: Shape,
    results: usize,
    /// The number of its latest result, among those of all the tools.
    latest: usize,
}

impl SeenShapes {
    /// Counts a result. Only a tool's first, second, fourth, eighth and so on are read, so that a loop pays little.
    pub(crate) fn sample(&mut self, tool: &str, value: impl FnOnce() -> Option<Box<RawValue>>) {
        if !self.tools.contains_key(tool) {
            self.tools.insert(tool.to_owned(), Seen::default());
        }
        let Some(seen) = self.tools.get_mut(tool) else { return };
        self.results += 1;
        seen.results += 1;
        seen.latest = self.results;
        if seen.results.is_power_of_two()
            && let Some(value) = value()
        {
            seen.shape.merge(Shape::of(&value), Source::Results);
            seen.shape.trim();
        }
    }

    /// Lines to follow a `KeyError`, with the latest results first. `None` if no result had keys.
    pub(crate) fn existing_keys(&self) -> Option<String> {
        let mut with_keys: Vec<_> = self.tools.iter().filter(|(_, seen)| seen.shape.has_keys()).collect();
        with_keys.sort_by_key(|(_, seen)| std::cmp::Reverse(seen.latest));
        let mut text = String::from("\nThe results had these keys:");
        for (tool, seen) in with_keys.iter().take(LISTED_TOOLS) {
            let _ = write!(text, "\n  {}: {}", clip_name(tool), seen.shape.text(Caution::ShowKeys));
        }
        (!with_keys.is_empty()).then_some(text)
    }
}

/// What a caller has been given says something of their data, so no other caller is shown it.
#[derive(Default)]
pub(crate) struct LearnedShapes(Mutex<Table>);

#[derive(Default)]
struct Table {
    shapes: HashMap<(Sender, String), Learned>,
    updates: u64,
}

#[derive(Default)]
struct Learned {
    shape: Shape,
    last_update: u64,
}

impl LearnedShapes {
    fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.0)
    }

    pub(crate) fn learn(&self, scope: &Scope, seen: &SeenShapes) {
        for (tool, seen) in seen.tools.iter().filter(|(_, seen)| seen.shape != Shape::default()) {
            self.table().add((Sender::of(scope), tool.clone()), seen.shape.clone());
        }
    }

    /// What a tool has returned to this caller.
    pub(crate) fn text_for(&self, scope: &Scope, tool: &str) -> Option<String> {
        let table = self.table();
        Some(table.shapes.get(&(Sender::of(scope), tool.to_owned()))?.shape.text(Caution::HideKeys))
    }
}

impl Table {
    fn add(&mut self, key: (Sender, String), shape: Shape) {
        self.updates += 1;
        let learned = self.shapes.entry(key).or_default();
        learned.shape.merge(shape, Source::Results);
        learned.shape.trim();
        learned.last_update = self.updates;
        if self.shapes.len() > MAX_SHAPES {
            let oldest = self.shapes.values().map(|learned| learned.last_update).min();
            self.shapes.retain(|_, learned| Some(learned.last_update) != oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shape_that_was_seen_longest_ago_is_forgotten_first() {
        let mut table = Table::default();
        let key = |number: usize| (Sender::of(&Scope::default()), number.to_string());
        for number in (0..MAX_SHAPES).chain([0, MAX_SHAPES]) {
            table.add(key(number), Shape::scalar("int"));
        }
        assert_eq!(table.shapes.len(), MAX_SHAPES);
        assert!(table.shapes.contains_key(&key(0)) && !table.shapes.contains_key(&key(1)));
    }
}
