//! Rewrites a script so that it calls the [library](super::library) wherever Monty would differ from CPython.
//!
//! A helper is a Python call, and slower than the operation that it stands for. So each rule leaves the script alone
//! if the [kinds](kind) of the operands, the way the value is [used](Use) or the script's [features](facts) show that
//! Monty is right as it is.

mod calls;
mod expressions;
mod facts;
mod generators;
mod kind;
mod methods;
mod operators;
mod output;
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
use self::survey::{Changes, survey};
use super::library;
use crate::python::protocol::Raise;

/// What `__post_init__` is renamed to, since Monty refuses it. `library/modules/dataclasses.py` calls it.
pub(super) const POST_INIT: &str = "_tw_post_init";

/// Gives nothing if the script is to run as it is.
pub(super) fn rewrite(source: &str, facts: &mut Facts) -> Result<Option<Rewritten>, Raise> {
    // The interpreter reports what does not parse.
    let Ok(parsed) = ruff_python_parser::parse_module(source) else { return Ok(None) };
    let body = &parsed.syntax().body;
    let changes = survey(source, body, facts)?;
    let mut pass = Rewriter::run(source, body, facts, &changes);
    if pass.made_calling_generator && !facts.features.has_calling_generators {
        // Every loop may now meet such a generator, the ones before it too.
        facts.features.has_calling_generators = true;
        pass = Rewriter::run(source, body, facts, &changes);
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
    /// It is a key whose lookup may fail, where a handler may show it.
    Noted,
}

impl Use {
    fn is_whole(self) -> bool {
        matches!(self, Self::Whole | Self::Unordered | Self::Keys | Self::Pairs)
    }
}

struct Rewriter<'a, 'f> {
    source: &'a str,
    facts: &'f Facts,
    changes: &'f Changes<'a>,
    output: Output<'a>,
    /// Set by a parent for the children that the walk has yet to reach.
    uses: HashMap<*const Expr, Use>,
    /// Whether a handler may show the text of a lookup or a division that fails here.
    is_watched: bool,
    temporaries: usize,
    made_calling_generator: bool,
    refusal: Option<Raise>,
}

impl<'a, 'f> Rewriter<'a, 'f> {
    fn run(source: &'a str, body: &'a [Stmt], facts: &'f Facts, changes: &'f Changes<'a>) -> Self {
        let mut rewriter = Self {
            source,
            facts,
            changes,
            output: Output::new(source),
            uses: HashMap::new(),
            is_watched: false,
            temporaries: 0,
            made_calling_generator: false,
            refusal: None,
        };
        if let Some(Stmt::Expr(result)) = body.last() {
            rewriter.mark(&result.value, Use::Unordered);
        }
        rewriter.visit_body(body);
        rewriter
    }

    fn mark(&mut self, expression: &Expr, usage: Use) {
        match expression {
            Expr::Starred(_) => {}
            _ => drop(self.uses.insert(expression, usage)),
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
    fn open(&mut self, helper: &str) {
        self.write(&(library::helper(helper) + "("));
    }

    /// Writes an expression from anywhere in the source, rewritten.
    fn bare(&mut self, expression: &'a Expr) {
        self.output.jump_to(expression.start());
        self.visit_expr(expression);
        self.output.copy_to(expression.end());
    }

    /// The same in parentheses, which keep its precedence and its line breaks harmless.
    fn part(&mut self, expression: &'a Expr) {
        let needs_parentheses = !expression.is_starred_expr();
        self.write(if needs_parentheses { "(" } else { "" });
        self.bare(expression);
        self.write(if needs_parentheses { ")" } else { "" });
    }

    /// Replaces a range with a call of a helper.
    fn call_helper(&mut self, range: TextRange, helper: &str, arguments: &[&'a Expr]) {
        self.replace(range, |this| {
            this.open(helper);
            for argument in arguments {
                this.part(argument);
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
