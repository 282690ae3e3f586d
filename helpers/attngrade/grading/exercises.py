"""The verdict on each of our exercises. The keys and the judge are in this process, where no student's code runs."""

import functools
import re
from pathlib import Path

from attngrade.errors import CourseError
from attngrade.grading.attempts import Attempt, Runner
from attngrade.grading.needs import Program, Step, merged
from attngrade.grading.python import Claim, cell_claim, syntax_error
from attngrade.grading.reading import dig
from attngrade.grading.record import Record
from attnlab.checking import Verdict, codec, judge
from attnlab.checking.answer_key import AnswerKey, read_key

# Errors that code which was skipped might have prevented.
SOMETHING_MISSING = re.compile(r"(Name|Import|ModuleNotFound|Key|Index|Attribute|FileNotFound)Error")


def load_key(path: Path) -> tuple[AnswerKey, bytes]:
    """A hidden key, and the part of it that a child may see."""
    try:
        return _load_key(path, path.stat().st_mtime_ns)
    except (OSError, ValueError) as error:
        raise CourseError(f"The hidden key {path} cannot be used: {error}") from error


@functools.lru_cache(maxsize=64)
def _load_key(path: Path, modified: int) -> tuple[AnswerKey, bytes]:
    key = read_key(path)
    return key, codec.dumps(key.task)


def absent_module(attempt: Attempt, program: Program, answer: str) -> str:
    """A module that the answer could not import. Its name must stand in the code: an error may quote a hidden input."""
    lacked = re.findall(r"ModuleNotFoundError: No module named '(\w+)", " ".join(attempt.errors()))
    code = "\n".join(step.statement.code for step in program.needed([answer], program.end)) if lacked else ""
    imports = " ".join(re.findall(r"^ *(?:import|from) .*", code, re.MULTILINE))
    return next((name for name in lacked if name in re.findall(r"\w+", imports)), "")


class Checker:
    """Checks one student's exercises in order. Its verdicts may be shown: they hold nothing of a hidden case."""

    def __init__(self, runner: Runner, record: Record) -> None:
        self.runner, self.program, self.record = runner, runner.program, record
        self.verdicts: dict[str, Verdict] = {}

    def check(self, key_path: Path, answer_cell: int, check_cell: int) -> Verdict:
        self.key, self.task = load_key(key_path)
        self.latest = Attempt()
        name, program = self.key.name, self.program
        claim, definition = program.best_claim(name), program.definition(name)
        cell = definition.cell if definition and claim > Claim.STUB else answer_cell
        source = program.sources[cell]
        mistyped = syntax_error(source)

        if claim > Claim.STUB:
            verdict = self.of_answer(program.after(max(cell, check_cell)))
        elif program.is_dynamic() and (found := self.tried(program.everything(program.end))[1]).status == "passed":
            verdict = found
        elif claim == Claim.STUB and (not mistyped or cell_claim(source, name) == Claim.STUB):
            verdict = Verdict(name, "not_attempted", "Not attempted.")
        elif mistyped:
            verdict = self.undefined()
        else:  # the cell holds other code in the function's place: say what becomes of that
            own = [step for step in program.steps if step.cell == cell]
            verdict = self.tried(merged(program.needed([], 0), own))[1]

        if verdict.status == "failed" and (module := absent_module(self.latest, program, name)):
            lack = f"imports `{module}`, which was not handed in and is not installed for grading."
            verdict = Verdict(name, "failed", f"Your answer {lack}", named=True)
            self.record.review.append(f"The answer {name} {lack}")
        if mistyped and verdict.status != "passed":
            verdict = Verdict(name, "failed", "Your answer's cell has a syntax error.", mistyped, named=True)
        elif mistyped:
            self.record.repairs.append(f"The cell of {name} has a syntax error, and was graded without those lines.")
        elif verdict.says in self.runner.explanations.values():
            self.record.repairs.append(f"{name} was stopped, and the other exercises were graded. {verdict.says}")
        self.verdicts[name] = verdict
        return verdict

    def of_answer(self, at: int) -> Verdict:
        """Run as little as it takes. Before failing an answer, try the other ways to run its notebook."""
        program, names = self.program, [self.key.name]
        from_the_top = program.needed(names, at)
        attempt, verdict = self.tried(from_the_top)
        if verdict.status == "passed" or attempt.stopped:
            return verdict
        if (as_left := program.needed(names, program.end, lenient=True)) != from_the_top:
            other_attempt, other = self.tried(as_left)
            if other.status == "passed" or other_attempt.stopped:
                return other if other.status == "passed" else verdict
        if missing := [text for text in attempt.errors() if SOMETHING_MISSING.match(text)]:
            quoted = program.needed(re.findall(r"'(\w+)'", " ".join(missing))[:20], at)
            if (wider := merged(from_the_top, quoted, program.everything(program.end))) != from_the_top:
                attempt, other = self.tried(wider)
                if "observed" in attempt.reply and not attempt.messages():  # what was missing is there now
                    return other
                return other if other.status == "passed" else verdict
        return verdict

    def tried(self, steps: list[Step]) -> tuple[Attempt, Verdict]:
        name = self.key.name
        attempt = self.latest = self.runner.attempt(steps, name, self.task)
        observed = attempt.reply.get("observed")
        verdict = self.undefined() if observed is None else judge(self.key, observed, self.verdicts)
        if verdict.status != "passed" and (why := self.runner.limit_met(attempt)):
            return attempt, Verdict(name, "failed", why, named=True)
        calls = dig(observed, "calls")
        failed = [other for other, earlier in self.verdicts.items() if earlier.status != "passed"]
        # One mistake counts once in the class's report, under the exercise where it was made.
        is_inherited = isinstance(calls, list) and any(other in calls for other in failed)
        return attempt, Verdict(name, verdict.status, verdict.says, named=verdict.named and not is_inherited)

    def undefined(self) -> Verdict:
        says = f"Your notebook does not define `{self.key.name}`. Was it renamed, or does its `def` line fail?"
        return Verdict(self.key.name, "failed", says, named=True)
