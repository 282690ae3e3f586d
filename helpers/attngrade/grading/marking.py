"""Mark a rebuilt notebook. No student's code runs in this process: here are the keys, the judge and the verdicts."""

import functools
import math
import re
from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode

from attngrade.errors import CourseError
from attngrade.grading import outputs
from attngrade.grading.attempts import Attempt, Runner, cause_in, explain
from attngrade.grading.needs import STUDENTS, Program, Step, merged
from attngrade.grading.python import Claim, cell_claim, parse_cell, statements, syntax_error
from attngrade.grading.reading import dig, text_of
from attngrade.grading.record import Outcome, Record
from attngrade.grading.sandbox.session import Session
from attngrade.grading.template import Slot, Template
from attnlab.checking import codec
from attnlab.checking.judge import judge
from attnlab.checking.key import Key, read_key
from attnlab.checking.verdict import Verdict

# Errors that code which was skipped might have prevented.
SOMETHING_MISSING = re.compile(r"(Name|Import|ModuleNotFound|Key|Index|Attribute|FileNotFound)Error")


def load_key(path: Path) -> tuple[Key, bytes]:
    """A hidden key, and the part of it that a child may see."""
    try:
        return _load_key(path, path.stat().st_mtime_ns)
    except (OSError, ValueError) as error:
        raise CourseError(f"The hidden key {path} cannot be used: {error}") from error


@functools.lru_cache(maxsize=64)
def _load_key(path: Path, modified: int) -> tuple[Key, bytes]:
    key = read_key(path)
    return key, codec.dumps(key.task)


