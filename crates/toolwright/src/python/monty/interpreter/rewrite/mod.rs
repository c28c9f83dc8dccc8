//! Rewrites a script so that it calls the [library](super::library) wherever Monty would differ from CPython.
//!
//! A helper is a Python call, and slower than the operation that it stands for. So each rule leaves the script alone
//! if the [kinds](kind) of the operands, the way the value is [used](Use) or the script's [features](facts) show that
//! Monty is right as it is. For example, `x ** y` becomes `_tw_numbers__power((x), (y), )`, and `x ** 2` stays.
//!
//! [`survey`] first gathers facts about the whole script. [`Rewriter`] then walks the tree and copies the source,
//! while the rules in the other files replace pieces of it. A rule that returns `true` has written its children too.
//!
//! Three terms recur:
//!
//! - A *gap* is an error that Monty raises only because it lacks something. No `except` may swallow one.
//! - Code is *watched* if it runs in a `try` whose handler can tell Monty's errors from CPython's, as
//!   `except KeyError as e` can. Only there are lookups and divisions made to fail in CPython's words.
//! - A *calling generator* is one that may call the host. Monty cannot do that from inside `__next__`, so a script
//!   with one takes items in another way, which `library/iterators.py` explains.

mod calls;
mod expressions;
mod facts;
mod generators;
mod kind;
mod methods;
mod operators;
mod output;
mod special_methods;
mod statements;
mod survey;
mod syntax;

use std::collections::HashMap;

use ruff_python_ast::visitor::source_order::{self as walk, SourceOrderVisitor};
use ruff_python_ast::{Comprehension, ExceptHandler, Expr, InterpolatedStringElement, Stmt};
use ruff_text_size::{Ranged, TextRange};

pub(super) use self::facts::Facts;
use self::output::Output;
pub(super) use self::output::Rewritten;
use self::survey::{Places, survey};
use super::{library, prelude};
use crate::python::protocol::Raise;

/// What `__post_init__` is renamed to, since Monty refuses it. `library/modules/dataclasses.py` calls it.
pub(super) const POST_INIT: &str = "_tw_post_init";

/// Gives nothing if the script is to run as it is.
pub(super) fn rewrite(source: &str, facts: &mut Facts) -> Result<Option<Rewritten>, Raise> {
    // The interpreter reports what does not parse.
    let Ok(parsed) = ruff_python_parser::parse_module(source) else { return Ok(None) };
    let body = &parsed.syntax().body;
    let places = survey(source, body, facts)?;
    let mut pass = Rewriter::run(source, body, facts, &places);
    // These two features show only in rewriting. They bear on code that came earlier too, so that takes a second pass.
    let Rewriter { made_calling_generator, made_escaping_iterator, .. } = pass;
    if (made_calling_generator && !facts.features.has_calling_generators)
        || (made_escaping_iterator && !facts.features.has_escaping_iterators)
    {
        facts.features.has_calling_generators |= made_calling_generator;
        facts.features.has_escaping_iterators |= made_escaping_iterator;
        pass = Rewriter::run(source, body, facts, &places);
    }
    let Rewriter { output, refusal, .. } = pass;
    if let Some(refusal) = refusal {
        return Err(refusal);
    }
    let mut setup = String::new();
    // Where the script also binds the name of a builtin, only Python's scopes can tell which of the two is meant.
    for (name, helper) in calls::REPLACED {
        if facts.is_bound(name) && facts.replaced_builtins.insert(name.to_owned()) {
            setup += &format!("{name} = {}\n", library::helper(helper));
        }
    }
    Ok(output.finish(setup))
}

/// What is done with the value of an expression.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Anything.
    Value,
    /// It is called.
    Called,
    /// It is given to a function or a variable, so a method here is one that is left uncalled.
    Passed,
    /// All its items are taken at once, so a list does as well as an iterator.
    Whole,
    /// As `Whole`, and their order does not matter.
    Unordered,
    /// As `Whole`, and they become the keys of a dict, some of them equal numbers of different types.
    Keys,
    /// As `Keys`, but they are pairs of a key and a value.
    Pairs,
    /// A loop takes its items, and leaves alone whatever they come from.
    Looped,
    /// Its items are taken one by one, at any time.
    Pulled,
    /// It is turned into text.
    Shown,
    /// It is added or subtracted.
    Added,
    /// It is looked up in watched code, so a `KeyError` may have to show it.
    LookupKey,
}

impl Use {
    fn is_whole(self) -> bool {
        matches!(self, Self::Whole | Self::Unordered | Self::Keys | Self::Pairs)
    }
}

struct Rewriter<'a, 'f> {
    source: &'a str,
    facts: &'f Facts,
    places: &'f Places<'a>,
    output: Output<'a>,
    /// Set by a parent for the children that the walk has yet to reach.
    uses: HashMap<*const Expr, Use>,
    /// Likewise, a helper that a child's value must pass through, whatever its use.
    outer_helpers: HashMap<*const Expr, &'static str>,
    /// Whether the code at hand is watched.
    is_watched: bool,
    /// Outside a function, `return` gives the script's result.
    is_in_function: bool,
    /// How many variables of its own it has made, so that each gets a new name.
    temporaries: usize,
    made_calling_generator: bool,
    made_escaping_iterator: bool,
    /// The first reason not to run the script.
    refusal: Option<Raise>,
}

