"""One mechanism for every check: a probe observes, a key remembers, the judge compares."""

import difflib
from collections import Counter
from typing import Any

from attnlab.checking.judge import judge
from attnlab.checking.key import exercise_names, visible_key
from attnlab.checking.learner_code import exercises_called
from attnlab.checking.probe import observe, undisturbed
from attnlab.checking.verdict import Verdict, without_colour

__all__ = ["CheckFailed", "check", "hint"]

_hints_shown: Counter[str] = Counter()


class CheckFailed(AssertionError):
    """An answer is wrong, or not attempted yet. Its `str` is the whole feedback."""

    def __init__(self, feedback: str) -> None:
        super().__init__(without_colour(feedback))
        self._coloured = feedback

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows this in place of a traceback."""
        return self._coloured.splitlines()


def check(fn: Any, name: str | None = None) -> None:
    """Check an answer to the exercise called `name`, which is by default the function's own name."""
    __tracebackhide__ = True
    verdict = verdict_of(fn, _exercise_of(fn, name))
    if verdict.status != "passed":
        raise CheckFailed(verdict.text(colour=True))
    print(verdict.text())


def hint(fn: Any, name: str | None = None) -> None:
    """Show one more of an exercise's hints than last time."""
    name = _exercise_of(fn, name)
    hints = visible_key(name).hints
    _hints_shown[name] += 1
    for number, text in enumerate(hints[: _hints_shown[name]], start=1):
        print(f"Hint {number} of {len(hints)}: {text}")
    print(f"For another, run hint({name}) again." if _hints_shown[name] < len(hints) else "That was the last hint.")


def verdict_of(fn: Any, name: str, callers: tuple[str, ...] = ()) -> Verdict:
    """The visible check. When it fails, the exercises that `fn` calls are checked too: the fault may be theirs."""
    with undisturbed():
        key = visible_key(name)
        observed = observe(fn, key.task)
        verdict = judge(key, observed)
        if verdict.status == "passed":
            return verdict
        callers = (*callers, name)
        called = exercises_called(fn).items()
        earlier = {other: verdict_of(helper, other, callers) for other, helper in called if other not in callers}
        return judge(key, observed, earlier) if earlier else verdict


def _exercise_of(fn: Any, name: str | None) -> str:
    name = name or (fn if isinstance(fn, str) else getattr(fn, "__name__", None))
    if name is None:
        raise CheckFailed(f"Pass the function or class itself, without calling it. This is a {type(fn).__name__}.")
    if name not in exercise_names():
        near = difflib.get_close_matches(name, exercise_names(), n=1)
        advice = f"Did you mean {near[0]!r}?" if near else "Give the exercise's name as a second argument."
        raise CheckFailed(f"There is no exercise called {name!r}. {advice}")
    return name
