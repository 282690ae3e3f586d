"""Find a course's folders and gradebook the way nbgrader does: through nbgrader_config.py."""

import contextlib
import glob
import re
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path
from nbgrader.api import Gradebook
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config, PyFileConfigLoader

from attngrade.errors import CourseError

CONFIG_FILE = "nbgrader_config.py"


def open_course(root: Path) -> CourseDirectory:
    """The course's directory layout. Its `.config` is the whole configuration."""
    root = Path(root).resolve()
    config = Config({"CourseDirectory": {"root": str(root)}})
    for folder in [*map(Path, reversed(jupyter_config_path())), root]:
        if (folder / CONFIG_FILE).is_file():
            try:
                with contextlib.chdir(root):
                    config.merge(PyFileConfigLoader(CONFIG_FILE, str(folder)).load_config())
            except Exception as error:
                raise CourseError(f"{folder / CONFIG_FILE} cannot be loaded: {error!r}") from error
    with contextlib.chdir(root):  # a relative root is relative to the course
        return CourseDirectory(config=config)


def open_gradebook(course: CourseDirectory) -> Gradebook:
    return Gradebook(course.db_url, course.course_id or "default_course")


def find_assignment(gradebook: Gradebook, name: str) -> Any:
    """By its name, or by its number if no other has the same."""
    known = {each.name: each for each in gradebook.assignments}
    fitting = [name] if name in known else [each for each in known if each.split("_")[0] == name]
    if len(fitting) != 1:
        raise CourseError(f"There is no assignment {name!r}. This course has: {', '.join(sorted(known))}.")
    return known[fitting[0]]


def points_of(notebook: Any) -> dict[str, float]:
    """What the gradebook says that each cell is worth."""
    return {cell.name: cell.max_score for cell in notebook.grade_cells + notebook.task_cells}


def is_stock(course: CourseDirectory) -> bool:
    """Whether the course grades with nbgrader's own preprocessors alone."""
    steps = course.config.Autograde.get("autograde_preprocessors", [])
    return not (isinstance(steps, list) and any("attngrade.grading" in str(step) for step in steps))


def folder(course: CourseDirectory, step: str, assignment: str, student: str = ".") -> Path:
    """`step` is source, release, submitted, autograded or feedback."""
    return Path(course.format_path(getattr(course, f"{step}_directory"), student, assignment))


def students_who_submitted(course: CourseDirectory, assignment: str) -> list[str]:
    before, after = str(folder(course, "submitted", assignment, "\0")).split("\0")
    paths = glob.glob(f"{glob.escape(before)}*{glob.escape(after)}")
    pattern = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.DOTALL)
    return sorted(match[1] for path in paths if (match := pattern.fullmatch(path)))
