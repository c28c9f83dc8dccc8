//! Splits a file of the library into its top-level definitions, and renames the globals in each.

use std::collections::HashMap;

use ruff_python_ast::visitor::source_order::{SourceOrderVisitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Parameters, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::{NATIVE, global};

/// Monty's builtins, apart from its exceptions.
pub(super) const BUILTINS: [&str; 43] = [
    "abs",
    "all",
    "any",
    "bin",
    "bool",
    "bytes",
    "chr",
    "dict",
    "divmod",
    "enumerate",
    "filter",
    "float",
    "frozenset",
    "getattr",
    "hasattr",
    "hash",
    "id",
    "int",
    "isinstance",
    "iter",
    "len",
    "list",
    "map",
    "max",
    "min",
    "next",
    "object",
    "ord",
    "pow",
    "print",
    "range",
    "repr",
    "reversed",
    "round",
    "set",
    "setattr",
    "slice",
    "sorted",
    "str",
    "sum",
    "tuple",
    "type",
    "zip",
];

pub(super) struct Definition {
    pub(super) code: String,
    /// The globals that the code names.
    pub(super) needs: Vec<String>,
    pub(super) is_import: bool,
}

/// By the name that each has in the file.
pub(super) fn definitions(file: &str, source: &str) -> HashMap<String, Definition> {
    let mut definitions = HashMap::new();
    // A test loads every file, so this does not fail.
    let Ok(parsed) = ruff_python_parser::parse_module(source) else { return definitions };
    let mut globals: HashMap<&str, String> = BUILTINS.iter().map(|name| (*name, global(NATIVE, name))).collect();
    for statement in &parsed.syntax().body {
        let (names, module) = match statement {
            Stmt::Import(import) => (&import.names, None),
            Stmt::ImportFrom(import) => (&import.names, import.module.as_deref()),
            _ => {
                globals.extend(defined_name(statement).map(|name| (name, global(file, name))));
                continue;
            }
        };
        let is_relative = statement.as_import_from_stmt().is_some_and(|import| import.level > 0);
        for alias in names {
            let name = alias.asname.as_ref().unwrap_or(&alias.name).as_str();
            if is_relative {
                globals.insert(name, global(module.unwrap_or_default(), &alias.name));
                continue;
            }
            let from = module.map(|module| format!("from {module} ")).unwrap_or_default();
            let code = format!("{from}import {} as {}\n", alias.name, global(file, name));
            definitions.insert(name.to_owned(), Definition { code, needs: Vec::new(), is_import: true });
            globals.insert(name, global(file, name));
        }
    }
    for statement in &parsed.syntax().body {
        if let Some(name) = defined_name(statement) {
            definitions.insert(name.to_owned(), definition(statement, &global(file, name), source, &globals));
        }
    }
    definitions
}

fn defined_name(statement: &Stmt) -> Option<&str> {
    match statement {
        Stmt::FunctionDef(function) => Some(function.name.as_str()),
        Stmt::ClassDef(class) => Some(class.name.as_str()),
        Stmt::Assign(assignment) => Some(assignment.targets.first()?.as_name_expr()?.id.as_str()),
        _ => None,
    }
}

fn definition(statement: &Stmt, own_global: &str, source: &str, globals: &HashMap<&str, String>) -> Definition {
    let mut renamer = Renamer { globals, parameters: Vec::new(), renames: Vec::new() };
    if let Stmt::FunctionDef(function) = statement {
        renamer.renames.push((function.name.range, own_global));
    }
    renamer.visit_stmt(statement);

    let mut code = String::new();
    let mut position = statement.start();
    for (range, global) in &renamer.renames {
        code += &source[TextRange::new(position, range.start())];
        code += global;
        position = range.end();
    }
    code += &source[TextRange::new(position, statement.end())];
    if let Stmt::ClassDef(class) = statement {
        // A class keeps its name, which a script can see, so it is made where that name is local.
        let indented = code.replace('\n', "\n    ");
        code = format!("def _tw_class():\n    {indented}\n    return {}\n{own_global} = _tw_class()", class.name);
    }
    let needs = renamer.renames.iter().map(|(_, global)| (*global).to_owned()).collect();
    Definition { code: code + "\n", needs, is_import: false }
}

struct Renamer<'a> {
    globals: &'a HashMap<&'a str, String>,
    /// Those of the enclosing functions. They hide globals, and must keep their names for keyword arguments.
    parameters: Vec<&'a str>,
    renames: Vec<(TextRange, &'a str)>,
}

impl<'a> Renamer<'a> {
    fn with_parameters(&mut self, parameters: Option<&'a Parameters>, walk: impl FnOnce(&mut Self)) {
        let outer = self.parameters.len();
        self.parameters.extend(parameters.into_iter().flatten().map(|parameter| parameter.name().as_str()));
        walk(self);
        self.parameters.truncate(outer);
    }
}

impl<'a> SourceOrderVisitor<'a> for Renamer<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let parameters = statement.as_function_def_stmt().map(|function| &*function.parameters);
        self.with_parameters(parameters, |renamer| walk_stmt(renamer, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        if let Expr::Name(name) = expression
            && let Some(global) = self.globals.get(name.id.as_str())
            && !self.parameters.contains(&name.id.as_str())
        {
            self.renames.push((name.range, global));
        }
        let parameters = expression.as_lambda_expr().and_then(|lambda| lambda.parameters.as_deref());
        self.with_parameters(parameters, |renamer| walk_expr(renamer, expression));
    }

    /// Monty never evaluates one.
    fn visit_annotation(&mut self, _: &'a Expr) {}
}

#[cfg(test)]
mod tests {
    use super::definitions;

    #[test]
    fn globals_are_renamed_and_parameters_are_not() {
        let source = "from .other import step\nSIZE = 2\ndef f(max: int): return step(len(max), SIZE, x.SIZE)\n";
        assert_eq!(
            definitions("a", source)["f"].code,
            "def _tw_a__f(max: int): return _tw_other__step(_tw_native__len(max), _tw_a__SIZE, x.SIZE)\n"
        );
    }
}
