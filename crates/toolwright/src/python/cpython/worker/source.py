"""Compiles a script so that it may `await` and `return` at its top level, and gives its last expression."""

import ast
import inspect
import io
import itertools
import linecache
from collections.abc import Container
from types import CodeType
from typing import Any, NamedTuple

# The variable that the last expression is put in. No tool's name begins like it.
VALUE = "_tw_value"
FILE_PREFIX = "<script"

snippet_numbers = itertools.count()


class Script(NamedTuple):
    # It gives what the script returns, or a coroutine that does.
    code: CodeType
    # Whether the host's functions are to be awaitable.
    awaits: bool


def compile_script(source: str, functions: Container[str], keeps_state: bool) -> Script:
    # Each of a REPL's snippets has a name of its own, so that a traceback finds its lines.
    file = f"{FILE_PREFIX} {next(snippet_numbers)}>" if keeps_state else f"{FILE_PREFIX}>"
    linecache.cache[file] = (len(source), None, io.StringIO(source, newline=None).readlines(), file)
    try:
        tree: ast.Module = compile_module(source, file, ast.PyCF_ONLY_AST)
    except MemoryError:
        # This is how the parser says that its own stack is full.
        raise SyntaxError("the script is too long or too deeply nested") from None

    may_await = "await" in source or "async" in source
    awaits = may_await and any(needs_awaitables(node, functions, keeps_state) for node in ast.walk(tree))
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(VALUE, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    try:
        return Script(compile_module(tree, file), awaits)
    except SyntaxError as error:
        if error.msg != "'return' outside function":
            raise
    return Script(compile_as_function(tree, file), awaits)


def compile_module(source: str | ast.Module, file: str, flags: int = 0) -> Any:
    return compile(source, file, "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def needs_awaitables(node: ast.AST, functions: Container[str], keeps_state: bool) -> bool:
    match node:
        case ast.Await() | ast.Attribute(ast.Name("asyncio"), "gather" | "TaskGroup" | "create_task"):
            return True
        case ast.Call(ast.Attribute(_, "run" | "run_until_complete"), [ast.Call(ast.Name(name))]) if name in functions:
            return True
        case ast.Attribute(ast.Name("asyncio"), "run"):
            # In a REPL, the `await` may stand in an earlier snippet.
            return keeps_state
    return False


def compile_as_function(tree: ast.Module, file: str) -> CodeType:
    """Makes the script the body of a function whose variables are all global."""
    futures = list(itertools.takewhile(is_future_import, tree.body))
    body = tree.body[len(futures) :]
    allow_global_annotations(body)

    def function_code(head: str, statements: list[ast.stmt]) -> CodeType:
        function: Any = ast.parse(f"{head} script(): pass").body[0]
        function.name, function.body = "<module>", statements
        module = compile_module(ast.fix_missing_locations(ast.Module([*futures, function], [])), file)
        return next(constant for constant in module.co_consts if isinstance(constant, CodeType))

    head = "def"
    try:
        draft = function_code(head, body)
    except SyntaxError:
        head = "async def"
        draft = function_code(head, body)
    if draft.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        raise SyntaxError("'yield' outside function")
    variables = [name for name in {*draft.co_varnames, *draft.co_cellvars} if name.isidentifier()]
    return function_code(head, [ast.Global([VALUE, *variables]), *body])


def is_future_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def allow_global_annotations(nodes: list[Any]) -> None:
    """A function may annotate a global only in the form `(name): type`. A class needs the other form for its fields."""
    for node in nodes:
        if isinstance(node, ast.AnnAssign):
            node.simple = 0
        elif not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)):
            allow_global_annotations(list(ast.iter_child_nodes(node)))
