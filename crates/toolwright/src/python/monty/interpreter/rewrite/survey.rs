//! The pass that gathers [`Facts`], and refuses what cannot be made right.

use std::collections::{HashMap, HashSet};

use ruff_python_ast::visitor::source_order::{self as walk, SourceOrderVisitor, TraversalSignal};
use ruff_python_ast::{
    AnyNodeRef, CmpOp, Comprehension, ExceptHandler, Expr, ExprBinOp, ExprCall, Operator, Parameter, Stmt, StmtClassDef,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::facts::{Facts, root};
use super::kind::Kind;
use super::special_methods::{REFUSED_METHODS, is_operator};
use super::syntax::{has_mixed_numbers, int_literal, is_int_like, is_watching};
use crate::python::protocol::Raise;

/// Monty refuses a tree that is much shallower. This bounds the recursion of the passes before it.
const MAX_DEPTH: usize = 500;

const CHANGING_METHODS: [&str; 14] = [
    "add",
    "append",
    "appendleft",
    "clear",
    "discard",
    "extend",
    "insert",
    "pop",
    "popleft",
    "remove",
    "reverse",
    "setdefault",
    "sort",
    "update",
];

/// Where in the source things happen to each variable.
#[derive(Default)]
pub(super) struct Places<'a> {
    /// Each place where its contents are changed, in order.
    changes: HashMap<&'a str, Vec<TextSize>>,
    /// From the first mention of its name to the last.
    mentions: HashMap<&'a str, TextRange>,
}

impl Places<'_> {
    pub(super) fn is_changed_within(&self, name: &str, range: TextRange) -> bool {
        let places = self.changes.get(name).map_or(&[][..], Vec::as_slice);
        places.get(places.partition_point(|place| *place < range.start())).is_some_and(|place| range.contains(*place))
    }

    pub(super) fn is_named_only_within(&self, name: &str, range: TextRange) -> bool {
        self.mentions.get(name).is_none_or(|mentions| range.contains_range(*mentions))
    }
}

pub(super) fn survey<'a>(source: &'a str, body: &'a [Stmt], facts: &mut Facts) -> Result<Places<'a>, Raise> {
    let mut depth = Depth::default();
    depth.visit_body(body);
    if depth.is_too_deep {
        return Err(Raise::new("SyntaxError", "the source is too deeply nested; split long expressions into steps"));
    }
    let mut survey = Survey {
        source,
        facts,
        places: Places::default(),
        settled: HashSet::new(),
        is_in_function: false,
        is_watched: false,
        refusal: None,
    };
    survey.visit_body(body);
    survey.refusal.map_or(Ok(survey.places), Err)
}

#[derive(Default)]
struct Depth {
    levels: usize,
    is_too_deep: bool,
}

impl<'a> SourceOrderVisitor<'a> for Depth {
    fn enter_node(&mut self, _: AnyNodeRef<'a>) -> TraversalSignal {
        self.levels += 1;
        self.is_too_deep |= self.levels > MAX_DEPTH;
        if self.is_too_deep { TraversalSignal::Skip } else { TraversalSignal::Traverse }
    }

    fn leave_node(&mut self, _: AnyNodeRef<'a>) {
        self.levels = self.levels.saturating_sub(1);
    }
}

struct Survey<'a, 'f> {
    source: &'a str,
    facts: &'f mut Facts,
    places: Places<'a>,
    /// Expressions that their parent has dealt with: names that it bound, and sets whose order cannot show.
    settled: HashSet<TextRange>,
    is_in_function: bool,
    is_watched: bool,
    refusal: Option<Raise>,
}

