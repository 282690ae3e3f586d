"""Make an nbgrader course from solutions/."""

import glob
import secrets
from collections.abc import Collection, Iterable
from pathlib import Path

from attngrade.authoring.config import config_text
from attngrade.authoring.keys import load_exercises, write_keys
from attngrade.authoring.lessons import answer_sources, choose, lesson_paths
from attngrade.authoring.notebooks import source_notebook, write_notebook
from attngrade.authoring.release import generate, own_config
from attngrade.course.folder import MARKER
from attngrade.course.storage import LOCK, new_folder, write_record
from attngrade.errors import CourseError

PRIVATE_FOLDERS = ("source", "keys", "submitted", "autograded", "feedback")


def create_course(directory: Path, solutions: Path, stock: bool = False, only: Collection[str] | None = None) -> Path:
    """Make a course in a new or empty folder, with every assignment, or those named in `only`."""
    directory, solutions = Path(directory).resolve(), Path(solutions)
    if glob.has_magic(str(directory)):
        raise CourseError(f"nbgrader reads *, ? and [ in a path as wildcards. Choose a path without them: {directory}")
    if not lesson_paths(solutions) or not (solutions / "checks").is_dir():
        raise CourseError(f"{solutions} is not Attention Lab's solutions folder, with its lessons and checks/.")
    lessons = choose(lesson_paths(solutions), only or ())
    with new_folder(directory) as course:
        for name in PRIVATE_FOLDERS:
            (course / name).mkdir(mode=0o700)
        (course / "exchange").mkdir()
        (course / "nbgrader_config.py").write_text(config_text(stock), encoding="utf-8")
        write_sources(course, lessons, solutions)
        generate(own_config(course), [lesson.stem for lesson in lessons])
        (course / "gradebook.db").chmod(0o600)
        names = [name for lesson in lessons for name in answer_sources(lesson)]
        write_keys(solutions, course / "keys", seed=secrets.randbits(62), names=names)
        write_record(course / MARKER, {"stock": stock})
        (course / LOCK).touch()
    return directory


def write_sources(course: Path, lessons: Iterable[Path], solutions: Path) -> None:
    points = {name: exercise.points for name, exercise in load_exercises(solutions).items()}
    for lesson in lessons:
        write_notebook(source_notebook(lesson, points), course / "source" / lesson.stem / f"{lesson.stem}.ipynb")
