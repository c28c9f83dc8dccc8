//! Rules for methods, called and uncalled.

use ruff_python_ast::{ArgOrKeyword, Expr, ExprAttribute, ExprCall};
use ruff_text_size::Ranged;

use super::expressions::has_time_code;
use super::facts::root;
use super::kind::Kind;
use super::syntax::any_within;
use super::{Rewriter, Use, library};

/// The methods of built-in types that scripts pass uncalled, as in `key=scores.get`.
const PASSED_METHODS: [&str; 35] = [
    "add",
    "append",
    "capitalize",
    "casefold",
    "count",
    "difference",
    "endswith",
    "extend",
    "find",
    "findall",
    "format",
    "get",
    "index",
    "intersection",
    "isalnum",
    "isalpha",
    "isdigit",
    "islower",
    "isspace",
    "isupper",
    "items",
    "join",
    "keys",
    "lower",
    "lstrip",
    "pop",
    "rstrip",
    "split",
    "startswith",
    "strip",
    "swapcase",
    "title",
    "union",
    "upper",
    "values",
];

impl<'a> Rewriter<'a, '_> {
    /// Gives whether it has dealt with the children.
    pub(super) fn method_call(&mut self, call: &'a ExprCall, method: &'a ExprAttribute) -> bool {
        let name = method.attr.as_str();
        // A method of the script's own may do anything with its arguments.
        let may_be_own = self.facts.methods.contains(name) && self.facts.kind(&method.value) != Kind::Text;
        match name {
            _ if may_be_own => {}
            "format" if has_microseconds_field(&method.value) => {
                self.refuse("`%f` in `str.format` is not supported; write an f-string, or call `strftime`");
            }
            "fromkeys" => {
                let usage = if self.facts.features.has_mixed_numbers { Use::Keys } else { Use::Whole };
                call.arguments.args.iter().take(1).for_each(|keys| self.mark(keys, usage));
            }
            "join" | "extend" | "extendleft" | "writerow" | "writerows" => self.mark_arguments(call, Use::Whole),
            "update" | "union" | "intersection" | "difference" | "symmetric_difference" | "issubset" => {
                self.mark_arguments(call, Use::Unordered)
            }
            "format" => {
                self.mark_arguments(call, Use::Shown);
                call.arguments.iter_source_order().for_each(|argument| self.mark_formatted(argument.value()));
            }
            "pop" | "remove" if self.is_watched && call.arguments.len() == 1 => {
                self.mark_arguments(call, Use::LookupKey)
            }
            _ => {}
        }
        if self.is_unbound(method) && PASSED_METHODS.contains(&name) {
            self.mark(&call.func, Use::Passed);
            return false;
        }
        if matches!(name, "elements" | "iterdir") && call.arguments.is_empty() && !may_be_own {
            self.replace(call.range(), |this| {
                this.open_call("iterators.one_shot");
                this.write_grouped(&method.value);
                this.write(&format!(".{name}())"));
            });
            return true;
        }
        if let [Expr::StringLiteral(wanted), bounds @ ..] = &*call.arguments.args
            && wanted.value.is_empty()
            && !bounds.is_empty()
            && matches!(name, "count" | "endswith" | "find" | "rfind" | "startswith")
        {
            self.replace(call.range(), |this| {
                this.open_call("text.search_empty");
                this.write_grouped(&method.value);
                this.write(&format!(", '{name}'"));
                for bound in bounds {
                    this.write(", ");
                    this.write_grouped(bound);
                }
                this.write(")");
            });
            return true;
        }
        let helper = if !may_be_own && self.reads_its_target(call, method) {
            self.mark_arguments(call, Use::Pulled);
            "iterators.extend".to_owned()
        } else if let Some(file) = self.helper_file(call, method) {
            format!("{file}.{name}")
        } else {
            return false;
        };
        self.replace(call.range(), |this| {
            if may_be_own {
                this.open_call("attributes.own_method_or");
                this.write(&format!("{}, '{name}')(", library::helper(&helper)));
            } else {
                this.open_call(&helper);
            }
            this.write_grouped(&method.value);
            for argument in call.arguments.iter_source_order() {
                this.write(", ");
                if let ArgOrKeyword::Keyword(keyword) = argument {
                    this.write(&keyword.arg.as_ref().map_or("**".into(), |name| format!("{name}=")));
                }
                this.write_grouped(argument.value());
            }
            this.write(")");
        });
        true
    }

    /// As in `str.lower`.
    fn is_unbound(&self, method: &ExprAttribute) -> bool {
        matches!(self.facts.builtin(&method.value), Some("str" | "set" | "frozenset" | "list" | "dict"))
    }

    /// As in `seen.extend(x for x in xs if x not in seen)`, where each item must see those added before it.
    fn reads_its_target(&self, call: &ExprCall, method: &ExprAttribute) -> bool {
        let [Expr::Generator(generator)] = &*call.arguments.args else { return false };
        let is_target = |part: &Expr| part.is_name_expr() && root(part) == root(&method.value);
        let mut later = generator.generators.iter().flat_map(|clause| &clause.ifs).chain([&*generator.elt]);
        matches!(method.attr.as_str(), "extend" | "update") && later.any(|part| any_within(part, is_target))
    }

    /// The file of the library that has a function to call instead, with the name of the method.
    fn helper_file(&self, call: &ExprCall, method: &ExprAttribute) -> Option<&'static str> {
        let arguments = &*call.arguments.args;
        let has_several = arguments.len() > 1 || arguments.iter().any(Expr::is_starred_expr);
        let template = arguments.first().and_then(Expr::as_string_literal_expr);
        Some(match method.attr.as_str() {
            "strip" | "lstrip" | "rstrip" | "title" if !call.arguments.is_empty() => return None,
            "strftime" if template.is_some_and(|template| !has_time_code(template.value.to_str())) => return None,
            "strftime" | "astimezone" | "isocalendar" | "toordinal" | "utcoffset" | "tzname" => "dates",
            "isoformat" if !call.arguments.is_empty() => "dates",
            "bit_length" | "is_integer" => "numbers",
            "union" | "intersection" | "difference" | "update" if has_several => "sets",
            "pop" if arguments.is_empty() && self.facts.kind(&method.value) == Kind::Set => "sets",
            "index" if !self.facts.errors.is_empty() && call.arguments.keywords.is_empty() => "containers",
            name if self.is_text_helper(name) => "text",
            _ => return None,
        })
    }

    fn is_text_helper(&self, name: &str) -> bool {
        let features = &self.facts.features;
        match name {
            "capitalize" | "casefold" | "center" | "istitle" | "maketrans" | "splitlines" | "swapcase" | "title"
            | "translate" => true,
            // These run for each word or character, and differ only for rare characters.
            "isalnum" | "isalpha" | "isdigit" | "isnumeric" => features.has_non_ascii_text,
            "isspace" | "lstrip" | "rsplit" | "rstrip" | "split" | "strip" => features.has_separators,
            _ => false,
        }
    }

    /// `scores.get` becomes `bound(scores, "get", lambda owner, *args: owner.get(*args))`.
    pub(super) fn uncalled_method(&mut self, method: &'a ExprAttribute) -> bool {
        let name = method.attr.as_str();
        let function = match name {
            "__getitem__" => "lambda owner, key: owner[key]".to_owned(),
            "__contains__" => "lambda owner, key: key in owner".to_owned(),
            "union" | "intersection" | "difference" => library::helper(&format!("sets.{name}")),
            _ if !PASSED_METHODS.contains(&name) => return false,
            _ if self.is_text_helper(name) && !name.contains("strip") => library::helper(&format!("text.{name}")),
            _ => format!("lambda owner, *args: owner.{name}(*args)"),
        };
        self.replace(method.range, |this| {
            this.open_call("attributes.bound");
            this.write_grouped(&method.value);
            this.write(&format!(", '{name}', {function})"));
        });
        true
    }
}

/// Whether this is a template such as `"{:%S.%f}"`, for which Monty writes nanoseconds.
fn has_microseconds_field(template: &Expr) -> bool {
    let Some(template) = template.as_string_literal_expr() else { return false };
    template
        .value
        .to_str()
        .split('{')
        .skip(1)
        .any(|field| field.split('}').next().is_some_and(|spec| spec.contains("%f")))
}
