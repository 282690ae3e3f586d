"""Make an nbgrader course from solutions/."""

import secrets
from collections.abc import Collection, Iterable
from pathlib import Path

from attngrade.authoring.keys import load_exercises, write_keys
from attngrade.authoring.lessons import answer_sources, lesson_paths
from attngrade.authoring.notebooks import source_notebook, write_notebook
from attngrade.course.config import config_text
from attngrade.course.folder import write_marker
from attngrade.course.newfolder import new_folder
from attngrade.course.release import generate
from attngrade.errors import CourseError

PRIVATE_FOLDERS = ("source", "keys", "submitted", "autograded", "feedback")


def create_course(directory: Path, solutions: Path, stock: bool = False, only: Collection[str] | None = None) -> Path:
    """Make a course in a new or empty folder, with every assignment, or those named in `only`."""
    directory, solutions = Path(directory).resolve(), Path(solutions)
    lessons = [lesson for lesson in lesson_paths(solutions) if only is None or lesson.stem in only]
    if not lessons or not (solutions / "checks").is_dir():
        raise CourseError(f"{solutions} is not Attention Lab's solutions folder, with its lessons and checks/.")
    with new_folder(directory) as course:
        for name in PRIVATE_FOLDERS:
            (course / name).mkdir(mode=0o700)
        (course / "exchange").mkdir()
        (course / "nbgrader_config.py").write_text(config_text(stock), encoding="utf-8")
        write_sources(course, lessons, solutions)
        generate(course, [lesson.stem for lesson in lessons])
        (course / "gradebook.db").chmod(0o600)
        names = [name for lesson in lessons for name in answer_sources(lesson)]
        write_keys(solutions, course / "keys", seed=secrets.randbits(62), names=names)
        write_marker(course, stock)
    return directory


def write_sources(course: Path, lessons: Iterable[Path], solutions: Path) -> None:
    points = {name: exercise.points for name, exercise in load_exercises(solutions).items()}
    for lesson in lessons:
        write_notebook(source_notebook(lesson, points), course / "source" / lesson.stem / f"{lesson.stem}.ipynb")