impl<'a, 'f> Rewriter<'a, 'f> {
    fn run(source: &'a str, body: &'a [Stmt], facts: &'f Facts, places: &'f Places<'a>) -> Self {
        let mut rewriter = Self {
            source,
            facts,
            places,
            output: Output::new(source),
            uses: HashMap::new(),
            outer_helpers: HashMap::new(),
            is_watched: false,
            is_in_function: false,
            temporaries: 0,
            made_calling_generator: false,
            made_escaping_iterator: false,
            refusal: None,
        };
        if let [steps @ .., Stmt::Expr(last)] = body {
            rewriter.visit_body(steps);
            rewriter.result(&last.value);
        } else {
            rewriter.visit_body(body);
        }
        rewriter
    }

    /// The script's last expression, or what it gives to `return`. Its value leaves as JSON.
    fn result(&mut self, value: &'a Expr) {
        self.mark(value, Use::Unordered);
        self.made_escaping_iterator |= self.makes_iterator(value);
        if !self.facts.features.has_escaping_iterators {
            return self.visit_expr(value);
        }
        self.replace(value.range(), |this| {
            this.write(&format!("{}(", prelude::GIVE_RESULT));
            this.write_grouped(value);
            this.write(")");
        });
    }

    /// Records how a child will be used. What a `*` unpacks is marked when the walk gets there.
    fn mark(&mut self, expression: &Expr, usage: Use) {
        if !expression.is_starred_expr() {
            self.uses.insert(expression, usage);
        }
    }

    fn pass_through(&mut self, expression: &Expr, helper: &'static str) {
        if !expression.is_starred_expr() {
            self.outer_helpers.insert(expression, helper);
        }
    }

    /// Leaves out a range of the source, and has `write` put something in its place.
    fn replace(&mut self, range: TextRange, write: impl FnOnce(&mut Self)) {
        self.output.copy_to(range.start());
        write(self);
        self.output.jump_to(range.end());
    }

    fn write(&mut self, text: &str) {
        self.output.write(text);
    }

    /// Writes the start of a call of a helper.
    fn open_call(&mut self, helper: &str) {
        self.write(&(library::helper(helper) + "("));
    }

    /// Writes an expression from anywhere in the source, rewritten.
    fn write_expression(&mut self, expression: &'a Expr) {
        self.output.jump_to(expression.start());
        self.visit_expr(expression);
        self.output.copy_to(expression.end());
    }

    /// The same in parentheses, which keep its precedence and its line breaks harmless.
    fn write_grouped(&mut self, expression: &'a Expr) {
        let needs_parentheses = !expression.is_starred_expr();
        self.write(if needs_parentheses { "(" } else { "" });
        self.write_expression(expression);
        self.write(if needs_parentheses { ")" } else { "" });
    }

    /// Replaces a range with a call of a helper.
    fn call_helper(&mut self, range: TextRange, helper: &str, arguments: &[&'a Expr]) {
        self.replace(range, |this| {
            this.open_call(helper);
            for argument in arguments {
                this.write_grouped(argument);
                this.write(", ");
            }
            this.write(")");
        });
    }

    fn refuse(&mut self, message: &str) {
        self.refusal.get_or_insert(Raise::new("NotImplementedError", message));
    }

    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("_tw_item{}", self.temporaries)
    }

    fn watching(&mut self, is_watched: bool, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_watched, is_watched);
        visit(self);
        self.is_watched = outer;
    }
}

impl<'a> SourceOrderVisitor<'a> for Rewriter<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if !self.statement(statement) {
            walk::walk_stmt(self, statement);
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let usage = self.uses.remove(&std::ptr::from_ref(expression)).unwrap_or(Use::Value);
        self.expression(expression, usage);
    }

    fn visit_comprehension(&mut self, clause: &'a Comprehension) {
        self.clause(clause);
    }

    fn visit_except_handler(&mut self, ExceptHandler::ExceptHandler(handler): &'a ExceptHandler) {
        self.handler(handler);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a InterpolatedStringElement) {
        if !element.as_interpolation().is_some_and(|field| self.field(field)) {
            walk::walk_interpolated_string_element(self, element);
        }
    }

    /// Monty never evaluates one.
    fn visit_annotation(&mut self, _: &'a Expr) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(source: &str) -> Option<String> {
        rewrite(source, &mut Facts::default()).unwrap().map(|script| script.code)
    }

    #[test]
    fn ordinary_code_is_left_alone() {
        for source in [
            "1 + 1",
            "for i in range(1000): tool(i)",
            "total = 0\nfor row in rows:\n  total += row['n'] * 2 - row['m'] / 3 % 7 // 2\n  total -= row['k'] ** 2",
            "[line.strip().split() for line in lines if line[0] not in {'#', ';'}]",
            "sorted(set(x.lower() for x in names)), dict(zip(keys, values)), sum(1 for x in xs if x)",
            "not python at all",
        ] {
            assert_eq!(code(source), None, "{source}");
        }
    }

    #[test]
    fn the_code_grows_in_proportion_to_the_source() {
        for (open, close) in [("any(x for x in ", ")"), ("(y for y in z if ", ")"), ("f'{", "=}'"), ("a ** (", ")")] {
            let size = |depth| code(&format!("{}a ** b{}", open.repeat(depth), close.repeat(depth))).unwrap().len();
            assert!(size(40) < size(10) * 20, "{open}");
        }
    }

    #[test]
    fn a_very_deep_tree_is_refused() {
        assert!(rewrite(&("1+".repeat(1_000) + "1"), &mut Facts::default()).is_err());
    }
}
