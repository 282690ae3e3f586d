"""What code written for a notebook expects around it, without the cost of IPython."""

import ast
import builtins
import io
import linecache
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from types import ModuleType
from typing import Any


class Shell:
    """Stands in for IPython: a magic or a shell command does nothing."""

    def __getattr__(self, name: str) -> Any:
        if name in ("system", "getoutput", "run_line_magic", "run_cell_magic"):
            return lambda *args, **kwargs: None
        raise AttributeError(name)


class Printed(io.TextIOBase):
    """Keeps the beginning of what is printed."""

    def __init__(self, room: int) -> None:
        self.room, self.text = room, ""

    def write(self, text: str) -> int:
        if len(self.text) < self.room:
            self.text += text[: self.room - len(self.text)]
        return len(text)


def no_input(prompt: object = "") -> str:
    raise EOFError("nobody can answer input() during grading")


def install() -> None:
    vars(builtins).update(input=no_input, exit=sys.exit, quit=sys.exit, display=_display, get_ipython=Shell)
    sys.breakpointhook = lambda *args, **kwargs: None


def _display(*values: object, **options: object) -> None:
    print(*values, sep="\n")


def new_namespace() -> dict[str, Any]:
    sys.modules["__main__"] = ModuleType("__main__")
    return vars(sys.modules["__main__"])


def run(code: str, namespace: dict[str, Any], name: str) -> Any:
    """Run the code, and return the value of its last line if that is an expression."""
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)  # TorchScript reads the source
    tree = ast.parse(code, name)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec"), namespace)
    return eval(compile(ast.Expression(last.value), name, "eval"), namespace) if isinstance(last, ast.Expr) else None


def run_test(code: str, namespace: dict[str, Any], room: int) -> dict[str, Any]:
    """Run an instructor's own test cell."""
    printed, value, error = Printed(room), "", ""
    with redirect_stdout(printed), redirect_stderr(printed):
        try:
            result = run(code, namespace, "test-cell")
            value = "" if result is None else repr(result)[:room]
        except BaseException as raised:
            error = traceback.format_exception_only(raised)[-1].strip()[:room]
    return {"printed": printed.text, "value": value, "error": error}
