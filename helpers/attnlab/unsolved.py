"""In a notebook, a cell that needs an unsolved exercise says which, in place of a traceback."""

import ast
import sys
import traceback
from contextlib import suppress
from types import TracebackType
from typing import Any

from attnlab.checking.key import exercise_names

_waiting_for: dict[str, str] = {}  # a name that a stopped cell would have defined -> the exercise that stopped it


def explain_in_notebooks() -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None and not shell.custom_exceptions:
        shell.set_custom_exc((NotImplementedError, NameError), _show)
        shell.events.register("post_run_cell", _remember_lost_names)


def _needed_exercise(error: BaseException | None) -> str | None:
    if isinstance(error, NameError):
        return error.name if error.name in exercise_names() else _waiting_for.get(error.name or "")
    if isinstance(error, NotImplementedError) and error.__traceback__:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        name = frame.f_code.co_qualname.split(".")[0]
        return name if name in exercise_names() else None
    return None


def _show(shell: Any, kind: type, error: Any, trace: TracebackType, tb_offset: int | None = None) -> None:
    if name := _needed_exercise(error):
        message = f"○ This cell needs your `{name}`. Write it and run its cell, then run the cells from there to here."
        error._render_traceback_ = lambda: [message]
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")  # or the cell's empty axes would be drawn under the message
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)


def _remember_lost_names(result: Any) -> None:
    if result is not None and (name := _needed_exercise(result.error_in_exec)):
        with suppress(SyntaxError):  # a cell with magics is not Python
            for node in ast.walk(ast.parse(result.info.raw_cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    _waiting_for[node.id] = name
                elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                    _waiting_for[node.name] = name
