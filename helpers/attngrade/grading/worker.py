"""Grade one student's submission without touching the gradebook or autograded/, so that many can be done at once."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import AssignLatePenalties, SaveAutoGrades
from traitlets.utils.importstring import import_item

from attngrade.course.lateness import read_timestamp
from attngrade.errors import CourseError
from attngrade.grading.marks import Scores, scores_of
from attngrade.grading.preprocessors import Repair, Run
from attngrade.grading.reading import NotGradable


@dataclass
class Graded:
    student: str
    notebooks: dict[str, str] = field(default_factory=dict)  # the text of each that could be graded
    scores: dict[str, Scores] = field(default_factory=dict)
    data: dict[Path, Path] = field(default_factory=dict)
    timestamp: datetime | None = None
    warning: str = ""
    error: str = ""  # a fault of ours, or of the machine's


class Grader:
    """The course's own preprocessors, but for the two that write to the gradebook: MarkBook does their work."""

    def __init__(self, course: CourseDirectory, assignment: str, notebooks: list[str]) -> None:
        self.course, self.assignment, self.notebooks = course, assignment, notebooks
        settings = course.config.Autograde
        named = [*settings.get("sanitize_preprocessors", []), *settings.get("autograde_preprocessors", [])]
        kinds = [import_item(step) if isinstance(step, str) else step for step in named]
        steps = [kind(config=course.config) for kind in kinds if kind not in (SaveAutoGrades, AssignLatePenalties)]
        if not isinstance(steps[0], Repair) or not any(isinstance(step, Run) for step in steps):
            raise CourseError("In nbgrader_config.py, the preprocessors must begin with Repair and include Run.")
        self.repair, self.later_steps = steps[0], steps[1:]
        self.run = next(step for step in steps if isinstance(step, Run))
        self.repair.course = self.run.course = course

    def grade(self, student: str) -> Graded:
        graded = Graded(student)
        try:
            for name in self.notebooks:
                self.grade_notebook(graded, name)
        except CourseError:
            raise  # it would be the same for everybody
        except Exception as error:
            return Graded(student, error=f"{type(error).__name__}: {error}")
        return graded

    def grade_notebook(self, graded: Graded, name: str) -> None:
        names = {"student": graded.student, "assignment": self.assignment, "notebook": name}
        resources: dict[str, Any] = {"nbgrader": names | {"db_url": self.course.db_url}}
        try:
            notebook = self.repair.repaired(resources)
        except NotGradable:
            return  # `class_results` gives the cause
        for step in self.later_steps:
            if step is self.run:
                self.run.mark(notebook, resources)
            else:
                notebook, resources = step(notebook, resources)
        graded.notebooks[name] = json.dumps(notebook, ensure_ascii=False) + "\n"
        graded.scores[name] = scores_of(notebook)
        graded.data, graded.warning = self.run.data_files(resources), self.run.warning
        try:
            graded.timestamp = read_timestamp(self.run.folder("submitted", resources))
        except ValueError:  # Repair has asked for a review; nbgrader would stop at a copy of the file
            graded.data.pop(Path("timestamp.txt"), None)
