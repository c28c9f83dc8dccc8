//! Rules for builtins, and for what a call does with its arguments.

use ruff_python_ast::visitor::source_order::SourceOrderVisitor;
use ruff_python_ast::{Expr, ExprCall, ExprName};
use ruff_text_size::Ranged;

use super::facts::root;
use super::generators::Search;
use super::kind::Kind;
use super::{Rewriter, Use, library};

/// The builtins that the library replaces, each with a helper that is right however it is used.
pub(super) const REPLACED: [(&str, &str); 18] = [
    ("all", "iterators.all_items"),
    ("any", "iterators.any_item"),
    ("ascii", "formatting.to_ascii"),
    ("callable", "attributes.is_callable"),
    ("divmod", "numbers.divide_with_remainder"),
    ("enumerate", "adapters.lazy_enumerate"),
    ("filter", "adapters.lazy_filter"),
    ("format", "formatting.formatted"),
    ("getattr", "attributes.get_attribute"),
    ("hasattr", "attributes.has_attribute"),
    ("map", "adapters.lazy_map"),
    ("next", "iterators.next_item"),
    ("pow", "numbers.power"),
    ("reversed", "adapters.lazy_reversed"),
    ("round", "numbers.rounded"),
    ("sum", "numbers.total"),
    ("vars", "attributes.variables"),
    ("zip", "adapters.lazy_zip"),
];

/// The builtins that read a whole iterable, and that the library does not replace.
const TAKE_ALL_ITEMS: [&str; 8] = ["dict", "frozenset", "list", "max", "min", "set", "sorted", "tuple"];

