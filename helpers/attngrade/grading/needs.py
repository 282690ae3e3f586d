"""Choose the statements that one answer needs. The rest of a notebook, demos and scratch work alike, need not run."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from attngrade.grading.python import Claim, Definition, Statement, claim, statements

STUDENTS = ("answer", "scratch")
DYNAMIC = {"exec", "eval", "globals", "vars", "locals", "setattr"}
MAX_WORK = 200_000  # statements looked at for one answer; a real notebook takes hundreds


@dataclass(frozen=True, eq=False)
class Step:
    statement: Statement
    role: str  # the role of its cell: one of a Slot's, or scratch
    cell: int
    index: int


class Program:
    """A notebook's statements in the student's order, indexed by the names that they set."""

    def __init__(self, cells: list[tuple[str, str]], answers: Iterable[str]) -> None:
        """`cells` holds each code cell's role and source, and `answers` the names that the student was to define."""
        # A line of a demo is still the course's own when the student has edited some other line of that demo.
        ours = {each.code for role, source in cells if role == "demo" for each in statements(source)}
        self.steps: list[Step] = []
        for cell, (role, source) in enumerate(cells):
            for each in statements(source):
                its_role = "demo" if role == "scratch" and each.code in ours else role
                self.steps.append(Step(each, its_role, cell, len(self.steps)))
        self.sources = [source for _, source in cells]
        self.end = len(self.steps)
        self.standard = {name for step in self.steps if step.role == "setup" for name in step.statement.binds}
        self.modules = {name for step in self.steps if is_import(step) for name in step.statement.binds}
        found = [step.statement for step in self.steps]
        self.effects = {each.node.name: each.effects for each in found if isinstance(each.node, Definition)}
        self.alterers = {name for each in found if each.alters_arguments for name in each.binds}
        self.setters: dict[str, list[Step]] = defaultdict(list)
        for step in self.steps:
            for name in step.statement.binds | self._changed_by(step):
                self.setters[name].append(step)
        self.stars = [step for step in self.steps if is_star(step)]
        self.claims = {name: self._claims(name) for name in answers}
        self.best = {name: max(claims.values(), default=Claim.NONE) for name, claims in self.claims.items()}

    def _changed_by(self, step: Step) -> set[str]:
        """`torch.allclose = ...` and `plt.show()` change nothing that an answer should rely on."""
        called = () if is_definition(step) else step.statement.uses & self.effects.keys()
        given = {name for function, name in step.statement.hands_over if function in self.alterers}
        return given.union(step.statement.changes, *(self.effects[name] for name in called)) - self.modules

    def _claims(self, name: str) -> dict[Step, Claim]:
        binders = [step for step in self.setters[name] if name in step.statement.binds and step.role in STUDENTS]
        return {step: claim(step.statement, name, self.effects.keys()) for step in binders}

    def best_claim(self, name: str) -> Claim:
        return self.best[name]

    def definition(self, name: str) -> Step | None:
        """The last definition counts, but a stub never overrides an answer."""
        best = self.best_claim(name)
        return next((step for step in reversed(self.claims[name]) if self.claims[name][step] == best), None)

    def after(self, cell: int) -> int:
        return next((step.index for step in self.steps if step.cell > cell), self.end)

    def needed(self, names: Iterable[str], at: int, lenient: bool = False) -> list[Step]:
        """What gives these names the values that they have before step `at`, when the notebook runs from the top.

        Students also run cells out of order, so a name that is not set by then is taken from further down.
        `lenient` reads the notebook the other way that it may have been meant: see `_candidates`.
        """
        chosen = {step for step in self.steps if step.role == "setup"}
        pending, seen, work = [(name, at) for name in names], set(), 0
        while pending:
            if (wanted := pending.pop()) in seen:
                continue
            seen.add(wanted)
            if (work := work + 1 + len(self.setters[wanted[0]])) > MAX_WORK:
                return merged(chosen, self.everything(self.end))
            for step in self._reaching(*wanted, lenient):
                chosen.add(step)
                pending += [(name, step.index) for name in step.statement.uses]
                if step.statement.defers:  # a function looks its names up when it is called
                    called_at = max(wanted[1], self.after(step.cell) if step.index >= wanted[1] else 0)
                    pending += [(name, called_at) for name in step.statement.uses]
        return sorted(chosen, key=lambda step: step.index)

    def everything(self, before: int) -> list[Step]:
        """All but the demos and the checks: for what reading the code cannot foresee, such as `exec`."""
        steps = [step for step in self.steps[:before] if step.role not in ("demo", "check")]
        return [step for step in steps if not any(self._is_outranked(step, name) for name in self.claims)]

    def is_dynamic(self) -> bool:
        return any(step.statement.uses & DYNAMIC or is_star(step) for step in self.steps if step.role in STUDENTS)

    def _reaching(self, name: str, at: int, lenient: bool) -> Iterator[Step]:
        setters = self._candidates(name, lenient)
        earlier = [step for step in setters if step.index < at]
        is_bound = any(name in step.statement.binds for step in earlier)
        yield from since_last_set(earlier, name)
        if name in self.claims or not (is_bound or hasattr(builtins, name)):
            yield from since_last_set(setters, name)
        if not is_bound and not hasattr(builtins, name):
            yield from self.stars

    def _candidates(self, name: str, lenient: bool) -> list[Step]:
        setters = self.setters[name]
        own = [step for step in setters if step.role in STUDENTS]
        if name in self.claims:  # leniently, `answer = something(...)` further down was meant
            kept = (Claim.VALUE,) if lenient else ()
            return [step for step in own if not self._is_outranked(step, name) or self.claims[name][step] in kept]
        if not lenient:
            return setters
        if name in self.standard or hasattr(builtins, name):  # `F = 3` and `sum = 0` in scratch work were not meant
            return [step for step in setters if step.role in ("setup", "answer") or is_import(step)]
        return own if any(name in step.statement.binds for step in own) else setters

    def _is_outranked(self, step: Step, name: str) -> bool:
        return step in self.claims[name] and self.claims[name][step] < self.best_claim(name)


def since_last_set(steps: list[Step], name: str) -> Iterator[Step]:
    """The last statement that surely sets the name, and all that may change it after that."""
    for step in reversed(steps):
        yield step
        match step.statement.node:
            case ast.Assign() if name in step.statement.binds:
                return
            case ast.FunctionDef(name=defined) | ast.ClassDef(name=defined) if defined == name:
                return


def is_definition(step: Step) -> bool:
    return isinstance(step.statement.node, Definition)


def is_import(step: Step) -> bool:
    return isinstance(step.statement.node, ast.Import | ast.ImportFrom)


def is_star(step: Step) -> bool:
    return isinstance(node := step.statement.node, ast.ImportFrom) and node.names[0].name == "*"


def merged(*programs: Iterable[Step]) -> list[Step]:
    return sorted(set().union(*programs), key=lambda step: step.index)
