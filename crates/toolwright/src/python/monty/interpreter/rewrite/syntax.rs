//! Small questions about a piece of syntax.

use std::collections::HashMap;

use ruff_python_ast::visitor::source_order::{SourceOrderVisitor, walk_expr};
use ruff_python_ast::{ExceptHandler, ExceptHandlerExceptHandler, Expr, Number, StmtTry};

/// Whether the expression, or any within it, passes the test.
pub(super) fn any_within<'a>(expression: &'a Expr, test: impl FnMut(&'a Expr) -> bool) -> bool {
    struct Search<F> {
        test: F,
        is_found: bool,
    }
    impl<'a, F: FnMut(&'a Expr) -> bool> SourceOrderVisitor<'a> for Search<F> {
        fn visit_expr(&mut self, expression: &'a Expr) {
            self.is_found = self.is_found || (self.test)(expression);
            if !self.is_found {
                walk_expr(self, expression);
            }
        }
    }
    let mut search = Search { test, is_found: false };
    search.visit_expr(expression);
    search.is_found
}

pub(super) fn int_literal(expression: &Expr) -> Option<u64> {
    expression.as_number_literal_expr()?.value.as_int()?.as_u64()
}

/// Whether this is a literal that equals an int without being one.
pub(super) fn is_int_like(expression: &Expr) -> bool {
    match expression {
        Expr::BooleanLiteral(_) => true,
        Expr::NumberLiteral(literal) => matches!(literal.value, Number::Float(float) if float.fract() == 0.0),
        _ => false,
    }
}

/// Whether the items, or the first of each pair among them, have an int and an equal bool or float.
pub(super) fn has_mixed_numbers(items: &[Expr]) -> bool {
    let mut seen = HashMap::new();
    items.iter().any(|item| {
        let key = item.as_tuple_expr().and_then(|pair| pair.elts.first()).unwrap_or(item);
        let (value, class) = match key {
            Expr::BooleanLiteral(literal) => (f64::from(literal.value), "bool"),
            Expr::NumberLiteral(literal) => match (literal.value.as_float(), int_literal(key)) {
                (Some(float), _) => (*float, "float"),
                (_, Some(integer)) => (integer as f64, "int"),
                _ => return false,
            },
            _ => return false,
        };
        *seen.entry(value.to_bits()).or_insert(class) != class
    })
}

/// Whether the handler takes every exception, or names one of the classes.
pub(super) fn catches(handler: &ExceptHandlerExceptHandler, classes: &[&str]) -> bool {
    let is_named = |name: &str| matches!(name, "Exception" | "BaseException") || classes.contains(&name);
    let is_meant = |class: &Expr| class.as_name_expr().is_some_and(|name| is_named(&name.id));
    handler.type_.as_deref().is_none_or(|caught| any_within(caught, is_meant))
}

/// Whether a handler can get at the text of a failed lookup or division, or waits for an error that Monty may not
/// raise.
pub(super) fn is_watching(attempt: &StmtTry) -> bool {
    attempt.handlers.iter().any(|ExceptHandler::ExceptHandler(handler)| {
        let class = handler.type_.as_deref().and_then(Expr::as_name_expr);
        let is_waiting = class.is_some_and(|class| matches!(class.id.as_str(), "TypeError" | "OverflowError"));
        let has_text = catches(handler, &["KeyError", "LookupError", "ZeroDivisionError", "ArithmeticError"]);
        is_waiting || (has_text && handler.name.is_some())
    })
}

/// The text as a Python literal.
pub(super) fn quoted(text: &str) -> String {
    // JSON's escapes are all Python's too.
    serde_json::Value::from(text).to_string()
}