impl<'a> Survey<'a, '_> {
    fn bind(&mut self, target: &Expr, kind: Kind) {
        if let Expr::Name(name) = target {
            self.facts.bind(&name.id, kind);
            self.settled.insert(name.range);
        }
    }

    fn bind_loop(&mut self, target: &Expr, iterable: &Expr) {
        if iterable.as_call_expr().is_some_and(|call| self.facts.builtin(&call.func) == Some("range")) {
            self.bind(target, Kind::Int);
        }
    }

    fn change(&mut self, target: &'a Expr) {
        let Some(name) = root(target) else { return };
        self.places.changes.entry(name).or_default().push(target.start());
        if self.is_in_function {
            self.facts.changed_by_functions.insert(name.to_owned());
        }
    }

    fn mention(&mut self, name: &'a str, range: TextRange) {
        let mentions = self.places.mentions.entry(name).or_insert(range);
        *mentions = mentions.cover(range);
    }

    fn class(&mut self, class: &StmtClassDef) {
        self.facts.bind(&class.name, Kind::Plain);
        for method in class.body.iter().filter_map(Stmt::as_function_def_stmt) {
            self.facts.methods.insert(method.name.to_string());
            if is_operator(&method.name) {
                self.facts.classes_with_operators.insert(class.name.to_string());
            }
            if let Some((name, remedy)) = REFUSED_METHODS.iter().find(|(name, _)| method.name.as_str() == *name) {
                let message =
                    format!("`{name}` of class {} would never be called; remove it, and {remedy}", class.name);
                self.refusal.get_or_insert(Raise::new("NotImplementedError", message));
            }
        }
    }

    fn call(&mut self, call: &'a ExprCall) {
        let name = match &*call.func {
            Expr::Name(name) => name.id.as_str(),
            Expr::Attribute(method) => {
                if CHANGING_METHODS.contains(&method.attr.as_str()) {
                    self.change(&method.value);
                }
                method.attr.as_str()
            }
            _ => return,
        };
        if self.is_watched {
            self.facts.watched_functions.insert(name.to_owned());
        }
        // The order of a set cannot show through these, so `len(set(xs))` does not turn on the helpers for sets.
        if matches!(name, "len" | "sorted" | "min" | "max") && call.arguments.keywords.is_empty() {
            self.settled.extend(call.arguments.args.iter().map(Ranged::range));
        }
        if self.settled.contains(&call.range()) {
            self.settled.insert(call.func.range());
        }
        self.facts.features.has_huge_ints |= matches!(name, "factorial" | "comb" | "perm");
    }

    /// Looks for signs of an int past 2**53, and of a set.
    fn operation(&mut self, operation: &ExprBinOp) {
        let (left, right) = (int_literal(&operation.left), int_literal(&operation.right));
        let features = &mut self.facts.features;
        features.has_huge_ints |= match (operation.op, left, right) {
            (Operator::Pow, Some(base), Some(exponent)) => (base as f64).powf(exponent as f64) >= 1e15,
            (Operator::Pow, Some(_), None) => true,
            (Operator::Pow | Operator::LShift, _, Some(exponent)) => exponent >= 32,
            _ => false,
        };
        // The views of a dict give sets too.
        let is_view = |side: &Expr| {
            let method = side.as_call_expr().and_then(|call| call.func.as_attribute_expr());
            method.is_some_and(|method| method.attr.as_str() == "keys")
        };
        features.has_sets |= is_view(&operation.left) && !self.settled.contains(&operation.range);
    }

    fn text(&mut self, text: &str, spelling: &str) {
        // The parser has put a replacement character in the place of each surrogate.
        if text.contains(char::REPLACEMENT_CHARACTER) && spelling.to_ascii_lowercase().contains("\\ud") {
            let message = "surrogates are not supported; write the character itself, or an escape such as \\U0001F600";
            self.refusal.get_or_insert(Raise::new("NotImplementedError", message));
        }
        let features = &mut self.facts.features;
        features.has_non_ascii_text |= text.chars().any(|c| !c.is_ascii() && c.is_alphanumeric());
        features.has_separators |= text.contains(['\x1c', '\x1d', '\x1e', '\x1f']);
        features.has_grouped_digits |= text.contains('_') && text.trim().replace('_', "").parse::<f64>().is_ok();
    }
}

