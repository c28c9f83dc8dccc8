//! Rules for statements.

use ruff_python_ast::visitor::source_order::{SourceOrderVisitor, walk_stmt};
use ruff_python_ast::{
    Alias, ExceptHandlerExceptHandler, Expr, ExprSubscript, Operator, Stmt, StmtAssign, StmtAugAssign, StmtDelete,
    StmtFor,
};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::kind::Kind;
use super::syntax::{catches, is_watching};
use super::{POST_INIT, Rewriter, Use, library};

/// The classes with which Monty reports what it lacks. `ToolError` is `RuntimeError`.
const GAP_CLASSES: [&str; 5] = ["AttributeError", "NotImplementedError", "RuntimeError", "ToolError", "TypeError"];

impl<'a> Rewriter<'a, '_> {
    /// Gives whether it has dealt with the children.
    pub(super) fn statement(&mut self, statement: &'a Stmt) -> bool {
        match statement {
            Stmt::Import(import) => self.import(import.range, None, &import.names),
            Stmt::ImportFrom(import) if import.level == 0 => {
                self.import(import.range, import.module.as_deref(), &import.names)
            }
            Stmt::Assign(assignment) => self.assign(assignment),
            Stmt::AugAssign(assignment) => self.assign_in_place(assignment),
            Stmt::Assert(assertion) => {
                self.mark_tested(&assertion.test);
                self.visit_expr(&assertion.test);
                // Monty's exceptions take only a string.
                match assertion.msg.as_deref() {
                    Some(message) if self.facts.kind(message) != Kind::Text => {
                        self.call_helper(message.range(), "str", &[message]);
                    }
                    message => message.into_iter().for_each(|message| self.visit_expr(message)),
                }
                true
            }
            Stmt::If(choice) => {
                self.mark_tested(&choice.test);
                for condition in choice.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref()) {
                    self.mark_tested(condition);
                }
                false
            }
            Stmt::While(repeat) => {
                self.mark_tested(&repeat.test);
                false
            }
            Stmt::Delete(deletion) => self.delete(deletion),
            Stmt::For(repeat) if !repeat.is_async => self.for_loop(repeat),
            Stmt::FunctionDef(function) => {
                if function.name.as_str() == "__post_init__" {
                    self.replace(function.name.range, |this| this.write(POST_INIT));
                }
                let is_watched = self.facts.watched_functions.contains(function.name.as_str());
                let was_in_function = std::mem::replace(&mut self.is_in_function, true);
                self.watching(is_watched, |this| walk_stmt(this, statement));
                self.is_in_function = was_in_function;
                true
            }
            Stmt::Return(exit) if !self.is_in_function => {
                if let Some(value) = &exit.value {
                    self.result(value);
                }
                true
            }
            Stmt::Try(attempt) if is_watching(attempt) => {
                self.watching(true, |this| this.visit_body(&attempt.body));
                attempt.handlers.iter().for_each(|handler| self.visit_except_handler(handler));
                self.visit_body(&attempt.orelse);
                self.visit_body(&attempt.finalbody);
                true
            }
            _ => false,
        }
    }

    fn import(&mut self, range: TextRange, module: Option<&str>, names: &[Alias]) -> bool {
        let mut is_changed = false;
        let mut statements = Vec::new();
        for alias in names {
            let (name, variable) = (&alias.name, alias.asname.as_ref().unwrap_or(&alias.name));
            let replacement = match module {
                None => library::is_own_module(name)
                    .then(|| format!("{variable} = {}('{name}')", library::helper("attributes.module"))),
                Some(module) => match library::member(&format!("{module}.{name}")) {
                    Some(global) => Some(format!("{variable} = {global}")),
                    None => library::is_own_module(module)
                        .then(|| format!("raise ImportError(\"cannot import name '{name}' from '{module}'\")")),
                },
            };
            is_changed |= replacement.is_some();
            let from = module.map(|module| format!("from {module} ")).unwrap_or_default();
            statements.push(replacement.unwrap_or_else(|| format!("{from}import {}", &self.source[alias.range])));
        }
        if is_changed {
            self.replace(range, |this| this.write(&statements.join("; ")));
        }
        true
    }

    fn assign(&mut self, assignment: &'a StmtAssign) -> bool {
        let value = &*assignment.value;
        let targets = match &*assignment.targets {
            [Expr::Tuple(targets)] => &*targets.elts,
            [Expr::List(targets)] => &*targets.elts,
            [Expr::Subscript(target)] if target.slice.is_slice_expr() => {
                self.mark(value, Use::Whole);
                self.replace(assignment.range, |this| {
                    this.open_call("containers.assign_slice");
                    this.write_grouped(value);
                    this.write(", ");
                    this.container_and_key(target);
                });
                return true;
            }
            _ => {
                self.mark(value, if value.is_lambda_expr() { Use::Value } else { Use::Passed });
                return false;
            }
        };
        self.mark(value, Use::Whole);
        let is_place = |target: &Expr| target.is_subscript_expr() || target.is_attribute_expr();
        if !targets.iter().any(is_place) || targets.iter().any(Expr::is_starred_expr) {
            return false;
        }
        // Monty unpacks only into names: `a[0], b = pair` becomes `(t0, t1) = pair; a[0] = t0; b = t1`.
        let names: Vec<_> = (0..targets.len()).map(|index| format!("_tw_unpacked{index}")).collect();
        self.replace(assignment.range, |this| {
            this.write(&format!("({},) = ", names.join(", ")));
            this.write_grouped(value);
            for (target, name) in targets.iter().zip(&names) {
                this.write("; ");
                this.write_grouped(target);
                this.write(&format!(" = {name}"));
            }
        });
        true
    }

    fn assign_in_place(&mut self, assignment: &'a StmtAugAssign) -> bool {
        let (target, value) = (&*assignment.target, &*assignment.value);
        if matches!(assignment.op, Operator::Add | Operator::Sub) {
            self.mark(value, if self.facts.kind(value) == Kind::Iterator { Use::Whole } else { Use::Added });
        }
        let Some(helper) = self.in_place_helper(target, assignment.op, value) else { return false };
        if target.as_subscript_expr().is_some_and(|subscript| subscript.slice.is_slice_expr()) {
            return false;
        }
        self.replace(assignment.range, |this| {
            // The parts of the target are evaluated once.
            let place = match target {
                Expr::Subscript(subscript) => {
                    this.write("_tw_owner = ");
                    this.write_grouped(&subscript.value);
                    this.write("; _tw_key = ");
                    this.write_grouped(&subscript.slice);
                    this.write("; ");
                    "_tw_owner[_tw_key]".to_owned()
                }
                Expr::Attribute(member) => {
                    this.write("_tw_owner = ");
                    this.write_grouped(&member.value);
                    this.write("; ");
                    format!("_tw_owner.{}", member.attr)
                }
                name => this.source[name.range()].to_owned(),
            };
            this.write(&format!("{place} = {}({place}, ", library::helper(helper)));
            this.write_grouped(value);
            this.write(")");
        });
        true
    }

    fn delete(&mut self, deletion: &'a StmtDelete) -> bool {
        // There is no way to unbind a name or an attribute, so Monty is left to refuse those.
        if deletion.targets.iter().all(Expr::is_subscript_expr) {
            self.replace(deletion.range, |this| {
                for (index, target) in deletion.targets.iter().filter_map(Expr::as_subscript_expr).enumerate() {
                    this.write(if index == 0 { "" } else { "; " });
                    this.open_call("containers.delete");
                    this.container_and_key(target);
                }
            });
        }
        true
    }

    /// Writes them as the last two arguments of a call.
    fn container_and_key(&mut self, subscript: &'a ExprSubscript) {
        self.write_grouped(&subscript.value);
        self.write(", ");
        if let Expr::Slice(slice) = &*subscript.slice {
            self.open_call("slice");
            for bound in [&slice.lower, &slice.upper, &slice.step] {
                match bound {
                    Some(bound) => self.write_grouped(bound),
                    None => self.write("None"),
                }
                self.write(", ");
            }
            self.write(")");
        } else {
            self.mark(&subscript.slice, if self.is_watched { Use::LookupKey } else { Use::Value });
            self.write_grouped(&subscript.slice);
        }
        self.write(")");
    }

    fn for_loop(&mut self, repeat: &'a StmtFor) -> bool {
        let usage = match &*repeat.iter {
            // A set that its own loop changes must raise, which an ordered copy of it would not.
            Expr::Name(name) if self.places.is_changed_within(&name.id, repeat.range) => Use::Value,
            iterable if self.may_change(iterable, repeat.range) => Use::Pulled,
            _ => Use::Looped,
        };
        let Some(first) = repeat.body.first().filter(|_| self.may_be_calling_generator(&repeat.iter)) else {
            self.mark(&repeat.iter, usage);
            return false;
        };
        // The body pulls each item, since the host cannot be called while the loop itself does.
        let indent = self.body_indent(repeat.start(), first);
        self.replace(TextRange::new(repeat.start(), first.start()), |this| {
            this.write("for _tw_turn in ");
            this.iterable(&repeat.iter, usage);
            let take = library::helper("iterators.take");
            this.write(&format!(":\n{indent}_tw_turn = {take}(_tw_turn)\n{indent}if not _tw_turn: continue\n{indent}"));
            this.write_grouped(&repeat.target);
            this.write(&format!(" = _tw_turn[0]\n{indent}"));
        });
        self.visit_body(&repeat.body);
        self.visit_body(&repeat.orelse);
        true
    }

    /// Keeps a broad handler from hiding something that Monty lacks.
    pub(super) fn handler(&mut self, handler: &'a ExceptHandlerExceptHandler) {
        let guarded = handler.body.first().filter(|_| catches(handler, &GAP_CLASSES));
        if let Some(first) = guarded.filter(|_| !self.source[handler.range].starts_with("except*")) {
            let indent = self.body_indent(handler.start(), first);
            let name = handler.name.as_deref().unwrap_or("_tw_error");
            self.replace(TextRange::new(handler.start(), first.start()), |this| {
                this.write("except ");
                match &handler.type_ {
                    Some(classes) => this.write_grouped(classes),
                    None => this.write("BaseException"),
                }
                let is_gap = library::helper("gaps.is_gap");
                let classes: String =
                    this.facts.classes_with_operators.iter().map(|class| format!(", '{class}'")).collect();
                this.write(&format!(" as {name}:\n{indent}if {is_gap}({name}{classes}): raise\n{indent}"));
            });
        } else if let Some(classes) = &handler.type_ {
            self.visit_expr(classes);
        }
        self.visit_body(&handler.body);
    }

    /// The indentation for statements that are put before the first of a body, which may share its header's line.
    fn body_indent(&self, header: TextSize, first: &Stmt) -> String {
        let indent_of = |offset: TextSize| {
            let before = &self.source[TextRange::up_to(offset)];
            let code = before.trim_end_matches([' ', '\t', '\x0c']);
            let starts_line = code.is_empty() || code.ends_with(['\n', '\r']);
            starts_line.then(|| &before[code.len()..])
        };
        let deeper = || format!("{} ", indent_of(header).unwrap_or_default());
        indent_of(first.start()).map_or_else(deeper, str::to_owned)
    }
}
