"""One page on how the class did, and on what it misunderstood."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from attngrade.grading.results import Result
from attngrade.returning.standings import Standings
from attngrade.returning.table import mark

BANDS = 10
LOW_SHARE = 0.5  # of the points: under this, a student needs attention
URGENCY = ["unreadable", "needs_review", "missing"]


@dataclass(frozen=True)
class Mistake:
    assignment: str
    exercise: str
    says: str
    students: list[str]
    out_of: int


def report_page(standings: Standings, title: str, is_stock: bool = False) -> str:
    assignments = standings.by_assignment()
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(mark=lambda score: mark(score, places=2), with_code=_with_code)
    return pages.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).render(
        title=title,
        is_stock=is_stock,
        standings=standings,
        mistakes=ranked_mistakes(standings.results),
        assignments=[_summary(name, results) for name, results in assignments.items()],
        attention=needing_attention([result for results in assignments.values() for result in results]),
    )


def ranked_mistakes(results: list[Result]) -> list[Mistake]:
    made = defaultdict(list)
    for result in results:
        for exercise, outcome in result.exercises.items():
            if outcome.status == "failed" and outcome.named:  # not named where it only calls a wrong answer
                made[result.assignment, exercise, outcome.says].append(result.student)
    marked = Counter(result.assignment for result in results if result.score is not None)
    mistakes = [Mistake(*key, students, marked[key[0]]) for key, students in made.items()]
    return sorted(mistakes, key=lambda mistake: (-len(mistake.students), mistake.assignment, mistake.exercise))


def needing_attention(results: list[Result]) -> list[tuple[Result, str]]:
    """Who, and why. Work that has no trustworthy mark comes first, then the lowest scores."""
    flagged = sorted((each for each in results if each.status in URGENCY), key=lambda each: URGENCY.index(each.status))
    marked = sorted((each for each in results if each.status not in URGENCY), key=_share)
    return [(each, " ".join(each.reasons)) for each in flagged] + [
        (each, _why_low(each)) for each in marked if _share(each) < LOW_SHARE
    ]


def _why_low(result: Result) -> str:
    why = "Under half the points" + (" so far, with answers still to mark." if result.needs_manual else ".")
    for status, label in [("failed", "Failed"), ("not_attempted", "Not attempted")]:
        if names := [f"`{name}`" for name, outcome in result.exercises.items() if outcome.status == status]:
            why += f" {label}: {', '.join(names)}."
    return why


def _share(result: Result) -> float:
    return (result.score or 0) / result.max_score if result.max_score else 1


def _summary(name: str, results: list[Result]) -> dict[str, object]:
    scores = [result.score for result in results if result.score is not None]
    bands = Counter(min(BANDS - 1, int(_share(each) * BANDS + 1e-9)) for each in results if each.score is not None)
    exercises: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        for exercise, outcome in result.exercises.items():
            exercises[exercise][outcome.status] += 1
    return {
        "name": name,
        "results": results,
        "scores": scores,
        "median": statistics.median(scores) if scores else None,
        "statuses": Counter(result.status for result in results),
        "to_mark": sum(result.needs_manual for result in results),
        "bands": [bands[band] for band in range(BANDS)],
        "exercises": exercises,
    }


def _with_code(text: str) -> Markup:
    """Escaped, with `this` set as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return Markup().join(Markup("<code>%s</code>") % part if odd % 2 else part for odd, part in enumerate(parts))