class Marker:
    def __init__(self, notebook: NotebookNode, template: Template, record: Record, session: Session) -> None:
        self.template, self.record, self.limits = template, record, session.limits
        code = [cell for cell in notebook.cells if "attngrade" in cell.metadata]
        self.cells = sorted(code, key=lambda cell: cell.metadata.attngrade["place"])
        self.where = {dig(cell, "metadata", "nbgrader", "grade_id"): index for index, cell in enumerate(self.cells)}
        names = [slot.name for slot in template.slots if slot.role == "answer" and slot.name]
        self.program = Program([(cell.metadata.attngrade["role"], cell.source) for cell in self.cells], names)
        self.runner = Runner(self.program, session)
        self.verdicts: dict[str, Verdict] = {}

    def mark(self) -> None:
        """Give each test cell the outputs that nbgrader will read as its marks."""
        tests = [slot for slot in self.template.slots if slot.role in ("check", "test")]
        # An instructor's tests go first: what they print is shown, so their child must not have seen a hidden input.
        own = {slot.grade_id: self.run_test(slot) for slot in tests if slot.own_code}
        for slot in tests:
            shown = self.run_check(slot) if slot.role == "check" else []
            self.cells[self.where[slot.grade_id]].outputs = shown + own.get(slot.grade_id, [])
        for step, why in self.runner.fatal.items():
            self.record.repairs.append(f"This was left out: {step.statement.code.splitlines()[0][:60]} ({why})")
        if self.runner.gave_up:
            self.record.review.append("The notebook used up all its time, so some exercises were not checked.")

    def readings(self, names: list[str], at: int) -> Iterator[list[Step]]:
        """The notebook as it runs from the top; then, if that is different, as the student's kernel may have been."""
        yield (first := self.program.needed(names, at))
        if (second := self.program.needed(names, self.program.end, lenient=True)) != first:
            yield second

    def run_check(self, slot: Slot) -> list[NotebookNode]:
        verdict = self.verdicts[slot.name] = self.verdict_on(slot)
        self.record.exercises[slot.name] = Outcome(verdict.status, verdict.says, verdict.named)
        if verdict.status == "passed":
            return [outputs.printed(f"{verdict.text()}\n")]
        sign = "✗" if verdict.status == "failed" else "○"
        return [outputs.failure(f"{sign} {slot.name}", verdict.says, self.syntax_error_in(slot.name))]

    def verdict_on(self, slot: Slot) -> Verdict:
        name, program = slot.name, self.program
        key, task = load_key(self.template.keys[name])
        definition = program.definition(name)
        at = program.after(max(self.where[slot.grade_id], definition.cell if definition else 0))
        tried: list[tuple[Attempt, Verdict]] = []

        def passes(steps: list[Step]) -> bool:
            attempt = self.runner.attempt(steps, name, task)
            tried.append((attempt, self.judged(key, attempt)))
            return tried[-1][1].status == "passed"

        if program.best_claim(name) > Claim.STUB:
            readings = list(self.readings([name], at))
            if any(passes(steps) for steps in readings if not (tried and tried[0][0].stopped)):
                return tried[-1][1]
            first = tried[0][0]
            missing = [text for text in first.messages() + first.earlier_errors() if SOMETHING_MISSING.match(text)]
            wanted = program.needed(re.findall(r"'(\w+)'", " ".join(missing))[:20], at)
            if missing and (wider := merged(readings[0], wanted, program.everything(program.end))) != readings[0]:
                if passes(wider) or not any(map(SOMETHING_MISSING.match, tried[-1][0].messages() or ["NameError"])):
                    return tried[-1][1]
        elif program.is_dynamic() and passes(program.everything(program.end)):
            return tried[-1][1]
        elif self.syntax_error_in(name):
            tried.clear()
        elif steps := [step for step in program.steps if step.cell == self.where[name] and not step.statement.defers]:
            if definition is None:  # the cell holds other code in place of the function: say what became of that
                tried.clear()
                passes(merged(program.needed([], at), steps))
        return self.failure(name, tried)

    def failure(self, name: str, tried: list[tuple[Attempt, Verdict]]) -> Verdict:
        if self.syntax_error_in(name):
            return Verdict(name, "failed", "Your answer's cell has a syntax error.", named=True)
        if tried and (self.program.best_claim(name) != Claim.STUB):
            attempt, verdict = tried[0]
            if (why := self.limit_met(attempt)) and verdict.says == why:
                self.record.repairs.append(f"{name} earned no marks, and the rest were graded without it. {why}")
            return verdict
        if self.program.best_claim(name) == Claim.STUB:
            return Verdict(name, "not_attempted", "Not attempted.")
        return undefined(name)

    def judged(self, key: Key, attempt: Attempt) -> Verdict:
        observed = attempt.reply.get("observed")
        verdict = undefined(key.name) if observed is None else judge(key, observed, self.verdicts)
        if verdict.status == "passed":
            return verdict
        if why := self.limit_met(attempt):
            return Verdict(key.name, "failed", why, named=True)
        calls = dig(observed, "calls")
        blames = isinstance(calls, list) and any(
            name in calls and other.status != "passed" for name, other in self.verdicts.items()
        )
        # One mistake counts once in the class's report, under the exercise where it was made.
        return Verdict(key.name, verdict.status, verdict.says, named=verdict.named and not blames)

    def limit_met(self, attempt: Attempt) -> str:
        cause = cause_in(attempt.messages() + attempt.earlier_errors())
        return attempt.stopped or (explain(cause, self.limits) if cause else attempt.left_out)

    def syntax_error_in(self, name: str) -> str:
        """The syntax error in the cell that holds the answer, if it has one."""
        definition = self.program.definition(name) if self.program.best_claim(name) > Claim.STUB else None
        source = self.cells[definition.cell if definition else self.where[name]].source
        return syntax_error(source) if definition or cell_claim(source, name) != Claim.STUB else ""

    def run_test(self, slot: Slot) -> list[NotebookNode]:
        """An instructor's own test runs beside the student's code, and is marked by its outputs as in nbgrader."""
        program, test = self.program, statements(slot.own_code)
        if not parse_cell(slot.own_code):
            raise CourseError(f"The test cell {slot.grade_id} has a syntax error. {syntax_error(slot.own_code)}")
        at = program.after(self.where[slot.grade_id] - 1)
        names = sorted({name for each in test for name in each.uses})
        given = [step for step in program.steps[:at] if step.role not in (*STUDENTS, "demo", "check")]
        for_given = program.needed({name for step in given for name in step.statement.uses}, at)
        readings = list(self.readings(names, at))
        readings.append(merged(readings[0], for_given, program.everything(at)))
        code = "\n".join(each.code for each in test) or "pass"
        attempts = []
        for steps in dict.fromkeys(
            tuple(step for step in steps if step.cell != self.where[slot.grade_id]) for steps in readings
        ):
            attempts.append(attempt := self.runner.attempt(list(steps), test=code))
            if dig(attempt.reply, "test", "error") == "":
                return self.test_outputs(slot, attempt)
            if attempt.stopped or any(text.startswith("NotImplementedError") for text in attempt.messages()):
                break
        return self.test_outputs(slot, attempts[0])

    def test_outputs(self, slot: Slot, attempt: Attempt) -> list[NotebookNode]:
        room = self.limits.output_chars
        text, value, error = (
            text_of(dig(attempt.reply, "test", part))[:room] for part in ("printed", "value", "error")
        )
        shown = [outputs.printed(text)] if text else []
        if dig(attempt.reply, "test", "error") != "":
            return [*shown, outputs.failure(error or "The test did not finish.", self.limit_met(attempt))]
        try:
            credit = float(value)
        except ValueError:
            credit = 0.0
        if math.isnan(credit) or not 0 <= credit <= self.template.points[slot.grade_id]:
            self.record.review.append(f"The test {slot.grade_id} gave {credit:g} points, which is out of its range.")
            return [*shown, outputs.failure(f"The test gave {credit:g} points, which is out of its range.")]
        return shown + ([outputs.result(value)] if value else [])


def undefined(name: str) -> Verdict:
    return Verdict(
        name, "failed", f"Your notebook does not define `{name}`. Has it been renamed or deleted?", named=True
    )
