"""Run what one exercise or test needs. A statement that hangs or kills Python is left out, and the rest run again."""

import ast
from dataclasses import dataclass, field
from typing import Any

from attngrade.grading.needs import STUDENTS, Program, Step
from attngrade.grading.reading import dig, text_of
from attngrade.sandbox.session import DISK_MB, Limits, Session, Stopped

DEMO_ALLOWANCE = 10  # times the limit: some of the course's own cells train a model
SUBMISSION_ALLOWANCE = 20  # times the limit, for everything in one notebook
MAX_LEFT_OUT = 8
FUTURE = "from __future__ import annotations"


@dataclass
class Attempt:
    reply: dict[str, Any] = field(default_factory=dict)  # from the child, so none of it can be trusted
    stopped: str = ""  # why the check itself did not finish
    left_out: str = ""  # why a statement before it did not

    def messages(self) -> list[str]:
        """The errors that the check ran into. They may quote hidden inputs, so they are never shown."""
        cases = dig(self.reply, "observed", "cases")
        found = [dig(case, "error", "message") for case in cases] if isinstance(cases, list) else []
        return [
            text
            for each in [*found, self.reply.get("raised"), dig(self.reply, "test", "error")]
            if (text := text_of(each))
        ]

    def errors(self) -> list[str]:
        """The same, and the errors in the statements before the check."""
        earlier = self.reply.get("errors")
        return self.messages() + (list(map(text_of, earlier)) if isinstance(earlier, list) else [])


class Runner:
    def __init__(self, program: Program, session: Session) -> None:
        self.program, self.session = program, session
        self.fatal: dict[Step, str] = {}
        self.gave_up = False
        self.explanations = explanations(session.limits)
        self.prefix = f"{FUTURE}\n" if any(step.statement.code == FUTURE for step in program.steps) else ""

    def attempt(self, steps: list[Step], name: str = "", task: bytes = b"", test: str = "") -> Attempt:
        seconds = self.session.limits.seconds
        while len(self.fatal) <= MAX_LEFT_OUT and self.session.spent < SUBMISSION_ALLOWANCE * seconds:
            kept = [step for step in steps if step not in self.fatal]
            left_out = next((self.fatal[step] for step in steps if step in self.fatal), "")
            job = {"statements": [self.prefix + step.statement.code for step in kept], "name": name, "test": test}
            allowances = [seconds * (1 if step.role in STUDENTS else DEMO_ALLOWANCE) for step in kept] + [seconds]
            try:
                return Attempt(self.session.run(job | {"again": repeatable(kept)}, task, allowances), "", left_out)
            except Stopped as stopped:
                why = self.explanations[stopped.cause]
                if stopped.step >= len(kept):
                    return Attempt(stopped=why)
                self.fatal[kept[stopped.step]] = why
        self.gave_up = True
        return Attempt(stopped="The notebook had used up all its time before this could be checked.")

    def limit_met(self, attempt: Attempt) -> str:
        """What to tell the student, if one of the limits is why the attempt failed."""
        return attempt.stopped or self.explanations.get(cause_in(attempt.errors()), attempt.left_out)


def repeatable(steps: list[Step]) -> list[int]:
    """The steps that may be tried again at the end, since no later step sets the same name."""
    again, later = [], set[str]()
    for index, step in reversed(list(enumerate(steps))):
        if isinstance(step.statement.node, ast.Assign | ast.AnnAssign | ast.FunctionDef | ast.ClassDef):
            again += [] if step.statement.binds & later else [index]
        later |= step.statement.binds
    return again


def explanations(limits: Limits) -> dict[str, str]:
    return {
        "time": f"Your code was stopped at the time limit of {limits.seconds:g} seconds. Is there an endless loop?",
        "memory": f"Your code asked for more than the memory limit of {limits.memory_mb:g} MB.",
        "disk": f"Your code was stopped for writing too many files, or more than {DISK_MB} MB.",
        "exit": "Your code made Python exit or crash, as `exit()` and `os._exit()` do.",
        "input": "Your code calls `input()`, and nobody can answer during grading.",
        "refused": "Your code was refused access: during grading it cannot use other files, programs or the network.",
    }


def cause_in(messages: list[str]) -> str:
    """The limit that these errors speak of, if any."""
    for message in messages:
        if "MemoryError" in message or "allocate memory" in message or "bad_alloc" in message:
            return "memory"
        if message.startswith(("SystemExit", "KeyboardInterrupt", "GeneratorExit", "BaseException")):
            return "exit"
        if message.startswith("EOFError"):
            return "input"
        if message.startswith("PermissionError") or "Operation not permitted" in message:
            return "refused"
    return ""
