//! Whether a script awaits, and whether it forgot to.

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt};

use crate::python::protocol::Raise;

/// Whether the host's functions are to be awaitable. Fails if the script drops a coroutine of its own, which would
/// silently do nothing.
pub(super) fn uses_await(source: &str, keeps_state: bool) -> Result<bool, Raise> {
    if !source.contains("await") && !source.contains("async") {
        return Ok(false);
    }
    // The interpreter reports what does not parse.
    let Ok(parsed) = ruff_python_parser::parse_module(source) else { return Ok(false) };
    let mut survey = Survey { keeps_state, ..Survey::default() };
    survey.visit_body(&parsed.syntax().body);
    let is_coroutine = |name: &&&str| survey.coroutines.contains(name) && !survey.functions.contains(name);
    match survey.dropped.iter().find(is_coroutine) {
        Some(name) => Err(Raise::new(
            "RuntimeError",
            format!("{name}() is never awaited, so nothing was run; write `await {name}(...)`"),
        )),
        None => Ok(survey.awaits),
    }
}

#[derive(Default)]
struct Survey<'a> {
    keeps_state: bool,
    awaits: bool,
    coroutines: Vec<&'a str>,
    functions: Vec<&'a str>,
    /// Names that are called as a statement of their own.
    dropped: Vec<&'a str>,
}

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(function) if function.is_async => self.coroutines.push(function.name.as_str()),
            Stmt::FunctionDef(function) => self.functions.push(function.name.as_str()),
            Stmt::Expr(alone) => {
                let called = alone.value.as_call_expr().and_then(|call| call.func.as_name_expr());
                self.dropped.extend(called.map(|name| name.id.as_str()));
            }
            _ => {}
        }
        walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.awaits |= match expression {
            Expr::Await(_) => true,
            // In a REPL, the `await` may stand in an earlier snippet.
            Expr::Attribute(member) if member.value.as_name_expr().is_some_and(|module| module.id == "asyncio") => {
                member.attr.as_str() == "gather" || (self.keeps_state && member.attr.as_str() == "run")
            }
            _ => false,
        };
        walk_expr(self, expression);
    }
}
