//! Rules for operators.

use ruff_python_ast::{CmpOp, Expr, ExprBinOp, ExprCompare, Operator};

use super::kind::Kind;
use super::syntax::int_literal;
use super::{Rewriter, Use};

impl<'a> Rewriter<'a, '_> {
    pub(super) fn operation(&mut self, operation: &'a ExprBinOp) -> bool {
        let (left, right) = (&*operation.left, &*operation.right);
        let helper = self.operator_helper(left, operation.op, right);
        match (operation.op, helper) {
            (Operator::Add | Operator::Sub, _) => {
                self.mark(left, Use::Added);
                self.mark(right, Use::Added);
            }
            (_, Some("formatting.percent")) => match right {
                Expr::Tuple(values) => values.iter().for_each(|value| self.mark(value, Use::Shown)),
                value => self.mark(value, Use::Shown),
            },
            _ => {}
        }
        helper.inspect(|helper| self.call_helper(operation.range, helper, &[left, right])).is_some()
    }

    fn operator_helper(&self, left: &Expr, operator: Operator, right: &Expr) -> Option<&'static str> {
        if matches!(operator, Operator::Add | Operator::Sub) {
            return None;
        }
        let (left_kind, right_kind) = (self.facts.kind(left), self.facts.kind(right));
        let has_duration = left_kind == Kind::Duration || right_kind == Kind::Duration;
        let has_int = left_kind == Kind::Int || right_kind == Kind::Int;
        let may_fail_watched = self.is_watched && int_literal(right).is_none_or(|divisor| divisor == 0);
        Some(match operator {
            Operator::Mult if has_duration && !has_int => "dates.multiply_duration",
            Operator::Div if has_duration => "dates.divide_duration",
            Operator::Div if may_fail_watched || self.facts.features.has_huge_ints => "numbers.divide",
            Operator::FloorDiv if has_duration => "dates.floor_divide_duration",
            // Divided by an int, a float cannot round up to a whole number.
            Operator::FloorDiv if may_fail_watched || right_kind != Kind::Int => "numbers.floor_divide",
            Operator::Mod if left_kind == Kind::Text || right_kind == Kind::Text || right.is_tuple_expr() => {
                "formatting.percent"
            }
            Operator::Mod if has_duration => "dates.modulo_duration",
            Operator::Mod if may_fail_watched || left_kind == Kind::Bool => "numbers.modulo",
            Operator::Pow if left_kind == Kind::Int && int_literal(right).is_some() => return None,
            // A square is one multiplication, and so is rounded once.
            Operator::Pow if int_literal(right) == Some(2) && !self.is_watched => return None,
            Operator::Pow => "numbers.power",
            Operator::BitOr if !has_int && left_kind != Kind::Set && right_kind != Kind::Set => "containers.either",
            _ => return None,
        })
    }

    /// The helper that gives the new value of the target of `|=` and the like.
    pub(super) fn in_place_helper(&self, target: &Expr, operator: Operator, value: &Expr) -> Option<&'static str> {
        let (target_kind, value_kind) = (self.facts.kind(target), self.facts.kind(value));
        let may_be_sets = self.facts.features.has_sets && target_kind.may_be_set() && value_kind.may_be_set();
        let may_repeat = matches!(target_kind, Kind::List | Kind::Plain | Kind::Unknown) && value_kind != Kind::Number;
        // Monty adds only a list to a list.
        let may_extend = value_kind == Kind::Iterator
            || value.is_tuple_expr()
            || (target_kind == Kind::List && value_kind != Kind::List);
        match operator {
            Operator::BitOr if !target_kind.is_numeric() && !value_kind.is_numeric() => Some("containers.or_in_place"),
            Operator::BitAnd if may_be_sets => Some("containers.and_in_place"),
            Operator::BitXor if may_be_sets => Some("containers.xor_in_place"),
            Operator::Sub if may_be_sets => Some("containers.subtract_in_place"),
            Operator::Mult if may_repeat => Some("containers.multiply_in_place"),
            Operator::Add if may_extend => Some("containers.add_in_place"),
            _ => self.operator_helper(target, operator, value),
        }
    }

    pub(super) fn comparison(&mut self, comparison: &'a ExprCompare) -> bool {
        let ([operator], [right]) = (&*comparison.ops, &*comparison.comparators) else { return false };
        let left = &*comparison.left;
        let has_set = || self.facts.kind(left) == Kind::Set || self.facts.kind(right) == Kind::Set;
        let helper = match operator {
            CmpOp::LtE if has_set() => "sets.is_subset",
            CmpOp::Lt if has_set() => "sets.is_proper_subset",
            CmpOp::GtE if has_set() => "sets.is_superset",
            CmpOp::Gt if has_set() => "sets.is_proper_superset",
            CmpOp::NotEq if self.defines("__ne__") => "special_methods.differs",
            CmpOp::In if self.may_be_calling_generator(right) => "iterators.contains",
            CmpOp::NotIn if self.may_be_calling_generator(right) => "iterators.lacks",
            _ => return false,
        };
        self.call_helper(comparison.range, helper, &[left, right]);
        true
    }
}
