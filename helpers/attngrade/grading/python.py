"""Read a cell's Python without running it: its top-level statements, and the names that each binds and uses."""

import ast
import functools
import re
import symtable
import warnings
from collections.abc import Iterator, Set
from dataclasses import dataclass
from enum import IntEnum

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)  # the last two: nested too deeply to parse
WRAPPING_MAGICS = {"time", "capture", "prun"}  # not timeit, whose definitions do not last
MAX_MAGIC_CHARS = 20_000  # IPython's rewriting takes time in the square of a cell's length


class Claim(IntEnum):
    """How good a claim some code has to be the answer called by some name."""

    NONE = 0
    STUB = 1
    VALUE = 2  # bound to something that may be no function at all, as by `weights = weights(scores)`
    BROKEN = 3  # a definition with a syntax error
    DEFINED = 4


@dataclass(frozen=True)
class Statement:
    code: str
    binds: frozenset[str]
    uses: frozenset[str]
    changes: frozenset[str]  # `table` in `table[0] = 1`, `table.size = 1` and `table.append(1)`
    effects: frozenset[str]  # what the functions that it defines would bind or change, if they were called
    hands_over: frozenset[tuple[str, str]]  # `patch` and `Model` in `patch(Model)` and `@patch(Model)`
    alters_arguments: bool  # whether it defines a function that changes what it is given
    defers: bool  # whether it defines any function
    node: ast.stmt


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except NOT_PYTHON:
        return None


def parse_cell(source: str) -> ast.Module | None:
    """The cell as IPython reads it. A magic or a shell command becomes a call on `get_ipython()`."""
    if (tree := parse(source)) or len(source) > MAX_MAGIC_CHARS:
        return tree
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = parse(TransformerManager().transform_cell(source))
    except Exception:  # its tokenizer has many ways to say that this is not Python
        return None
    if tree:
        tree.body = [inner for node in tree.body for inner in unwrap_magic(node)]
    return tree


def unwrap_magic(node: ast.stmt) -> list[ast.stmt]:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(attr="run_cell_magic" | "run_line_magic"), arguments)):
            magic, *rest = [str(argument.value) for argument in arguments if isinstance(argument, ast.Constant)] or [""]
            if rest and magic in WRAPPING_MAGICS and (len(rest) == 2 or magic == "time"):
                return [statement.node for statement in statements(rest[-1])]
            if len(rest) == 2 and magic in ("writefile", "file"):
                return ast.parse(f"__import__('pathlib').Path({rest[0].strip()!r}).write_text({rest[1]!r})").body
            if len(rest) == 1 and magic == "run" and rest[0].strip().endswith(".py"):
                return ast.parse(f"exec(open({rest[0].split()[-1]!r}).read())").body
    return [node]


@functools.lru_cache(maxsize=512)
def statements(source: str) -> tuple[Statement, ...]:
    """The cell's top-level statements. Of a cell with a syntax error, those that are whole."""
    tree = parse_cell(source)
    trees = [tree] if tree else [parse(block) for block in blocks(source)]
    found = (describe(node) for tree in trees if tree for node in tree.body)
    return tuple(statement for statement in found if statement)


def blocks(source: str) -> Iterator[str]:
    """Cut before each line that starts a statement at the margin. A decorator stays with what follows it."""
    decorators = []
    for block in re.split(r"\n(?=[^\s#)\]}])(?!(?:else|elif|except|finally)\b)", source):
        decorators.append(block)
        if not block.startswith("@"):
            yield "\n".join(decorators)
            decorators = []


