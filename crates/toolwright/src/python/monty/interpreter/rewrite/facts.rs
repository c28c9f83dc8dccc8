//! What is known of a script before it is rewritten. In a REPL this builds up from snippet to snippet.
//!
//! Names are taken without regard to scope: one that is bound anywhere counts as bound everywhere.

use std::collections::{BTreeSet, HashMap, HashSet};

use ruff_python_ast::Expr;

use super::kind::Kind;

#[derive(Default)]
pub(crate) struct Facts {
    /// Every name that is bound, other than by an import.
    pub(super) bindings: HashMap<String, Kind>,
    /// The dotted path of each imported name.
    pub(super) imports: HashMap<String, String>,
    /// Every name that `def` binds.
    pub(super) functions: HashSet<String>,
    /// The names of the methods of the script's classes.
    pub(super) methods: HashSet<String>,
    /// The script's classes that define an operator, such as `__lt__`, which Monty refuses with a `TypeError`.
    pub(super) classes_with_operators: BTreeSet<String>,
    /// The names that `except ... as` binds.
    pub(super) errors: HashSet<String>,
    /// The functions that watched code calls, so that their bodies are watched too.
    pub(super) watched_functions: HashSet<String>,
    /// The variables whose contents some function changes.
    pub(super) changed_by_functions: HashSet<String>,
    /// The builtins that the library has replaced in the globals.
    pub(super) replaced_builtins: HashSet<String>,
    pub(super) features: Features,
}

/// Each of these turns on helpers that would slow down other scripts for nothing.
#[derive(Default)]
pub(super) struct Features {
    /// A set is made that may be looped over or shown.
    pub(super) has_sets: bool,
    /// A generator is made that may call the host.
    pub(super) has_calling_generators: bool,
    /// An iterator or a view of a dict is kept or passed on, and so may reach the host or the script's result.
    pub(super) has_escaping_iterators: bool,
    /// Some code is watched.
    pub(super) has_watching_handler: bool,
    /// An int may pass 2**53.
    pub(super) has_huge_ints: bool,
    /// A bool or a whole float is written as a key.
    pub(super) has_int_like_keys: bool,
    /// A list or a tuple is written with equal numbers of different types, which may become keys.
    pub(super) has_mixed_numbers: bool,
    /// A literal has a letter, a digit or a mark outside ASCII.
    pub(super) has_non_ascii_text: bool,
    /// A literal has one of the separators U+001C to U+001F.
    pub(super) has_separators: bool,
    /// A literal is a number with underscores.
    pub(super) has_grouped_digits: bool,
    /// It is a rehearsal, in which any value may be a stand-in.
    pub(super) has_stand_ins: bool,
}

impl Facts {
    /// Takes note of the names that the host binds: its functions, and the inputs.
    pub(crate) fn bind_all<'a>(&mut self, names: impl Iterator<Item = &'a String>) {
        for name in names {
            self.bind(name, Kind::Unknown);
            // If it is the name of a builtin, no helper may take its place.
            self.replaced_builtins.insert(name.clone());
        }
    }

    /// A stand-in has a `__bool__`, like some of a script's own classes.
    pub(crate) fn expect_stand_ins(&mut self) {
        self.features.has_stand_ins = true;
        self.methods.insert("__bool__".to_owned());
    }

    pub(crate) fn has_escaping_iterators(&self) -> bool {
        self.features.has_escaping_iterators
    }

    pub(super) fn bind(&mut self, name: &str, kind: Kind) {
        match self.bindings.get_mut(name) {
            Some(known) => *known = known.or(kind),
            None => drop(self.bindings.insert(name.to_owned(), kind)),
        }
    }

    pub(super) fn is_bound(&self, name: &str) -> bool {
        self.bindings.contains_key(name) || self.imports.contains_key(name)
    }

    /// Whether the script defines a function of this name, and not just a method.
    pub(super) fn is_own_function(&self, name: &str) -> bool {
        self.functions.contains(name) && !self.methods.contains(name)
    }

    /// The name, if the expression is one that nothing binds, and so can only be a builtin.
    pub(super) fn builtin<'a>(&self, expression: &'a Expr) -> Option<&'a str> {
        expression.as_name_expr().map(|name| name.id.as_str()).filter(|name| !self.is_bound(name))
    }

    /// The dotted path, if the expression is an imported name or an attribute of one.
    pub(super) fn imported(&self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::Name(name) => self.imports.get(name.id.as_str()).cloned(),
            Expr::Attribute(member) => Some(format!("{}.{}", self.imported(&member.value)?, member.attr)),
            _ => None,
        }
    }
}

/// The variable that an expression such as `rows[0].cells` starts from.
pub(super) fn root(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(name.id.as_str()),
        Expr::Attribute(member) => root(&member.value),
        Expr::Subscript(subscript) => root(&subscript.value),
        _ => None,
    }
}
