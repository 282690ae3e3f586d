"""The class's results, with what only collecting knows: names, late flags, and what came instead of a notebook."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from attngrade.collecting.names import squashed
from attngrade.collecting.roster import Roster, Student, read_roster
from attngrade.collecting.versions import is_flagged_late
from attngrade.course.opening import folder, open_course, open_gradebook
from attngrade.grading.finding import read_timestamp
from attngrade.grading.results import Result, class_results


@dataclass
class Standings:
    results: list[Result]
    roster: Roster
    late: set[tuple[str, str]]  # student and assignment

    def is_late(self, result: Result) -> bool:
        return (result.student, result.assignment) in self.late

    def by_assignment(self) -> dict[str, list[Result]]:
        """Only the assignments that somebody has handed in."""
        grouped = defaultdict(list)
        for result in self.results:
            grouped[result.assignment].append(result)
        return {name: group for name, group in grouped.items() if any(each.status != "missing" for each in group)}


def read_standings(root: Path, assignment: str | None = None) -> Standings:
    course, results = open_course(root), class_results(root, assignment)
    with open_gradebook(course) as gradebook:
        roster = read_roster(root, gradebook)
        due = {each.name: each.duedate for each in gradebook.assignments}
        extended = {
            (each.student_id, each.name): each.duedate
            for name in {result.assignment for result in results if due[result.assignment]}
            for each in gradebook.assignment_submissions(name)
            if each.extension
        }
    late, namesakes = set(), defaultdict(list)
    for result in results:
        student = roster.setdefault(result.student, Student(result.student))
        if result.status != "missing":
            namesakes[result.assignment, squashed(student.name)].append(result.student)
            key = (result.student, result.assignment)
            submitted = folder(course, "submitted", result.assignment, result.student)
            if _is_late(submitted, extended.get(key, due[result.assignment])):
                late.add(key)
    for result in results:
        student = roster[result.student]
        if result.status != "missing":
            continue
        if instead := student.instead.get(result.assignment):
            result.status = "unreadable"
            result.reasons = [f"No notebook of this course was handed in, only {instead}."]
        elif not student.canvas_id and (others := namesakes[result.assignment, squashed(student.name)]):
            result.reasons = [f"Nothing was submitted under this id. It may be under {' or '.join(others)}."]
    return Standings(results, roster, late)


def _is_late(submitted: Path, due: datetime | None) -> bool:
    with suppress(ValueError):  # grading reports a timestamp that cannot be read
        if due and (time := read_timestamp(submitted)) and time > due:
            return True
    return is_flagged_late(submitted)
