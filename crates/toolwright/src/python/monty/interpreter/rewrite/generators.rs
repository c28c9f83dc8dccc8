//! Rules that make generator expressions lazy. Monty runs each one whole, as a list.

use ruff_python_ast::visitor::source_order::walk_comprehension;
use ruff_python_ast::{Comprehension, Expr, ExprGenerator};
use ruff_text_size::TextRange;

use super::syntax::any_within;
use super::{Rewriter, Use, library};

/// Methods that ask the host for a file or the time.
const SYSTEM_METHODS: [&str; 15] = [
    "exists",
    "getenv",
    "is_dir",
    "is_file",
    "iterdir",
    "listdir",
    "now",
    "open",
    "read",
    "read_bytes",
    "read_text",
    "resolve",
    "stat",
    "today",
    "write",
];

/// The builtins and methods that give an iterator or a view of a dict.
const ITERATOR_MAKERS: [&str; 12] = [
    "elements",
    "enumerate",
    "filter",
    "finditer",
    "items",
    "iter",
    "iterdir",
    "keys",
    "map",
    "reversed",
    "values",
    "zip",
];

/// A builtin that stops at the first item that settles its answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Search {
    Any,
    All,
    Next,
}

impl<'a> Rewriter<'a, '_> {
    /// `(f(x) for x in xs if x)` becomes `generate(lambda item: [f(x) for x in (item,) if x], xs)`.
    pub(super) fn generator(&mut self, expression: &'a Expr, generator: &'a ExprGenerator, usage: Use) -> bool {
        if usage.is_whole() {
            return false;
        }
        let later_iterables = generator.generators.iter().skip(1).map(|clause| &clause.iter);
        let conditions = generator.generators.iter().flat_map(|clause| &clause.ifs);
        let deferred: Vec<&Expr> = later_iterables.chain(conditions).chain([&*generator.elt]).collect();
        let has = |test: &dyn Fn(&Expr) -> bool| deferred.iter().any(|part| any_within(part, test));
        if has(&Expr::is_await_expr) || generator.generators.iter().any(|clause| clause.is_async) {
            return false;
        }
        let may_call_host = has(&|part| part.as_call_expr().is_some_and(|call| self.may_call_host(&call.func)));
        // In a lambda, `:=` binds a variable of the lambda's. That works only for a name that is used nowhere else.
        let binds_outer_name = has(&|part| {
            let target = part.as_named_expr().and_then(|binding| binding.target.as_name_expr());
            target.is_some_and(|name| !self.places.is_named_only_within(&name.id, generator.range))
        });
        if binds_outer_name {
            if may_call_host {
                self.refuse(
                    "`:=` in a lazy generator expression is not supported for a name that is also used outside it; \
                     choose a new name, or write a list comprehension",
                );
            }
            self.uses.insert(expression, Use::Unordered);
            self.call_helper(generator.range, "iterators.one_shot", &[expression]);
            return true;
        }
        self.made_calling_generator |= may_call_host;
        self.replace(generator.range, |this| {
            this.write("(");
            this.lazy_clauses(&generator.elt, &generator.generators);
            this.write(")");
        });
        true
    }

    fn lazy_clauses(&mut self, element: &'a Expr, clauses: &'a [Comprehension]) {
        // Each clause but the last gives the generators of the next, which `flatten` joins.
        let Some((last, outer)) = clauses.split_last() else { return };
        let items: Vec<_> = clauses.iter().map(|_| self.temporary()).collect();
        for (index, item) in items.iter().enumerate() {
            if index < outer.len() {
                self.open_call("iterators.flatten");
            }
            self.open_call("iterators.generate");
            self.write(&format!("lambda {item}: ["));
        }
        self.write_grouped(element);
        for (clause, item) in clauses.iter().zip(&items).rev() {
            self.write(" for ");
            self.write_grouped(&clause.target);
            self.write(&format!(" in ({item},)"));
            self.conditions(clause);
            self.write("], ");
            self.mark(&clause.iter, Use::Pulled);
            self.write_grouped(&clause.iter);
            self.write(if std::ptr::eq(clause, last) { ")" } else { "))" });
        }
    }

    /// `any(f(x) for x in xs)` becomes a comprehension that empties its own source at the first hit:
    /// `(not not [1 for s in (stoppable(xs),) for x in s if f(x) if not s.clear()])`. No Python call is added for each
    /// item, and `f` may call the host.
    pub(super) fn search(&mut self, range: TextRange, search: Search, generator: &'a ExprGenerator, rest: &'a [Expr]) {
        self.replace(range, |this| {
            match search {
                Search::Any => this.write("(not not [1"),
                Search::All => this.write("(not [1"),
                Search::Next => {
                    this.open_call("iterators.first");
                    this.write("(");
                    for default in rest {
                        this.write_grouped(default);
                        this.write(",");
                    }
                    this.write("), [");
                    this.write_grouped(&generator.elt);
                }
            }
            let sources: Vec<_> = generator.generators.iter().map(|_| this.temporary()).collect();
            for (clause, source) in generator.generators.iter().zip(&sources) {
                this.write(&format!(" for {source} in ("));
                // `stoppable` may make a copy.
                let may_change = this.may_change(&clause.iter, generator.range);
                this.open_call(if may_change { "iterators.Stoppable" } else { "iterators.stoppable" });
                let pulls_in_body = this.iterable(&clause.iter, if may_change { Use::Pulled } else { Use::Looped });
                this.write("),)");
                this.loop_over(&clause.target, pulls_in_body, |this| this.write(source));
                this.conditions(clause);
            }
            if search != Search::Next {
                this.write(if search == Search::Any { " if " } else { " if not " });
                this.mark_tested(&generator.elt);
                this.write_grouped(&generator.elt);
            }
            sources.iter().for_each(|source| this.write(&format!(" if not {source}.clear()")));
            this.write("])");
        });
    }

    /// A `for` of a comprehension.
    pub(super) fn clause(&mut self, clause: &'a Comprehension) {
        if clause.is_async || !self.may_be_calling_generator(&clause.iter) {
            self.mark(&clause.iter, Use::Looped);
            clause.ifs.iter().for_each(|condition| self.mark_tested(condition));
            return walk_comprehension(self, clause);
        }
        self.replace(clause.range, |this| {
            this.loop_over(&clause.target, true, |this| {
                this.iterable(&clause.iter, Use::Looped);
            });
            this.conditions(clause);
        });
    }

    /// Writes what a loop runs over. Gives whether the loop must get each item through `take`.
    pub(super) fn iterable(&mut self, iterable: &'a Expr, usage: Use) -> bool {
        let pulls_in_body = self.may_be_calling_generator(iterable);
        self.mark(iterable, usage);
        if pulls_in_body {
            self.write(&library::helper("iterators.turns"));
        }
        self.write("(");
        self.write_grouped(iterable);
        self.write(")");
        pulls_in_body
    }

    fn loop_over(&mut self, target: &'a Expr, pulls_in_body: bool, write_iterable: impl FnOnce(&mut Self)) {
        if pulls_in_body {
            let turn = self.temporary();
            self.write(&format!(" for {turn} in "));
            write_iterable(self);
            self.write(" for ");
            self.write_grouped(target);
            self.write(" in ");
            self.open_call("iterators.take");
            self.write(&format!("{turn})"));
        } else {
            self.write(" for ");
            self.write_grouped(target);
            self.write(" in ");
            write_iterable(self);
        }
    }

    fn conditions(&mut self, clause: &'a Comprehension) {
        for condition in &clause.ifs {
            self.write(" if ");
            self.mark_tested(condition);
            self.write_grouped(condition);
        }
    }

    /// Whether the code in `range` may change a container that the iterable names.
    pub(super) fn may_change(&self, iterable: &Expr, range: TextRange) -> bool {
        let is_changed =
            |name: &str| self.places.is_changed_within(name, range) || self.facts.changed_by_functions.contains(name);
        any_within(iterable, |part| part.as_name_expr().is_some_and(|name| is_changed(&name.id)))
    }

    /// Whether the expression may make an iterator or a view of a dict, or is a function that does.
    pub(super) fn makes_iterator(&self, expression: &Expr) -> bool {
        let function = match expression {
            Expr::Generator(_) => return true,
            Expr::Call(call) => &*call.func,
            Expr::Name(_) if self.facts.builtin(expression).is_some() => expression,
            _ => return false,
        };
        let name = match function {
            Expr::Name(name) => name.id.as_str(),
            Expr::Attribute(method) => method.attr.as_str(),
            _ => return false,
        };
        let is_from_module = |path: String| path.starts_with("itertools.") || path.starts_with("csv.");
        ITERATOR_MAKERS.contains(&name) || self.facts.imported(function).is_some_and(is_from_module)
    }

    pub(super) fn may_be_calling_generator(&self, expression: &Expr) -> bool {
        self.facts.features.has_calling_generators && self.facts.kind(expression).may_be_iterator()
    }

    /// Whether calling this may call the host.
    pub(super) fn may_call_host(&self, function: &Expr) -> bool {
        match function {
            Expr::Name(name) => name.id == "open" || self.facts.bindings.contains_key(name.id.as_str()),
            Expr::Attribute(method) => {
                SYSTEM_METHODS.contains(&method.attr.as_str()) || self.facts.methods.contains(method.attr.as_str())
            }
            Expr::Lambda(lambda) => any_within(&lambda.body, |part| {
                part.as_call_expr().is_some_and(|call| call.func.is_lambda_expr() || self.may_call_host(&call.func))
            }),
            other => !other.is_none_literal_expr(),
        }
    }
}
