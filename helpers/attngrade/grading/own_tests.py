"""An instructor's own test cell. It runs beside the student's code, and is marked by its outputs as in nbgrader."""

import ast
import builtins

from nbformat import NotebookNode

from attngrade.errors import CourseError
from attngrade.grading import outputs
from attngrade.grading.attempts import Attempt, Runner
from attngrade.grading.needs import STUDENTS, Program, Step, is_import, merged
from attngrade.grading.python import Statement, statements, syntax_error
from attngrade.grading.reading import dig, text_of
from attngrade.grading.record import Record
from attngrade.grading.template import Slot


def run_own_test(runner: Runner, slot: Slot, cell: int, record: Record) -> list[NotebookNode]:
    """The cell's outputs. `cell` is its place among the program's."""
    if error := syntax_error(slot.own_code):
        raise CourseError(f"The test cell {slot.grade_id} has a syntax error. {error}")
    program, test, points = runner.program, statements(slot.own_code), float(slot.cell.metadata.nbgrader.points)
    at = program.after(cell - 1)
    code = "\n".join([*fresh_imports(program, test, at), *(each.code for each in test)]) or "pass"

    least = needed_before(program, {name for each in test for name in each.uses}, at)
    attempt = runner.attempt(least, test=code)
    is_final = attempt.stopped or any(text.startswith("NotImplementedError") for text in attempt.messages())
    if credit(attempt, points) < points and not is_final:  # perhaps it relies on something that was skipped
        given = {name for step in program.steps[:at] if step.role == "given" for name in step.statement.uses}
        wider = runner.attempt(merged(least, needed_before(program, given, at), program.everything(at)), test=code)
        attempt = max(attempt, wider, key=lambda each: credit(each, points))

    room = runner.session.limits.output_chars
    text, value, error = (text_of(dig(attempt.reply, "test", part))[:room] for part in ("printed", "value", "error"))
    shown = [outputs.printed(text)] if text else []
    if not has_passed(attempt):
        return [*shown, outputs.failure(error or "The test did not finish.", runner.limit_met(attempt))]
    if not 0 <= credit(attempt, points) <= points:
        record.review.append(f"The test {slot.grade_id} gave {value[:20]} points, out of {points:g}.")
        return [*shown, outputs.failure(record.review[-1])]
    return [*shown, outputs.result(value)] if value else shown


def needed_before(program: Program, names: set[str], at: int) -> list[Step]:
    """A later question may use the same variable, and its answer is no answer to this one."""
    steps = program.needed(names, at)
    return [
        step
        for step in steps
        if step.index < at or step.role not in ("answer", "test") or step.statement.binds & program.claims.keys()
    ]


def fresh_imports(program: Program, test: tuple[Statement, ...], at: int) -> list[str]:
    """Give the test the instructor's imports and Python's built-ins, whatever the student has named so."""
    used = {name for each in test for name in each.uses} - program.claims.keys()
    theirs = [step for step in program.steps[:at] if step.role not in STUDENTS and step.statement.binds & used]
    calls = [node.func for each in test for node in ast.walk(each.node) if isinstance(node, ast.Call)]
    called = {call.id for call in calls if isinstance(call, ast.Name) and hasattr(builtins, call.id)} & used
    plain = called.difference(*(step.statement.binds for step in theirs))
    imports = [step.statement.code for step in theirs if is_import(step)]
    return imports + [f"from builtins import {name}" for name in sorted(plain)]


def has_passed(attempt: Attempt) -> bool:
    return dig(attempt.reply, "test", "error") == ""


def credit(attempt: Attempt, points: float) -> float:
    """A number at the end of a test is partial credit."""
    try:
        return float(text_of(dig(attempt.reply, "test", "value"))) if has_passed(attempt) else -1.0
    except ValueError:
        return points
