//! Rules for the special methods that Monty would pass over without a word, such as `__len__` in `if box:`.
//!
//! Each rule applies only to a script that has a class with such a method, so other scripts pay nothing.

use ruff_python_ast::{BoolOp, Expr, ExprAttribute, ExprBoolOp, ExprCall};
use ruff_text_size::Ranged;

use super::Rewriter;
use super::kind::Kind;

/// These take part in the life of every instance, so a class with one is refused. Each has what to write instead.
pub(super) const REFUSED_METHODS: [(&str, &str); 6] = [
    ("__getattribute__", "call a plain method such as `get(name)`"),
    ("__setattr__", "call a plain method such as `set(name, value)`"),
    ("__get__", "call a plain method"),
    ("__set__", "call a plain method"),
    ("__new__", "write a function that makes the object"),
    ("__del__", "call a plain method such as `close()`"),
];

/// Whether Monty raises a `TypeError` where CPython would call this method.
pub(super) fn is_operator(method: &str) -> bool {
    let operators = "lt le gt ge add radd iadd sub rsub isub mul rmul truediv floordiv mod neg abs and or \
        getitem setitem call int float";
    let name = method.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    name.is_some_and(|name| operators.split(' ').any(|operator| operator == name))
}

impl<'a> Rewriter<'a, '_> {
    pub(super) fn defines(&self, method: &str) -> bool {
        self.facts.methods.contains(method)
    }

    fn defines_truth(&self) -> bool {
        self.defines("__bool__") || self.defines("__len__")
    }

    /// For an expression whose truth is tested.
    pub(super) fn mark_tested(&mut self, condition: &Expr) {
        if self.defines_truth() && self.facts.kind(condition) != Kind::Bool {
            self.pass_through(condition, "special_methods.is_true");
        }
    }

    /// For a field of an f-string, or an argument of `str.format`.
    pub(super) fn mark_formatted(&mut self, value: &Expr) {
        if self.defines("__format__") {
            self.pass_through(value, "special_methods.refuse_own_format");
        }
    }

    /// For a call of a builtin, some of which test the truth of what they are given.
    pub(super) fn mark_tested_argument(&mut self, builtin: &str, call: &ExprCall) {
        let Some(first) = call.arguments.args.first().filter(|_| self.defines_truth()) else { return };
        let helper = match builtin {
            "bool" => "special_methods.is_true",
            "any" | "all" => "special_methods.truths",
            "isinstance" | "type" if self.facts.features.has_stand_ins => "stand_ins.known",
            "filter" => "special_methods.as_test",
            "map" if self.facts.builtin(first) == Some("bool") => "special_methods.as_test",
            _ => return,
        };
        self.pass_through(first, helper);
    }

    /// `a or b` becomes `(kept_if(True, a) or (b,))[0]`. Gives whether it has dealt with the children.
    pub(super) fn and_or(&mut self, chain: &'a ExprBoolOp) -> bool {
        let Some((last, tested)) = chain.values.split_last().filter(|_| self.defines_truth()) else { return false };
        let deciding_truth = if chain.op == BoolOp::Or { "True, " } else { "False, " };
        self.replace(chain.range, |this| {
            this.write("(");
            for operand in tested {
                this.open_call("special_methods.kept_if");
                this.write(deciding_truth);
                this.write_grouped(operand);
                this.write(") or ");
            }
            this.write("(");
            this.write_grouped(last);
            this.write(",))[0]");
        });
        true
    }

    /// `x.name` becomes `holder_of(x, 'name').name`, which asks `__getattr__` if `x` lacks the attribute.
    pub(super) fn dynamic_attribute(&mut self, member: &'a ExprAttribute) -> bool {
        if !self.defines("__getattr__") {
            return false;
        }
        self.replace(member.value.range(), |this| {
            this.open_call("attributes.holder_of");
            this.write_grouped(&member.value);
            this.write(&format!(", '{}')", member.attr));
        });
        true
    }
}
