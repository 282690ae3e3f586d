"""Grade an assignment for the whole class. It may be killed at any point, and picks up from there."""

import contextlib
import os
from collections.abc import Generator, Iterator
from pathlib import Path

from nbgrader import utils
from nbgrader.coursedir import CourseDirectory
from sqlalchemy.exc import DatabaseError

from attngrade.course.opening import folder, open_gradebook, students_who_submitted
from attngrade.grading import files
from attngrade.grading.marks import MarkBook
from attngrade.grading.pool import graded_in_parallel
from attngrade.grading.record import read_record
from attngrade.grading.template import load_template
from attngrade.grading.worker import Graded, Grader
from attngrade.sandbox.launch import launcher


class Batch:
    def __init__(self, book: MarkBook, force: bool) -> None:
        self.book, self.course, self.assignment = book, book.course, book.name
        self.templates = [load_template(self.course, self.assignment, name) for name in book.notebooks]
        self.grader = Grader(self.course, self.assignment, list(book.notebooks))
        self.rules = {template.name: self.grader.run.rules(template) for template in self.templates}
        excluded = self.course.student_id_exclude.split(",")
        students = [each for each in students_who_submitted(self.course, self.assignment) if each not in excluded]
        if not self.course.config.Autograde.get("create_student", True):
            students = list(filter(book.knows, students))
        in_gradebook = book.students()
        self.unchanged = [each for each in students if not force and each in in_gradebook and self.is_current(each)]
        self.to_grade = sorted(set(students) - set(self.unchanged))

    def is_current(self, student: str, same_rules: bool = True) -> bool:
        """Whether autograded/ holds a finished grading of just what the student has in submitted/."""
        graded = folder(self.course, "autograded", self.assignment, student)
        records = {name: read_record(graded / f"{name}.ipynb") for name in self.rules}
        if not all(record and (record.rules == self.rules[name] or not same_rules) for name, record in records.items()):
            return False
        digest = files.digest(folder(self.course, "submitted", self.assignment, student))
        return all(record and record.submitted == digest for record in records.values())

    def grade(self, jobs: int) -> Generator[Graded, None, None]:
        for student in self.unchanged:  # a due date, an extension or a manual mark may be new
            self.book.assign_penalties(student)
        self.book.db.commit()
        if not self.to_grade:
            return
        launcher()  # it warms up while this process imports PyTorch for the judge
        import torch

        from attngrade.grading.exercises import load_key

        torch.set_num_threads(1)  # a pool of threads would not survive the fork
        for template in self.templates:
            for path in template.keys.values():
                load_key(path)
        for graded in graded_in_parallel(self.grader, self.to_grade, min(jobs, len(self.to_grade))):
            try:
                self.save(graded)
            except DatabaseError:
                raise
            except Exception as error:  # a file that cannot be copied, say, is one student's trouble
                self.book.db.rollback()
                graded.error = f"{type(error).__name__}: {error}"
            yield graded

    def save(self, graded: Graded) -> None:
        """A folder in autograded/ says that its marks are in the gradebook. So the old goes first, the new last."""
        target = folder(self.course, "autograded", self.assignment, graded.student)
        draft = target.with_name(f".{target.name}.draft")
        is_new_work = not self.is_current(graded.student, same_rules=False)
        if not self.is_current(graded.student):
            self.book.drop_feedback(graded.student, *self.rules)
        remove(draft)
        if target.exists():
            target.rename(draft)
            remove(draft)
        if graded.notebooks:
            self.book.save(graded.student, graded.timestamp, graded.scores, is_new_work)
        for name in self.rules.keys() - graded.notebooks.keys():
            self.book.withdraw(graded.student, name)
        self.book.db.commit()
        if graded.notebooks:
            self.write(graded, draft)
            draft.rename(target)

    def write(self, graded: Graded, draft: Path) -> None:
        draft.mkdir(parents=True)
        files.copy_files(graded.data, draft)
        for name, text in graded.notebooks.items():
            (draft / f"{name}.ipynb").write_text(text, encoding="utf-8")
        is_shared = self.course.groupshared
        mode = int(str(self.course.config.Autograde.get("permissions", 664 if is_shared else 444)), 8)
        for parent, _, names in os.walk(draft):
            for name in names:
                os.chmod(os.path.join(parent, name), mode)
            if is_shared:
                os.chmod(parent, 0o2775)


def remove(path: Path) -> None:
    if path.exists():
        utils.rmtree(str(path))


@contextlib.contextmanager
def open_batch(course: CourseDirectory, assignment: str, force: bool) -> Iterator[Batch]:
    with open_gradebook(course) as gradebook:
        yield Batch(MarkBook(gradebook, course, assignment), force)