impl<'a> SourceOrderVisitor<'a> for Survey<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let outer = (self.is_in_function, self.is_watched);
        match statement {
            Stmt::FunctionDef(function) => {
                self.facts.bind(&function.name, Kind::Plain);
                self.facts.functions.insert(function.name.to_string());
                self.is_in_function = true;
            }
            Stmt::ClassDef(class) => self.class(class),
            Stmt::Assign(assignment) => {
                let kind = self.facts.kind(&assignment.value);
                assignment.targets.iter().for_each(|target| self.bind(target, kind));
            }
            Stmt::AugAssign(assignment) => {
                self.change(&assignment.target);
                let stays_int = self.facts.kind(&assignment.value) == Kind::Int && assignment.op != Operator::Div;
                match self.facts.kind(&assignment.target) {
                    Kind::Int if !stays_int => self.bind(&assignment.target, Kind::Number),
                    kind => self.bind(&assignment.target, kind),
                }
            }
            Stmt::For(repeat) => self.bind_loop(&repeat.target, &repeat.iter),
            Stmt::Try(attempt) if is_watching(attempt) => {
                self.facts.features.has_watching_handler = true;
                self.is_watched = true;
            }
            Stmt::Import(import) => {
                for alias in &import.names {
                    let name = alias.asname.as_ref().unwrap_or(&alias.name);
                    self.facts.imports.insert(name.to_string(), alias.name.to_string());
                }
            }
            Stmt::ImportFrom(import) => {
                for alias in &import.names {
                    let path = format!("{}.{}", import.module.as_deref().unwrap_or_default(), alias.name);
                    self.facts.imports.insert(alias.asname.as_ref().unwrap_or(&alias.name).to_string(), path);
                }
            }
            _ => {}
        }
        walk::walk_stmt(self, statement);
        (self.is_in_function, self.is_watched) = outer;
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Name(name) = expression {
            self.mention(&name.id, name.range);
        }
        let is_settled = self.settled.contains(&expression.range());
        let features = &mut self.facts.features;
        match expression {
            Expr::Name(_) | Expr::Set(_) | Expr::SetComp(_) if is_settled => {}
            Expr::Name(name) if name.ctx.is_store() => self.facts.bind(&name.id, Kind::Unknown),
            Expr::Name(name) => features.has_sets |= matches!(name.id.as_str(), "set" | "frozenset"),
            Expr::Set(_) | Expr::SetComp(_) => features.has_sets = true,
            Expr::Compare(comparison) if matches!(*comparison.ops, [CmpOp::In | CmpOp::NotIn]) => {
                self.settled.extend(comparison.comparators.iter().map(Ranged::range));
            }
            Expr::Subscript(subscript) if !subscript.ctx.is_load() => {
                features.has_int_like_keys |= is_int_like(&subscript.slice);
                self.change(&subscript.value);
            }
            Expr::List(list) => features.has_mixed_numbers |= has_mixed_numbers(&list.elts),
            Expr::Tuple(tuple) => features.has_mixed_numbers |= has_mixed_numbers(&tuple.elts),
            Expr::Dict(dict) => features.has_int_like_keys |= dict.iter_keys().flatten().any(is_int_like),
            Expr::NumberLiteral(literal) if literal.value.is_int() => {
                features.has_huge_ints |= int_literal(expression).is_none_or(|integer| integer > 1 << 53);
            }
            Expr::StringLiteral(literal) => self.text(literal.value.to_str(), &self.source[literal.range]),
            Expr::BinOp(operation) => self.operation(operation),
            Expr::Call(call) => self.call(call),
            _ => {}
        }
        walk::walk_expr(self, expression);
    }

    fn visit_comprehension(&mut self, clause: &'a Comprehension) {
        self.bind_loop(&clause.target, &clause.iter);
        walk::walk_comprehension(self, clause);
    }

    fn visit_parameter(&mut self, parameter: &'a Parameter) {
        self.mention(&parameter.name, parameter.range);
        self.facts.bind(&parameter.name, Kind::Unknown);
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(clause) = handler;
        if let Some(name) = &clause.name {
            self.facts.bind(name, Kind::Plain);
            self.facts.errors.insert(name.to_string());
        }
        walk::walk_except_handler(self, handler);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}
}
