"""`make notebooks`: write everything that is generated from solutions/."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from attngrade.authoring.keys import write_keys
from attngrade.authoring.lessons import answer_sources, choose, lesson_paths
from attngrade.authoring.notebooks import write_notebook
from attngrade.authoring.worked import update_worked
from attngrade.course.config import COMMON
from attngrade.course.create import write_sources
from attngrade.course.release import generate, own_config
from attngrade.errors import CourseError


def generated_notebooks(solutions: Path, lessons: Sequence[Path]) -> dict[str, tuple[NotebookNode, NotebookNode]]:
    """Each lesson's (source, learner's) notebooks. nbgrader wants a folder for each, hence the scratch course."""
    with tempfile.TemporaryDirectory() as scratch:
        course = Path(scratch).resolve()
        (course / "nbgrader_config.py").write_text(COMMON, encoding="utf-8")
        write_sources(course, lessons, solutions)
        stems = [lesson.stem for lesson in lessons]
        generate(own_config(course), stems, database=False)

        def read(step: str, stem: str) -> NotebookNode:
            return nbformat.read(course / step / stem / f"{stem}.ipynb", as_version=4)

        return {stem: (read("source", stem), read("release", stem)) for stem in stems}


def build(root: Path, numbers: Sequence[str] = ()) -> None:
    """Build the numbered lessons, running each again; or all of them, running only those whose code changed."""
    solutions = root / "solutions"
    learner_folder, worked_folder, keys = root / "notebooks", solutions / "notebooks", root / "helpers/attnlab/keys"
    every_lesson = lesson_paths(solutions)
    if not every_lesson:
        raise CourseError(f"{solutions} holds no lessons. Run this at the top of a clone.")
    lessons = choose(every_lesson, numbers)
    names = [name for lesson in lessons for name in answer_sources(lesson)]
    write_keys(solutions, keys, names=names if numbers else None)
    notebooks = generated_notebooks(solutions, lessons)
    for stem, (_, learners) in notebooks.items():
        write_notebook(learners, learner_folder / f"{stem}.ipynb")
    for stem, (source, _) in notebooks.items():
        update_worked(source, worked_folder / f"{stem}.ipynb", rerun=bool(numbers))
    for path in [*learner_folder.glob("[0-9][0-9]_*.ipynb"), *worked_folder.glob("[0-9][0-9]_*.ipynb")]:
        if solutions / f"{path.stem}.py" not in every_lesson:
            path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=build.__doc__)
    parser.add_argument("numbers", nargs="*", metavar="NN", help="lessons to build, such as 03")
    try:
        build(Path.cwd(), parser.parse_args().numbers)
    except CourseError as error:
        sys.exit(str(error))
