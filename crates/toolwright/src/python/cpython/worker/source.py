"""Compiles a script so that it may `await` and `return` at its top level, and gives its last expression."""

import ast
import io
import itertools
import linecache
from types import CodeType
from typing import NamedTuple, TypeVar

# Names that the compiled code uses. No tool's name begins like these.
VALUE = "_tw_value"
RETURN = "_tw_return"

FILE_PREFIX = "<script"

Node = TypeVar("Node", bound=ast.AST)

snippet_numbers = itertools.count()


class Return(BaseException):
    """A `return` at the script's top level."""


class Script(NamedTuple):
    code: CodeType
    # Whether the host's functions are to be awaitable.
    awaits: bool


def compile_script(source: str, keeps_state: bool) -> Script:
    # Each of a REPL's snippets has a name of its own, so that a traceback finds its lines.
    file = f"{FILE_PREFIX} {next(snippet_numbers)}>" if keeps_state else f"{FILE_PREFIX}>"
    linecache.cache[file] = (len(source), None, io.StringIO(source, newline=None).readlines(), file)
    try:
        tree = compile(source, file, "exec", ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except MemoryError:
        # This is how the parser says that its own stack is full.
        raise SyntaxError("the script is too long or too deeply nested") from None
    assert isinstance(tree, ast.Module)

    awaits = ("await" in source or "async" in source) and any(is_await(node, keeps_state) for node in ast.walk(tree))
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(VALUE, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    if "return" in source:
        TopLevelReturns().visit(tree)
    return Script(compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), awaits)


def is_await(node: ast.AST, keeps_state: bool) -> bool:
    match node:
        case ast.Await() | ast.Attribute(ast.Name("asyncio"), "gather" | "TaskGroup" | "create_task"):
            return True
        case ast.Attribute(ast.Name("asyncio"), "run"):
            # In a REPL, the `await` may stand in an earlier snippet.
            return keeps_state
    return False


class TopLevelReturns(ast.NodeTransformer):
    """Turns each `return` outside a function into raising `Return`, which no `except` of the script's catches."""

    def __init__(self) -> None:
        self.count = 0

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.expr)):
            return node
        if isinstance(node, ast.Return):
            self.count += 1
            raised = ast.Call(ast.Name(RETURN, ast.Load()), [node.value or ast.Constant(None)], [])
            return located(ast.Raise(raised, None), node)
        count_before = self.count
        self.generic_visit(node)
        if isinstance(node, ast.Try) and node.handlers and self.count > count_before:
            passes_on = ast.ExceptHandler(ast.Name(RETURN, ast.Load()), None, [ast.Raise(None, None)])
            node.handlers.insert(0, located(passes_on, node))
        return node


def located(new: Node, old: ast.AST) -> Node:
    return ast.fix_missing_locations(ast.copy_location(new, old))
