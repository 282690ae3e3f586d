"""Check the answers in a file, running them and what they need, and none of the demos."""

import ast
import codeop
import difflib
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from attnlab.checking import verdict_of
from attnlab.checking.key import exercise_names
from attnlab.commands.statements import Statement, needed_for, parse, read_cells


def check_answers(path: Path) -> list[dict[str, str]]:
    statements: list[Statement] = []
    problems = {}  # why a name may have no value
    for place, source in read_cells(path).items():
        try:
            statements += parse(source, place)
        except (SyntaxError, ValueError) as error:  # in a notebook this may be only scratch work
            if path.suffix.lower() == ".py":
                raise ValueError(f"Python cannot read it: {error}.") from None
            problems |= dict.fromkeys(re.findall(r"(?:def|class) +(\w+)", source), f"Python cannot read it: {error}.")
    names = _exercises(statements, list(problems), path)
    needed = needed_for(set(names), statements)
    module = sys.modules["your_file"] = ModuleType("your_file")  # not __main__, so a script's main part stays asleep
    compile_next = codeop.Compile()  # remembers a `from __future__` import
    results = {}
    for statement in statements:
        if statement.checks in names:  # as when the notebook runs from top to bottom
            results[statement.checks] = _result(statement.checks, vars(module), problems)
        elif statement in needed:
            try:
                code: Any = ast.Module([statement.node], [])
                exec(compile_next(code, statement.place, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                where = f"{statement.place}, line {statement.node.lineno}"
                problems |= dict.fromkeys(statement.sets, f"{type(error).__name__}: {error} ({where}).")
    for name in names:
        if name not in results or results[name]["status"] == "not_attempted":  # the answer may stand further down
            results[name] = _result(name, vars(module), problems)
    return [results[name] for name in names]


def _exercises(statements: list[Statement], unreadable: list[str], path: Path) -> list[str]:
    known = exercise_names()
    names = [each.checks for each in statements if each.checks in known]
    defined = [name for each in statements if each.may_define_function for name in sorted(each.sets)] + unreadable
    if not names or path.suffix.lower() == ".py":  # else a helper could be taken for another notebook's exercise
        names += [name for name in defined if name in known]
    if not names:
        close = [match for name in defined for match in difflib.get_close_matches(name, known, n=1, cutoff=0.8)]
        advice = f"Did you mean {close[0]}?" if close else "An answer has its exercise's name, such as causal_mask."
        raise ValueError(f"It holds no exercise that attnlab knows. {advice}")
    return list(dict.fromkeys(names))


def _result(name: str, namespace: dict[str, Any], problems: dict[str, str]) -> dict[str, str]:
    if callable(namespace.get(name)):
        verdict = verdict_of(namespace[name], name)
        return {"name": name, "status": verdict.status, "says": verdict.says, "feedback": verdict.text()}
    status = "failed" if name in problems else "not_attempted"
    says = problems.get(name, "No function or class has this name. Was it renamed or deleted?")
    return {"name": name, "status": status, "says": says, "feedback": f"✗ {name}\n{says}"}
