"""Check the answers in a file, running them and what they need, and none of the demos."""

import ast
import codeop
import difflib
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from attnlab.checking import Verdict, verdict_of
from attnlab.checking.answer_key import exercise_names
from attnlab.commands.statements import Statement, needed_for, parse, read_cells


def check_answers(path: Path) -> list[Verdict]:
    cells, cell_ids = read_cells(path)
    statements: list[Statement] = []
    problems: dict[str, str] = {}  # why a name may have no value
    for place, source in cells.items():
        try:
            statements += parse(source, place)
        except (SyntaxError, ValueError) as error:  # in a notebook this may be only scratch work
            if path.suffix.lower() == ".py":
                raise ValueError(f"Python cannot read it: {error}.") from None
            problems |= dict.fromkeys(re.findall(r"(?:def|class) +(\w+)", source), f"Python cannot read it: {error}.")
    functions = _exercises(statements, list(problems), cell_ids)
    needed = needed_for(set(functions.values()), statements)
    module = sys.modules["your_file"] = ModuleType("your_file")  # not __main__, so a script's main part stays asleep
    compile_next = codeop.Compile()  # remembers a `from __future__` import
    verdicts = {}
    for statement in statements:
        for name, function in statement.checks.items():  # as when the notebook runs from top to bottom
            verdicts[name] = _verdict(name, vars(module).get(function), problems.get(function))
        if statement in needed:
            try:
                code: Any = ast.Module([statement.node], [])
                exec(compile_next(code, statement.place, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                where = f"{statement.place}, line {statement.node.lineno}"
                problems |= dict.fromkeys(statement.sets, f"{type(error).__name__}: {error} ({where}).")
    for name, function in functions.items():
        if name not in verdicts or verdicts[name].status == "not_attempted":  # the answer may stand further down
            verdicts[name] = _verdict(name, vars(module).get(function), problems.get(function))
    return [verdicts[name] for name in functions]


def _exercises(statements: list[Statement], unreadable: list[str], cell_ids: list[str]) -> dict[str, str]:
    """Each exercise to check, with the name of the function that answers it."""
    defined = [name for each in statements if each.may_define_function for name in sorted(each.sets)] + unreadable
    # The course's notebooks say what they ask for, so a helper there is not taken for another notebook's exercise.
    names = [name for name in cell_ids if name in exercise_names()] or [n for n in defined if n in exercise_names()]
    functions = {name: name for name in names} | {k: v for each in statements for k, v in each.checks.items()}
    if not functions:
        raise ValueError(f"It holds no exercise that attnlab knows. {_advice(defined)}")
    return functions


def _verdict(name: str, answer: Any, problem: str | None) -> Verdict:
    if name not in exercise_names():
        return Verdict(name, "failed", f"There is no exercise called {name}. {_advice([name])}")
    if callable(answer):
        return verdict_of(answer, name)
    if problem:
        return Verdict(name, "failed", problem)
    return Verdict(name, "not_attempted", "No function or class has this name. Was it renamed or deleted?")


def _advice(names: list[str]) -> str:
    close = [match for name in names for match in difflib.get_close_matches(name, exercise_names(), n=1, cutoff=0.8)]
    return f"Did you mean {close[0]}?" if close else "An answer has its exercise's name, such as causal_mask."