def describe(node: ast.stmt) -> Statement | None:
    try:
        code = ast.unparse(node)
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(code, "cell", "exec")
    except NOT_PYTHON:
        return None
    binds, uses, effects = set[str](), set[str](), set[str]()
    scopes = [table]
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if scope is table or (symbol.is_global() and not symbol.is_local()):
                if symbol.is_assigned() or symbol.is_imported():
                    is_later = scope is not table and isinstance(node, Definition)  # `global name` in a function
                    (effects if is_later else binds).add(symbol.get_name())
                if symbol.is_referenced():
                    uses.add(symbol.get_name())
    changes = frozenset(name for inner in outer_nodes(node) if (name := changed_name(inner)))
    inside = list(ast.walk(node))
    effects |= uses & set(map(changed_name, inside))
    uses |= {
        inner.target.id for inner in inside if isinstance(inner, ast.AugAssign) and isinstance(inner.target, ast.Name)
    } & binds
    defers = any(isinstance(inner, Definition | ast.Lambda) for inner in inside)
    parameters = {inner.arg for inner in inside if isinstance(inner, ast.arg)} - {"self"}
    alters = not parameters.isdisjoint(map(changed_name, inside))
    given = frozenset(handed_over(node))
    return Statement(code, frozenset(binds), frozenset(uses), changes, frozenset(effects), given, alters, defers, node)


def handed_over(node: ast.stmt) -> Iterator[tuple[str, str]]:
    for root in [node, *getattr(node, "decorator_list", ())]:
        for call in outer_nodes(root):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
                arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
                yield from ((call.func.id, each.id) for each in arguments if isinstance(each, ast.Name))


def outer_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but stays out of functions and classes."""
    nodes = [node]
    for node in nodes:
        yield node
        if not isinstance(node, Definition | ast.Lambda):
            nodes += ast.iter_child_nodes(node)


def changed_name(node: ast.AST) -> str:
    match node:
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            target: ast.expr = node
        case ast.Expr(ast.Call(ast.Attribute() as method)):
            target = method
        case ast.Call(ast.Name("setattr"), [first, *_]):
            target = first
        case _:
            return ""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def defined_names(source: str) -> list[str]:
    return [each.node.name for each in statements(source) if isinstance(each.node, Definition)]


def last_definition(source: str) -> str:
    return next(reversed(defined_names(source)), "")


def claim(statement: Statement, name: str, functions: Set[str] = frozenset()) -> Claim:
    """`functions` are the names that the notebook defines: `name = one_of_them` is a definition too."""
    if name not in statement.binds:
        return Claim.NONE
    claims = []
    for node in outer_nodes(statement.node):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() if node.name == name:
                claims.append(Claim.STUB if is_stub(node) else Claim.DEFINED)
            case ast.Assign(value=ast.Lambda()) if node is statement.node:
                return Claim.DEFINED
            case ast.Assign(value=ast.Name(other)) if other in functions and node is statement.node:
                return Claim.DEFINED
    return max(claims, default=Claim.VALUE)


def cell_claim(source: str, name: str, functions: Set[str] = frozenset()) -> Claim:
    if name not in source:
        return Claim.NONE
    best = max((claim(each, name, functions) for each in statements(source)), default=Claim.NONE)
    if best < Claim.BROKEN and re.search(rf"^[ \t]*(def|class)\s+{name}\b", source, re.MULTILINE):
        return best if parse_cell(source) or best == Claim.STUB else Claim.BROKEN
    return best


def is_stub(node: ast.stmt) -> bool:
    """Whether a definition holds nothing beyond what was handed out, whatever its comments and docstrings."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return all(is_stub(inner) for inner in node.body)
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("super")), "__init__"))):
            return True
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
    return False


def is_whole(source: str) -> bool:
    """Whether the cell stands alone, and is not one half of a function."""
    if re.match(r"(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#]", source) or not (tree := parse_cell(source)):
        return False
    return not any(isinstance(node, ast.Return) for node in outer_nodes(tree))


def syntax_error(source: str) -> str:
    """What Python says is wrong with the cell, if anything."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(parse_cell(source) or source, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError as error:
        return f"Line {error.lineno}: {error.msg}"
    except NOT_PYTHON as error:
        return type(error).__name__
    return ""
