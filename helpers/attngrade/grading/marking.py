"""Mark a repaired notebook: give each test cell the outputs that nbgrader will read as its marks.

The answer keys and the judge are in this process, where no student's code runs.
"""

import functools
import re
from contextlib import suppress
from pathlib import Path

from nbformat import NotebookNode

from attngrade.errors import CourseError
from attngrade.grading.own_tests import OwnTests
from attngrade.grading.record import Outcome, Record, failure, printed
from attngrade.grading.template import Template
from attnlab.checking import Verdict, judge
from attnlab.checking.answer_key import AnswerKey, read_key
from attnlab.running.blame import Problem, cause_in
from attnlab.running.notebook import dig
from attnlab.running.runner import Exercises, Finding, Runner, task_of
from attnlab.running.session import Session
from attnlab.running.statements import syntax_error
from attnlab.running.steps import Step, steps_of


def mark(notebook: NotebookNode, template: Template, record: Record, session: Session, output_chars: int) -> None:
    cells = {dig(cell, "metadata", "nbgrader", "grade_id"): cell for cell in notebook.cells}
    runners, outputs = [], {}

    # 1. The instructor's own tests, if there are any.
    if any(slot.own_code for slot in template.slots):
        runners.append(runner := Runner(session, notebook_steps(notebook, template, given_role="given")))
        outputs = OwnTests(runner, template, output_chars).run(record)

    # 2. Our exercises, on the hidden answer keys. Of these verdicts only the cause is shown, never the example.
    runners.append(runner := Runner(session, notebook_steps(notebook, template, given_role="demo")))
    findings = Exercises(runner, {name: load_key(path) for name, path in template.keys.items()}).check()

    # 3. Those that failed, on the public answer keys and in a new child. This example may be shown.
    examples = public_verdicts(runner, template, findings)

    # 4. What the student is told, and what the instructor should look at.
    for slot in (slot for slot in template.slots if slot.role == "check"):
        verdict = verdict_to_show(findings[slot.name], cells[slot.name].source, session, record)
        record.exercises[slot.name] = Outcome(verdict.status, verdict.says, verdict.named)
        shown = [printed(verdict.text())] if verdict.status == "passed" else [failure_of(verdict, examples)]
        outputs[slot.grade_id] = shown + outputs.get(slot.grade_id, [])
    for grade_id, shown in outputs.items():
        cells[grade_id].outputs = shown
    for runner in runners:
        for step, cause in runner.left_out.items():
            assert step.statement
            line = Problem(step.statement, stopped=cause).text(session.settings)
            record.repairs += [line] * (line not in record.repairs)
    if any(runner.ran_out for runner in runners):
        record.review.append("The notebook used up all its time, so not all of it was run.")


def notebook_steps(notebook: NotebookNode, template: Template, given_role: str) -> list[Step]:
    """In the student's order. `given_role` is for the instructor's own code cells, which only their tests must have."""
    slots = {slot.cell.id: slot for slot in template.slots}
    placed: list[tuple[float, list[Step]]] = []
    for cell in (cell for cell in notebook.cells if "attngrade" in cell.metadata):
        label, slot = cell.metadata.attngrade, slots.get(cell.id)
        if slot and label["role"] in ("check", "test"):
            steps = [Step("check", name=slot.name)] * (slot.role == "check")
            steps += [Step("test", name=slot.grade_id)] * bool(slot.own_code)
        else:
            steps = steps_of(given_role if label["role"] == "given" else label["role"], cell.source)
        placed.append((label["place"], steps))
        if slot and "stub_place" in label:  # the answer stands elsewhere, and may use what came with its stub
            placed.append((label["stub_place"], steps_of("answer", slot.released)))
    return [step for _, steps in sorted(placed, key=lambda pair: pair[0]) for step in steps]


def public_verdicts(runner: Runner, template: Template, findings: dict[str, Finding]) -> dict[str, Verdict]:
    failed = {name for name, each in findings.items() if each.verdict.status != "passed"}
    wrong = {name: each for name, each in findings.items() if each.verdict.details and name in template.public_keys}
    wrong = {name: each for name, each in wrong.items() if not (each.calls - {name}) & failed}
    if not wrong:
        return {}
    keys = {name: load_key(template.public_keys[name]) for name in wrong}
    again = Runner(runner.session, runner.steps)
    again.left_out = dict(runner.left_out)
    again.shorten()
    longest_pass = max((each.steps for each in wrong.values()), key=len)
    public = Exercises(again, keys).check(only=longest_pass)
    return {name: without_own_words(keys[name], each) for name, each in public.items() if each.verdict.details}


def without_own_words(key: AnswerKey, finding: Finding) -> Verdict:
    """Feedback never repeats what an answer prints, or the text of an error that it raises itself."""
    observed = finding.attempt.reply["observed"]
    with suppress(LookupError, TypeError, AttributeError):  # a forged record is the judge's to refuse
        for seen in observed["cases"]:
            seen["printed"] = ""
            if "error" in seen and re.search(r"\b(raise|assert)\b", seen["error"]["line"]):
                seen["error"]["message"] = seen["error"]["message"].partition(":")[0]
    return judge(key, observed)


def verdict_to_show(finding: Finding, answer_cell: str, session: Session, record: Record) -> Verdict:
    """It holds nothing of a hidden case."""
    verdict, problem, name = finding.verdict, finding.problem, finding.verdict.name
    mistyped = syntax_error(answer_cell)
    if verdict.status == "passed":
        if mistyped:
            record.repairs.append(f"The cell of {name} has a syntax error, and was graded without those lines.")
        return Verdict(name, "passed", verdict.says)
    if mistyped:
        return Verdict(name, "failed", "Your answer's cell has a syntax error.", f"Python says: {mistyped}.", True)
    if problem and problem.missing_module:
        lack = f"imports `{problem.missing_module}`, which was not handed in and is not installed for grading."
        record.review.append(f"The answer {name} {lack}")
        return Verdict(name, "failed", f"Your answer {lack}", named=True)
    if problem:
        record.review.append(f"{name} failed, perhaps for this reason. {problem.text(session.settings)}")
        return Verdict(name, "failed", f"{verdict.says} {problem.text(session.settings)}")
    if verdict.status == "not_attempted":
        return Verdict(name, "not_attempted", "Not attempted.")
    if finding.attempt.stopped or cause_in(finding.attempt.errors):
        record.repairs.append(f"{name} was stopped, and the other exercises were graded. {verdict.says}")
    return Verdict(name, "failed", verdict.says, named=verdict.named)


def failure_of(verdict: Verdict, examples: dict[str, Verdict]) -> NotebookNode:
    lines = [verdict.heading, verdict.says, verdict.details]
    if (public := examples.get(verdict.name)) and public.status == "failed" and public.details:
        lines += [
            "\nThe check in your notebook fails too.",
            public.says * (public.says != verdict.says),
            public.details,
        ]
    return failure(*lines)


def load_key(path: Path) -> AnswerKey:
    try:
        return _load_key(path, path.stat().st_mtime_ns)
    except (OSError, ValueError) as error:
        raise CourseError(f"The answer key {path} cannot be used: {error}") from error


@functools.lru_cache(maxsize=64)
def _load_key(path: Path, modified: int) -> AnswerKey:
    task_of(key := read_key(path))  # encoded here, before the workers are forked
    return key
