"""Write marks into nbgrader's gradebook, as its SaveAutoGrades and AssignLatePenalties do, but leave the commit to the
caller: a student's marks then land all together or not at all. Every query here uses an index, so that a student takes
as long in a class of thousands as in a class of ten.
"""

import shutil
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from nbformat import NotebookNode
from nbgrader import api, utils
from nbgrader.coursedir import CourseDirectory

from attngrade.course.lateness import Lateness
from attngrade.course.opening import find_assignment, folder


@dataclass
class Scores:
    """What one autograded notebook says, by cell."""

    grades: dict[str, float | None] = field(default_factory=dict)  # None: for a person to mark
    comments: dict[str, str | None] = field(default_factory=dict)


def scores_of(notebook: NotebookNode) -> Scores:
    scores = Scores()
    for cell in notebook.cells:
        if utils.is_grade(cell):
            scores.grades[cell.metadata.nbgrader.grade_id] = utils.determine_grade(cell)[0]
        if utils.is_solution(cell):
            is_blank = cell.metadata.nbgrader.get("checksum") == utils.compute_checksum(cell)
            scores.comments[cell.metadata.nbgrader.grade_id] = "No response." if is_blank else None
    return scores


class MarkBook:
    """One assignment's part of the gradebook."""

    def __init__(self, gradebook: api.Gradebook, course: CourseDirectory, assignment: str) -> None:
        self.db, self.course = gradebook.db, course
        found = find_assignment(gradebook, assignment)
        self.name, self.id = found.name, found.id
        self.notebooks = {notebook.name: notebook.id for notebook in found.notebooks}
        self.graded = {each.name: names_by_id(each.grade_cells + each.task_cells) for each in found.notebooks}
        self.commented = {each.name: names_by_id(each.solution_cells + each.task_cells) for each in found.notebooks}
        self.lateness = Lateness(course, gradebook, self.name)

    def knows(self, student: str) -> bool:
        return self.db.get(api.Student, student) is not None

    def students(self) -> set[str]:
        """Who has marks for this assignment."""
        return {
            student for (student,) in self.db.query(api.SubmittedAssignment.student_id).filter_by(assignment_id=self.id)
        }

    def save(self, student: str, timestamp: datetime | None, scores: dict[str, Scores], is_new_work: bool) -> None:
        """Manual marks and comments stay. If they were given for other work, Formgrader asks for another look."""
        if not self.knows(student):
            self.db.add(api.Student(id=student))
        submission = self._submission(student) or self._add(
            api.SubmittedAssignment, assignment_id=self.id, student_id=student
        )
        submission.timestamp = timestamp
        for name, notebook_id in self.notebooks.items():
            notebook = self._notebook(submission, name)
            notebook = notebook or self._add(
                api.SubmittedNotebook, notebook_id=notebook_id, assignment_id=submission.id
            )
            grades = self._rows(api.Grade, notebook, self.graded[name])
            comments = self._rows(api.Comment, notebook, self.commented[name])
            if name not in scores:
                continue
            if all(grade.auto_score is None for grade in grades.values()):
                notebook.flagged = False  # as `withdraw` left it
            for cell, score in scores[name].grades.items():
                grade = grades[cell]
                if grade.manual_score is None:
                    grade.needs_manual_grade = score is None
                elif is_new_work or grade.auto_score != score:
                    grade.needs_manual_grade = True
                grade.auto_score = score
            for cell, comment in scores[name].comments.items():
                comments[cell].auto_comment = comment
        self.assign_penalties(student)

    def withdraw(self, student: str, name: str) -> None:
        """What was graded has been replaced by something that cannot be: its marks and feedback must not stand."""
        if not (submission := self._submission(student)) or not (notebook := self._notebook(submission, name)):
            return
        for grade in self._rows(api.Grade, notebook, self.graded[name]).values():
            notebook.flagged = notebook.flagged or grade.auto_score is not None
            grade.auto_score, grade.needs_manual_grade = None, True
        self.drop_feedback(student, name)

    def drop_feedback(self, student: str, *names: str) -> None:
        """nbgrader would not write it again unless forced, and the old page would be returned with the new marks."""
        feedback = folder(self.course, "feedback", self.name, student)
        for name in names:
            (feedback / f"{name}.html").unlink(missing_ok=True)
        if not any(feedback.glob("*.html")):
            shutil.rmtree(feedback, ignore_errors=True)

    def assign_penalties(self, student: str) -> None:
        if not (submission := self._submission(student)):
            return
        delay = self.lateness.delay(student)
        for name in self.notebooks:
            if notebook := self._notebook(submission, name):
                penalty = None
                if delay.seconds:
                    score = sum(map(score_of, self._rows(api.Grade, notebook, self.graded[name]).values()))
                    penalty = self.lateness.penalty(student, score, delay)
                notebook.late_submission_penalty = penalty

    def _submission(self, student: str) -> Any:
        return self.db.query(api.SubmittedAssignment).filter_by(assignment_id=self.id, student_id=student).first()

    def _notebook(self, submission: Any, name: str) -> Any:
        query = self.db.query(api.SubmittedNotebook)
        return query.filter_by(notebook_id=self.notebooks[name], assignment_id=submission.id).first()

    def _rows(self, kind: Any, notebook: Any, cells: dict[str, str]) -> dict[str, Any]:
        """The notebook's grades or comments by cell name, made if they are not there yet."""
        query = self.db.query(kind).filter(kind.cell_id.in_(cells), kind.notebook_id == notebook.id)
        rows = {row.cell_id: row for row in query}
        return {
            name: rows.get(id) or self._add(kind, cell_id=id, notebook_id=notebook.id) for id, name in cells.items()
        }

    def _add(self, kind: Any, **columns: str) -> Any:
        self.db.add(row := kind(id=api.new_uuid(), **columns))
        return row


def names_by_id(cells: list[Any]) -> dict[str, str]:
    return {cell.id: cell.name for cell in cells}


def score_of(grade: Any) -> float:
    score = grade.auto_score if grade.manual_score is None else grade.manual_score
    return 0.0 if score is None else score + (grade.extra_credit or 0.0)
