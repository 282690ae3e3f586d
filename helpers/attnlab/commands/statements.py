"""Read a notebook or a .py file as a list of statements, each with the global names that it sets and uses."""

import ast
import json
import linecache
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    place: str  # the file, or the cell
    sets: set[str]
    uses: set[str]

    @property
    def checks(self) -> dict[str, str]:
        """{exercise: function}, if this statement is `check(function)` or `check(function, "exercise")`."""
        match self.node:
            case ast.Expr(ast.Call(ast.Name("check") | ast.Attribute(ast.Name("attnlab"), "check"), args, named)):
                match args + [keyword.value for keyword in named]:
                    case [ast.Name(function)]:
                        return {function: function}
                    case [ast.Name(function), ast.Constant(str(exercise))]:
                        return {exercise: function}
        return {}

    @property
    def may_define_function(self) -> bool:
        """Not so `attention_weights = scores.softmax(-1)`, a variable that merely has an exercise's name."""
        if isinstance(self.node, ast.Assign):
            return isinstance(self.node.value, ast.Lambda | ast.Name | ast.Attribute)
        return any(isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ImportFrom) for node in ast.walk(self.node))


def read_cells(path: Path) -> tuple[dict[str, str], list[str]]:
    """The code of each cell, under the cell's name, and the cells' nbgrader ids. A .py file is one cell."""
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")  # Windows adds a BOM, or writes UTF-16
    if path.suffix.lower() == ".py":
        return {path.name: text}, []
    try:
        notebook = json.loads(text, strict=False)
        version = int(notebook.get("metadata", {}).get("attnlab", {}).get("format", 1))
        cells = [(n, cell) for n, cell in enumerate(notebook["cells"], start=1) if cell["cell_type"] == "code"]
        sources = {f"{path.name}, cell {n}": "".join(cell.get("source", "")) for n, cell in cells}
        ids = [str(cell.get("metadata", {}).get("nbgrader", {}).get("grade_id")) for _, cell in cells]
    except json.JSONDecodeError as error:
        if path.suffix.lower() != ".ipynb":
            raise ValueError("It is neither a notebook (.ipynb) nor a Python file (.py).") from None
        cause = f"its JSON breaks at line {error.lineno}" if text.strip() else "it is empty"
        raise ValueError(f"It is not a whole notebook: {cause}. Save or download it again.") from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise ValueError("It is not a notebook: it holds JSON, but no list of cells.") from None
    if version > 1:
        raise ValueError(f"It has notebook format {version}, which needs a newer attnlab than this one.")
    return sources, ids


def parse(source: str, place: str) -> list[Statement]:
    source = re.sub(r"\r\n?", "\n", source)
    try:
        tree = ast.parse(source, place)
    except SyntaxError:
        from IPython.core.inputtransformer2 import TransformerManager  # reads %magics and !commands

        source = TransformerManager().transform_cell(re.sub(r"\A\s*%%(time|capture)\b.*", "#", source))
        tree = ast.parse(source, place)
    linecache.cache[place] = (len(source), None, source.splitlines(keepends=True), place)  # so feedback can quote it
    return [_describe(node, place) for node in tree.body]


def needed_for(names: set[str], statements: list[Statement]) -> set[Statement]:
    """The statements that set or change one of these names, those that they need in turn, and so on."""
    imports = [each for each in statements if isinstance(each.node, ast.Import | ast.ImportFrom)]
    modules = {name for each in imports for name in each.sets} - {"sys"}  # plt.show() is no change, sys.path.append is
    touches = {each: each.sets | (set(_changed_in_place(each.node)) - modules) for each in statements}
    needed = {each for each in imports if re.search(r"__future__|\*", ast.unparse(each.node))}
    names = names | {"sys"}
    while more := {each for each in statements if each not in needed and touches[each] & names}:
        needed |= more
        names = names.union(*(each.uses for each in more))
    return needed


def _describe(node: ast.stmt, place: str) -> Statement:
    top = symtable.symtable(ast.unparse(node), place, "exec")
    sets = {symbol.get_name() for symbol in top.get_symbols() if symbol.is_assigned() or symbol.is_imported()}
    return Statement(node, place, sets, set(_globals_used(top)))


def _globals_used(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from _globals_used(inner)


def _changed_in_place(node: ast.AST) -> Iterator[str]:
    """The x of `x.a = 1`, `x[0] = 1` and `x.append(1)`."""
    target: ast.AST | None = None
    if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        target = node
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        target = node.value.func
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    if isinstance(target, ast.Name):
        yield target.id
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        for child in ast.iter_child_nodes(node):
            yield from _changed_in_place(child)
