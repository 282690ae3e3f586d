"""Mark a rebuilt notebook: give each test cell the outputs that nbgrader will read as its marks."""

from nbformat import NotebookNode

from attngrade.grading import outputs
from attngrade.grading.attempts import Runner
from attngrade.grading.exercises import Checker
from attngrade.grading.needs import Program
from attngrade.grading.own_tests import run_own_test
from attngrade.grading.reading import dig
from attngrade.grading.record import Outcome, Record
from attngrade.grading.template import Template
from attngrade.sandbox.session import Session


def mark(notebook: NotebookNode, template: Template, record: Record, session: Session) -> None:
    code = [cell for cell in notebook.cells if "attngrade" in cell.metadata]
    cells = sorted(code, key=lambda cell: cell.metadata.attngrade["place"])
    where = {dig(cell, "metadata", "nbgrader", "grade_id"): index for index, cell in enumerate(cells)}
    names = [slot.name for slot in template.slots if slot.role == "answer" and slot.name]
    program = Program([(cell.metadata.attngrade["role"], cell.source) for cell in cells], names)
    runner = Runner(program, session)
    checker = Checker(runner, record)

    tests = [slot for slot in template.slots if slot.role in ("check", "test")]
    # An instructor's tests go first: what they print is shown, so their child must not have seen a hidden input.
    own = {slot.grade_id: run_own_test(runner, slot, where[slot.grade_id], record) for slot in tests if slot.own_code}
    for slot in tests:
        shown = []
        if slot.role == "check":
            verdict = checker.check(template.keys[slot.name], where[slot.name], where[slot.grade_id])
            record.exercises[slot.name] = Outcome(verdict.status, verdict.says, verdict.named)
            if verdict.status == "passed":
                shown = [outputs.printed(verdict.text())]
            else:
                shown = [outputs.failure(verdict.heading, verdict.says, verdict.details)]
        cells[where[slot.grade_id]].outputs = shown + own.get(slot.grade_id, [])

    for step, why in runner.fatal.items():
        record.repairs.append(f"The statement `{step.statement.code.splitlines()[0][:60]}` was left out. {why}")
    if runner.gave_up:
        record.review.append("The notebook used up all its time, so some exercises were not checked.")