impl<'a> Rewriter<'a, '_> {
    pub(super) fn builtin_name(&mut self, name: &'a ExprName, usage: Use) {
        if name.id == "len" && self.defines("__len__") && !self.facts.is_bound("len") {
            return self.replace(name.range, |this| this.write(&library::helper("special_methods.length")));
        }
        let Some((builtin, helper)) = REPLACED.iter().find(|(builtin, _)| name.id == *builtin) else { return };
        if !self.facts.is_bound(builtin) && usage != Use::Called {
            self.replace(name.range, |this| this.write(&library::helper(helper)));
        }
    }

    /// Gives whether it has dealt with the children.
    pub(super) fn call(&mut self, call: &'a ExprCall, usage: Use) -> bool {
        self.mark(&call.func, Use::Called);
        for keyword in &call.arguments.keywords {
            self.mark(&keyword.value, Use::Passed);
        }
        self.mark_arguments(call, Use::Passed);
        // In `date.strftime(...)`, `date` may be a variable as well as an imported name.
        let is_shadowed = || root(&call.func).is_some_and(|name| self.facts.bindings.contains_key(name));
        if let Some(path) = self.facts.imported(&call.func)
            && (call.func.is_name_expr() || library::member(&path).is_some() || !is_shadowed())
        {
            return self.imported_call(call, &path, usage);
        }
        if let Expr::Attribute(method) = &*call.func {
            return self.method_call(call, method);
        }
        let Some(name) = self.facts.builtin(&call.func) else {
            // A variable such as `max` in one function leaves the builtin as it is in the others.
            let takes_all_items = |name: &str| TAKE_ALL_ITEMS.contains(&name) && !self.facts.is_own_function(name);
            if call.func.as_name_expr().is_some_and(|name| takes_all_items(&name.id)) {
                self.mark_arguments(call, Use::Whole);
            }
            // A function of the script's may keep a lambda, or call it from a `try`.
            let lambdas = call.arguments.args.iter().filter(|argument| argument.is_lambda_expr());
            lambdas.for_each(|lambda| self.mark(lambda, Use::Value));
            return false;
        };
        let search = [("any", Search::Any), ("all", Search::All), ("next", Search::Next)];
        if let Some((_, search)) = search.into_iter().find(|(builtin, _)| *builtin == name)
            && let [Expr::Generator(generator), rest @ ..] = &*call.arguments.args
            && call.arguments.len() <= if search == Search::Next { 2 } else { 1 }
            && call.arguments.keywords.is_empty()
            && !generator.generators.iter().any(|clause| clause.is_async)
        {
            self.search(call.range(), search, generator, rest);
            return true;
        }
        self.mark_tested_argument(name, call);
        let Some(helper) = self.builtin_call(call, name, usage) else { return false };
        self.replace(call.func.range(), |this| this.write(&library::helper(helper)));
        self.visit_arguments(&call.arguments);
        true
    }

    pub(super) fn mark_arguments(&mut self, call: &'a ExprCall, usage: Use) {
        call.arguments.args.iter().for_each(|argument| self.mark(argument, usage));
    }

    /// Marks the arguments, and gives the helper to call instead, if the builtin itself will not do.
    fn builtin_call(&mut self, call: &'a ExprCall, name: &str, usage: Use) -> Option<&'static str> {
        let features = &self.facts.features;
        let arguments = &*call.arguments.args;
        let first = arguments.first();
        let general = REPLACED.iter().find(|(builtin, _)| *builtin == name).map(|(_, helper)| *helper);
        let is_whole = usage.is_whole();
        let is_pair = arguments.len() == 2 && call.arguments.len() == 2 && !arguments.iter().any(Expr::is_starred_expr);
        match name {
            "dict" if features.has_mixed_numbers => self.mark_arguments(call, Use::Pairs),
            "list" | "tuple" | "dict" => self.mark_arguments(call, Use::Whole),
            "set" | "frozenset" => self.mark_arguments(call, Use::Unordered),
            // With a key, the order of the items decides ties.
            "sorted" | "min" | "max" if arguments.len() == 1 => {
                let has_key = call.arguments.find_keyword("key").is_some();
                self.mark_arguments(call, if has_key { Use::Whole } else { Use::Unordered });
            }
            "print" | "str" | "repr" => self.mark_arguments(call, Use::Shown),
            "iter" if arguments.len() == 1 => self.mark_arguments(call, Use::Pulled),
            "sum" => return self.sum(first?, call.arguments.len() > 1),
            "zip" | "enumerate" => {
                self.mark_arguments(call, Use::Pulled);
                return match usage {
                    _ if is_whole && !features.has_calling_generators => None,
                    Use::Looped if name == "zip" && is_pair => Some("adapters.loop_pairs"),
                    Use::Looped if name == "zip" => Some("adapters.loop_zip"),
                    Use::Looped => Some("adapters.loop_enumerate"),
                    _ => general,
                };
            }
            "reversed" if is_whole || usage == Use::Looped => {}
            "map" | "filter" => {
                let is_simple = is_whole && is_pair;
                for iterable in arguments.iter().skip(1) {
                    self.mark(iterable, if is_simple { Use::Whole } else { Use::Pulled });
                }
                self.made_calling_generator |= !is_whole && first.is_some_and(|function| self.may_call_host(function));
                return match name {
                    "map" if is_whole => Some("adapters.whole_map"),
                    "map" if is_pair && !self.made_calling_generator && !features.has_calling_generators => {
                        Some("adapters.native_map")
                    }
                    "filter" if is_simple => Some("adapters.whole_filter"),
                    _ => general,
                };
            }
            "any" | "all" if !features.has_calling_generators => {}
            "next" if !features.has_calling_generators => {}
            "round" if call.arguments.len() == 1 && !features.has_huge_ints && !first?.is_starred_expr() => {}
            "divmod" if self.facts.kind(arguments.last()?) == Kind::Duration => return Some("dates.divmod_duration"),
            "int" if features.has_non_ascii_text => return Some("numbers.to_int"),
            "float" if features.has_non_ascii_text || features.has_grouped_digits || features.has_huge_ints => {
                return Some("numbers.to_float");
            }
            // `type(e).__name__` is marked as called, and needs no helper.
            "type" if usage != Use::Called && arguments.len() == 1 && self.is_error(first?) => {
                return Some("errors.class_of");
            }
            "KeyError" if arguments.len() == 1 && self.facts.kind(first?) != Kind::Text => {
                return Some("errors.key_error");
            }
            _ => return general,
        }
        None
    }

    /// Monty cannot add a bool, so `sum` needs its helper unless the items are plainly numbers.
    fn sum(&mut self, items: &'a Expr, has_start: bool) -> Option<&'static str> {
        self.mark(items, Use::Unordered);
        let element = match items {
            Expr::Generator(generator) => Some(&generator.elt),
            Expr::ListComp(list) => Some(&list.elt),
            _ => None,
        };
        match element {
            Some(element) if self.facts.kind(element).is_numeric() => None,
            Some(_) if !has_start => Some("numbers.total_of_list"),
            _ => Some("numbers.total"),
        }
    }

    fn imported_call(&mut self, call: &'a ExprCall, path: &str, usage: Use) -> bool {
        let (module, name) = path.split_once('.').unwrap_or_default();
        match (module, name) {
            ("collections", "Counter") if self.facts.features.has_mixed_numbers => self.mark_arguments(call, Use::Keys),
            ("collections", "Counter" | "deque")
            | ("statistics", _)
            | ("math", "fsum" | "prod")
            | ("heapq", "nlargest" | "nsmallest")
            | ("itertools", "product" | "combinations")
            | ("functools", "reduce") => self.mark_arguments(call, Use::Whole),
            // These read all of their input if all of their output is read.
            ("itertools", "accumulate" | "batched" | "dropwhile" | "filterfalse" | "pairwise") if usage.is_whole() => {
                self.mark_arguments(call, Use::Whole);
            }
            ("itertools", _) => self.mark_arguments(call, Use::Pulled),
            _ => {}
        }
        let values = call.arguments.args.iter().chain(call.arguments.keywords.iter().map(|keyword| &keyword.value));
        let has_only_ints = values.into_iter().all(|value| self.facts.kind(value) == Kind::Int);
        let needs_helper = match path {
            "datetime.timedelta" => !has_only_ints,
            "json.loads" => !self.facts.errors.is_empty() && call.arguments.len() == 1,
            _ => true,
        };
        let Some(global) = library::member(&format!("{module}.call_{name}")).filter(|_| needs_helper) else {
            return false;
        };
        self.imported_member(&call.func, &global, Use::Called);
        self.visit_arguments(&call.arguments);
        true
    }
}
